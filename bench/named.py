"""Named filters under pgbench, beside a table."""

from __future__ import annotations

import re
import subprocess
import time

from harness import (
    ERROR_RATE,
    KEYS,
    Session,
    best_of,
    configure_server,
    heading,
    report,
    url,
)

BATCH = 1000
BATCHES = KEYS // BATCH
STATEMENTS = 20_000
TTL_SECONDS = 4
EXPIRING_CAPACITY = 200_000
NEXT_BATCH = "\\set n :n + 1\n"


def pgbench(script: str, transactions: int) -> float:
    """Seconds a transaction, for one client with prepared statements."""
    options = ["-n", "-M", "prepared", "-D", "n=0", "-t", str(transactions), "-f", "-"]
    # pgbench overruns a buffer if a script's last word is a variable.
    output = subprocess.run(
        ["pgbench", *options], input=f"{script};\n", text=True, check=True, stdout=subprocess.PIPE
    ).stdout
    return 1 / float(re.findall(r"tps = ([\d.]+)", output)[-1])


def per_key(statement: str) -> float:
    """Seconds a key, when the statement is run on every batch."""
    return pgbench(f"{NEXT_BATCH}{statement} FROM batches WHERE id = :n", BATCHES) / BATCH


def create_batches(session: Session) -> None:
    """The URLs in a shuffled order, as a crawler meets them."""
    session.run("CREATE UNLOGGED TABLE batches (id int PRIMARY KEY, urls text[])")
    session.run("ALTER TABLE batches ALTER urls SET STORAGE external")
    shuffled = url(f"(id * {BATCH}::bigint + i) * 2654435761 % {KEYS}")
    session.run(
        f"INSERT INTO batches SELECT id, ARRAY(SELECT {shuffled}"
        f" FROM generate_series(1, {BATCH}) i) FROM generate_series(1, {BATCHES}) id"
    )
    session.run("ANALYZE batches")


def measure_adds(session: Session) -> None:
    def fill(name: str) -> float:
        options = f"transactional => {name != 'plain'}, unlogged => {name == 'unlogged'}"
        session.run(f"SELECT bf.drop('{name}')")
        session.run(f"SELECT bf.create('{name}', {KEYS}, {ERROR_RATE}, {options})")
        return per_key(f"SELECT bf.madd('{name}', urls)")

    seconds = best_of({"default": "seen", "plain": "plain", "unlogged": "unlogged"}, fill, rounds=2)
    seconds["known keys"] = per_key("SELECT bf.madd('seen', urls)")
    session.run("CREATE TABLE seen_table (url text PRIMARY KEY)")
    insert = "INSERT INTO seen_table SELECT unnest(urls) FROM batches WHERE id = :n"
    table = pgbench(f"{NEXT_BATCH}{insert} ON CONFLICT DO NOTHING", BATCHES) / BATCH
    sizes = [session.size_of(name) for name in ("seen", "seen_table")]
    session.run("DROP TABLE seen_table")

    report("INSERT ... ON CONFLICT DO NOTHING, a key", table * 1e6, "us")
    for name, figure in seconds.items():
        report(f"bf.madd, {name}, a key", figure * 1e6, "us")
    report("bf.madd against the table", table / seconds["default"], at_least=5)
    note = f"{sizes[0] / 1e6:.1f} MB without VACUUM, and {sizes[1] / 1e6:.0f} MB"
    report(
        "Size of the table and its index against it", sizes[1] / sizes[0], at_least=50, note=note
    )


def measure_single_adds(session: Session) -> None:
    def fill(statement: str) -> float:
        session.run(f"SELECT bf.drop('single'), bf.create('single', {KEYS}, {ERROR_RATE})")
        session.run("TRUNCATE single_table")
        return pgbench(f"{NEXT_BATCH}{statement}", STATEMENTS // 4)

    session.run("CREATE TABLE single_table (url text PRIMARY KEY)")
    key = url(f":n::bigint * 2654435761 % {KEYS}")
    statements = {
        "filter": f"SELECT bf.add('single', {key})",
        "table": f"INSERT INTO single_table VALUES ({key}) ON CONFLICT DO NOTHING",
    }
    seconds = best_of(statements, fill)
    ratio = seconds["filter"] / seconds["table"]
    note = f"{seconds['filter'] * 1e6:.0f} us"
    report("One bf.add in each transaction, against the table", ratio, at_most=1, note=note)
    session.run("SELECT bf.add('smallest', 1)")
    report("The smallest filter, with a key", session.size_of("smallest") / 1024, "kB", at_most=40)


def measure_probes(session: Session) -> None:
    key = f"\\set i random(0, {2 * KEYS})\n"
    scripts = {"floor": f"{key}SELECT 1", "exists": f"{key}SELECT bf.exists('seen', {url(':i')})"}
    statement = best_of(scripts, lambda script: pgbench(script, STATEMENTS))
    note = f"{statement['exists'] * 1e6:.1f} us"
    ratio = statement["floor"] / statement["exists"]
    report("bf.exists, prepared, against the rate of SELECT 1", ratio, at_least=0.8, note=note)

    session.create_urls("probes", KEYS // 2)
    session.run("CREATE TABLE stored AS SELECT bf.get('seen') f")
    session.run("SET bloomfilter.lookahead = off")
    count = "SELECT count(*) FROM probes WHERE"
    scan = session.best(
        {
            "value": f"{count} bf_contains((SELECT f FROM stored), url)",
            "named": f"{count} bf.exists('seen', url)",
        },
        rounds=3,
    )
    note = f"{scan['named'] / KEYS * 1e9:.0f} ns a row"
    ratio = scan["named"] / scan["value"]
    report("bf.exists in a scan, against a row-at-a-time bf_contains", ratio, at_most=2, note=note)

    seconds = per_key("SELECT bf.mexists('seen', urls)")
    report("bf.mexists, a key", seconds * 1e6, "us")


def measure_wal(session: Session) -> None:
    """The most that one add and its commit write, once its page has had its image."""
    for capacity in (1000, KEYS, 100 * KEYS):
        session.run(f"SELECT bf.reserve('wal', {ERROR_RATE}, {capacity})")
        session.run("SELECT bf.add('wal', -1)")
        sizes = []
        for key in range(10_000):
            before = session.value("SELECT pg_current_wal_insert_lsn()")
            session.run(f"SELECT bf.add('wal', {key})")
            size = session.number(f"SELECT pg_current_wal_insert_lsn() - '{before}'")
            if size < 1000:
                sizes.append(size)
            if len(sizes) == 20:
                break
        report(f"WAL for one add, capacity {capacity:,}", max(sizes), "bytes", at_most=300)
        session.run("SELECT bf.drop('wal')")


def measure_growth(session: Session) -> None:
    """Small layers that never get larger are the worst case for a large batch."""

    def fill(query: str) -> float:
        session.run("SELECT bf.drop('thin')")
        # A transactional filter would add its layers only later, when it folds the keys.
        session.run("SELECT bf.create('thin', 100, 0.01, expansion => 1, transactional => false)")
        return session.seconds(query)

    add = (
        "SELECT count(bf.madd('thin', ARRAY(SELECT generate_series(i, i + {0} - 1))))"
        " FROM generate_series(1, 50000, {0}) i"
    ).format
    times = best_of({"one": add(50_000), "many": add(100)}, fill)
    ratio = times["one"] / times["many"]
    report("One bf.madd that adds 500 layers, against 500 calls", ratio, at_most=2)


def measure_expiry(session: Session) -> None:
    heading(f"Expiring: {EXPIRING_CAPACITY:,} keys in each ttl of {TTL_SECONDS} s, for three turns")
    size = f"{EXPIRING_CAPACITY}, {ERROR_RATE}"
    session.run(f"SELECT bf.create('recent', {size}, ttl => '{TTL_SECONDS} s')")
    session.run(f"SELECT bf.create('peer', {size}, nonscaling => true)")
    start = time.perf_counter()
    for first in range(0, 3 * EXPIRING_CAPACITY, BATCH):
        time.sleep(max(0, start + first / EXPIRING_CAPACITY * TTL_SECONDS - time.perf_counter()))
        keys = f"ARRAY(SELECT generate_series({first}, {first + BATCH - 1}))"
        session.run(f"SELECT FROM bf.madd('recent', {keys})")
    probe = "EXPLAIN (ANALYZE, BUFFERS) SELECT bf.exists('recent', -1)"
    plan = [session.rows(probe) for _ in range(2)][-1]
    buffers = next(int(row[0].split("hit=")[1]) for row in plan if "Buffers" in row[0])
    ratio = session.size_of("recent") / session.size_of("peer")
    report("Size against a non-scaling filter", ratio, at_most=2)
    report("Buffers for a probe of an absent key", buffers, "", at_most=7)


def main() -> None:
    configure_server()
    heading(f"Named filters: {KEYS:,} URLs at {ERROR_RATE:g}, batches of {BATCH:,}, one client")
    with Session() as session:
        create_batches(session)
        measure_adds(session)
        measure_single_adds(session)
        measure_probes(session)
        measure_wal(session)
        measure_growth(session)
        measure_expiry(session)


if __name__ == "__main__":
    main()
