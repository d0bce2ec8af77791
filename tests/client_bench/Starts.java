/** For each line of input, prints the nanoseconds that a thread's start and end take. */
public final class Starts {
  static final int THREADS = 50;

  public static void main(String[] none) throws Exception {
    while (System.in.read() >= 0) {
      long start = System.nanoTime();
      for (int n = 0; n < THREADS; n++) {
        Thread thread = new Thread();
        thread.start();
        thread.join();
      }
      System.out.println((System.nanoTime() - start) / THREADS);
    }
  }
}
