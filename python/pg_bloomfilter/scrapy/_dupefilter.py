"""A duplicate filter that workers share, for crawls whose queue another scheduler keeps."""

from __future__ import annotations

import logging
from typing import Any

import psycopg
from scrapy import Request, Spider
from scrapy.crawler import Crawler
from scrapy.dupefilters import RFPDupeFilter

from ._engine import is_trial, stop_crawl
from ._seen import connect, open_filter

logger = logging.getLogger(__name__)

# Unlike bf.add, this fails if the filter was dropped, and does not make a small one in its place.
ADD = "SELECT (bf.insert(%s, ARRAY[%s::bytea], nocreate => true))[1]"


class BloomDupeFilter(RFPDupeFilter):
    """Keeps Scrapy's fingerprints, logging and statistics, and replaces its set in memory.

    Schedulers need the answer at once, so each link costs one transaction, which the worker awaits.
    """

    def __init__(self, crawler: Crawler) -> None:
        settings = crawler.settings
        super().__init__(
            debug=settings.getbool("DUPEFILTER_DEBUG"), fingerprinter=crawler.request_fingerprinter
        )
        assert crawler.spider
        self.crawler = crawler
        self.connection = connect(settings)
        with self.connection.transaction():
            self.name = open_filter(self.connection, settings, crawler.spider.name)

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Any:
        # The links of a page that is only tried out must stay new to the crawl.
        return RFPDupeFilter.from_crawler(crawler) if is_trial(crawler) else cls(crawler)

    @classmethod
    def from_spider(cls, spider: Spider) -> BloomDupeFilter:
        """The scheduler of scrapy-redis makes its duplicate filter with this."""
        return cls(spider.crawler)

    def request_seen(self, request: Request) -> bool:
        try:
            return not self._add(self.fingerprinter.fingerprint(request))
        except psycopg.Error:
            # Left to itself, Scrapy would drop the request and report a finished crawl.
            logger.exception("Stopping, because the filter %s failed on %s", self.name, request)
            stop_crawl(self.crawler)
            # With JOBDIR or scrapy-redis, the request is then saved for the next run.
            return False

    def clear(self) -> None:
        """Forgets all requests. The scheduler of scrapy-redis does so when it empties its queue."""
        # The worker's connection may have been lost since its last link.
        with connect(self.crawler.settings) as connection:
            connection.execute("SELECT bf.clear(%s)", [self.name])

    def close(self, reason: str = "") -> None:
        self.connection.close()

    def _add(self, fingerprint: bytes) -> bool:
        """Returns whether the fingerprint is new. A lost connection is opened again, once."""
        is_new = False
        try:
            with self.connection.transaction():
                [(is_new,)] = self.connection.execute(ADD, [self.name, fingerprint])
        except psycopg.OperationalError:
            self.connection.close()
            self.connection = connect(self.crawler.settings)
            with self.connection.transaction():
                [(is_new_now,)] = self.connection.execute(ADD, [self.name, fingerprint])
            # If only the reply to COMMIT was lost, the second add has found our own first one.
            is_new = is_new or is_new_now
        return is_new
