package stacks;

final class Jni {
  static {
    System.loadLibrary("java_stacks");
  }

  private Jni() {}

  static native void call(Runnable task);

  static native void pauseIf(boolean wait);

  static native long add(long left, long right);

  static native int tid();

  /** The address of the first field of {@code object} that holds {@code value}. */
  static native long addressOfValue(Object object, long value);
}
