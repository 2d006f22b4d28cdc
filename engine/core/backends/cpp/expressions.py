"""Emits expressions as C++, with a run-time check wherever the interval analysis cannot exclude a failure."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import count
from typing import NamedTuple

from ...ir import builtin_functions
from ...ir.builtins import DIVISION_BY_ZERO, INDEX_OUT_OF_RANGE, get_properties
from ...ir.expressions import (
    Builtin,
    CallExpr,
    Const,
    Expr,
    Fault,
    FeatureFlag,
    Lookup,
    Op,
    Opcode,
    ParamRef,
    Var,
    make_length,
)
from ...ir.traversal import iter_nodes
from ...ir.types import EnumType
from ...limits import INT64_MAX, INT64_MIN, MAX_RANK
from ...passes.intervals import NEGATED_COMPARISONS, IntervalState
from .function_builder import FunctionBuilder
from .names import HeaderNames

# Precedence levels. A higher level binds more weakly.
_ATOM, _UNARY, _PRODUCT, _SUM, _COMPARISON, _AND, _OR, _CHOICE = range(8)
_UINT32_MAX = 2**32 - 1
_CHECKED_MACROS = frozendict({Opcode.ADD: "TR_ADD", Opcode.SUBTRACT: "TR_SUB", Opcode.MULTIPLY: "TR_MUL"})


class CppExpression(NamedTuple):
    """C++ source with its precedence. If `is_narrow`, its type may have fewer than 64 bits.

    `_emit_in_order` sets `may_fail` on operands.
    """

    text: str
    precedence: int = _ATOM
    is_narrow: bool = False
    may_fail: bool = False

    def format_at_precedence(self, precedence: int) -> str:
        """Return the text, in parentheses if it binds more weakly than `precedence`."""
        return self.text if self.precedence <= precedence else f"({self.text})"

    def __str__(self) -> str:
        return self.text


class TranslationUnit:
    """The state that all functions of one header share."""

    def __init__(
        self,
        format_param: Callable[[str], str],
        format_flag: Callable[[FeatureFlag | Fault], str],
        count_buffers: Callable[[str], int],
    ) -> None:
        self.names = HeaderNames()
        self.temporary_ids = count(1)
        self.builtins: dict[str, Builtin] = {}
        self.array_definitions: dict[str, str] = {}
        self.format_param, self.format_flag, self.count_buffers = format_param, format_flag, count_buffers


def emit_literal(value: int) -> CppExpression:
    """Return the C++ literal for the int64 `value`."""
    if value == INT64_MIN:
        return CppExpression("INT64_MIN")
    return CppExpression(str(value), _UNARY if value < 0 else _ATOM, is_narrow=True)


def emit_constant(names: HeaderNames, const: Const) -> CppExpression:
    """Return the C++ literal or enumerator for `const`."""
    if isinstance(const.type, EnumType):
        return CppExpression(names.get_enum_value(const.type, str(const.value)))
    if const.type == "float":
        value = float(const.value)
        infinity = "-__builtin_inff()" if value < 0 else "__builtin_inff()"
        text = f"{value!r}f" if math.isfinite(value) else infinity
        return CppExpression(text, _UNARY if text[0] == "-" else _ATOM)
    return CppExpression(str(const.value).lower()) if const.type == "boolean" else emit_literal(int(const.value))


class CppExpressionEmitter:
    """Emits the expressions of the function `body`. `intervals` has the bounds at the current position."""

    def __init__(self, unit: TranslationUnit, body: FunctionBuilder, intervals: IntervalState) -> None:
        self.intervals = intervals
        self._unit = unit
        self._names = unit.names
        self._body = body
        self._arguments: dict[str, CppExpression] = {}

    def get_variable_name(self, name: str) -> str:
        """Return the C++ identifier of the variable `name`."""
        return self._names.outer.get_name(name)

    def allocate_shape_buffer(self, capacity: int = MAX_RANK) -> str:
        """Return the name of a new array of `capacity` entries. It has function scope, because shapes are views."""
        name = self._names.outer.allocate_name("shape_buffer")
        return self._body.declare_variable(name, f"i64 {name}[{capacity}];")

    @contextmanager
    def use_intervals(self, intervals: IntervalState) -> Iterator[None]:
        """Replace the current bounds with `intervals` inside the context."""
        outer, self.intervals = self.intervals, intervals
        yield
        self.intervals = outer

    def emit_expression(self, expr: Expr) -> CppExpression:
        """Return `expr` as C++, and record in the function body which variables it reads and which checks can fail."""
        match expr:
            case Var() if expr.name in self._arguments:
                return self._arguments[expr.name]
            case Var():
                self._body.reads.add(self.get_variable_name(expr.name))
                return CppExpression(self.get_variable_name(expr.name))
            case Const():
                return emit_constant(self._names, expr)
            case ParamRef():
                return CppExpression(self._unit.format_param(expr.name))
            case FeatureFlag() | Fault():
                return CppExpression(self._unit.format_flag(expr))
            case Lookup():
                return self._emit_lookup(expr)
            case CallExpr():
                return self._emit_call(expr)
        if expr.op in (Opcode.AND, Opcode.OR, Opcode.IF):
            return self._emit_short_circuit(expr)
        match expr:
            case Op(op=Opcode.NOT, args=(Op(op=comparison, args=operands),)) if comparison in NEGATED_COMPARISONS:
                return self.emit_expression(Op("boolean", NEGATED_COMPARISONS[comparison], operands))
            case Op(
                op=Opcode.NEGATE,
                args=(Op(op=Opcode.FLOOR_DIVIDE, args=(Op(op=Opcode.NEGATE, args=(value,)), divisor)),),
            ):
                if self._are_non_negative(value, divisor):
                    return self._emit_in_order(
                        [value, divisor], lambda args: self._emit_division("ceil_div", value, divisor, args)
                    )
        return self._emit_in_order(expr.args, lambda args: self._emit_operation(expr, args))

    def _record_failure(self, check: str, text: str) -> CppExpression:
        """Record that the expression `text` can fail `check`, and return the expression."""
        self._body.failures.append(check)
        return CppExpression(text)

    def _emit_lookup(self, lookup: Lookup) -> CppExpression:
        enum, codes_by_value = lookup.args[0].type, dict(lookup.codes)
        assert isinstance(enum, EnumType)
        codes = tuple(codes_by_value.get(value, -1) for value in enum.values)
        table = self._names.outer.get_name(f"{enum.name}_codes", codes)
        self._unit.array_definitions[table] = f"constexpr i64 {table}[] = {{{', '.join(map(str, codes))}}};\n"
        return self._record_failure("no_key", f"TR_CODE({table}, {self.emit_expression(lookup.args[0])})")

    def _emit_in_order(
        self,
        exprs: Sequence[Expr],
        combine: Callable[[list[CppExpression]], CppExpression],
        needs_temporary: Sequence[bool] = (),
    ) -> CppExpression:
        """Emit the operands `exprs`, and return the result of `combine` on them.

        The evaluation order of C++ operands is unspecified. If it could change which check fails first, the operands
        are assigned to temporaries in order. `needs_temporary` forces a temporary for individual operands.
        """
        failures = self._body.failures
        codes, failed_checks = [], []
        for expr in exprs:
            start = len(failures)
            code = self.emit_expression(expr)
            codes.append(code._replace(may_fail=code.may_fail or len(failures) > start))
            failed_checks.append(set(failures[start:]) - {"past_int64"})
        needs_ordering = len(set().union(*failed_checks)) > 1 and sum(map(bool, failed_checks)) > 1
        temporaries = {}
        for index, code in enumerate(codes):
            if (needs_ordering and failed_checks[index]) or (needs_temporary and needs_temporary[index]):
                temporaries[name := self._names.outer.allocate_name("operand")] = code
                codes[index] = CppExpression(name, is_narrow=code.is_narrow)
        # The failures of an inlined argument were recorded at the call, so the flag has to propagate.
        result = combine(codes)._replace(may_fail=any(code.may_fail for code in codes))
        for name, code in reversed(temporaries.items()):
            result = CppExpression(f"TR_WITH({name}, {code}, {result})", is_narrow=result.is_narrow)
        return result

    def _emit_short_circuit(self, expr: Op) -> CppExpression:
        if expr.op == Opcode.IF:
            test = self.emit_expression(expr.args[0])
            branches = []
            for branch, holds in zip(expr.args[1:], (True, False), strict=True):
                with self.use_intervals(self.intervals.copy_with_condition(expr.args[0], holds)):
                    branches.append(self.emit_expression(branch))
            text = f"{test.format_at_precedence(_OR)} ? {branches[0].format_at_precedence(_OR)} : {branches[1]}"
            return CppExpression(text, _CHOICE, is_narrow=all(branch.is_narrow for branch in branches))
        parts = []
        with self.use_intervals(IntervalState(self.intervals.known)):
            for part in expr.args:
                code = self.emit_expression(part)
                parts.append(
                    code.text
                    if expr.op == Opcode.AND and code.precedence == _AND
                    else code.format_at_precedence(_COMPARISON)
                )
                self.intervals.assume_condition(part, expr.op == Opcode.AND)
        return (
            CppExpression(" && ".join(parts), _AND) if expr.op == Opcode.AND else CppExpression(" || ".join(parts), _OR)
        )

    def _emit_call(self, call: CallExpr) -> CppExpression:
        builtin = call.builtin
        if builtin.name == "udiv64":
            return self._emit_in_order(call.args, lambda args: self._emit_unsigned_division(call, args))
        modulus = self.intervals.compute_interval(call.args[-1])
        if builtin.name == "gcd" and modulus.low == modulus.high > 0 and modulus.low.bit_count() == 1:
            return self._emit_in_order(call.args, lambda args: CppExpression(f"power_gcd({args[0]}, {args[1]})"))
        if builtin.name == "dim":
            return self._emit_in_order(call.args, lambda args: CppExpression(f"dim({', '.join(map(str, args))})"))
        if (formula := builtin.body) is None:
            return self._emit_in_order(call.args, lambda args: self._emit_translated_call(call, args))

        def emit_inlined_body(args: list[CppExpression]) -> CppExpression:
            outer, self._arguments = (
                self._arguments,
                {param.name: arg for param, arg in zip(builtin.params, args, strict=True)},
            )
            with self.use_intervals(self.intervals.enter_builtin(call)):
                code = self.emit_expression(formula)
            self._arguments = outer
            return code

        use_counts = [sum(node == param for node in iter_nodes(formula)) for param in builtin.params]
        is_conditional = isinstance(formula, Op) and formula.op == Opcode.IF
        needs_temporary = [
            (use_count > 1 or is_conditional) and isinstance(arg, Op | CallExpr | Lookup)
            for arg, use_count in zip(call.args, use_counts, strict=True)
        ]
        return self._emit_in_order(call.args, emit_inlined_body, needs_temporary)

    def _emit_translated_call(self, call: CallExpr, args: list[CppExpression]) -> CppExpression:
        builtin = self._unit.builtins.setdefault(call.builtin.name, call.builtin)
        return_type = getattr(builtin_functions, builtin.name).__annotations__["return"]
        result = f"builtin::{return_type.__name__}" if builtin.fields else self._names.get_type_name(call.type)
        arguments = ", ".join(
            [*map(str, args), *(self.allocate_shape_buffer() for _ in range(self._unit.count_buffers(builtin.name)))]
        )
        if get_properties(builtin).can_fail:
            self._body.failures += ["overflow", INDEX_OUT_OF_RANGE, DIVISION_BY_ZERO]
        return self._record_failure("past_int64", f"TR_CALL({result}, {builtin.name}, {arguments})")

    def _emit_unsigned_division(self, call: CallExpr, args: list[CppExpression]) -> CppExpression:
        if self._are_non_negative(*call.args):
            return self._emit_division("div", call.args[0], call.args[1], args)
        return self._record_failure(
            "past_int64", f"TR_UDIV({args[0]}, {self._emit_checked_divisor(call.args[1], args[1])})"
        )

    def _are_non_negative(self, *operands: Expr) -> bool:
        return all(
            operand.type == "integer" and self.intervals.compute_interval(operand).low >= 0 for operand in operands
        )

    def _emit_checked_divisor(self, divisor: Expr, code: CppExpression) -> CppExpression:
        return self._record_failure("division_by_zero", f"TR_NONZERO({code})") if self._may_be_zero(divisor) else code

    def _may_be_zero(self, value: Expr) -> bool:
        if isinstance(value, Op) and value.op == Opcode.TO_FLOAT:
            value = value.args[0]
        return (
            value.value == 0
            if isinstance(value, Const)
            else value.type == "float" or self.intervals.compute_interval(value).contains_value(0)
        )

    def _emit_division(self, function: str, value: Expr, divisor: Expr, args: list[CppExpression]) -> CppExpression:
        """Emit the C++ division `function`. A failure in `args` takes priority over a zero divisor."""
        dividend_bounds, divisor_bounds = (
            self.intervals.compute_interval(value),
            self.intervals.compute_interval(divisor),
        )
        earlier_checks = set(self._body.failures) - {"past_int64", "division_by_zero"} if args[0].may_fail else set()
        dividend = (
            CppExpression(self._names.outer.allocate_name("operand"))
            if earlier_checks and divisor_bounds.contains_value(0)
            else args[0]
        )
        operands = f"{dividend}, {self._emit_checked_divisor(divisor, args[1])}"
        if self._are_non_negative(value, divisor):
            largest = (
                dividend_bounds.high + divisor_bounds.high
                if function == "ceil_div"
                else max(dividend_bounds.high, divisor_bounds.high)
            )
            suffix = "32" if largest <= _UINT32_MAX else ""
            code = CppExpression(f"{function}{suffix}({operands})")
        elif function == "div" and dividend_bounds.low == INT64_MIN and divisor_bounds.contains_value(-1):
            code = self._record_failure("past_int64", f"TR_DIV({operands})")
        else:
            code = CppExpression(f"floor_{function}({operands})")
        return code if dividend is args[0] else CppExpression(f"TR_WITH({dividend}, {args[0]}, {code})")

    def _emit_operation(self, expr: Op, args: list[CppExpression]) -> CppExpression:
        if expr.type == "float":
            return self._emit_float_operation(expr, args)
        match expr.op:
            case Opcode.ADD | Opcode.SUBTRACT | Opcode.MULTIPLY:
                return self._emit_arithmetic(expr, expr.op, *args)
            case Opcode.NEGATE if self.intervals.compute_exact_interval(expr).is_within(INT64_MIN, INT64_MAX):
                return CppExpression(f"-{_widen_to_int64(args[0]).format_at_precedence(_ATOM)}", _UNARY)
            case Opcode.NEGATE:
                return self._emit_arithmetic(expr, Opcode.SUBTRACT, emit_literal(0), args[0])
            case Opcode.ABS:
                name = self._names.outer.allocate_name("operand")
                return self._record_failure(
                    "past_int64", f"TR_WITH({name}, {args[0]}, {name} < 0 ? TR_SUB(0, {name}) : {name})"
                )
            case Opcode.FLOOR_DIVIDE | Opcode.MODULO:
                return self._emit_division(
                    "div" if expr.op == Opcode.FLOOR_DIVIDE else "mod", expr.args[0], expr.args[1], args
                )
            case Opcode.MIN | Opcode.MAX:
                return CppExpression(f"{expr.op}({args[0]}, {args[1]})")
            case Opcode.TO_INTEGER:
                return CppExpression(f"i64({args[0]})")
            case Opcode.NOT:
                return CppExpression(f"!{args[0].format_at_precedence(_UNARY)}", _UNARY)
            case Opcode.IGNORING_CASE:
                return CppExpression(f"ignoring_case({args[0]})") if getattr(expr.type, "is_open", False) else args[0]
            case Opcode.IN:
                value = (
                    args[0]
                    if isinstance(expr.args[0], Var)
                    else CppExpression(self._names.outer.allocate_name("operand"))
                )
                comparisons = " || ".join(f"{value.format_at_precedence(_SUM)} == {member}" for member in args[1:])
                return (
                    CppExpression(comparisons, _OR)
                    if value is args[0]
                    else CppExpression(f"TR_WITH({value}, {args[0]}, {comparisons})")
                )
            case Opcode.EQUAL | Opcode.NOT_EQUAL if expr.args[0].type == "shape":
                negation = "!" if expr.op == Opcode.NOT_EQUAL else ""
                return CppExpression(f"{negation}are_shapes_equal({args[0]}, {args[1]})", _UNARY)
            case (
                Opcode.EQUAL
                | Opcode.NOT_EQUAL
                | Opcode.LESS
                | Opcode.LESS_EQUAL
                | Opcode.GREATER
                | Opcode.GREATER_EQUAL
            ):
                if args[0].text == args[1].text:
                    # Compilers warn about a self-comparison. The operand is still evaluated, because it can fail.
                    is_reflexive = expr.op in (Opcode.EQUAL, Opcode.LESS_EQUAL, Opcode.GREATER_EQUAL)
                    return CppExpression(f"((void)({args[0]}), {'true' if is_reflexive else 'false'})")
                precedence = _ATOM if expr.args[0].type == "boolean" else _SUM
                left, right = (arg.format_at_precedence(precedence) for arg in args)
                return CppExpression(f"{left} {expr.op} {right}", _COMPARISON)
        return self._emit_shape_operation(expr, args)

    def _emit_arithmetic(self, expr: Op, op: Opcode, left: CppExpression, right: CppExpression) -> CppExpression:
        if not self.intervals.compute_exact_interval(expr).is_within(INT64_MIN, INT64_MAX):
            return self._record_failure("past_int64", f"{_CHECKED_MACROS[op]}({left}, {right})")
        left = _widen_to_int64(left) if right.is_narrow else left
        precedence = _PRODUCT if op == Opcode.MULTIPLY else _SUM
        return CppExpression(
            f"{left.format_at_precedence(precedence)} {op} {right.format_at_precedence(precedence - 1)}",
            precedence,
        )

    def _emit_float_operation(self, expr: Op, args: list[CppExpression]) -> CppExpression:
        match expr.op:
            case Opcode.TO_FLOAT:
                return CppExpression(f"to_float({args[0]})")
            case Opcode.NEGATE:
                return CppExpression(f"-{args[0].format_at_precedence(_ATOM)}", _UNARY)
            case Opcode.ABS:
                return CppExpression(f"__builtin_fabsf({args[0]})")
            case Opcode.MIN | Opcode.MAX:
                return CppExpression(f"{expr.op}({args[0]}, {args[1]})")
            case Opcode.MULTIPLY:
                return self._record_failure("not_a_number", f"TR_NUMBER(product({args[0]}, {args[1]}))")
            case Opcode.DIVIDE if all(map(_is_finite, expr.args)) and not self._may_be_zero(expr.args[1]):
                return CppExpression(
                    f"{args[0].format_at_precedence(_ATOM)} / {args[1].format_at_precedence(_ATOM)}", _PRODUCT
                )
            case Opcode.DIVIDE:
                name, divisor = (
                    self._names.outer.allocate_name("operand"),
                    self._emit_checked_divisor(expr.args[1], args[1]),
                )
                return self._record_failure(
                    "not_a_number", f"TR_WITH({name}, {args[0]}, TR_NUMBER({name} / {divisor}))"
                )
        return self._record_failure(
            "not_a_number",
            f"TR_NUMBER({args[0].format_at_precedence(_SUM)} {expr.op} {args[1].format_at_precedence(_PRODUCT)})",
        )

    def _emit_shape_operation(self, expr: Op, args: list[CppExpression]) -> CppExpression:
        match expr.op:
            case Opcode.SHAPE:
                return CppExpression(
                    f"make_shape({', '.join([self.allocate_shape_buffer(len(args)), *map(str, args)])})"
                    if args
                    else "View{}"
                )
            case Opcode.LENGTH:
                return CppExpression(f"{args[0].format_at_precedence(_ATOM)}.rank")
            case Opcode.SLICE:
                return CppExpression(f"slice({args[0]}, {args[1]}, {args[2]})")
            case Opcode.CONCAT:
                return self._record_failure(
                    "overflow", f"TR_CONCAT({self.allocate_shape_buffer()}, {args[0]}, {args[1]})"
                )
        shape, index_expr = expr.args
        min_rank, index = (
            self.intervals.compute_interval(make_length(shape)).low,
            self.intervals.compute_interval(index_expr),
        )
        if index.is_within(0, min_rank - 1):
            return CppExpression(f"{args[0].format_at_precedence(_ATOM)}.dims[{args[1]}]")
        if index.is_within(-min_rank, -1) and isinstance(shape, Var) and isinstance(index_expr, Const):
            return CppExpression(f"{args[0]}.dims[{args[0]}.rank - {-index.low}]")
        return self._record_failure(
            "index_out_of_range", f"{'TR_FORWARD' if index.low >= 0 else 'TR_AT'}({args[0]}, {args[1]})"
        )


def _is_finite(value: Expr) -> bool:
    return math.isfinite(float(value.value)) if isinstance(value, Const) else getattr(value, "op", "") == "float"


def _widen_to_int64(code: CppExpression) -> CppExpression:
    return CppExpression(f"i64({code})") if code.is_narrow else code
