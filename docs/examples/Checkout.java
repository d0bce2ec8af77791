import epitaph.Epitaph;
import java.nio.ByteBuffer;

public class Checkout {
  public static void main(String[] arguments) {
    Epitaph.annotate("tenant", "acme");
    Epitaph.breadcrumb("cart loaded");
    ByteBuffer frame = ByteBuffer.allocateDirect(4);
    try (Epitaph.Scope order = Epitaph.scope("order", "1042");
        Epitaph.Scope blob = Epitaph.blob("frame", frame)) {
      frame.putInt(0xcafef00d);
      Epitaph.snapshot("checkout is slow");
    }
  }
}
