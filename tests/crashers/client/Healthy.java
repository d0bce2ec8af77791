import java.io.File;
import java.io.IOException;
import java.io.RandomAccessFile;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;

/**
 * Takes the signals that are routine for a JVM: Healthy NULLS OVERFLOWS TRUNCATIONS THREADS. Counts
 * go to stdout, and times to stderr.
 */
public final class Healthy {
  int field;
  static volatile Healthy nothing;
  static volatile int sink;

  static int read(Healthy object) {
    return object.field;
  }

  static int nullChecks(int count) {
    int caught = 0;
    for (int n = 0; n < count; n++) {
      try {
        sink = read(nothing);
      } catch (NullPointerException e) {
        caught++;
      }
    }
    return caught;
  }

  static int recurse() {
    return recurse() + 1;
  }

  static int overflows(int count) {
    int caught = 0;
    for (int n = 0; n < count; n++) {
      try {
        sink = recurse();
      } catch (StackOverflowError e) {
        caught++;
      }
    }
    return caught;
  }

  static int truncations(int count) throws IOException {
    File path = File.createTempFile("mapped", null, new File("."));
    try (RandomAccessFile file = new RandomAccessFile(path, "rw")) {
      ByteBuffer mapped = file.getChannel().map(FileChannel.MapMode.READ_WRITE, 0, 4096);
      file.setLength(0);
      int caught = 0;
      while (caught < count) {
        caught += faultsOn(mapped);
      }
      return caught;
    } finally {
      path.delete();
    }
  }

  /** The VM throws some time after the fault, at the latest when it next runs its own code. */
  static int faultsOn(ByteBuffer mapped) {
    try {
      sink = mapped.get(0);
      for (;;) {
        Thread.yield();
        sink = new int[sink & 1][2].length;
      }
    } catch (InternalError e) {
      return 1;
    }
  }

  static int threads(int count) throws InterruptedException {
    for (int n = 0; n < count; n++) {
      Thread thread = new Thread();
      thread.start();
      thread.join();
    }
    return count;
  }

  interface Load {
    int run(int count) throws Exception;
  }

  static void time(String name, String count, Load load) throws Exception {
    long start = System.nanoTime();
    System.out.println(name + " " + load.run(Integer.parseInt(count)));
    System.err.println(name + " " + (System.nanoTime() - start));
  }

  public static void main(String[] counts) throws Exception {
    time("nulls", counts[0], Healthy::nullChecks);
    time("overflows", counts[1], Healthy::overflows);
    time("truncations", counts[2], Healthy::truncations);
    time("threads", counts[3], Healthy::threads);
    System.exit(5);
  }
}
