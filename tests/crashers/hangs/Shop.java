import jakarta.servlet.http.HttpServlet;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import java.io.IOException;
import java.io.InputStream;
import java.net.URI;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.locks.ReentrantLock;
import org.apache.catalina.Context;
import org.apache.catalina.LifecycleException;
import org.apache.catalina.startup.Tomcat;

/**
 * Tomcat under load, whose requests all take the same three locks. With "deadlock", some take them
 * in another order. With "deaf", its shutdown needs one of them. Prints "ready" once it is busy or
 * stuck.
 */
public final class Shop {
  static final Object CART = new Object();
  static final Object PRICES = new Object();
  static final ReentrantLock STOCK = new ReentrantLock();
  static final AtomicLong SERVED = new AtomicLong();

  static void checkOut() {
    synchronized (CART) {
      Thread.yield();
      STOCK.lock();
      synchronized (PRICES) {
        SERVED.incrementAndGet();
      }
      STOCK.unlock();
    }
  }

  static void browse() {
    STOCK.lock();
    synchronized (PRICES) {
      Thread.yield();
    }
    STOCK.unlock();
    synchronized (CART) {
      SERVED.incrementAndGet();
    }
  }

  static void restock() {
    STOCK.lock();
    Thread.yield();
    synchronized (CART) {
      SERVED.incrementAndGet();
    }
    STOCK.unlock();
  }

  static void load(String url) {
    for (;;) {
      try (InputStream body = URI.create(url).toURL().openStream()) {
        body.readAllBytes();
      } catch (IOException error) {
        return;
      }
    }
  }

  static void stop(Tomcat tomcat, boolean deaf) {
    try {
      if (deaf)
        checkOut();
      tomcat.stop();
    } catch (LifecycleException error) {
      throw new IllegalStateException(error);
    }
  }

  public static void main(String[] args) throws Exception {
    boolean deadlocks = !args[0].equals("healthy");
    Tomcat tomcat = new Tomcat();
    tomcat.setBaseDir("tomcat");
    tomcat.setPort(0);
    tomcat.getConnector().setProperty("address", "127.0.0.1");
    Context context = tomcat.addContext("", null);
    Tomcat.addServlet(context, "shop", new HttpServlet() {
      @Override
      protected void doGet(HttpServletRequest request, HttpServletResponse response) {
        for (int i = 0; i < 20; i++) {
          if (request.getQueryString().equals("0")) {
            checkOut();
          } else if (deadlocks) {
            restock();
          } else {
            browse();
          }
        }
      }
    });
    context.addServletMappingDecoded("/", "shop");
    tomcat.start();
    Runtime.getRuntime().addShutdownHook(new Thread(() -> stop(tomcat, args[0].equals("deaf"))));

    for (int i = 0; i < 32; i++) {
      String url = "http://127.0.0.1:" + tomcat.getConnector().getLocalPort() + "/?" + i % 2;
      new Thread(() -> load(url)).start();
    }
    while (deadlocks
            ? java.lang.management.ManagementFactory.getThreadMXBean().findDeadlockedThreads()
                == null
            : SERVED.get() < 2000) {
      Thread.sleep(10);
    }
    System.out.println("ready");
  }
}
