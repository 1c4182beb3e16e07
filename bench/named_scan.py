"""Checks a table against a named filter, in shared buffers and far larger than they are."""

from __future__ import annotations

import os
from pathlib import Path

from harness import ERROR_RATE, KEYS, Session, configure_server, heading, report
from lookahead import FLOOR, OFF, ON, compare, one_worker, per_row

# At this error rate, that makes 2 GB.
LARGE_CAPACITY = 810_000_000


def check(name: str, prefix: str = "") -> str:
    return f"SELECT count(*) FROM visits WHERE {prefix} bf.exists('{name}', url)"


def create_filter(session: Session, name: str, options: str) -> None:
    session.run(f"SELECT bf.create('{name}', error_rate => {ERROR_RATE}, {options})")
    session.run(f"SELECT bf.load('{name}', 'TABLE blacklist')")


def in_shared_buffers(session: Session) -> None:
    create_filter(session, "medium", f"capacity => {KEYS}")
    times = compare(session, check("medium"), floor=FLOOR)
    note = per_row(times, "on", "floor")
    report("12 MB: against the floor", times["on"] / times["floor"], at_most=1.2, note=note)
    report("12 MB: faster than off", times["off"] / times["on"], note=per_row(times, "off"))
    times = compare(session, check("medium", "NOT"))
    note = per_row(times, "on", "off")
    report("12 MB, NOT: faster than off", times["off"] / times["on"], note=note)
    one_worker(session, check("medium"))


def drop_from_system_cache(session: Session, name: str) -> None:
    first = Path(os.environ["PGDATA"], session.value(f"SELECT pg_relation_filepath('{name}')"))
    for path in (first, *first.parent.glob(f"{first.name}.*")):
        with path.open("rb") as file:
            os.fdatasync(file.fileno())
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def beyond_shared_buffers(session: Session) -> None:
    """With the setting off, each row is probed by itself."""
    for place in ("on disk", "in the system's cache"):
        times = {}
        for name, setting in (("on", ON), ("off", OFF)):
            if place == "on disk":
                drop_from_system_cache(session, "large")
            times[name] = session.seconds(setting + check("large"))
        note = per_row(times, "on", "off")
        report(f"2 GB, {place}: faster than off", times["off"] / times["on"], at_least=2, note=note)

    times = compare(session, check("medium"), floor=FLOOR)
    note = per_row(times, "on", "floor")
    report("12 MB: against the floor", times["on"] / times["floor"], note=note)


def main() -> None:
    configure_server()
    heading(f"Checking {KEYS:,} URLs against a named filter")
    with Session() as session:
        session.create_blacklist_and_visits()
        in_shared_buffers(session)
        # These keys are enough to write every page, and a probe reads one page however full it is.
        options = f"capacity => {LARGE_CAPACITY}, nonscaling => true, unlogged => true"
        create_filter(session, "large", options)

    configure_server(shared_buffers="128MB")
    heading("The same with 128 MB of shared buffers")
    with Session() as session:
        beyond_shared_buffers(session)


if __name__ == "__main__":
    main()
