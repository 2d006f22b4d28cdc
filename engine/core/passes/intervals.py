"""Interval analysis of integers. The C++ back end uses it to omit redundant checks and to use unsigned division."""

from collections.abc import Iterable, Mapping
from itertools import product
from typing import NamedTuple

from ..ir.builtins import get_properties
from ..ir.expressions import CallExpr, Const, Expr, Lookup, Op, Opcode, ParamRef, Var, make_length
from ..ir.traversal import iter_nodes
from ..limits import INT64_MAX, INT64_MIN, MAX_RANK


class Interval(NamedTuple):
    """The integers from `low` to `high`, inclusive."""

    low: int
    high: int

    def is_within(self, low: int, high: int) -> bool:
        """Return whether the interval is a subset of `low` to `high`."""
        return low <= self.low and self.high <= high

    def contains_value(self, value: int) -> bool:
        """Return whether `value` is in the interval."""
        return self.low <= value <= self.high

    def intersect_with(self, other: Interval) -> Interval:
        """Return the intersection with `other`. If it is empty, the code is unreachable, and `other` is returned."""
        low, high = max(self.low, other.low), min(self.high, other.high)
        return Interval(low, high) if low <= high else other


ANY = Interval(INT64_MIN, INT64_MAX)
NATURAL = Interval(0, INT64_MAX)
RANKS = Interval(0, MAX_RANK)
# `not (a op b)` is `a NEGATED_COMPARISONS[op] b`, and `a op b` is `b _SWAPPED_COMPARISONS[op] a`.
NEGATED_COMPARISONS = frozendict(
    {
        Opcode.EQUAL: Opcode.NOT_EQUAL,
        Opcode.NOT_EQUAL: Opcode.EQUAL,
        Opcode.LESS: Opcode.GREATER_EQUAL,
        Opcode.LESS_EQUAL: Opcode.GREATER,
        Opcode.GREATER: Opcode.LESS_EQUAL,
        Opcode.GREATER_EQUAL: Opcode.LESS,
    }
)
_SWAPPED_COMPARISONS = frozendict(
    {
        Opcode.EQUAL: Opcode.EQUAL,
        Opcode.NOT_EQUAL: Opcode.NOT_EQUAL,
        Opcode.LESS: Opcode.GREATER,
        Opcode.LESS_EQUAL: Opcode.GREATER_EQUAL,
        Opcode.GREATER: Opcode.LESS,
        Opcode.GREATER_EQUAL: Opcode.LESS_EQUAL,
    }
)


def compute_hull(intervals: Iterable[Interval]) -> Interval:
    """Return the smallest interval that contains all `intervals`."""
    lows, highs = zip(*intervals, strict=True)
    return Interval(min(lows), max(highs))


def compute_comparison_bounds[N: (int, float)](
    op: str, operand: tuple[N, N], domain: tuple[N, N], step: int = 1
) -> tuple[N, N]:
    """Return the bounds of each `x` for which `x op y` holds with some `y` within the bounds `operand`.

    A side that `op` does not limit comes from `domain`. `step` is the distance between adjacent values: 0 for floats.
    """
    match op:
        case "==":
            return operand
        case "<":
            return domain[0], operand[1] - step
        case "<=":
            return domain[0], operand[1]
        case ">":
            return operand[0] + step, domain[1]
        case ">=":
            return operand[0], domain[1]
    return domain


class IntervalState:
    """The known bounds at one program point. The bounds of a shape are those of its entries."""

    def __init__(self, known: Mapping[Expr, Interval]) -> None:
        self.known = dict(known)

    def compute_interval(self, expr: Expr) -> Interval:
        """Return the bounds of `expr`, assuming that it is evaluated without int64 overflow."""
        bounds = self.compute_exact_interval(expr).intersect_with(ANY)
        return bounds.intersect_with(self.known[expr]) if expr in self.known else bounds

    def compute_exact_interval(self, expr: Expr) -> Interval:
        """Return the bounds of `expr` in unbounded arithmetic, assuming that its operands fit int64."""
        match expr:
            case Const() if expr.type == "integer":
                return Interval(int(expr.value), int(expr.value))
            case Lookup():
                return compute_hull(Interval(code, code) for _, code in expr.codes)
            case CallExpr():
                return self._compute_call_interval(expr)
            case Op() if expr.type in ("integer", "shape"):
                return self._compute_operation_interval(expr)
        return ANY

    def enter_builtin(self, call: CallExpr) -> IntervalState:
        """Return the state inside the built-in function of `call`: the bounds of its parameters."""
        body_state = IntervalState({})
        for param, arg in zip(call.builtin.params, call.args, strict=True):
            body_state.known |= self.derive_facts(param, arg)
        return body_state

    def derive_facts(self, target: Var, value: Expr) -> dict[Expr, Interval]:
        """Return the bounds of `target`, and of its rank if it is a shape, after the assignment of `value`."""
        if target.type == "shape":
            return {target: self.compute_interval(value), make_length(target): self._compute_rank_interval(value)}
        return {target: self.compute_interval(value)} if target.type == "integer" else {}

    def assign_value(self, targets: Iterable[Var], value: Expr) -> None:
        """Update the state for the assignment of `value` to `targets`."""
        self._assume_nonzero_divisors(value)
        for target in targets:
            facts = self.derive_facts(target, value)
            self.reset_variable(target)
            self.known |= facts

    def reset_variable(self, target: Var, bounds: Interval = ANY) -> None:
        """Set `target` to `bounds`, and remove the bounds of all expressions that read it.

        `join_branches` requires an entry for each assigned variable.
        """
        if target in self.known or target.type not in ("integer", "shape"):
            for expr in [
                expr for expr in self.known if not isinstance(expr, Var | ParamRef) and target in iter_nodes(expr)
            ]:
                del self.known[expr]
        if target.type in ("integer", "shape"):
            self.known[target] = bounds
        if target.type == "shape":
            self.known[make_length(target)] = RANKS

    def narrow_interval(self, expr: Expr, bounds: Interval) -> None:
        """Intersect the interval of `expr` with `bounds`, and propagate the result to its operands."""
        if isinstance(expr, Const):
            return
        self.known[expr] = self.compute_interval(expr).intersect_with(bounds)
        if isinstance(expr, Op) and expr.op == Opcode.ADD:
            for part, other in (expr.args, reversed(expr.args)):
                self.narrow_interval(
                    part, _compute_arithmetic_interval(Opcode.SUBTRACT, self.known[expr], self.compute_interval(other))
                )
        elif isinstance(expr, CallExpr) and get_properties(expr.builtin).is_lower_bound:
            self.narrow_interval(expr.args[0], Interval(bounds.low, INT64_MAX))

    def copy_with_condition(self, condition: Expr, holds: bool = True) -> IntervalState:
        """Return a copy of the state in which `condition` has the value `holds`."""
        narrowed = IntervalState(self.known)
        narrowed.assume_condition(condition, holds)
        return narrowed

    def assume_condition(self, condition: Expr, holds: bool) -> None:
        """Narrow the bounds on the assumption that `condition` has the value `holds`."""
        if not isinstance(condition, Op):
            return
        if condition.op == Opcode.NOT:
            self.assume_condition(condition.args[0], not holds)
        elif condition.op == (Opcode.AND if holds else Opcode.OR):
            for part in condition.args:
                self.assume_condition(part, holds)
        elif condition.args and condition.args[0].type == "integer":
            left, *operands = condition.args
            if condition.op == Opcode.IN and holds:
                self.narrow_interval(left, compute_hull(map(self.compute_interval, operands)))
            elif condition.op in NEGATED_COMPARISONS:
                op = condition.op if holds else NEGATED_COMPARISONS[condition.op]
                self._assume_comparison(left, op, self.compute_interval(operands[0]))
                self._assume_comparison(operands[0], _SWAPPED_COMPARISONS[op], self.compute_interval(left))

    def join_branches(self, branches: list[IntervalState]) -> None:
        """Replace the state with the join of `branches`. A variable is joined over the branches that assign it."""
        joined = {}
        for expr in dict.fromkeys(expr for branch in branches for expr in branch.known):
            intervals = [branch.known[expr] for branch in branches if expr in branch.known]
            if len(intervals) == len(branches) or _is_variable_or_rank(expr):
                joined[expr] = (
                    intervals[0] if intervals.count(intervals[0]) == len(intervals) else compute_hull(intervals)
                )
        self.known = joined

    def _assume_nonzero_divisors(self, expr: Expr) -> None:
        """Exclude zero from the divisors in `expr`, which was evaluated without failure."""
        if isinstance(expr, Op) and expr.type == "integer" and expr.op != Opcode.IF:
            for arg in expr.args:
                self._assume_nonzero_divisors(arg)
            if expr.op in (Opcode.FLOOR_DIVIDE, Opcode.MODULO):
                self._assume_comparison(expr.args[1], Opcode.NOT_EQUAL, Interval(0, 0))

    def _assume_comparison(self, expr: Expr, op: Opcode, other: Interval) -> None:
        low, high = self.compute_interval(expr)
        if op == Opcode.NOT_EQUAL:
            if other.low == other.high:
                new_low = low + 1 if low == other.low else low
                new_high = high - 1 if high == other.low else high
                self.narrow_interval(expr, Interval(new_low, new_high))
            return
        self.narrow_interval(expr, Interval(*compute_comparison_bounds(op, other, (low, high))))

    def _compute_rank_interval(self, shape: Expr) -> Interval:
        if isinstance(shape, Op) and shape.op == Opcode.SHAPE:
            return Interval(len(shape.args), len(shape.args))
        return self.known.get(make_length(shape), RANKS)

    def _compute_call_interval(self, call: CallExpr) -> Interval:
        if compute_bounds := get_properties(call.builtin).compute_bounds:
            return Interval(*compute_bounds(*map(self.compute_interval, call.args)))
        return self.enter_builtin(call).compute_interval(call.builtin.body) if call.builtin.body else ANY

    def _compute_operation_interval(self, expr: Op) -> Interval:
        if expr.op == Opcode.TO_INTEGER:
            return Interval(0, 1)
        if expr.op == Opcode.LENGTH:
            return self._compute_rank_interval(expr.args[0])
        if expr.op == Opcode.IF:
            condition, first, second = expr.args
            return compute_hull(
                [
                    self.copy_with_condition(condition).compute_interval(first),
                    self.copy_with_condition(condition, holds=False).compute_interval(second),
                ]
            )
        if expr.op in (Opcode.INDEX, Opcode.SLICE):
            return self.compute_interval(expr.args[0])
        args = [self.compute_interval(arg) for arg in expr.args]
        if expr.op in (Opcode.SHAPE, Opcode.CONCAT):
            return compute_hull(args or [Interval(0, 0)])
        return _compute_arithmetic_interval(expr.op, args[0], args[-1])


def _is_variable_or_rank(expr: Expr) -> bool:
    return isinstance(expr, Var) or (
        isinstance(expr, Op) and expr.op == Opcode.LENGTH and isinstance(expr.args[0], Var)
    )


def _compute_arithmetic_interval(op: Opcode, left: Interval, right: Interval) -> Interval:
    match op:
        case Opcode.ADD:
            return Interval(left.low + right.low, left.high + right.high)
        case Opcode.SUBTRACT:
            return Interval(left.low - right.high, left.high - right.low)
        case Opcode.NEGATE:
            return Interval(-left.high, -left.low)
        case Opcode.ABS:
            return Interval(max(0, left.low, -left.high), max(-left.low, left.high))
        case Opcode.MIN:
            return Interval(min(left.low, right.low), min(left.high, right.high))
        case Opcode.MAX:
            return Interval(max(left.low, right.low), max(left.high, right.high))
        case Opcode.MODULO:
            high = max(0, right.high - 1)
            return Interval(min(0, right.low + 1), min(high, left.high) if left.low >= 0 else high)
        case Opcode.MULTIPLY:
            corners = [a * b for a, b in product(left, right)]
        case Opcode.FLOOR_DIVIDE:
            divisors = [divisor for divisor in (*right, -1, 1) if divisor != 0 and right.contains_value(divisor)]
            corners = [a // b for a, b in product(left, divisors)] or [0]
        case _:
            raise NotImplementedError(f"no interval rule for the operation `{op}`")
    return Interval(min(corners), max(corners))
