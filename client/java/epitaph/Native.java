package epitaph;

import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Paths;

/** The client library, if it is in this process. The jar never brings it in. */
final class Native {
  static final boolean PRESENT = bound() || (bindPreloaded() && bound());

  private Native() {}

  /** The VM finds the methods by itself when the library is an agent. */
  private static boolean bound() {
    try {
      probe();
      return true;
    } catch (UnsatisfiedLinkError e) {
      return false;
    }
  }

  private static boolean bindPreloaded() {
    try {
      // Asking for a library makes JDK 24 and later print a warning, so look first.
      byte[] maps = Files.readAllBytes(Paths.get("/proc/self/maps"));
      if (!new String(maps, StandardCharsets.ISO_8859_1).contains("/libepitaph")) {
        return false;
      }
      // No such file exists: the client answers for it. Each class loader needs a name of its own.
      System.load("/libepitaph_" + Long.toHexString(System.nanoTime()) + "_"
          + System.identityHashCode(Native.class) + ".so");
      return true;
    } catch (IOException | RuntimeException | UnsatisfiedLinkError e) {
      return false;
    }
  }

  static byte[] utf8(String text) {
    return text == null ? null : text.getBytes(StandardCharsets.UTF_8);
  }

  private static native void probe();

  static native long find(byte[] key);

  static native void set(long annotation, byte[] value);

  static native long push(byte[] key, byte[] value, boolean onThread);

  static native void pop(long token);

  static native void breadcrumb(byte[] text);

  static native long addRange(byte[] name, ByteBuffer buffer);

  static native void removeRange(long token);

  static native int snapshot(byte[] reason);
}
