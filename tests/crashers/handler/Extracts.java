import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.Paths;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.locks.LockSupport;

/** Loads a JNI library as one packed in a jar is: copied out, loaded and deleted. Then crashes. */
public final class Extracts {
  static native int crash(String text);

  static void idle(CountDownLatch started) {
    started.countDown();
    for (;;) {
      LockSupport.park();
    }
  }

  public static void main(String[] words) throws IOException, InterruptedException {
    Path copy = Files.createTempDirectory("jni").resolve("libextracted.so");
    Files.copy(Paths.get(words[0]), copy);
    System.load(copy.toString());
    Files.delete(copy);
    Files.delete(copy.getParent());

    CountDownLatch started = new CountDownLatch(1);
    Thread idler = new Thread(() -> idle(started), "idler");
    idler.setDaemon(true);
    idler.start();
    started.await();
    System.out.println("ready");
    System.in.read();
    crash(System.getProperty("x.password", "nothing"));
  }
}
