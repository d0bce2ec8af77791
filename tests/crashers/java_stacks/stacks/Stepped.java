package stacks;

import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.lang.invoke.MutableCallSite;
import java.util.function.LongConsumer;
import java.util.zip.CRC32;

/**
 * The program that tests/step single-steps. It keeps its own stack in one volatile long, six bits a
 * frame: each method adds its number on entry and takes it off before it ends.
 *
 * <p>A method's name holds its number: "s7" is never inlined and "i7" may be. Only a method whose
 * name ends in "Lib" calls others that have no number.
 */
public final class Stepped {
  static final class Shadow {
    volatile long path = 0x5ad0_5ad0_5ad0L;
  }

  interface Shape {
    void s5Interface(long p);
  }

  abstract static class Base implements Shape {
    abstract void s4Virtual(long p);
  }

  static final class One extends Base {
    void s4Virtual(long p) {
      S.path = p << 6 | 4;
      S.path = p;
    }

    public void s5Interface(long p) {
      S.path = p << 6 | 5;
      S.path = p;
    }
  }

  static class Two extends Base {
    void s4Virtual(long p) {
      s3Leaf(S.path = p << 6 | 4);
      S.path = p;
    }

    public void s5Interface(long p) {
      s3Leaf(S.path = p << 6 | 5);
      S.path = p;
    }
  }

  static final class Three extends Two {
    synchronized void s4Virtual(long p) {
      S.path = p << 6 | 4;
      S.path = p;
    }

    public synchronized void s5Interface(long p) {
      S.path = p << 6 | 5;
      S.path = p;
    }
  }

  static final boolean VIRTUAL = Boolean.getBoolean("virtual");
  static final Shadow S = new Shadow();
  static final Base[] BASES = {new One(), new Two(), new Three()};
  static final Shape[] SHAPES = BASES;
  static final RuntimeException THROWN = new RuntimeException();
  static final byte[] BYTES = new byte[200];
  static final Object[] OBJECTS = {"a", "b", "c", "d", "e", "f", "g", "h", "i", "j", "k", "l"};
  static final String[] STRINGS = new String[12];
  static final CRC32 CRC = new CRC32();
  static final LongConsumer LAMBDA = Stepped::s3Leaf;
  static final Runnable CALLBACK = () -> s9Callback(S.path);
  static final MethodHandle[] TARGETS = {
      MethodHandles.constant(int.class, 1), MethodHandles.constant(int.class, 2)};
  static final MutableCallSite SITE = new MutableCallSite(TARGETS[0]);
  static final MethodHandle CONSTANT = SITE.dynamicInvoker();
  static MethodHandle handle;
  static Object stored;
  static double real;
  static long sum;
  static volatile boolean stepping;

  static void s3Leaf(long p) {
    S.path = p << 6 | 3;
    S.path = p;
  }

  static void s6Arguments(
      long p, long a, long b, long c, long d, long e, long f, long g, double h) {
    s3Leaf(S.path = p << 6 | 6);
    sum += a + b + c + d + e + f + g + (long) h;
    S.path = p;
  }

  static void s7Calls(long p) {
    long me = S.path = p << 6 | 7;
    for (int i = 0; i < 3; i++) {
      BASES[i].s4Virtual(me);
      SHAPES[i].s5Interface(me);
    }
    s6Arguments(me, 1, 2, 3, 4, 5, 6, 7, 8);
    S.path = p;
  }

  static void s8JniLib(long p) {
    S.path = p << 6 | 8;
    sum = Jni.add(sum, 1);
    Jni.call(CALLBACK);
    S.path = p;
  }

  static void s9Callback(long p) {
    s3Leaf(S.path = p << 6 | 9);
    S.path = p;
  }

  static void s10CopyLib(long p, int n) {
    S.path = p << 6 | 10;
    System.arraycopy(BYTES, 0, BYTES, 3, 70 + (n & 7));
    System.arraycopy(OBJECTS, 0, STRINGS, 0, 2 + (n & 1));
    System.arraycopy(STRINGS, 0, OBJECTS, 1, 9 + (n & 1) - 8);
    S.path = p;
  }

  static void s11Catch(long p) {
    long me = S.path = p << 6 | 11;
    try {
      s12Between(me, me);
    } catch (RuntimeException expected) {
      s3Leaf(me);
    }
    S.path = p;
  }

  static synchronized void s12Between(long p, long catcher) {
    s13Between(S.path = p << 6 | 12, catcher);
  }

  static void s13Between(long p, long catcher) {
    s14Throw(S.path = p << 6 | 13, catcher);
  }

  static void s14Throw(long p, long catcher) {
    S.path = p << 6 | 14;
    S.path = catcher;
    throw THROWN;
  }

  static void s15NullLib(long p, byte[] array) {
    S.path = p << 6 | 15;
    try {
      sum += array.length;
    } catch (NullPointerException expected) {
      sum++;
    }
    S.path = p;
  }

  static void s16Inlining(long p) {
    i17Inlined(S.path = p << 6 | 16);
    S.path = p;
  }

  static void i17Inlined(long p) {
    i18Inlined(S.path = p << 6 | 17);
    S.path = p;
  }

  static void i18Inlined(long p) {
    s3Leaf(S.path = p << 6 | 18);
    S.path = p;
  }

  static void s19Allocate(long p, int n) {
    S.path = p << 6 | 19;
    stored = new long[100 + (n & 3)];
    OBJECTS[11] = stored instanceof Shape ? "x" : "y";
    S.path = p;
  }

  static void s20IntrinsicsLib(long p, int n) {
    S.path = p << 6 | 20;
    real = Math.sin(n) + Math.log(n + 2) + real % 3;
    CRC.update(BYTES, 0, 20);
    sum += "the quick brown fox".indexOf(n % 2 == 0 ? "fox" : "own");
    S.path = p;
  }

  static void s21HandlesLib(long p) throws Throwable {
    long me = S.path = p << 6 | 21;
    handle.invokeExact(me);
    LAMBDA.accept(me);
    S.path = p;
  }

  static void s22Switch(long p, int n) {
    S.path = p << 6 | 22;
    switch (n % 20) {
      case 0:
      case 2:
      case 4:
      case 6:
      case 8:
      case 10:
      case 12:
        sum += 3;
        break;
      case 1:
      case 5:
      case 9:
      case 13:
      case 17:
        sum ^= 5;
        break;
      case 3:
      case 7:
      case 11:
      case 15:
      case 19:
        sum *= 7;
        break;
      default:
        sum--;
    }
    S.path = p;
  }

  static void s23Recurse(long p, int depth) {
    long me = S.path = p << 6 | 23;
    if (depth > 0) {
      s23Recurse(me, depth - 1);
    } else if (VIRTUAL) {
      s30YieldLib(me);
    }
    S.path = p;
  }

  static void s24Replaced(long p) {
    long me = S.path = p << 6 | 24;
    for (int i = 0; i < 40; i++) {
      sum += i;
    }
    s3Leaf(me);
    S.path = p;
  }

  static void s25Trap(long p, boolean surprise) {
    i26Trap(S.path = p << 6 | 25, surprise);
    S.path = p;
  }

  static void i26Trap(long p, boolean surprise) {
    long me = S.path = p << 6 | 26;
    if (surprise) {
      s3Leaf(me);
    }
    S.path = p;
  }

  static void s27InvalidatedLib(long p, boolean change) throws Throwable {
    long me = S.path = p << 6 | 27;
    sum += (int) CONSTANT.invokeExact();
    s28InvalidateLib(me, change);
    S.path = p;
  }

  static void s28InvalidateLib(long p, boolean change) {
    S.path = p << 6 | 28;
    if (change) {
      SITE.setTarget(TARGETS[SITE.getTarget() == TARGETS[0] ? 1 : 0]);
    }
    S.path = p;
  }

  static void s29CacheMiss(long p, Base base) {
    base.s4Virtual(S.path = p << 6 | 29);
    S.path = p;
  }

  static void s30YieldLib(long p) {
    S.path = p << 6 | 30;
    Thread.yield();
    S.path = p;
  }

  /** Rounds count up from a negative number while warming up. The first few after that surprise. */
  static void s2Round(long p, int n) throws Throwable {
    long me = S.path = p << 6 | 2;
    s7Calls(me);
    s8JniLib(me);
    s10CopyLib(me, n);
    s11Catch(me);
    s16Inlining(me);
    s19Allocate(me, n);
    s20IntrinsicsLib(me, n & 63);
    s21HandlesLib(me);
    s22Switch(me, n & 255);
    s23Recurse(me, 3);
    s29CacheMiss(me, BASES[n < 0 ? 0 : n % 3]);
    s25Trap(me, n == 1);
    s27InvalidatedLib(me, n == 1);
    s15NullLib(me, n == 1 ? null : BYTES);
    if (n == 1) {
      s24Replaced(me);
    }
    S.path = p;
  }

  static void s1RunLib(int warmUp, int rounds) throws Throwable {
    long me = S.path = 1;
    for (int n = -warmUp; n < 0; n++) {
      s2Round(me, n);
    }
    System.gc();
    stored = new NullPointerException();
    System.out.println(Jni.tid() + " " + Jni.addressOfValue(S, me));
    System.in.read();
    stepping = true;
    for (int n = 0; n < rounds; n++) {
      s2Round(me, n);
    }
    S.path = 0;
  }

  public static void main(String[] args) throws Throwable {
    handle = MethodHandles.lookup().findStatic(
        Stepped.class, "s3Leaf", MethodType.methodType(void.class, long.class));
    s28InvalidateLib(0, true);
    Thread safepoints = new Thread(() -> {
      try {
        for (;; Thread.sleep(150)) {
          if (stepping) {
            Thread.getAllStackTraces();
          }
        }
      } catch (InterruptedException error) {
        throw new AssertionError(error);
      }
    });
    safepoints.setDaemon(true);
    if (!Boolean.getBoolean("alone")) {
      safepoints.start();
    }
    if (!VIRTUAL) {
      outermost(args);
      return;
    }
    Runnable task = () -> outermost(args);
    ((Thread) Thread.class.getMethod("startVirtualThread", Runnable.class).invoke(null, task))
        .join();
  }

  static void outermost(String[] args) {
    try {
      s1RunLib(Integer.parseInt(args[0]), Integer.parseInt(args[1]));
    } catch (Throwable error) {
      throw new AssertionError(error);
    }
  }
}
