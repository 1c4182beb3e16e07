"""The index over a column of filters, beside the plain scan and beside text[] with GIN.

CASES chooses among dense, small and sparse. SCALE=0.1 takes a tenth of the rows, for tuning; the
targets are for the full size. GIN=0 leaves out the arrays, which take most of the time, and
GIN=only leaves out the filters.
"""

from __future__ import annotations

import os
import re
import time
from collections.abc import Callable
from dataclasses import dataclass

from harness import Session, best_of, configure_server, heading, report

SCALE = float(os.environ.get("SCALE", 1))
WITH_GIN = os.environ.get("GIN") != "0"
PROBES = 200
MB = 1e6

READ_EVERY_FILTER = "SELECT sum(length(f::bytea)) FROM filters"


@dataclass
class Case:
    title: str
    rows: int
    key_count: str  # SQL for the number of keys in row i
    aggregate: str
    speed_up: float
    size: float
    buffers: float | None = None
    speed_up_after_inserts: float | None = None
    share_for_gin: float = 1  # of the rows, where GIN would take too long to index them all


CASES = {
    "dense": Case(
        "filters of 2,000 keys", 50_000, "2000", "bf_agg(k, 2000, 0.001)", 200, 1.3, 200, 50, 0.1
    ),
    "small": Case(
        "self-sized filters of 3 to 50 keys", 500_000, "3 + i % 48", "bf_agg(k)", 20, 1.3
    ),
    "sparse": Case(
        "filters of 20 keys with a capacity of a million",
        200_000,
        "20",
        "bf_agg(k, 1000000, 0.001)",
        100,
        3,
    ),
}


def key(row: int) -> str:
    """A key that only this row was given."""
    return f"'k{row * 10_000 + 1}'"


def select_rows(case: Case, aggregate: str, first: int, last: int) -> str:
    keys = f"SELECT 'k' || i * 10000::bigint + generate_series(1, {case.key_count}) AS k"
    return (
        f"SELECT i AS id, (SELECT {aggregate} FROM ({keys}) keys) AS f"
        f" FROM generate_series({first}, {last}) i"
    )


class Table:
    """A table of filters or of arrays, its index, and a supply of further rows to insert."""

    def __init__(self, session: Session, case: Case, is_exact: bool) -> None:
        self.session = session
        self.name = "arrays" if is_exact else "filters"
        self.method = "gin" if is_exact else "bf_slices"
        self.condition = "f @> ARRAY[{}]" if is_exact else "f @> {}"
        self.rows = int(case.rows * SCALE * (case.share_for_gin if is_exact else 1))
        # GIN takes so long to insert a large array that it gets only a sample.
        self.more_rows = self.rows // (100 if is_exact else 5)

        aggregate = "array_agg(k)" if is_exact else case.aggregate
        more = select_rows(case, aggregate, self.rows + 1, self.rows + self.more_rows)
        session.run(f"CREATE TABLE {self.name} AS {select_rows(case, aggregate, 1, self.rows)}")
        session.run(f"CREATE UNLOGGED TABLE more_{self.name} AS {more}")
        session.run(f"VACUUM (FREEZE, ANALYZE) {self.name}, more_{self.name}; CHECKPOINT")

    def build(self) -> float:
        self.session.run(f"DROP INDEX IF EXISTS {self.name}_f")
        return self.session.seconds(
            f"CREATE INDEX {self.name}_f ON {self.name} USING {self.method} (f)"
        )

    def index_size(self) -> float:
        return self.session.number(f"SELECT pg_relation_size('{self.name}_f')")

    def stored_size(self) -> float:
        return self.session.number(f"SELECT sum(pg_column_size(f)) FROM {self.name}")

    def query(self, row: int) -> str:
        return f"SELECT count(*) FROM {self.name} WHERE {self.condition.format(key(row))}"

    def spread(self, count: int) -> range:
        return range(1, self.rows + 1, self.rows // count)[:count]

    def probe(self, way: str) -> float:
        """The average time of a query as a client sees it, with its planning and its round trip."""
        setting = "off" if way == "scan" else "on"
        rows = self.spread(2 if way == "scan" else PROBES)

        self.session.run(f"SET enable_indexscan = {setting}; SET enable_bitmapscan = {setting}")
        start = time.perf_counter()
        counts = self.session.rows(";".join(self.query(row) for row in rows))
        seconds = time.perf_counter() - start
        self.session.run("RESET enable_indexscan; RESET enable_bitmapscan")
        assert all(int(count) >= 1 for (count,) in counts)
        return seconds / len(rows)

    def buffers(self) -> float:
        """The average for a query, the table's pages included."""
        total = 0
        for row in self.spread(20):
            plan = self.session.rows(f"EXPLAIN (ANALYZE, BUFFERS) {self.query(row)}")
            line = next(line for (line,) in plan if "Buffers:" in line)
            total += sum(int(count) for count in re.findall(r"(?:hit|read)=(\d+)", line))
        return total / 20

    def insert(self, table: str, part: int, parts: int) -> float:
        """Inserts a part of the further rows, each by a statement and a commit of its own.

        The loop runs in the server, and commits do not wait for the disk. A round trip or an fsync
        would hide the index's share of the time.
        """
        return self.session.seconds(
            f"DO $$ DECLARE r record; BEGIN FOR r IN SELECT * FROM more_{self.name}"
            f" WHERE id % {parts} = {part} LOOP INSERT INTO {table} VALUES (r.id, r.f); COMMIT;"
            " END LOOP; END $$"
        )

    def insert_all(self) -> tuple[float, float]:
        """The average time of an insert with the index, and into a table that has none."""
        self.session.run(f"CREATE TABLE plain (LIKE {self.name}); SET synchronous_commit = off")
        indexed = plain = 0.0
        for part in range(10):
            plain += self.insert("plain", part, 10)
            indexed += self.insert(self.name, part, 10)
        self.session.run("DROP TABLE plain; RESET synchronous_commit")
        self.rows += self.more_rows
        return indexed / self.more_rows, plain / self.more_rows


def report_probe(what: str, table: Table, at_least: float | None) -> None:
    times = best_of({"scan": "scan", "index": "index"}, table.probe)
    note = f"{times['index'] * 1e3:.3g} ms against {times['scan'] * 1e3:.4g} ms"
    report(what, times["scan"] / times["index"], at_least=at_least, note=note)


def measure_filters(session: Session, case: Case) -> None:
    table = Table(session, case, is_exact=False)
    steps: dict[str, Callable[[], float]] = {
        "read": lambda: session.seconds(READ_EVERY_FILTER),
        "build": table.build,
    }
    times = best_of({name: name for name in steps}, lambda name: steps[name](), rounds=3)
    note = f"{times['build']:.3g} s against {times['read']:.3g} s"
    report(
        "Build, against reading every filter", times["build"] / times["read"], at_most=5, note=note
    )

    def report_size(what: str) -> None:
        size, stored = table.index_size(), table.stored_size()
        note = f"{size / MB:.4g} MB against {stored / MB:.4g} MB"
        report(what, size / stored, at_most=case.size, note=note)

    report_size("Size, against the stored filters")
    report_probe("One key, faster than the scan", table, case.speed_up)
    report("Buffers for one key", table.buffers(), "", at_most=case.buffers)

    indexed, plain = table.insert_all()
    note = f"{indexed * 1e6:.3g} us against {plain * 1e6:.3g} us"
    report("Single inserts, against those without the index", indexed / plain, at_most=3, note=note)
    report_probe(
        "One key after 20% more rows, faster than the scan", table, case.speed_up_after_inserts
    )
    report_size("Size after them")
    session.run("DROP TABLE filters, more_filters")


def measure_arrays(session: Session, case: Case) -> None:
    table = Table(session, case, is_exact=True)

    # The planner does not know what large arrays cost to read, and would sometimes pass GIN over.
    session.run("SET enable_seqscan = off")
    report(f"text[] with GIN, {table.rows:,} rows: build", table.build(), "s")
    report("  size of the index", table.index_size() / MB, "MB")
    report("  size of the arrays", table.stored_size() / MB, "MB")
    report("  one key", best_of({"index": "index"}, table.probe)["index"] * 1e3, "ms")
    report("  buffers for one key", table.buffers(), "")
    report("  single inserts", table.insert_all()[0] * 1e6, "us")
    report("  one key after them", best_of({"index": "index"}, table.probe)["index"] * 1e3, "ms")
    session.run("DROP TABLE arrays, more_arrays")


def main() -> None:
    configure_server()
    for name in os.environ.get("CASES", " ".join(CASES)).split():
        case = CASES[name]
        heading(f"{int(case.rows * SCALE):,} {case.title}")
        with Session() as session:
            if os.environ.get("GIN") != "only":
                measure_filters(session, case)
            if WITH_GIN:
                measure_arrays(session, case)


if __name__ == "__main__":
    main()
