import com.google.common.hash.*;
import java.io.*;
import java.nio.charset.StandardCharsets;
import java.util.List;
import java.util.function.Predicate;

class Guava extends Origin {
  @SuppressWarnings("unchecked")
  private static Funnel<Object> funnel(String type) {
    Funnel<?> funnel =
        switch (type) {
          case "int4" -> Funnels.integerFunnel();
          case "int8" -> Funnels.longFunnel();
          case "text" -> Funnels.stringFunnel(StandardCharsets.UTF_8);
          default -> Funnels.byteArrayFunnel();
        };
    return (Funnel<Object>) funnel;
  }

  @Override
  void build(String type, long capacity, double rate, List<Object> keys, OutputStream out)
      throws IOException {
    var filter = BloomFilter.create(funnel(type), capacity, rate);
    keys.forEach(filter::put);
    filter.writeTo(out);
  }

  @Override
  Predicate<Object> read(String type, InputStream in) throws IOException {
    return BloomFilter.readFrom(in, funnel(type))::mightContain;
  }

  public static void main(String[] arguments) throws IOException {
    new Guava().serve();
  }
}
