"""Which filter a spider gets, and the duplicate filter under other schedulers."""

import threading
import unittest

from crawling import FILTER_SETTINGS, TIMEOUT, CrawlTest
from pg_bloomfilter.scrapy._seen import connect, open_filter
from scrapy.settings import Settings
from support import one, use_new_database

NAMES = ["quotes", "Quotes", "example.com", "My Spider", "x'\"; --%s", "é" * 40, "é" * 41]
ALL_SPIDERS = f"""
import sys
from base import Base
from scrapy.crawler import CrawlerProcess
from scrapy.utils.project import get_project_settings

process = CrawlerProcess(get_project_settings())
for name in {NAMES!r}:
    process.crawl(type("Spider", (Base,), {{"name": name}}), first=sys.argv[1])
process.start()
"""
# The second transaction adds the first page. It commits, but the worker is told that it failed.
LOSE_A_REPLY = """
import itertools, psycopg

class Spider(Base):
    name = "site"

def end(self, *error, really_end=psycopg.Transaction.__exit__, numbers=itertools.count(1)):
    result = really_end(self, *error)
    if not self.savepoint_name and next(numbers) == 2:
        raise psycopg.OperationalError("the reply to COMMIT was lost")
    return result

psycopg.Transaction.__exit__ = end
"""
# Like the scheduler of scrapy-redis, this calls from_spider as it opens, and clear as it closes.
CLEARING_SCHEDULER = """
from scrapy.core.scheduler import Scheduler

class Clearing(Scheduler):
    def open(self, spider):
        self.df = type(self.df).from_spider(spider)
        return super().open(spider)

    def close(self, reason):
        self.df.clear()

class Spider(Base):
    name = "example.com"
    custom_settings = {"SCHEDULER": Clearing}
"""


class Names(unittest.TestCase):
    def setUp(self):
        self.database = self.enterContext(use_new_database())

    def filter_of(self, spider, **settings):
        with connect(Settings()) as connection, connection.transaction():
            name = open_filter(connection, Settings(settings), spider)
        return one(self.database, "SELECT %s::regclass::text", name)

    def create_as_release_1_1(self, name):
        query = "SELECT bf.create(%s, 1000, transactional => true, key_type => 'bytea')"
        self.database.execute(query, [name])

    def test_each_spider_keeps_a_filter_of_its_own_in_any_order(self):
        names = [*NAMES, "QUOTES", "a.b.c", ".", "pg_toast.x"]
        filters = [self.filter_of(name) for name in names]
        self.assertEqual(len(set(filters)), len(names))
        self.assertEqual(filters[:3], ['"quotes:seen"', '"Quotes:seen"', '"example.com:seen"'])
        self.assertEqual([self.filter_of(name) for name in reversed(names)], filters[::-1])

    def test_a_crawl_that_release_1_1_began_keeps_its_filter(self):
        self.database.execute("CREATE SCHEMA shop")
        for name in "books:seen", "quotes:seen", "shop.toys:seen":
            self.create_as_release_1_1(name)
        for _ in range(2):
            self.assertEqual(self.filter_of("books"), '"books:seen"')
            self.assertEqual(self.filter_of("Books"), '"Books:seen"')
            self.assertEqual(self.filter_of("Quotes"), '"quotes:seen"')
            self.assertNotEqual(self.filter_of("quotes"), '"quotes:seen"')
            self.assertEqual(self.filter_of("shop.toys"), 'shop."toys:seen"')

    def test_a_given_name_is_used_as_it_stands(self):
        self.assertEqual(self.filter_of("a", BLOOMFILTER_NAME="public.Shared"), "shared")
        self.assertEqual(self.filter_of("b", BLOOMFILTER_NAME="shared"), "shared")


class OddNames(CrawlTest):
    def test_each_spider_crawls_the_whole_site(self):
        self.site.size = 5
        (self.directory / "run.py").write_text(ALL_SPIDERS)
        self.finish(self.start_python("run.py", f"{self.url}/0"))
        self.assertEqual(self.site.served(), dict.fromkeys(self.site.every_page_once(), len(NAMES)))


class FilterAlone(OddNames):
    settings = FILTER_SETTINGS

    def test_two_workers_fetch_every_page_once(self):
        # Neither gets its first page until both have asked, so that they crawl at the same time.
        starts, barrier = ("/0", "/2"), threading.Barrier(2, timeout=TIMEOUT)
        self.site.before_reply = lambda path, _: path in starts and barrier.wait() and None
        self.database.execute(
            "ALTER ROLE CURRENT_USER SET default_transaction_isolation = serializable"
        )
        for worker in [self.start_worker("BLOOMFILTER_TTL=7 days", first=n) for n in starts]:
            self.finish(worker)
        self.assertEqual(self.site.served(), self.site.every_page_once())
        filters = self.database.execute("SELECT transactional, ttl::text FROM bf.filters")
        self.assertEqual(filters.fetchall(), [(True, "7 days")])

    def test_a_lost_connection_loses_no_request(self):
        def disconnect(path, worker):
            if path == "/0":
                self.database.execute(
                    """SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity
                       WHERE usename = current_user AND pid <> pg_backend_pid()"""
                )

        self.write_spider(LOSE_A_REPLY)
        self.site.before_reply = disconnect
        self.finish(self.start_worker())
        self.assertEqual(self.site.served(), self.site.every_page_once())
        self.assertEqual(one(self.database, "SELECT capacity FROM bf.filters"), 10_000_000)

    def test_a_dropped_filter_stops_the_crawl_and_jobdir_resumes_it(self):
        def drop(path, worker):
            self.database.execute("SELECT bf.drop('site:seen')")

        self.site.before_reply = drop
        self.finish(self.start_worker("JOBDIR=job"), "bloomfilter_failed", errors=True)
        self.assertEqual(one(self.database, "SELECT count(*) FROM bf.filters"), 0)

        # No page links to this one, so all others can only come from the saved queue.
        self.site.fetches.clear()
        self.site.before_reply = lambda path, worker: None
        self.finish(self.start_worker("JOBDIR=job", first="/elsewhere"))
        self.assertIn("/0", self.site.served())

    def test_it_has_what_scrapy_redis_calls(self):
        self.write_spider(CLEARING_SCHEDULER)
        self.finish(self.start_worker())
        self.assertEqual(self.site.served(), self.site.every_page_once())
        self.assertEqual(one(self.database, "SELECT bf.card('\"example.com:seen\"')"), 0)
