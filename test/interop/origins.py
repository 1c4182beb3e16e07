"""The real programs behind one interface: build a filter from keys, or probe a given one.

A filter is a list of (iterator, bytes). Only a Redis dump has more than one.
"""

import io
import os
import subprocess
import tempfile
import time
from collections import namedtuple
from contextlib import contextmanager
from pathlib import Path

import duckdb
import pybloom_live
import redis

Case = namedtuple("Case", "key_type capacity error_rate expansion")


def classpath_of(name):
    return os.environ.get(f"{name.upper()}_CLASSPATH")


class Java:
    def __init__(self, name, process):
        self.format = name.lower()
        self.process = process

    def ask(self, words, keys):
        for key in keys:
            key = key.encode() if isinstance(key, str) else key
            words.append(key.hex() if isinstance(key, bytes) else key)
        print(*words, file=self.process.stdin, flush=True)
        return self.process.stdout.readline().strip()

    def build(self, case, keys):
        answer = self.ask(["build", case.key_type, case.capacity, case.error_rate], keys)
        return [(0, bytes.fromhex(answer))]

    def probe(self, case, chunks, keys):
        answer = self.ask(["probe", case.key_type, chunks[0][1].hex()], keys)
        return [digit == "1" for digit in answer]


@contextmanager
def java_origin(name):
    with tempfile.TemporaryDirectory() as classes:
        sources = [Path(__file__).with_name(f"{source}.java") for source in ("Origin", name)]
        subprocess.run(["javac", "-cp", classpath_of(name), "-d", classes, *sources], check=True)
        command = ["java", "-cp", f"{classes}:{classpath_of(name)}", name]
        with subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        ) as process:
            yield Java(name, process)


class Pybloom:
    format = "pybloom4" if hasattr(pybloom_live.pybloom, "xxhash") else "pybloom3"

    def build(self, case, keys):
        if case.expansion:
            made = pybloom_live.ScalableBloomFilter(case.capacity, case.error_rate, case.expansion)
        else:
            made = pybloom_live.BloomFilter(case.capacity, case.error_rate)
        for key in keys:
            made.add(key)
        file = io.BytesIO()
        made.tofile(file)
        return [(0, file.getvalue())]

    def probe(self, case, chunks, keys):
        kind = pybloom_live.ScalableBloomFilter if case.expansion else pybloom_live.BloomFilter
        loaded = kind.fromfile(io.BytesIO(chunks[0][1]))
        return [key in loaded for key in keys]


class DuckDB:
    """It reads a filter only inside a file, so probe() replaces the one that build() wrote."""

    format = "parquet"

    def __init__(self, directory):
        self.file = Path(directory, "keys.parquet")

    def locate(self):
        query = "SELECT bloom_filter_offset, bloom_filter_length FROM parquet_metadata(?)"
        offset, length = duckdb.execute(query, [str(self.file)]).fetchone()
        return slice(offset, offset + length)

    def build(self, case, keys):
        duckdb.execute(f"CREATE OR REPLACE TABLE keys (key {case.key_type})")
        duckdb.execute("INSERT INTO keys SELECT unnest(?)", [keys])
        duckdb.execute(
            f"COPY keys TO '{self.file}' (dictionary_size_limit 1000000,"
            f" bloom_filter_false_positive_ratio {case.error_rate})"
        )
        return [(0, self.file.read_bytes()[self.locate()])]

    def probe(self, case, chunks, keys):
        content = bytearray(self.file.read_bytes())
        place = self.locate()
        assert len(chunks[0][1]) == place.stop - place.start
        content[place] = chunks[0][1]
        self.file.write_bytes(content)
        query = f"SELECT * FROM parquet_bloom_probe('{self.file}', 'key', ?::{case.key_type})"
        return [not duckdb.execute(query, [key]).fetchone()[-1] for key in keys]


class Redis:
    format = "redis"

    def __init__(self, url):
        self.url = url
        self.client = redis.Redis.from_url(url)

    def build(self, case, keys):
        growth = {"expansion": case.expansion} if case.expansion else {"noScale": True}
        self.client.delete("filter")
        self.client.bf().reserve("filter", case.error_rate, case.capacity, **growth)
        self.client.bf().madd("filter", *keys)
        chunks = [tuple(self.client.bf().scandump("filter", 0))]
        while chunks[-1][0] != 0:
            chunks.append(tuple(self.client.bf().scandump("filter", chunks[-1][0])))
        return chunks[:-1]

    def probe(self, case, chunks, keys):
        self.client.delete("filter")
        for iterator, data in chunks:
            self.client.bf().loadchunk("filter", iterator, data)
        return [bool(found) for found in self.client.bf().mexists("filter", *keys)]


@contextmanager
def redis_origin():
    with tempfile.TemporaryDirectory() as directory:
        socket = Path(directory, "socket")
        options = ["--port", "0", "--unixsocket", socket, "--save", "", "--dir", directory]
        module = ["--loadmodule", os.environ["REDISBLOOM_MODULE"], "--loglevel", "nothing"]
        with subprocess.Popen([os.environ["REDIS_SERVER"], *options, *module]) as server:
            try:
                while not socket.exists() and server.poll() is None:
                    time.sleep(0.05)
                yield Redis(f"unix://{socket}")
            finally:
                server.terminate()
