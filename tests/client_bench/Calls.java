import epitaph.Epitaph;

/** Prints the nanoseconds that each call of the Java API takes, in its best round. */
public final class Calls {
  static final int COUNT = 1_000_000;
  static String text = "thirty-two bytes of a state text";
  static volatile long sink;

  static void time(String name, Runnable call) {
    long best = Long.MAX_VALUE;
    for (int round = 0; round < 5; round++) {
      long start = System.nanoTime();
      for (int n = 0; n < COUNT; n++) {
        call.run();
      }
      best = Math.min(best, System.nanoTime() - start);
    }
    System.out.println(name + " " + (double) best / COUNT);
  }

  public static void main(String[] words) {
    time("nanoTime", () -> sink = System.nanoTime());
    time("annotate", () -> Epitaph.annotate("tenant", text));
    time("breadcrumb", () -> Epitaph.breadcrumb(text));
    time("scope", () -> Epitaph.scope("request", text).close());
  }
}
