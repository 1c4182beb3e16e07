"""A Scrapy duplicate filter that any number of workers share, through a named filter.

A request is marked as seen when a worker queues it, and that queue is the worker's own. So the
requests that a killed worker held are lost: no other worker fetches them until the ttl has passed,
or the filter is cleared. docs/applications.md lists the settings.
"""

from __future__ import annotations

import logging

import psycopg
from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.dupefilters import RFPDupeFilter

logger = logging.getLogger(__name__)

CREATE = """
    SELECT bf.create(%s, %s, %s, ttl => %s::interval,
                     transactional => true, key_type => 'bytea', if_not_exists => true)
"""
# Unlike bf.add, this fails if the filter was dropped, and does not make a small one in its place.
ADD = "SELECT (bf.insert(%s, ARRAY[%s::bytea], nocreate => true))[1]"


class BloomDupeFilter(RFPDupeFilter):
    """Keeps Scrapy's fingerprints, logging and statistics, and replaces its set in memory."""

    def __init__(self, crawler: Crawler) -> None:
        settings = crawler.settings
        super().__init__(
            debug=settings.getbool("DUPEFILTER_DEBUG"), fingerprinter=crawler.request_fingerprinter
        )
        assert crawler.spider
        self.crawler = crawler
        self.name = settings.get("BLOOMFILTER_NAME", f"{crawler.spider.name}:seen")
        self.connection = self._connect()
        with self.connection.transaction():
            capacity = settings.getint("BLOOMFILTER_CAPACITY", 1_000_000)
            error_rate = settings.getfloat("BLOOMFILTER_ERROR_RATE", 0.0001)
            ttl = settings.get("BLOOMFILTER_TTL")
            self.connection.execute(CREATE, [self.name, capacity, error_rate, ttl and str(ttl)])

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> BloomDupeFilter:
        return cls(crawler)

    def request_seen(self, request: Request) -> bool:
        try:
            return not self._add(self.fingerprinter.fingerprint(request))
        except psycopg.Error:
            # Left to itself, Scrapy would drop the request and report a finished crawl.
            logger.exception("Stopping, because the filter %s failed on %s", self.name, request)
            assert self.crawler.engine and self.crawler.spider
            self.crawler.engine.close_spider(self.crawler.spider, "bloomfilter_failed")
            # With JOBDIR, the request is then saved for the next run.
            return False

    def close(self, reason: str) -> None:
        self.connection.close()

    def _connect(self) -> psycopg.Connection[tuple[bool]]:
        connection: psycopg.Connection[tuple[bool]] = psycopg.connect(
            self.crawler.settings.get("BLOOMFILTER_DSN", "")
        )
        # At a stricter level, two workers that meet at one key would get serialization errors.
        connection.isolation_level = psycopg.IsolationLevel.READ_COMMITTED
        return connection

    def _add(self, fingerprint: bytes) -> bool:
        """Returns whether the fingerprint is new. A lost connection is opened again, once."""
        is_new = False
        try:
            with self.connection.transaction():
                [(is_new,)] = self.connection.execute(ADD, [self.name, fingerprint])
        except psycopg.OperationalError:
            self.connection.close()
            self.connection = self._connect()
            with self.connection.transaction():
                [(is_new_now,)] = self.connection.execute(ADD, [self.name, fingerprint])
            # If only the reply to COMMIT was lost, the second add has found our own first one.
            is_new = is_new or is_new_now
        return is_new
