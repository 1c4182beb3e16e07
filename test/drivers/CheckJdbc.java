import java.sql.Array;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.util.Arrays;
import java.util.HexFormat;
import java.util.Objects;
import java.util.UUID;
import org.postgresql.PGConnection;
import org.postgresql.util.PGBinaryObject;
import org.postgresql.util.PGobject;

/** The JDBC driver against the URL in the first argument. Any exception fails the test. */
public class CheckJdbc {
    /** A bloomfilter value, which notes whether it came in binary. */
    public static class Filter extends PGobject implements PGBinaryObject {
        byte[] bytes;
        boolean cameAsText;

        public Filter() {
            setType("bloomfilter");
        }

        @Override
        public void setByteValue(byte[] value, int offset) {
            bytes = Arrays.copyOfRange(value, offset, value.length);
        }

        @Override
        public int lengthInBytes() {
            return bytes.length;
        }

        @Override
        public void toBytes(byte[] target, int offset) {
            System.arraycopy(bytes, 0, target, offset, bytes.length);
        }

        @Override
        public void setValue(String text) {
            bytes = HexFormat.of().parseHex(text.substring(2));
            cameAsText = true;
        }

        @Override
        public String getValue() {
            return "\\x" + HexFormat.of().formatHex(bytes);
        }

        @Override
        public boolean equals(Object other) {
            return other instanceof Filter && Arrays.equals(bytes, ((Filter) other).bytes);
        }

        @Override
        public int hashCode() {
            return Arrays.hashCode(bytes);
        }
    }

    static Connection connection;

    static Object one(String query, Object... parameters) throws SQLException {
        try (PreparedStatement statement = connection.prepareStatement(query)) {
            for (int i = 0; i < parameters.length; i++) {
                statement.setObject(i + 1, parameters[i]);
            }
            ResultSet rows = statement.executeQuery();
            rows.next();
            Object value = rows.getObject(1);
            return value instanceof Array ? ((Array) value).getArray() : value;
        }
    }

    static void expect(Object expected, String query, Object... parameters) throws SQLException {
        Object actual = one(query, parameters);
        if (!Objects.deepEquals(expected, actual)) {
            throw new AssertionError(query + " gave " + actual + ", not " + expected);
        }
    }

    static void checkKeys(String url, String type, Object first, Object second, Object absent)
            throws SQLException {
        // The driver fetches text when it reuses a statement with other types, so start afresh.
        connection = DriverManager.getConnection(url);
        connection.unwrap(PGConnection.class).addDataType("bloomfilter", Filter.class);

        String name = "jdbc:" + type + ":" + UUID.randomUUID().toString().substring(0, 8);
        Array present = connection.createArrayOf(type, new Object[] {first, second});
        Array mixed = connection.createArrayOf(type, new Object[] {second, absent});

        Filter empty = (Filter) one("SELECT bf_create(?, ?)", 100, 1e-9);
        Filter single = (Filter) one("SELECT ? || ?", empty, first);
        Filter full = (Filter) one("SELECT bf_add_all(?, ?)", empty, present);
        if (full.cameAsText) {
            throw new AssertionError("the filter was not fetched in binary");
        }
        expect(full, "SELECT bf_add(?, ?)", single, second);
        expect(full, "SELECT ? || ?", single, second.toString());
        expect(full.bytes, "SELECT ?::bytea", full);
        expect(full, "SELECT ?::bloomfilter", full.bytes);

        expect(true, "SELECT bf_contains(?, ?)", full, first);
        expect(true, "SELECT bf_contains(?, ?)", full, first.toString());
        expect(true, "SELECT ? @> ?", full, second);
        expect(false, "SELECT bf_contains(?, ?)", full, absent);
        expect(new Boolean[] {true, false}, "SELECT bf_contains_each(?, ?)", full, mixed);

        Array filters = connection.createArrayOf("bloomfilter", new Object[] {single, full});
        expect(full, "SELECT bf_union_agg(f) FROM unnest(?) AS f", filters);

        expect(true, "SELECT bf.add(?, ?)", name, first);
        expect(false, "SELECT bf.add(?, ?)", name, first.toString());
        expect(new Boolean[] {false, true}, "SELECT bf.madd(?, ?)", name, present);
        expect(new Boolean[] {true, false}, "SELECT bf.mexists(?, ?)", name, mixed);
        connection.close();
    }

    public static void main(String[] arguments) throws SQLException {
        for (String stringType : new String[] {"varchar", "unspecified"}) {
            String url = arguments[0] + "&stringtype=" + stringType;
            checkKeys(url, "text", "https://\u00e9.example/", "it's \\ {a,b}", "other");
            checkKeys(url, "int4", 1, -70000, 2);
            checkKeys(url, "int8", 1L, 1L << 40, 2L);
            checkKeys(url, "uuid", new UUID(0, 1), new UUID(0, 2), new UUID(0, 3));
        }
    }
}
