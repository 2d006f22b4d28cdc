"""Float32 arithmetic on Python floats: rounding after each operation gives the same result as C."""

import math
import struct

_FLOAT32 = struct.Struct("<f")


def round_to_float32(value: float) -> float:
    """Return `value` rounded to float32, or infinity on overflow. Raise `FloatingPointError` if it is NaN."""
    if value != value:
        raise FloatingPointError
    try:
        rounded: float = _FLOAT32.unpack(_FLOAT32.pack(value))[0]
    except OverflowError:
        return math.copysign(math.inf, value)
    return rounded
