"""Filters that hold few keys: their size, and the cost of building, uniting and probing them.

Times are the CPU time of the backend.
"""

from __future__ import annotations

import json
from pathlib import Path

import harness
from harness import Session, heading, report

GROUPS = 100_000
GROUP_KEYS = 20
AGGREGATE = "bf_agg(key, 1000000, 0.001)"


def cpu_seconds(session: Session, query: str) -> float:
    """The backend's time on a CPU, which other work on the machine disturbs less than the clock."""
    statistics = Path(f"/proc/{session.value('SELECT pg_backend_pid()')}/schedstat")
    before = int(statistics.read_text().split()[0])
    session.run(query)
    return (int(statistics.read_text().split()[0]) - before) / 1e9


def best(session: Session, queries: dict[str, str], rounds: int = 3) -> dict[str, float]:
    return harness.best_of(queries, lambda query: cpu_seconds(session, query), rounds)


def buffers(session: Session, query: str) -> float:
    lines = session.rows(f"EXPLAIN (ANALYZE, BUFFERS, FORMAT json) {query}")
    plan = json.loads("".join(line[0] for line in lines))[0]["Plan"]
    return float(plan["Shared Hit Blocks"] + plan["Shared Read Blocks"])


def sizes(session: Session) -> None:
    heading("Size of a fixed filter at 0.001: the worst of 5 capacities and up to 7 key counts")
    session.run(
        "CREATE TABLE sizes AS SELECT n, bf_add_all(bf_create(capacity, 0.001),"
        " ARRAY(SELECT generate_series(1, n))) AS f"
        " FROM unnest('{10, 1000, 100000, 10000000, 280000000}'::int[]) capacity,"
        " unnest('{0, 1, 3, 10, 100, 1000, 100000}'::int[]) n WHERE n <= capacity"
    )

    def worst(ratio: str) -> float:
        return session.number(f"SELECT max(1.0 * {ratio}) FROM sizes")

    allowed = "(48 + 16 * n)"
    report("stored / (48 bytes + 16 a key)", worst(f"pg_column_size(f) / {allowed}"), at_most=1)
    # COPY doubles the backslash, and ends the line.
    dumped = worst(f"(length(f::text) + 2) / {allowed}")
    report("dumped / (48 bytes + 16 a key)", dumped, at_most=2.2)


def grouping(aggregate: str, groups: int = GROUPS) -> str:
    return (
        f"SELECT sum(pg_column_size(f)) FROM"
        f" (SELECT {aggregate} AS f FROM events WHERE owner < {groups} GROUP BY owner) groups"
    )


def groups(session: Session) -> None:
    heading("100,000 groups of 20 keys, with a capacity of a million")
    session.run(
        f"CREATE UNLOGGED TABLE events AS SELECT i % {GROUPS} AS owner, i::bigint AS key"
        f" FROM generate_series(1, {GROUPS * GROUP_KEYS}) i"
    )
    session.run("VACUUM (FREEZE, ANALYZE) events")
    times = best(session, {"array": grouping("array_agg(key)"), "filter": grouping(AGGREGATE)}, 2)
    note = f"{times['filter']:.2f} s, array_agg {times['array']:.2f} s"
    report("bf_agg / array_agg", times["filter"] / times["array"], at_most=3, note=note)

    all_at_once = "SET enable_sort = off; SET work_mem = '2GB'; " + grouping(AGGREGATE, 10_000)
    memory = harness.peak_memory(all_at_once, warm_up="SELECT bf_create(1), count(*) FROM events")
    report("memory for each key, 10,000 groups held at once", memory / 10_000 / GROUP_KEYS, "B")

    session.run(f"CREATE TABLE filters AS SELECT owner, {AGGREGATE} AS f FROM events GROUP BY 1")
    session.run("ALTER TABLE filters ADD PRIMARY KEY (owner)")
    session.run("VACUUM (FREEZE, ANALYZE) filters")
    session.run("SET bloomfilter.allow_overfull = on")
    times = best(
        session,
        {
            "union": "SELECT pg_column_size(bf_union_agg(f)) FROM filters",
            "read": "SELECT sum(length(f::bytea)) FROM filters",
            "scan": "SELECT sum(pg_column_size(f)) FROM filters",
        },
    )
    session.run("RESET bloomfilter.allow_overfull")
    note = f"{times['union'] * 1e3:.0f} ms"
    report(
        "bf_union_agg / reading their bytes", times["union"] / times["read"], at_most=3, note=note
    )
    report("bf_union_agg / a scan that reads only their sizes", times["union"] / times["scan"])


def upserts(session: Session) -> None:
    count = 2000
    upsert = (
        f"INSERT INTO filters SELECT i * {GROUPS // count} - 1, bf_create(1000000, 0.001) || -i"
        f" FROM generate_series(1, {count}) i"
        " ON CONFLICT (owner) DO UPDATE SET f = filters.f | excluded.f"
    )
    # No checkpoint has passed since the table was written, so this logs no page images.
    start = session.value("SELECT pg_current_wal_insert_lsn()")
    session.run(upsert)
    logged = session.number(f"SELECT pg_current_wal_insert_lsn() - '{start}'")
    report("WAL for an upsert of one key", logged / count, "B", at_most=1000)


def probes(session: Session) -> None:
    heading("Buffers that a probe reads")
    session.run(
        "CREATE UNLOGGED TABLE files AS SELECT bf_add(f, -i) AS f FROM generate_series(1, 10000) i,"
        " (SELECT bf_agg(i, 2200, 0.001) AS f FROM generate_series(1, 2000) i) full_filter"
    )
    query = "SELECT count(*) FROM files WHERE f @> 0"
    report("10,000 stored filters of 4 kB", buffers(session, query) / 10000, "a row", at_most=4)

    for keys in (1000, 100_000, 3_000_000):
        session.run(
            f"CREATE UNLOGGED TABLE list_{keys} AS SELECT bf_agg(i, 100000000, 0.001) AS f"
            f" FROM (SELECT generate_series(1, {keys}) i) keys"
        )
        counts = [buffers(session, f"SELECT f @> {key} FROM list_{keys}") for key in range(201)]
        what = f"one stored list of {keys:,} keys, the worst of 200 probes"
        report(what, max(counts[1:]), "", at_most=12)


def main() -> None:
    harness.configure_server()
    with Session() as session:
        sizes(session)
        groups(session)
        upserts(session)
        probes(session)


if __name__ == "__main__":
    main()
