import java.util.concurrent.CountDownLatch;
import java.util.concurrent.Executor;
import java.util.concurrent.Executors;
import java.util.concurrent.Semaphore;
import java.util.concurrent.locks.Condition;
import java.util.concurrent.locks.ReentrantLock;
import java.util.concurrent.locks.ReentrantReadWriteLock;

/**
 * Gets stuck in every way at once, and prints what will wait for what. Collects garbage for each
 * byte of its input.
 */
public final class Stuck {
  static final class Account {}

  static final class Left {
    static {
      meet(INITIALIZING);
      Right.touch();
    }

    static void touch() {}
  }

  static final class Right {
    static {
      meet(INITIALIZING);
      Left.touch();
    }

    static void touch() {}
  }

  private static final CountDownLatch INITIALIZING = new CountDownLatch(2);
  private static final CountDownLatch NEVER = new CountDownLatch(1);
  private static final long DAY = 86_400_000_000L;
  private static Executor executor;

  private static void meet(CountDownLatch all) {
    all.countDown();
    Gate.unchecked(all::await).run();
  }

  private static void expect(String waiter, String lock, String owner) {
    System.out.println(String.join("\t", "wait", waiter, lock, owner));
  }

  private static void expectCycle(String... names) {
    System.out.println("cycle\t" + String.join("\t", names));
  }

  private static void start(String name, Gate.Action action) throws Exception {
    if (!name.startsWith("virtual task")) {
      Gate.start(name, action);
      return;
    }
    executor.execute(Gate.unchecked(() -> {
      Thread.currentThread().setName(name);
      action.run();
    }));
  }

  /** Each thread holds its gate, and then wants the next one's. */
  private static String[] ring(String threads, Gate... gates) throws Exception {
    String[] names = threads.split(", ");
    CountDownLatch holding = new CountDownLatch(gates.length);
    for (int i = 0; i < gates.length; i++) {
      Gate own = gates[i];
      Gate next = gates[(i + 1) % gates.length];
      expect(names[i], next.description, names[(i + 1) % gates.length]);
      start(names[i], () -> own.hold(() -> {
        meet(holding);
        next.hold(() -> {});
      }));
    }
    holding.await();
    return names;
  }

  private static void queue(String name, Gate gate, String owner) throws Exception {
    expect(name, gate.description, owner);
    start(name, () -> gate.hold(() -> {}));
  }

  private static Gate heldBy(String name, Gate gate) throws Exception {
    CountDownLatch holding = new CountDownLatch(1);
    start(name, () -> gate.hold(() -> {
      holding.countDown();
      NEVER.await();
    }));
    holding.await();
    return gate;
  }

  /** The first thread is woken from its wait, but cannot take the inner gate back. */
  private static void wake(String name, Gate inner, Gate.Action await, Gate.Action signal)
      throws Exception {
    Gate outer = monitor();
    CountDownLatch holding = new CountDownLatch(1);
    start(name, () -> outer.hold(() -> inner.hold(() -> {
      holding.countDown();
      while (true) await.run();
    })));
    holding.await();
    start(name + "'s waker", () -> inner.hold(() -> {
      signal.run();
      outer.hold(() -> {});
    }));
    expect(name, inner.description, name + "'s waker");
    expect(name + "'s waker", outer.description, name);
    expectCycle(name, name + "'s waker");
  }

  private static void wakeBothKinds(String prefix) throws Exception {
    Object object = new Account();
    wake(prefix + "notified", Gate.monitor(object), object::wait, object::notify);
    ReentrantLock lock = new ReentrantLock();
    Condition condition = lock.newCondition();
    wake(prefix + "signalled", Gate.lock(lock), condition::await, condition::signal);
  }

  private static Gate monitor() {
    return Gate.monitor(new Account());
  }

  private static Gate lock() {
    return Gate.lock(new ReentrantLock());
  }

  private static void cycles() throws Exception {
    Gate first = monitor();
    expectCycle(
        ring("monitor 1, monitor 2, monitor 3", first, Gate.monitor(Account.class), monitor()));
    queue("behind a cycle", first, "monitor 1");
    expectCycle(ring("lock 1, lock 2", lock(), lock()));
    expectCycle(ring("mixed 1, mixed 2, mixed 3", lock(), Gate.jniMonitor(new Account()),
        Gate.lock(new ReentrantReadWriteLock().writeLock())));
    expectCycle(ring("jni 1, jni 2", Gate.mutex(0), monitor()));
    wakeBothKinds("");

    start("class 1", Left::touch);
    start("class 2", Right::touch);
    expect("class 1", "class_initialization\tStuck$Right", "class 2");
    expect("class 2", "class_initialization\tStuck$Left", "class 1");
    expectCycle("class 1", "class 2");
  }

  private static void queues() throws Exception {
    ring("timed 1, timed 2", Gate.timed(new ReentrantLock(), DAY), lock());
    Gate held = heldBy("owner", monitor());
    queue("queued 1", held, "owner");
    queue("queued 2", held, "owner");

    ReentrantReadWriteLock written = new ReentrantReadWriteLock();
    heldBy("writing", Gate.lock(written.writeLock()));
    queue("reader", Gate.lock(written.readLock()), "writing");
    ReentrantReadWriteLock read = new ReentrantReadWriteLock();
    heldBy("reading", Gate.lock(read.readLock()));
    queue("writer", Gate.lock(read.writeLock()), "");

    ReentrantLock abandoned = new ReentrantLock();
    Gate.start("gone", abandoned::lock).join();
    queue("orphan", Gate.lock(abandoned), "");
  }

  /** These wait for events, while others hold the locks that go with the events. */
  private static void idlers() throws Exception {
    start("semaphore", new Semaphore(0)::acquire);
    Object object = new Account();
    ReentrantLock lock = new ReentrantLock();
    CountDownLatch waiting = new CountDownLatch(2);
    start("in wait", () -> Gate.monitor(object).hold(() -> {
      waiting.countDown();
      object.wait();
    }));
    start("in await", () -> Gate.lock(lock).hold(() -> {
      waiting.countDown();
      lock.newCondition().await();
    }));
    waiting.await();
    heldBy("beside wait", Gate.monitor(object));
    queue("beside await 2", heldBy("beside await", Gate.lock(lock)), "beside await");
  }

  private static void virtualThreads() throws Exception {
    executor =
        (Executor) Gate.find(Executors.class, "newVirtualThreadPerTaskExecutor").invoke(null);
    expectCycle(ring("virtual lock 1, virtual lock 2", lock(), lock()));
    expectCycle(ring("virtual task 1, virtual task 2", monitor(), monitor()));
    expectCycle(ring("virtual mixed, platform mixed", monitor(), lock()));
    expectCycle(ring("virtual jni, platform jni", Gate.mutex(1), lock()));
    wakeBothKinds("virtual ");
    queue("behind a virtual owner", heldBy("virtual owner", monitor()), "virtual owner");
    queue("behind a virtual locker", heldBy("virtual locker", lock()), "virtual locker");
    heldBy("virtual bystander", lock());
  }

  public static void main(String[] arguments) throws Exception {
    cycles();
    queues();
    idlers();
    if (Gate.HAS_VIRTUAL_THREADS)
      virtualThreads();
    System.out.println("ready");
    while (System.in.read() >= 0) {
      System.gc();
      System.out.println("collected");
    }
  }
}
