import java.io.ByteArrayOutputStream;
import java.io.InputStream;
import java.lang.management.ManagementFactory;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.locks.LockSupport;
import java.util.zip.Deflater;

/** Takes steps from its arguments. A leak is WHAT MEBIBYTES MILLISECONDS_FOR_EACH. */
public class Leaks {
  static final List<Object> kept = new ArrayList<>();

  static final class Order {
    Order next;
    long a, b, c, d, e, f;
  }

  static final class Loader extends ClassLoader {
    Class<?> define(byte[] code) {
      return defineClass(null, code, 0, code.length);
    }
  }

  static byte[] codeOf(String name) throws Exception {
    ByteArrayOutputStream code = new ByteArrayOutputStream();
    try (InputStream in = Leaks.class.getResourceAsStream(name + ".class")) {
      for (int next; (next = in.read()) >= 0;) code.write(next);
    }
    return code.toByteArray();
  }

  static void holdThread() {
    while (true) LockSupport.park();
  }

  /** About a mebibyte. */
  static void leakOnce(String what, byte[] code) throws Exception {
    if (what.equals("direct")) {
      for (int i = 0; i < 16; i++) kept.add(ByteBuffer.allocateDirect(64 << 10));
    } else if (what.equals("deflater")) {
      for (int i = 0; i < 8; i++) {
        Deflater deflater = new Deflater();
        deflater.setInput(code);
        deflater.deflate(new byte[64]);
        kept.add(deflater);
      }
    } else if (what.equals("threads")) {
      for (int i = 0; i < 8; i++) {
        Thread thread = new Thread(Leaks::holdThread, "session-" + kept.size());
        thread.setDaemon(true);
        thread.start();
        kept.add(thread);
      }
    } else if (what.equals("heap")) {
      Order first = null;
      for (int i = 0; i < 16384; i++) {
        Order order = new Order();
        order.next = first;
        first = order;
      }
      kept.add(first);
    } else if (what.equals("classes")) {
      for (int i = 0; i < 100; i++) kept.add(new Loader().define(code));
    } else {
      throw new IllegalArgumentException(what);
    }
  }

  static void leak(String what, int mebibytes, int pause) throws Exception {
    byte[] code = codeOf("Leaks");
    for (int i = 0; i < mebibytes; i++) {
      leakOnce(what, code);
      Thread.sleep(pause);
    }
  }

  static void limp(String what) throws Exception {
    for (int errors = 0; errors < 5; errors++) {
      try {
        leak(what, Integer.MAX_VALUE, 0);
      } catch (OutOfMemoryError error) {
        kept.clear();
        System.out.println("caught");
      }
    }
  }

  public static void main(String[] steps) throws Exception {
    for (int at = 0; at < steps.length;) {
      String step = steps[at++];
      if (step.equals("wait")) {
        String name = ManagementFactory.getRuntimeMXBean().getName();
        System.out.println("ready " + name.substring(0, name.indexOf('@')));
        System.in.read();
      } else if (step.equals("limp")) {
        limp(steps[at++]);
      } else if (step.equals("construct")) {
        for (int i = 0; i < 100; i++) kept.add(new OutOfMemoryError("for later"));
      } else if (step.equals("huge")) {
        kept.add(new long[1 << 28]);
      } else if (step.equals("flag")) {
        String command =
            ManagementFactory.getPlatformMXBean(com.sun.management.HotSpotDiagnosticMXBean.class)
                .getVMOption("OnOutOfMemoryError")
                .getValue();
        System.out.println("command of " + command.length() + " characters");
      } else {
        leak(step, Integer.parseInt(steps[at++]), Integer.parseInt(steps[at++]));
      }
    }
  }
}
