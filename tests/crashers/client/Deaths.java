import java.lang.management.ManagementFactory;
import java.util.ArrayList;
import java.util.List;

/** Plays each situation that its arguments name. */
public final class Deaths {
  static final List<byte[]> KEPT = new ArrayList<>();

  static native void play(String situation);

  static void fillHeap() {
    for (;;) {
      KEPT.add(new byte[1 << 20]);
    }
  }

  /** Each of these is a segmentation fault that the VM deals with. */
  static int overflow() {
    return overflow() + 1;
  }

  public static void main(String[] situations) throws Exception {
    System.loadLibrary("client_jni");
    for (String situation : situations) {
      if (situation.equals("fill_heap")) {
        fillHeap();
      } else if (situation.equals("wait")) {
        System.out.println("ready " + ManagementFactory.getRuntimeMXBean().getName().split("@")[0]);
        System.in.read();
      } else if (situation.equals("routine_fault")) {
        try {
          overflow();
        } catch (StackOverflowError e) {
          System.out.println("recovered");
        }
      } else if (situation.equals("nap")) {
        // Long enough for -Xcheck:jni's periodic look at the signal handlers.
        Thread.sleep(200);
      } else if (situation.equals("exit")) {
        System.exit(3);
      } else if (situation.equals("halt")) {
        Runtime.getRuntime().halt(1);
      } else {
        play(situation);
      }
    }
  }
}
