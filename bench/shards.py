"""A sharded filter on three servers of this machine, beside one named filter.

Arguments choose among the sections: batches, slow and load. LOAD_KEYS sets the size of the load.
"""

from __future__ import annotations

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path

from harness import (
    ERROR_RATE,
    SERVER_SETTINGS,
    Session,
    configure_server,
    heading,
    memory_status,
    report,
    url,
)

SHARDS = 3
FIRST_PORT = 5441
KEYS = 1_000_000
ROUNDS = 3
SETTINGS = {**SERVER_SETTINGS, "shared_buffers": "256MB"}
SERVERS = "ARRAY(SELECT srvname::text FROM pg_foreign_server ORDER BY 1)"

# The least rate of probes in batches of 1,000, as a share of one server's. Round trips dominate it.
PROBE_TARGET = 0.26

DELAY_MS = 20
SLOW_CALLS = 25

LOAD_KEYS = int(os.environ.get("LOAD_KEYS", 100_000_000))
LOAD_MEMORY_MB = 512

# How each filter is added to and probed.
CALLS = {
    "one server": ("bf.madd('single', {})", "bf.mexists('single', {})"),
    "three shards": ("bf.sharded_madd('sharded', {})", "bf.sharded_mexists('sharded', {})"),
}


def shard_session(number: int) -> Session:
    return Session("-p", str(FIRST_PORT + number))


def start_shard(coordinator: Session, number: int) -> None:
    """scripts/with-server stops it at the end."""
    scratch = os.environ["BF_SCRATCH"]
    data = Path(scratch) / f"shard{number}"
    port = str(FIRST_PORT + number)
    settings = {
        **SETTINGS,
        "port": port,
        "listen_addresses": "",
        "unix_socket_directories": scratch,
    }
    initdb = [
        "initdb",
        "--no-sync",
        "--auth=trust",
        "--username=postgres",
        "--no-locale",
        str(data),
    ]
    subprocess.run(initdb, check=True, stdout=subprocess.DEVNULL)
    with (data / "postgresql.conf").open("a") as file:
        file.writelines(f"{name} = '{value}'\n" for name, value in settings.items())
    subprocess.run(["pg_ctl", "start", "-s", "-D", data, "-l", data / "log"], check=True)
    with shard_session(number) as shard:
        shard.run("CREATE EXTENSION bloomfilter")
    coordinator.run(
        f"CREATE SERVER s{number} FOREIGN DATA WRAPPER postgres_fdw"
        f" OPTIONS (host '{scratch}', port '{port}', extensions 'bloomfilter');"
        f" CREATE USER MAPPING FOR CURRENT_USER SERVER s{number}"
    )


def create_batches(session: Session, table: str, first: int, batch: int) -> None:
    session.run(
        f"DROP TABLE IF EXISTS {table};"
        f" CREATE UNLOGGED TABLE {table} (id int PRIMARY KEY, keys text[]);"
        f" ALTER TABLE {table} ALTER keys SET STORAGE external;"
        f" INSERT INTO {table} SELECT i / {batch}, array_agg({url(f'{first} + i')})"
        f" FROM generate_series(0, {KEYS - 1}) i GROUP BY 1"
    )


def batch_by_batch(call: str, batches: int) -> str:
    """One transaction for each batch, as a client would send them."""
    return (
        f"DO $$ BEGIN FOR batch IN 0 .. {batches - 1} LOOP"
        f" PERFORM {call.format('keys')} FROM members WHERE id = batch; COMMIT;"
        " END LOOP; END $$"
    )


def count_found(session: Session, probe: str, table: str) -> float:
    answers = f"{table}, unnest({probe.format('keys')}) AS found"
    return session.number(f"SELECT count(*) FROM {answers} WHERE found")


def reserve_afresh(session: Session, capacity: int, key_type: str = "text") -> None:
    session.run("SELECT bf.drop('single'), bf.sharded_drop('sharded')")
    session.run(f"SELECT bf.reserve('single', {ERROR_RATE}, {capacity})")
    session.run(
        f"SELECT bf.sharded_reserve('sharded', {SERVERS}, {ERROR_RATE}, {capacity}, '{key_type}')"
    )


def time_round(session: Session, batches: int) -> dict[tuple[str, str], float]:
    reserve_afresh(session, KEYS)
    seconds = {}
    for place, (add, probe) in CALLS.items():
        seconds["add", place] = session.seconds(batch_by_batch(add, batches))
        seconds["probe", place] = session.seconds(batch_by_batch(probe, batches))
    return seconds


def report_batches(session: Session, batch: int) -> None:
    heading(f"Shards: {KEYS:,} URLs, one client, batches of {batch:,}, all on this machine")
    create_batches(session, "members", 0, batch)
    rounds = [time_round(session, KEYS // batch) for _ in range(ROUNDS)]
    for action in ("add", "probe"):
        rates = [KEYS / min(times[action, place] for times in rounds) for place in CALLS]
        target = PROBE_TARGET if (action, batch) == ("probe", 1_000) else None
        for place, rate in zip(CALLS, rates):
            report(f"{action}, {place}", rate, "keys/s")
        report(f"{action}, three shards against one server", rates[1] / rates[0], at_least=target)


def measure_batches(session: Session) -> None:
    report_batches(session, 1_000)
    report_batches(session, 100_000)

    create_batches(session, "others", KEYS, 100_000)
    for place, (_, probe) in CALLS.items():
        missed = KEYS - count_found(session, probe, "members")
        report(f"members missed, {place}", missed, "keys", at_most=0)
        rate = count_found(session, probe, "others") / KEYS
        report(f"false-positive rate, {place}", rate, "", at_most=ERROR_RATE)


def run_on_shards(script: str) -> None:
    """Runs the script for each function that answers a coordinator, which it calls {0}."""
    for number in range(SHARDS):
        with shard_session(number) as shard:
            for function in ("shard_add", "shard_probe"):
                shard.run(script.format(function))


def measure_slow_shards(session: Session) -> None:
    heading(f"Shards that each take {DELAY_MS} ms to answer, batches of 1,000")
    create_batches(session, "members", 0, 1_000)
    reserve_afresh(session, KEYS)
    session.run(f"SELECT bf.sharded_reserve('alone', '{{s0}}', {ERROR_RATE}, {KEYS})")
    run_on_shards(
        "ALTER FUNCTION bf.{0} RENAME TO quick_{0};"
        " CREATE FUNCTION bf.{0}(text, int, bytea) RETURNS text LANGUAGE plpgsql AS $$ BEGIN"
        f" PERFORM pg_sleep({DELAY_MS / 1000});"
        " RETURN bf.quick_{0}($1, $2, $3); END $$"
    )
    for action, function in (("add", "bf.sharded_madd"), ("probe", "bf.sharded_mexists")):
        best = {"alone": float("inf"), "sharded": float("inf")}
        for _ in range(ROUNDS):
            for name in best:
                if action == "add":
                    session.run(f"SELECT bf.sharded_clear('{name}')")
                calls = batch_by_batch(f"{function}('{name}', {{}})", SLOW_CALLS)
                best[name] = min(best[name], session.seconds(calls))
        report(f"{action}, one shard", 1000 * best["alone"] / SLOW_CALLS, "ms")
        report(f"{action}, three shards against one", best["sharded"] / best["alone"], at_most=1.3)
    run_on_shards("DROP FUNCTION bf.{0}; ALTER FUNCTION bf.quick_{0} RENAME TO {0}")


def backends_of(session: Session) -> list[str]:
    """The process that serves a session, and those that serve it on the shards."""
    session.run("SELECT bf.sharded_card('sharded')")
    pids = [session.value("SELECT pg_backend_pid()")]
    for number in range(SHARDS):
        with shard_session(number) as shard:
            pids.append(
                shard.value(
                    "SELECT pid FROM pg_stat_activity WHERE application_name = 'postgres_fdw'"
                    " ORDER BY backend_start DESC"
                )
            )
    return pids


def time_load(function: str, name: str, query: str) -> tuple[float, list[float]]:
    """The seconds that a load takes, and the most private memory that each backend gains, in MB."""
    with Session() as session, ThreadPoolExecutor() as pool:
        session.run(f"SET maintenance_work_mem = '{LOAD_MEMORY_MB}MB'")
        pids = backends_of(session)
        before = peaks = [memory_status(pid)["RssAnon"] for pid in pids]
        load = pool.submit(session.seconds, f"SELECT {function}('{name}', $${query}$$)")
        while wait([load], timeout=0.05).not_done:
            peaks = [max(peak, memory_status(pid)["RssAnon"]) for peak, pid in zip(peaks, pids)]
        return load.result(), [(peak - start) / 2**20 for peak, start in zip(peaks, before)]


def measure_load(session: Session) -> None:
    """Numbers cost the query almost nothing, so they show best what the shards add."""
    for key_type, key in (("bigint", "i"), ("text", url("i"))):
        heading(f"Loading {LOAD_KEYS:,} {key_type} keys, with {LOAD_MEMORY_MB} MB of memory")
        query = f"SELECT {key} FROM (SELECT generate_series(1::bigint, {LOAD_KEYS}) i) numbers"
        reserve_afresh(session, LOAD_KEYS, key_type)
        single, _ = time_load("bf.load", "single", query)
        sharded, memory = time_load("bf.sharded_load", "sharded", query)
        report("bf.load", single, "s")
        report("bf.sharded_load against it", sharded / single, at_most=2)
        report("memory of the coordinator", memory[0], "MB")
        report("memory of all four servers", sum(memory), "MB", at_most=LOAD_MEMORY_MB + 64)
        missed = session.number(
            f"SELECT count(*) FROM unnest(bf.sharded_mexists('sharded', ARRAY(SELECT {key} FROM"
            f" generate_series(1::bigint, {LOAD_KEYS}, {LOAD_KEYS // KEYS + 1}) i))) AS found"
            " WHERE NOT found"
        )
        report("members missed, in a sample", missed, "keys", at_most=0)


SECTIONS = {"batches": measure_batches, "slow": measure_slow_shards, "load": measure_load}


def main() -> None:
    configure_server(**SETTINGS)
    with Session() as session:
        session.run("CREATE EXTENSION postgres_fdw")
        for number in range(SHARDS):
            start_shard(session, number)
        for section in sys.argv[1:] or SECTIONS:
            SECTIONS[section](session)


if __name__ == "__main__":
    main()
