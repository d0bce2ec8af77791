import com.sun.jna.Library;
import com.sun.jna.Native;
import com.sun.jna.Pointer;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.locks.LockSupport;

/** Gives libc a bad pointer through JNA, while other threads are parked. */
public final class JnaCrash {
  interface Libc extends Library {
    int atoi(Pointer text);
  }

  static void idle(CountDownLatch started) {
    started.countDown();
    for (;;) {
      LockSupport.park();
    }
  }

  static int parse(Libc libc) {
    return libc.atoi(new Pointer(16));
  }

  public static void main(String[] words) throws InterruptedException {
    CountDownLatch started = new CountDownLatch(3);
    for (int n = 0; n < 3; n++) {
      new Thread(() -> idle(started), "idle-" + n).start();
    }
    started.await();
    parse(Native.load("c", Libc.class));
  }
}
