import jakarta.servlet.http.HttpServlet;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import java.io.IOException;
import java.io.InputStream;
import java.net.URI;
import java.net.URL;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.atomic.AtomicLong;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.apache.catalina.Context;
import org.apache.catalina.startup.Tomcat;

/**
 * Tomcat on loopback, with clients that check every answer. They stop when standard input ends, or
 * after ten minutes. Prints "ready", and at the end the counts of right and wrong answers.
 */
public final class Served {
  static final AtomicLong RIGHT = new AtomicLong();
  static final AtomicLong WRONG = new AtomicLong();
  static volatile boolean loading = true;

  static String squares(int count) {
    return IntStream.range(0, count)
        .mapToObj(i -> String.format("%x", i * i))
        .collect(Collectors.joining(","));
  }

  static void load(int port) {
    long end = System.currentTimeMillis() + 600_000;
    for (int i = 0; loading && System.currentTimeMillis() < end; i++) {
      try {
        URL url = URI.create("http://127.0.0.1:" + port + "/?count=" + i % 100).toURL();
        try (InputStream body = url.openStream()) {
          String answer = new String(body.readAllBytes(), StandardCharsets.UTF_8);
          (answer.equals(squares(i % 100)) ? RIGHT : WRONG).incrementAndGet();
        }
      } catch (IOException error) {
        WRONG.incrementAndGet();
      }
    }
  }

  /** Starts the server, and returns its clients. */
  public static List<Thread> serve(String directory) throws Exception {
    Tomcat tomcat = new Tomcat();
    tomcat.setBaseDir(directory);
    tomcat.setPort(0);
    tomcat.getConnector().setProperty("address", "127.0.0.1");
    Context context = tomcat.addContext("", null);
    Tomcat.addServlet(context, "squares", new HttpServlet() {
      @Override
      protected void doGet(HttpServletRequest request, HttpServletResponse response)
          throws IOException {
        response.getWriter().print(squares(Integer.parseInt(request.getParameter("count"))));
      }
    });
    context.addServletMappingDecoded("/", "squares");
    tomcat.start();

    List<Thread> clients = new ArrayList<>();
    for (int i = 0; i < 4; i++) {
      clients.add(new Thread(() -> load(tomcat.getConnector().getLocalPort())));
      clients.get(i).start();
    }
    return clients;
  }

  public static void main(String[] args) throws Exception {
    List<Thread> clients = serve(args[0]);
    System.out.println("ready");
    System.in.readAllBytes();
    loading = false;
    for (Thread client : clients) {
      client.join();
    }
    System.out.println(RIGHT + " " + WRONG);
    System.exit(0);
  }
}
