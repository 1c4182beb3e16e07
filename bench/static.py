"""Static filters, each figure beside a fixed filter's. The part `rates` measures their error rates.

Arguments may name some of the steps in main(), to run only those.
"""

from __future__ import annotations

import json
import math
import sys

import harness
from harness import ERROR_RATE, KEYS, Session, floor_query, heading, report

AGGREGATES = {"fixed": "bf_agg", "static": "bf_static_agg"}

# A static filter of 100 MB holds half as many keys again as a fixed one.
CORE_KEYS = {
    "both filters of 100 MB": (40_400_000, 59_400_000),
    "100,000 keys in each, in the CPU's cache": (100_000, 100_000),
}


def sizes(session: Session) -> None:
    heading("Bits a key above log2(1/p)")
    # Four rates to each power of 2, because the waste is largest between two of them.
    many = [2 ** (-step / 4) for step in range(4, 120)] + [1e-9]
    for keys, rates in ((100_000, many), (KEYS, [0.5, 1e-2, 1e-4, 1e-6, 1.34e-9, 1e-9])):
        excess = {
            rate: math.log2(rate)
            + session.number(
                f"SELECT length(bf_static_agg(i, {rate})::bytea) * 8.0 / {keys}"
                f" FROM (SELECT generate_series(1, {keys}) i) numbers"
            )
            for rate in rates
        }
        worst = max(excess, key=lambda rate: excess[rate])
        what = f"{keys:,} keys, the worst of {len(rates)} rates from 0.5 to 1e-9"
        note = f"at p = {worst:.3g}; the best is {min(excess.values()):.3f}"
        report(what, excess[worst], "bits", at_most=0.25, note=note)


def build_query(kind: str) -> str:
    return f"SELECT {AGGREGATES[kind]}(url, {ERROR_RATE}) IS NULL FROM blacklist"


def building(session: Session) -> None:
    queries = {kind: build_query(kind) for kind in AGGREGATES} | {"floor": floor_query("blacklist")}
    for memory in ("4MB", "1GB"):
        heading(f"Building from 5 million URLs, with work_mem = {memory}")
        session.run(f"SET work_mem = '{memory}'")
        times = session.best(
            {
                f"{name} {workers}": f"SET max_parallel_workers_per_gather = {workers}; {query}"
                for workers in (1, 0)
                for name, query in queries.items()
            }
        )
        note = ", ".join(f"{name} {times[f'{name} 0'] / KEYS * 1e9:.0f} ns" for name in queries)
        ratio = times["static 0"] / times["fixed 0"]
        report("bf_static_agg / bf_agg", ratio, at_most=1.8, note=note)
        note = f"the floor gains {times['floor 0'] / times['floor 1']:.2f}x"
        for kind, aggregate in AGGREGATES.items():
            gain = times[f"{kind} 0"] / times[f"{kind} 1"]
            report(f"{aggregate}: serial / one worker", gain, at_least=1.4, note=note)
    session.run("RESET work_mem")


def most_buffers(session: Session, query: str) -> float:
    """Over 1,000 keys. The first statement also reads the catalogs, so it is left out."""
    counts = []
    for key in range(1001):
        lines = session.rows(f"EXPLAIN (ANALYZE, BUFFERS, FORMAT json) {query.format(key)}")
        plan = json.loads("".join(line[0] for line in lines))[0]["Plan"]
        counts.append(plan["Shared Hit Blocks"] + plan["Shared Read Blocks"])
    return float(max(counts[1:]))


def probing(session: Session) -> None:
    heading("Probing a stored filter of 5 million URLs")
    for kind, aggregate in AGGREGATES.items():
        session.run(
            f"CREATE UNLOGGED TABLE {kind} AS"
            f" SELECT {aggregate}(url, {ERROR_RATE}) AS f FROM blacklist"
        )
    for what, table in (("1% of the rows", "visits"), ("every row", "blacklist")):
        times = session.best(
            {
                kind: f"SELECT count(*) FROM {table} WHERE (SELECT f FROM {kind}) @> url"
                for kind in AGGREGATES
            }
        )
        note = f"{times['static'] / KEYS * 1e9:.0f} ns a row"
        ratio = times["static"] / times["fixed"]
        report(f"fast scan that finds {what}: static / fixed", ratio, at_most=1.5, note=note)

    session.run(
        "CREATE UNLOGGED TABLE large AS SELECT bf_static_agg(i::text, 1e-18) AS f"
        " FROM (SELECT generate_series(1, 14000000) i) numbers"
    )
    for table in ("static", "large"):
        size = session.number(f"SELECT pg_column_size(f) / 1e6 FROM {table}")
        buffers = most_buffers(session, f"SELECT f @> '{{}}'::text FROM {table}")
        report(f"one probe of {size:.0f} MB, the worst of 1,000", buffers, "buffers", at_most=16)


def core(_: Session) -> None:
    for name, counts in CORE_KEYS.items():
        heading(f"The core alone, batched 8-byte keys at 1e-4, {name}")
        rows = harness.run_core_program("static_speed", *map(str, counts))
        for column, keys in ((3, "members"), (4, "absent keys")):
            times = {(row[0], row[1]): float(row[column]) for row in rows}
            vector = times["static", "vector"]
            report(
                f"{keys}: static / fixed",
                vector / times["fixed", "vector"],
                at_most=1.2 if "100 MB" in name else None,
                note=f"{vector:.0f} ns a key, {times['static', 'scalar']:.0f} without AVX2",
            )


def main() -> None:
    steps = {step.__name__: step for step in (sizes, building, probing, core)}
    chosen = sys.argv[1:] or list(steps)
    harness.configure_server()
    with Session() as session:
        if {"building", "probing"} & set(chosen):
            session.create_blacklist_and_visits()
        for name in chosen:
            steps[name](session)


if __name__ == "__main__":
    main()
