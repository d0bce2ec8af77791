import com.sun.net.httpserver.HttpServer;
import java.io.File;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Executors;
import java.util.concurrent.Phaser;
import java.util.concurrent.Semaphore;

/**
 * A service that goes wrong as the path of a request says, or its argument at the start. With a
 * volume at /starts, the argument counts only the first three times.
 */
public class Shop {
  private static final Object cart = new Object();
  private static final Object stock = new Object();
  private static final List<byte[]> orders = new ArrayList<>();

  private static native void fault();

  public static void main(String[] arguments) throws Exception {
    System.load(System.getProperty("java.class.path") + "/libshop.so");
    File starts = new File("/starts");
    if (arguments.length > 0 && (!starts.exists() || count(starts) <= 3))
      take(arguments[0]);
    HttpServer server = HttpServer.create(new InetSocketAddress(8080), 0);
    server.setExecutor(Executors.newCachedThreadPool());
    server.createContext("/", exchange -> {
      take(exchange.getRequestURI().getPath().substring(1));
      exchange.sendResponseHeaders(204, -1);
      exchange.close();
    });
    server.start();
    System.out.println("open");
  }

  private static int count(File starts) throws IOException {
    File.createTempFile("start", "", starts);
    return starts.list().length;
  }

  private static void take(String step) {
    switch (step) {
      case "fault" -> fault();
      case "throw" -> throw new IllegalStateException("no price list");
      case "leak" -> keep(Integer.MAX_VALUE);
      case "gigabyte" -> keep(1024);
      case "deadlock" -> deadlock();
      case "stuck" -> Runtime.getRuntime().addShutdownHook(new Thread(Shop::drainOrders));
      default -> {
        synchronized (cart) {
          cart.notify();
        }
      }
    }
  }

  private static void keep(int megabytes) {
    for (long n = 0; n < megabytes * 16L; n++) orders.add(new byte[64 << 10]);
  }

  private static void drainOrders() {
    new Semaphore(0).acquireUninterruptibly();
  }

  private static void deadlock() {
    Phaser both = new Phaser(2);
    new Thread(() -> lock(cart, stock, both), "checkout").start();
    new Thread(() -> lock(stock, cart, both), "restock").start();
  }

  private static void lock(Object first, Object second, Phaser both) {
    synchronized (first) {
      both.arriveAndAwaitAdvance();
      synchronized (second) {
        second.notify();
      }
    }
  }
}
