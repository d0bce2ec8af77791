package stacks;

import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.lang.invoke.MutableCallSite;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.locks.LockSupport;
import java.util.stream.Stream;

/** Parks one thread under each kind of frame. Methods named "kept..." are never inlined. */
public final class Parked {
  interface Task {
    void run() throws Throwable;
  }

  /** Its own field of this name must not be taken for the thread's. */
  static final class Worker extends Thread {
    final String name = "not the thread's name";
    final Task task;

    Worker(String threadName, Task task) {
      super(threadName);
      this.task = task;
      setDaemon(true);
    }

    @Override
    public void run() {
      try {
        task.run();
      } catch (Throwable error) {
        error.printStackTrace();
        System.exit(1);
      }
    }
  }

  static final int HOT = Integer.getInteger("hot", 30_000);
  static final List<Thread> THREADS = new ArrayList<>();
  static final Object LOCK = new Object();
  static final MutableCallSite SITE = new MutableCallSite(MethodHandles.constant(int.class, 1));
  static final MethodHandle CONSTANT = SITE.dynamicInvoker();
  static volatile long sink;

  static void keptPark(boolean wait) {
    while (wait) {
      LockSupport.park();
    }
  }

  static void inner(boolean wait) {
    sink++;
    keptPark(wait);
  }

  static void middle(boolean wait) {
    inner(wait);
    sink++;
  }

  static void keptOuter(boolean wait) {
    sink++;
    middle(wait);
  }

  static void keptManyArguments(
      boolean wait, long a, long b, long c, long d, long e, long f, long g) {
    keptOuter(wait);
    sink = a + b + c + d + e + f + g;
  }

  static void keptLoop() {
    for (int i = 0;; i++) {
      keptParkAt(i);
    }
  }

  static void keptParkAt(int turn) {
    keptPark(turn == 5 * HOT);
  }

  static void keptInvalidated(boolean wait) throws Throwable {
    sink += (int) CONSTANT.invokeExact();
    middle(wait);
  }

  static void keptNativeCaller(boolean wait) {
    Jni.pauseIf(wait);
    sink++;
  }

  static void throughJni(int depth) {
    if (depth == 0) {
      keptPark(true);
    } else {
      Jni.call(() -> throughJni(depth - 1));
    }
  }

  static void keptLeftBehind(int depth) {
    if (depth > 0) {
      keptLeftBehind(depth - 1);
    }
    Jni.call(() -> sink++);
  }

  static void keptSpin() {
    for (;;) {
      sink++;
    }
  }

  static void start(String name, String innermost, Task task) throws InterruptedException {
    Thread thread = new Worker(name, task);
    thread.start();
    Oracle.awaitIn(thread, innermost);
    THREADS.add(thread);
  }

  /** Has a letter from outside the basic plane. */
  static void park𠮷() {
    keptPark(true);
  }

  public static void main(String[] args) throws Throwable {
    for (int i = 0; i < HOT; i++) {
      keptManyArguments(false, 1, 2, 3, 4, 5, 6, 7);
      keptInvalidated(false);
      keptNativeCaller(false);
    }
    start("sleeping", "sleep", () -> Thread.sleep(Long.MAX_VALUE / 2_000_000));
    start("waiting", "wait", () -> {
      synchronized (THREADS) {
        THREADS.wait();
  }
});
start("compiled", "park", () -> keptManyArguments(true, 1, 2, 3, 4, 5, 6, 7));
start("osr", "park", Parked::keptLoop);
start("deoptimized", "park", () -> keptInvalidated(true));
SITE.setTarget(MethodHandles.constant(int.class, 2));
start("native wrapper", "pauseIf", () -> keptNativeCaller(true));
start("jni", "park", () -> throughJni(20));
start("reflection", "park",
    () -> Parked.class.getDeclaredMethod("keptPark", boolean.class).invoke(null, true));
start("method handle", "park",
    ()
        -> MethodHandles.lookup()
            .findStatic(Parked.class, "keptPark", MethodType.methodType(void.class, boolean.class))
            .invoke(Boolean.TRUE));
start("a name far longer than the kernel's fifteen bytes, café", "park",
    () -> Stream.of(true).forEach(Parked::keptPark));
    start("線程 \uD83D\uDE00", "park", () -> {
      synchronized (LOCK) {
        park𠮷();
    }
    });
    Thread blocked = new Worker("blocked", () -> {
      synchronized (LOCK) {
        sink++;
    }
    });
    blocked.start();
    while (blocked.getState() != Thread.State.BLOCKED) {
      Thread.sleep(1);
    }
    THREADS.add(blocked);

    if (Boolean.getBoolean("spin")) {
      new Worker("spinning", () -> {
        keptLeftBehind(50);
        keptSpin();
      }).start();
      for (long before = sink; sink - before < 1_000_000;) {
        Thread.sleep(1);
      }
    }
    Oracle.publish(THREADS);
    }
    }
