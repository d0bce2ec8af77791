// Waits for input in a function whose name needs every kind of escape.
trait Wait {
    fn wait(&self);
}

struct Till<T>(T);

impl<T: std::fmt::Display> Wait for Till<T> {
    fn wait(&self) {
        println!("{}", self.0);
        std::io::stdin().read_line(&mut String::new()).unwrap();
    }
}

fn main() {
    Till("ready").wait();
}
