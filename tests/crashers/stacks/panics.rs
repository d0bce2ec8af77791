// Panics in the function that its argument names.

#[inline(never)]
fn price(items: &Vec<u32>, at: usize) -> u32 {
    items[at] + 1
}

#[inline(never)]
fn parse_header(items: &Vec<u32>, at: usize) -> u32 {
    items[at + 7] * 3
}

#[inline(never)]
fn unwrap_none(items: &Vec<u32>, at: usize) -> u32 {
    items.get(at).unwrap() + 2
}

#[inline(never)]
fn close() -> u32 {
    panic!("pool is closed")
}

fn main() {
    let bug = std::env::args().nth(1).unwrap();
    let items = vec![1];
    let result = match bug.as_str() {
        "price" => price(&items, bug.len()),
        "parse_header" => parse_header(&items, bug.len()),
        "unwrap_none" => unwrap_none(&items, bug.len()),
        _ => close(),
    };
    println!("{}", result);
}
