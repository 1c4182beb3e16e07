"""Checks a table against a filter, with the look-ahead scan and without it."""

from __future__ import annotations

from harness import (
    ERROR_RATE,
    EXACT_JOIN,
    KEYS,
    Session,
    best_of,
    configure_server,
    floor_query,
    heading,
    report,
    url,
)

SMALL_KEYS = 200_000
LARGE_KEYS = 100_000_000
SHORT_TABLE_REPEATS = 200

ON = "SET bloomfilter.lookahead = on; "
OFF = "SET bloomfilter.lookahead = off; "
FLOOR = floor_query("visits")


def stored(name: str) -> str:
    return f"(SELECT f FROM lists WHERE name = '{name}')"


def check(name: str, table: str = "visits", prefix: str = "") -> str:
    return f"SELECT count(*) FROM {table} WHERE {prefix} bf_contains({stored(name)}, url)"


def prepare(session: Session) -> None:
    session.create_blacklist_and_visits()
    session.create_urls("few_visits", KEYS, 100)
    session.run("CREATE UNLOGGED TABLE lists (name text, f bloomfilter)")
    sources = {
        "tiny": (100, "few_visits"),
        "small": (SMALL_KEYS, f"(SELECT url FROM blacklist LIMIT {SMALL_KEYS}) keys"),
        "medium": (KEYS, "blacklist"),
        "large": (LARGE_KEYS, f"(SELECT generate_series(1, {LARGE_KEYS})::text AS url) keys"),
    }
    for name, (capacity, source) in sources.items():
        session.run(
            f"INSERT INTO lists SELECT '{name}', bf_agg(url, {capacity}, {ERROR_RATE})"
            f" FROM {source}"
        )
    session.run("ANALYZE lists")


def compare(session: Session, query: str, **others: str) -> dict[str, float]:
    """Times the query both ways, once it is known to use the node and to give one answer."""
    if "BloomFilterScan" not in str(session.rows(f"{ON} EXPLAIN {query}")):
        raise RuntimeError(f"no look-ahead scan in: {query}")
    if session.rows(ON + query) != session.rows(OFF + query):
        raise RuntimeError(f"two answers to: {query}")
    return session.best({"on": ON + query, "off": OFF + query, **others})


def per_row(times: dict[str, float], *names: str) -> str:
    return ", ".join(f"{name} {times[name] / KEYS * 1e9:.0f}" for name in names) + " ns a row"


def medium_filter(session: Session) -> None:
    times = compare(session, check("medium"), floor=FLOOR)
    on = times["on"]
    report(
        "12 MB: against the floor",
        on / times["floor"],
        at_most=1.4,
        note=per_row(times, "on", "floor"),
    )
    report("12 MB: faster than off", times["off"] / on, at_least=2, note=per_row(times, "off"))

    memories = {
        size: f"SET work_mem = '{size}'; {EXACT_JOIN}; RESET work_mem" for size in ("4MB", "1GB")
    }
    joins = session.best(memories, rounds=2)
    report(
        "12 MB: faster than the exact semi-join, at its best work_mem",
        min(joins.values()) / on,
        at_least=8,
        note=per_row(joins, *memories),
    )


def other_shapes(session: Session) -> None:
    shapes = {
        "NOT, which keeps 99% of the rows": check("medium", prefix="NOT"),
        "every row a member": check("medium", "blacklist"),
        "after a clause that keeps 1% of the rows": check(
            "medium", prefix=f'url < ({url(str(KEYS))}) COLLATE "C" AND'
        ),
    }
    for name, query in shapes.items():
        times = compare(session, query)
        report(
            f"12 MB, {name}: faster", times["off"] / times["on"], note=per_row(times, "on", "off")
        )


def large_filter(session: Session) -> None:
    # Enough keys in one call to load the filter, and few enough to take no time beside that.
    keys = "ARRAY(SELECT generate_series(1, 50000)::text)"
    load = f"SELECT bf_contains_any({stored('large')}, {keys})"
    times = compare(session, check("large"), floor=FLOOR, load=load)
    report(
        "250 MB: less one load, against the floor",
        (times["on"] - times["load"]) / times["floor"],
        at_most=1.6,
        note=per_row(times, "on", "load", "floor"),
    )
    report("250 MB: faster than off", times["off"] / times["on"], note=per_row(times, "off"))


def small_filter(session: Session) -> None:
    times = compare(session, check("small"))
    report(
        "0.5 MB: against off",
        times["on"] / times["off"],
        at_most=1.05,
        note=per_row(times, "on", "off"),
    )


def repeated_ratio(session: Session, statement: str) -> tuple[float, str]:
    """On against off for a short statement, planned anew each time inside the server."""
    loop = (
        f"DO $do$ BEGIN FOR i IN 1..{SHORT_TABLE_REPEATS} LOOP"
        f" EXECUTE $query${statement}$query$; END LOOP; END $do$"
    )
    times = best_of({"on": ON + loop, "off": OFF + loop}, session.seconds, rounds=25)
    note = ", ".join(
        f"{name} {time / SHORT_TABLE_REPEATS * 1e6:.1f}" for name, time in times.items()
    )
    return times["on"] / times["off"], f"{note} us"


def short_statements(session: Session) -> None:
    for name, size in (("medium", "12 MB"), ("tiny", "100-key")):
        ratio, note = repeated_ratio(session, check(name, "few_visits"))
        report(f"100 rows, {size} filter: against off", ratio, at_most=1.05, note=note)
    join = "EXPLAIN SELECT * FROM visits JOIN blacklist USING (url) WHERE length(visits.url) > 5"
    ratio, note = repeated_ratio(session, join)
    report("Planning a join without a filter: against off", ratio, at_most=1.05, note=note)


def one_worker(session: Session, scan: str) -> None:
    workers = "SET max_parallel_workers_per_gather = {}; {}"
    queries = {"scan": ON + scan, "floor": FLOOR}
    times = session.best(
        {
            f"{name} {n}": workers.format(n, query)
            for name, query in queries.items()
            for n in (1, 0)
        },
        rounds=9,
    )
    report(
        "12 MB, one worker beside the leader: faster than serial",
        times["scan 0"] / times["scan 1"],
        at_least=1.6,
        note=f"the floor gains {times['floor 0'] / times['floor 1']:.2f}x",
    )


def main() -> None:
    configure_server()
    heading(f"Checking {KEYS:,} URLs against a stored filter")
    with Session() as session:
        prepare(session)
        medium_filter(session)
        other_shapes(session)
        large_filter(session)
        small_filter(session)
        short_statements(session)
        one_worker(session, check("medium"))


if __name__ == "__main__":
    main()
