import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.locks.Condition;
import java.util.concurrent.locks.LockSupport;
import java.util.concurrent.locks.ReentrantLock;

/** Teams of threads that fight for their team's locks, and can never deadlock. */
public final class Contended {
  static volatile Object garbage;

  private static void work() {
    garbage = new byte[1024];
    // An owner that sleeps is what makes the others wait on a machine with few cores.
    if (ThreadLocalRandom.current().nextInt(4) == 0) {
      LockSupport.parkNanos(50_000);
    }
  }

  /** Takes some of the gates, always in their order. */
  private static void climb(Gate[] gates, int from) {
    work();
    int next = from + ThreadLocalRandom.current().nextInt(3);
    if (next < gates.length)
      gates[next].hold(() -> climb(gates, next + 1));
  }

  private static void team(int number) throws Exception {
    Object object = new Contended();
    ReentrantLock lock = new ReentrantLock();
    Condition condition = lock.newCondition();
    Gate[] gates = {
        Gate.monitor(object),
        Gate.lock(lock),
        Gate.monitor(new Contended()),
        Gate.mutex(number),
        Gate.lock(new ReentrantLock()),
    };
    Gate backwards = Gate.timed(lock, 200);
    Gate.Action[] moves = {
        ()
            -> climb(gates, 0),
        ()
            -> climb(gates, 2),
        ()
            -> gates[0].hold(() -> object.wait(1)),
        ()
            -> gates[0].hold(() -> {
          object.notifyAll();
          climb(gates, 1);
        }),
        ()
            -> gates[1].hold(() -> condition.awaitNanos(500_000)),
        ()
            -> gates[1].hold(() -> {
          condition.signalAll();
          climb(gates, 2);
        }),
        () -> gates[4].hold(() -> backwards.hold(Contended::work)),
    };
    for (int i = 0; i < 6; i++) {
      String kind = Gate.HAS_VIRTUAL_THREADS && i % 2 == 0 ? "virtual" : "platform";
      Gate.start(kind + " of team " + number, () -> {
        while (true) moves[ThreadLocalRandom.current().nextInt(moves.length)].run();
      });
    }
  }

  public static void main(String[] arguments) throws Exception {
    for (int number = 0; number < 3; number++) team(number);
    System.out.println("ready");
    System.in.read();
  }
}
