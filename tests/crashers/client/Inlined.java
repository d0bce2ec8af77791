import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.lang.reflect.Field;

/** Faults through Unsafe in a method that is inlined into a compiled one. */
public final class Inlined {
  static final MethodHandle PUT = unsafe("putInt", void.class, long.class, int.class);

  static MethodHandle unsafe(String name, Class<?> result, Class<?>... parameters) {
    try {
      Field instance = Class.forName("sun.misc.Unsafe").getDeclaredField("theUnsafe");
      instance.setAccessible(true);
      MethodType type = MethodType.methodType(result, parameters);
      return MethodHandles.lookup()
          .findVirtual(instance.getType(), name, type)
          .bindTo(instance.get(null));
    } catch (ReflectiveOperationException e) {
      throw new AssertionError(e);
    }
  }

  static void culprit(long address) throws Throwable {
    PUT.invokeExact(address, 1);
  }

  static void outer(long address) throws Throwable {
    culprit(address);
  }

  public static void main(String[] words) throws Throwable {
    long memory = (long) unsafe("allocateMemory", long.class, long.class).invokeExact(8L);
    for (int n = 0; n < 30_000; n++) {
      outer(memory);
    }
    outer(16);
  }
}
