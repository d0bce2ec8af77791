import java.util.concurrent.locks.LockSupport;

/** Dies in JNI code, under an inlined, a compiled and an interpreted frame. Needs -Xbatch. */
public final class Mixed {
  private static int calls;

  private static native void crash();

  private static void inlined(boolean last) {
    if (last || ++calls < 0) {
      crash();
    }
  }

  private static void compiled(boolean last) {
    inlined(last);
  }

  private static void warm() {
    for (int round = 0; round < 30000; round++) {
      compiled(false);
    }
  }

  private static void interpreted() {
    compiled(true);
  }

  private static final class Sleeper extends Thread {
    @Override
    public void run() {
      while (true) {
        LockSupport.park();
      }
    }
  }

  public static void main(String[] arguments) throws InterruptedException {
    System.load(arguments[0]);
    Thread sleeper = new Sleeper();
    sleeper.setName("a sleeper with a long name");
    sleeper.start();
    while (sleeper.getState() != Thread.State.WAITING) {
      Thread.sleep(1);
    }
    warm();
    interpreted();
  }
}
