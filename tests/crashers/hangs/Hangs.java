import java.util.concurrent.CyclicBarrier;
import java.util.concurrent.locks.ReentrantLock;

/** Takes each argument as a step, prints "ready", and runs until its input ends. */
public final class Hangs {
  static final Object ORDERS = new Object();
  static final ReentrantLock STOCK = new ReentrantLock();
  static final CyclicBarrier BOTH = new CyclicBarrier(2);
  static Object kept;
  static volatile long sink;

  interface Action {
    void run() throws Exception;
  }

  static Thread thread(String name, Action action) {
    Thread thread = new Thread(() -> {
      try {
        action.run();
      } catch (Exception error) {
        throw new IllegalStateException(error);
      }
    }, name);
    thread.setDaemon(true);
    return thread;
  }

  static void order() throws Exception {
    synchronized (ORDERS) {
      BOTH.await();
      STOCK.lock();
    }
  }

  static void restock() throws Exception {
    STOCK.lock();
    BOTH.await();
    synchronized (ORDERS) {
      sink++;
    }
  }

  static void deadlock() throws Exception {
    Thread restocking = thread("restock", Hangs::restock);
    thread("order", Hangs::order).start();
    restocking.start();
    while (!STOCK.hasQueuedThreads() || restocking.getState() != Thread.State.BLOCKED) {
      Thread.sleep(1);
    }
  }

  /** Compiled, such loops have no safepoint. */
  static long churn(int rounds) {
    long sum = 0;
    for (int i = 0; i < rounds; i++) {
      for (int j = 0; j < rounds; j++) {
        sum = sum * 31 + (i ^ j);
      }
    }
    return sum;
  }

  static void holdUpSafepoint() throws Exception {
    for (int i = 0; i < 20_000; i++) {
      sink += churn(10);
    }
    thread("churner", () -> sink += churn(Integer.MAX_VALUE - 1)).start();
    thread("collector", () -> {
      for (;;) {
        Thread.sleep(200);
        System.gc();
      }
    }).start();
  }

  /** Fills the old generation and half of the young one, so that only full collections are left. */
  static void thrash() {
    Runtime runtime = Runtime.getRuntime();
    do {
      while (runtime.freeMemory() > 400_000) {
        kept = new Object[] {kept, new int[4]};
      }
      System.gc();
    } while (runtime.freeMemory() > 500_000);
    for (;;) {
      sink += new int[100].length + new byte[1000].hashCode();
    }
  }

  static void flush() throws Exception {
    System.out.println("stopping");
    Thread.sleep(Long.MAX_VALUE);
  }

  static void drain() {
    System.out.println("stopping");
    for (;;) {
      sink++;
    }
  }

  static void hook(Action action) {
    Runtime.getRuntime().addShutdownHook(thread("hook", action));
  }

  static void take(String step) throws Exception {
    switch (step) {
      case "deadlock":
        deadlock();
        break;
      case "await":
        System.out.println("waiting");
        sink += System.in.read();
        break;
      case "safepoint":
        holdUpSafepoint();
        break;
      case "thrash":
        thread("thrasher", Hangs::thrash).start();
        break;
      case "sleeping-hook":
        hook(Hangs::flush);
        break;
      case "spinning-hook":
        hook(Hangs::drain);
        break;
      case "short-hook":
        hook(() -> Thread.sleep(1000));
        break;
      case "failing-hook":
        hook(() -> Runtime.getRuntime().halt(1));
        break;
      default:
        for (int i = Integer.parseInt(step); i > 0; i--) {
          thread("idle-" + i, () -> Thread.sleep(Long.MAX_VALUE)).start();
        }
    }
  }

  public static void main(String[] steps) throws Exception {
    for (String step : steps) {
      take(step);
    }
    System.out.println("ready");
    while (System.in.read() >= 0) {
      sink++;
    }
  }
}
