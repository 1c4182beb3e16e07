"""Python clients for the PostgreSQL extension bloomfilter.

This module probes filters without a server. The modules `sqlalchemy`, `django` and `scrapy` each
need the extra of the same name.
"""

from pg_bloomfilter.reader import Filter, FilterError, read_filter

__all__ = ["Filter", "FilterError", "read_filter"]
