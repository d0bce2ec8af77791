import io.netty.buffer.ByteBuf;
import io.netty.buffer.UnpooledByteBufAllocator;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.ChannelInboundHandlerAdapter;
import io.netty.channel.embedded.EmbeddedChannel;
import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;
import java.nio.file.Paths;
import java.util.Scanner;
import org.apache.lucene.analysis.standard.StandardAnalyzer;
import org.apache.lucene.document.Document;
import org.apache.lucene.document.Field;
import org.apache.lucene.document.TextField;
import org.apache.lucene.index.DirectoryReader;
import org.apache.lucene.index.IndexWriter;
import org.apache.lucene.index.IndexWriterConfig;
import org.apache.lucene.index.NoMergePolicy;
import org.apache.lucene.index.Term;
import org.apache.lucene.search.IndexSearcher;
import org.apache.lucene.search.TermQuery;
import org.apache.lucene.store.MMapDirectory;

/**
 * Frees as often as a real program can. For each number that it reads, it does that many rounds and
 * prints their nanoseconds of CPU time.
 * Usage: Busy refresh|open DIRECTORY | Busy netty BYTES
 */
public class Busy {
  static final int SEGMENTS = 10;

  static IndexWriter index(MMapDirectory directory) throws Exception {
    IndexWriterConfig config = new IndexWriterConfig(new StandardAnalyzer());
    config.setMergePolicy(NoMergePolicy.INSTANCE);
    IndexWriter writer = new IndexWriter(directory, config);
    for (int n = 0; n < SEGMENTS; ++n) addSegment(writer, "old", 1000);
    writer.commit();
    return writer;
  }

  static void addSegment(IndexWriter writer, String word, int documents) throws Exception {
    for (int n = 0; n < documents; ++n) {
      Document document = new Document();
      document.add(new TextField("text", word + " order " + n, Field.Store.YES));
      writer.addDocument(document);
    }
    writer.flush();
  }

  static void expect(DirectoryReader reader, String word, int count) throws Exception {
    int found = new IndexSearcher(reader).count(new TermQuery(new Term("text", word)));
    if (found != count)
      throw new AssertionError(found);
  }

  // Replaces the newest segment, and reopens the reader, as a search server's refresh does.
  static Frees.Deed refresh(String path) throws Exception {
    IndexWriter writer = index(new MMapDirectory(Paths.get(path)));
    DirectoryReader[] reader = {DirectoryReader.open(writer)};
    return () -> {
      writer.deleteDocuments(new Term("text", "fresh"));
      addSegment(writer, "fresh", 100);
      try (DirectoryReader old = reader[0]) {
        reader[0] = DirectoryReader.openIfChanged(old);
      }
      expect(reader[0], "fresh", 100);
    };
  }

  // Does little but map and unmap.
  static Frees.Deed open(String path) throws Exception {
    MMapDirectory directory = new MMapDirectory(Paths.get(path));
    index(directory).close();
    return () -> {
      try (DirectoryReader reader = DirectoryReader.open(directory)) {
        expect(reader, "old", 1000 * SEGMENTS);
      }
    };
  }

  // Echoes a message through a pipeline without a socket, in two new direct buffers.
  static Frees.Deed netty(int size) {
    UnpooledByteBufAllocator allocator = new UnpooledByteBufAllocator(true);
    byte[] message = new byte[size];
    EmbeddedChannel channel = new EmbeddedChannel(new ChannelInboundHandlerAdapter() {
      @Override
      public void channelRead(ChannelHandlerContext context, Object request) {
        context.writeAndFlush(allocator.directBuffer(size).writeBytes((ByteBuf) request));
        ((ByteBuf) request).release();
      }
    });
    return () -> {
      channel.writeInbound(allocator.directBuffer(size).writeBytes(message));
      channel.<ByteBuf>readOutbound().readBytes(message).release();
    };
  }

  public static void main(String[] arguments) throws Exception {
    Frees.Deed round = arguments[0].equals("netty") ? netty(Integer.parseInt(arguments[1]))
        : arguments[0].equals("open")               ? open(arguments[1])
                                                    : refresh(arguments[1]);
    ThreadMXBean threads = ManagementFactory.getThreadMXBean();
    for (Scanner input = new Scanner(System.in); input.hasNextInt();) {
      int rounds = input.nextInt();
      long start = threads.getCurrentThreadCpuTime();
      for (int n = 0; n < rounds; ++n) round.run();
      System.out.println(threads.getCurrentThreadCpuTime() - start);
    }
  }
}
