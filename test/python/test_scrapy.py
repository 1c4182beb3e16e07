"""The scheduler, in real workers that crawl a site on loopback."""

import collections
import os
import re
import signal
import subprocess
import threading

import psycopg
from crawling import MANUAL, MANUAL_SPIDER, TIMEOUT, CrawlTest
from support import one

# One page links to a case of everything that can happen to a request.
EVERY_FATE = """
import dataclasses, datetime
from scrapy.utils.defer import maybe_deferred_to_future
from twisted.internet.task import deferLater

@dataclasses.dataclass
class Book:
    title: str

class Pipeline:
    def process_item(self, item, spider=None):
        if item.get("bad"):
            raise ValueError("no room")
        return item

class Spider(Base):
    name = "site"
    allowed_domains = ["127.0.0.1"]
    custom_settings = {"ITEM_PIPELINES": {Pipeline: 1}, "ROBOTSTXT_OBEY": True}

    def first_requests(self):
        yield self.get("/start", self.links, dont_filter=True)

    def links(self, response):
        if self.settings.getbool("MENDED"):
            return
        for path in "/moved", "/moved-to-seen", "/flaky", "/missing", "/private", "/hang-up":
            yield self.get(path)
        yield scrapy.Request(response.urljoin("/offsite").replace("127.0.0.1", "localhost"))
        yield self.get("/twice", dont_filter=True)
        yield self.get("/twice", dont_filter=True)
        yield self.get("/down", errback=self.give_up)
        yield self.get("/no-retry", meta={"dont_retry": True})
        yield self.get("/expected", meta={"handle_httpstatus_list": [503]})
        yield self.get("/raises", self.raises)
        yield self.get("/bad-item", self.bad_item)
        yield self.get("/slow", self.slow)
        yield self.get("/lambda", lambda response: [self.get("/after-lambda")])
        yield scrapy.FormRequest(
            response.urljoin("/data"), self.data, method="GET", formdata={"q": "1"}, priority=7,
            meta={"day": datetime.date(2020, 1, 2)}, cb_kwargs={"book": Book("'); --\\0")},
        )

    def give_up(self, failure):
        yield {"gave_up": failure.value.response.status}
        yield self.get("/after-errback")

    def raises(self, response):
        yield self.get("/before-exception")
        if not self.settings.getbool("MENDED"):
            raise KeyError("\\0 \\ud800")
        yield self.get("/after-exception")

    def bad_item(self, response):
        yield {"bad": not self.settings.getbool("MENDED")}

    async def slow(self, response):
        from twisted.internet import reactor
        await maybe_deferred_to_future(deferLater(reactor, 0.5))
        yield self.get("/after-slow")

    def data(self, response, book):
        request = response.request
        yield {"data": repr([type(request).__name__, request.priority, request.meta["day"], book])}
"""
PRIORITIES = """
class Spider(Base):
    name = "site"

    def parse(self, response):
        if response.url == self.first:
            for n in 3, 9, 1, 7, 5, 2, 8, 4, 6:
                yield self.get(f"/p{n}", priority=n)
        elif response.url.endswith("/p6"):
            yield self.get("/urgent", priority=100)
"""
PRIORITIES_IN_MEMORY = """
class Spider(Base):
    name = "site"

    def parse(self, response):
        self.crawler.engine.pause()
        for n in 3, 1, 4, 2:
            self.crawler.engine.crawl(self.get(f"/p{n}", lambda response: None, priority=n))
        self.crawler.engine.unpause()
"""
# This worker dies in a callback that has yielded links, after a while in which they could be sent.
DIES_IN_A_CALLBACK = """
import os
from scrapy.utils.defer import maybe_deferred_to_future
from twisted.internet.task import deferLater

class Spider(Base):
    name = "site"

    def first_requests(self):
        yield self.get("/parent", self.parent)
        yield self.get("/gives-lambda", self.gives_lambda)

    def gives_lambda(self, response):
        yield self.get("/lambda", lambda response: self.die())

    async def parent(self, response):
        from twisted.internet import reactor
        yield self.get("/unfiltered", dont_filter=True)
        while self.settings.getbool("DIE"):
            await maybe_deferred_to_future(deferLater(reactor, 0.05))
        yield self.get("/last")

    async def die(self):
        from twisted.internet import reactor
        if self.settings.getbool("DIE"):
            await maybe_deferred_to_future(deferLater(reactor, 0.5))
            os._exit(1)
"""


class LargeSite(CrawlTest):
    """The manual's settings and spider, on a site where a lost page hides all that are below it."""

    def setUp(self):
        super().setUp()
        self.site.size = 1169
        (self.directory / "spider.py").write_text(MANUAL_SPIDER)

    def assert_every_page_is_fetched_and_exported(self):
        exported = {item["url"].removeprefix(self.url).split("#")[0] for item in self.items()}
        self.assertEqual((len(self.site.served()), len(exported)), (1169, 1169))

    def test_the_next_run_finishes_the_crawl_of_a_killed_worker(self):
        worker = self.start_worker()
        self.site.before_reply = lambda path, _: len(self.site.fetches) > 900 and worker.kill()
        self.assertEqual(worker.wait(TIMEOUT), -signal.SIGKILL)
        self.finish(self.start_worker(name="next"))
        self.assert_every_page_is_fetched_and_exported()

    def test_a_spell_of_503s_that_outlasts_scrapys_retries(self):
        refusals = {f"/{number}": iter([(503, "")] * 4) for number in range(7, 1169, 10)}
        self.site.before_reply = lambda path, _: next(refusals.get(path, iter([])), None)
        self.finish(self.start_worker("BLOOMFILTER_RETRY_DELAYS=0.1,0.1"), errors=None)
        self.assert_every_page_is_fetched_and_exported()

    def test_three_workers_with_kills_a_restart_and_a_spell_of_503s(self):
        self.database.execute(
            "ALTER ROLE CURRENT_USER SET default_transaction_isolation = serializable"
        )
        workers = {name: self.start_worker(name=name) for name in "abc"}
        refusals, lock = collections.Counter(), threading.Lock()
        all_started, restarted, victims = self.event(), self.event(), []

        def before_reply(path, worker):
            all_started.wait()
            with lock:
                fetches = len(self.site.fetches)
                if len(victims) < 2 and fetches > 200 * (len(victims) + 1):
                    if worker not in victims:
                        workers[worker].kill()
                        victims.append(worker)
                # A tenth of the pages fail more often than Scrapy's own retries allow.
                if path.endswith("7") and refusals[path] < 3:
                    refusals[path] += 1
                    return 503, ""
            if fetches > 700:
                restarted.wait()

        self.site.before_reply = before_reply
        self.wait_for(lambda: one(self.database, "SELECT to_regclass('bloomfilter_workers')"))
        self.wait_for(lambda: one(self.database, "SELECT count(*) FROM bloomfilter_workers") == 3)
        self.database.execute(
            """
            CREATE TABLE recovered (url text);
            CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql
                AS 'BEGIN INSERT INTO recovered VALUES (NEW.url); RETURN NEW; END';
            CREATE TRIGGER note AFTER UPDATE OF deaths ON bloomfilter_requests
                FOR EACH ROW EXECUTE FUNCTION note()
            """
        )
        all_started.set()
        self.wait_for(lambda: len(victims) == 2)
        workers["d"] = self.start_worker(name="d")
        self.wait_for(lambda: len(self.site.fetches) > 700)
        self.wait_for(lambda: "Crawled 0 pages" in workers["d"].log())
        restart = ["pg_ctl", "restart", "-s", "-m", "immediate", "-l", os.environ["BF_SERVER_LOG"]]
        subprocess.run(restart, check=True)
        restarted.set()
        for name in workers.keys() - victims:
            log = self.finish(workers[name], errors=None)
            # Scrapy logs an error when it has used up its own retries.
            self.assertNotRegex(log, "ERROR: (?!Gave up retrying)")
            self.assertIn("'bloomfilter/failed': 0", log)

        self.database = self.enterContext(psycopg.connect(autocommit=True))
        self.assertEqual(self.queue(), {})
        # Scrapy does not filter start_urls, so it fetches the first page again as a link.
        expected = self.site.every_page_once() + collections.Counter(["/0"])
        self.assertEqual(expected - self.site.served(), {})
        self.assert_every_page_is_fetched_and_exported()

        # A page is served twice only if its worker was killed before it left the queue.
        by_victims = collections.Counter(
            fetch.path
            for fetch in self.site.fetches
            if fetch.worker in victims and fetch.status == 200
        )
        recovered = self.database.execute("SELECT url FROM recovered")
        held = collections.Counter(url.removeprefix(self.url).split("#")[0] for (url,) in recovered)
        self.assertTrue(held)
        self.assertEqual(self.site.served() - expected - (by_victims & held), {})


class Crawl(CrawlTest):
    def test_every_fate_of_a_request_and_a_second_run(self):
        self.write_spider(EVERY_FATE)
        replies = {
            "/robots.txt": (200, "User-agent: *\nDisallow: /private"),
            "/moved": (302, "/target"),
            "/moved-to-seen": (302, "/slow"),
            "/missing": (404, ""),
            "/hang-up": (None, ""),
            **dict.fromkeys(["/down", "/no-retry", "/expected"], (503, "")),
        }
        flaky = iter([(503, "")] * 4)
        self.site.before_reply = lambda path, worker: (
            next(flaky, None) if path == "/flaky" else replies.get(path)
        )
        log = self.finish(self.start_worker("BLOOMFILTER_RETRY_DELAYS=0,0.1"), errors=True)

        once = """/robots.txt /start /moved /target /moved-to-seen /missing /no-retry
            /raises /before-exception /bad-item /slow /after-slow /lambda /after-lambda /data?q=1
            /after-errback"""
        # Scrapy makes three tries, and the scheduler adds one for each delay.
        more_often = {"/twice": 2, "/expected": 3, "/flaky": 5, "/down": 5, "/hang-up": 5}
        self.assertEqual(
            dict(collections.Counter(fetch.path for fetch in self.site.fetches)),
            {**dict.fromkeys(once.split(), 1), **more_often},
        )
        data = "['FormRequest', 7, datetime.date(2020, 1, 2), Book(title=\"'); --\\x00\")]"
        self.assertCountEqual(self.items(), [{"gave_up": 503}, {"data": data}])
        failed = ["/down", "/hang-up", "/no-retry", "/raises", "/bad-item"]
        self.assertEqual(self.queue(), dict.fromkeys(failed, "failed"))
        self.assertIn("ERROR: 5 requests have failed", log)
        self.assertIn("'bloomfilter/failed': 5", log)
        self.assertIn("'scheduler/unserializable': 1", log)
        [listing] = re.findall(r"^SELECT spider.*?;", MANUAL, re.M | re.S)
        self.assertIn(
            ("site", f"{self.url}/down", 3, "HTTP status 503"), list(self.database.execute(listing))
        )

        self.site.fetches.clear()
        self.site.before_reply = lambda path, worker: None
        self.finish(self.start_worker("MENDED=1"))
        self.assertCountEqual(
            [fetch.path for fetch in self.site.fetches],
            ["/robots.txt", "/start", "/after-exception", *failed],
        )
        self.assertEqual(self.queue(), {})

    def test_higher_priorities_come_first(self):
        self.write_spider(PRIORITIES)

        def before_reply(path, worker):
            # The download after /p6 lasts until the worker has taken the link that /p6 gave.
            if path == "/p5" and "/urgent" not in self.site.served():
                self.wait_for(lambda: self.queue().get("/urgent") == "held")
            if path == "/p4":
                self.wait_for(lambda: "/p5" not in self.queue())

        self.site.before_reply = before_reply
        self.finish(self.start_worker("CONCURRENT_REQUESTS=1"))
        paths = [fetch.path for fetch in self.site.fetches]
        self.assertLess(paths.index("/urgent"), paths.index("/p3"))
        paths.remove("/urgent")
        self.assertEqual(paths, ["/0", *(f"/p{n}" for n in range(9, 0, -1))])

    def test_requests_that_cannot_be_stored_keep_their_priorities(self):
        self.write_spider(PRIORITIES_IN_MEMORY)
        self.finish(self.start_worker("CONCURRENT_REQUESTS=1"))
        self.assertEqual(list(self.site.served()), ["/0", "/p4", "/p3", "/p2", "/p1"])

    def test_a_transaction_that_ends_in_a_deadlock_is_repeated(self):
        def fail_once_after_the_keys_are_added(path, worker):
            if path == "/0":
                self.database.execute(
                    """
                    CREATE SEQUENCE tries;
                    CREATE FUNCTION fail() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
                        IF nextval('tries') = 1 THEN RAISE deadlock_detected; END IF;
                        RETURN NULL;
                    END $$;
                    CREATE TRIGGER fail AFTER INSERT ON bloomfilter_requests EXECUTE FUNCTION fail()
                    """
                )

        self.site.before_reply = fail_once_after_the_keys_are_added
        self.assertIn("Trying again: deadlock_detected", self.finish(self.start_worker()))
        self.assertEqual(self.site.served(), self.site.every_page_once())

    def test_a_page_stays_queued_until_all_that_it_gave_is_safe(self):
        self.write_spider(DIES_IN_A_CALLBACK)
        self.start_worker("DIE=1").wait(TIMEOUT)
        self.assertEqual(self.queue(), {"/parent": "held", "/gives-lambda": "held"})
        self.site.fetches.clear()
        self.database.execute("UPDATE bloomfilter_workers SET timeout = '0 s'")
        self.assertIn("'bloomfilter/recovered': 2", self.finish(self.start_worker()))
        paths = ["/parent", "/unfiltered", "/last", "/gives-lambda", "/lambda"]
        self.assertEqual(self.site.served(), dict.fromkeys(paths, 1))

    def test_a_worker_waits_for_another_and_takes_over_when_that_stops(self):
        go_on = self.event()
        self.site.before_reply = lambda path, worker: path == "/0" and go_on.wait() and None
        first = self.start_worker(name="first")
        self.wait_for(lambda: one(self.database, "SELECT to_regclass('bloomfilter_workers')"))
        self.wait_for(lambda: self.queue() == {"/0": "held"})
        second = self.start_worker()
        polls = "SELECT min(exchanges) > 5 AND count(*) = 2 FROM bloomfilter_workers"
        self.wait_for(lambda: second.poll() is not None or one(self.database, polls))
        self.assertIsNone(second.poll())

        first.send_signal(signal.SIGINT)
        self.wait_for(lambda: "Closing spider (shutdown)" in first.log())
        go_on.set()
        self.finish(first, "shutdown")
        self.assertNotIn("recovered", self.finish(second))
        self.assertEqual(self.site.served(), self.site.every_page_once())

    def test_a_dropped_filter_stops_the_crawl_and_keeps_the_queue(self):
        def drop(path, worker):
            self.database.execute("SELECT bf.drop('\"site:seen\"')")

        self.site.before_reply = drop
        self.finish(self.start_worker(), "bloomfilter_failed", errors=True)
        self.assertEqual(one(self.database, "SELECT count(*) FROM bf.filters"), 0)
        self.assertEqual(list(self.queue()), ["/0"])

    def test_a_server_that_stays_away_stops_the_crawl(self):
        def lock_out(path, worker):
            role = psycopg.sql.Identifier(os.environ["PGUSER"]).as_string(self.database)
            self.database.execute(f"ALTER DATABASE {role} CONNECTION LIMIT 1")
            self.database.execute(
                """SELECT pg_terminate_backend(pid) FROM pg_stat_activity
                   WHERE usename = current_user AND pid <> pg_backend_pid()"""
            )

        self.site.before_reply = lock_out
        self.finish(self.start_worker("BLOOMFILTER_TIMEOUT=1"), "bloomfilter_failed", errors=True)
        self.assertTrue(self.queue())

    def test_a_worker_that_cannot_connect_fetches_nothing(self):
        worker = self.start_worker("BLOOMFILTER_DSN=dbname=missing")
        worker.wait(TIMEOUT)
        self.assertIn('database "missing" does not exist', worker.log())
        self.assertNotIn("(finished)", worker.log())
        self.assertEqual(self.site.fetches, [])

    def test_trying_out_a_page_leaves_the_crawl_alone(self):
        url = f"{self.url}/0"
        # Whoever moves from the duplicate filter to the scheduler may leave both set.
        with open(self.directory / "settings.py", "a") as settings:
            settings.write('DUPEFILTER_CLASS = "pg_bloomfilter.scrapy.BloomDupeFilter"\n')
            settings.write('SPIDER_MODULES = ["spider"]\n')
        commands = [
            ["fetch", url],
            ["shell", url, "-c", "response.status"],
            ["parse", "--spider=site", "--callback=parse", url],
        ]
        for worker in [self.start_python("-m", "scrapy", *command) for command in commands]:
            self.assertEqual(worker.wait(TIMEOUT), 0, worker.log())
        self.assertEqual(self.site.served(), {"/0": 3})
        self.assertEqual(one(self.database, "SELECT count(*) FROM bf.filters"), 0)
        self.assertIsNone(one(self.database, "SELECT to_regclass('bloomfilter_requests')"))
