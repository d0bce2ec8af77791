/** Crashes in JNI code that holds the value of DB_PASSWORD. */
public final class Secrets {
  private static native long crashHolding(String secret);

  public static void main(String[] arguments) {
    System.load(arguments[0]);
    String secret = System.getenv("DB_PASSWORD");
    try {
      Class.forName(secret);
    } catch (ClassNotFoundException expected) {
      // HotSpot logs the exceptions that it throws itself, with their messages.
    }
    crashHolding(secret);
  }
}
