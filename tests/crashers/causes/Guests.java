/** Native code harms the JVM in the way that the second argument names. */
public class Guests {
  static native void takeHandler(int how);

  static native void writeToNull();

  static native void giveUp();

  static native void useBadReference();

  static native void overfill(byte[] array);

  static native void sample();

  static Object[] kept = new Object[64];

  static int hash(Object value) {
    try {
      return value.hashCode();
    } catch (NullPointerException absent) {
      return 0;
    }
  }

  public static void main(String[] arguments) {
    System.load(arguments[0]);
    switch (arguments[1]) {
      case "handler":
        takeHandler(Integer.parseInt(arguments[2]));
        hash(arguments);
        if (arguments.length == 3)
          hash(null);
        writeToNull();
        break;
      case "fatal":
        giveUp();
        break;
      case "reference":
        useBadReference();
        break;
      case "heap":
        overfill(new byte[512]);
        Runtime runtime = Runtime.getRuntime();
        for (int i = 0; i < kept.length; i++) kept[i] = new byte[8];
        overfill((byte[]) kept[8]);
        runtime.gc();
        break;
      default:
        sample();
    }
  }
}
