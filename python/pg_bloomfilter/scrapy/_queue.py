"""The queue's tables, and the one transaction in which a worker exchanges requests with them.

Everything here blocks, so the scheduler calls it in a thread.

An add of a key waits for another transaction that has added it, and so does that of a start
request. Workers still cannot deadlock: each adds all of its keys in one call, then its start
requests in sorted order, and it skips the rows that others have locked.
"""

from __future__ import annotations

import itertools
import json
import time
import uuid
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import psycopg
from scrapy.settings import BaseSettings

from ._seen import Connection, connect, open_filter

# A worker whose connection is gone has this many seconds to open another.
RECONNECT_SECONDS = 5.0
# A worker that dies takes all of its requests with it. So a request that has seen two deaths is
# a suspect, of which a worker takes one at a time, and only then can it be blamed and given up.
SUSPECT_DEATHS = 2
MAX_DEATHS = 5

CREATE_TABLES = """
    CREATE TABLE IF NOT EXISTS bloomfilter_crawls (
        id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
        spider text NOT NULL,
        filter text NOT NULL,
        filter_file oid,
        UNIQUE (spider, filter)
    );
    CREATE TABLE IF NOT EXISTS bloomfilter_workers (
        id uuid PRIMARY KEY,
        crawl int NOT NULL,
        backend_pid int NOT NULL DEFAULT pg_backend_pid(),
        seen_at timestamptz NOT NULL DEFAULT now(),
        timeout interval NOT NULL,
        exchanges bigint NOT NULL
    );
    CREATE TABLE IF NOT EXISTS bloomfilter_starts (
        crawl int,
        key bytea,
        PRIMARY KEY (crawl, key)
    );
    CREATE TABLE bloomfilter_requests (
        id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
        crawl int NOT NULL,
        state text NOT NULL DEFAULT 'ready'
            CHECK (state IN ('ready', 'held', 'waiting', 'suspect', 'failed')),
        priority float8 NOT NULL,
        url text NOT NULL,
        request text NOT NULL,
        worker uuid,
        retry_at timestamptz,
        failures int NOT NULL DEFAULT 0,
        deaths int NOT NULL DEFAULT 0,
        error text
    );
    CREATE INDEX ON bloomfilter_requests (crawl, state, priority DESC, id);
"""
DESCRIBE_FILTER = """
    SELECT format('%%s.%%I', relnamespace::regnamespace, relname), transactional,
           extract(epoch FROM ttl)::float8
    FROM pg_class LEFT JOIN bf.filters ON name = oid::regclass::text WHERE oid = %s::regclass
"""
ADD_CRAWL = "INSERT INTO bloomfilter_crawls (spider, filter) VALUES (%s, %s) RETURNING id"
FIND_CRAWL = "SELECT id FROM bloomfilter_crawls WHERE spider = %s AND filter = %s"
# A filter that was dropped or cleared has a new file. The crawl must then go back to its start,
# even if it has requests left, because those may not lead to every page.
NOTICE_NEW_FILTER = """
    WITH changed AS (
        UPDATE bloomfilter_crawls SET filter_file = file
        FROM pg_relation_filenode(%(filter)s::regclass) AS file
        WHERE id = %(crawl)s AND filter_file IS DISTINCT FROM file RETURNING id
    )
    DELETE FROM bloomfilter_starts WHERE crawl IN (TABLE changed)
"""
UNFINISHED = """
    EXISTS (SELECT FROM bloomfilter_requests
            WHERE crawl = %(crawl)s AND state IN ('ready', 'held', 'waiting', 'suspect'))
"""
# A worker that finds no work left begins a new run. Another may be queueing its start requests at
# that moment, so the test and the changes must share the snapshot of one statement.
BEGIN_RUN = f"""
    WITH forgotten AS (
        DELETE FROM bloomfilter_starts WHERE crawl = %(crawl)s AND NOT {UNFINISHED}
    ), gone AS (
        DELETE FROM bloomfilter_workers
        WHERE crawl = %(crawl)s AND seen_at < now() - timeout AND NOT {UNFINISHED}
    )
    UPDATE bloomfilter_requests
    SET state = CASE WHEN deaths < {SUSPECT_DEATHS} THEN 'ready' ELSE 'suspect' END, failures = 0
    WHERE crawl = %(crawl)s AND state = 'failed' AND NOT {UNFINISHED}
"""
# A queue's size changes faster than its statistics, and only the index scans are always cheap.
# The timeout keeps a frozen worker from holding the keys that it has added.
BEGIN_EXCHANGE = """
    SELECT set_config('enable_seqscan', 'off', true), set_config('enable_bitmapscan', 'off', true),
           set_config('jit', 'off', true),
           set_config('idle_in_transaction_session_timeout', %(timeout_ms)s, true),
           (SELECT exchanges FROM bloomfilter_workers WHERE id = %(worker)s FOR UPDATE)
"""
SIGN_IN = """
    INSERT INTO bloomfilter_workers (id, crawl, timeout, exchanges)
    VALUES (%(worker)s, %(crawl)s, %(timeout_ms)s::int * interval '1 ms', %(exchanges)s + 1)
    ON CONFLICT (id) DO UPDATE
    SET backend_pid = excluded.backend_pid, seen_at = now(), exchanges = excluded.exchanges
    WHERE bloomfilter_workers.exchanges = %(exchanges)s
"""
SHOW_LIFE = "UPDATE bloomfilter_workers SET seen_at = clock_timestamp() WHERE id = %(worker)s"
# The worker's own row stays, in case this transaction is repeated. Another worker will remove it.
RELEASE = """
    UPDATE bloomfilter_requests SET state = 'ready', worker = NULL
    WHERE crawl = %(crawl)s AND state = 'held' AND worker = %(worker)s
"""
# Unlike bf.madd, this fails if the filter was dropped, and does not make a small one in its place.
ADD_KEYS = """
    SELECT bf.insert(%(filter)s, nocreate => true, keys => ARRAY(
        SELECT decode(key, 'hex') FROM json_array_elements_text(%(keys)s::json) AS key))
"""
ADD_STARTS = """
    INSERT INTO bloomfilter_starts
    SELECT %(crawl)s, decode(key, 'hex') FROM json_array_elements_text(%(keys)s::json) AS key
    ORDER BY 2 ON CONFLICT DO NOTHING RETURNING encode(key, 'hex')
"""
ADD_REQUESTS = """
    INSERT INTO bloomfilter_requests (crawl, priority, url, request)
    SELECT %(crawl)s, (link->>0)::float8, link->>1, link->>2
    FROM json_array_elements(%(links)s::json) AS link
"""
# A request that was given to another worker in the meantime is now that worker's to finish.
DELETE_HANDLED = """
    DELETE FROM bloomfilter_requests WHERE id = ANY (%(ids)s::bigint[]) AND worker = %(worker)s
"""
PUT_BACK = """
    UPDATE bloomfilter_requests AS old
    SET state = new.state, worker = NULL, retry_at = now() + new.delay * interval '1 s',
        failures = failures + (new.error IS NOT NULL)::int, error = coalesce(new.error, old.error)
    FROM json_to_recordset(%(outcomes)s::json)
        AS new (id bigint, state text, error text, delay float8)
    WHERE old.id = new.id AND crawl = %(crawl)s AND old.state = 'held' AND worker = %(worker)s
"""
# While the server was down or out of reach, no worker could report. So silence counts only for as
# long as this worker has itself been connected.
REMOVE_DEAD = f"""
    DELETE FROM bloomfilter_workers WHERE id = ANY (ARRAY(
        SELECT id FROM bloomfilter_workers
        WHERE crawl = %(crawl)s AND id <> %(worker)s
          AND least(now() - seen_at, %(connected)s::float8 * interval '1 s') > CASE
              WHEN EXISTS (SELECT FROM pg_stat_get_activity(backend_pid)) THEN timeout
              ELSE least(timeout, interval '{RECONNECT_SECONDS} s') END
        FOR UPDATE SKIP LOCKED))
"""
RECOVER = f"""
    UPDATE bloomfilter_requests
    SET worker = NULL, deaths = deaths + 1, error = 'The worker that held it died',
        state = CASE WHEN deaths + 1 < {SUSPECT_DEATHS} THEN 'ready'
                     WHEN deaths + 1 < {MAX_DEATHS} THEN 'suspect' ELSE 'failed' END
    WHERE id = ANY (ARRAY(
        SELECT id FROM bloomfilter_requests
        WHERE crawl = %(crawl)s AND state = 'held'
          AND worker <> ALL (ARRAY(SELECT id FROM bloomfilter_workers))
        FOR UPDATE SKIP LOCKED))
"""
END_WAITS = """
    UPDATE bloomfilter_requests SET state = 'ready' WHERE id = ANY (ARRAY(
        SELECT id FROM bloomfilter_requests
        WHERE crawl = %(crawl)s AND state = 'waiting' AND retry_at <= now()
        FOR UPDATE SKIP LOCKED))
"""
TAKE = """
    WITH ready AS (
        SELECT id FROM bloomfilter_requests WHERE crawl = %(crawl)s AND state = 'ready'
        ORDER BY priority DESC, id LIMIT %(wanted)s FOR UPDATE SKIP LOCKED
    ), suspect AS (
        SELECT id FROM bloomfilter_requests WHERE crawl = %(crawl)s AND state = 'suspect'
        ORDER BY priority DESC, id LIMIT %(suspects)s FOR UPDATE SKIP LOCKED
    )
    UPDATE bloomfilter_requests SET state = 'held', worker = %(worker)s
    WHERE id = ANY (ARRAY(TABLE ready UNION ALL TABLE suspect))
    RETURNING id, worker, priority, request, failures, deaths
"""
COUNT_FAILED = """
    SELECT count(*) FROM bloomfilter_requests WHERE crawl = %(crawl)s AND state = 'failed'
"""


class Link(NamedTuple):
    """A request on its way into the queue."""

    priority: float
    url: str
    text: str
    # The filter's key, unless the request bypasses the filter.
    fingerprint: bytes | None
    # What tells a start request that bypasses the filter from other workers' copies of it.
    start_key: bytes | None


class Row(NamedTuple):
    """A request that a worker has taken."""

    id: int
    worker: uuid.UUID
    priority: float
    text: str
    failures: int
    deaths: int


class Outcome(NamedTuple):
    """What becomes of a row. Without a state, it has been handled, and leaves the queue."""

    row: Row
    state: str | None = None
    error: str | None = None
    delay: float | None = None


@dataclass
class Batch:
    links: list[Link] = field(default_factory=list)
    outcomes: list[Outcome] = field(default_factory=list)
    wanted: int = 0
    wants_suspect: bool = False
    is_last: bool = False


@dataclass
class Reply:
    is_new: list[bool] = field(default_factory=list)
    rows: list[Row] = field(default_factory=list)
    # The crawl has no request left, neither in the queue nor with any worker.
    is_finished: bool = False
    # The worker was taken for dead, or the server lost its last commits. It holds no older row.
    has_lost_rows: bool = False
    recovered: int = 0
    failed: int = 0


class Queue:
    def __init__(self, settings: BaseSettings, spider: str) -> None:
        self.settings = settings
        self.spider = spider
        self.timeout = settings.getfloat("BLOOMFILTER_TIMEOUT", 60)
        self.ttl: float | None = None
        self._connection: Connection | None = None
        self._connected_at = 0.0
        self._upkeep_at = 0.0
        self._filter = ""
        self._crawl = 0
        self._worker = uuid.uuid4()
        self._exchanges = 0
        self._has_lost_rows = False
        # This holds a transaction's reply from before its COMMIT until that returns.
        self._in_doubt: Reply | None = None

    def open(self) -> int:
        """Creates what is missing. Returns how many failed requests get another try."""
        connection = self._connect()
        with connection.transaction():
            name = open_filter(connection, self.settings, self.spider)
            [(self._filter, is_transactional, self.ttl)] = connection.execute(
                DESCRIBE_FILTER, [name]
            )
            if is_transactional is False:
                raise ValueError(
                    f"The filter {self._filter} is not transactional, so a failed transaction "
                    "would lose requests. Switch it with bf.alter(name, transactional => true), "
                    "or set BLOOMFILTER_NAME to a new name."
                )
            [(has_tables,)] = connection.execute("SELECT to_regclass('bloomfilter_requests')")
            if not has_tables:
                connection.execute(CREATE_TABLES)
            crawl = [self.spider, self._filter]
            [(self._crawl,)] = list(connection.execute(FIND_CRAWL, crawl)) or connection.execute(
                ADD_CRAWL, crawl
            )
            self._run(NOTICE_NEW_FILTER)
            return self._run(BEGIN_RUN).rowcount

    def exchange(self, batch: Batch) -> Reply:
        """Applies a batch exactly once, provided that the caller repeats it after an error."""
        try:
            with self._connect().transaction():
                reply = self._exchange(batch)
        except psycopg.Error:
            self.close()
            raise
        self._in_doubt, self._has_lost_rows = None, False
        self._exchanges += 1
        return reply

    def close(self) -> None:
        if self._connection:
            self._connection.close()
        self._connection = None

    def _connect(self) -> Connection:
        if not self._connection:
            self._connection = connect(self.settings)
            self._connected_at = time.monotonic()
        return self._connection

    def _run(self, query: str, **parameters: Any) -> psycopg.Cursor[Any]:
        shared = {
            "crawl": self._crawl,
            "filter": self._filter,
            "worker": self._worker,
            "timeout_ms": str(round(self.timeout * 1000)),
        }
        return self._connect().execute(query, {**shared, **parameters})

    def _exchange(self, batch: Batch) -> Reply:
        began = time.monotonic()
        [(*_, exchanges)] = self._run(BEGIN_EXCHANGE)
        if self._in_doubt and exchanges == self._exchanges + 1:
            # Only the reply to COMMIT was lost.
            return self._in_doubt

        if (exchanges or 0) != self._exchanges:
            # What we believe about our rows is wrong, so give them up, and go on as a new worker.
            self._run(RELEASE)
            self._worker, self._exchanges, self._has_lost_rows = uuid.uuid4(), 0, True
        if not self._run(SIGN_IN, exchanges=self._exchanges).rowcount:
            raise psycopg.OperationalError("an earlier try of this transaction has just committed")
        reply = Reply(is_new=self._add(batch.links), has_lost_rows=self._has_lost_rows)
        self._settle(batch.outcomes)
        if batch.is_last:
            self._run(RELEASE)
            [(reply.failed,)] = self._run(COUNT_FAILED)
        else:
            self._take(batch, reply)
        if time.monotonic() - began > 1:
            # The time spent waiting for another's keys must not count as silence.
            self._run(SHOW_LIFE)
        self._in_doubt = reply
        return reply

    def _add(self, links: list[Link]) -> list[bool]:
        fingerprints = [link.fingerprint.hex() for link in links if link.fingerprint is not None]
        start_keys = [link.start_key.hex() for link in links if link.start_key]
        answers, new_starts = [], set()
        if fingerprints:
            [(answers,)] = self._run(ADD_KEYS, keys=json.dumps(fingerprints))
        if start_keys:
            new_starts = {key for (key,) in self._run(ADD_STARTS, keys=json.dumps(start_keys))}

        answer = iter(answers)
        is_new = [
            next(answer)
            if link.fingerprint is not None
            else not link.start_key or link.start_key.hex() in new_starts
            for link in links
        ]
        # JSON has no infinite numbers, so a priority travels as text.
        rows = [
            (str(link.priority), _escape(link.url), link.text)
            for link in itertools.compress(links, is_new)
        ]
        if rows:
            self._run(ADD_REQUESTS, links=json.dumps(rows))
        return is_new

    def _settle(self, outcomes: list[Outcome]) -> None:
        ours = [outcome for outcome in outcomes if outcome.row.worker == self._worker]
        if handled := [outcome.row.id for outcome in ours if not outcome.state]:
            self._run(DELETE_HANDLED, ids=handled)
        others = [
            {"id": row.id, "state": state, "error": error and _escape(error), "delay": delay}
            for row, state, error, delay in ours
            if state
        ]
        if others:
            self._run(PUT_BACK, outcomes=json.dumps(others))

    def _take(self, batch: Batch, reply: Reply) -> None:
        now = time.monotonic()
        if now >= self._upkeep_at:
            self._upkeep_at = now + 0.5
            self._run(REMOVE_DEAD, connected=now - self._connected_at)
            reply.recovered = self._run(RECOVER).rowcount
            self._run(END_WAITS)
        if batch.wanted:
            taken = self._run(TAKE, wanted=batch.wanted, suspects=int(batch.wants_suspect))
            reply.rows = [Row(*row) for row in taken]
            if not reply.rows:
                [(reply.is_finished,)] = self._run(f"SELECT NOT {UNFINISHED}")


def _escape(text: str) -> str:
    """A NUL, or a character that the database's encoding lacks, would fail the whole batch."""
    return text.encode("unicode_escape").decode()
