"""Probes a fixed or static filter in the application, without asking the server.

    blocked = read_filter(data)  # the result of SELECT f::bytea
    "bad.example" in blocked

It follows docs/format.md, and uses that page's names for its numbers. It needs only mmh3.
"""

from __future__ import annotations

import math
import struct
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta, timezone
from decimal import Decimal
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_interface
from typing import Any
from uuid import UUID

import mmh3

FIXED, SCALABLE, STATIC = 1, 2, 4
EMPTY, FAMILY_DECLARED, HAS_DETAIL, INTERSECTION = 1, 2, 4, 8
ROW = 19
KEY_SEED = 0x626C6F6D
U64 = 2**64 - 1

# Takes the two halves of a key's hash, and says whether the key is present.
Probe = Callable[[int, int], bool]


class FilterError(ValueError):
    """The bytes are damaged, or are a filter that this module cannot read."""


@dataclass(frozen=True)
class Filter:
    family: int
    detail: int
    probe: Probe

    def __contains__(self, key: object) -> bool:
        """False if the key was never added, and true if it probably was."""
        if self.family == 0:  # It is empty, and so suits any key.
            return False
        data = _row(key, self.detail) if self.family == ROW else _key_bytes(key, self.family)
        return self.probe(*mmh3.hash64(data, KEY_SEED, signed=False))


def read_filter(value: bytes | memoryview | str) -> Filter:
    """Reads a filter's bytes, or its text form."""
    try:
        data = bytes.fromhex(value.removeprefix("\\x")) if isinstance(value, str) else bytes(value)
    except ValueError:
        raise FilterError("this is not a filter: the text is not hex") from None
    if data[:2] != b"BF":
        raise FilterError('this is not a filter: it does not start with "BF"')
    data, checksum = data[:-8], int.from_bytes(data[-8:], "little")
    _require(len(data) >= 32, "it is cut short")
    _require(mmh3.hash64(data, 0, signed=False)[0] == checksum, "the checksum is wrong")

    version, kind, flags, family = data[2:6]
    if version not in (1, 2):
        raise FilterError(f"cannot read format version {version}")
    # An aggregate over no rows gives an empty scalable filter, whatever it gives otherwise.
    if kind not in (FIXED, STATIC) and not (kind == SCALABLE and flags & EMPTY):
        raise FilterError(f"cannot read a filter of kind {kind}, only fixed (1) and static (4)")
    known_flags = EMPTY | FAMILY_DECLARED if flags & EMPTY else INTERSECTION
    if flags & ~(known_flags | (HAS_DETAIL if version == 2 else 0)):
        raise FilterError(f"cannot read a filter with the flags {flags}")
    if family not in (0, ROW, *FAMILIES):
        raise FilterError(f"cannot read keys of family {family}")
    _require(family != 0 or flags == EMPTY, "it has keys, but no key family")

    detail, probe = _read_plain(data) if version == 1 else _read_compact(data)
    return Filter(family, detail, probe)


def _require(condition: bool, fault: str) -> None:
    if not condition:
        raise FilterError(f"the filter is damaged: {fault}")


def _read_plain(data: bytes) -> tuple[int, Probe]:
    _require(len(data) >= 88, "it is cut short")
    kind, flags, layers, capacity, detail = struct.unpack_from("<3xBBxHQ16xQ", data)
    bits, hashes, variant, extra = struct.unpack_from("<Q24xIIQ", data, 40)
    array = data[88:]
    _require(layers == 1 and 8 * len(array) == (0 if flags & EMPTY else bits), "its size is wrong")
    if flags & EMPTY:
        return detail, lambda a, b: False
    if kind == STATIC:
        return detail, _static_probe(array, capacity, hashes, variant, extra)
    return detail, _fixed_probe(bits, hashes, _bit_in_array(array))


def _read_compact(data: bytes) -> tuple[int, Probe]:
    kind, flags, hashes, bits, gaps_size = struct.unpack_from("<3xBBxH16xII", data)
    _require(kind != STATIC, "a static filter has no compact form")
    start = 40 if flags & HAS_DETAIL else 32
    detail, cells = int.from_bytes(data[32:start], "little"), data[start:]
    if flags & EMPTY:
        return detail, lambda a, b: False
    size = gaps_size + 8 * (gaps_size // 128) if gaps_size else bits // 8
    _require(len(cells) == size, "its size is wrong")
    is_set = _bit_in_list(cells, gaps_size, bits) if gaps_size else _bit_in_array(cells)
    return detail, _fixed_probe(bits, hashes, is_set)


def _bit_in_array(array: bytes) -> Callable[[int], bool]:
    return lambda n: array[n // 8] >> n % 8 & 1 == 1


def _bit_in_list(cells: bytes, gaps_size: int, bits: int) -> Callable[[int], bool]:
    gaps = cells[:gaps_size]
    directory = [(0, 0), *struct.iter_unpack("<II", cells[gaps_size:])]
    section_bits = _divide_up(bits, len(directory))

    def is_set(n: int) -> bool:
        offset, after_last = directory[n // section_bits]
        bit: int = after_last - 1
        rest = iter(memoryview(gaps)[offset:])
        for gap in rest:
            if gap == 0:
                gap = 256
                for group, byte in enumerate(rest):
                    gap += (byte & 127) << 7 * group
                    if byte < 128:
                        break
            bit += gap
            if bit >= n:
                break
        return bit == n

    return is_set


def _fixed_probe(bits: int, hashes: int, is_set: Callable[[int], bool]) -> Probe:
    words = bits // 64
    _require(bits % 64 == 0 and 0 < 4 * hashes <= words, "its layer is impossible")
    block_words, left_over = divmod(words, _divide_up(words, 1020))
    _require(left_over == 0, "its blocks are not of one size")
    block_cells = 64 * block_words

    def probe(a: int, b: int) -> bool:
        block, word = divmod(a * words >> 64, block_words)
        draw = b
        for lane in range(hashes):
            if lane > 0 and lane % 8 == 0:
                draw = _finalize(b + lane // 8 * (a | 1) & U64)
            x = draw >> 8 * (lane % 8) & 127
            if not is_set(block * block_cells + (64 * word + 128 * lane + x) % block_cells):
                return False
        return True

    return probe


def _static_probe(array: bytes, keys: int, c: int, wide_buckets: int, wide_tiles: int) -> Probe:
    buckets = _divide_up(keys, 1024)
    tiles_start = 4 * (buckets + 1)
    possible = 1 <= c <= 60 and 1 <= wide_buckets <= buckets and tiles_start <= len(array)
    _require(possible, "its layer is impossible")
    offsets = struct.unpack_from(f"<{buckets + 1}I", array)
    _require(offsets[0] == 0 and offsets[wide_buckets] == 16 * wide_tiles, "an offset is wrong")
    _require(all(end - at >= 64 for at, end in zip(offsets, offsets[1:])), "a bucket is too small")

    def tile_start(tile: int) -> int:
        return tiles_start + 2 * (c - 1) * tile + 2 * min(tile, wide_tiles)

    _require(
        offsets[-1] % 16 == 0 and tile_start(offsets[-1] // 16) == len(array), "its size is wrong"
    )

    def probe(a: int, b: int) -> bool:
        golden = 0x9E3779B97F4A7C15
        bucket = a * buckets >> 64
        width = c if bucket < wide_buckets else c - 1
        m = offsets[bucket + 1] - offsets[bucket]
        u = m * golden & U64
        v = (u << 32 | u >> 32) & U64
        product = (a ^ u) * (b ^ v)
        x = (product ^ product >> 64) & U64
        first_slot = offsets[bucket] + min(max((x * m >> 64) - 32, 0), m - 64)

        # Word j of a tile holds bit j of its 16 slots. So the parity of the chosen bits of the
        # words j is bit j of the exclusive or.
        tile, skipped = divmod(first_slot, 16)
        chosen = (x * golden & U64 | 1) << skipped
        result = 0
        while chosen:
            for j, word in enumerate(struct.unpack_from(f"<{width}H", array, tile_start(tile))):
                result ^= (word & chosen).bit_count() % 2 << j
            tile, chosen = tile + 1, chosen >> 16
        return result == b & (1 << width) - 1

    return probe


def _divide_up(dividend: int, divisor: int) -> int:
    return (dividend + divisor - 1) // divisor


def _finalize(h: int) -> int:
    """MurmurHash3's 64-bit finalizer, which mmh3 does not export."""
    h = (h ^ h >> 33) * 0xFF51AFD7ED558CCD & U64
    h = (h ^ h >> 33) * 0xC4CEB9FE1A85EC53 & U64
    return h ^ h >> 33


# The rest of the file turns a key into the bytes that are hashed.


def _key_bytes(key: object, family: int) -> bytes:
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


def _row(key: object, shape: int) -> bytes:
    families = [shape >> shift & 127 for shift in range(0, shape.bit_length(), 7)]
    if not set(families) <= set(FAMILIES):
        raise FilterError(f"cannot read rows of the families {families}")
    if not isinstance(key, tuple) or len(key) != len(families):
        raise TypeError(f"a key of this filter must be a tuple of {len(families)} fields")
    return b"".join(
        b"\xff" * 4 if field is None else _sized(_key_bytes(field, family))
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


def _float(key: float, layout: str, nan: str) -> bytes:
    # Adding 0.0 turns -0.0 into 0.0.
    return bytes.fromhex(nan) if math.isnan(key) else struct.pack(layout, key + 0.0)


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
    address = bytes.fromhex(key.replace(":", "").replace("-", ""))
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
    4: ("real", (float, int), lambda key: _float(key, "<f", "0000c07f")),
    5: ("double precision", (float, int), lambda key: _float(key, "<d", "000000000000f87f")),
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
