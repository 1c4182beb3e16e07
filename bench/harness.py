"""What the benchmarks share: a session, interleaved timing, peak memory and the report."""

from __future__ import annotations

import os
import subprocess
import time
from collections.abc import Callable, Mapping
from pathlib import Path

KEYS = 5_000_000
ERROR_RATE = 1e-4
ROUNDS = int(os.environ.get("ROUNDS", 5))

# The server settings under which every figure is taken, unless its part says otherwise.
SERVER_SETTINGS = {
    "shared_buffers": "4GB",
    "max_wal_size": "8GB",
    "checkpoint_timeout": "1h",
    "autovacuum": "off",
    "client_min_messages": "warning",
    "jit": "off",
    "max_parallel_workers_per_gather": "0",
}

# The exact answer that a filter stands in for, on the tables of create_blacklist_and_visits().
EXACT_JOIN = "SELECT count(*) FROM visits WHERE url IN (SELECT url FROM blacklist)"

END_MARK = "-- end of output --"


def url(number: str) -> str:
    """SQL for the 64-byte URL that an integer expression stands for."""
    return f"'https://www.example.com/a/rather/long/path/item?id=' || (1000000000000 + {number})"


def floor_query(table: str) -> str:
    """The scan that only hashes its keys, against which filters are timed."""
    return f"SELECT count(*) FROM {table} WHERE hashtextextended(url, 0) = 0"


class Session:
    """One connection, through psql, to the server that the environment names."""

    def __init__(self, *psql_options: str) -> None:
        command = ["psql", "-XAtq", "-F", "\t", "-v", "ON_ERROR_STOP=1", *psql_options]
        self.psql = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        )

    def __enter__(self) -> Session:
        return self

    def __exit__(self, *_: object) -> None:
        self.psql.communicate()

    def rows(self, sql: str) -> list[list[str]]:
        assert self.psql.stdin and self.psql.stdout
        self.psql.stdin.write(f"{sql};\n\\echo {END_MARK}\n")
        self.psql.stdin.flush()
        rows: list[list[str]] = []
        for line in self.psql.stdout:
            if line.startswith(END_MARK):
                return rows
            rows.append(line.rstrip("\n").split("\t"))
        raise RuntimeError(f"psql stopped at: {sql}")

    def run(self, sql: str) -> None:
        self.rows(sql)

    def value(self, sql: str) -> str:
        return self.rows(sql)[0][0]

    def number(self, sql: str) -> float:
        return float(self.value(sql))

    def size_of(self, relation: str) -> float:
        return self.number(f"SELECT pg_total_relation_size('{relation}')")

    def seconds(self, sql: str) -> float:
        start = time.perf_counter()
        self.run(sql)
        return time.perf_counter() - start

    def best(self, queries: Mapping[str, str], rounds: int = ROUNDS) -> dict[str, float]:
        """Each query's shortest time in seconds."""
        return best_of(queries, self.seconds, rounds)

    def create_urls(self, table: str, first: int, count: int = KEYS) -> None:
        """A frozen table of consecutive URLs, held in shared buffers."""
        self.run(
            f"CREATE UNLOGGED TABLE {table} AS SELECT {url('i')} AS url"
            f" FROM (SELECT generate_series({first}::bigint, {first + count - 1}) i) numbers"
        )
        self.run(f"VACUUM (FREEZE, ANALYZE) {table}")
        self.run("CREATE EXTENSION IF NOT EXISTS pg_prewarm")
        self.run(f"SELECT pg_prewarm('{table}')")

    def create_blacklist_and_visits(self) -> None:
        """Two tables of URLs. One visit in a hundred is to a listed one."""
        self.create_urls("blacklist", 0)
        self.create_urls("visits", KEYS - KEYS // 100)


def best_of(
    cases: Mapping[str, str], measure: Callable[[str], float], rounds: int = ROUNDS
) -> dict[str, float]:
    """Takes turns between the cases, so that a slow spell of the machine hits them all."""
    best = dict.fromkeys(cases, float("inf"))
    for _ in range(rounds):
        for name, case in cases.items():
            best[name] = min(best[name], measure(case))
    return best


def configure_server(**changes: str) -> None:
    """Restarts the server with SERVER_SETTINGS and the changes."""
    with Session() as session:
        for name, setting in {**SERVER_SETTINGS, **changes}.items():
            session.run(f"ALTER SYSTEM SET {name} = '{setting}'")
    restart_server()


def restart_server() -> None:
    subprocess.run('pg_ctl restart -s -t 3600 -l "$BF_SERVER_LOG"', shell=True, check=True)


def memory_status(pid: str) -> dict[str, int]:
    """The sizes in /proc/PID/status, in bytes."""
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    fields = [line.split() for line in lines if line.endswith(" kB")]
    return {name.rstrip(":"): int(size) * 1024 for name, size, _ in fields}


def peak_memory(sql: str, warm_up: str = "SELECT bf_create(1)") -> int:
    """The most private memory, in bytes, that a query adds to a new backend.

    The warm-up should read the query's tables, so that their shared buffers are not counted.
    """
    with Session() as session:
        pid = session.value("SELECT pg_backend_pid()")
        session.run(warm_up)
        before = memory_status(pid)
        session.run(sql)
        after = memory_status(pid)
    return after["VmHWM"] - before["VmRSS"] - (after["RssShmem"] - before["RssShmem"])


def heading(title: str) -> None:
    print(f"\n{title}\n{'-' * len(title)}", flush=True)


def report(
    what: str,
    figure: float,
    unit: str = "x",
    *,
    at_most: float | None = None,
    at_least: float | None = None,
    note: str = "",
) -> None:
    """Prints one figure, with its target and whether it holds."""
    verdict = ""
    if at_most is not None:
        verdict = f"<= {at_most:g} {'ok' if figure <= at_most else 'MISSED'}"
    elif at_least is not None:
        verdict = f">= {at_least:g} {'ok' if figure >= at_least else 'MISSED'}"
    number = f"{figure:,.0f}" if abs(figure) >= 1000 else f"{figure:.4g}"
    print(f"{what:<62} {number:>10} {unit:<7} {verdict:<16} {note}".rstrip(), flush=True)


def run_core_program(name: str, *arguments: str) -> list[list[str]]:
    """Builds and runs a program of bench/core, and gives the words of each line."""
    subprocess.run(["make", "-s", "-f", "bench/core/Makefile", name], check=True)
    # Gives every filter huge pages, as the extension does.
    environment = os.environ | {"GLIBC_TUNABLES": "glibc.malloc.hugetlb=1"}
    output = subprocess.check_output(
        [f"build/bench/{name}", *arguments], env=environment, text=True
    )
    return [line.split() for line in output.splitlines()]
