"""What the tests share: databases of an ordinary role, and the manual's code."""

import os
import re
import uuid
from pathlib import Path

import psycopg

ROOT = Path(__file__).parents[2]
SUPERUSER = os.environ["PGUSER"]


def use_new_database(options=""):
    """Points the PG* variables at a new database, as its owner, and returns a connection."""
    name = "app_" + uuid.uuid4().hex
    with psycopg.connect(user=SUPERUSER, dbname="postgres", autocommit=True) as connection:
        connection.execute(f"CREATE ROLE {name} LOGIN")
        connection.execute(f"CREATE DATABASE {name} OWNER {name} TEMPLATE template0 {options}")
    os.environ.update(PGUSER=name, PGDATABASE=name)
    connection = psycopg.connect(autocommit=True, client_encoding="UTF8")
    connection.execute("CREATE EXTENSION bloomfilter")
    return connection


def one(connection, query, *parameters):
    return connection.execute(query, parameters or None).fetchone()[0]


def manual(page, title):
    """Returns the code blocks of one section of a page."""
    text = (ROOT / "docs" / page).read_text(encoding="utf-8")
    section = re.search(rf"^## {title}\n(.*?)(^## |\Z)", text, re.M | re.S)[1]
    return re.findall(r"^```\w+\n(.*?)^```", section, re.M | re.S)


def schema_of(connection, table):
    """Returns the type of each column of a table, and the definition of each of its indexes."""
    query = """
        SELECT attname, format_type(atttypid, atttypmod)
        FROM pg_attribute
        WHERE attrelid = to_regclass(%(table)s) AND attnum > 0 AND NOT attisdropped
        UNION ALL
        SELECT indexrelid::regclass::text, split_part(pg_get_indexdef(indexrelid), ' USING ', 2)
        FROM pg_index WHERE indrelid = to_regclass(%(table)s)
    """
    return dict(connection.execute(query, {"table": table}))
