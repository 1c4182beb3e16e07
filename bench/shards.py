"""A sharded filter on three servers of this machine, beside one named filter."""

from __future__ import annotations

import os
import subprocess
from pathlib import Path

from harness import ERROR_RATE, SERVER_SETTINGS, Session, configure_server, heading, report, url

SHARDS = 3
FIRST_PORT = 5441
KEYS = 1_000_000
BATCH = 1_000
ROUNDS = 3
SETTINGS = {**SERVER_SETTINGS, "shared_buffers": "256MB"}

# How each filter is reserved, added to and probed.
CALLS = {
    "one server": ("bf.reserve('single', {})", "bf.madd('single', {})", "bf.mexists('single', {})"),
    "three shards": (
        "bf.sharded_reserve('sharded', ARRAY(SELECT srvname::text FROM pg_foreign_server), {})",
        "bf.sharded_madd('sharded', {})",
        "bf.sharded_mexists('sharded', {})",
    ),
}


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
    with Session("-p", port) as shard:
        shard.run("CREATE EXTENSION bloomfilter")
    coordinator.run(
        f"CREATE SERVER s{number} FOREIGN DATA WRAPPER postgres_fdw"
        f" OPTIONS (host '{scratch}', port '{port}', extensions 'bloomfilter');"
        f" CREATE USER MAPPING FOR CURRENT_USER SERVER s{number}"
    )


def create_batches(session: Session, table: str, first: int) -> None:
    session.run(
        f"CREATE UNLOGGED TABLE {table} (id int PRIMARY KEY, keys text[]);"
        f" ALTER TABLE {table} ALTER keys SET STORAGE external;"
        f" INSERT INTO {table} SELECT i / {BATCH}, array_agg({url(f'{first} + i')})"
        f" FROM generate_series(0, {KEYS - 1}) i GROUP BY 1"
    )


def batch_by_batch(call: str, table: str) -> str:
    """One transaction for each batch, as a client would send them."""
    return (
        f"DO $$ BEGIN FOR batch IN 0 .. {KEYS // BATCH - 1} LOOP"
        f" PERFORM {call.format('keys')} FROM {table} WHERE id = batch; COMMIT;"
        " END LOOP; END $$"
    )


def count_found(session: Session, probe: str, table: str) -> float:
    answers = f"{table}, unnest({probe.format('keys')}) AS found"
    return session.number(f"SELECT count(*) FROM {answers} WHERE found")


def time_round(session: Session) -> dict[tuple[str, str], float]:
    session.run("SELECT bf.drop('single'), bf.sharded_drop('sharded')")
    seconds = {}
    for place, (reserve, add, probe) in CALLS.items():
        session.run(f"SELECT {reserve.format(f'{ERROR_RATE}, {KEYS}')}")
        seconds["add", place] = session.seconds(batch_by_batch(add, "members"))
        seconds["probe", place] = session.seconds(batch_by_batch(probe, "members"))
    return seconds


def main() -> None:
    configure_server(**SETTINGS)
    heading(f"Shards: {KEYS:,} URLs, one client, batches of {BATCH:,}, all on this machine")
    with Session() as session:
        session.run("CREATE EXTENSION postgres_fdw")
        for number in range(SHARDS):
            start_shard(session, number)
        create_batches(session, "members", 0)
        create_batches(session, "others", KEYS)

        rounds = [time_round(session) for _ in range(ROUNDS)]
        for action in ("add", "probe"):
            rates = [KEYS / min(times[action, place] for times in rounds) for place in CALLS]
            for place, rate in zip(CALLS, rates):
                report(f"{action}, {place}", rate, "keys/s")
            report(f"{action}, three shards against one server", rates[1] / rates[0])
        for place, (_, _, probe) in CALLS.items():
            missed = KEYS - count_found(session, probe, "members")
            report(f"members missed, {place}", missed, "keys", at_most=0)
            rate = count_found(session, probe, "others") / KEYS
            report(f"false-positive rate, {place}", rate, "", at_most=ERROR_RATE)


if __name__ == "__main__":
    main()
