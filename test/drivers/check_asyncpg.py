"""asyncpg against the server that the PG* variables name. A failed assertion fails the test."""

import asyncio
import uuid

import asyncpg


async def check_keys(connection, sql_type, present, absent):
    """asyncpg lets the server choose each parameter's type, so an uncast key is text."""
    one = connection.fetchval
    name = f"asyncpg:{sql_type}"
    first, *rest = present

    empty = await one("SELECT bf_create(100, 1e-9)")
    single = await one(f"SELECT $1::bloomfilter || $2::{sql_type}", empty, first)
    full = await one(f"SELECT bf_add_all($1, $2::{sql_type}[])", single, rest)
    assert full == await one("SELECT $1::bloomfilter::bytea", full)

    for key in present:
        assert await one(f"SELECT bf_contains($1, $2::{sql_type})", full, key) is True
        assert await one("SELECT bf_contains($1, $2)", full, str(key)) is True
        assert await one("SELECT $1::bloomfilter @> $2", full, str(key)) is True
        assert await one("SELECT $1::bloomfilter || $2", full, str(key)) == full
    assert await one("SELECT bf_contains($1, $2)", full, str(absent)) is False
    assert await one("SELECT bf_contains_each($1, $2)", full, [str(absent), str(first)]) == [
        False,
        True,
    ]

    assert await one("SELECT $1::bloomfilter[]", [empty, None, full]) == [empty, None, full]
    union = "SELECT bf_union_agg(f) FROM unnest($1::bloomfilter[]) AS f"
    assert await one(union, [single, full]) == full

    assert await one(f"SELECT bf.add($1, $2::{sql_type})", name, first) is True
    assert await one("SELECT bf.add($1, $2)", name, str(first)) is False
    assert await one(f"SELECT bf.madd($1, $2::{sql_type}[])", name, rest) == [True] * len(rest)
    assert await one("SELECT bf.mexists($1, $2)", name, [str(first), str(absent)]) == [True, False]


async def check_damaged_value(connection):
    value = await connection.fetchval("SELECT bf_create(100) || 'a'")
    try:
        await connection.fetchval("SELECT bf_contains($1, 'a')", value[:-1])
    except asyncpg.DataError:
        return
    raise AssertionError("a truncated filter was accepted")


async def main():
    connection = await asyncpg.connect()
    await connection.set_type_codec("bloomfilter", encoder=bytes, decoder=bytes, format="binary")
    await check_keys(connection, "text", ["https://é.example/", "", "it's \\ {a,b}"], "other")
    await check_keys(connection, "int8", [1, -70000, 2**40], 2)
    ids = [uuid.UUID(int=i) for i in range(4)]
    await check_keys(connection, "uuid", ids[1:], ids[0])
    await check_damaged_value(connection)
    await connection.close()


asyncio.run(main())
