"""The scheduler's transaction and its stored form, in cases that real workers meet too rarely."""

import dataclasses
import json
import math
import random
import re
import threading
import unittest
from concurrent.futures import ThreadPoolExecutor
from datetime import date, datetime, timedelta, timezone
from decimal import Decimal
from unittest import mock
from uuid import UUID

import attr
import psycopg
import scrapy
from crawling import MANUAL, TIMEOUT
from pg_bloomfilter.scrapy._queue import Batch, Link, Outcome, Queue
from pg_bloomfilter.scrapy._serialization import dump_request, load_request
from scrapy.http import HtmlResponse, JsonRequest
from scrapy.settings import Settings
from scrapy.spiders import CrawlSpider, Rule
from support import one, use_new_database


def link(name, filtered=True, start_key=None):
    return Link(0, name, name, name.encode() if filtered else None, start_key)


def texts(reply):
    return sorted(row.text for row in reply.rows)


class Exchange(unittest.TestCase):
    def setUp(self):
        self.database = self.enterContext(use_new_database())

    def worker(self, spider="site", **settings):
        queue = Queue(Settings({"BLOOMFILTER_CAPACITY": 1000, **settings}), spider)
        self.addCleanup(queue.close)
        queue.open()
        return queue

    def states(self):
        return dict(self.database.execute("SELECT url, state FROM bloomfilter_requests").fetchall())

    def silence_workers(self):
        self.database.execute("UPDATE bloomfilter_workers SET timeout = '0 s'")

    def test_a_batch_is_applied_once_whether_or_not_its_commit_went_through(self):
        really_end = psycopg.Transaction.__exit__
        for name, error in ("committed", None), ("undone", ValueError()):

            def end(transaction, *_):
                really_end(transaction, error and ValueError, error, None)
                raise psycopg.OperationalError("the connection was lost during COMMIT")

            worker = self.worker(name)
            batch = Batch([link("a"), link("b", filtered=False)], wanted=5)
            with mock.patch.object(psycopg.Transaction, "__exit__", end):
                self.assertRaises(psycopg.OperationalError, worker.exchange, batch)
            reply = worker.exchange(batch)
            self.assertEqual((reply.is_new, texts(reply)), ([True, True], ["a", "b"]))
            outcomes = [Outcome(row) for row in reply.rows]
            self.assertTrue(worker.exchange(Batch([], outcomes, wanted=5)).is_finished)

    def test_a_silent_worker_loses_its_requests_and_can_go_on(self):
        frozen = self.worker()
        [row] = frozen.exchange(Batch([link("a")], wanted=5)).rows
        reply = self.worker().exchange(Batch(wanted=5))
        self.assertEqual((reply.rows, reply.is_finished), ([], False))
        self.silence_workers()
        self.assertEqual(texts(self.worker().exchange(Batch(wanted=5))), ["a"])

        reply = frozen.exchange(Batch([link("b")], [Outcome(row)], wanted=5))
        self.assertEqual((reply.has_lost_rows, texts(reply)), (True, ["b"]))
        self.assertEqual(self.states(), {"a": "held", "b": "held"})

    def test_a_request_whose_end_the_server_forgot_is_handed_out_again(self):
        worker = self.worker()
        worker.exchange(Batch([link("a")], wanted=5))
        # A failover can undo the last commit. Here that would have been the one that ended "a".
        worker.exchange(Batch())
        self.database.execute("UPDATE bloomfilter_workers SET exchanges = exchanges - 1")
        self.assertEqual(texts(worker.exchange(Batch(wanted=5))), ["a"])

    def test_only_the_request_that_kills_workers_is_given_up(self):
        self.worker().exchange(Batch([link(name) for name in ("poison", "a", "b")]))
        deaths = 0
        for _ in range(10):
            self.silence_workers()
            worker = self.worker()
            reply = worker.exchange(Batch(wanted=5, wants_suspect=True))
            if "poison" in texts(reply):
                deaths += 1
            else:
                worker.exchange(Batch([], [Outcome(row) for row in reply.rows]))
            if self.states() == {"poison": "failed"}:
                break
        self.assertEqual((deaths, self.states()), (5, {"poison": "failed"}))

    def test_the_manuals_update_retries_during_a_crawl(self):
        worker = self.worker()
        [row] = worker.exchange(Batch([link("a")], wanted=1)).rows
        self.assertTrue(worker.exchange(Batch([], [Outcome(row, "failed", "no")], 1)).is_finished)
        self.database.execute(re.search(r"^UPDATE .*", MANUAL, re.M)[0])
        self.assertEqual(texts(worker.exchange(Batch(wanted=1))), ["a"])

    def test_a_start_request_is_queued_once_in_each_run(self):
        start = Batch([link("a", filtered=False, start_key=b"a")], wanted=1)
        first = self.worker()
        [row] = first.exchange(start).rows
        self.assertEqual(self.worker().exchange(start).is_new, [False])
        first.exchange(Batch([], [Outcome(row)]))
        self.assertEqual(self.worker().exchange(start).is_new, [True])

    def test_a_crawl_with_requests_left_starts_again_once_its_filter_is_emptied(self):
        start = Batch([link("a", filtered=False, start_key=b"a")])
        self.worker().exchange(start)
        for call in "bf.drop", "bf.clear":
            self.assertEqual(self.worker().exchange(start).is_new, [False])
            self.database.execute(f"SELECT {call}('site:seen')")
            self.assertEqual(self.worker().exchange(start).is_new, [True])

    def test_the_manuals_fresh_start_discards_one_spiders_crawl(self):
        self.worker().exchange(Batch([link("a"), link("b")]))
        self.worker("other").exchange(Batch([link("c")]))
        self.database.execute(re.search(r"^SELECT bf.drop.*?;.*?;", MANUAL, re.M | re.S)[0])
        self.assertEqual(texts(self.worker().exchange(Batch([link("b")], wanted=5))), ["b"])
        self.assertEqual(self.states(), {"b": "held", "c": "ready"})

    def test_workers_that_add_the_same_links_in_any_order_never_deadlock(self):
        def crawl(seed, worker):
            shuffle = random.Random(seed).shuffle
            for page in range(20):
                names = [f"{page}/{number}" for number in range(100)]
                links = [link(name) for name in names[:50]]
                links += [link(name, False, name.encode()) for name in names[50:]]
                shuffle(links)
                barrier.wait()
                worker.exchange(Batch(links, wanted=10))

        barrier = threading.Barrier(3, timeout=TIMEOUT)
        workers = [self.worker(BLOOMFILTER_CAPACITY=100_000) for _ in range(3)]
        with ThreadPoolExecutor(3) as threads:
            list(threads.map(crawl, range(3), workers))
        counts = "SELECT count(*), count(DISTINCT url) FROM bloomfilter_requests"
        self.assertEqual(self.database.execute(counts).fetchone(), (2000, 2000))

    def test_a_wait_for_anothers_key_is_not_taken_for_silence(self):
        worker = self.worker()
        with ThreadPoolExecutor(1) as thread:
            with self.database.transaction(force_rollback=True):
                self.database.execute("SELECT bf.add('site:seen', 'a'::bytea)")
                exchange = thread.submit(worker.exchange, Batch([link("a")], wanted=1))
                while not one(self.database, "SELECT count(*) FROM pg_locks WHERE NOT granted"):
                    self.assertFalse(exchange.done())
                released = one(self.database, "SELECT clock_timestamp() FROM pg_sleep(1.1)")
            self.assertEqual(texts(exchange.result()), ["a"])
        self.assertGreater(one(self.database, "SELECT seen_at FROM bloomfilter_workers"), released)

    def test_a_request_is_recovered_if_its_worker_is_unknown(self):
        self.worker().exchange(Batch([link("a")], wanted=1))
        self.database.execute("DELETE FROM bloomfilter_workers")
        self.assertEqual(texts(self.worker().exchange(Batch(wanted=1))), ["a"])

    def test_an_odd_link_does_not_fail_its_batch(self):
        odd = Link(math.inf, "http://a\0\ud800/", "odd", b"odd", None)
        self.assertEqual(texts(self.worker().exchange(Batch([link("a"), odd], wanted=1))), ["odd"])

    def test_spiders_that_share_a_filter_have_their_own_queues(self):
        self.worker("one", BLOOMFILTER_NAME="seen").exchange(Batch([link("a")]))
        other = self.worker("other", BLOOMFILTER_NAME="seen")
        self.assertEqual(texts(other.exchange(Batch([link("a"), link("b")], wanted=5))), ["b"])
        same = self.worker("one", BLOOMFILTER_NAME="public.SEEN")
        self.assertEqual(texts(same.exchange(Batch(wanted=5))), ["a"])

    def test_a_filter_that_is_not_transactional_is_refused(self):
        self.database.execute("SELECT bf.create('plain', 1000, transactional => false)")
        with self.assertRaisesRegex(ValueError, "public.plain is not transactional"):
            self.worker(BLOOMFILTER_NAME="plain")
        self.worker(BLOOMFILTER_NAME="new")
        self.assertEqual(one(self.database, "SELECT count(*) FROM bf.filters"), 2)


class Product(scrapy.Item):
    name = scrapy.Field()


@dataclasses.dataclass(frozen=True)
class Price:
    amount: Decimal


@attr.s(slots=True)
class Shop:
    _products = attr.ib()


class Spider(CrawlSpider):
    name = "site"
    rules = [Rule()]

    def page(self, response):
        pass


class StoredForm(unittest.TestCase):
    def assert_survives(self, request, spider):
        copy = load_request(dump_request(request, spider), spider)
        self.assertEqual(repr(copy.to_dict(spider=spider)), repr(request.to_dict(spider=spider)))

    def test_every_part_of_a_request_survives(self):
        spider = Spider()
        values = {
            "plain": [None, True, 2**70, float("inf"), "\0\ud800é"],
            "keys": [{"$": ["tuple", []]}, {1: b"\xff", (2, 3): {4}}, frozenset([5])],
            "times": [date.max, datetime.now(timezone.utc), datetime.now().time(), timedelta(-1.5)],
            "items": Shop([Product(name=UUID(int=7)), Price(Decimal("1.10"))]),
        }
        request = JsonRequest(
            "http://127.0.0.1/é",
            callback=spider.page,
            errback=spider.page,
            data={"a": 1},
            headers={"X": ["1", "2"]},
            cookies={"a": "b"},
            priority=-3,
            dont_filter=True,
            flags=["flag"],
            meta=values,
            cb_kwargs=values,
        )
        self.assert_survives(request, spider)

    def test_the_requests_of_a_crawl_spider_survive(self):
        spider = Spider()
        response = HtmlResponse("http://127.0.0.1/", body=b'<a href="/a">text</a>')
        [request] = spider._requests_to_follow(response)
        self.assert_survives(request, spider)

    def test_what_would_come_back_changed_is_refused(self):
        @dataclasses.dataclass
        class Local:
            pass

        loop = []
        loop.append(loop)
        for value in object(), Local(), loop, re.IGNORECASE:
            with self.assertRaises(ValueError):
                dump_request(scrapy.Request("http://127.0.0.1/", meta={"a": value}), Spider())

    def test_a_row_can_name_only_loaded_requests_and_items(self):
        for path in "builtins.dict", "builtins.print", "not_imported.Request":
            for fields in {"_class": path}, {"meta": {"$": ["item", [path, {}]]}}:
                with self.assertRaisesRegex(ValueError, "is not a class"):
                    load_request(json.dumps({"url": "http://127.0.0.1/", **fields}), Spider())
