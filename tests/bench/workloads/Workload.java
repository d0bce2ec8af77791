import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.locks.LockSupport;

/**
 * Fills the heap, parks threads and faults. Arguments: the JNI library, threads, heap in MiB, and
 * perhaps a class whose serve method starts other work.
 */
public final class Workload {
  private static final int DEPTH = 16;
  private static final int WARM_UP_MS = 3000;
  private static final AtomicInteger parked = new AtomicInteger();
  private static byte[][] heap;

  private static native void faultWhenTold();

  private static int compiled(int depth, Runnable last) {
    if (depth == 1) {
      last.run();
      return 1;
    }
    return compiled(depth - 1, last) + 1;
  }

  private static int interpreted(int depth) {
    return depth == 1 ? compiled(DEPTH, Workload::park) : interpreted(depth - 1) + 1;
  }

  private static void park() {
    parked.incrementAndGet();
    while (true) {
      LockSupport.park();
    }
  }

  public static void main(String[] arguments) throws Exception {
    System.load(arguments[0]);
    int threads = Integer.parseInt(arguments[1]);
    heap = new byte[Integer.parseInt(arguments[2]) * 16][];
    for (int index = 0; index < heap.length; index++) {
      heap[index] = new byte[64 << 10];
    }
    // With three kinds of callee the compiler expects a fourth, and keeps its code when it comes.
    Runnable[] callees = {() -> {}, () -> {}, () -> {}};
    for (int round = 0; round < 30000; round++) {
      compiled(DEPTH, callees[round % callees.length]);
    }
    for (int number = 0; number < threads; number++) {
      new Thread(() -> interpreted(DEPTH), "parked-" + number).start();
    }
    while (parked.get() < threads) {
      Thread.sleep(1);
    }
    if (arguments.length > 3) {
      Class.forName(arguments[3]).getMethod("serve", String.class).invoke(null, ".");
      Thread.sleep(WARM_UP_MS);
    }
    faultWhenTold();
  }
}
