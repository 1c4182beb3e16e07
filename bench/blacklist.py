"""Loads N URLs into a named filter, restarts the server, and probes it: make bench-blacklist."""

from __future__ import annotations

import math
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

from harness import (
    ERROR_RATE,
    Session,
    configure_server,
    heading,
    memory_status,
    report,
    restart_server,
)

PROBES = 10_000_000
PROBE_BATCH = 100_000
FLOOR_ROWS = 100_000_000
GB = 10**9
MB = 2**20
MAX_WAL_GB = 4

SETTINGS = {
    "shared_buffers": "512MB",
    "max_wal_size": f"{MAX_WAL_GB}GB",
    "wal_buffers": "64MB",
    "client_min_messages": "notice",
}


def create_generator(session: Session) -> None:
    bench = Path(__file__).parent
    library = Path(os.environ["BF_SCRATCH"]) / "urls.so"
    headers = os.environ["PG_INCLUDEDIR"]
    options = ["-O2", "-shared", "-fPIC", f"-I{headers}", f"-I{bench.parent / 'src'}"]
    subprocess.run(["cc", *options, "-o", library, bench / "urls.c"], check=True)
    session.run(
        "CREATE FUNCTION urls(first bigint, count bigint, step bigint) RETURNS SETOF text"
        f" AS '{library}' LANGUAGE C STRICT"
    )


def urls(count: int, first: int = 0, step: int = 1) -> str:
    return f"SELECT urls({first}, {count}, {step}) AS url"


def cpu_seconds(pid: str) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def check_disk(session: Session, count: int) -> None:
    size = session.number(f"SELECT size_bytes FROM bf_estimate({count}, {ERROR_RATE / 2})")
    needed = size + min(2 * size, 3 * MAX_WAL_GB * GB) + GB
    free = shutil.disk_usage(os.environ["PGDATA"]).free
    if free < needed:
        sys.exit(
            f"{count:,} URLs need {needed / GB:.1f} GB of disk, and {free / GB:.1f} GB are free."
            " Choose a smaller N, or another disk with TMPDIR."
        )


def floor_seconds(session: Session, count: int) -> float:
    """Seconds a row to generate and hash the URLs, measured on the first of them."""
    rows = min(count, FLOOR_ROWS)
    query = f"SELECT count(*) FROM ({urls(rows)} OFFSET 0) u WHERE hashtextextended(url, 0) = 0"
    return session.seconds(query) / rows


def wal_since(session: Session, position: str) -> float:
    return session.number(f"SELECT pg_current_wal_insert_lsn() - '{position}'")


def load(session: Session, count: int, memory: int) -> None:
    pid = session.value("SELECT pg_backend_pid()")
    floor = floor_seconds(session, count)
    session.run(f"SET maintenance_work_mem = '{memory // MB}MB'")

    position = session.value("SELECT pg_current_wal_insert_lsn()")
    seconds = session.seconds(f"SELECT bf.reserve('blacklist', {ERROR_RATE}, {count})")
    report("bf.reserve", seconds, "s")
    report("bf.reserve, WAL", wal_since(session, position) / 1e6, "MB", at_most=10)

    before, cpu = memory_status(pid), cpu_seconds(pid)
    seconds = session.seconds(f"SELECT bf.load('blacklist', $${urls(count)}$$)")
    after, cpu = memory_status(pid), cpu_seconds(pid) - cpu
    private = after["VmHWM"] - before["VmRSS"] - (after["RssShmem"] - before["RssShmem"])
    report("bf.load", seconds, "s", note=f"{cpu:,.0f} s of the backend's CPU")
    report("  a key", seconds / count * 1e9, "ns", note=f"hashing alone: {floor * 1e9:.0f} ns")
    target = 1.5 if count == FLOOR_ROWS else None
    report("  against hashing the same rows", seconds / count / floor, at_most=target)
    report("  backend memory", private / MB, "MB", at_most=memory // MB + 64)
    report("  WAL", wal_since(session, position) / GB, "GB")


def describe(session: Session, count: int) -> None:
    """Only VACUUM shortens the file, so it was no larger than this during the load."""
    size = session.number("SELECT pg_total_relation_size('blacklist')")
    report("Size on disk", size / GB, "GB", at_most=27 * count / 1e10, note=f"{size:,.0f} bytes")
    report("Layers", session.number("SELECT layers FROM bf.info('blacklist')"), "", at_most=1)
    card = session.number("SELECT bf.card('blacklist')")
    report("bf.card, error", abs(card / count - 1) * 100, "%", at_most=1, note=f"{card:,.0f}")


def probe(session: Session, what: str, first: int, step: int, probes: int) -> int:
    """How many are found of the URLs numbered first, first + step and so on."""
    found = 0
    start = time.perf_counter()
    for low in range(0, probes, PROBE_BATCH):
        batch = urls(min(PROBE_BATCH, probes - low), first + low * step, step)
        answers = f"bf.mexists('blacklist', ARRAY({batch}))"
        found += int(session.value(f"SELECT cardinality(array_positions({answers}, true))"))
    report(f"bf.mexists, {probes:,} {what}", probes / (time.perf_counter() - start), "keys/s")
    return found


def check_answers(session: Session, count: int) -> bool:
    probes = min(PROBES, count)
    session.run("BEGIN")
    missed = probes - probe(session, "members", 0, count // probes, probes)
    false_positives = probe(session, "others", count, 1, PROBES)
    pages = session.number("SELECT pg_stat_get_xact_blocks_fetched('blacklist'::regclass)")
    session.run("COMMIT")

    allowed = math.floor(PROBES * ERROR_RATE + 3 * math.sqrt(PROBES * ERROR_RATE))
    report("Pages visited for a key", pages / (probes + PROBES), "")
    report("False negatives", missed, "", at_most=0)
    rate = f"a rate of {false_positives / PROBES:.2g}"
    report("False positives", false_positives, "", at_most=allowed, note=rate)
    return missed == 0 and false_positives <= allowed


def main() -> None:
    count = int(float(sys.argv[1]))
    if not 0 < count <= 10**12:
        sys.exit("N must be between 1 and 10^12")
    half_of_memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // 2
    memory = int(sys.argv[2]) * MB if len(sys.argv) > 2 else half_of_memory

    configure_server(**SETTINGS)
    heading(f"A blacklist of {count:,} URLs, maintenance_work_mem {memory // MB} MB")
    with Session() as session:
        check_disk(session, count)
        create_generator(session)
        load(session, count, memory)
    restart_server()
    with Session() as session:
        describe(session, count)
        if not check_answers(session, count):
            sys.exit("The filter gave wrong answers.")


if __name__ == "__main__":
    main()
