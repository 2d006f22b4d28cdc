"""The types of the formula language, and their values."""

from typing import Literal

from msgspec import Struct

from ..dtypes import DTYPE_BITS, FORMATS


class EnumType(Struct, frozen=True, cache_hash=True):
    """An enum. That of a string attribute `is_open`: a call can have any other string, which equals no value."""

    name: str
    values: tuple[str, ...]
    is_open: bool = False


Type = Literal["integer", "boolean", "float", "shape"] | EnumType
Value = int | float | str | list[int]
# `none` is the dtype of an absent tensor.
DTYPE = EnumType("dtype", ("none", *DTYPE_BITS))
FORMAT = EnumType("format", FORMATS)


def describe_type(value_type: Type) -> str:
    """Return the name of `value_type` for a message, with its article."""
    if isinstance(value_type, EnumType):
        return f"a `{value_type.name}` value"
    return "an integer" if value_type == "integer" else f"a {value_type}"


def format_value(value: object) -> str:
    """Return `value` in the syntax of a rule file. Very large integers and long strings are abbreviated."""
    match value:
        case bool():
            return str(value).lower()
        case int() if value.bit_length() > 256:
            return f"about {'-' if value < 0 else ''}2**{value.bit_length() - 1}"
        case float():
            return f"{value:.9g}" if value % 1 else str(value)
        case list():
            return f"[{', '.join(map(format_value, value))}]"
        case str() if not value.isidentifier():
            return ascii(value[:80])
    return str(value)
