"""A SQLAlchemy type for bloomfilter columns, and the functions that take and return filters.

Importing this module also teaches reflection and Alembic about filters. See docs/python.md.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from sqlalchemy import BigInteger, Boolean, Float, LargeBinary, Text, cast, func, literal
from sqlalchemy.dialects import postgresql
from sqlalchemy.dialects.postgresql.base import ischema_names
from sqlalchemy.sql import operators
from sqlalchemy.sql.expression import BindParameter, CollectionAggregate
from sqlalchemy.sql.functions import GenericFunction
from sqlalchemy.types import UserDefinedType

from pg_bloomfilter._sql import check_declaration, check_one_key, parse_array, typed_text
from pg_bloomfilter.reader import FilterBytes, to_bytes

if TYPE_CHECKING:
    from sqlalchemy import ColumnElement, Dialect

__all__ = ["KEY_FAMILIES", "BloomFilter"]

# The server reports a column's family, such as number for bigint. Alembic would take any other
# spelling for a change of type.
KEY_FAMILIES = (
    "text, bytea, number, real, double precision, inet, uuid, boolean, date, timestamp, "
    "timestamptz, time, interval, jsonb, macaddr, macaddr8"
).split(", ")

# The operators whose right side is not a filter, and the functions that do the same. A function
# needs no care about precedence, whereas f || (a || b) would lose its parentheses and add two keys.
_OPERATORS = {
    operators.concat_op: "bf_add",
    operators.sub: "bf_remove",
    "||": "bf_add",
    "-": "bf_remove",
    "@>": "bf_contains",
    "@>|": "bf_contains_any",
    "@>&": "bf_contains_all",
}


class BloomFilter(UserDefinedType[FilterBytes]):
    """A column of any filters or, given a capacity, of fixed filters with these parameters."""

    cache_ok = True

    def __init__(
        self,
        capacity: int | str | None = None,
        error_rate: float | str | None = None,
        key_type: str | None = None,
    ) -> None:
        check_declaration(capacity, error_rate, key_type)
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

    def bind_processor(self, dialect: Dialect) -> Callable[[Any], str | None]:
        return lambda value: None if value is None else "\\x" + to_bytes(value).hex()

    def literal_processor(self, dialect: Dialect) -> Callable[[Any], str]:
        # This avoids a backslash, which a dialect doubles if it has not yet seen the server.
        return lambda value: (
            "NULL" if value is None else f"decode('{to_bytes(value).hex()}', 'hex')::bloomfilter"
        )

    def bind_expression(self, value: BindParameter[FilterBytes]) -> ColumnElement[FilterBytes]:
        # Without a type, the server could take a filter in a function's arguments for a text key.
        return cast(value, BloomFilter())

    def result_processor(
        self, dialect: Dialect, coltype: object
    ) -> Callable[[Any], FilterBytes | None]:
        return lambda value: None if value is None else to_bytes(value)

    # SQLAlchemy 1.4 does not allow a type argument here.
    class Comparator(UserDefinedType.Comparator):  # type: ignore[type-arg]
        def contains(self, other: Any, **options: Any) -> ColumnElement[bool]:
            """False if the key was never added, and true if it probably was."""
            result: ColumnElement[bool] = self.expr.bool_op("@>")(other)
            return result

        def add(self, key: Any) -> ColumnElement[FilterBytes]:
            """The filter with one more key, for an UPDATE."""
            return func.bf_add(self.expr, key)

        def operate(self, op: Any, *other: Any, **options: Any) -> Any:
            name = _OPERATORS.get(getattr(op, "opstring", op))
            # Only an operator can be followed by ANY or ALL.
            if name is None or isinstance(other[0], CollectionAggregate):
                return super().operate(op, *other, **options)
            return getattr(func, name)(self.expr, *other)

    comparator_factory = Comparator


class _NamedType(UserDefinedType[Any]):
    """The target of a cast. SQLAlchemy's own types have other names and habits in each version."""

    cache_ok = True

    def __init__(self, name: str) -> None:
        self.name = name

    def get_col_spec(self, **options: Any) -> str:
        return self.name


class _WholeNumber(_NamedType):
    """An item of an array of Python's integers, which have no limit."""

    cache_ok = True

    def __init__(self) -> None:
        super().__init__("numeric")

    def literal_processor(self, dialect: Dialect) -> Callable[[Any], str]:
        return lambda value: "NULL" if value is None else str(int(value))


def _key(key: Any) -> Any:
    """Returns an expression whose SQL type is that of the key, with any driver or as a literal."""
    check_one_key(key)
    if isinstance(key, (bytes, bytearray, memoryview)):
        return func.decode(key.hex(), "hex")
    if typed := typed_text(key):
        return cast(cast(literal(typed[0]), Text), _NamedType(typed[1]))
    if isinstance(key, BindParameter) and isinstance(
        key.type, (Float, postgresql.INET, postgresql.CIDR, postgresql.JSONB, postgresql.UUID)
    ):
        return cast(key, key.type)
    return key


def _keys(keys: Any) -> Any:
    if isinstance(keys, (str, bytes, dict)):
        raise TypeError(f"expected a list of keys, not a {type(keys).__name__}")
    if not isinstance(keys, (list, tuple, set, frozenset)):
        return keys
    if all(key is None or type(key) is str for key in keys):
        return cast(list(keys), postgresql.ARRAY(Text))
    if all(key is None or type(key) is int for key in keys):
        return cast(list(keys), postgresql.ARRAY(_WholeNumber()))
    return postgresql.array([_key(key) for key in keys])


def _define(names: Iterable[str], type_: Any, at: int = 0, convert: Any = None) -> None:
    """Makes func.NAME return this type, and pass its argument number `at` through `convert`."""

    def __init__(self: Any, *arguments: Any, **options: Any) -> None:
        converted = [convert(a) if convert and i == at else a for i, a in enumerate(arguments)]
        # A filter that a query returned would otherwise go back as bytea.
        typed = [literal(a, BloomFilter()) if isinstance(a, FilterBytes) else a for a in converted]
        GenericFunction.__init__(self, *typed, **options)

    for name in names:
        members = {"type": type_, "inherit_cache": True, "__init__": __init__}
        # A subclass registers itself. Pickle finds it by its name in this module.
        globals()[name] = type(name, (GenericFunction,), {"__module__": __name__, **members})


_define(["bf_contains"], Boolean(), 1, _key)
_define(["bf_contains_any", "bf_contains_all"], Boolean(), 1, _keys)
_define(["bf_contains_each"], postgresql.ARRAY(Boolean), 1, _keys)
_define(["bf_add", "bf_remove", "bf_add_agg"], BloomFilter(), 1, _key)
_define(["bf_add_all"], BloomFilter(), 1, _keys)
_define(["bf_cardinality", "bf_overlap"], BigInteger())
_define(["bf_similarity"], Float())
_define(["bf_export"], LargeBinary())
_define(["bf_from_array"], BloomFilter(), 0, _keys)
_define(
    "bf_agg bf_static_agg bf_union_agg bf_intersect_agg bf_union bf_intersect bf_flatten bf_compact"
    " bf_create bf_create_scalable bf_create_counting bf_create_classic bf_create_for bf_import"
    " bf_import_redis".split(),
    BloomFilter(),
)

ischema_names["bloomfilter"] = BloomFilter

_array_result_processor = postgresql.ARRAY.result_processor


def _process_array(self: Any, dialect: Dialect, coltype: object) -> Any:
    process: Any = _array_result_processor(self, dialect, coltype)
    if not isinstance(getattr(self.item_type, "impl", self.item_type), BloomFilter):
        return process
    return lambda value: process(parse_array(value))


# ARRAY gives the type of its items no say in how the whole array is read.
postgresql.ARRAY.result_processor = _process_array  # type: ignore[method-assign]

if find_spec("alembic"):
    import pg_bloomfilter._alembic  # noqa: F401
