package stacks;

import java.io.IOException;
import java.io.PrintStream;
import java.util.List;

/** Prints what the JVM itself says of some threads, then waits for standard input to end. */
public final class Oracle {
  static volatile Object garbage;

  private Oracle() {}

  public static void publish(List<Thread> threads) throws IOException {
    PrintStream out = new PrintStream(System.out, true, "UTF-8");
    for (Thread thread : threads) {
      out.println("thread\t" + thread.getName() + "\t" + thread.getState());
      for (StackTraceElement frame : thread.getStackTrace()) {
        out.println(String.join("\t", "frame", frame.getClassName() + "." + frame.getMethodName(),
            String.valueOf(frame.getFileName()), String.valueOf(frame.getLineNumber())));
      }
    }
    // Move the threads' objects and names. Reading them would repair the stale references to them.
    for (int i = 0; i < 200_000; i++) {
      garbage = new long[8];
    }
    System.gc();
    out.println("ready");
    while (System.in.read() >= 0) {
      out.println("alive");
    }
  }

  /** Waits until the innermost frame of {@code thread} is a method whose name starts so. */
  public static void awaitIn(Thread thread, String method) throws InterruptedException {
    for (int times = 0; times < 2; Thread.sleep(2)) {
      StackTraceElement[] stack = thread.getStackTrace();
      times = stack.length > 0 && stack[0].getMethodName().startsWith(method) ? times + 1 : 0;
    }
  }
}
