"""What the tests of Scrapy share: a site on loopback, and real workers that crawl it."""

import collections
import json
import os
import re
import subprocess
import sys
import tempfile
import threading
import time
import unittest
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from support import ROOT, use_new_database

TIMEOUT = 120
MANUAL = (ROOT / "docs/crawler.md").read_text(encoding="utf-8")
SCHEDULER_SETTINGS, MANUAL_SPIDER, FILTER_SETTINGS = re.findall(
    r"^```python\n(.*?)^```", MANUAL, re.M | re.S
)
TEST_SETTINGS = """
BLOOMFILTER_DSN = ""
TELNETCONSOLE_ENABLED = False
REMOTE_CONTROL_ENABLED = False
HTTPPROXY_ENABLED = False
LOG_LEVEL = "INFO"
"""
# The tests' spiders say in first_requests how they start, which suits every version of Scrapy.
BASE_SPIDER = """
import scrapy

class Base(scrapy.Spider):
    def start_requests(self):
        return self.first_requests()

    async def start(self):
        for request in self.first_requests():
            yield request

    def first_requests(self):
        yield scrapy.Request(self.first)

    def get(self, path, callback=None, **options):
        return scrapy.Request(self.first.rpartition("/")[0] + path, callback, **options)

    def parse(self, response):
        yield from response.follow_all(css="a")
"""

Fetch = collections.namedtuple("Fetch", "path status worker")


class Page(BaseHTTPRequestHandler):
    def do_GET(self):
        site, worker = self.server, self.headers["User-Agent"]
        status, text = site.before_reply(self.path, worker) or site.page(self.path)
        site.fetches.append(Fetch(self.path, status, worker))
        try:
            if status:
                self.send_response(status)
                self.send_header("Location", text if status == 302 else "")
                self.send_header("Content-Type", "text/html")
                self.send_header("Content-Length", len(text))
                self.end_headers()
                self.wfile.write(text.encode())
        except ConnectionError:
            pass  # The worker was killed.

    def log_message(self, *arguments):
        pass


class Site(ThreadingHTTPServer):
    """A tree, in which only one page leads to each other page. All of them link to the first."""

    # With the default of 5, the kernel drops connections, and each retry takes a second or more.
    request_queue_size = 200

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Page)
        self.size = 30
        self.fetches = []
        # This may return a status and a text in place of the page. Without a status, it hangs up.
        self.before_reply = lambda path, worker: None

    def page(self, path):
        if not path[1:].isdigit():
            return 200, ""
        children = range(3 * int(path[1:]) + 1, min(3 * int(path[1:]) + 4, self.size))
        return 200, "".join(f'<a href="/{n}"><a href="{n}#top">' for n in [0, *children])

    def every_page_once(self):
        return collections.Counter(f"/{number}" for number in range(self.size))

    def served(self):
        return collections.Counter(fetch.path for fetch in self.fetches if fetch.status == 200)


class CrawlTest(unittest.TestCase):
    settings = SCHEDULER_SETTINGS
    maxDiff = None

    def setUp(self):
        self.database = self.enterContext(use_new_database())
        self.directory = Path(self.enterContext(tempfile.TemporaryDirectory()))
        (self.directory / "settings.py").write_text(self.settings + TEST_SETTINGS)
        (self.directory / "base.py").write_text(BASE_SPIDER)
        self.write_spider("class Spider(Base):\n    name = 'site'")
        self.site = self.enterContext(Site())
        self.url = f"http://127.0.0.1:{self.site.server_port}"
        threading.Thread(target=self.site.serve_forever, args=[0.01]).start()
        self.addCleanup(self.site.shutdown)

    def write_spider(self, text):
        (self.directory / "spider.py").write_text("import scrapy\nfrom base import Base\n" + text)

    def start_python(self, *arguments):
        log = self.enterContext(tempfile.NamedTemporaryFile("w"))
        worker = subprocess.Popen(
            [sys.executable, *arguments],
            cwd=self.directory,
            env={**os.environ, "SCRAPY_SETTINGS_MODULE": "settings"},
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
        )
        worker.log = Path(log.name).read_text
        self.addCleanup(lambda: (worker.kill(), worker.wait()))
        return worker

    def start_worker(self, *settings, first="/0", name="worker"):
        options = [f"--set={setting}" for setting in (f"USER_AGENT={name}", *settings)]
        options += ["-o", f"{name}.jl"]
        return self.start_python(
            "-m", "scrapy", "runspider", "spider.py", "-a", f"first={self.url}{first}", *options
        )

    def finish(self, worker, reason="finished", errors=False):
        try:
            worker.wait(TIMEOUT)
        except subprocess.TimeoutExpired:
            self.fail(worker.log())
        log = worker.log()
        self.assertTrue(f"Spider closed ({reason})" in log, log)
        if errors is not None:
            self.assertEqual("] ERROR: " in log or "] CRITICAL: " in log, errors, log)
        return log

    def items(self):
        """Returns what all workers have exported."""
        texts = [path.read_text() for path in self.directory.glob("*.jl")]
        return [json.loads(line) for text in texts for line in text.splitlines()]

    def queue(self):
        rows = self.database.execute("SELECT url, state FROM bloomfilter_requests")
        return {url.removeprefix(self.url): state for url, state in rows}

    def wait_for(self, condition):
        deadline = time.monotonic() + TIMEOUT
        while not condition():
            self.assertLess(time.monotonic(), deadline)
            time.sleep(0.02)

    def event(self):
        """Returns an event that is set by the test's end, so that no reply waits for ever."""
        event = threading.Event()
        self.addCleanup(event.set)
        return event
