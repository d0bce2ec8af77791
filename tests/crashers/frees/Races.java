import com.github.luben.zstd.ZstdCompressCtx;
import com.github.luben.zstd.ZstdDictCompress;
import java.lang.reflect.Field;
import java.nio.ByteBuffer;
import java.nio.file.Paths;
import java.util.Random;
import java.util.concurrent.CountDownLatch;
import org.apache.lucene.store.AlreadyClosedException;
import org.apache.lucene.store.IOContext;
import org.apache.lucene.store.IndexInput;
import org.apache.lucene.store.IndexOutput;
import org.apache.lucene.store.MMapDirectory;

/** Closes what another thread is using. Usage: Races lucene|zstd race|late */
public class Races {
  static final int SIZE = 16 << 20;
  static boolean late;

  /** The user is in the middle of a use, or begins one a second after the close. */
  static void race(Frees.Deed use, Frees.Deed close) throws Exception {
    CountDownLatch begin = new CountDownLatch(late ? 1 : 0);
    CountDownLatch used = new CountDownLatch(late ? 0 : 2);
    Frees.Deed useForEver = () -> {
      begin.await();
      try {
        for (;; used.countDown()) use.run();
      } catch (AlreadyClosedException e) {
        System.out.println("missed");
      }
    };
    Thread user = new Thread(Frees.unchecked(useForEver), "user");
    user.start();
    used.await();
    Frees.onOtherThread(close);
    if (late)
      Thread.sleep(1000);
    begin.countDown();
    user.join();
  }

  // Lucene checks that the file is open before each read, but not during one. A late reader stands
  // for one that was held up after the check.
  static void lucene() throws Exception {
    MMapDirectory directory = new MMapDirectory(Paths.get("index"));
    byte[] bytes = new byte[SIZE];
    try (IndexOutput output = directory.createOutput("segment.idx", IOContext.DEFAULT)) {
      output.writeBytes(bytes, SIZE);
    }
    for (int attempt = 0; attempt < 1000; ++attempt) {
      IndexInput input = directory.openInput("segment.idx", IOContext.DEFAULT);
      IndexInput clone = input.clone();
      Field field = clone.getClass().getSuperclass().getDeclaredField("curBuf");
      field.setAccessible(true);
      ByteBuffer checked = (ByteBuffer) field.get(clone);
      Frees.Deed read = () -> {
        clone.seek(0);
        clone.readBytes(bytes, 0, SIZE);
      };
      race(late ? () -> checked.get(bytes) : read, () -> Frees.culprit(input).close());
    }
  }

  // A context goes on using a dictionary that has been closed.
  static void zstd() throws Exception {
    byte[] words = new byte[SIZE];
    new Random(1).nextBytes(words);
    ZstdDictCompress dictionary = new ZstdDictCompress(words, 1);
    ZstdCompressCtx context = new ZstdCompressCtx().loadDict(dictionary);
    byte[] text = new byte[4096];
    race(() -> context.compress(text), () -> Frees.culprit(dictionary).close());
  }

  public static void main(String[] arguments) throws Exception {
    late = arguments[1].equals("late");
    if (arguments[0].equals("lucene"))
      lucene();
    if (arguments[0].equals("zstd"))
      zstd();
  }
}
