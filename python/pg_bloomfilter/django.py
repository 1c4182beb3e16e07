"""A Django field for bloomfilter columns, with aggregates and a `contains` lookup.

Without it Django takes such a column for text, and `contains` searches the hex digits of the
filter. In Python a filter is bytes. docs/applications.md has an example.
"""

from __future__ import annotations

from typing import Any

from django.core.exceptions import ValidationError
from django.db import models

# The bytes of bf_create_scalable(). A declared column turns them into its own empty filter.
EMPTY = bytes.fromhex(
    "42460202010007006400000000000000fca9f1d24d62503f4007000000000000"
    "02000000000000000000000007660e7f3460fe26"
)


def _as_key(key: Any) -> Any:
    if isinstance(key, (list, tuple, set, frozenset, dict)):
        # The driver might send it as the one text key "{a,b}", which would never be found.
        raise TypeError(f"expected one key, not a {type(key).__name__}")
    return key if hasattr(key, "resolve_expression") else models.Value(key)


class BloomFilterField(models.Field):
    """A column of any filters or, given a capacity, of fixed filters with these parameters."""

    description = "Bloom filter"
    empty_strings_allowed = False

    def __init__(
        self,
        *args: Any,
        capacity: int | None = None,
        error_rate: float | None = None,
        key_type: str | None = None,
        **options: Any,
    ) -> None:
        if (capacity is None) != (error_rate is None) or (key_type and capacity is None):
            raise ValueError("a declared column needs both capacity and error_rate")
        given = {"capacity": capacity, "error_rate": error_rate, "key_type": key_type}
        self.declared = {name: value for name, value in given.items() if value is not None}
        super().__init__(*args, **{"default": EMPTY, "editable": False, **options})

    def deconstruct(self) -> tuple[str, str, list[Any], dict[str, Any]]:
        name, path, args, options = super().deconstruct()
        if options.get("default") == EMPTY:
            del options["default"]
        if options.pop("editable", True):
            options["editable"] = True
        return name, path, args, {**options, **self.declared}

    def db_type(self, connection: Any) -> str:
        literals = ["'" + str(value).replace("'", "''") + "'" for value in self.declared.values()]
        return f"bloomfilter({', '.join(literals)})" if literals else "bloomfilter"

    def get_lookup(self, lookup_name: str) -> Any:
        """Leaves out the lookups, such as `icontains`, that would search the hex digits."""
        supported = lookup_name in ("contains", "exact", "in", "isnull")
        return super().get_lookup(lookup_name) if supported else None

    def to_python(self, value: bytes | memoryview | str | None) -> bytes | None:
        if not isinstance(value, str):
            return None if value is None else bytes(value)
        try:
            return bytes.fromhex(value.removeprefix("\\x"))
        except ValueError:
            raise ValidationError("A Bloom filter must be bytes, or hex digits.") from None

    def from_db_value(self, value: str | None, expression: Any, connection: Any) -> bytes | None:
        return self.to_python(value)

    def get_prep_value(self, value: bytes | memoryview | str | None) -> str | None:
        data = self.to_python(value)
        return None if data is None else "\\x" + data.hex()

    def value_to_string(self, instance: models.Model) -> str | None:
        return self.get_prep_value(self.value_from_object(instance))


class Contains(models.Lookup):
    """`field__contains=key` is false if the key was never added, and true if it probably was."""

    lookup_name = "contains"

    def get_prep_lookup(self) -> Any:
        return _as_key(self.rhs)

    def as_sql(self, compiler: Any, connection: Any) -> tuple[str, tuple[Any, ...]]:
        bloom, bloom_parameters = self.process_lhs(compiler, connection)
        key, key_parameters = self.process_rhs(compiler, connection)
        return f"bf_contains({bloom}, {key})", (*bloom_parameters, *key_parameters)


BloomFilterField.register_lookup(Contains)


class BloomAdd(models.Func):
    """The filter with one more key, as in `update(seen=BloomAdd("seen", key))`."""

    function = "bf_add"
    output_field = BloomFilterField()

    def __init__(self, expression: Any, key: Any) -> None:
        super().__init__(expression, _as_key(key))


class BloomAgg(models.Aggregate):
    """`BloomAgg(key)`, `BloomAgg(key, error_rate)` or `BloomAgg(key, capacity, error_rate)`."""

    function = "bf_agg"
    name = "BloomAgg"
    output_field = BloomFilterField()
    # Ask the server even when Django knows that there are no rows, to get a filter and not None.
    empty_result_set_value = NotImplemented


class BloomStaticAgg(BloomAgg):
    """`BloomStaticAgg(key)` or `BloomStaticAgg(key, error_rate)`: smaller, but it cannot change."""

    function = "bf_static_agg"
    name = "BloomStaticAgg"


class BloomUnion(BloomAgg):
    """The union of a column of filters."""

    function = "bf_union_agg"
    name = "BloomUnion"
