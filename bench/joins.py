"""Unchanged joins that use a bf_keys index, against PostgreSQL's own plans."""

from __future__ import annotations

import os
import re
import subprocess
import time

from harness import KEYS, Session, best_of, heading, report, restart_server, url

# PostgreSQL's plans take seconds each, which makes few rounds steady enough.
ROUNDS = int(os.environ.get("ROUNDS", 2))

ON = "SET bloomfilter.join_filters = on;"
OFF = "SET bloomfilter.join_filters = off;"
JOINS = {
    "Semi": "SELECT count(*) FROM visits WHERE url IN (SELECT url FROM bad_urls)",
    "Inner": "SELECT count(*) FROM visits JOIN bad_urls USING (url)",
    "Anti": "SELECT count(*) FROM visits v"
    " WHERE NOT EXISTS (SELECT FROM bad_urls b WHERE b.url = v.url)",
    "Left": "SELECT count(*), count(b.url) FROM visits v LEFT JOIN bad_urls b USING (url)",
}
TARGETS = {"Semi": 5, "Inner": 5, "Anti": 4, "Left": 3}

# What to turn off, so that PostgreSQL must use each of its other methods.
OTHER_METHODS = [("hashjoin", "nestloop"), ("hashjoin", "mergejoin")]


def create_list(session: Session) -> None:
    """The listed URLs have the even numbers."""
    session.run(
        f"CREATE UNLOGGED TABLE bad_urls AS SELECT {url('2 * i')} AS url"
        f" FROM (SELECT generate_series(0::bigint, {KEYS - 1}) i) numbers;"
        "SET maintenance_work_mem = '1GB';"
        "ALTER TABLE bad_urls ADD PRIMARY KEY (url);"
        "CREATE INDEX ON bad_urls USING bf_keys (url);"
        "CREATE UNLOGGED TABLE visits (url text);"
        "CREATE EXTENSION pg_prewarm;"
        "VACUUM (FREEZE, ANALYZE) bad_urls"
    )


def add_visits(session: Session, percent: float, first: int, end: int) -> None:
    """Visits come in no order, and those that are not listed lie between the listed URLs."""
    is_other = f"(hashint8(i) & 1023 >= {percent * 10.24})::int"
    session.run(
        f"INSERT INTO visits SELECT {url(f'2 * (i * 2654435761 % {KEYS}) + {is_other}')}"
        f" FROM (SELECT generate_series({first}::bigint, {end - 1}) i) numbers"
    )


def replace_visits(session: Session, percent: float, count: int = KEYS) -> None:
    session.run("TRUNCATE visits")
    add_visits(session, percent, 0, count)
    session.run("VACUUM (FREEZE, ANALYZE) visits")


def restart_with(**settings: str) -> None:
    """Autovacuum stays off, because it would disturb the timing and renew the statistics."""
    with Session() as session:
        session.run("ALTER SYSTEM RESET ALL")
        for name, setting in {"autovacuum": "off", **settings}.items():
            session.run(f"ALTER SYSTEM SET {name} = '{setting}'")
    restart_server()


def time_both(session: Session, query: str, rounds: int) -> dict[str, float]:
    """The shortest times with the setting on and off. The results must be equal."""
    results = set()

    def measure(statements: str) -> float:
        start = time.perf_counter()
        results.add(str(session.rows(statements)))
        return time.perf_counter() - start

    seconds = best_of({"on": ON + query, "off": OFF + query}, measure, rounds)
    assert len(results) == 1, f"{query} gave {results}"
    return seconds


def best_own_time(query: str, chosen: float) -> float:
    """Tries the methods that PostgreSQL did not choose, for as long as they could still win."""
    best = chosen
    for methods in OTHER_METHODS:
        options = [f"-c enable_{method}=off" for method in methods]
        options += ["-c bloomfilter.join_filters=off", f"-c statement_timeout={best * 1000:.0f}"]
        run = subprocess.run(
            ["psql", "-Xq", "-c", "\\timing", "-c", query],
            env=os.environ | {"PGOPTIONS": " ".join(options), "LC_ALL": "C"},
            capture_output=True,
            text=True,
        )
        if "statement timeout" not in run.stderr:
            run.check_returncode()
            best = min(best, float(re.findall(r"Time: ([\d.]+) ms", run.stdout)[0]) / 1000)
    return best


def both_times(ours: float, own: float) -> str:
    return f"{ours:.2f} s and {own:.2f} s"


def measure_targets(session: Session) -> None:
    for name, query in JOINS.items():
        seconds = time_both(session, query, ROUNDS)
        own = best_own_time(query, seconds["off"])
        what = f"{name} join, 1% match, against PostgreSQL's best plan"
        note = both_times(seconds["on"], own)
        report(what, own / seconds["on"], at_least=TARGETS[name], note=note)


def measure_planning(session: Session) -> None:
    def planning_ms(setting: str) -> float:
        plan = session.rows(f"{setting} EXPLAIN (SUMMARY) {JOINS['Inner']}")
        return next(float(line.split()[2]) for (line,) in plan if line.startswith("Planning Time"))

    ms = best_of({"on": ON, "off": OFF}, planning_ms, 200)
    report(
        "What the index adds to planning the inner join", ms["on"] - ms["off"], "ms", at_most=0.2
    )


def measure_gains(title: str, **settings: str) -> None:
    restart_with(**settings)
    with Session() as session:
        # This reads everything once, so that it is in shared buffers if it fits.
        session.run("SELECT pg_prewarm(oid) FROM pg_class WHERE relname ~ '^(bad_urls|visits)'")
        for name in ("Semi", "Anti", "Left"):
            seconds = time_both(session, JOINS[name], 1)
            what = f"{name} join, 1% match, {title}"
            report(what, seconds["off"] / seconds["on"], note=both_times(*seconds.values()))


def measure_loss(session: Session, name: str, case: str) -> None:
    """Timing one plan against itself would measure only the machine's noise."""
    what = f"{name} join, {case}, share of PostgreSQL's time"
    explain = f"EXPLAIN (COSTS OFF) {JOINS[name]}"
    if session.rows(ON + explain) == session.rows(OFF + explain):
        print(f"{what:<62} the plan is PostgreSQL's own", flush=True)
        return
    seconds = time_both(session, JOINS[name], 1)
    report(what, seconds["on"] / seconds["off"], at_most=1.1, note=both_times(*seconds.values()))


def measure_wrong_estimate(session: Session) -> None:
    """Half of the visits match, but the statistics and a prepared plan are from when 1% did."""
    early = KEYS // 5
    replace_visits(session, 1, early)
    session.run(f"{ON} PREPARE hits AS {JOINS['Semi']}; EXECUTE hits")
    add_visits(session, (50 * KEYS - early) / (KEYS - early), early, KEYS)
    session.run("SELECT count(*) FROM visits")
    prepared = session.seconds("EXECUTE hits")
    own = session.seconds(OFF + JOINS["Semi"])
    what = "Semi join, 50% match, prepared at 1%, share of PostgreSQL's time"
    report(what, prepared / own, note=both_times(prepared, own))
    measure_loss(session, "Semi", "50% match, analyzed at 1%")


def main() -> None:
    restart_with()
    heading(f"Joins: {KEYS:,} visits against {KEYS:,} listed URLs with a primary key")
    with Session() as session:
        create_list(session)
        replace_visits(session, 1)
        measure_targets(session)
        measure_planning(session)
    measure_gains("work_mem = 1GB", work_mem="1GB")
    measure_gains("all in shared buffers", shared_buffers="4GB")
    measure_gains("filter larger than shared buffers", shared_buffers="8MB")
    restart_with()
    with Session() as session:
        for percent in (10, 50, 100):
            replace_visits(session, percent)
            for name in ("Semi", "Anti", "Left"):
                measure_loss(session, name, f"{percent}% match")
        measure_wrong_estimate(session)


if __name__ == "__main__":
    main()
