"""A scheduler whose queue is a table, which any number of workers share.

The reactor never waits for the database. It collects links and finished requests in an outbox,
and a thread exchanges them for more requests, one transaction at a time. The outbox is sent in
order, and a request enters it after its links. So no request leaves the queue before they are in.
"""

from __future__ import annotations

import hashlib
import heapq
import itertools
import logging
import math
import time
from collections import Counter, deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any, TypeVar
from weakref import WeakKeyDictionary, WeakSet

import psycopg
from scrapy import Request, Spider, signals
from scrapy.core.scheduler import BaseScheduler
from scrapy.core.scheduler import Scheduler as LocalScheduler
from scrapy.crawler import Crawler
from scrapy.dupefilters import BaseDupeFilter, RFPDupeFilter
from scrapy.exceptions import IgnoreRequest
from scrapy.http import Response
from scrapy.utils.misc import load_object
from twisted.internet.defer import Deferred
from twisted.internet.task import deferLater
from twisted.python.failure import Failure

from ._dupefilter import BloomDupeFilter
from ._engine import flush_feeds, is_trial, observe, stop_crawl
from ._queue import SUSPECT_DEATHS, Batch, Link, Outcome, Queue, Reply, Row
from ._serialization import dump, dump_request, load_request

logger = logging.getLogger(__name__)
T = TypeVar("T")

MAX_BATCH_LINKS = 2000
MAX_RECENT_KEYS = 100_000
# A busy worker lets this many seconds' news gather for one transaction.
GATHER_SECONDS = 0.02
# A worker without news asks this often for requests, which also shows that it is alive.
POLL_SECONDS = 0.2
# A callback that runs for longer than this has its links queued before it ends.
HOLD_LINKS_SECONDS = 5.0
RETRY_DELAYS = (1, 2, 4, 8, 16)

Links = list[tuple[Link, Request]]


@dataclass(eq=False)
class Job:
    """A row that the engine is working on."""

    row: Row
    request: Request | None = None
    # This counts the row's own request, and its descendants that can live only in memory.
    open_requests: int = 1
    keys_in_memory: set[bytes] = field(default_factory=set)
    links: Links = field(default_factory=list)
    links_since: float = 0.0
    error: str | None = None
    retry_delay: float | None = None


class Scheduler(BaseScheduler):
    def __init__(self, crawler: Crawler) -> None:
        # Importing the reactor installs one, so that must wait until Scrapy has made its choice.
        from twisted.internet import reactor

        assert crawler.spider and crawler.stats and crawler.request_fingerprinter
        settings = crawler.settings
        self.crawler = crawler
        self.spider = crawler.spider
        self.stats = crawler.stats
        self._reactor: Any = reactor
        self._fingerprint = crawler.request_fingerprinter.fingerprint
        self._duplicate_log = RFPDupeFilter(
            debug=settings.getbool("DUPEFILTER_DEBUG"), fingerprinter=crawler.request_fingerprinter
        )
        dupefilter = load_object(settings["DUPEFILTER_CLASS"])
        self._filters = dupefilter is not BaseDupeFilter
        if dupefilter not in (BaseDupeFilter, RFPDupeFilter, BloomDupeFilter):
            logger.warning(
                "This scheduler does not use DUPEFILTER_CLASS. To choose which requests are "
                "duplicates, set REQUEST_FINGERPRINTER_CLASS."
            )
        self._retry_codes = {int(code) for code in settings.getlist("RETRY_HTTP_CODES")}
        self._retry_delays = [
            float(delay) for delay in settings.getlist("BLOOMFILTER_RETRY_DELAYS", [*RETRY_DELAYS])
        ]
        self._least_prefetch = 2 * max(1, settings.getint("CONCURRENT_REQUESTS"))
        self._prefetch = self._least_prefetch
        self._rows_used = 0

        self._queue = Queue(settings, self.spider.name)
        self._thread = ThreadPoolExecutor(1, "bloomfilter")
        self._outbox: deque[tuple[Links, Outcome | None]] = deque()
        # The row that should be fetched next comes last.
        self._rows: list[Row] = []
        self._suspects: set[Row] = set()
        self._jobs: dict[Request, Job] = {}
        self._parents: WeakKeyDictionary[Request, Job] = WeakKeyDictionary()
        self._start_requests: WeakSet[Request] = WeakSet()
        self._start_counts: Counter[bytes] = Counter()
        # Most links are repeats, such as a site's menu. These keys are in the outbox or the filter.
        self._recent: set[bytes] = set()
        self._recent_since = time.monotonic()
        # This heap holds the requests that cannot be stored, by priority and then by arrival.
        self._in_memory: list[tuple[float, int, Request, Job | None]] = []
        self._arrivals = itertools.count()
        self._seen_in_memory: set[bytes] = set()

        self._loop: Deferred[None] | None = None
        self._pause: Deferred[None] | None = None
        self._is_finished = False
        self._is_closing = False

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Any:
        if is_trial(crawler):
            # Trying out one page must neither take the crawl's requests nor add to them.
            return LocalScheduler.from_crawler(crawler)
        return cls(crawler)

    # What the engine asks of a scheduler

    def open(self, spider: Spider) -> Deferred[None]:
        self._wake_engine = observe(self.crawler, self)
        self.crawler.signals.connect(self._on_item_error, signals.item_error)
        # If a pipeline fails to open, the crawl never starts, and must not hold any requests.
        self.crawler.signals.connect(self._on_spider_opened, signals.spider_opened)

        def report(retried: int) -> None:
            if retried:
                logger.info("Trying again %d requests that failed in an earlier run", retried)

        return self._in_thread(self._queue.open).addCallback(report)

    def close(self, reason: str) -> Deferred[None]:
        self._is_closing = True
        self._hurry()
        return Deferred.fromCoroutine(self._close())

    def has_pending_requests(self) -> bool:
        return bool(self._outbox or self._in_memory) or not self._is_finished

    def enqueue_request(self, request: Request) -> bool:
        """A duplicate that only the database knows of is accepted here, and dropped later."""
        job = self._parents.pop(request, None)
        fingerprint = None
        if self._filters and not request.dont_filter:
            fingerprint = self._fingerprint(request)
            if fingerprint in self._recent or fingerprint in self._seen_in_memory:
                self._duplicate_log.log(request, self.spider)
                return False
        try:
            text = dump_request(request, self.spider)
        except ValueError as error:
            self._keep_in_memory(request, fingerprint, job, error)
            return True

        is_start = fingerprint is None and request in self._start_requests
        self._start_requests.discard(request)
        start_key = self._start_key(request) if is_start else None
        link = Link(float(request.priority), request.url, text, fingerprint, start_key)
        if job and job.open_requests:
            # Links wait for their page's end, so that one transaction has both. If the worker dies
            # before it, the page is fetched again, and its dont_filter links are not queued twice.
            if not job.links:
                job.links_since = time.monotonic()
            job.links.append((link, request))
        else:
            self._post([(link, request)])
        return True

    def next_request(self) -> Request | None:
        if self._in_memory:
            _, _, request, job = heapq.heappop(self._in_memory)
            if job:
                self._jobs[request] = job
            self.stats.inc_value("scheduler/dequeued")
            return request
        while self._rows:
            job = Job(self._rows.pop())
            self._rows_used += 1
            try:
                request = load_request(job.row.text, self.spider)
            except Exception as error:
                # The spider may have lost a callback since the request was queued.
                logger.error("Cannot read request %d of the queue: %r", job.row.id, error)
                job.error = _describe(error)
                self._finish(job)
                continue
            job.request = request
            self._jobs[request] = job
            self.stats.inc_value("scheduler/dequeued")
            return request
        return None

    # What the engine is seen to do

    def on_start_request(self, request: Request) -> None:
        self._start_requests.add(request)

    def on_child(self, parent: Request, child: Request) -> None:
        if job := self._jobs.get(parent):
            self._parents[child] = job

    def on_download(self, request: Request, result: Response | Failure) -> bool:
        job = self._jobs.get(request)
        error = self._download_error(request, result)
        if not job or not error:
            return True
        job.error = error
        # Scrapy retries what may be a passing fault, but does so at once. If it did, we go on more
        # slowly. As with its own retries, the errback hears only of the last failure.
        was_retried = request is job.request and request.meta.get("retry_times")
        if was_retried and job.row.failures < len(self._retry_delays):
            job.retry_delay = self._retry_delays[job.row.failures]
            logger.info("Will try %s again in %g s: %s", request, job.retry_delay, error)
            return False
        return True

    def on_error(self, request: Request, failure: Failure) -> None:
        job = self._jobs.get(request)
        if job and not isinstance(failure.value, IgnoreRequest):
            job.error = _describe(failure.value)

    def on_handled(self, request: Request) -> None:
        if job := self._jobs.pop(request, None):
            job.open_requests -= 1
            if not job.open_requests:
                self._finish(job)

    def _on_item_error(self, response: Response | Failure | None, failure: Failure) -> None:
        if request := getattr(response, "request", None):
            self.on_error(request, failure)

    def _on_spider_opened(self) -> None:
        self._loop = Deferred.fromCoroutine(self._run())

    def _download_error(self, request: Request, result: Response | Failure) -> str | None:
        """A request that was dropped on purpose has not failed, and nor has a missing page."""
        if isinstance(result, Failure):
            return None if isinstance(result.value, IgnoreRequest) else _describe(result.value)
        if result.status not in self._retry_codes or self._spider_takes(request, result.status):
            return None
        return f"HTTP status {result.status}"

    def _spider_takes(self, request: Request, status: int) -> bool:
        meta, settings = request.meta, self.crawler.settings
        if meta.get("handle_httpstatus_all"):
            return True
        if "handle_httpstatus_list" in meta:
            return status in meta["handle_httpstatus_list"]
        allowed = settings.getlist("HTTPERROR_ALLOWED_CODES")
        return settings.getbool("HTTPERROR_ALLOW_ALL") or status in getattr(
            self.spider, "handle_httpstatus_list", allowed
        )

    # The outbox

    def _start_key(self, request: Request) -> bytes:
        """Is the same in every worker, but differs if one worker yields a request twice."""
        meta = {key: value for key, value in request.meta.items() if key != "is_start_request"}
        details = dump([getattr(request.callback, "__name__", None), request.cb_kwargs, meta])
        digest = hashlib.sha256(self._fingerprint(request) + details.encode()).digest()[:16]
        self._start_counts[digest] += 1
        return digest + self._start_counts[digest].to_bytes(4, "big")

    def _keep_in_memory(
        self, request: Request, fingerprint: bytes | None, job: Job | None, error: ValueError
    ) -> None:
        """The filter is not told, and the page that gave the request stays in the queue for it."""
        if not self.stats.get_value("scheduler/unserializable"):
            logger.warning(
                "Only this worker can fetch %s, because it cannot be serialized: %s. To share such "
                "requests, use the spider's methods as callbacks, and plain data or items in meta "
                "and cb_kwargs. The statistic scheduler/unserializable counts further ones.",
                request,
                error,
            )
        self.stats.inc_value("scheduler/unserializable")
        self.stats.inc_value("scheduler/enqueued")
        if fingerprint is not None:
            self._seen_in_memory.add(fingerprint)
        if job:
            job.open_requests += 1
            if fingerprint is not None:
                job.keys_in_memory.add(fingerprint)
        heapq.heappush(self._in_memory, (-request.priority, next(self._arrivals), request, job))

    def _finish(self, job: Job) -> None:
        if job.retry_delay is not None:
            outcome = Outcome(job.row, "waiting", job.error, job.retry_delay)
        else:
            outcome = Outcome(job.row, "failed" if job.error else None, job.error)
        if job.error:
            self._seen_in_memory -= job.keys_in_memory
        self._suspects.discard(job.row)
        self._post(job.links, outcome)
        job.links = []

    def _post(self, links: Links, outcome: Outcome | None = None) -> None:
        self._recent.update(link.fingerprint for link, _ in links if link.fingerprint is not None)
        self._outbox.append((links, outcome))
        self._is_finished = False
        self._hurry()

    def _next_batch(self) -> tuple[Batch, list[Request]]:
        now = time.monotonic()
        for job in self._jobs.values():
            if job.links and now - job.links_since > HOLD_LINKS_SECONDS:
                self._post(job.links)
                job.links = []
        # A key that we remember may expire from the filter, so we remember it only briefly.
        is_stale = now - self._recent_since > (self._queue.ttl or math.inf) / 100
        if is_stale or len(self._recent) > MAX_RECENT_KEYS:
            self._recent, self._recent_since = set(), now

        batch, requests = Batch(), []
        while self._outbox and len(batch.links) < MAX_BATCH_LINKS:
            links, outcome = self._outbox.popleft()
            batch.links += [link for link, _ in links]
            requests += [request for _, request in links]
            if outcome:
                batch.outcomes.append(outcome)
        # Rows that were taken in advance make way for links that are more urgent.
        displaced = 0
        for priority in sorted((link.priority for link in batch.links), reverse=True):
            if not self._rows or priority <= self._rows[0].priority:
                break
            row = self._rows.pop(0)
            self._suspects.discard(row)
            batch.outcomes.append(Outcome(row, "ready"))
            displaced += 1
        if self._is_closing:
            batch.is_last = not self._outbox
        else:
            # While the reactor is busy, the thread waits for the GIL after every statement. So a
            # fast crawl takes enough rows for three such transactions. A slow one leaves them to
            # other workers.
            self._prefetch = max(self._least_prefetch, 3 * self._rows_used)
            self._rows_used = 0
            batch.wanted = max(displaced, self._prefetch - len(self._rows))
            batch.wants_suspect = not self._suspects
        return batch, requests

    def _receive(self, reply: Reply, batch: Batch, requests: list[Request]) -> None:
        if reply.has_lost_rows:
            logger.warning("This worker was out of touch, so its requests went back to the queue")
            self._rows.clear()
            self._recent.clear()
            self._seen_in_memory.clear()
        if reply.recovered:
            logger.warning("A worker has died. Taking over its %d requests", reply.recovered)
            self.stats.inc_value("bloomfilter/recovered", reply.recovered)
        self._rows += reply.rows
        self._rows.sort(key=lambda row: (row.priority, -row.id))
        self._suspects.update(row for row in reply.rows if row.deaths >= SUSPECT_DEATHS)

        self.stats.inc_value("scheduler/enqueued", sum(reply.is_new))
        for request, is_new in zip(requests, reply.is_new):
            if not is_new:
                self._duplicate_log.log(request, self.spider)
                self.crawler.signals.send_catch_log(
                    signals.request_dropped, request=request, spider=self.spider
                )
        was_finished = self._is_finished
        self._is_finished = reply.is_finished and not self._outbox
        if reply.rows or self._is_finished and not was_finished:
            self._wake_engine()
        if batch.is_last:
            self.stats.set_value("bloomfilter/failed", reply.failed)
            if reply.failed:
                logger.error(
                    "%d requests have failed. They are in the table bloomfilter_requests, with the "
                    "state 'failed'. Run the spider again to retry them.",
                    reply.failed,
                )

    # The exchange with the database

    async def _run(self) -> None:
        try:
            while True:
                batch, requests = self._next_batch()
                if batch.outcomes:
                    flush_feeds(self.crawler)
                self._receive(await self._exchange(batch), batch, requests)
                if batch.is_last:
                    return
                await self._wait_for_news()
        except Exception:
            # No transaction follows, so the pages whose links were not queued stay in the queue.
            logger.exception("Stopping, because the queue failed. The next run resumes the crawl.")
            self._rows.clear()
            self._is_finished = False
            if not self._is_closing:
                self._reactor.callLater(0, stop_crawl, self.crawler)

    async def _exchange(self, batch: Batch) -> Reply:
        deadline = None
        while True:
            try:
                return await self._in_thread(lambda: self._queue.exchange(batch))
            # The first includes a deadlock with some other program that adds to the filter.
            # After a failover, the address may for a while still lead to a read-only server.
            except (
                psycopg.OperationalError,
                psycopg.errors.IdleInTransactionSessionTimeout,
                psycopg.errors.ReadOnlySqlTransaction,
            ) as error:
                if deadline is None:
                    logger.warning("A transaction on the queue failed. Trying again: %s", error)
                    deadline = time.monotonic() + self._queue.timeout
                if time.monotonic() > deadline:
                    raise
            # A crash may have undone the commits that added these keys.
            self._recent.clear()
            await deferLater(self._reactor, POLL_SECONDS)

    async def _wait_for_news(self) -> None:
        if not self._outbox and not self._is_closing:
            self._pause = Deferred()
            timer = self._reactor.callLater(POLL_SECONDS, self._hurry)
            await self._pause
            if timer.active():
                timer.cancel()
        # Even a delay of zero ends the caller's turn, which may be in the middle of a change.
        has_work = len(self._rows) > self._prefetch // 2
        await deferLater(self._reactor, GATHER_SECONDS if has_work else 0)

    def _hurry(self) -> None:
        pause, self._pause = self._pause, None
        if pause:
            pause.callback(None)

    async def _close(self) -> None:
        if self._loop:
            await self._loop
        await self._in_thread(self._queue.close)
        self._thread.shutdown()

    def _in_thread(self, function: Callable[[], T]) -> Deferred[T]:
        """Twisted's own pool will not do, because slow DNS lookups can occupy all of it."""
        deferred: Deferred[T] = Deferred()

        def deliver(future: Future[T]) -> None:
            if error := future.exception():
                self._reactor.callFromThread(deferred.errback, error)
            else:
                self._reactor.callFromThread(deferred.callback, future.result())

        self._thread.submit(function).add_done_callback(deliver)
        return deferred


def _describe(error: BaseException | None) -> str:
    return f"{type(error).__name__}: {error}"[:1000]
