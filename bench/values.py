"""Building and probing values, each beside a scan that only hashes the keys."""

from __future__ import annotations

import sys

import harness
from harness import ERROR_RATE, EXACT_JOIN, KEYS, Session, floor_query, heading, report

CAPACITIES = {"100 kB": 40_000, "0.5 MB": 200_000, "12 MB": KEYS, "250 MB": 101_000_000}
SINGLE_PROBES = 2000


def aggregate(size: str) -> str:
    return f"bf_agg(url, {CAPACITIES[size]}, {ERROR_RATE})"


def build_query(size: str) -> str:
    return f"SELECT {aggregate(size)} IS NULL FROM blacklist"


def stored(size: str) -> str:
    return f"(SELECT f FROM lists WHERE name = '{size}')"


def per_key(seconds: float) -> str:
    return f"{seconds / KEYS * 1e9:.0f} ns a key"


def set_up(session: Session) -> None:
    session.create_blacklist_and_visits()
    session.run("CREATE UNLOGGED TABLE lists (name text PRIMARY KEY, f bloomfilter)")
    for size, capacity in CAPACITIES.items():
        # Past the table's rows, cheap keys bring the filter to the fill that it has in use.
        keys = f"SELECT url FROM blacklist UNION ALL SELECT generate_series(1, {capacity})::text"
        session.run(
            f"INSERT INTO lists SELECT '{size}', {aggregate(size)} FROM ({keys} LIMIT {capacity}) k"
        )
    session.run("ANALYZE lists")


def against_floor(session: Session, size: str, target: float) -> None:
    times = session.best({"floor": floor_query("blacklist"), "filter": build_query(size)})
    note = f"{per_key(times['filter'])}, the floor {per_key(times['floor'])}"
    report(f"bf_agg, {size} / floor", times["filter"] / times["floor"], at_most=target, note=note)


def building(session: Session) -> None:
    heading("Building a filter from 5 million URLs")
    against_floor(session, "12 MB", 1.1)

    with_workers = "SET max_parallel_workers_per_gather = {}; {}".format
    times = session.best(
        {
            "floor, two": with_workers(1, floor_query("blacklist")),
            "two": with_workers(1, build_query("12 MB")),
            "floor, one": with_workers(0, floor_query("blacklist")),
            "one": with_workers(0, build_query("12 MB")),
        }
    )
    note = f"the floor gains {times['floor, one'] / times['floor, two']:.2f}x"
    report(
        "bf_agg, 12 MB: serial / one worker", times["one"] / times["two"], at_least=1.6, note=note
    )

    # Last, as taking and freeing this much memory can slow a virtual machine for a while.
    against_floor(session, "250 MB", 2)
    size_bytes = session.number(f"SELECT size_bytes FROM bf_info({stored('250 MB')})")
    # The filter must be full, or it would be stored as a much smaller list of its set bits.
    keys = f"(SELECT generate_series(1, {CAPACITIES['250 MB']})::text AS url) keys"
    store = f"INSERT INTO lists SELECT 'again', {aggregate('250 MB')} FROM {keys}"
    memory = harness.peak_memory(store, warm_up=build_query("12 MB"))
    report("bf_agg, 250 MB, stored: peak memory / filter", memory / size_bytes, at_most=2.1)


def probe_against_floor(session: Session, size: str, target: float) -> float:
    """Each size has its own floor, which freeing a larger filter would slow."""
    count = "SELECT count(*) FROM"
    queries = {
        "subquery": f"{count} visits WHERE bf_contains({stored(size)}, url)",
        "join": f"{count} lists JOIN visits ON bf_contains(f, url) WHERE name = '{size}'",
    }
    times = session.best({"floor": floor_query("visits")} | queries)
    for form in queries:
        note = f"{per_key(times[form])}, the floor {per_key(times['floor'])}"
        ratio = times[form] / times["floor"]
        report(f"bf_contains, {size}, by {form} / floor", ratio, at_most=target, note=note)
    return times["subquery"]


def probing(session: Session) -> None:
    heading("Probing a stored filter a row at a time (bloomfilter.lookahead = off)")
    session.run("SET bloomfilter.lookahead = off")
    targets = {"0.5 MB": 1.15, "12 MB": 2.5, "250 MB": 4}
    by_subquery = {size: probe_against_floor(session, size, targets[size]) for size in targets}

    session.run("SET work_mem = '1GB'")
    exact = session.best({"exact": EXACT_JOIN}, rounds=2)["exact"]
    session.run("RESET work_mem; RESET bloomfilter.lookahead")
    speed_up = exact / by_subquery["12 MB"]
    report("exact semi-join in memory / 12 MB filter", speed_up, at_least=4, note=per_key(exact))


def single_probes(session: Session) -> None:
    heading("One probe a statement")
    session.run(
        "CREATE FUNCTION pg_temp.probe(list text) RETURNS void LANGUAGE plpgsql AS $$ BEGIN"
        f" FOR i IN 1..{SINGLE_PROBES} LOOP"
        f" PERFORM bf_contains(f, {harness.url('i')}) FROM lists WHERE name = list;"
        " END LOOP; END $$"
    )
    times = session.best({size: f"SELECT pg_temp.probe('{size}')" for size in ("100 kB", "250 MB")})
    note = f"{times['250 MB'] / SINGLE_PROBES * 1e6:.1f} us"
    report("250 MB / 100 kB", times["250 MB"] / times["100 kB"], at_most=1.5, note=note)

    explain = (
        "EXPLAIN (ANALYZE, BUFFERS) SELECT bf_contains(f, '{}') FROM lists WHERE name = '250 MB'"
    )
    plans = (session.rows(explain.format(key)) for key in range(300))
    buffers = max(
        sum(int(count.split("=")[1]) for count in line.split() if "=" in count)
        for line in (next(row[0] for row in plan if "Buffers" in row[0]) for plan in plans)
    )
    report("buffers at 250 MB, the most of 300 keys", buffers, "", at_most=12)


def sizes(session: Session) -> None:
    heading("Size")
    for rate, target in (
        (0.5, 1.04),
        (0.01, 1.04),
        (1e-3, 1.04),
        (1e-4, 1.04),
        (1e-6, 1.06),
        (1e-9, 1.09),
    ):
        estimate = (
            f"SELECT 8 * size_bytes / textbook_bits, bits_per_key FROM bf_estimate({KEYS}, {rate})"
        )
        ratio, bits = map(float, session.rows(estimate)[0])
        report(f"at {rate:g} / textbook", ratio, at_most=target, note=f"{bits:.2f} bits a key")


def main() -> None:
    parts = {part.__name__: part for part in (building, probing, single_probes, sizes)}
    harness.configure_server()
    with Session() as session:
        set_up(session)
        for name in sys.argv[1:] or parts:
            parts[name](session)


if __name__ == "__main__":
    main()
