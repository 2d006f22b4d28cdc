"""What the analyses may assume about each function of `builtin_functions`.

Every default is conservative: a function without an entry compiles correctly, and nothing false is proved about it.
The C++ back end and the SMT encoder can add a faster implementation or axioms for a function; neither is required.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from ..limits import INT64_MAX, INT64_MIN, MAX_RANK
from .expressions import Builtin, CallExpr, Expr, Op, Opcode, Var, make_integer, make_length, make_or, make_zero_test

DIVISION_BY_ZERO = "division_by_zero"
INDEX_OUT_OF_RANGE = "index_out_of_range"

# The minimum and maximum of an integer, or of the entries of a shape.
type Bounds = tuple[int, int]
# The name of a check, and the condition under which it rejects the call.
type Failure = tuple[str, Expr]

_INT64 = (INT64_MIN, INT64_MAX)
_NON_NEGATIVE = (0, INT64_MAX)
_PROD = Builtin("prod", (Var("shape", "shape"),), None, ())


class BuiltinProperties(NamedTuple):
    """For a function that is a single formula, bounds and failures are derived from `Builtin.body` by default."""

    # Maps the bounds of the arguments to the bounds of any result that fits int64. None: any result is possible.
    compute_bounds: Callable[..., Bounds] | None = None
    # Maps the arguments to the exact conditions of every division by zero and index error. None: either is possible.
    iter_failures: Callable[..., Iterable[Failure]] | None = None
    # False if the function returns for all arguments.
    can_fail: bool = True
    # A result has at most `max(width + 1, width * bit_width_factor)` bits if no argument is wider than `width` bits.
    # None: the Python back end checks the width of each result.
    bit_width_factor: int | None = None
    # True if no entry of the first argument is less than the result.
    is_lower_bound: bool = False
    # True if the result has a step at each multiple of the second argument. It only guides the search for inputs.
    is_rounding: bool = False


def get_properties(builtin: Builtin) -> BuiltinProperties:
    """Return the declared properties of `builtin`, or the conservative defaults."""
    return _PROPERTIES.get(builtin.name, _DEFAULTS)


def _compute_sign_bounds(*arguments: Bounds) -> Bounds:
    """Return the bounds of a function whose result is non-negative if all its `arguments` are."""
    return _NON_NEGATIVE if all(low >= 0 for low, _ in arguments) else _INT64


def _compute_gcd_bounds(_first: Bounds, second: Bounds) -> Bounds:
    low, high = second
    return (1, high) if low > 0 else _NON_NEGATIVE


def _iter_rank_failures(shape: Expr, other: Expr) -> Iterator[Failure]:
    """Yield the failure of a function that indexes `other` with each axis of `shape`."""
    yield INDEX_OUT_OF_RANGE, Op("boolean", Opcode.LESS, (make_length(other), make_length(shape)))


def _iter_source_index_failures(_index: Expr, shape: Expr, repeated_shape: Expr) -> Iterator[Failure]:
    yield from _iter_rank_failures(shape, repeated_shape)
    divisors = (shape, Op("shape", Opcode.SLICE, (repeated_shape, make_integer(0), make_length(shape))))
    yield DIVISION_BY_ZERO, make_or(*(make_zero_test(CallExpr("integer", _PROD, (sizes,))) for sizes in divisors))


_DEFAULTS = BuiltinProperties()
_ROUNDING = BuiltinProperties(bit_width_factor=1, is_rounding=True)
_PROPERTIES = frozendict(
    ceil_div=_ROUNDING,
    trunc_div=_ROUNDING,
    align_up=_ROUNDING,
    align_down=_ROUNDING,
    last_piece=_ROUNDING,
    wrap32=BuiltinProperties(bit_width_factor=1),
    udiv64=BuiltinProperties(lambda *_: _NON_NEGATIVE, bit_width_factor=1),
    dim=BuiltinProperties(bit_width_factor=1),
    gcd=BuiltinProperties(_compute_gcd_bounds, can_fail=False, bit_width_factor=MAX_RANK),
    prod=BuiltinProperties(_compute_sign_bounds, can_fail=False, bit_width_factor=MAX_RANK),
    lowest=BuiltinProperties(_compute_sign_bounds, can_fail=False, bit_width_factor=MAX_RANK, is_lower_bound=True),
    strides=BuiltinProperties(_compute_sign_bounds, can_fail=False, bit_width_factor=MAX_RANK),
    # Its only failure is the `overflow` of a rank above `MAX_RANK`.
    pad_left=BuiltinProperties(_compute_sign_bounds, lambda *_: (), bit_width_factor=MAX_RANK),
    times=BuiltinProperties(_compute_sign_bounds, _iter_rank_failures, bit_width_factor=MAX_RANK),
    fold_unrepeated=BuiltinProperties(_compute_sign_bounds, _iter_rank_failures, bit_width_factor=MAX_RANK),
    fold_unit_axes=BuiltinProperties(_compute_sign_bounds, _iter_rank_failures, bit_width_factor=MAX_RANK),
    source_index=BuiltinProperties(_compute_sign_bounds, _iter_source_index_failures, bit_width_factor=MAX_RANK),
)
