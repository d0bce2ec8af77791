import com.sun.jna.Library;
import com.sun.jna.Native;
import com.sun.jna.Pointer;
import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.reflect.Field;
import java.util.ArrayList;
import java.util.List;

/** Usage: Bugs LIBRARY BUG CALLS DEPTH. Calls the bug harmlessly CALLS times, and then for real. */
public class Bugs {
  /** `armed` is 0 or 1: a branch on it would send compiled code back to the interpreter. */
  interface Bug {
    void run(int armed) throws Throwable;
  }

  public interface Libc extends Library {
    int strlen(Pointer text);
  }

  static native void touch(int armed);

  static native void load(int armed);

  static native void store(int armed);

  static native void giveUp(int armed);

  static native void fatal(int armed);

  static native void misuse(int armed);

  static final List<long[]> HOARD = new ArrayList<>();

  static Bug find(String name) {
    switch (name) {
      case "touch":
        return armed -> touch(armed);
      case "load":
        return armed -> load(armed);
      case "store":
        return armed -> store(armed);
      case "giveUp":
        return armed -> giveUp(armed);
      case "fatal":
        return armed -> fatal(armed);
      case "misuse":
        return armed -> misuse(armed);
      case "readHeader":
        return OffHeap::readHeader;
      case "writeFooter":
        return OffHeap::writeFooter;
      case "measure":
        return Bugs::measure;
      default:
        return Bugs::hoard;
    }
  }

  static void measure(int armed) {
    if (armed != 0) {
      Native.load("c", Libc.class).strlen(null);
    }
  }

  static void hoard(int armed) {
    while (armed != 0) {
      HOARD.add(new long[1 << 20]);
    }
  }

  static void descend(Bug bug, int armed, int depth) throws Throwable {
    if (depth > 0) {
      descend(bug, armed, depth - 1);
    } else {
      bug.run(armed);
    }
  }

  static void serve(Bug bug, int armed, int depth) throws Throwable {
    descend(bug, armed, depth);
  }

  public static void main(String[] arguments) throws Throwable {
    System.load(arguments[0]);
    Bug bug = find(arguments[1]);
    int depth = Integer.parseInt(arguments[3]);
    for (int left = Integer.parseInt(arguments[2]); left >= 0; left--) {
      serve(bug, (left - 1) >>> 31, depth);
    }
  }

  /** Reaches sun.misc.Unsafe through handles, since javac's --release hides the class. */
  static class OffHeap {
    static final MethodHandle GET = method("getLong", long.class);
    static final MethodHandle PUT = method("putLong", long.class, long.class);
    static final long BLOCK = Native.malloc(64);
    static long sum;

    static MethodHandle method(String name, Class<?>... parameters) {
      try {
        Class<?> type = Class.forName("sun.misc.Unsafe");
        Field instance = type.getDeclaredField("theUnsafe");
        instance.setAccessible(true);
        return MethodHandles.lookup()
            .unreflect(type.getMethod(name, parameters))
            .bindTo(instance.get(null));
      } catch (ReflectiveOperationException e) {
        throw new IllegalStateException(e);
      }
    }

    static long address(int armed) {
      return BLOCK * (1 - armed) + 8;
    }

    static void readHeader(int armed) throws Throwable {
      sum += (long) GET.invokeExact(address(armed));
    }

    static void writeFooter(int armed) throws Throwable {
      PUT.invokeExact(address(armed), sum);
    }
  }
}
