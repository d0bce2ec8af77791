import java.lang.foreign.Arena;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.Linker;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.SymbolLookup;
import java.lang.foreign.ValueLayout;
import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.locks.LockSupport;
import stacks.Oracle;

/** Stops threads in virtual threads and foreign calls. The JDK under test compiles it. */
public final class Modern {
  static final Linker LINKER = Linker.nativeLinker();
  static final MethodHandle PAUSE =
      LINKER.downcallHandle(LINKER.defaultLookup().find("pause").orElseThrow(),
          FunctionDescriptor.of(ValueLayout.JAVA_INT));
  static volatile int paused;
  static volatile long sink;

  /** Blocks in native code, which keeps a virtual thread mounted. */
  static void pause() {
    try {
      for (paused++;;) {
        sink = (int) PAUSE.invokeExact();
      }
    } catch (Throwable error) {
      throw new AssertionError(error);
    }
  }

  static void inlined(int depth, Runnable last) {
    keptDescend(depth - 1, last, 1, 2, 3, 4, 5, 6);
  }

  static void keptDescend(
      int depth, Runnable last, long a, long b, long c, long d, long e, long f) {
    if (depth == 0) {
      keptRun(last);
    } else {
      inlined(depth, last);
    }
    sink = a + b + c + d + e + f;
  }

  static void keptRun(Runnable last) {
    last.run();
  }

  static void yieldThenPause() {
    LockSupport.parkNanos(1_000_000);
    pause();
  }

  /** Collects in between, so that the next yield needs a chunk of its own. */
  static void yieldTwice() {
    LockSupport.parkNanos(1_000_000);
    System.gc();
    inlined(50, Modern::yieldThenPause);
  }

  static void upcall() {
    try {
      System.loadLibrary("java_stacks");
      MemorySegment stub = LINKER.upcallStub(MethodHandles.lookup().findStatic(Modern.class,
                                                 "pause", MethodType.methodType(void.class)),
          FunctionDescriptor.ofVoid(), Arena.global());
      LINKER
          .downcallHandle(SymbolLookup.loaderLookup().find("call_pointer").orElseThrow(),
              FunctionDescriptor.ofVoid(ValueLayout.ADDRESS))
          .invokeExact(stub);
    } catch (Throwable error) {
      throw new AssertionError(error);
    }
  }

  public static void main(String[] args) throws Exception {
    for (int i = 0; i < 10_000; i++) {
      inlined(3, () -> sink++);
    }
    List<Thread> threads = new ArrayList<>();
    threads.add(Thread.ofVirtual().name("never yielded").start(() -> inlined(3, Modern::pause)));
    threads.add(
        Thread.ofVirtual().name("yielded").start(() -> inlined(300, Modern::yieldThenPause)));
    threads.add(
        Thread.ofVirtual().name("two chunks").start(() -> inlined(300, Modern::yieldTwice)));
    threads.add(Thread.ofPlatform().name("upcall").daemon().start(Modern::upcall));
    for (Thread thread : threads) {
      Oracle.awaitIn(thread, "invoke");
    }
    Oracle.publish(threads);
  }
}
