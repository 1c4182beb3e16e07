"""A Django field for bloomfilter columns, with a `contains` lookup, aggregates and indexes.

Without it Django takes such a column for text, and `contains` searches the hex digits of the
filter. See docs/python.md.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import wraps
from typing import Any

from django import forms
from django.contrib.postgres.fields import ArrayField
from django.contrib.postgres.forms import SimpleArrayField
from django.core.exceptions import ValidationError
from django.db import models
from django.db.models.functions import Cast

from pg_bloomfilter import _django_save
from pg_bloomfilter._sql import (
    ADDRESS_TYPES,
    check_declaration,
    check_one_key,
    parse_array,
    typed_text,
)
from pg_bloomfilter.reader import FilterBytes, FilterError, checked_bytes, to_bytes

__all__ = [
    "EMPTY",
    "BloomAdd",
    "BloomAgg",
    "BloomFilterField",
    "BloomKeysIndex",
    "BloomSlicesIndex",
    "BloomStaticAgg",
    "BloomUnion",
]

# The bytes of bf_create_scalable(). A declared column turns them into its own empty filter.
EMPTY = bytes.fromhex(
    "42460202010007006400000000000000fca9f1d24d62503f4007000000000000"
    "02000000000000000000000007660e7f3460fe26"
)


def _as_key(key: Any) -> Any:
    """Returns an expression whose SQL type is that of the key, with either driver."""
    if isinstance(key, models.Value):
        if isinstance(key.value, (float, *ADDRESS_TYPES)) and "output_field" not in vars(key):
            return _as_key(key.value)
        field = vars(key).get("output_field")
        needs_cast = isinstance(field, (models.FloatField, models.JSONField))
        return Cast(key, field) if needs_cast else key
    if hasattr(key, "resolve_expression"):
        return key
    check_one_key(key)
    # Django sends the other types as it does for its own columns, with their time zones.
    if isinstance(key, (float, *ADDRESS_TYPES)) and (typed := typed_text(key)):
        template = f"CAST(%(expressions)s AS {typed[1]})"
        return models.Func(models.Value(typed[0]), template=template, output_field=models.Field())
    return models.Value(bytes(key) if isinstance(key, (bytes, bytearray, memoryview)) else key)


class _HexFormField(forms.Field):
    """Reads a filter in its text form."""

    widget = forms.Textarea

    def to_python(self, value: Any) -> FilterBytes | None:
        value = value.strip() if isinstance(value, str) else value
        if value in self.empty_values:
            return None
        try:
            return FilterBytes(checked_bytes(value))
        except FilterError as error:
            raise ValidationError(f"Enter a Bloom filter: {error}.", code="invalid") from None


class _Replacement(forms.Field):
    """Starts blank, as the input for a file does, and blank keeps the filter.

    A form that showed the filter would send it back, without the keys that were added meanwhile.
    """

    def widget_attrs(self, widget: Any) -> dict[str, Any]:
        return {"placeholder": "Leave this blank to keep the filter, or paste another.", "rows": 2}

    def prepare_value(self, value: Any) -> Any:
        return value if isinstance(value, str) else ""

    def has_changed(self, initial: Any, data: Any) -> bool:
        return data not in self.empty_values and bool(super().has_changed(initial, data))


class _FilterFormField(_Replacement, _HexFormField):
    pass


class _ArrayFormField(_Replacement, SimpleArrayField):
    pass


class BloomFilterField(models.Field):
    """A column of any filters or, given a capacity, of fixed filters with these parameters."""

    description = "Bloom filter"
    descriptor_class = _django_save.FilterAttribute
    empty_strings_allowed = False

    def __init__(
        self,
        *args: Any,
        capacity: int | None = None,
        error_rate: float | None = None,
        key_type: str | None = None,
        **options: Any,
    ) -> None:
        check_declaration(capacity, error_rate, key_type)
        given = {"capacity": capacity, "error_rate": error_rate, "key_type": key_type}
        self.declared = {name: value for name, value in given.items() if value is not None}
        if "db_default" not in options:
            options.setdefault("default", EMPTY)
        super().__init__(*args, **{"editable": False, **options})

    def deconstruct(self) -> tuple[str, str, list[Any], dict[str, Any]]:
        name, path, args, options = super().deconstruct()
        if options.get("default") == EMPTY and "db_default" not in options:
            del options["default"]
        elif isinstance(options.get("default"), bytes):
            options["default"] = bytes(options["default"])
        if options.pop("editable", True):
            options["editable"] = True
        return name, path, args, {**options, **self.declared}

    def contribute_to_class(self, cls: Any, name: str, *args: Any, **options: Any) -> None:
        super().contribute_to_class(cls, name, *args, **options)
        _django_save.watch(cls)

    def db_type(self, connection: Any) -> str:
        literals = ["'" + str(value).replace("'", "''") + "'" for value in self.declared.values()]
        return f"bloomfilter({', '.join(literals)})" if literals else "bloomfilter"

    def get_lookup(self, lookup_name: str) -> Any:
        """Leaves out the lookups, such as `icontains`, that would search the hex digits."""
        supported = lookup_name in ("contains", "exact", "in", "isnull")
        return super().get_lookup(lookup_name) if supported else None

    def get_default(self) -> Any:
        default = super().get_default()
        return _django_save.Default(default) if isinstance(default, bytes) else default

    def pre_save(self, model_instance: Any, add: bool) -> Any:
        return _django_save.value_to_save(model_instance, self.attname, add)

    def to_python(self, value: bytes | memoryview | str | None) -> FilterBytes | None:
        try:
            return None if value is None else to_bytes(value)
        except (FilterError, TypeError):
            raise ValidationError("A Bloom filter must be bytes, or hex digits.") from None

    def from_db_value(self, value: Any, expression: Any, connection: Any) -> FilterBytes | None:
        return self.to_python(value)

    def get_prep_value(self, value: bytes | memoryview | str | None) -> str | None:
        data = self.to_python(value)
        return None if data is None else "\\x" + data.hex()

    def value_to_string(self, instance: models.Model) -> str | None:
        return self.get_prep_value(self.value_from_object(instance))

    def formfield(self, **options: Any) -> Any:
        return super().formfield(**{"form_class": _FilterFormField, "required": False, **options})

    def save_form_data(self, instance: models.Model, data: Any) -> None:
        if data is not None and data != getattr(instance, self.attname):
            setattr(instance, self.attname, data)


def _for_arrays_of_filters(method: Callable[..., Any]) -> None:
    """Overrides ArrayField's method of this name, and passes the override the original.

    ArrayField gives the field of its items no say in how the whole array is read or saved.
    """
    original = getattr(ArrayField, method.__name__)

    @wraps(original)
    def choose(field: Any, *args: Any, **options: Any) -> Any:
        item = field.base_field
        while isinstance(item, ArrayField):
            item = item.base_field
        if isinstance(item, BloomFilterField):
            return method(field, original, *args, **options)
        return original(field, *args, **options)

    setattr(ArrayField, method.__name__, choose)


@_for_arrays_of_filters
def get_db_converters(field: Any, original: Any, connection: Any) -> list[Any]:
    return [lambda value, *context: parse_array(value), *original(field, connection)]


@_for_arrays_of_filters
def contribute_to_class(field: Any, original: Any, cls: Any, *args: Any, **options: Any) -> None:
    field.descriptor_class = _django_save.FilterAttribute
    original(field, cls, *args, **options)
    _django_save.watch(cls)


@_for_arrays_of_filters
def pre_save(field: Any, original: Any, model_instance: Any, add: bool) -> Any:
    return _django_save.value_to_save(model_instance, field.attname, add)


@_for_arrays_of_filters
def formfield(field: Any, original: Any, **options: Any) -> Any:
    return original(field, **{"form_class": _ArrayFormField, "required": False, **options})


@_for_arrays_of_filters
def save_form_data(field: Any, original: Any, instance: Any, data: Any) -> None:
    current = getattr(instance, field.attname)
    if (data and data != current) or (current is None and not field.null):
        original(field, instance, data)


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
        if isinstance(expression, (bytes, memoryview)):
            # Storing the result would undo the adds that others have made since it was read.
            raise TypeError('BloomAdd takes the name of a field, as in BloomAdd("seen", key)')
        super().__init__(expression, _as_key(key))


class BloomAgg(models.Aggregate):
    """`BloomAgg(key)`, `BloomAgg(key, error_rate)` or `BloomAgg(key, capacity, error_rate)`."""

    function = "bf_agg"
    name = "BloomAgg"
    allow_distinct = True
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


class _Index(models.Index):
    """Unlike PostgresIndex, this does not need django.contrib.postgres in INSTALLED_APPS."""

    method: str

    def __init__(self, *expressions: Any, **options: Any) -> None:
        super().__init__(*expressions, **options)
        if len(self.fields) + len(self.expressions) != 1:
            raise ValueError(f"{type(self).__name__} takes one field or expression")
        self.parameters: dict[str, float] = {}

    def deconstruct(self) -> tuple[str, Any, dict[str, Any]]:
        path, expressions, options = super().deconstruct()
        return path, expressions, {**options, **self.parameters}

    def create_sql(self, model: Any, schema_editor: Any, using: str = "", **options: Any) -> Any:
        statement = super().create_sql(model, schema_editor, f" USING {self.method}", **options)
        if self.parameters:
            listed = ", ".join(f"{name} = {value}" for name, value in self.parameters.items())
            statement.parts["extra"] = f" WITH ({listed}){statement.parts['extra']}"
        return statement


class BloomSlicesIndex(_Index):
    """An index of a column of filters, which finds the rows for `field__contains=key`."""

    method = "bf_slices"
    suffix = "bfs"


class BloomKeysIndex(_Index):
    """A filter of the keys in a field or an expression, which PostgreSQL keeps up to date."""

    method = "bf_keys"
    suffix = "bfk"

    def __init__(
        self,
        *expressions: Any,
        capacity: int | None = None,
        error_rate: float | None = None,
        **options: Any,
    ) -> None:
        super().__init__(*expressions, **options)
        if capacity is not None:
            self.parameters["capacity"] = int(capacity)
        if error_rate is not None:
            self.parameters["error_rate"] = float(error_rate)
