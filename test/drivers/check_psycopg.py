"""psycopg 3 against the server that the PG* variables name. A failed assertion fails the test."""

import uuid

import psycopg
from psycopg.adapt import Dumper, Loader
from psycopg.pq import Format
from psycopg.types import TypeInfo


class Filter(bytes):
    """A bloomfilter value, in its binary form."""


class FilterLoader(Loader):
    format = Format.BINARY

    def load(self, data):
        return Filter(data)


def register_filter(connection):
    info = TypeInfo.fetch(connection, "bloomfilter")
    info.register(connection)

    class FilterDumper(Dumper):
        format = Format.BINARY
        oid = info.oid

        def dump(self, value):
            return value

    connection.adapters.register_dumper(Filter, FilterDumper)
    connection.adapters.register_loader(info.oid, FilterLoader)


def check_keys(connection, name, present, absent):
    def one(query, *parameters):
        return connection.execute(query, parameters, binary=True).fetchone()[0]

    first, *rest = present
    empty = one("SELECT bf_create(100, 1e-9)")
    single = one("SELECT %b || %s", empty, first)
    assert single == one("SELECT bf_add(%b, %b)", empty, first)
    full = one("SELECT bf_add_all(%b, %b)", single, rest)
    assert isinstance(full, Filter) and full == one("SELECT %b::bytea", full)

    # psycopg sends a str without a type, so str(key) is an untyped parameter.
    for key in present:
        assert one("SELECT bf_contains(%b, %b)", full, key) is True
        assert one("SELECT bf_contains(%b, %s)", full, str(key)) is True
        assert one("SELECT %b @> %s", full, key) is True
        assert one("SELECT %b || %s", full, str(key)) == full
    assert one("SELECT bf_contains(%b, %s)", full, str(absent)) is False
    assert one("SELECT bf_contains(%b, %s)", full, None) is None
    assert one("SELECT bf_contains_each(%b, %b)", full, [absent, first]) == [False, True]
    assert one("SELECT bf_contains_each(%b, %s)", full, [absent, first]) == [False, True]

    assert one("SELECT %b", [empty, full]) == [empty, full]
    assert one("SELECT bf_union_agg(f) FROM unnest(%b) AS f", [single, full]) == full
    assert connection.execute("SELECT %b", [full]).fetchone()[0] == "\\x" + full.hex()

    assert one("SELECT bf.add(%s, %s)", name, first) is True
    assert one("SELECT bf.add(%s, %s)", name, str(first)) is False
    assert one("SELECT bf.madd(%s, %s)", name, present) == [False] + [True] * len(rest)
    assert one("SELECT bf.mexists(%s, %b)", name, [first, absent]) == [True, False]


def check_untyped_parameters(connection):
    """The casts that docs/python.md asks for, and what happens without them."""

    def one(query, *parameters):
        return connection.execute(query, parameters).fetchone()[0]

    # psycopg sends a list of str without a type, so where one key is expected it is one key.
    added = "SELECT bf_contains_each(bf_add(bf_create(9), %s), ARRAY['a', 'b', '{a,b}'])"
    assert one(added, ["a", "b"]) == [False, False, True]
    try:
        one(added.replace("%s", "%s::text[]"), ["a", "b"])
    except psycopg.errors.DatatypeMismatch as error:
        assert "bf_add_all" in error.diag.message_hint
    else:
        raise AssertionError("an array was accepted as one key")
    added = "SELECT bf_contains_each(bf_add_all(bf_create(9), %s::text[]), ARRAY['a', 'b', 'c'])"
    assert one(added, ["a", "b"]) == [True, True, False]

    # Binary without a type is how node-postgres sends a Buffer.
    def with_untyped_binary(query):
        result = connection.pgconn.exec_params(query, [b"ab"], [0], [Format.BINARY])
        return result.get_value(0, 0)

    assert with_untyped_binary(b"SELECT (bf_info(bf_add(bf_create(9), $1))).key_type") == b"text"
    assert with_untyped_binary(b"SELECT bf_add(bf_create(9), $1::bytea) @> 'ab'::bytea") == b"t"


with psycopg.connect(autocommit=True) as connection:
    register_filter(connection)
    check_untyped_parameters(connection)
    check_keys(connection, "psycopg:text", ["https://é.example/", "", "it's \\ {a,b}"], "other")
    # psycopg picks smallint, integer, bigint or numeric by the size of each number.
    check_keys(connection, "psycopg:int", [1, -70000, 2**40, 2**70], 2)
    ids = [uuid.UUID(int=i) for i in range(4)]
    check_keys(connection, "psycopg:uuid", ids[1:], ids[0])
