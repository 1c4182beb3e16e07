"""Turns a key into the bytes that are hashed, as "Key bytes" in docs/dev/format.md says."""

from __future__ import annotations

import math
import re
import struct
from collections.abc import Callable
from datetime import date, datetime, time, timedelta, timezone
from decimal import Decimal
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_interface
from typing import Any
from uuid import UUID

ROW = 19


def key_bytes(key: object, family: int, detail: int) -> bytes:
    return _row(key, row_families(detail)) if family == ROW else _scalar(key, family)


def row_families(shape: int) -> list[int]:
    return [shape >> shift & 127 for shift in range(0, shape.bit_length(), 7)]


def _scalar(key: object, family: int) -> bytes:
    """A key of the wrong type is an error, because it would silently not be found."""
    name, types, encode = FAMILIES[family]
    # To Python, a bool is also an int and a datetime is also a date. In SQL they are not.
    lookalike = any(isinstance(key, kind) and kind not in types for kind in (bool, datetime))
    if lookalike or not isinstance(key, types):
        expected = " or ".join(kind.__name__ for kind in types)
        raise TypeError(f"a {name} key must be {expected}, not {type(key).__name__}")
    return encode(key)


def _sized(data: bytes) -> bytes:
    return struct.pack("<I", len(data)) + data


def _row(key: object, families: list[int]) -> bytes:
    if not isinstance(key, tuple) or len(key) != len(families):
        raise TypeError(f"a key of this filter must be a tuple of {len(families)} fields")
    return b"".join(
        b"\xff" * 4 if field is None else _sized(_scalar(field, family))
        for field, family in zip(key, families)
    )


def _text_beside_char(key: str) -> bytes:
    if key.endswith(" "):
        raise ValueError("the filter holds char(n) and text keys, so a key cannot end in a space")
    return key.encode()


def _number(key: int | Decimal) -> bytes:
    number = Decimal(key)
    if (
        number.is_finite()
        and number == number.to_integral_value()
        and -(2**63) <= number < 2**63
    ):
        return struct.pack("<q", int(number))
    text = "NaN" if number.is_nan() else format(number, "f")
    return b"numeric:" + (text.rstrip("0").rstrip(".") if "." in text else text).encode()


def _float(key: float | Decimal, layout: str, nan: str) -> bytes:
    # Adding 0.0 turns -0.0 into 0.0.
    return bytes.fromhex(nan) if math.isnan(key) else struct.pack(layout, float(key) + 0.0)


def _inet(key: object) -> bytes:
    interface = ip_interface(str(key))
    return interface.packed + bytes([interface.network.prefixlen])


def _microseconds(length: timedelta, size: int = 8) -> bytes:
    return (length // timedelta(microseconds=1)).to_bytes(size, "little", signed=True)


def _timestamp(key: datetime, zone: timezone | None) -> bytes:
    if (key.utcoffset() is None) != (zone is None):
        raise TypeError("a timestamptz key must have a time zone, and other times must not")
    return _microseconds(key - datetime(2000, 1, 1, tzinfo=zone))


def _mac(key: str, size: int) -> bytes:
    address = bytes.fromhex(re.sub("[-:.]", "", key))
    if len(address) != size:
        raise ValueError(f"{key!r} is not a MAC address of {size} bytes")
    return address


def _jsonb(key: object) -> bytes:
    if key is None or isinstance(key, bool):
        return {None: b"n", True: b"t", False: b"f"}[key]
    if isinstance(key, str):
        return b"s" + _sized(key.encode())
    if isinstance(key, (int, float, Decimal)):
        return b"d" + _sized(_number(Decimal(str(key))))
    if isinstance(key, list):
        return b"[" + b"".join(map(_jsonb, key)) + b"]"
    if isinstance(key, dict) and all(isinstance(name, str) for name in key):
        names = sorted(key, key=lambda name: (len(name.encode()), name.encode()))
        return b"{" + b"".join(_jsonb(name) + _jsonb(key[name]) for name in names) + b"}"
    raise TypeError(f"{key!r} is not JSON")


# Each family's number, with its name, the Python types of its keys, and their encoder.
FAMILIES: dict[int, tuple[str, tuple[type, ...], Callable[[Any], bytes]]] = {
    1: ("text", (str,), str.encode),
    2: ("bytea", (bytes, bytearray, memoryview), bytes),
    3: ("number", (int, Decimal), _number),
    4: ("real", (float, int, Decimal), lambda key: _float(key, "<f", "0000c07f")),
    5: (
        "double precision",
        (float, int, Decimal),
        lambda key: _float(key, "<d", "000000000000f87f"),
    ),
    6: ("uuid", (UUID,), lambda key: key.bytes),
    7: ("inet", (IPv4Address, IPv6Address, IPv4Network, IPv6Network), _inet),
    8: ("boolean", (bool,), lambda key: bytes([key])),
    9: ("date", (date,), lambda key: struct.pack("<i", (key - date(2000, 1, 1)).days)),
    10: ("timestamp", (datetime,), lambda key: _timestamp(key, None)),
    11: ("timestamptz", (datetime,), lambda key: _timestamp(key, timezone.utc)),
    14: ("jsonb", (dict, list, str, int, float, Decimal, bool), _jsonb),
    15: ("interval", (timedelta,), lambda key: _microseconds(key, 16)),
    16: ("time", (time,), lambda key: _timestamp(datetime.combine(date(2000, 1, 1), key), None)),
    17: ("macaddr", (str,), lambda key: _mac(key, 6)),
    18: ("macaddr8", (str,), lambda key: _mac(key, 8)),
    21: ("text", (str,), lambda key: key.rstrip(" ").encode()),
    22: ("text", (str,), _text_beside_char),
}
