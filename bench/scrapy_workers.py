"""One Scrapy worker with its queue in PostgreSQL, beside Scrapy's own scheduler and scrapy-redis.

The worker is conda-forge's Scrapy. scrapy-redis takes part if the worker can import it, through
PYTHONPATH, and redis-server is found. Arguments choose among the sites: linked and tree.
"""

from __future__ import annotations

import contextlib
import os
import random
import re
import shutil
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from harness import Session, best_of, heading, report

PAGES = 1200
ROUNDS = int(os.environ.get("ROUNDS", 3))
MENU_LINKS = 10
RANDOM_LINKS = 7
SHAPES = {"linked": "20 links a page", "tree": "one link to each page"}
OWN, OURS = "Scrapy's own scheduler", "Our scheduler"
REDIS, REDIS_WITH_OURS = "scrapy-redis", "scrapy-redis with our duplicate filter"
SPIDER = """
import scrapy

class Spider(scrapy.Spider):
    name = "site"
    custom_settings = {
        "TELNETCONSOLE_ENABLED": False,
        "REMOTE_CONTROL_ENABLED": False,
        "HTTPPROXY_ENABLED": False,
        "LOG_LEVEL": "INFO",
        "CONCURRENT_REQUESTS_PER_DOMAIN": 16,
    }

    async def start(self):
        yield scrapy.Request(self.first)

    def parse(self, response):
        yield from response.follow_all(css="a")
"""


class Page(BaseHTTPRequestHandler):
    """Links to three new pages. A page under /linked/ also has a menu, and links to any pages."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self) -> None:
        _, shape, name = self.path.split("/")
        number = int(name)
        links = [n for n in range(3 * number + 1, 3 * number + 4) if n < PAGES]
        if shape == "linked":
            links += [*range(MENU_LINKS), *random.Random(number).sample(range(PAGES), RANDOM_LINKS)]
        body = "".join(f'<a href="{n}">page {n}</a>' for n in links).encode()
        self.send_response(200)
        self.send_header("Content-Type", "text/html")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_: object) -> None:
        pass


class Site(ThreadingHTTPServer):
    request_queue_size = 100


@contextlib.contextmanager
def redis_cases(python: str, directory: str) -> Iterator[dict[str, str]]:
    has_library = subprocess.run([python, "-c", "import scrapy_redis"], capture_output=True)
    if has_library.returncode or not shutil.which("redis-server"):
        print("scrapy-redis or redis-server is not installed")
        yield {}
        return
    socket = f"{directory}/redis.sock"
    command = ["redis-server", "--port", "0", "--unixsocket", socket, "--save", ""]
    scheduler = f"SCHEDULER=scrapy_redis.scheduler.Scheduler REDIS_URL=unix://{socket}"
    our_filter = "pg_bloomfilter.scrapy.BloomDupeFilter"
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as server:
        try:
            yield {
                REDIS: f"{scheduler} DUPEFILTER_CLASS=scrapy_redis.dupefilter.RFPDupeFilter",
                REDIS_WITH_OURS: f"{scheduler} DUPEFILTER_CLASS={our_filter}",
            }
        finally:
            server.terminate()


def crawl_seconds(python: str, directory: str, first: str, settings: str) -> float:
    """The time from the spider's opening to its closing, which leaves out Python's start."""
    with Session() as session:
        session.run("SELECT bf.drop('site:seen')")
    command = [python, "-m", "scrapy", "runspider", "spider.py", "-a", f"first={first}"]
    command += [f"--set={setting}" for setting in settings.split()]
    log = subprocess.run(command, cwd=directory, capture_output=True, text=True).stderr
    stats = dict(re.findall(r"'([\w/]+)': ([\d.]+)", log))
    if stats.get("response_received_count") != str(PAGES):
        raise RuntimeError(log)
    return float(stats["elapsed_time_seconds"])


def main() -> None:
    find_python = ["bash", "-c", "source scripts/lib/conda.sh && current_python"]
    python = subprocess.run(find_python, stdout=subprocess.PIPE, text=True).stdout.strip()
    if not python:
        print("Skipped, because Scrapy could not be installed")
        return
    paths = [os.path.abspath("python"), os.environ.get("PYTHONPATH")]
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, paths))
    site = Site(("127.0.0.1", 0), Page)
    threading.Thread(target=site.serve_forever, daemon=True).start()

    with tempfile.TemporaryDirectory() as directory, redis_cases(python, directory) as redis:
        Path(directory, "spider.py").write_text(SPIDER)
        cases = {OWN: "", OURS: "SCHEDULER=pg_bloomfilter.scrapy.Scheduler", **redis}
        for shape in sys.argv[1:] or SHAPES:
            heading(f"One Scrapy worker: {PAGES:,} pages on loopback, {SHAPES[shape]}")
            first = f"http://127.0.0.1:{site.server_port}/{shape}/0"
            seconds = best_of(cases, lambda s: crawl_seconds(python, directory, first, s), ROUNDS)
            report(OWN, PAGES / seconds[OWN], "pages/s")
            report(f"{OURS}, against it", seconds[OWN] / seconds[OURS], at_least=0.8)
            for name in redis:
                report(f"{name}, against it", seconds[OWN] / seconds[name])


if __name__ == "__main__":
    main()
