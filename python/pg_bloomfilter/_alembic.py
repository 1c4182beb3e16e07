"""Corrects what Alembic's autogenerate makes of filters. Importing this module is enough.

By itself, Alembic takes a named filter for a table that the models lack, and drops it. It also
overlooks a declaration that gains or loses arguments, and an index's method and options.
"""

from __future__ import annotations

import logging
import re
from collections.abc import Callable
from typing import Any

import alembic.util
from alembic.autogenerate import comparators
from alembic.autogenerate.api import AutogenContext
from alembic.operations import ops
from sqlalchemy import Column, Index, Table, false, literal_column, select, text
from sqlalchemy.exc import CompileError, DBAPIError
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.expression import ColumnClause

# Alembic's standard configuration shows only the messages of its own loggers.
logger = logging.getLogger("alembic.autogenerate.bloomfilter")

MODULE = "pg_bloomfilter.sqlalchemy"
INDEX_METHODS = "bf_keys", "bf_slices"

# Named filters, a sharded filter's table and its partitions, the crawler's queue, and the
# extension's own tables.
FILTER_TABLES = """
    WITH shard AS (
        SELECT inhparent, inhrelid
        FROM pg_inherits JOIN pg_foreign_table ON ftrelid = inhrelid
        WHERE 'schema_name=bf' = ANY (ftoptions))
    SELECT nspname, relname, pg_table_is_visible(c.oid)
    FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
    WHERE relam IN (SELECT oid FROM pg_am WHERE amname = 'bloomfilter')
       OR c.oid IN (SELECT inhparent FROM shard UNION ALL SELECT inhrelid FROM shard)
       OR relname ~ '^bloomfilter_(crawls|requests|starts|workers)$'
       OR c.oid IN (SELECT objid FROM pg_depend JOIN pg_extension e ON e.oid = refobjid
                    WHERE classid = 'pg_class'::regclass AND deptype = 'e'
                      AND refclassid = 'pg_extension'::regclass AND extname = 'bloomfilter')
"""
# SQLAlchemy 1.4 does not reflect an index of an expression, so this reads the catalog.
INDEXES = """
    SELECT relname, amname, reloptions, relispartition, attname,
           pg_get_indexdef(indexrelid, 1, true) AS expression,
           pg_get_expr(indpred, indrelid, true) AS predicate
    FROM pg_index
    JOIN pg_class c ON c.oid = indexrelid
    JOIN pg_am am ON am.oid = relam
    LEFT JOIN pg_attribute ON attrelid = indrelid AND attnum = indkey[0]
    WHERE indrelid = to_regclass(concat_ws('.', quote_ident(:schema), quote_ident(:table)))
      AND amname IN ('bf_keys', 'bf_slices')
"""


def _after_alembic(target: str) -> Callable[[Callable[..., None]], None]:
    """Registers a comparator that runs after Alembic's own, and only for PostgreSQL."""
    # Before 1.18, comparators have no priority, and run in the order in which they were registered.
    priorities = getattr(alembic.util, "DispatchPriority", None)
    options: dict[str, Any] = {"priority": priorities.LAST} if priorities else {}

    def register(compare: Callable[..., None]) -> None:
        def for_postgresql(context: AutogenContext, *arguments: Any) -> Any:
            if context.dialect.name == "postgresql":
                compare(context, *arguments)

        comparators.dispatch_for(target, **options)(for_postgresql)

    return register


@_after_alembic("schema")
def _spare_filters(context: AutogenContext, upgrade: ops.UpgradeOps, schemas: object) -> None:
    assert context.connection is not None
    filters = set()
    for schema, name, is_visible in context.connection.execute(text(FILTER_TABLES)):
        filters |= {(schema, name), (None, name)} if is_visible else {(schema, name)}

    for operation in list(upgrade.ops):
        if isinstance(operation, (ops.DropTableOp, ops.ModifyTableOps)):
            if (operation.schema, operation.table_name) in filters:
                logger.info("Keeping %r, which belongs to bloomfilter", operation.table_name)
                upgrade.ops.remove(operation)


@_after_alembic("schema")
def _import_the_type(context: AutogenContext, upgrade: object, schemas: object) -> None:
    """Alembic forgets the imports that comparators add, so they are added while it renders."""
    users_renderer = context.opts.get("render_item")

    def render(kind: str, item: Any, context: AutogenContext) -> Any:
        rendered = users_renderer(kind, item, context) if users_renderer else False
        if rendered is False and kind == "type" and type(item).__module__ == MODULE:
            context.imports.add(f"import {MODULE}")
            return f"{MODULE}.{item!r}"
        return rendered

    context.opts["render_item"] = render


@_after_alembic("column")
def _compare_declarations(
    context: AutogenContext,
    alter: ops.AlterColumnOp,
    schema: str | None,
    table_name: str,
    column_name: str,
    existing: Column[Any],
    declared: Column[Any],
) -> None:
    old, new = (_declaration(context, column.type) for column in (existing, declared))
    if old and new and old != new and "bloomfilter" in (old[0], new[0]):
        alter.existing_type, alter.modify_type = existing.type, declared.type


def _declaration(context: AutogenContext, type_: Any) -> tuple[str, str, bool] | None:
    """Returns a type's name and arguments, and whether it is an array of any dimensions."""
    try:
        item, bracket, _ = type_.compile(context.dialect).partition("[")
    except CompileError:  # Reflection did not recognise it.
        return None
    name, _, arguments = item.partition("(")
    return name, arguments, bool(bracket)


@_after_alembic("table")
def _compare_indexes(
    context: AutogenContext,
    changes: ops.ModifyTableOps,
    schema: str | None,
    table_name: str,
    existing_table: Table | None,
    declared_table: Table | None,
) -> None:
    """Replaces Alembic's operations on each index that has, or is to have, one of our methods."""
    assert context.connection is not None
    preparer: Any = context.dialect.identifier_preparer

    def by_name(table: Table | None) -> dict[str, Index]:
        return {} if table is None else {preparer.format_index(i): i for i in table.indexes}

    declared, reflected = by_name(declared_table), by_name(existing_table)
    found = context.connection.execute(text(INDEXES), {"schema": schema, "table": table_name})
    rows = {preparer.quote(row.relname): row for row in found if existing_table is not None}
    names = {name for name, index in declared.items() if _method(index) in INDEX_METHODS}
    names |= set(rows)

    changes.ops = [
        operation
        for operation in changes.ops
        if not isinstance(operation, (ops.CreateIndexOp, ops.DropIndexOp))
        or preparer.format_index(operation.to_index()) not in names
    ]
    for name in sorted(names):
        new = declared.get(name)
        old = ops.CreateIndexOp.from_index(reflected[name]) if name in reflected else None
        if name in rows:
            if rows[name].relispartition:  # It comes and goes with the index of the parent table.
                continue
            old = _recreate(rows[name], schema, table_name)
        if _is_included(context, old, new) and not (old and new and _same(context, old, new)):
            if old and new:
                logger.info("Detected a change of the index %r on %r", new.name, table_name)
            changes.ops += [old.reverse()] if old else []
            changes.ops += [_create(context, new)] if new else []


class _Expression(ColumnClause):  # type: ignore[type-arg]
    """SQL that reaches a migration's file as it is.

    To write an expression there, Alembic compiles it for the driver, which doubles each %. Running
    the migration doubles them again, and so would make another index than the one declared.
    """

    inherit_cache = True

    def __init__(self, sql: str) -> None:
        super().__init__(sql, is_literal=True)


@compiles(_Expression)
def _compile_expression(element: _Expression, compiler: Any, **options: Any) -> Any:
    is_alone = compiler.statement is element
    return element.name if is_alone else compiler.visit_column(element, **options)


def _predicate(sql: str) -> str:
    """SQLAlchemy would take the colon in a literal such as '/:id' for a parameter."""
    return re.sub(r"(?<![:\w]):(?=\w)", r"\\:", sql)


def _create(context: AutogenContext, index: Index) -> ops.CreateIndexOp:
    def sql(expression: Any) -> str:
        options = {"literal_binds": True, "include_table": False}
        compiled = str(_as_column(expression).compile(context.connection, compile_kwargs=options))
        doubles = context.dialect.paramstyle in ("format", "pyformat")
        return compiled.replace("%%", "%") if doubles else compiled

    operation = ops.CreateIndexOp.from_index(index)
    if _method(index) in INDEX_METHODS:
        keys: Any = index.expressions
        operation.columns = [
            key.name if isinstance(key, Column) else _Expression(sql(key.self_group()))
            for key in keys
        ]
        if (predicate := operation.kw.get("postgresql_where")) is not None:
            operation.kw["postgresql_where"] = _predicate(sql(predicate))
    return operation


def _method(index: Index) -> str:
    return str(index.dialect_options["postgresql"]["using"]).lower()


def _recreate(row: Any, schema: str | None, table_name: str) -> ops.CreateIndexOp:
    options: dict[str, Any] = {"postgresql_using": row.amname}
    if row.reloptions:
        options["postgresql_with"] = dict(option.split("=", 1) for option in row.reloptions)
    if row.predicate:
        options["postgresql_where"] = _predicate(row.predicate)
    key = row.attname or _Expression(row.expression)
    return ops.CreateIndexOp(row.relname, table_name, [key], schema=schema, **options)


def _is_included(context: AutogenContext, old: ops.CreateIndexOp | None, new: Index | None) -> bool:
    """Asks the user's include_name and include_object, as Alembic does for other indexes."""
    existing = old.to_index() if old else None
    if old:
        parents: Any = {"table_name": old.table_name, "schema_name": old.schema}
        if not context.run_name_filters(old.index_name, "index", parents):
            return False
    if new is not None:
        return context.run_object_filters(new, new.name, "index", False, existing)
    assert existing is not None
    return context.run_object_filters(existing, existing.name, "index", True, None)


def _same(context: AutogenContext, old: ops.CreateIndexOp, new: Index) -> bool:
    def options(given: dict[str, Any] | None) -> dict[str, float]:
        return {name.lower(): float(str(n).strip("'")) for name, n in (given or {}).items()}

    declared = new.dialect_options["postgresql"]
    if _method(old.to_index()) != _method(new):
        return False
    if options(old.kw.get("postgresql_with")) != options(declared["with"]):
        return False

    [key] = old.columns
    if isinstance(key, str):
        key = literal_column(context.dialect.identifier_preparer.quote(key))
    connection, table = context.connection, new.table
    assert connection is not None and table is not None

    def spelling(*expressions: Any) -> Any:
        """The server spells two expressions alike if they mean the same."""
        query = select(*(_as_column(e) for e in expressions if e is not None))
        query = query.select_from(table).where(false())
        sql = query.compile(connection, compile_kwargs={"literal_binds": True})
        explain = f"EXPLAIN (VERBOSE, COSTS OFF) {sql}"
        return connection.exec_driver_sql(explain).scalars().all()

    try:
        with connection.begin_nested():
            existing = spelling(key, old.kw.get("postgresql_where"))
            return bool(existing == spelling(*new.expressions, declared["where"]))
    except DBAPIError as error:
        # The new definition may name a column, type or function that is yet to be created.
        logger.info("Taking the index %r for changed: %s", new.name, error.orig)
        return False


def _as_column(expression: Any) -> Any:
    return text(expression) if isinstance(expression, str) else expression
