"""The index method bf_keys beside a btree: its build, its cost to a COPY, its probes, and churn."""

from __future__ import annotations

import os
from pathlib import Path

from harness import ERROR_RATE, KEYS, Session, best_of, configure_server, heading, report, url

# A btree takes long enough for one round to be steady.
ROUNDS = int(os.environ.get("ROUNDS", 1))
PROBES = KEYS // 5

METHODS = {
    "btree": "btree (url)",
    "bf_keys": f"bf_keys (url) WITH (error_rate = {ERROR_RATE})",
}


def write_urls(session: Session) -> Path:
    """A file of the URLs in a shuffled order, as a list of them arrives."""
    path = Path(os.environ["BF_SCRATCH"]) / "urls"
    shuffled = url(f"i * 2654435761 % {KEYS}")
    session.run(
        f"COPY (SELECT {shuffled} FROM (SELECT generate_series(1::bigint, {KEYS}) i) numbers)"
        f" TO '{path}'"
    )
    return path


def measure_copy(session: Session, path: Path) -> None:
    """The index is made on the empty table and given no capacity, so the filter has to grow."""

    def copy(method: str) -> float:
        session.run("DROP TABLE IF EXISTS urls; CREATE TABLE urls (url text)")
        if method:
            session.run(f"CREATE INDEX ON urls USING {method}")
        return session.seconds(f"COPY urls FROM '{path}'")

    seconds = best_of({**METHODS, "none": ""}, copy, ROUNDS)
    cost = {name: seconds[name] - seconds["none"] for name in METHODS}
    report("COPY without an index, a row", seconds["none"] / KEYS * 1e6, "us")
    for name, figure in cost.items():
        report(f"What {name} adds to that", figure / KEYS * 1e6, "us")
    ratio = cost["bf_keys"] / cost["btree"]
    report("The cost of bf_keys to a COPY, against a btree's", ratio, at_most=1 / 3)


def measure_build(session: Session) -> None:
    def build(method: str) -> float:
        session.run("DROP INDEX IF EXISTS listed")
        return session.seconds(f"CREATE INDEX listed ON urls USING {method}")

    session.run("VACUUM (FREEZE, ANALYZE) urls")
    seconds = best_of(METHODS, build, ROUNDS)
    note = f"{seconds['bf_keys']:.2f} s and {seconds['btree']:.2f} s"
    ratio = seconds["btree"] / seconds["bf_keys"]
    report("CREATE INDEX, against the rate of a btree's", ratio, at_least=5, note=note)


def measure_probes(session: Session) -> None:
    """The named filter is a copy of the index, so both read the same bits."""
    session.run("SELECT bf.merge('copied', bf.get('listed'))")
    session.create_urls("probes", KEYS - PROBES // 2, PROBES)
    count = "SELECT count(*) FROM probes WHERE bf.exists('{}', url)".format
    seconds = session.best({name: count(name) for name in ("listed", "copied")})
    note = f"{seconds['listed'] / PROBES * 1e9:.0f} ns a row"
    ratio = seconds["listed"] / seconds["copied"]
    report("bf.exists in a scan, against a named filter's", ratio, at_most=1.1, note=note)


def measure_churn(session: Session) -> None:
    rows = KEYS // 50
    session.run(f"CREATE TABLE churned AS SELECT generate_series(1::bigint, {rows}) AS id")
    session.run(
        f"CREATE INDEX present ON churned USING bf_keys (id) WITH (error_rate = {ERROR_RATE})"
    )
    fresh = session.size_of("present")
    for _ in range(30):
        session.run(f"UPDATE churned SET id = id + {rows}; VACUUM churned")
    ratio = session.size_of("present") / fresh
    report("Size after replacing every row 30 times, against a fresh index", ratio, at_most=4)
    found = session.number(
        f"SELECT count(*) FROM generate_series(1, {30 * rows}) i WHERE bf.exists('present', i)"
    )
    report("The share of the removed keys that it finds", found / 30 / rows, "", at_most=ERROR_RATE)


def main() -> None:
    configure_server()
    heading(f"The index method bf_keys: {KEYS:,} URLs at {ERROR_RATE:g}")
    with Session() as session:
        measure_copy(session, write_urls(session))
        measure_build(session)
        measure_probes(session)
        measure_churn(session)


if __name__ == "__main__":
    main()
