import epitaph.Epitaph;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.ByteBuffer;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;

/** Uses the Java API, and then does what its argument says. */
public final class UsesApi {
  static native void crash();

  static void inOtherLoader() throws Exception {
    URL jar = Epitaph.class.getProtectionDomain().getCodeSource().getLocation();
    Class<?> other = new URLClassLoader(new URL[] {jar}, null).loadClass(Epitaph.class.getName());
    other.getMethod("annotate", String.class, String.class).invoke(null, "loader", "other");
  }

  static boolean inScope() {
    try (Epitaph.Scope scope = Epitaph.scope("order", "17")) {
      return Epitaph.snapshot("virtual");
    }
  }

  public static void main(String[] words) throws Exception {
    if (words[0].equals("virtual")) {
      Object threads = Executors.class.getMethod("newVirtualThreadPerTaskExecutor").invoke(null);
      ((ExecutorService) threads).submit(UsesApi::inScope).get();
      return;
    }
    Epitaph.annotate("tenant", "caf\u00e9 \ud83d\ude00");
    Epitaph.annotate("removed", "x");
    Epitaph.annotate("removed", null);
    Epitaph.breadcrumb("from Java");
    inOtherLoader();
    Epitaph.scope("left", "x").close();
    ByteBuffer buffer = ByteBuffer.allocateDirect(4);
    Epitaph.blob("closed", buffer).close();
    try (Epitaph.Scope request = Epitaph.scope("request", "42");
        Epitaph.Scope blob = Epitaph.blob("buffer", buffer)) {
      buffer.put(new byte[] {'l', 'a', 't', 'e'});
      if (words[0].equals("crash")) {
        System.loadLibrary("client_jni_api");
        crash();
      }
      System.out.println(Epitaph.isPresent() + " " + Epitaph.snapshot("asked"));
    }
  }
}
