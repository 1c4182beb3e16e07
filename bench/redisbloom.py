"""bf.madd and bf.mexists beside RedisBloom, if REDISBLOOM is the path of its module."""

from __future__ import annotations

import ctypes
import ctypes.util
import os
import socket
import struct
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from harness import ERROR_RATE, KEYS, ROUNDS, Session, configure_server, heading, report
from named import BATCH, create_batches, per_key

TEXT_OID = 25
PGRES_TUPLES_OK = 2
TARGETS = {"bf.madd": 1.5, "bf.mexists": 2}

Batches = list[list[str]]


def encode(*words: str) -> bytes:
    strings = "".join(f"${len(word)}\r\n{word}\r\n" for word in words)
    return f"*{len(words)}\r\n{strings}".encode()


@contextmanager
def redis_server(module: str) -> Iterator[socket.socket]:
    """A private server that syncs before every reply, as PostgreSQL does at a commit."""
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory) / "socket"
        command = ["redis-server", "--port", "0", "--unixsocket", str(path), "--dir", directory]
        command += ["--appendonly", "yes", "--appendfsync", "always", "--save", ""]
        command += ["--auto-aof-rewrite-percentage", "0", "--loadmodule", module]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL) as server:
            try:
                while not path.exists():
                    if server.poll() is not None:
                        raise RuntimeError(f"redis-server did not start with {module}")
                    time.sleep(0.05)
                with socket.socket(socket.AF_UNIX) as connection:
                    connection.connect(str(path))
                    yield connection
            finally:
                server.terminate()


def seconds_per_key(send: Callable[[bytes], None], requests: list[bytes]) -> float:
    start = time.perf_counter()
    for request in requests:
        send(request)
    return (time.perf_counter() - start) / KEYS


def through_redis(redis: socket.socket, command: str, batches: Batches) -> float:
    reply_size = len(f"*{BATCH}\r\n") + BATCH * len(":1\r\n")

    def send(request: bytes) -> None:
        redis.sendall(request)
        assert redis.recv(reply_size, socket.MSG_WAITALL).startswith(b"*")

    return seconds_per_key(send, [encode(f"BF.{command}", "seen", *keys) for keys in batches])


def binary_array(keys: list[str]) -> bytes:
    elements = b"".join(struct.pack("!i", len(key)) + key.encode() for key in keys)
    return struct.pack("!5i", 1, 0, TEXT_OID, len(keys), 1) + elements


def through_libpq(command: str, batches: Batches) -> float:
    """Like the client of Redis, this one encodes its keys beforehand and decodes no answers."""
    libpq = ctypes.CDLL(ctypes.util.find_library("pq"))
    for function in (libpq.PQconnectdb, libpq.PQprepare, libpq.PQexecPrepared):
        function.restype = ctypes.POINTER(ctypes.c_char)
    connection = libpq.PQconnectdb(b"")
    statement = f"SELECT bf.{command}('seen', $1::text[])".encode()
    libpq.PQclear(libpq.PQprepare(connection, b"", statement, 1, None))
    is_binary = ctypes.byref(ctypes.c_int(1))

    def send(array: bytes) -> None:
        value, size = ctypes.byref(ctypes.c_char_p(array)), ctypes.byref(ctypes.c_int(len(array)))
        result = libpq.PQexecPrepared(connection, b"", 1, value, size, is_binary, 1)
        assert libpq.PQresultStatus(result) == PGRES_TUPLES_OK
        libpq.PQclear(result)

    seconds = seconds_per_key(send, [binary_array(keys) for keys in batches])
    libpq.PQfinish(connection)
    return seconds


def run_round(session: Session, redis: socket.socket, batches: Batches) -> dict[str, list[float]]:
    """For each command, the seconds a key: from a table, from a socket, and in Redis."""
    reset = f"SELECT bf.drop('seen'), bf.reserve('seen', {ERROR_RATE}, {KEYS}); CHECKPOINT"
    reserve = encode("BF.RESERVE", "seen", str(ERROR_RATE), str(KEYS))
    for request in (encode("FLUSHALL"), reserve):
        redis.sendall(request)
        assert redis.recv(100) == b"+OK\r\n"

    session.run(reset)
    adds = [per_key("SELECT bf.madd('seen', urls)")]
    session.run(reset)
    adds += [through_libpq("madd", batches), through_redis(redis, "MADD", batches)]
    probes = [
        per_key("SELECT bf.mexists('seen', urls)"),
        through_libpq("mexists", batches),
        through_redis(redis, "MEXISTS", batches),
    ]
    return {"bf.madd": adds, "bf.mexists": probes}


def main() -> None:
    heading(f"Beside RedisBloom: {KEYS:,} URLs at {ERROR_RATE:g}, batches of {BATCH:,}")
    module = os.environ.get("REDISBLOOM")
    if not module:
        print("Skipped, because REDISBLOOM is not set.")
        return
    configure_server()
    with Session() as session, redis_server(module) as redis:
        create_batches(session)
        batches = session.rows("SELECT array_to_string(urls, E'\\t') FROM batches ORDER BY id")
        rounds = [run_round(session, redis, batches) for _ in range(ROUNDS)]

    for command in rounds[0]:
        theirs = [times[command][2] for times in rounds]
        for column, source in enumerate(("a table", "the client")):
            ours = [times[command][column] for times in rounds]
            each = ", ".join(f"{redis / our:.2f}" for redis, our in zip(theirs, ours))
            report(
                f"{command}, keys from {source}: RedisBloom's rate times",
                min(theirs) / min(ours),
                at_least=TARGETS[command],
                note=f"{min(ours) * 1e6:.2f} and {min(theirs) * 1e6:.2f} us; by round {each}",
            )


if __name__ == "__main__":
    main()
