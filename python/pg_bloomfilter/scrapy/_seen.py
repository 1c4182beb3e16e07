"""Finds or creates the named filter in which a spider keeps the fingerprints of its requests."""

from __future__ import annotations

import hashlib
import logging
import os
import string
from typing import Any

import psycopg
from psycopg import sql
from psycopg.conninfo import conninfo_to_dict, make_conninfo
from scrapy.settings import BaseSettings
from scrapy.spiderloader import SpiderLoader

logger = logging.getLogger(__name__)

Connection = psycopg.Connection[Any]

MAX_NAME_BYTES = 63
# PostgreSQL folds only these letters in an unquoted name.
FOLD_CASE = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)
# A filter's comment starts like this, and then tells which spider it belongs to.
OWNER_PREFIX = "Requests seen by the Scrapy spider "
# This arbitrary number names the advisory lock under which workers create what they share.
SETUP_LOCK = 0x62665F637261776C

CREATE = """
    SELECT bf.create(%s, %s, %s, ttl => %s::interval,
                     transactional => true, key_type => 'bytea', if_not_exists => true)
"""
DESCRIBE = """
    SELECT coalesce(obj_description(oid, 'pg_class'), ''), pg_has_role(relowner, 'USAGE')
    FROM pg_class WHERE oid = to_regclass(%s)
"""


def connect(settings: BaseSettings) -> Connection:
    dsn = settings.get("BLOOMFILTER_DSN") or ""
    # Without these, libpq waits for minutes or hours on a host that has vanished.
    options: dict[str, Any] = {
        "connect_timeout": os.environ.get("PGCONNECT_TIMEOUT", 10),
        "keepalives_idle": 10,
        "keepalives_interval": 5,
        "keepalives_count": 3,
        "tcp_user_timeout": 25_000,
        **conninfo_to_dict(dsn),
    }
    connection = psycopg.connect(make_conninfo(**options), client_encoding="UTF8")
    # A pooler in transaction mode may send each transaction to a backend of its own.
    connection.prepare_threshold = None
    # At a stricter level, two workers that meet at one key would get serialization errors.
    connection.isolation_level = psycopg.IsolationLevel.READ_COMMITTED
    return connection


def open_filter(connection: Connection, settings: BaseSettings, spider: str) -> str:
    """Returns the filter's name as the calls in the schema bf take it. Needs a transaction."""
    connection.execute("SELECT pg_advisory_xact_lock(%s)", [SETUP_LOCK])
    given = settings.get("BLOOMFILTER_NAME")
    name: str = given or _default_name(connection, settings, spider)
    capacity = settings.getint("BLOOMFILTER_CAPACITY", 1_000_000)
    error_rate = settings.getfloat("BLOOMFILTER_ERROR_RATE", 0.0001)
    ttl = settings.get("BLOOMFILTER_TTL")
    connection.execute(CREATE, [name, capacity, error_rate, str(ttl) if ttl else None])
    if not given:
        _record_owner(connection, name, spider)
    return name


def _default_name(connection: Connection, settings: BaseSettings, spider: str) -> str:
    """Prefers the spider's own filter, then one that release 1.1 made for it, then a new one."""
    plain = f"{spider}:seen"
    digest = hashlib.sha256(spider.encode()).hexdigest()[:16]
    unique = _quote(f"{spider.encode()[:40].decode(errors='ignore')}:{digest}:seen")
    new_names, old_names = [unique], []
    if len(plain.encode()) <= MAX_NAME_BYTES:
        new_names.insert(0, _quote(plain))
        # Release 1.1 left the name unquoted, so it folded capitals and took a dot for a schema's.
        # The folded name is another spider's if the project has one that is called so.
        folded = spider.translate(FOLD_CASE)
        if folded == spider or folded not in SpiderLoader.from_settings(settings).list():
            parts = f"{folded}:seen".split(".")
            if len(parts) <= 2 and all(parts):
                old_names.append(".".join(map(_quote, parts)))

    comments = {name: _comment(connection, name) for name in new_names + old_names}
    for name, comment in comments.items():
        if comment == OWNER_PREFIX + spider:
            return name
    for name, comment in comments.items():
        if comment is not None and not comment.startswith(OWNER_PREFIX):
            logger.info("Using the existing filter %s for the spider %r", name, spider)
            return name
    return next((name for name in new_names if comments[name] is None), unique)


def _comment(connection: Connection, name: str) -> str | None:
    """Returns None if the filter is missing."""
    try:
        with connection.transaction():
            row = connection.execute(DESCRIBE, [name]).fetchone()
    except psycopg.errors.InsufficientPrivilege:
        # The part before a dot happens to name a schema that this role may not use.
        return None
    return row[0] if row else None


def _record_owner(connection: Connection, name: str, spider: str) -> None:
    [(comment, may_comment)] = connection.execute(DESCRIBE, [name])
    if may_comment and not comment:
        [(parts,)] = connection.execute("SELECT parse_ident(%s)", [name])
        statement = sql.SQL("COMMENT ON TABLE {} IS {}")
        connection.execute(statement.format(sql.Identifier(*parts), OWNER_PREFIX + spider))


def _quote(name: str) -> str:
    """Quotes a name that is sent as a parameter, as quote_ident does."""
    return '"' + name.replace('"', '""') + '"'
