"""All that depends on the private parts of Scrapy's engine.

Scrapy hands a request from the scheduler to the engine, and has no signal for its end, nor for
where a new request came from. So we wrap four steps of this one engine. If a release renames one,
the crawl fails as it opens. If a release stops calling one, the request stays in the queue.
"""

from __future__ import annotations

from collections.abc import AsyncIterable, AsyncIterator, Callable, Iterable
from typing import Any, Protocol

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.extensions.feedexport import FeedExporter
from scrapy.http import Response
from scrapy.utils.defer import deferred_from_coro
from twisted.internet.defer import maybeDeferred
from twisted.python.failure import Failure


class Observer(Protocol):
    def on_start_request(self, request: Request) -> None:
        """The spider has yielded a start request, which may be scheduled next."""

    def on_child(self, parent: Request, child: Request) -> None:
        """A request has led to a link, a redirect or a retry, which may be scheduled next."""

    def on_download(self, request: Request, result: Response | Failure) -> bool:
        """The downloader is through with a request. Returns whether the spider gets the result."""

    def on_error(self, request: Request, failure: Failure) -> None:
        """A callback or an errback has raised an exception."""

    def on_handled(self, request: Request) -> None:
        """All of a request's children are scheduled, and its items have left the pipelines."""


def observe(crawler: Crawler, observer: Observer) -> Callable[[], None]:
    """Returns a function that makes the engine ask the scheduler for requests again."""
    engine: Any = crawler.engine
    scraper = engine.scraper
    # Scrapy 2.13 made start requests asynchronous, and 2.13 or 2.14 the output of callbacks.
    if hasattr(engine, "_slot"):
        slot = engine._slot
        engine._start = _watch(engine._start, observer.on_start_request)
    else:
        slot = engine.slot
        slot.start_requests = _watch(slot.start_requests, observer.on_start_request)
    output_step = "handle_spider_output"
    if hasattr(scraper, "handle_spider_output_async"):
        output_step = "handle_spider_output_async"

    handle_download = engine._handle_downloader_output
    handle_output = getattr(scraper, output_step)
    handle_error = scraper.handle_spider_error

    def watch_download(result: Request | Response | Failure, request: Request) -> Any:
        def finish(outcome: Any) -> Any:
            if isinstance(outcome, Failure):
                observer.on_error(request, outcome)
            observer.on_handled(request)
            return outcome

        if isinstance(result, Request):
            observer.on_child(request, result)
        elif not observer.on_download(request, result):
            return finish(None)
        return maybeDeferred(handle_download, result, request).addBoth(finish)

    def watch_output(output: Any, request: Request, *others: Any) -> Any:
        watched = output and _watch(output, lambda child: observer.on_child(request, child))
        return handle_output(watched, request, *others)

    def watch_error(failure: Failure, request: Request, *others: Any) -> Any:
        observer.on_error(request, failure)
        return handle_error(failure, request, *others)

    engine._handle_downloader_output = watch_download
    setattr(scraper, output_step, watch_output)
    scraper.handle_spider_error = watch_error

    def wake() -> None:
        if slot.closing is None:
            slot.nextcall.schedule()

    return wake


def flush_feeds(crawler: Crawler) -> None:
    """Scrapy buffers the items that it exports, and a killed worker would take those with it."""
    assert crawler.extensions
    for extension in crawler.extensions.middlewares:
        if isinstance(extension, FeedExporter):
            for slot in extension.slots:
                if slot.file:
                    slot.file.flush()


def is_trial(crawler: Crawler) -> bool:
    """Tells whether this is scrapy shell, fetch, parse or check. Ask before the spider opens."""
    # Only the shell starts its engine before it opens a spider.
    if getattr(crawler.engine, "start_time", None):
        return True
    # The others replace the spider's start with their own.
    starts = [getattr(crawler.spider, name, None) for name in ("start", "start_requests")]
    return any(getattr(start, "__module__", "").startswith("scrapy.commands.") for start in starts)


def stop_crawl(crawler: Crawler) -> None:
    """Closes the spider cleanly, with a reason that nobody takes for success."""
    engine: Any = crawler.engine
    if hasattr(engine, "close_spider_async"):
        deferred_from_coro(engine.close_spider_async(reason="bloomfilter_failed"))
    else:
        engine.close_spider(crawler.spider, "bloomfilter_failed")


def _watch(output: Iterable[Any] | AsyncIterable[Any], tell: Callable[[Request], None]) -> Any:
    """Passes a spider's output on, and tells of each request in it."""

    def note(value: Any) -> Any:
        if isinstance(value, Request):
            tell(value)
        return value

    async def watch_async(values: AsyncIterable[Any]) -> AsyncIterator[Any]:
        async for value in values:
            yield note(value)

    return watch_async(output) if isinstance(output, AsyncIterable) else map(note, output)
