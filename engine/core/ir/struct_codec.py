"""The bytes of a tiling data struct: little-endian, with the natural alignment of C."""

import struct
from collections.abc import Mapping
from functools import lru_cache

from .steps import StructLayout

FieldValue = int | float | list[int]

_FORMAT_CODES = frozendict(
    int8="b", uint8="B", int16="h", uint16="H", int32="i", uint32="I", int64="q", uint64="Q", float32="f"
)


def encode_struct(layout: StructLayout, values: Mapping[str, FieldValue]) -> bytes:
    """Return the struct that holds `values`, by field name. Padding and unset array elements are zero."""
    scalars: list[int | float] = []
    for field in layout.fields:
        value = values[field.name]
        scalars += [*value, *[0] * (field.length - len(value))] if isinstance(value, list) else [value]
    return _compile_format(layout).pack(*scalars)


def has_field_values(layout: StructLayout, data: bytes, values: Mapping[str, FieldValue]) -> bool:
    """Return whether `data` starts with the struct that holds `values`. Padding may have any content."""
    codec = _compile_format(layout)
    return len(data) >= codec.size and codec.pack(*codec.unpack_from(data)) == encode_struct(layout, values)


@lru_cache(256)
def _compile_format(layout: StructLayout) -> struct.Struct:
    format_string, alignment = "<", 1
    for field in layout.fields:
        code = _FORMAT_CODES[field.ctype]
        size = struct.calcsize(f"<{code}")
        format_string += f"{-struct.calcsize(format_string) % size}x{field.length or 1}{code}"
        alignment = max(alignment, size)
    return struct.Struct(f"{format_string}{-struct.calcsize(format_string) % alignment}x")
