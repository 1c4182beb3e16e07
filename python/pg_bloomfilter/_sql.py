"""What the modules for SQLAlchemy and Django share: how filters and keys are written in SQL."""

from __future__ import annotations

import json
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network
from typing import Any
from uuid import UUID

from pg_bloomfilter.reader import FilterBytes

ADDRESS_TYPES = IPv4Address, IPv6Address, IPv4Network, IPv6Network


def check_declaration(capacity: object, error_rate: object, key_type: object) -> None:
    if (capacity is None) != (error_rate is None) or (key_type and capacity is None):
        raise ValueError("a declared column needs both capacity and error_rate")


def check_one_key(key: object) -> None:
    if isinstance(key, FilterBytes):
        # It would go as one bytea key, and none of the keys that it holds would be found.
        raise TypeError("expected a key, not a filter: use bf_union to unite two filters")
    if isinstance(key, (list, tuple, set, frozenset, dict)):
        # The driver might send it as the one text key "{a,b}", which would never be found.
        raise TypeError(f"expected one key, not a {type(key).__name__}")


def typed_text(key: object) -> tuple[str, str] | None:
    """Returns a key's text and its SQL type, or None if the key can be sent as it is.

    A filter takes its family from the type of its first key. But drivers disagree about types: some
    send a float as numeric, and an address as text.
    """
    if isinstance(key, float):
        return repr(float(key)), "float8"
    if isinstance(key, Decimal) or (isinstance(key, int) and key.bit_length() > 63):
        return str(key), "numeric"
    if isinstance(key, ADDRESS_TYPES):
        return str(key), "inet"
    if isinstance(key, UUID):
        return str(key), "uuid"
    if isinstance(key, datetime):
        return key.isoformat(), "timestamp" if key.utcoffset() is None else "timestamptz"
    if isinstance(key, date):
        return key.isoformat(), "date"
    if isinstance(key, time):
        return key.isoformat(), "time" if key.utcoffset() is None else "timetz"
    if isinstance(key, timedelta):
        return f"P{key.days}DT{key.seconds}.{key.microseconds:06}S", "interval"
    return None


def parse_array(value: Any) -> Any:
    """Returns an array of filters as a list of their text forms.

    The array type's OID differs between databases, so psycopg does not know it, and returns text.
    Apart from its braces, NULLs and optional bounds, that text is JSON.
    """
    if not isinstance(value, str):
        return value
    elements = value[value.index("{") :]
    return json.loads(elements.replace("{", "[").replace("}", "]").replace("NULL", "null"))
