"""The built-in functions that formulas can call. None of them contains a tunable heuristic.

Back ends translate this file, so it uses only simple loops over integers and lists of integers.
`builtins.py` declares what the analyses may assume about each function.
"""

from typing import NamedTuple

from ..limits import MAX_RANK

Shape = list[int]


class Axes(NamedTuple):
    """A shape, and the repeat count of each axis."""

    shape: Shape
    multiples: Shape


def ceil_div(value: int, divisor: int) -> int:
    """Return `value / divisor`, rounded up."""
    return -(-value // divisor)


def trunc_div(value: int, divisor: int) -> int:
    """Return `value / divisor`, rounded toward zero as in C."""
    return value // divisor if (value < 0) == (divisor < 0) else -(-value // divisor)


def align_up(value: int, unit: int) -> int:
    """Return `value` rounded up to a multiple of `unit`."""
    return -(-value // unit) * unit


def align_down(value: int, unit: int) -> int:
    """Return `value` rounded down to a multiple of `unit`."""
    return value // unit * unit


def last_piece(total: int, piece: int) -> int:
    """Return the length of the last piece when `total` is split into pieces of length `piece`."""
    return (total - 1) % piece + 1


def wrap32(value: int) -> int:
    """Return `value` converted to an unsigned 32-bit integer."""
    return value % 4294967296


def udiv64(value: int, divisor: int) -> int:
    """Return `value / divisor` in unsigned 64-bit arithmetic, in which negative operands wrap."""
    return value % 18446744073709551616 // (divisor % 18446744073709551616)


def dim(shape: Shape, axis: int, default: int) -> int:
    """Return `shape[axis]`, or `default` if `axis` is out of range."""
    return shape[axis] if -len(shape) <= axis < len(shape) else default


def gcd(first: int, second: int) -> int:
    """Return the greatest common divisor of `first` and `second`."""
    while second != 0:
        remainder = first % second
        first = second
        second = remainder
    return abs(first)


def prod(shape: Shape) -> int:
    """Return the product of the entries of `shape`, or 1 if it is empty."""
    product = 1
    for size in shape:
        product *= size
    return product


def lowest(shape: Shape, ceiling: int) -> int:
    """Return the minimum of `ceiling` and the entries of `shape`."""
    for size in shape:
        if size < ceiling:
            ceiling = size
    return ceiling


def pad_left(shape: Shape, rank: int) -> Shape:
    """Return `shape` padded with leading ones to `rank` axes."""
    if rank <= len(shape):
        return shape
    if rank > MAX_RANK:
        raise OverflowError
    padded = []
    for axis in range(len(shape) - rank, len(shape)):
        padded.append(shape[axis] if axis >= 0 else 1)
    return padded


def times(shape: Shape, factors: Shape) -> Shape:
    """Return the element-wise product of `shape` and `factors`."""
    products = []
    for axis in range(len(shape)):
        products.append(shape[axis] * factors[axis])
    return products


def strides(shape: Shape) -> Shape:
    """Return the stride, in elements, of each axis of a contiguous tensor of `shape`."""
    steps = shape.copy()
    step = 1
    for axis in range(len(shape) - 1, 0, -1):
        steps[axis] = step
        step *= shape[axis]
    if len(shape) > 0:
        steps[0] = step
    return steps


def fold_unrepeated(shape: Shape, multiples: Shape) -> Axes:
    """Merge each axis of `shape` whose multiple is 1 into the previous axis."""
    sizes: Shape = []
    repeats: Shape = []
    for axis in range(len(shape)):
        if axis > 0 and multiples[axis] == 1:
            sizes[-1] *= shape[axis]
        else:
            sizes.append(shape[axis])
            repeats.append(multiples[axis])
    return Axes(sizes, repeats)


def fold_unit_axes(shape: Shape, multiples: Shape) -> Axes:
    """Merge adjacent axes of length 1, and remove those whose multiple is 1. At least one axis remains."""
    sizes: Shape = []
    repeats: Shape = []
    for axis in range(len(shape)):
        if shape[axis] == 1 and len(sizes) > 0 and sizes[-1] == 1:
            repeats[-1] *= multiples[axis]
        elif shape[axis] != 1 or multiples[axis] != 1:
            sizes.append(shape[axis])
            repeats.append(multiples[axis])
    if len(sizes) == 0:
        sizes.append(1)
        repeats.append(1)
    return Axes(sizes, repeats)


def source_index(index: int, shape: Shape, repeated_shape: Shape) -> int:
    """Return the flat index in `shape` of the element that is at the flat `index` in `repeated_shape`."""
    source = 0
    stride = 1
    for axis in range(len(shape) - 1, -1, -1):
        source += index % repeated_shape[axis] % shape[axis] * stride
        index //= repeated_shape[axis]
        stride *= shape[axis]
    return source
