package epitaph;

import java.nio.ByteBuffer;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;

/**
 * Adds an application's own state to its crash reports. Every method is thread-safe, and does
 * nothing when the process runs without Epitaph. Text past a limit is cut, and the report marks the
 * cut; keys and names hold 56 bytes of UTF-8.
 */
public final class Epitaph {
  /** Something that is in reports until it is closed. Closing it again does nothing. */
  public interface Scope extends AutoCloseable {
    @Override void close();
  }

  private static final Scope NOTHING = () -> {};
  private static final Map<String, Long> ANNOTATIONS = new ConcurrentHashMap<>();
  /** Keeps each buffer's memory from being freed, also when its scope is dropped unclosed. */
  private static final Map<Long, ByteBuffer> BLOBS = new ConcurrentHashMap<>();

  private Epitaph() {}

  /** Returns whether the client is in this process. */
  public static boolean isPresent() {
    return Native.PRESENT;
  }

  /** Sets one of the process's 256 annotations, to 508 bytes at most. A null value removes it. */
  public static void annotate(String key, String value) {
    if (!Native.PRESENT || key == null) {
      return;
    }
    Long handle = ANNOTATIONS.get(key);
    if (handle == null) {
      handle = Native.find(Native.utf8(key));
      if (handle != 0) {
        ANNOTATIONS.put(key, handle);
      }
    }
    Native.set(handle, Native.utf8(value));
  }

  /** Adds 232 bytes at most, with the time and the thread, to a ring of the latest 256. */
  public static void breadcrumb(String text) {
    if (Native.PRESENT) {
      Native.breadcrumb(Native.utf8(text));
    }
  }

  /**
   * Annotates the calling thread, with 244 bytes at most. A virtual thread has no lasting place
   * among the report's threads, so its annotations are the process's, as "virtual-ID/key".
   */
  public static Scope scope(String key, String value) {
    if (!Native.PRESENT || key == null) {
      return NOTHING;
    }
    Thread thread = Thread.currentThread();
    boolean virtual = thread.getClass().getName().equals("java.lang.VirtualThread");
    String name = virtual ? "virtual-" + thread.getId() + "/" + key : key;
    long token = Native.push(Native.utf8(name), Native.utf8(value), !virtual);
    return () -> Native.pop(token);
  }

  /**
   * Has each report hold a direct buffer's bytes as they are then, from its present position to its
   * present limit, and 64 KiB at most. There is room for 64.
   *
   * @throws IllegalArgumentException if the buffer is not direct
   */
  public static Scope blob(String name, ByteBuffer buffer) {
    if (!buffer.isDirect()) {
      throw new IllegalArgumentException("blob \"" + name + "\" needs a direct ByteBuffer");
    }
    if (!Native.PRESENT) {
      return NOTHING;
    }
    ByteBuffer bytes = buffer.slice();
    long token = Native.addRange(Native.utf8(name), bytes);
    if (token == 0) {
      return NOTHING;
    }
    BLOBS.put(token, bytes);
    return () -> {
      Native.removeRange(token);
      BLOBS.remove(token);
    };
  }

  /**
   * Files a report of every thread, and runs on. After five, one is allowed every ten seconds.
   *
   * @return whether a report was made
   */
  public static boolean snapshot(String reason) {
    return Native.PRESENT && Native.snapshot(Native.utf8(reason)) == 0;
  }
}
