"""Probes a filter in the application, without asking the server.

    blocked = read_filter(data)  # the result of SELECT f::bytea
    "bad.example" in blocked

It follows docs/dev/format.md, and uses that page's names for its numbers.
"""

from __future__ import annotations

import math
import struct
from array import array as number_array
from bisect import bisect_left
from collections.abc import Callable
from fractions import Fraction
from functools import cached_property
from typing import Any, NamedTuple

from pg_bloomfilter._keys import FAMILIES, ROW, key_bytes, row_families

FIXED, SCALABLE, COUNTING, STATIC = 1, 2, 3, 4
FOREIGN_KINDS = {
    16: "guava or classic",
    17: "spark",
    18: "parquet",
    19: "pybloom3",
    20: "pybloom4",
    21: "redis",
}
EMPTY, FAMILY_DECLARED, HAS_DETAIL, INTERSECTION = 1, 2, 4, 8
KEY_SEED = 0x626C6F6D
U64 = 2**64 - 1

# Takes the two halves of a key's hash, and says whether one layer reports the key.
Probe = Callable[[int, int], bool]
# Takes the number of a cell, and says whether the cell is above 0.
IsSet = Callable[[int], bool]


class FilterError(ValueError):
    """The bytes are damaged, or are a filter that this module cannot read."""


class Filter:
    """What `read_filter` returns. It never changes, and can be pickled."""

    def __init__(self, value: bytes | bytearray | memoryview | str) -> None:
        self._data = checked_bytes(value)
        body = memoryview(self._data)[:-8]
        version, kind, flags, self._family = body[2:6]
        _check_header(version, kind, flags, self._family)
        read = _read_plain if version == 1 else _read_compact
        self._detail, self._layers = read(body, kind, flags)
        _check_detail(self._family, self._detail)

    def __contains__(self, key: object) -> bool:
        """False if the key was never added, and true if it probably was."""
        if self._family == 0:  # It is empty, and so suits any key.
            return False
        a, b = _hash(key_bytes(key, self._family, self._detail), KEY_SEED)
        return any(probe(a, b) for probe in self._layers)

    def __reduce__(self) -> tuple[Any, ...]:
        return Filter, (self._data,)


class FilterBytes(bytes):
    """A filter as the ORMs return it. It is bytes, except that `key in value` probes it."""

    @cached_property
    def _filter(self) -> Filter:
        return Filter(self)

    def __contains__(self, key: object) -> bool:
        return key in self._filter

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (bytes(self),)


def read_filter(value: bytes | bytearray | memoryview | str) -> Filter:
    """Reads a filter's bytes, or its text form."""
    return Filter(value)


def to_bytes(value: bytes | bytearray | memoryview | str) -> FilterBytes:
    """Takes a filter's bytes or its text form, and does not check what they hold."""
    if isinstance(value, FilterBytes):
        return value
    if not isinstance(value, str):
        return FilterBytes(memoryview(value))
    try:
        return FilterBytes(bytes.fromhex(value.removeprefix("\\x")))
    except ValueError:
        raise FilterError("this is not a filter: the text is not hex") from None


def checked_bytes(value: bytes | bytearray | memoryview | str) -> bytes:
    """Returns the bytes of a filter of any kind, if its checksum is right."""
    data = bytes(to_bytes(value))
    if data[:2] != b"BF":
        raise FilterError('this is not a filter: it does not start with "BF"')
    _require(len(data) >= 40, "it is cut short")
    _require(_hash(data[:-8], 0)[0] == int.from_bytes(data[-8:], "little"), "the checksum is wrong")
    return data


def _hash(data: bytes, seed: int) -> tuple[int, int]:
    # The ORMs' types import this module, and need the library only if they probe in Python.
    import mmh3

    return mmh3.hash64(data, seed, signed=False)


def _require(condition: bool, fault: str) -> None:
    if not condition:
        raise FilterError(f"the filter is damaged: {fault}")


def _check_header(version: int, kind: int, flags: int, family: int) -> None:
    if version not in (1, 2):
        raise FilterError(f"cannot read format version {version}")
    if kind in FOREIGN_KINDS:
        raise FilterError(
            f"cannot read a {FOREIGN_KINDS[kind]} filter: probe it in SQL, or pass the result of"
            " bf_export to the library of that format"
        )
    if kind not in (FIXED, SCALABLE, COUNTING, STATIC):
        raise FilterError(f"cannot read a filter of kind {kind}")
    known_flags = EMPTY | FAMILY_DECLARED if flags & EMPTY else INTERSECTION
    if flags & ~(known_flags | (HAS_DETAIL if version == 2 else 0)):
        raise FilterError(f"cannot read a filter with the flags {flags}")
    if family not in (0, ROW, *FAMILIES):
        raise FilterError(f"cannot read keys of family {family}")
    needs_family = bool(flags & FAMILY_DECLARED or not flags & EMPTY)
    _require((family != 0) == needs_family, "its key family does not suit its flags")
    _require(kind != STATIC or (version, flags) == (1, 0), "a static filter has no such form")


def _check_detail(family: int, detail: int) -> None:
    fields = row_families(detail)
    _require(2 <= len(fields) <= 8 if family == ROW else detail == 0, "its key family is wrong")
    if not set(fields) <= set(FAMILIES):
        raise FilterError(f"cannot read rows of the families {fields}")


def _check_parameters(kind: int, capacity: int, rate: float, expansion: int) -> None:
    _require(1 <= capacity < 2**63 and 1e-18 <= rate < 1, "its capacity or rate is impossible")
    _require(1 <= expansion <= 32768 if kind == SCALABLE else expansion == 0, "it cannot grow so")


def _cell_bits(kind: int) -> int:
    return 4 if kind == COUNTING else 1


class _Layer(NamedTuple):
    bits: int
    capacity: int
    keys: int
    rate: float
    hashes: int
    variant: int
    extra: int


def _read_plain(body: memoryview, kind: int, flags: int) -> tuple[int, list[Probe]]:
    """Returns the key family's detail, and a probe for each layer that has cells."""
    _require(len(body) >= 88, "it is cut short")
    count, capacity, rate, expansion, variant, detail = struct.unpack_from("<6xHQdIIQ", body)
    _check_parameters(kind, capacity, rate, expansion)
    _require(variant == 0, "a reserved field is not zero")
    most_layers = 1024 if kind == SCALABLE and not flags & EMPTY else 1
    start = 40 + 48 * count
    _require(1 <= count <= most_layers and start <= len(body), "its number of layers is wrong")

    layers = [_Layer(*fields) for fields in struct.iter_unpack("<QQQdIIQ", body[40:start])]
    sizes = [0 if flags & EMPTY else layer.bits * _cell_bits(kind) // 8 for layer in layers]
    _require(start + sum(sizes) == len(body), "its size is wrong")
    if kind != SCALABLE:
        expected = capacity, capacity if kind == STATIC else 0, rate
        _require(layers[0][1:4] == expected, "its layer does not match its header")
    if kind == STATIC:
        _require(layers[0].bits % 8 == 0, "its size is wrong")
        return detail, [_static_probe(body[start:], layers[0])]

    _require(bool(flags & EMPTY) or any(body[start:]), "no cell is set")
    probes = []
    for layer, size in zip(layers, sizes):
        _require(layer.variant == layer.extra == 0, "a reserved field is not zero")
        _require(layer.capacity < 2**63 and 0 <= layer.rate < 1, "its layer is impossible")
        _check_count(layer.keys, flags)
        is_set = _cell_in_array(body[start : start + size], kind)
        probes.append(_lanes_probe(layer.bits, layer.hashes, is_set))
        start += size
    # The newest layer is the largest, and so the likeliest to hold a key.
    return detail, [] if flags & EMPTY else probes[::-1]


def _read_compact(body: memoryview, kind: int, flags: int) -> tuple[int, list[Probe]]:
    """Returns the key family's detail, and the probe of the one layer unless that is empty."""
    hashes, capacity, rate, cells, gaps_size = struct.unpack_from("<6xHQdII", body)
    after_detail = 40 if flags & HAS_DETAIL else 32
    start = after_detail + (12 if kind == SCALABLE else 0)
    _require(start <= len(body), "it is cut short")
    detail = int.from_bytes(body[32:after_detail], "little")
    _require(detail != 0 or not flags & HAS_DETAIL, "its key family is wrong")
    expansion, keys = struct.unpack_from("<IQ", body, after_detail) if kind == SCALABLE else (0, 0)
    _check_parameters(kind, capacity, rate, expansion)
    _check_count(keys, flags)

    stored, bits = body[start:], cells * _cell_bits(kind)
    if gaps_size:
        size = gaps_size + 8 * (gaps_size // 128)
        _require(len(stored) == size < bits // 8 and not flags & EMPTY, "its size is wrong")
        is_set = _cell_in_list(_read_list(stored, gaps_size, bits), kind)
    else:
        _require(len(stored) == (0 if flags & EMPTY else bits // 8), "its size is wrong")
        _require(bool(flags & EMPTY) or any(stored), "no cell is set")
        is_set = _cell_in_array(stored, kind)
    probe = _lanes_probe(cells, hashes, is_set)
    return detail, [] if flags & EMPTY else [probe]


def _check_count(keys: int, flags: int) -> None:
    _require(keys == 0 if flags & EMPTY else keys < 2**63, "its count of keys is impossible")


def _cell_in_array(array: memoryview, kind: int) -> IsSet:
    if kind == COUNTING:
        return lambda cell: array[cell // 2] >> 4 * (cell % 2) & 15 != 0
    return lambda cell: array[cell // 8] >> cell % 8 & 1 != 0


def _cell_in_list(set_bits: number_array[int], kind: int) -> IsSet:
    width = _cell_bits(kind)

    def is_set(cell: int) -> bool:
        at = bisect_left(set_bits, cell * width)
        return at < len(set_bits) and set_bits[at] // width == cell

    return is_set


def _read_list(stored: memoryview, gaps_size: int, bits: int) -> number_array[int]:
    """Returns the numbers of the set bits. Only by reading every gap can we check the list."""
    gaps, directory = bytes(stored[:gaps_size]), list(struct.iter_unpack("<II", stored[gaps_size:]))
    section_bits = _divide_up(bits, len(directory) + 1)
    set_bits = number_array("Q")
    entries: list[tuple[int, int]] = []
    at, bit, section_end = 0, -1, section_bits
    while at < gaps_size:
        gap, after = gaps[at], at + 1
        if gap == 0:
            gap, after = _read_long_gap(gaps, after)
        while bit + gap >= section_end:
            _require(len(entries) < len(directory), "a set bit is past the end")
            entries.append((at, bit + 1))
            section_end += section_bits
        at, bit = after, bit + gap
        set_bits.append(bit)
    _require(bit < bits, "a set bit is past the end")
    entries += [(at, bit + 1)] * (len(directory) - len(entries))
    _require(entries == directory, "its directory is wrong")
    return set_bits


def _read_long_gap(gaps: bytes, at: int) -> tuple[int, int]:
    """Returns the gap whose groups start at this offset, and the offset after them."""
    gap = 256
    for group, byte in enumerate(gaps[at : at + 5]):
        gap += (byte & 127) << 7 * group
        if byte < 128:
            _require(byte > 0 or group == 0, "a gap is padded")
            return gap, at + group + 1
    raise FilterError("the filter is damaged: a gap is cut short")


def _lanes_probe(cells: int, hashes: int, is_set: IsSet) -> Probe:
    words = cells // 64
    possible = cells % 64 == 0 and cells <= 2**52 and 1 <= hashes <= min(64, words // 4)
    _require(possible, "its layer is impossible")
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


def _static_probe(array: memoryview, layer: _Layer) -> Probe:
    c, wide_buckets, wide_tiles = layer.hashes, layer.variant, layer.extra
    buckets = _divide_up(layer.capacity, 1024)
    tiles_start = 4 * (buckets + 1)
    fraction, exponent = math.frexp(min(layer.rate, 0.5))
    _require(
        (c, wide_buckets) == (1 - exponent, math.ceil((2 - 2 * Fraction(fraction)) * buckets))
        and tiles_start <= len(array),
        "its layer is impossible",
    )
    offsets = struct.unpack_from(f"<{buckets + 1}I", array)
    _require(offsets[0] == 0 and offsets[wide_buckets] == 16 * wide_tiles, "an offset is wrong")
    _require(offsets[-1] >= layer.capacity, "it has fewer slots than keys")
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
