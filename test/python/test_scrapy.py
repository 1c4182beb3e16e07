"""pg_bloomfilter.scrapy, in real workers that crawl a site on loopback."""

import collections
import os
import subprocess
import sys
import tempfile
import threading
import time
import unittest
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from support import manual, one, use_new_database

PAGES = 30
TIMEOUT = 120
EVERY_PAGE_ONCE = dict.fromkeys(range(PAGES), 1)
SPIDER = """
import scrapy

class Spider(scrapy.Spider):
    name = "site"

    def start_requests(self):
        yield scrapy.Request(self.first)

    async def start(self):  # Scrapy calls this one from 2.13 on.
        yield scrapy.Request(self.first)

    def parse(self, response):
        yield from response.follow_all(css="a")
"""
TEST_SETTINGS = """
BLOOMFILTER_DSN = ""
TELNETCONSOLE_ENABLED = False
HTTPPROXY_ENABLED = False
LOG_LEVEL = "INFO"
"""
# The second transaction adds the first page. It commits, but the worker is told that it failed.
LOSE_A_REPLY = """
import itertools, psycopg

def end(self, *error, really_end=psycopg.Transaction.__exit__, numbers=itertools.count(1)):
    result = really_end(self, *error)
    if next(numbers) == 2:
        raise psycopg.OperationalError("the reply to COMMIT was lost")
    return result

psycopg.Transaction.__exit__ = end
"""


class Page(BaseHTTPRequestHandler):
    """Each page links to the next one, and to several others, some under two spellings."""

    def do_GET(self):
        number = int(self.path[1:])
        self.server.fetched.append(number)
        self.server.before_reply(number)
        links = [(number * step + 1) % PAGES for step in (1, 2, 3, 7)]
        try:
            self.send_response(200)
            self.send_header("Content-Type", "text/html")
            self.end_headers()
            self.wfile.write("".join(f'<a href="/{n}"><a href="{n}#top">' for n in links).encode())
        except ConnectionError:
            pass  # The worker was killed.

    def log_message(self, *arguments):
        pass


class Site(ThreadingHTTPServer):
    # With the default of 5, the kernel drops connections, and each retry takes a second or more.
    request_queue_size = 100


class Scrapy(unittest.TestCase):
    def setUp(self):
        self.database = self.enterContext(use_new_database())
        self.directory = Path(self.enterContext(tempfile.TemporaryDirectory()))
        [settings] = manual("applications.md", "Scrapy")
        (self.directory / "settings.py").write_text(settings + TEST_SETTINGS)
        (self.directory / "spider.py").write_text(SPIDER)

        self.site = self.enterContext(Site(("127.0.0.1", 0), Page))
        self.site.fetched = []
        self.site.before_reply = lambda number: None
        threading.Thread(target=self.site.serve_forever, args=[0.01]).start()
        self.addCleanup(self.site.shutdown)

    def start_worker(self, first_page, *settings):
        url = f"http://127.0.0.1:{self.site.server_port}/{first_page}"
        command = [sys.executable, "-m", "scrapy", "runspider", "spider.py", "-a", f"first={url}"]
        log = self.enterContext(tempfile.TemporaryFile("w+"))
        worker = subprocess.Popen(
            command + [f"--set={setting}" for setting in settings],
            cwd=self.directory,
            env={**os.environ, "SCRAPY_SETTINGS_MODULE": "settings"},
            stderr=log,
        )
        worker.log = log
        self.addCleanup(lambda: (worker.kill(), worker.wait()))
        return worker

    def finish(self, worker, reason="finished"):
        worker.wait(TIMEOUT)
        worker.log.seek(0)
        log = worker.log.read()
        self.assertIn(f"Spider closed ({reason})", log)
        self.assertEqual("ERROR" in log, reason != "finished", log)

    def test_two_workers_fetch_every_page_once(self):
        # Neither gets its first page until both have asked, so that they crawl at the same time.
        starts, barrier = (0, 15), threading.Barrier(2, timeout=TIMEOUT)
        self.site.before_reply = lambda number: number in starts and barrier.wait()
        self.database.execute(
            "ALTER ROLE CURRENT_USER SET default_transaction_isolation = serializable"
        )
        for worker in [self.start_worker(first) for first in starts]:
            self.finish(worker)
        self.assertEqual(collections.Counter(self.site.fetched), EVERY_PAGE_ONCE)
        filters = self.database.execute("SELECT transactional, ttl, capacity FROM bf.filters")
        self.assertEqual(filters.fetchall(), [(True, None, 10_000_000)])

    def kill_a_worker_that_holds_page_0(self, *settings):
        worker = self.start_worker(0, *settings)
        self.site.before_reply = lambda number: worker.kill()
        worker.wait(TIMEOUT)
        self.assertEqual(self.site.fetched, [0])
        self.site.fetched.clear()
        self.site.before_reply = lambda number: None

    def test_a_killed_workers_request_is_lost(self):
        self.kill_a_worker_that_holds_page_0()
        self.finish(self.start_worker(1))
        self.assertEqual(sorted(self.site.fetched), list(range(1, PAGES)))

    def test_it_is_fetched_again_after_the_ttl(self):
        settings = "BLOOMFILTER_TTL=1 second", "BLOOMFILTER_NAME=recent"
        self.kill_a_worker_that_holds_page_0(*settings)
        deadline = time.monotonic() + TIMEOUT
        while one(self.database, "SELECT bf.card('recent')") and time.monotonic() < deadline:
            time.sleep(0.05)
        self.finish(self.start_worker(0, *settings, "DEPTH_LIMIT=1"))
        self.assertEqual(self.site.fetched[0], 0)

    def test_a_lost_connection_loses_no_request(self):
        (self.directory / "spider.py").write_text(SPIDER + LOSE_A_REPLY)
        disconnect = """
            SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity
            WHERE usename = current_user AND pid <> pg_backend_pid()
        """
        self.site.before_reply = lambda number: number == 0 and self.database.execute(disconnect)
        self.finish(self.start_worker(0))
        self.assertEqual(collections.Counter(self.site.fetched), EVERY_PAGE_ONCE)

    def test_a_dropped_filter_stops_the_crawl_and_jobdir_resumes_it(self):
        self.site.before_reply = lambda number: self.database.execute("SELECT bf.drop('site:seen')")
        self.finish(self.start_worker(0, "JOBDIR=job"), "bloomfilter_failed")
        self.assertEqual(one(self.database, "SELECT count(*) FROM bf.filters"), 0)

        # Page 5 does not link to page 1, so that request can only come from the saved queue.
        self.site.fetched.clear()
        self.site.before_reply = lambda number: None
        self.finish(self.start_worker(5, "JOBDIR=job", "DEPTH_LIMIT=1"))
        self.assertIn(1, self.site.fetched)
