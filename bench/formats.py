"""Other systems' formats: import and export beside a plain copy, probes beside a native filter."""

from __future__ import annotations

from harness import (
    ERROR_RATE,
    KEYS,
    Session,
    configure_server,
    heading,
    peak_memory,
    report,
    url,
)

# At an error rate of 0.001, these capacities make 100 MB. Parquet rounds up to 128 MiB.
LARGE_CAPACITY = 55_700_000
FORMATS = ["guava", "spark", "parquet", "pybloom3", "redis"]
# pybloom's time is that of its MD5 or SHA digests.
PROBED_FORMATS = ["guava", "spark", "parquet", "redis"]
PROBES = 500_000

# bf_create_for would round a Parquet filter up to 16 MiB. This header is for 12,000,000 bytes.
PARQUET_12_MB = (
    "bf_import('parquet', '\\x1580ecb80b1c1c00001c1c00001c1c000000'::bytea"
    " || decode(repeat('00', 12000000), 'hex'), 'text')"
)


def store_large_filter(session: Session, name: str) -> None:
    """Leaves the filter, its exported bytes and, for Redis, its chunks in the table `large`."""
    session.run("TRUNCATE large")
    session.run(
        f"INSERT INTO large (f) SELECT bf_add_agg(bf_create_for('{name}', {LARGE_CAPACITY}, 0.001,"
        " 'int8', 0), i) FROM generate_series(1, 100000) i"
    )
    if name == "redis":
        session.run(
            "UPDATE large SET (iterators, chunks, file) = (SELECT array_agg(iterator),"
            " array_agg(data), string_agg(data, '') FROM bf_export_redis(f))"
        )
    else:
        session.run("UPDATE large SET file = bf_export(f)")


def measure_transfer(session: Session, name: str) -> None:
    store_large_filter(session, name)
    queries = {
        "copy": "SELECT length(file || '\\x00') FROM large",
        "import": f"SELECT pg_column_size(bf_import('{name}', file, 'int8')) FROM large",
        "export": "SELECT length(bf_export(f)) FROM large",
    }
    if name == "redis":
        queries[
            "import"
        ] = "SELECT pg_column_size(bf_import_redis(iterators, chunks, 'int8')) FROM large"
        queries["export"] = "SELECT sum(length(data)) FROM large, bf_export_redis(f)"
    size = session.number("SELECT length(file) FROM large")
    seconds = session.best(queries, rounds=3)

    for step in ("import", "export"):
        note = f"{size / 1e6:.0f} MB in {seconds[step] * 1000:.0f} ms"
        ratio = seconds[step] / seconds["copy"]
        report(f"{name} {step}, time over a plain copy", ratio, at_most=3, note=note)
        report(f"{name} {step}, memory over its size", peak_memory(queries[step]) / size, at_most=3)


def measure_transfers(session: Session) -> None:
    heading("Import and export of a stored 100 MB filter")
    session.run(
        "CREATE UNLOGGED TABLE large (f bloomfilter, file bytea, iterators int8[], chunks bytea[])"
    )
    session.run("ALTER TABLE large ALTER file SET STORAGE external")
    session.run("ALTER TABLE large ALTER chunks SET STORAGE external")
    for name in FORMATS:
        measure_transfer(session, name)
    session.run("DROP TABLE large")


def measure_probes(session: Session) -> None:
    heading(f"Probing a full 12 MB filter with {PROBES:,} URLs")
    empty = {
        "native": f"bf_create({KEYS}, {ERROR_RATE})",
        **{
            name: f"bf_create_for('{name}', {KEYS}, {ERROR_RATE}, 'text', 0)"
            for name in PROBED_FORMATS
        },
        "parquet": PARQUET_12_MB,
    }
    session.create_urls("present", 0, PROBES)
    session.create_urls("absent", KEYS, PROBES)
    session.run("CREATE UNLOGGED TABLE filters (name text, f bloomfilter)")
    for name, start in empty.items():
        session.run(
            f"INSERT INTO filters SELECT '{name}', bf_add_agg({start}, {url('i')})"
            f" FROM (SELECT generate_series(0::bigint, {KEYS - 1}) i) numbers"
        )

    for table in ("absent", "present"):
        query = f"SELECT count(*) FROM {table} WHERE url <@ (SELECT f FROM filters WHERE name='%s')"
        seconds = session.best({name: query % name for name in empty})
        for name in PROBED_FORMATS:
            report(
                f"{name}, {table} keys, time over a native filter",
                seconds[name] / seconds["native"],
                at_most=2,
                note=f"{seconds[name] / PROBES * 1e9:.0f} ns a row",
            )


def main() -> None:
    configure_server()
    with Session() as session:
        measure_transfers(session)
        measure_probes(session)


if __name__ == "__main__":
    main()
