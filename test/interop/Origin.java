import java.io.*;
import java.nio.charset.StandardCharsets;
import java.util.*;
import java.util.function.Predicate;

/**
 * Serves a Java library's filters to the tests, one request and one answer a line:
 *
 * <pre>
 * build TYPE CAPACITY RATE KEY...  gives the filter, in hex
 * probe TYPE FILTER KEY...         gives a 0 or 1 for each key
 * </pre>
 *
 * Integer keys are decimal, and the others hex.
 */
abstract class Origin {
  abstract void build(String type, long capacity, double rate, List<Object> keys, OutputStream out)
      throws IOException;

  abstract Predicate<Object> read(String type, InputStream in) throws IOException;

  private static Object key(String type, String word) {
    return switch (type) {
      case "int4" -> Integer.valueOf(word);
      case "int8" -> Long.valueOf(word);
      case "text" -> new String(HexFormat.of().parseHex(word), StandardCharsets.UTF_8);
      default -> HexFormat.of().parseHex(word);
    };
  }

  private String answer(String[] words) throws IOException {
    String type = words[1];
    boolean builds = words[0].equals("build");
    List<Object> keys = Arrays.stream(words).skip(builds ? 4 : 3).map(w -> key(type, w)).toList();

    if (builds) {
      var out = new ByteArrayOutputStream();
      build(type, Long.parseLong(words[2]), Double.parseDouble(words[3]), keys, out);
      return HexFormat.of().formatHex(out.toByteArray());
    }
    var filter = read(type, new ByteArrayInputStream(HexFormat.of().parseHex(words[2])));
    return String.join("", keys.stream().map(key -> filter.test(key) ? "1" : "0").toList());
  }

  void serve() throws IOException {
    var requests = new BufferedReader(new InputStreamReader(System.in));
    for (String line; (line = requests.readLine()) != null; ) {
      System.out.println(answer(line.split(" ", -1)));
    }
  }
}
