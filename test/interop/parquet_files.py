"""Has DuckDB and pyarrow write Parquet files with every type of column.

test_parquet.py calls this with many random values. Run as a program, it writes the small files in
test/vectors/parquet_files, which hold only the edge cases.
"""

import base64
import datetime
import decimal
import io
import struct
import tempfile
import uuid
from collections import namedtuple
from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pyarrow.parquet.encryption as encryption

from parquet_footer import BINARY, I32, I64, STRUCT, Footer

# Values are text that PostgreSQL, DuckDB and pyarrow all read. `draw` makes a random one.
Column = namedtuple("Column", "name sql_type duckdb_type arrow_type edges draw")

# The rate is low enough that the tests can expect every other value to be absent.
ERROR_RATE = 1e-7
# Nanoseconds reach a little further than this from 1970.
SECONDS = 9 * 10**9
decimal.getcontext().prec = 100


def integers(name, sql_type, duckdb_type, low, high):
    edges = sorted({low, low + 1, 0, 1, high // 2, high // 2 + 1, high, max(low, -1)})
    return Column(
        name, sql_type, duckdb_type, name, [*map(str, edges)], lambda r: str(r.randint(low, high))
    )


def decimals(precision, scale):
    def text(unscaled):
        return f"{decimal.Decimal(unscaled).scaleb(-scale):f}"

    most = 10**precision - 1
    return Column(
        f"decimal{precision}",
        "numeric",
        f"decimal({precision}, {scale})" if precision <= 38 else None,
        (pa.decimal128 if precision <= 38 else pa.decimal256)(precision, scale),
        [text(n) for n in (-most, -129, -128, -1, 0, 1, 127, 128, 10**scale, most)],
        lambda r: text(r.randint(-most, most) // 10 ** r.randrange(precision)),
    )


def floats(name, sql_type, duckdb_type, code, edges):
    def draw(chance):
        return repr(struct.unpack(code, chance.randbytes(struct.calcsize(code)))[0])

    edges = ["-0.0", "1.5", "nan", "inf", "-inf", *edges]
    return Column(name, sql_type, duckdb_type, name, edges, draw)


def timestamps(unit, digits, zone, duckdb_type):
    """A time in nanoseconds is given to PostgreSQL as text, which no SQL type would keep whole."""

    def text(time, fraction):
        return time + f".{fraction[:digits]}".rstrip(".") + ("+00" if zone else "")

    def draw(chance):
        time = datetime.datetime(1970, 1, 1) + datetime.timedelta(
            0, chance.randint(-SECONDS, SECONDS)
        )
        return text(str(time), f"{chance.randrange(10**9):09}")

    edges = [
        text("1970-01-01 00:00:00", "000000000"),
        text("1969-12-31 23:59:59", "999999999"),
        text("1700-03-01 01:02:03", "000000001"),
        text("2024-02-29 12:00:00", "123456789"),
        text("2262-04-11 23:47:16", "854775806"),
    ]
    name = "timestamptz" if zone else "timestamp"
    sql_type = "text" if digits > 6 else name
    return Column(f"{name}_{unit}", sql_type, duckdb_type, pa.timestamp(unit, zone), edges, draw)


def random_text(chance):
    return "".join(chance.choices("ab '\"éλ本😀", k=chance.randrange(20)))


def random_bytes(chance):
    return "\\x" + chance.randbytes(3).hex()


def random_uuid(chance):
    return str(uuid.UUID(int=chance.getrandbits(128)))


def random_date(chance):
    return str(datetime.date.fromordinal(chance.randint(1, 3652059)))


UUIDS = [str(uuid.UUID(int=n)) for n in (0, 2**127 - 1, 2**128 - 1, 0xA0EEBC999C0B4EF8BB6D)]
DATES = ["0001-01-01", "1969-12-31", "1970-01-01", "2024-02-29", "9999-12-31"]
COLUMNS = [
    Column("text", "text", "varchar", "string", ["", "a", "a ", "é本😀"], random_text),
    Column("bytes", "bytea", "blob", "binary", ["\\x", "\\x00", "\\xff5c"], random_bytes),
    Column("fixed", "bytea", None, pa.binary(3), ["\\x000000", "\\xff0102"], random_bytes),
    integers("int8", "int2", "tinyint", -(2**7), 2**7 - 1),
    integers("int16", "int2", "smallint", -(2**15), 2**15 - 1),
    integers("int32", "int4", "integer", -(2**31), 2**31 - 1),
    integers("int64", "int8", "bigint", -(2**63), 2**63 - 1),
    integers("uint8", "int2", "utinyint", 0, 2**8 - 1),
    integers("uint16", "int4", "usmallint", 0, 2**16 - 1),
    integers("uint32", "int8", "uinteger", 0, 2**32 - 1),
    integers("uint64", "numeric", "ubigint", 0, 2**64 - 1),
    floats("float16", "float4", None, "e", ["0.1", "-65504", "6e-08", "6.104e-05"]),
    floats("float32", "float4", "float", "f", ["0.1", "-3.4028235e38", "1e-45"]),
    floats("float64", "float8", "double", "d", ["0.1", "-1.7976931348623157e308", "5e-324"]),
    decimals(4, 1),
    decimals(9, 2),
    decimals(18, 4),
    decimals(38, 10),
    decimals(76, 0),
    Column("uuid", "uuid", "uuid", pa.uuid(), UUIDS, random_uuid),
    Column("date", "date", "date", "date32", DATES, random_date),
    timestamps("s", 0, None, "timestamp_s"),
    timestamps("ms", 3, None, "timestamp_ms"),
    timestamps("us", 6, None, "timestamp"),
    timestamps("ns", 9, None, "timestamp_ns"),
    timestamps("ms", 3, "UTC", None),
    timestamps("us", 6, "UTC", "timestamptz"),
    timestamps("ns", 9, "UTC", None),
]


def arrow_array(column, values):
    if column.sql_type == "bytea":
        return pa.array([v and bytes.fromhex(v[2:]) for v in values], column.arrow_type)
    if column.sql_type == "uuid":
        return pa.array([v and uuid.UUID(v).bytes for v in values], column.arrow_type)
    return pa.array(values, pa.string()).cast(column.arrow_type)


def padded(values):
    """`values` has a list for each column's name. This fills the shorter ones with NULL."""
    rows = max(map(len, values.values()))
    return {name: some + [None] * (rows - len(some)) for name, some in values.items()}


def arrow_table(values):
    return pa.table({c.name: arrow_array(c, padded(values)[c.name]) for c in COLUMNS})


def write_arrow(table, paths=None, **options):
    sizing = {"ndv": table.num_rows, "fpp": ERROR_RATE}
    filters = {path: sizing for path in (table.column_names if paths is None else paths)}
    output = io.BytesIO()
    options = {"store_schema": False, "write_statistics": False, **options}
    pq.write_table(table, output, bloom_filter_options=filters, **options)
    return output.getvalue()


def write_duckdb(query, options="", **tables):
    """DuckDB writes a filter only for a column that it gives a dictionary."""
    with tempfile.TemporaryDirectory() as directory, duckdb.connect() as connection:
        path = Path(directory, "file.parquet")
        for name, table in tables.items():
            connection.register(name, table)
        connection.execute(f"CREATE TABLE data AS {query}")
        connection.execute(
            f"COPY data TO '{path}' (dictionary_size_limit 100000,"
            f" bloom_filter_false_positive_ratio {ERROR_RATE} {options})"
        )
        return path.read_bytes()


def write_duckdb_columns(values, options=""):
    def cast(column):
        if column.sql_type == "bytea":
            return f'unhex("{column.name}"[3:])'
        return f'"{column.name}"::{column.duckdb_type}'

    casts = ", ".join(f'{cast(c)} AS "{c.name}"' for c in COLUMNS if c.duckdb_type)
    return write_duckdb(f"SELECT {casts} FROM texts", options, texts=pa.table(padded(values)))


def legacy(content):
    """As an old writer would: with converted types alone, and no lengths of filters."""
    footer = Footer(content)
    for element in footer.schema:
        element.pop(10, None)
    for metadata in footer.metadata:
        metadata.pop(15, None)
    return footer.file()


def annotated():
    """Types that neither program writes, made by giving columns of bytes another annotation."""
    unscaled = [-(10**20), -129, -128, -1, 0, 127, 128, 10**20]
    shortest = [n.to_bytes(max(n, ~n).bit_length() // 8 + 1, signed=True) for n in unscaled]
    words = [b"red"] * len(unscaled)
    columns = {
        "decimal": shortest,
        "padded_decimal": [n.to_bytes(16, signed=True) for n in unscaled],
        **{name: words for name in ("huge_decimal", "enum", "old_enum", "bson", "future", "uuid")},
    }
    footer = Footer(write_arrow(pa.table(columns), write_statistics=True))
    for name, precision in ("decimal", 30), ("padded_decimal", 30), ("huge_decimal", 301):
        footer.element(name).update({6: (I32, 5), 7: (I32, 2), 8: (I32, precision)})
    for name, logical_type in ("enum", 4), ("bson", 13), ("future", 99), ("uuid", 14):
        footer.element(name)[10] = STRUCT, {logical_type: (STRUCT, {})}
    footer.element("old_enum")[6] = I32, 4
    return footer.file()


def special_floats():
    """Each row group has one value: 0, -0, 1, and NaN with three different bit patterns."""
    patterns = {
        "float16": (16, [0, 0x8000, 0x3C00, 0x7E00, 0xFE00, 0x7E01]),
        "float32": (32, [0, 0x80000000, 0x3F800000, 0x7FC00000, 0xFFC00000, 0x7FC007A2]),
        "float64": (64, [n << 48 for n in (0, 0x8000, 0x3FF0, 0x7FF8, 0xFFF8, 0x7FF9)]),
    }
    columns = {n: pa.array(bits, f"uint{width}").view(n) for n, (width, bits) in patterns.items()}
    return write_arrow(pa.table(columns), row_group_size=1)


def odd_names():
    names = [b"caf\xc3\xa9", b"\xe6\x9c\xac \xc3\xa9", b"caf\xe9", b"a\0b", b"", b"\xc3\xa9" * 200]
    footer = Footer(write_arrow(pa.table({f"c{i}": [i] for i in range(len(names))})))
    for name, element, metadata in zip(names, footer.schema[1:], footer.metadata):
        element[4] = BINARY, name
        metadata[3][1][1][0] = name
    return footer.file()


def nested():
    table = pa.table(
        {
            "a.b": [1, 2, 3],
            "a": [{"b": "x", "c": {"d": 1.5}}, None, {"b": "z", "c": None}],
            "tags": [["p", "q"], [], ["r"]],
            "map": pa.array([[("k", 7)], None, [("l", 8)]], pa.map_(pa.string(), pa.uint32())),
            "nothing": pa.array([None] * 3, pa.int32()),
            "unfiltered": [4, 5, 6],
        }
    )
    paths = "a.b a.c.d tags.list.element map.key_value.key map.key_value.value nothing".split()
    return write_arrow(table, paths, row_group_size=2)


class PlainKeyStore(encryption.KmsClient):
    def wrap_key(self, key_bytes, master_key_identifier):
        return base64.b64encode(key_bytes)


def encrypted(plaintext_footer):
    settings = encryption.EncryptionConfiguration(
        footer_key="footer", column_keys={"column": ["id"]}, plaintext_footer=plaintext_footer
    )
    factory = encryption.CryptoFactory(lambda _: PlainKeyStore())
    properties = factory.file_encryption_properties(encryption.KmsConnectionConfig(), settings)
    return write_arrow(pa.table({"id": [1]}), [], encryption_properties=properties)


def edited_files():
    """Small files with one oddity each."""

    def reverse_fields(footer):
        for fields in [footer.fields, *footer.schema, *footer.row_groups, *footer.metadata]:
            for number in sorted(fields, reverse=True):
                fields[number] = fields.pop(number)

    edits = {
        "odd_field_order": reverse_fields,
        "odd_zero_offset": lambda f: f.metadata[0].update({14: (I64, 0)}),
        "odd_no_row_groups": lambda f: f.row_groups.clear(),
        "bad_no_schema": lambda f: f.fields.pop(2),
        "bad_tree": lambda f: f.schema.pop(),
        "bad_no_row_count": lambda f: f.row_groups[0].pop(3),
        "bad_column_count": lambda f: f.row_groups[0][1][1][1].pop(),
        "bad_column_order": lambda f: f.row_groups[0][1][1][1].reverse(),
        "bad_offset": lambda f: f.metadata[0].update({14: (I64, 2**40)}),
        "bad_header": lambda f: f.metadata[0].update({14: (I64, 4)}),
        "bad_length": lambda f: f.metadata[0].update({15: (I32, 40)}),
        "bad_overlap": lambda f: f.row_groups.extend(f.row_groups * 3),
        "bad_summary": lambda f: f.chunks[0].update({1: (BINARY, b"part-0.parquet")}),
    }
    for name, edit in edits.items():
        footer = Footer(write_arrow(pa.table({"a": [1], "b": [2]})))
        edit(footer)
        yield name, footer.file()


def unusable_filters():
    """Files of the ids 1 to 9, whose filter would rule out some of them."""

    def filter_bits(content):
        metadata = Footer(content).metadata[0]
        end = metadata[14][1] + metadata[15][1]
        return slice(end - metadata[15][1] // 32 * 32, end)

    def with_bits(change, **options):
        content = bytearray(write_arrow(pa.table({"id": range(1, 10)}), **options))
        content[filter_bits(content)] = change(content[filter_bits(content)])
        return bytes(content)

    others = write_arrow(pa.table({"id": range(11, 20)}))
    yield "unusable_zeros", with_bits(lambda bits: bytes(len(bits)))
    yield "unusable_half_block", with_bits(lambda bits: bits[:-16] + bytes(16))
    yield "unusable_other_values", with_bits(
        lambda _: others[filter_bits(others)], write_statistics=True
    )


def unproven_decimals():
    """Decimals padded to two bytes, which the bounds hide by needing both, or by being absent."""
    values = [n.to_bytes(2, signed=True) for n in (-300, 5, 300)]
    table = pa.table({"wide_bounds": values, "no_bounds": values})
    footer = Footer(write_arrow(table, write_statistics=True))
    for name in table.column_names:
        footer.element(name).update({6: (I32, 5), 7: (I32, 0), 8: (I32, 4)})
    footer.metadata[0][12][1].update({5: (BINARY, values[2]), 6: (BINARY, values[0])})
    del footer.metadata[1][12]
    return footer.file()


def nulls():
    """Only `some` has a value. Only `filtered` has a filter, and only `untyped` no statistics."""
    empty = pa.array([None] * 3, pa.int64())
    table = pa.table(
        {
            "untyped": pa.nulls(3),
            "typed": empty,
            "filtered": empty,
            "time": empty.cast(pa.time64("us")),
            "some": [None, 5, None],
        }
    )
    return write_arrow(table, ["filtered"], write_statistics=table.column_names[1:])


def write_vectors(folder):
    edges = {column.name: column.edges for column in COLUMNS}
    table = arrow_table(edges)
    small_decimals = table.select(["decimal4", "decimal9", "decimal18"])
    others = pa.table(
        {
            "time": pa.array([1], pa.time64("us")),
            "time_ms": pa.array([1], pa.time32("ms")),
            "int96": pa.array([1], pa.timestamp("ns")),
            "json": pa.array(["{}"], pa.json_()),
        }
    )
    files = {
        "types_duckdb": write_duckdb_columns(edges),
        "types_pyarrow": write_arrow(table),
        "types_integer_decimals": write_arrow(small_decimals, store_decimal_as_integer=True),
        "legacy": legacy(write_arrow(table)),
        "annotated": annotated(),
        "floats": special_floats(),
        "names": odd_names(),
        "nested_pyarrow": nested(),
        "nested_duckdb": write_duckdb(
            "SELECT {'b': 'x', 'c': {'d': 1.5}} AS a, [[1, 2], [3]] AS grid, MAP {'k': 7} AS map"
        ),
        "others_pyarrow": write_arrow(others, use_deprecated_int96_timestamps=True),
        "others_duckdb": write_duckdb(
            "SELECT TIME '12:00' AS time, INTERVAL 1 DAY AS interval, '{}'::json AS json"
        ),
        "infinite": write_duckdb(
            "SELECT t::date AS date, t::timestamp AS us, t::timestamptz AS tz,"
            " t::timestamp_ns AS ns FROM (VALUES ('infinity'), ('-infinity')) v (t)"
        ),
        "bad_encrypted_footer": encrypted(False),
        "bad_encrypted_columns": encrypted(True),
        "nulls": nulls(),
        "unproven_decimals": unproven_decimals(),
        "upper_case_id": write_arrow(pa.table({"ID": range(400, 410)})),
        **dict(edited_files()),
        **dict(unusable_filters()),
    }
    for name, content in files.items():
        (folder / f"{name}.parquet").write_bytes(content)
    lines = (f"{c.name}\t{c.sql_type}\t{value}\n" for c in COLUMNS for value in c.edges)
    (folder / "keys.txt").write_text("".join(lines).replace("\\", "\\\\"), encoding="utf-8")

    # The folder of the manual's example. The last file has no filters.
    for month, paths in (1, ["id"]), (2, ["id"]), (3, []):
        orders = pa.table({"id": range(month * 100, month * 100 + 20), "shop": ["a", "b"] * 10})
        content = write_arrow(orders, paths, row_group_size=10)
        (folder / "orders" / f"2024-0{month}.parquet").write_bytes(content)


if __name__ == "__main__":
    write_vectors(Path(__file__).parents[1] / "vectors/parquet_files")
