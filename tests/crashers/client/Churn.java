import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.HashSet;
import java.util.Set;

/** Starts threads, one after the other, and prints what they had and what they left behind. */
public final class Churn extends Thread {
  private long stack;
  private File task;

  /** The address of the calling thread's alternate signal stack, or 0. */
  static native long alternateStack();

  @Override
  public void run() {
    stack = alternateStack();
    try {
      task = new File("/proc/" + Files.readSymbolicLink(Paths.get("/proc/thread-self")));
    } catch (IOException e) {
      throw new IllegalStateException(e);
    }
  }

  /** A join returns while the kernel's thread still runs, and holds both of its stacks. */
  static long stackOfOneThread() throws InterruptedException {
    Churn thread = new Churn();
    thread.start();
    thread.join();
    while (thread.task.exists()) {
      Thread.yield();
    }
    return thread.stack;
  }

  static int descriptors() {
    return new File("/proc/self/fd").list().length;
  }

  public static void main(String[] count) throws Exception {
    System.loadLibrary("client_jni");
    Set<Long> stacks = new HashSet<>();
    stacks.add(stackOfOneThread());
    int before = descriptors();
    for (int n = Integer.parseInt(count[0]); n > 0; n--) {
      stacks.add(stackOfOneThread());
    }
    int after = descriptors();
    System.out.println("covered " + !stacks.contains(0L));
    System.out.println("stacks " + stacks.size());
    System.out.println("descriptors " + (after - before));
  }
}
