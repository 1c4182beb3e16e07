"""Scrapy components that keep a crawl in PostgreSQL. docs/crawler.md lists their settings."""

from ._dupefilter import BloomDupeFilter
from ._scheduler import Scheduler

__all__ = ["BloomDupeFilter", "Scheduler"]
