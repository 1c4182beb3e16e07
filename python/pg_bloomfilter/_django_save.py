"""Makes Django's save() write a filter only if the program has assigned one.

save() writes every field as the instance holds it. For a filter, that would erase the keys that
others have added since the instance was read. So an instance remembers which of its filters came
from its row, and save() sets those columns to themselves. So does bulk_update().
"""

from __future__ import annotations

import copy
from dataclasses import dataclass
from functools import wraps
from typing import Any

from django.db import connections, router
from django.db.models import ExpressionWrapper, F, QuerySet, signals
from django.db.models.query_utils import DeferredAttribute

from pg_bloomfilter.reader import FilterBytes


class Default(FilterBytes):
    """A filter that nobody chose. It starts a new row, but does not replace an existing filter."""


class _Write:
    """An UPDATE of a filter. If it is rolled back, the next save() must make it again."""

    def __init__(self, value: Any, alias: str) -> None:
        self.value, self.alias, self.is_committed = value, alias, False

    def commit(self) -> None:
        self.value, self.is_committed = None, True

    def is_undone(self) -> bool:
        # Django has no hook for a rollback, but it then discards the hooks for the commit.
        waiting = connections[self.alias].run_on_commit
        return not self.is_committed and all(hook[1] != self.commit for hook in waiting)

    def __getstate__(self) -> dict[str, Any]:
        """A pickled copy would never learn of the commit, and must not repeat the write."""
        return {"value": None, "alias": self.alias, "is_committed": True}


@dataclass(frozen=True)
class _Stored:
    """This value was read from the row with this key, or written to it."""

    value: Any
    pk: Any
    write: _Write | None = None


def _stored(instance: Any) -> dict[str, _Stored]:
    return getattr(instance._state, "stored_filters", {})


def _snapshot(value: Any) -> Any:
    """A filter cannot change in place, but the list that holds an array of them can."""
    return [_snapshot(item) for item in value] if isinstance(value, list) else value


def _is_unchanged(value: Any, snapshot: Any) -> bool:
    return value == snapshot if isinstance(value, list) else value is snapshot


def _remember(instance: Any, name: str, write: _Write | None = None) -> None:
    # A copy of an instance shares the dictionary, so it is replaced and never changed.
    stored = _Stored(_snapshot(vars(instance)[name]), instance.pk, write)
    instance._state.stored_filters = {**_stored(instance), name: stored}


def _filters(instance: Any) -> list[str]:
    fields = instance._meta.concrete_fields
    return [field.attname for field in fields if field.descriptor_class is FilterAttribute]


def _loaded_filters(instance: Any) -> list[str]:
    return [name for name in _filters(instance) if name in vars(instance)]


class FilterAttribute(DeferredAttribute):
    """Notices assignments, and turns bytes into a value that `in` can probe."""

    def __set__(self, instance: Any, value: Any) -> None:
        name, values = self.field.attname, vars(instance)
        # full_clean() assigns each field the value that it has.
        if name in values and value is values[name] and not hasattr(value, "resolve_expression"):
            return
        is_chosen = name in values or not instance._state.adding
        if isinstance(value, (bytes, bytearray, memoryview)):
            if not isinstance(value, FilterBytes) or (isinstance(value, Default) and is_chosen):
                value = FilterBytes(value)
        values[name] = value
        if name in _stored(instance):
            others = {key: stored for key, stored in _stored(instance).items() if key != name}
            instance._state.stored_filters = others

    def __delete__(self, instance: Any) -> None:
        if self.field.attname not in vars(instance):
            raise AttributeError(self.field.attname)
        del vars(instance)[self.field.attname]


def value_to_save(instance: Any, name: str, is_insert: bool) -> Any:
    value, state = getattr(instance, name), instance._state
    if is_insert:
        _remember(instance, name)  # bulk_create() sends no signals.
        return value

    stored = _stored(instance).get(name)
    # bulk_create() may learn the primary key only after the insert.
    is_same_row = stored and stored.pk in (instance.pk, None) and not state.adding
    if stored and is_same_row and _is_unchanged(value, stored.value):
        if not (stored.write and stored.write.is_undone()):
            return F(name)
        value = stored.write.value
    elif isinstance(value, Default) or type(value).__name__ == "DatabaseDefault":
        return F(name)
    state.written_filters = {**getattr(state, "written_filters", {}), name: value}
    return value


def watch(model: Any) -> None:
    """Makes the model's instances remember each filter that they read. No signal says so."""
    own = dict(vars(model))
    if model._meta.abstract or own.get("_watches_filters"):
        return

    def original(method: str, instance: Any, cls: Any) -> Any:
        if method in own:
            return own[method].__get__(instance, cls)
        return getattr(super(model, cls if instance is None else instance), method)

    def from_db(cls: Any, *args: Any, **options: Any) -> Any:
        instance = original("from_db", None, cls)(*args, **options)
        for name in _loaded_filters(instance):
            _remember(instance, name)
        return instance

    def refresh_from_db(self: Any, using: Any = None, fields: Any = None, **options: Any) -> None:
        before = dict(vars(self))
        fields = None if fields is None else list(fields)
        original("refresh_from_db", self, type(self))(using=using, fields=fields, **options)
        for name in _loaded_filters(self):
            was_asked_for = fields is None or name in fields
            if was_asked_for or name not in before or before[name] is not vars(self)[name]:
                _remember(self, name)

    model.from_db, model.refresh_from_db = classmethod(from_db), refresh_from_db
    model._watches_filters = True


def _before_save(sender: Any, instance: Any, using: str, **details: Any) -> None:
    if not hasattr(sender, "_watches_filters"):
        return
    state = instance._state
    # An instance from a replica is saved to its own row. In any other database it is a copy.
    if using not in (state.db, router.db_for_write(sender, instance=instance)):
        state.stored_filters = {}
    # From Django 6 on, save() assigns what the row then holds, which would forget these.
    state.earlier_writes = {name: stored.write for name, stored in _stored(instance).items()}
    state.written_filters = {}


def _after_save(sender: Any, instance: Any, using: str, update_fields: Any, **details: Any) -> None:
    if not hasattr(sender, "_watches_filters"):
        return
    written = vars(instance._state).pop("written_filters", {})
    earlier = vars(instance._state).pop("earlier_writes", {})
    for name in _loaded_filters(instance):
        if update_fields is not None and name not in update_fields:
            continue
        write = None if name in written else earlier.get(name)
        if name in written and connections[using].in_atomic_block:
            write = _Write(written[name], using)
            connections[using].on_commit(write.commit)
        _remember(instance, name, write)


_djangos_bulk_update = QuerySet.bulk_update


@wraps(_djangos_bulk_update)
def _bulk_update(self: Any, objs: Any, fields: Any, *args: Any, **options: Any) -> Any:
    """Django's own calls no hook, so the next save() would write an assigned filter again."""
    if not hasattr(self.model, "_watches_filters") or not fields:
        return _djangos_bulk_update(self, objs, fields, *args, **options)
    instances, fields = list(objs), list(fields)
    using = self._db or router.db_for_write(self.model)
    rows = []
    for instance in instances:
        _before_save(type(instance), instance, using)
        names = set(fields) & set(_filters(instance))
        values = {name: value_to_save(instance, name, False) for name in names}
        row = copy.copy(instance) if values else instance
        for name, value in values.items():
            # Django 3.2 takes a bare F for a value.
            field = row._meta.get_field(name)
            vars(row)[name] = ExpressionWrapper(value, field) if isinstance(value, F) else value
        rows.append(row)
    result = _djangos_bulk_update(self, rows, fields, *args, **options)
    for instance in instances:
        _after_save(type(instance), instance, using, fields)
    return result


QuerySet.bulk_update = _bulk_update
# A proxy or a child of a model sends signals as itself, so these listen to every sender.
signals.pre_save.connect(_before_save)
signals.post_save.connect(_after_save)
