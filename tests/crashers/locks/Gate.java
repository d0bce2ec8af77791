import java.lang.reflect.Method;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.Lock;
import java.util.function.Consumer;

/** A lock of any kind, with the words that a report should have for it. */
final class Gate {
  interface Action {
    void run() throws Exception;
  }

  static final boolean HAS_VIRTUAL_THREADS = find(Thread.class, "ofVirtual") != null;

  static {
    System.loadLibrary("locks_jni");
  }

  final String description;
  private final Consumer<Runnable> holder;

  private Gate(String description, Consumer<Runnable> holder) {
    this.description = description;
    this.holder = holder;
  }

  void hold(Action inside) {
    holder.accept(unchecked(inside));
  }

  static Gate monitor(Object object) {
    String name = object instanceof Class ? ((Class<?>) object).getName() + ".class"
                                          : object.getClass().getName();
    return new Gate("monitor\t" + name, inside -> synchronize(object, inside));
  }

  static Gate jniMonitor(Object object) {
    return new Gate(monitor(object).description, inside -> holdMonitor(object, inside));
  }

  static Gate mutex(int index) {
    // The offset depends on the CPU.
    return new Gate("mutex\tnative_mutexes", inside -> holdMutex(index, inside));
  }

  static Gate lock(Lock lock) {
    return new Gate(describe(lock), inside -> {
      lock.lock();
      inside.run();
      lock.unlock();
    });
  }

  static Gate timed(Lock lock, long microseconds) {
    return new Gate(describe(lock), inside -> unchecked(() -> {
      if (!lock.tryLock(microseconds, TimeUnit.MICROSECONDS))
        return;
      inside.run();
      lock.unlock();
    }).run());
  }

  /** A name that starts with "virtual" gives a virtual thread. */
  static Thread start(String name, Action action) throws Exception {
    Thread thread = name.startsWith("virtual") ? newVirtual(action) : new Thread(unchecked(action));
    thread.setName(name);
    thread.setDaemon(true);
    thread.start();
    return thread;
  }

  static Runnable unchecked(Action action) {
    return () -> {
      try {
        action.run();
      } catch (Exception error) {
        throw new IllegalStateException(error);
      }
    };
  }

  static Method find(Class<?> holder, String name, Class<?>... parameters) {
    try {
      return holder.getMethod(name, parameters);
    } catch (NoSuchMethodException absent) {
      return null;
    }
  }

  private static Thread newVirtual(Action action) throws Exception {
    Method unstarted = find(Class.forName("java.lang.Thread$Builder"), "unstarted", Runnable.class);
    return (Thread) unstarted.invoke(
        find(Thread.class, "ofVirtual").invoke(null), unchecked(action));
  }

  private static String describe(Lock lock) {
    return "synchronizer\t" + lock.getClass().getName().split("\\$")[0] + "$NonfairSync";
  }

  private static void synchronize(Object object, Runnable inside) {
    synchronized (object) {
      inside.run();
    }
  }

  private static native void holdMutex(int index, Runnable inside);

  private static native void holdMonitor(Object object, Runnable inside);
}
