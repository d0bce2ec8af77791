import com.sun.jna.Library;
import com.sun.jna.Native;
import com.sun.jna.Pointer;
import epitaph.Epitaph;
import java.io.RandomAccessFile;
import java.lang.reflect.Field;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Executors;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.locks.Condition;
import java.util.concurrent.locks.LockSupport;
import java.util.zip.Deflater;

/** A small service with one bug for each argument that it takes. */
public final class Checkout {
  public interface LibC extends Library {
    long strlen(String text);

    Pointer memchr(ByteBuffer bytes, int sought, long size);

    Pointer malloc(long size);

    void free(Pointer memory);
  }

  private static final LibC LIBC = Native.load("c", LibC.class);

  private static long couponLength(String coupon) {
    Epitaph.breadcrumb("checking the coupon");
    return LIBC.strlen(coupon);
  }

  private static void searchPrices() throws Exception {
    try (RandomAccessFile file = new RandomAccessFile("prices.idx", "rw")) {
      ByteBuffer prices = file.getChannel().map(FileChannel.MapMode.READ_WRITE, 0, 1 << 20);
      Epitaph.breadcrumb("the price index is being rewritten");
      file.setLength(0);
      LIBC.memchr(prices, '$', prices.capacity());
    }
  }

  private static void releaseReceipt() {
    Pointer receipt = LIBC.malloc(64);
    LIBC.free(receipt.share(16));
  }

  private static void readEvictedEntry() throws Exception {
    Class<?> type = Class.forName("sun.misc.Unsafe");
    Field instance = type.getDeclaredField("theUnsafe");
    instance.setAccessible(true);
    long entry =
        (Long) type.getMethod("allocateMemory", long.class).invoke(instance.get(null), 1L << 28);
    type.getMethod("freeMemory", long.class).invoke(instance.get(null), entry);
    Epitaph.breadcrumb("evicted the cache");
    type.getMethod("getLong", long.class).invoke(instance.get(null), entry + (1L << 27));
  }

  private static void keepEveryCart() {
    List<long[]> carts = new ArrayList<>();
    while (true) carts.add(new long[1 << 17]);
  }

  private static void compressEveryReceipt() throws Exception {
    List<Deflater> pool = new ArrayList<>();
    for (int receipt = 1; receipt <= 5000; receipt++) {
      Deflater deflater = new Deflater();
      deflater.setInput(new byte[1 << 16]);
      deflater.deflate(new byte[1 << 10]);
      pool.add(deflater);
      Thread.sleep(4);
    }
  }

  private static void placeOrder(String bug) throws Exception {
    Epitaph.breadcrumb("POST /orders");
    if (bug.equals("null-coupon"))
      couponLength(null);
    if (bug.equals("truncated-index"))
      searchPrices();
    if (bug.equals("bad-free"))
      releaseReceipt();
    if (bug.equals("evicted-entry"))
      readEvictedEntry();
    if (bug.equals("cart-leak"))
      keepEveryCart();
    if (bug.equals("deflater-leak"))
      compressEveryReceipt();
  }

  /** Returns once all of them wait for work. */
  private static void startWorkers() throws Exception {
    ((ThreadPoolExecutor) Executors.newFixedThreadPool(8)).prestartAllCoreThreads();
    for (int idle = 0; idle < 8; Thread.sleep(1)) {
      idle = 0;
      for (Thread thread : Thread.getAllStackTraces().keySet()) {
        if (LockSupport.getBlocker(thread) instanceof Condition)
          idle++;
      }
    }
  }

  public static void main(String[] arguments) throws Exception {
    startWorkers();
    Epitaph.annotate("tenant", System.getProperty("tenant"));
    Epitaph.breadcrumb("ready");
    try {
      placeOrder(arguments[0]);
    } finally {
      System.exit(0);
    }
  }
}
