import java.io.RandomAccessFile;
import java.lang.reflect.Field;
import java.lang.reflect.Method;
import java.nio.Buffer;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.util.concurrent.CountDownLatch;

/** Gives memory back in each way that the JDK has, on a thread of its own, and then reads it. */
public class Frees {
  // Above any threshold that glibc settles on.
  static final int SIZE = 40 << 20;

  interface Deed {
    void run() throws Exception;
  }

  static Object unsafe;
  static Method freeMemory;
  static int quietCalls;

  static Object call(Object target, String type, String name, Object... arguments)
      throws Exception {
    for (Method method : Class.forName(type).getMethods()) {
      Class<?>[] types = method.getParameterTypes();
      if (method.getName().equals(name) && types.length == arguments.length
          && (!name.equals("allocate") || types[0] == long.class)) {
        return method.invoke(target, arguments);
      }
    }
    throw new NoSuchMethodException(name);
  }

  static Object unsafe(String name, Object... arguments) throws Exception {
    return call(unsafe, "sun.misc.Unsafe", name, arguments);
  }

  static long addressOf(Buffer buffer) throws Exception {
    Object offset = unsafe("objectFieldOffset", Buffer.class.getDeclaredField("address"));
    Method getLong = unsafe.getClass().getMethod("getLong", Object.class, long.class);
    return (Long) getLong.invoke(unsafe, buffer, offset);
  }

  static void clean(ByteBuffer buffer) throws Exception {
    if (System.getProperty("java.version").startsWith("1.")) {
      call(call(buffer, "sun.nio.ch.DirectBuffer", "cleaner"), "sun.misc.Cleaner", "clean");
    } else {
      unsafe("invokeCleaner", buffer);
    }
  }

  /** Prints its callers as the JVM sees them, for the test to compare, and returns `value`. */
  static <T> T culprit(T value) {
    if (quietCalls-- > 0)
      return value;
    StackTraceElement[] stack = new Throwable().getStackTrace();
    for (int n = 1; n < stack.length; ++n) {
      StackTraceElement at = stack[n];
      System.out.println(
          "at " + at.getClassName() + "." + at.getMethodName() + ":" + at.getLineNumber());
    }
    return value;
  }

  static Runnable unchecked(Deed deed) {
    return () -> {
      try {
        deed.run();
      } catch (Exception e) {
        e.printStackTrace();
        System.exit(2);
      }
    };
  }

  /** The thread lives on, with another stack. */
  static void onOtherThread(Deed deed) throws Exception {
    CountDownLatch done = new CountDownLatch(1);
    Deed all = () -> {
      deed.run();
      done.countDown();
      Thread.sleep(Long.MAX_VALUE);
    };
    Thread thread = new Thread(unchecked(all), "closer-with-a-long-name");
    thread.setDaemon(true);
    thread.start();
    done.await();
  }

  static void release(long address) throws Exception {
    freeMemory.invoke(unsafe, culprit(address));
  }

  static void releaseInLoop(long address) throws Exception {
    long[] blocks = new long[30000];
    for (int n = 0; n < blocks.length; ++n) blocks[n] = (Long) unsafe("allocateMemory", 8L);
    blocks[blocks.length - 1] = address;
    quietCalls = blocks.length - 1;
    for (long block : blocks) release(block);
  }

  static ByteBuffer mapped() throws Exception {
    try (RandomAccessFile file = new RandomAccessFile("segment.idx", "rw")) {
      return file.getChannel().map(FileChannel.MapMode.READ_WRITE, 0, SIZE);
    }
  }

  static long collected() throws Exception {
    long address = addressOf(mapped());
    while (new String(java.nio.file.Files.readAllBytes(java.nio.file.Paths.get("/proc/self/maps")))
            .contains("segment.idx")) {
      System.gc();
    }
    return address;
  }

  static long freed(String how) throws Exception {
    if (how.equals("collected"))
      return collected();
    if (how.equals("direct") || how.equals("mapped")) {
      ByteBuffer buffer = how.equals("direct") ? ByteBuffer.allocateDirect(SIZE) : mapped();
      long address = addressOf(buffer);
      onOtherThread(() -> clean(culprit(buffer)));
      return address;
    }
    if (how.equals("arena")) {
      Object arena = call(null, "java.lang.foreign.Arena", "ofShared");
      Object segment = call(arena, "java.lang.foreign.Arena", "allocate", (long) SIZE, 8L);
      long address = (Long) call(segment, "java.lang.foreign.MemorySegment", "address");
      onOtherThread(() -> culprit((AutoCloseable) arena).close());
      return address;
    }
    long address = (Long) unsafe("allocateMemory", (long) SIZE);
    if (how.equals("virtual")) {
      Runnable task = unchecked(() -> release(address));
      ((Thread) call(null, "java.lang.Thread", "startVirtualThread", task)).join();
    } else {
      onOtherThread(how.equals("compiled") ? () -> releaseInLoop(address) : () -> release(address));
    }
    return address;
  }

  public static void main(String[] arguments) throws Exception {
    Field field = Class.forName("sun.misc.Unsafe").getDeclaredField("theUnsafe");
    field.setAccessible(true);
    unsafe = field.get(null);
    freeMemory = unsafe.getClass().getMethod("freeMemory", long.class);
    Method getInt = unsafe.getClass().getMethod("getInt", long.class);
    // Low in the hole, which new mappings fill from the top.
    getInt.invoke(unsafe, freed(arguments[0]) + 4096);
  }
}
