"""Writes the dictionary of Request.to_dict as JSON, and reads it back.

Whoever can write to the queue must not be able to run code in the workers. So nothing is unpickled
or imported, and the only classes that a row can name are those of requests and of items.

A value that JSON lacks is written as an object with the single key "$", as in
{"$": ["tuple", [1, 2]]}.
"""

from __future__ import annotations

import base64
import dataclasses
import json
import sys
from collections.abc import Callable
from datetime import date, datetime, time, timedelta, timezone
from decimal import Decimal
from enum import Enum
from typing import Any
from uuid import UUID

from scrapy import Item, Request, Spider
from scrapy.utils.request import request_from_dict

COLLECTIONS = {kind.__name__: kind for kind in (tuple, set, frozenset)}
# For each type, these turn a value into JSON and back.
SCALARS: dict[type, tuple[Callable[[Any], Any], Callable[[Any], Any]]] = {
    bytes: (lambda value: base64.b64encode(value).decode(), base64.b64decode),
    date: (date.isoformat, date.fromisoformat),
    datetime: (datetime.isoformat, datetime.fromisoformat),
    time: (time.isoformat, time.fromisoformat),
    timedelta: (lambda span: [span.days, span.seconds, span.microseconds], lambda n: timedelta(*n)),
    Decimal: (str, Decimal),
    UUID: (str, UUID),
}
READERS = {kind.__name__: read for kind, (_, read) in SCALARS.items()}


def dump_request(request: Request, spider: Spider) -> str:
    """Raises ValueError if another process could not make the same request from the text."""
    fields = request.to_dict(spider=spider)
    if type(request) is Request:
        # Most fields are empty, which is their default. A subclass may have other defaults.
        return dump({name: value for name, value in fields.items() if value})
    _class_path(type(request))
    return dump(fields)


def load_request(text: str, spider: Spider) -> Request:
    fields = json.loads(text, object_hook=_decode)
    if "_class" in fields and not issubclass(_loaded_class(fields["_class"]), Request):
        raise ValueError(f"{fields['_class']} is not a class of requests")
    return request_from_dict(fields, spider=spider)


def dump(value: Any) -> str:
    try:
        return json.dumps(_encode(value), separators=(",", ":"))
    except RecursionError:
        raise ValueError("a value contains itself") from None


def _encode(value: Any) -> Any:
    kind = type(value)
    if value is None or kind in (str, int, bool, float):
        return value
    if kind is list:
        return [_encode(each) for each in value]
    if kind is dict:
        if all(type(key) is str and key != "$" for key in value):
            return {key: _encode(each) for key, each in value.items()}
        return {"$": ["dict", [[_encode(key), _encode(each)] for key, each in value.items()]]}
    if kind in COLLECTIONS.values():
        return {"$": [kind.__name__, [_encode(each) for each in value]]}
    # The ISO form keeps a time's offset, but would lose the rules of a named time zone.
    if kind in SCALARS and isinstance(getattr(value, "tzinfo", None), (timezone, type(None))):
        return {"$": [kind.__name__, SCALARS[kind][0](value)]}
    # CrawlSpider puts each link's text into meta, as a string of lxml's own class.
    if isinstance(value, str) and not isinstance(value, Enum):
        return value
    if isinstance(value, Item):
        return {"$": ["item", [_class_path(kind), _encode(dict(value))]]}
    if _is_record_class(kind):
        fields = {name: getattr(value, name) for name in _field_names(kind) if hasattr(value, name)}
        if getattr(value, "__dict__", {}).keys() <= fields.keys():
            return {"$": ["item", [_class_path(kind), _encode(fields)]]}
    raise ValueError(f"a value of the type {kind.__qualname__} cannot be stored")


def _decode(fields: dict[str, Any]) -> Any:
    if "$" not in fields:
        return fields
    tag, value = fields["$"]
    if tag == "dict":
        return dict(value)
    if tag == "item":
        return _make_item(*value)
    return COLLECTIONS[tag](value) if tag in COLLECTIONS else READERS[tag](value)


def _make_item(path: str, fields: dict[str, Any]) -> Any:
    kind = _loaded_class(path)
    if issubclass(kind, Item):
        item = kind.__new__(kind)
        Item.__init__(item, fields)
        return item
    if not _is_record_class(kind) or not fields.keys() <= set(_field_names(kind)):
        raise ValueError(f"{path} is not a class of items with the fields {list(fields)}")
    # The fields already hold what the constructor made of its arguments, so it must not run again.
    record: Any = object.__new__(kind)
    for name, value in fields.items():
        object.__setattr__(record, name, value)
    return record


def _is_record_class(kind: type) -> bool:
    """Scrapy also takes dataclasses and the classes of attrs as items."""
    return dataclasses.is_dataclass(kind) or hasattr(kind, "__attrs_attrs__")


def _field_names(kind: Any) -> list[str]:
    fields = dataclasses.fields(kind) if dataclasses.is_dataclass(kind) else kind.__attrs_attrs__
    return [field.name for field in fields]


def _class_path(kind: type) -> str:
    path = f"{kind.__module__}.{kind.__name__}"
    if _loaded_class(path) is not kind:
        raise ValueError(f"{kind.__qualname__} is not the class that {path} names")
    return path


def _loaded_class(path: str) -> type:
    module, _, name = path.rpartition(".")
    kind = vars(sys.modules[module]).get(name) if module in sys.modules else None
    if not isinstance(kind, type):
        raise ValueError(f"{path} is not a class at the top level of an imported module")
    return kind
