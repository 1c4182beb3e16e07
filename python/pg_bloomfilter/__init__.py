"""Python clients for the PostgreSQL extension bloomfilter.

This module probes filters without a server. The modules `sqlalchemy`, `django` and `scrapy` each
need the extra of the same name.
"""

from pg_bloomfilter.reader import Filter, FilterBytes, FilterError, read_filter

__all__ = ["Filter", "FilterBytes", "FilterError", "read_filter"]
