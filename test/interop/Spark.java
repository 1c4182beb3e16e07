import java.io.*;
import java.util.List;
import java.util.function.Predicate;
import org.apache.spark.util.sketch.BloomFilter;

class Spark extends Origin {
  @Override
  void build(String type, long capacity, double rate, List<Object> keys, OutputStream out)
      throws IOException {
    var filter = BloomFilter.create(capacity, rate);
    keys.forEach(filter::put);
    filter.writeTo(out);
  }

  @Override
  Predicate<Object> read(String type, InputStream in) throws IOException {
    return BloomFilter.readFrom(in)::mightContain;
  }

  public static void main(String[] arguments) throws IOException {
    new Spark().serve();
  }
}
