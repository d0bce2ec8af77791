import java.lang.reflect.InvocationTargetException;
import java.nio.file.NoSuchFileException;
import java.util.concurrent.Semaphore;

/** Ends in the way that its first argument names. */
public final class Exits {
  static final class Hostile extends RuntimeException {
    private static final long serialVersionUID = 1;

    @Override
    public String getMessage() {
      throw new IllegalStateException("no message");
    }
  }

  /** Its message is in no field of Throwable's. */
  static final class Worded extends RuntimeException {
    private static final long serialVersionUID = 1;

    @Override
    public synchronized String getMessage() {
      return "in its own words";
    }
  }

  /** A main class that cannot be initialized. */
  public static final class Broken {
    static final int PORT = Integer.parseInt("eighty");

    public static void main(String[] args) {}
  }

  static void connect(String url) {
    throw new IllegalArgumentException("cannot reach " + url);
  }

  static void load(String url) {
    try {
      connect(url);
    } catch (IllegalArgumentException error) {
      throw new IllegalStateException("no database \ud83d\udca5", error);
    }
  }

  static int recurse(int depth) {
    return recurse(depth + 1) + 1;
  }

  static void giveUp() {
    System.exit(3);
  }

  static void pullPlug() {
    Runtime.getRuntime().halt(4);
  }

  static void outlive(Thread main, int status) {
    new Thread(() -> {
      while (main.isAlive()) {
        Thread.yield();
      }
      System.exit(status);
    }).start();
  }

  static void holdForEver(Object monitor, Semaphore held) {
    synchronized (monitor) {
      held.release();
      new Semaphore(0).acquireUninterruptibly();
    }
  }

  static void throwWhileHeld(RuntimeException error) {
    Semaphore held = new Semaphore(0);
    Thread holder = new Thread(() -> holdForEver(error, held));
    holder.setDaemon(true);
    holder.start();
    held.acquireUninterruptibly();
    Thread.setDefaultUncaughtExceptionHandler((thread, any) -> System.out.println("handled"));
    throw error;
  }

  public static void main(String[] args) {
    switch (args[0]) {
      case "exit":
        giveUp();
        break;
      case "halt":
        pullPlug();
        break;
      case "overflow":
        recurse(0);
        break;
      case "hostile":
        throw new Hostile();
      case "worded":
        throw new Worded();
      case "wrapped":
        throw new RuntimeException(
            "outer", new InvocationTargetException(new NoSuchFileException("a")));
      case "held":
        throwWhileHeld(new IllegalStateException("held", new Worded()));
        break;
      case "held-worded":
        throwWhileHeld(new Worded());
        break;
      case "heap":
        System.out.println(new long[1 << 28].length);
        break;
      case "handler":
        Thread.currentThread().setUncaughtExceptionHandler((thread, error) -> System.exit(5));
        load("");
        break;
      case "outlive":
        outlive(Thread.currentThread(), Integer.parseInt(args[1]));
        load("");
        break;
      case "well":
        break;
      default:
        load(args[0]);
    }
  }
}
