"""The reader must give the server's answers, false positives included."""

import pickle
import struct
import unittest
from datetime import date, datetime, timezone
from decimal import Decimal

import mmh3
import psycopg
from pg_bloomfilter import FilterError, read_filter
from support import manual, one, use_new_database

# Keys of each type, as the server reads them. psycopg turns them into what an application has.
KEYS = {
    "text": ["", "a", "caf\u00e9 \U0001f600 ", "x" * 1000],
    "bytea": ["", "\\x00ff"],
    "bigint": ["0", "-1", "9223372036854775807", "-9223372036854775808"],
    "oid": ["4294967295"],
    "numeric": "5.00 -0.50 1e-30 1e30 100.10 9223372036854775808 -9223372036854775809.0 NaN"
    " Infinity -Infinity 1.000000000000000000000000000000000000001".split(),
    "real": ["0.1", "-0", "NaN", "-Infinity", "1e-45"],
    "float8": ["0.1", "-0", "NaN", "Infinity", "1e300"],
    "uuid": ["00112233-4455-6677-8899-aabbccddeeff"],
    "inet": ["192.0.2.1", "192.0.2.1/24", "2001:db8::1", "::ffff:192.0.2.1/100"],
    "cidr": ["192.0.2.0/24", "2001:db8::/32"],
    "boolean": ["true", "false"],
    "date": ["0001-01-01", "1999-12-31", "2024-02-29"],
    "timestamp": ["1969-07-20 20:17:40.000001", "9999-12-31 23:59:59.999999"],
    "timestamptz": ["1999-12-31 23:00-05", "2024-10-27 02:30+02", "2024-10-27 02:30+01"],
    "interval": ["0", "-1 microsecond", "1 mon -2 days 03:00"],
    "time": ["00:00", "23:59:59.999999"],
    "macaddr": ["08:00:2b:01:02:03"],
    "macaddr8": ["08:00:2b:01:02:03:04:05"],
    "jsonb": [
        '{"a": [1.0, null], "\u00e9": true, "zz": false, "b": {}, "ab": [[], "\u00e9"]}',
        *'1e30 -0.25 1.5e-7 "s" true [1] []'.split(),
    ],
}


def with_checksum(data):
    return data + mmh3.hash64(data, signed=False)[0].to_bytes(8, "little")


class Reader(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.database = cls.enterClassContext(use_new_database())
        cls.database.execute("SET timezone = 'Europe/Berlin'")

    def bytes_of(self, expression):
        return one(self.database, f"SELECT ({expression})::bytea")

    def read(self, expression):
        return read_filter(self.bytes_of(expression))

    def compare(self, aggregate, keys):
        """Builds a filter of the numbers from 1 to `keys`, and returns its bytes."""
        data = self.bytes_of(f"SELECT {aggregate} FROM generate_series(1, {keys}) i")
        self.compare_answers(data, [*range(1, keys + 1, 1 + keys // 1000), *range(-2000, 0)])
        return data

    def compare_answers(self, data, probes):
        probes = list(probes)
        query = "SELECT bf_contains_each(%s::bloomfilter, %s::bigint[])"
        expected = one(self.database, query, data, probes)
        bloom = read_filter(data)
        wrong = [key for key, answer in zip(probes, expected) if (key in bloom) != answer]
        self.assertEqual(wrong, [], data[:48].hex())

    def form(self, data):
        return "plain" if data[2] == 1 else "list" if any(data[28:32]) else "array"

    def test_the_manual(self):
        sql, python = manual("python.md", "Probing in Python")
        self.database.execute(sql)
        exec(python, {})

    def test_fixed(self):
        # These have runs that wrap, several blocks, and from one to several draws.
        for keys, rate in (1, 0.5), (2, 1e-5), (900, 0.3), (900, 1e-18), (100_000, 0.01):
            self.compare(f"bf_agg(i, {keys}, {rate})", keys)

    def test_compact(self):
        gap_sizes = []
        for keys, capacity, rate in [
            (1, 10**7, 0.001),
            (13, 1000, 0.001),
            (50, 1000, 1e-12),
            (3000, 100_000, 0.3),
            (1000, 1000, 0.1),
        ]:
            data = self.compare(f"bf_agg(i, {capacity}, {rate})", keys)
            self.assertEqual(data[2], 2)
            gap_sizes.append(int.from_bytes(data[28:32], "little"))
        self.assertEqual([size > 0 for size in gap_sizes], [True, True, True, True, False])

    def test_static(self):
        # At 0.3 a narrow slot has one bit, and at 0.9 every slot has.
        for keys, rate in (1, 0.1), (40, 0.125), (3000, 0.012), (5000, 0.3), (5000, 0.9):
            self.compare(f"bf_static_agg(i, {rate})", keys)
        self.compare("bf_static_agg(i, 1e-18)", 2500)
        self.compare("bf_static_agg(i)", 100_000)

    def test_scalable(self):
        forms = set()
        for start, keys in ("9999", 20), ("100", 100), ("1, 0.3", 3000), ("50, 0.2, 1", 700):
            data = self.compare(f"bf_add_agg(bf_create_scalable({start}), i)", keys)
            forms.add(self.form(data))
        self.assertEqual(forms, {"list", "array", "plain"})

    def test_counting(self):
        forms = set()
        for start, keys in ("9999", 20), ("99999, 0.3", 3000), ("900, 0.3", 900), ("9, 1e-9", 9):
            # Repeated keys fill all four bits of a counter, and a removal empties some counters.
            repeated = "ARRAY(SELECT j % 5 FROM generate_series(1, 40) j) || 1 || 2 || 2"
            added = f"bf_add_all(bf_add_agg(bf_create_counting({start}), i), {repeated})"
            forms.add(self.form(self.compare(f"{added} - 7 - 3", keys)))
        self.assertEqual(forms, {"list", "array"})

    def test_the_plain_form_of_a_counting_filter(self):
        data = self.compare("bf_add_agg(bf_create_counting(900, 0.3), i)", 900)
        hashes, capacity, rate, cells = struct.unpack_from("<6xHQdI", data)
        header = struct.pack("<2sBBBBHQd16x", b"BF", 1, 3, 0, 3, 1, capacity, rate)
        layer = struct.pack("<QQQdI12x", cells, capacity, 0, rate, hashes)
        plain = with_checksum(header + layer + data[32:-8])
        self.assertEqual(self.bytes_of(f"'\\x{plain.hex()}'::bloomfilter"), data)
        self.compare_answers(plain, range(-2000, 900))

    def test_named_filters(self):
        for name, options in [
            ("plain", "transactional => false"),
            ("grown", "transactional => true"),
            ("fixed", "nonscaling => true"),
            ("timed", "ttl => '1 day'"),
        ]:
            capacity = 500 if name == "fixed" else 50
            self.database.execute(f"SELECT bf.create('{name}', {capacity}, 0.2, {options})")
            self.database.execute(f"SELECT bf.add('{name}', i) FROM generate_series(1, 500) i")
            data = self.bytes_of(f"bf.get('{name}')")
            self.compare_answers(data, range(-2000, 500))
            self.assertIn(500, read_filter(data))

    def test_a_filter_can_be_pickled(self):
        copy = pickle.loads(pickle.dumps(self.read("bf_create(9) || 1")))
        self.assertEqual([1 in copy, 2 in copy], [True, False])

    def test_an_intersection(self):
        for capacity in 1000, 100_000:
            both = f"bf_agg(i, {capacity}, 0.01) & bf_agg(i, {capacity}, 0.01)"
            self.assertEqual(self.compare(both, 900)[4], 8)

    def test_the_plain_form_of_a_fixed_filter(self):
        # This is the worked example of docs/dev/format.md, as releases before 2.0 wrote it.
        header = struct.pack("<2sBBBBHQd16x", b"BF", 1, 1, 0, 1, 1, 2, 1e-5)
        layer = struct.pack("<QQQdI12x", 768, 2, 0, 1e-5, 3)
        array = (1 << 369 | 1 << 552 | 1 << 610).to_bytes(96, "little")
        plain = read_filter(header + layer + array + bytes.fromhex("e9ff19cd1759471f"))
        self.assertEqual(["hello" in plain, "goodbye" in plain], [True, False])

    def test_every_key_family(self):
        for sql_type, texts in KEYS.items():
            query = f"""
                SELECT key, bf_agg(key, 1e-9)::bytea, bf_static_agg(key, 1e-9)::bytea,
                       bf_agg((key, 7, NULL::date), 100, 1e-9)::bytea,
                       bf_static_agg((7, key), 1e-9)::bytea
                FROM unnest(%s::text[]::{sql_type}[]) AS key GROUP BY key
            """
            rows = self.database.execute(query, [texts]).fetchall()
            self.assertEqual(len(rows), len(texts))
            for key, *values in rows:
                with self.subTest(sql_type, key=key):
                    fixed, static, of_triples, of_pairs = map(read_filter, values)
                    self.assertEqual(
                        [other[0] is key for other in rows], [other[0] in fixed for other in rows]
                    )
                    self.assertIn(key, static)
                    self.assertIn((key, 7, None), of_triples)
                    self.assertNotIn((key, 8, None), of_triples)
                    self.assertIn((7, key), of_pairs)

    def test_equal_values_are_one_key(self):
        self.assertIn(Decimal("5.0"), self.read("bf_create(9) || 5"))
        self.assertIn(Decimal("-0.0"), self.read("bf_create(9) || 0"))
        self.assertIn(10**30, self.read("bf_create(9) || 1e30"))
        self.assertIn(2, self.read("bf_create(9) || 2::float8"))
        self.assertIn(Decimal("0.1"), self.read("bf_create(9) || 0.1::real"))
        self.assertIn("0800.2B01.0203", self.read("bf_create(9) || macaddr '08:00:2b:01:02:03'"))
        self.assertIn({"a": 1}, self.read("""bf_create(9) || '{"a": 1.0}'::jsonb"""))

    def test_a_key_of_the_wrong_type_is_an_error(self):
        now = datetime(2024, 1, 2)
        for added, key in [
            ("'42'", 42),
            ("'a'", b"a"),
            ("'a'", None),
            ("42", "42"),
            ("1", True),
            ("1.5", 1.5),
            ("current_date", now),
            ("now()", now),
            ("now()::timestamp", now.replace(tzinfo=timezone.utc)),
            ("now()::timestamp", date(2024, 1, 2)),
            ("'{}'::jsonb", {1: 2}),
            ("(1, 2)", (1, 2, 3)),
            ("(1, 2)", (1, "2")),
        ]:
            with self.subTest(added, key=key), self.assertRaises(TypeError):
                key in self.read(f"bf_add(bf_create(9), {added})")

    def test_empty_filters(self):
        self.database.execute("CREATE TYPE pair AS (a int, b text)")
        for expression, key in [
            ("bf_create(1000)", "a"),
            ("bf_create_counting(1000)", "a"),
            ("(bf_create_counting(1000) || 1) - 1", 1),
            ("bf_create(1000, 0.01, 'bigint')", 1),
            ("bf_create(1000, 0.01, 'pair')", (1, "a")),
            ("SELECT bf_agg(1) WHERE false", 1),
            ("SELECT bf_static_agg(1) WHERE false", 1),
        ]:
            self.assertNotIn(key, self.read(expression))

    def test_padded_keys(self):
        self.assertIn("ab  ", self.read("bf_create(9) || 'ab'::char(4)"))
        self.assertIn((1, "ab  "), self.read("bf_create(9) || (1, 'ab'::char(4))"))
        self.assertNotIn("ab  ", self.read("bf_create(9, 1e-9) || 'ab'"))
        mixed = self.read("bf_create(9) || 'text' || 'ab'::char(4)")
        self.assertIn("ab", mixed)
        self.assertRaisesRegex(ValueError, "space", mixed.__contains__, "ab  ")

    def test_the_text_form(self):
        self.assertIn("a", read_filter(one(self.database, "SELECT bf_create(9) || 'a'")))
        self.assertRaisesRegex(FilterError, "not hex", read_filter, "a filter")

    def test_other_formats_are_refused_by_name(self):
        for name in "guava", "spark", "parquet", "pybloom4", "redis":
            expression = f"bf_create_for('{name}', 99, 0.01, 'text') || 'a'"
            self.assertRaisesRegex(FilterError, name, self.read, expression)

    def test_a_classic_filter_is_refused_by_name(self):
        self.assertRaisesRegex(FilterError, "classic", self.read, "bf_create_classic(640, 3) || 1")

    def test_damage_is_refused(self):
        for aggregate in "bf_agg(1)", "bf_agg(1, 999, 0.01)", "bf_static_agg(1)":
            data = self.bytes_of(f"SELECT {aggregate}")
            body = data[:-8]
            for at in range(len(data)):
                flipped = data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :]
                self.assertRaisesRegex(FilterError, "checksum|not a filter", read_filter, flipped)
                self.assertRaises(FilterError, read_filter, data[:at])
            for size in range(len(body)):
                self.assertRaises(FilterError, read_filter, with_checksum(body[:size]))
            self.assertRaisesRegex(FilterError, "size", read_filter, with_checksum(body + b"\0"))
            for at, field in (2, "version"), (3, "kind"), (4, "flags"), (5, "family"):
                later = with_checksum(body[:at] + b"\x40" + body[at + 1 :])
                self.assertRaisesRegex(FilterError, f"{field} 64", read_filter, later)

    def test_damage_under_a_right_checksum(self):
        """The reader refuses what the server refuses, and otherwise gives the same answers."""
        for aggregate, keys in [
            ("bf_agg(i, 1000, 0.001)", 13),
            ("bf_agg(i, 0.3)", 60),
            ("bf_agg(i, 9, 0.1) & bf_create(9, 0.1, 'int')", 1),
            ("bf_static_agg(i, 0.125)", 40),
            ("bf_add_agg(bf_create_counting(9), i)", 2),
            ("bf_add_agg(bf_create_scalable(9), i)", 2),
            ("bf_add_agg(bf_create_scalable(1, 0.3), i)", 3),
        ]:
            body = self.compare(aggregate, keys)[:-8]
            for at in range(len(body)):
                for flip in 0x01, 0x80:
                    data = with_checksum(body[:at] + bytes([body[at] ^ flip]) + body[at + 1 :])
                    with self.subTest(aggregate, at=at, flip=flip):
                        try:
                            self.database.execute("SELECT %s::bloomfilter IS NULL", [data])
                        except (psycopg.DataError, psycopg.errors.ProgramLimitExceeded):
                            self.assertRaises(FilterError, read_filter, data)
                            continue
                        if at == 5:  # The keys now have another family.
                            read_filter(data)
                        else:
                            self.compare_answers(data, range(20))
