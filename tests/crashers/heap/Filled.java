package heap;

import java.io.DataInputStream;
import java.io.InputStream;
import java.lang.management.ClassLoadingMXBean;
import java.lang.management.ManagementFactory;
import java.lang.reflect.Method;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.locks.LockSupport;

/**
 * Fills its heap, prints "ready" and waits for the end of its input.
 * Usage: Filled SHAPE MEBIBYTES [STEP...]
 */
public class Filled {
  static final class Cart {
    static final class Line {
      long price;
      int count;
      Line next;
    }

    Line lines;
    Object note;
    long created;
    long changed;
  }

  /** Loaded many times over, and unloaded. */
  public static final class Passing {
    long first;
    long second;
  }

  static final class Loader extends ClassLoader {
    Class<?> define(byte[] code) {
      return defineClass(null, code, 0, code.length);
    }
  }

  static final Random random = new Random(Long.getLong("seed", 1));
  static final byte[] noise = new byte[1 << 16];
  static final List<Object> kept = new ArrayList<>();
  static volatile Object dropped;

  public static void main(String[] arguments) throws Exception {
    random.nextBytes(noise);
    long bytes = Long.parseLong(arguments[1]) << 20;
    switch (arguments[0]) {
      case "small":
        small(bytes);
        break;
      case "arrays":
        arrays(bytes);
        break;
      case "buffers":
        buffers(bytes);
        break;
      case "mixed":
        mixed(bytes);
        break;
      case "skewed":
        skewed(bytes);
        break;
      default:
        throw new IllegalArgumentException(arguments[0]);
    }
    for (String step : Arrays.asList(arguments).subList(2, arguments.length)) {
      switch (step) {
        case "gc":
          System.gc();
          break;
        case "threads":
          threads();
          break;
        case "virtual":
          virtualThreads();
          break;
        case "unload":
          unload();
          break;
        case "young":
          churn(false);
          break;
        case "full":
          churn(true);
          break;
        default:
          throw new IllegalArgumentException(step);
      }
    }
    System.out.println("ready");
    while (System.in.read() >= 0) {
    }
  }

  static Cart cart(int lines) {
    Cart cart = new Cart();
    for (int i = 0; i < lines; i++) {
      Cart.Line line = new Cart.Line();
      line.price = random.nextInt(1000);
      line.next = cart.lines;
      cart.lines = line;
    }
    return cart;
  }

  static byte[] bytes(int length) {
    byte[] array = new byte[length];
    for (int at = 0; at < length; at += noise.length) {
      System.arraycopy(noise, 0, array, at, Math.min(noise.length, length - at));
    }
    return array;
  }

  /** A cache of small objects. */
  static void small(long bytes) {
    Map<String, Cart> carts = null;
    for (long i = 0; i < bytes / 230; i++) {
      if (i % 10_000 == 0)
        kept.add(carts = new HashMap<>());
      carts.put("customer " + i, cart(random.nextInt(7)));
    }
  }

  /** Arrays from 64 KiB to 16 MiB, some of small odd numbers, which look like headers. */
  static void arrays(long bytes) {
    while (bytes > 0) {
      int size = (int) Math.pow(2, 16 + 8 * random.nextDouble());
      bytes -= size;
      switch (random.nextInt(8)) {
        case 0:
          kept.add(new double[size / 8]);
          break;
        case 1:
          kept.add(new Cart[size / 4]);
          break;
        case 2:
          kept.add(new short[size / 2]);
          break;
        case 3:
        case 4:
          long[] odd = new long[size / 8];
          for (int i = 0; i < odd.length; i++) odd[i] = i * 8L % 100_000 + 1;
          kept.add(odd);
          break;
        default:
          kept.add(bytes(size));
      }
    }
  }

  /** Arrays from 1 KiB to 128 KiB: too many to visit each, and with few headers to find. */
  static void buffers(long bytes) {
    while (bytes > 0) {
      int size = (int) Math.pow(2, 10 + 7 * random.nextDouble());
      int kind = random.nextInt(10);
      bytes -= size;
      kept.add(kind < 4  ? bytes(size)
              : kind < 7 ? new char[size / 2]
              : kind < 8 ? new long[size / 8]
              : kind < 9 ? new double[size / 8]
                         : new Cart[size / 4]);
    }
  }

  /** Five classes of about 30%, 24%, 20%, 16% and 10%, in objects of all sizes. */
  static void mixed(long bytes) {
    kept.add(new long[(int) (bytes * 0.2 / 8)]);
    Cart[][] shelves = new Cart[(int) (bytes * 0.1 / 4016)][];
    kept.add(shelves);
    for (int i = 0; i < shelves.length; i++) {
      shelves[i] = new Cart[1000];
      for (int j = 0; j < 200; j++) shelves[i][j] = cart(j % 2 + 2);
      for (int j = 0; j < 4; j++) shelves[i][j].note = new double[random.nextInt(600)];
    }
  }

  /** What a service might leak, in phases: a cache, buffers with a long tail, and one table. */
  static void skewed(long bytes) {
    kept.add(new long[(int) (bytes / 20 / 8)]);
    for (int phase = 0; phase < 5; phase++) {
      small(bytes / 20);
      for (long left = bytes * 14 / 100; left > 0;) {
        int size = (int) Math.min(200 / Math.pow(random.nextDouble(), 0.9), 8 << 20);
        Cart cart = cart(2);
        cart.note = bytes(size);
        kept.add(cart);
        left -= size + 100;
      }
    }
  }

  static void park(int depth, CountDownLatch parked) {
    if (depth > 0)
      park(depth - 1, parked);
    parked.countDown();
    while (true) LockSupport.park();
  }

  static void start(Runnable body) {
    Thread thread = new Thread(body);
    thread.setDaemon(true);
    thread.start();
  }

  /** Threads whose allocation buffers are nearly empty, and lie over what earlier ones held. */
  static void threads() throws InterruptedException {
    for (int i = 0; i < 1_000_000; i++) dropped = cart(3);
    System.gc();
    CountDownLatch parked = new CountDownLatch(20);
    for (int i = 0; i < 20; i++) {
      start(() -> {
        dropped = cart(1);
        park(0, parked);
      });
    }
    parked.await();
  }

  static void virtualThreads() throws Exception {
    Method start = Thread.class.getMethod("startVirtualThread", Runnable.class);
    CountDownLatch parked = new CountDownLatch(3000);
    List<Thread> threads = new ArrayList<>();
    for (int i = 0; i < 3000; i++) {
      int depth = i % 100;
      threads.add((Thread) start.invoke(null, (Runnable) () -> park(depth, parked)));
    }
    kept.add(threads);
    parked.await();
    for (Thread thread : threads) {
      while (thread.getState() != Thread.State.WAITING) Thread.sleep(1);
    }
  }

  /** Leaves objects among the live ones, whose classes nothing needs any more. */
  static void leavePassingObjects() throws Exception {
    byte[] code;
    try (InputStream in = Filled.class.getResourceAsStream("Filled$Passing.class")) {
      new DataInputStream(in).readFully(code = new byte[in.available()]);
    }
    List<Cart> carts = new ArrayList<>();
    for (int i = 0; i < 500; i++) {
      Class<?> passing = new Loader().define(code);
      for (int j = 0; j < 10; j++) {
        carts.add(cart(40));
        carts.get(carts.size() - 1).note = passing.getConstructor().newInstance();
      }
    }
    kept.add(carts);
    System.gc();
    for (Cart cart : carts) cart.note = null;
  }

  /** With G1, large arrays start concurrent cycles, which leave dead objects where they are. */
  static void unload() throws Exception {
    ClassLoadingMXBean classes = ManagementFactory.getClassLoadingMXBean();
    leavePassingObjects();
    for (int i = 0; i < 10_000 && classes.getUnloadedClassCount() < 400; i++) {
      dropped = new float[1 << 18];
      Thread.sleep(5);
    }
    if (classes.getUnloadedClassCount() < 400)
      throw new IllegalStateException("nothing was unloaded");
    dropped = null;
  }

  /** Collects without end. What it allocates is of classes that nothing else uses. */
  static void churn(boolean full) {
    start(() -> {
      float[][] recent = new float[20_000][];
      for (int i = 0;; i = (i + 1) % recent.length) {
        recent[i] = new float[i % 20];
        if (full && i == 0)
          System.gc();
      }
    });
  }
}
