"""A SQLAlchemy type for bloomfilter columns, with aggregates and a `contains` test.

In Python a filter is bytes. Importing this module also lets reflection, and so Alembic, recognise
the type. docs/applications.md has an example.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Callable

from sqlalchemy import Boolean, cast, func
from sqlalchemy.dialects.postgresql.base import ischema_names
from sqlalchemy.sql.functions import GenericFunction
from sqlalchemy.types import UserDefinedType

if TYPE_CHECKING:
    from sqlalchemy import BindParameter, ColumnElement, Dialect

# The server reports a column's family, such as number for bigint. Alembic would take any other
# spelling for a change of type.
KEY_FAMILIES = (
    "text, bytea, number, real, double precision, inet, uuid, boolean, date, timestamp, "
    "timestamptz, time, interval, jsonb, macaddr, macaddr8"
).split(", ")


def _one_key(key: Any) -> Any:
    if isinstance(key, (list, tuple, set, frozenset, dict)):
        # The driver might send it as the one text key "{a,b}", which would never be found.
        raise TypeError(f"expected one key, not a {type(key).__name__}")
    return key


class BloomFilter(UserDefinedType[bytes]):
    """A column of any filters or, given a capacity, of fixed filters with these parameters."""

    cache_ok = True

    def __init__(
        self,
        capacity: int | str | None = None,
        error_rate: float | str | None = None,
        key_type: str | None = None,
    ) -> None:
        if (capacity is None) != (error_rate is None) or (key_type and capacity is None):
            raise ValueError("a declared column needs both capacity and error_rate")
        # Reflection passes the arguments as the server prints them.
        self.capacity = None if capacity is None else int(capacity)
        self.error_rate = None if error_rate is None else float(error_rate)
        self.key_type = key_type and key_type.strip("'")
        if self.key_type and self.key_type not in KEY_FAMILIES:
            raise ValueError(f"key_type must be one of these families: {', '.join(KEY_FAMILIES)}")

    @property
    def python_type(self) -> type[bytes]:
        return bytes

    def get_col_spec(self, **options: Any) -> str:
        if self.capacity is None:
            return "bloomfilter"
        key_type = f", '{self.key_type}'" if self.key_type else ""
        return f"bloomfilter({self.capacity}, {self.error_rate}{key_type})"

    def bind_processor(self, dialect: Dialect) -> Callable[[bytes | None], str | None]:
        return lambda value: None if value is None else "\\x" + value.hex()

    def bind_expression(self, value: BindParameter[bytes]) -> ColumnElement[bytes]:
        # Without a type, the server could take a filter in a function's arguments for a text key.
        return cast(value, BloomFilter())

    def result_processor(self, dialect: Dialect, oid: object) -> Callable[[Any], bytes | None]:
        return lambda text: None if text is None else bytes.fromhex(text.removeprefix("\\x"))

    # SQLAlchemy 1.4 does not allow a type argument here.
    class Comparator(UserDefinedType.Comparator):  # type: ignore[type-arg]
        def contains(self, other: Any, **options: Any) -> ColumnElement[bool]:
            """False if the key was never added, and true if it probably was."""
            return func.bf_contains(self.expr, _one_key(other), type_=Boolean)

        def add(self, key: Any) -> ColumnElement[bytes]:
            """The filter with one more key, for an UPDATE."""
            return func.bf_add(self.expr, _one_key(key), type_=BloomFilter())

    comparator_factory = Comparator


ischema_names["bloomfilter"] = BloomFilter


# Defining these classes makes func.bf_agg(...) and the others return a BloomFilter.
class bf_agg(GenericFunction[bytes]):
    type = BloomFilter()
    inherit_cache = True


class bf_static_agg(GenericFunction[bytes]):
    type = BloomFilter()
    inherit_cache = True


class bf_union_agg(GenericFunction[bytes]):
    type = BloomFilter()
    inherit_cache = True
