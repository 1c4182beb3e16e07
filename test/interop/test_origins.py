"""Filters go both ways between PostgreSQL and the real programs, which must agree on every key."""

import itertools
import os
import random
import subprocess
import tempfile
import unittest

from origins import Case, DuckDB, Pybloom, classpath_of, java_origin, redis_origin

KEY_TYPES = ["text", "bytea", "int4", "int8"]
KEY_COUNT = 400
# Quotes, escapes, and characters of one to four bytes
ALPHABET = "ab'\"\\\t\n éλ本😀"


def sql(query):
    command = ["psql", "-XAtq", "-v", "ON_ERROR_STOP=1"]
    # Some cases fill a filter past its capacity, as the origins allow.
    query = f"SET client_min_messages = warning; SET bloomfilter.allow_overfull = on; {query}"
    return subprocess.check_output(command, input=query, encoding="utf-8").splitlines()


def make_keys(key_type):
    """Twice KEY_COUNT distinct keys, with the odd ones first."""
    chance = random.Random(key_type)
    limit = 2 ** (31 if key_type == "int4" else 63)
    keys, draw = {
        "text": ([""], lambda: "".join(chance.choices(ALPHABET, k=chance.randrange(70)))),
        "bytea": ([b""], lambda: chance.randbytes(chance.randrange(150))),
    }.get(key_type, ([-limit, limit - 1, 0, -1], lambda: chance.randrange(-limit, limit)))
    while len(keys) < 2 * KEY_COUNT:
        keys = list(dict.fromkeys([*keys, draw()]))
    return keys


def literal(value):
    text = f"\\x{value.hex()}" if isinstance(value, bytes) else str(value)
    return "'" + text.replace("'", "''") + "'"


def array(values, element_type):
    return f"ARRAY[{', '.join(map(literal, values))}]::{element_type}[]"


def imported(origin, case, chunks):
    iterators, data = zip(*chunks)
    if origin.format == "redis":
        arrays = f"{array(iterators, 'int8')}, {array(data, 'bytea')}"
        return f"bf_import_redis({arrays}, '{case.key_type}')"
    return f"bf_import('{origin.format}', {literal(data[0])}, '{case.key_type}')"


def created(origin, case):
    return (
        f"bf_create_for('{origin.format}', {case.capacity}, {case.error_rate}, '{case.key_type}',"
        f" {case.expansion})"
    )


def exported(origin, value):
    redis = origin.format == "redis"
    rows = sql(
        f"SELECT * FROM bf_export_redis({value})" if redis else f"SELECT 0, bf_export({value})"
    )
    return [(int(number), bytes.fromhex(data)) for number, data in (r.split("|\\x") for r in rows)]


def answers(case, value, keys):
    rows = sql(f"SELECT unnest(bf_contains_each({value}, {array(keys, case.key_type)}))")
    return [row == "t" for row in rows]


class Origins(unittest.TestCase):
    def check_answers(self, origin, case, chunks, keys):
        theirs = origin.probe(case, chunks, keys)
        ours = answers(case, imported(origin, case, chunks), keys)
        self.assertTrue(all(theirs[:KEY_COUNT]), "the origin finds every key")
        if origin.format.startswith("pybloom") and case.key_type == "bytea":
            # The raw form, which other versions hash, adds false positives of its own.
            ours = [a and b for a, b in zip(ours, theirs)]
        self.assertEqual(ours, theirs)

    def check_case(self, origin, case):
        keys = make_keys(case.key_type)
        members = array(keys[:KEY_COUNT], case.key_type)
        theirs = origin.build(case, keys[:KEY_COUNT])
        ours = exported(origin, f"bf_add_all({created(origin, case)}, {members})")

        # DuckDB's parquet_bloom_probe() does not find even the binary keys that DuckDB wrote.
        if (origin.format, case.key_type) != ("parquet", "bytea"):
            self.check_answers(origin, case, theirs, keys)
        self.assertEqual(exported(origin, imported(origin, case, theirs)), theirs)
        self.assertEqual(ours, theirs)

    def check_origin(self, origin, shapes):
        for key_type, shape in itertools.product(KEY_TYPES, shapes):
            case = Case(key_type, *shape)
            with self.subTest(case):
                self.check_case(origin, case)

    def test_guava(self):
        with java_origin("Guava") as origin:
            self.check_origin(origin, [(400, 0.1, 0), (100, 1e-4, 0), (30000, 1e-20, 0)])

    @unittest.skipUnless(classpath_of("Spark"), "SPARK_CLASSPATH is not set")
    def test_spark(self):
        with java_origin("Spark") as origin:
            # The fourth byte of a filter is its version, which is 2 from Spark 4.1 on.
            if origin.build(Case("int8", 1, 0.1, 0), [])[0][1][3] == 2:
                origin.format = "spark_v2"
            self.check_origin(origin, [(400, 0.1, 0), (100, 1e-4, 0), (30000, 1e-20, 0)])

    def test_pybloom(self):
        rates = [0.2, 0.04, 0.01, 0.001, 1e-4, 1e-6, 1e-11]
        plain = itertools.product([400, 30000], rates, [0])
        self.check_origin(Pybloom(), [*plain, (10, 0.005, 2), (7, 0.1, 4)])

    def test_duckdb(self):
        with tempfile.TemporaryDirectory() as directory:
            self.check_origin(DuckDB(directory), [(KEY_COUNT, 0.1, 0), (KEY_COUNT, 0.001, 0)])

    @unittest.skipUnless(os.environ.get("REDISBLOOM_MODULE"), "REDISBLOOM_MODULE is not set")
    def test_redis(self):
        with redis_origin() as origin:
            shapes = [(400, 0.1, 0), (10, 0.01, 2), (90, 0.2, 1), (3, 1e-9, 4), (30000, 0.5, 2)]
            self.check_origin(origin, shapes)
