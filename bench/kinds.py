"""Counting and scalable filters, unions, and the aggregates that size themselves."""

from __future__ import annotations

import sys

import harness
from harness import ERROR_RATE, KEYS, Session, floor_query, heading, report

FIXED = f"bf_agg(url, {KEYS}, {ERROR_RATE})"
DISTINCT = f"bf_agg(url, {ERROR_RATE})"
COUNTING = f"bf_add_agg(bf_create_counting({KEYS}, {ERROR_RATE}), url)"
SCALABLE = f"bf_add_agg(bf_create_scalable(1000, {ERROR_RATE}), url)"
DAYS = 365
KEYS_IN_ONE_MB = 405_000


def build(aggregate: str, table: str = "urls") -> str:
    return f"SELECT {aggregate} IS NULL FROM {table}"


def store(session: Session, name: str, aggregate: str) -> float:
    """Keeps the filter in the table `filters`, and gives its size."""
    session.run(f"INSERT INTO filters SELECT '{name}', {aggregate} FROM urls")
    return session.number(f"SELECT (bf_info(f)).size_bytes FROM filters WHERE name = '{name}'")


def probe(name: str) -> str:
    filter_query = f"SELECT f FROM filters WHERE name = '{name}'"
    return f"SELECT count(*) FROM urls WHERE bf_contains(({filter_query}), url)"


def fixed_size(session: Session) -> float:
    return session.number(f"SELECT size_bytes FROM bf_estimate({KEYS}, {ERROR_RATE})")


def self_sizing(session: Session) -> None:
    heading("bf_agg without a capacity, on 5 million URLs")
    size = store(session, "distinct", DISTINCT)
    report("size / a filter made for the exact count", size / fixed_size(session), at_most=1.02)
    times = session.best({"fixed": build(FIXED), "distinct": build(DISTINCT)})
    report("time / bf_agg with a capacity", times["distinct"] / times["fixed"], at_most=2)
    # Just past a power of two, the array of hashes has been sorted with the largest scratch space.
    for work_mem, keys in (("4MB", KEYS), ("1GB", KEYS), ("1GB", 2**22 + 1)):
        query = build(DISTINCT, f"(SELECT url FROM urls LIMIT {keys}) u")
        memory = harness.peak_memory(
            f"SET work_mem = '{work_mem}'; {query}", warm_up=build("bf_agg(url, 10000000, 0.9)")
        )
        what = f"peak memory, {keys:,} distinct keys, work_mem = {work_mem}"
        report(what, memory / keys, "B/key", at_most=48)


def counting(session: Session) -> None:
    heading("A counting filter beside a fixed one")
    report(
        "size", store(session, "counting", COUNTING) / store(session, "fixed", FIXED), at_most=4.1
    )
    times = session.best({"fixed": build(FIXED), "counting": build(COUNTING)})
    report("time to add", times["counting"] / times["fixed"], at_most=2)
    times = session.best({name: probe(name) for name in ("fixed", "counting")})
    report("time to probe for members", times["counting"] / times["fixed"], at_most=2)


def growth(session: Session) -> None:
    heading("A scalable filter grown from 1,000 to 5 million keys")
    report("size / fixed", store(session, "scalable", SCALABLE) / fixed_size(session), at_most=3)

    heading("Time for 5 million rows / time for 500,000")
    session.create_urls("tenth", 0, KEYS // 10)
    aggregates = {
        "bf_agg with a capacity": FIXED,
        "bf_agg without one": DISTINCT,
        "bf_add_agg, counting": COUNTING,
        "bf_add_agg, scalable": SCALABLE,
    }
    queries = {name: build(aggregate, "{}") for name, aggregate in aggregates.items()}
    for name, query in ({"the floor": floor_query("{}")} | queries).items():
        times = session.best({table: query.format(table) for table in ("urls", "tenth")}, rounds=3)
        report(
            name, times["urls"] / times["tenth"], note=f"{times['urls'] / KEYS * 1e9:.0f} ns a key"
        )


def unions(session: Session) -> None:
    heading(f"{DAYS} stored filters of 1 MB")
    # A filter of few keys is stored as a short list, so only full ones take their whole megabyte.
    for table, keys in (("days", KEYS_IN_ONE_MB), ("quiet_days", 1000)):
        session.run(
            f"CREATE UNLOGGED TABLE {table} AS SELECT day, f || day AS f"
            f" FROM (SELECT bf_agg(-i, {KEYS_IN_ONE_MB}, {ERROR_RATE}) AS f"
            f" FROM generate_series(2, {keys}) i) shared, generate_series(1, {DAYS}) day"
        )
    # The server's get_byte() reads its argument whole, and does nothing more.
    fetch = "SELECT sum(pg_temp.first_byte(f, 0)) FROM days"
    session.run(
        "CREATE FUNCTION pg_temp.first_byte(bloomfilter, int) RETURNS int"
        " LANGUAGE internal STRICT AS 'byteaGetByte'"
    )
    for aggregate in ("bf_union_agg", "bf_intersect_agg"):
        query = build(f"{aggregate}(f)", "days")
        tenth = f"{query} WHERE day <= {DAYS // 10}"
        quiet = build(f"{aggregate}(f)", "quiet_days")
        times = session.best({"fetch": fetch, "all": query, "tenth": tenth, "quiet": quiet})
        note = f"ten times the filters take {times['all'] / times['tenth']:.1f}x"
        report(
            f"{aggregate} / fetching them", times["all"] / times["fetch"], at_most=1.3, note=note
        )
        report(f"{aggregate}, 1,000 keys in each / full", times["quiet"] / times["all"])


def groups(session: Session) -> None:
    heading("Hash aggregation: time for 160,000 groups / time for 40,000")
    session.run("SET work_mem = '256MB'; SET enable_sort = off")
    for aggregate in (
        "bf_agg(g, 10, 0.01)",
        "bf_agg(g)",
        "bf_add_agg(bf_create(10, 0.01), g)",
        "bf_union_agg(bf_create(10, 0.01) || g)",
        "bf_intersect_agg(bf_create(10, 0.01) || g)",
    ):
        grouped = f"SELECT {aggregate} f FROM generate_series(1, {{}}) g GROUP BY g"
        query = f"SELECT count(f) FROM ({grouped}) groups"
        times = session.best({"few": query.format(40_000), "many": query.format(160_000)})
        note = f"{times['many'] / 160_000 * 1e6:.1f} us a group"
        report(aggregate, times["many"] / times["few"], at_most=6, note=note)
    session.run("RESET work_mem; RESET enable_sort")


def unvarying(session: Session) -> None:
    heading("bf_add_agg of 500,000 keys to a 1 MB filter / the same with a constant")
    built = f"SELECT bf_agg(1, {KEYS_IN_ONE_MB * 2}, 0.01) AS f"
    constant = f"bf_add_agg(bf_create({KEYS_IN_ONE_MB * 2}, 0.01) || 1, i)"
    keys = "generate_series(1, 500000) i"
    window = f"SELECT {constant} OVER () IS NULL, bf_add_agg({{}}, i) OVER () IS NULL FROM {keys}"
    small = "bf_create_scalable(1000000, 0.5)"
    times = session.best(
        {
            "constant": build(constant, keys),
            "a subquery": build(f"bf_add_agg(({built}), i)", keys),
            "a one-row subquery in a join": build("bf_add_agg(f, i)", f"({built}) b, {keys}"),
            "the same on the inner side": build(
                "bf_add_agg(f, i)", f"{keys} LEFT JOIN ({built}) b ON true"
            ),
            "window": window.format(small) + " LIMIT 1",
            "mixed": window.format(f"CASE WHEN i > 0 THEN {small} END") + " LIMIT 1",
        }
    )
    mixed = times.pop("mixed") / times.pop("window")
    floor = times.pop("constant")
    for name, seconds in times.items():
        report(name, seconds / floor, at_most=2)
    report("in a window, beside a call whose filter could vary", mixed, at_most=2)


def cardinality(session: Session) -> None:
    heading("bf_cardinality, from 100,000 keys to the capacity of 5 million")
    counts = (100_000, 300_000, 1_000_000, 3_000_000, KEYS)
    query = f"SELECT bf_cardinality({FIXED}) FROM (SELECT url FROM urls LIMIT {{}}) u"
    error = max(abs(session.number(query.format(keys)) / keys - 1) for keys in counts)
    report("largest error", 100 * error, "%", at_most=1)


def main() -> None:
    in_order = (self_sizing, counting, growth, unions, groups, unvarying, cardinality)
    parts = {part.__name__: part for part in in_order}
    harness.configure_server()
    with Session() as session:
        session.create_urls("urls", 0)
        session.run("CREATE UNLOGGED TABLE filters (name text, f bloomfilter)")
        for name in sys.argv[1:] or parts:
            parts[name](session)


if __name__ == "__main__":
    main()
