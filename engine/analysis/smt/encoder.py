"""Encodes expressions as SMT terms. An enum value is its index, and the result of float arithmetic is an unknown."""

from collections.abc import Callable, Iterable, Mapping
from fractions import Fraction
from typing import Any

from ...core.ir.expressions import CallExpr, Const, Expr, Fault, FeatureFlag, Lookup, Op, Opcode, ParamRef, Var
from ...core.ir.types import EnumType, Type
from .shapes import ShapeFactory, SymbolicShape
from .terms import ArithmeticFactory, Sort, Term

Symbol = Term | SymbolicShape

# Stands for infinity: it is greater than every finite float32, so comparisons stay correct.
_INFINITY = 1e39


def get_sort(value_type: Type) -> Sort:
    """Return the SMT sort of the scalar type `value_type`."""
    if value_type == "boolean":
        return "Bool"
    return "Real" if value_type == "float" else "Int"


class TermFactory(ArithmeticFactory):
    """Creates terms and shapes. The results of executors that share a factory can be compared."""

    def __init__(self) -> None:
        super().__init__()
        self.shapes = ShapeFactory(self)

    def make_symbol_equality(self, left: Any, right: Any) -> Term:
        """Return `left == right` for two terms or two shapes."""
        return self.shapes.make_equal(left, right) if isinstance(left, SymbolicShape) else self.make_equal(left, right)

    def make_symbol_choice(self, condition: Term, if_true: Any, if_false: Any) -> Symbol:
        """Return `if_true if condition else if_false` for two terms or two shapes."""
        if isinstance(if_true, SymbolicShape):
            return self.shapes.make_choice(condition, if_true, if_false)
        return self.make_choice(condition, if_true, if_false)

    def make_unknown_symbol(self, value_type: Type, key: object) -> Symbol:
        """Return the unknown term or shape of `value_type` for `key`."""
        return self.shapes.make_unknown(key) if value_type == "shape" else self.make_unknown(get_sort(value_type), key)

    def make_flag(self, bit: int) -> Term:
        """Return the unknown that is true if the feature flag `bit` is enabled."""
        return self.make_unknown("Bool", ("flag", bit))

    def make_constant(self, value_type: Type, value: Any) -> Term:
        """Return the term for `value`. A value outside an enum type is encoded as the first unused index."""
        if isinstance(value_type, EnumType):
            return self.make_integer(
                value_type.values.index(value) if value in value_type.values else len(value_type.values)
            )
        if value_type == "float" and repr(value) == "-0.0":
            # It compares equal to `0.0`, but is a distinct term, since the two differ in a plan.
            return self.make_unknown(
                "Real", "negative zero", lambda term: [self.make_equal(term, self.make_real(Fraction(0)))]
            )
        if value_type == "float":
            return self.make_real(Fraction(max(-_INFINITY, min(value, _INFINITY))))
        if value_type == "boolean":
            return self.true if value else self.false
        return self.make_integer(value)


def format_trigger_name(bit: int) -> str:
    """Return the name of the variable that is true if the bugfix with the flag `bit` was triggered."""
    return f"triggered.{bit}"


class ExpressionEncoder:
    """Encodes expressions under one assignment of `params` and variable `values`."""

    def __init__(self, factory: TermFactory, params: Mapping[str, int], values: Mapping[str, Symbol]) -> None:
        self._factory = factory
        self._params = params
        self._values = values
        # Keyed by `id`, since equality traverses both expressions. The stored expression prevents reuse of its id.
        self._cache: dict[int, tuple[Expr, Any]] = {}

    def __call__(self, expr: Expr) -> Any:
        """Return the term or shape for `expr`, or a tuple of shapes if `expr` is a record."""
        terms = self._factory
        match expr:
            case Var():
                # An unassigned variable is read only on an infeasible path.
                return self._values.get(expr.name) or terms.make_unknown_symbol(expr.type, ("unset", expr.name))
            case Const():
                return terms.make_constant(expr.type, expr.value)
            case ParamRef():
                return terms.make_integer(self._params[expr.name])
            case FeatureFlag():
                return terms.make_flag(expr.bit)
            case Fault():
                # An untracked trigger counts as true. That only waives more and weakens the assumptions, so it is safe.
                is_triggered: Any = self._values.get(format_trigger_name(expr.bit), terms.true)
                return terms.make_and(terms.make_not(terms.make_flag(expr.bit)), is_triggered)
        if id(expr) not in self._cache:
            args = [self(arg) for arg in expr.args]
            if isinstance(expr, Lookup):
                term = self._encode_lookup(expr, args[0])
            else:
                term = self._encode_call(expr, args) if isinstance(expr, CallExpr) else self._encode_op(expr, args)
            self._cache[id(expr)] = expr, term
        return self._cache[id(expr)][1]

    def _encode_lookup(self, lookup: Lookup, enum_term: Term) -> Any:
        terms = self._factory
        term = terms.zero
        for enum_value, code in lookup.codes:
            term = terms.make_choice(
                terms.make_equal(enum_term, terms.make_constant(lookup.args[0].type, enum_value)),
                terms.make_integer(code),
                term,
            )
        return term

    def _encode_call(self, call: CallExpr, args: list[Any]) -> Any:
        terms, builtin = self._factory, call.builtin
        if builtin.body:
            arguments = {param.name: arg for param, arg in zip(builtin.params, args, strict=True)}
            return ExpressionEncoder(terms, {}, arguments)(builtin.body)
        key = (builtin.name, *args)
        match builtin.name:
            case "prod" | "lowest" | "pad_left" | "times" | "strides":
                return _SHAPE_OPERATIONS[builtin.name](terms.shapes, *args)
            case "fold_unrepeated" | "fold_unit_axes":
                return terms.shapes.make_folded(builtin.name, *args)
            case "gcd":
                return terms.make_unknown("Int", key, lambda result: self._iter_gcd_axioms(result, args))
        if builtin.fields:
            return tuple(terms.shapes.make_unknown((key, field)) for field in builtin.fields)
        return terms.make_unknown_symbol(call.type, key)

    def _iter_gcd_axioms(self, divisor: Term, operands: list[Term]) -> Iterable[Term]:
        terms = self._factory
        yield terms.make_less_equal(terms.zero, divisor)
        for operand in operands:
            magnitude = terms.make_max(operand, terms.make_negative(operand))
            yield terms.make_implication(
                terms.make_less(terms.zero, magnitude),
                terms.make_and(terms.make_less(terms.zero, divisor), terms.make_less_equal(divisor, magnitude)),
            )

    def _encode_op(self, expr: Op, args: list[Any]) -> Any:
        terms = self._factory
        match expr.op:
            case Opcode.ADD | Opcode.SUBTRACT | Opcode.MULTIPLY | Opcode.DIVIDE | Opcode.NEGATE | Opcode.ABS if (
                expr.type == "float"
            ):
                return terms.make_unknown("Real", (expr.op, *args))
            case Opcode.TO_FLOAT:
                zero = terms.make_real(Fraction(0))
                signs = (terms.make_less(args[0], terms.zero), terms.make_less(terms.zero, args[0]))
                return terms.make_unknown(
                    "Real",
                    ("float", *args),
                    lambda real: map(
                        terms.make_equal,
                        signs,
                        (terms.make_less(real, zero), terms.make_less(zero, real)),
                        strict=False,
                    ),
                )
            case Opcode.ABS:
                return terms.make_max(args[0], terms.make_negative(args[0]))
            case Opcode.NOT_EQUAL:
                return terms.make_not(terms.make_symbol_equality(*args))
            case Opcode.GREATER | Opcode.GREATER_EQUAL:
                return (terms.make_less if expr.op == Opcode.GREATER else terms.make_less_equal)(args[1], args[0])
            case Opcode.IN:
                return terms.make_or(*(terms.make_equal(args[0], member) for member in args[1:]))
            case Opcode.TO_INTEGER:
                return terms.make_choice(args[0], terms.one, terms.zero)
            case Opcode.SHAPE:
                return terms.shapes.make_literal(args)
            case Opcode.LENGTH:
                return args[0].length
            case Opcode.CONCAT | Opcode.INDEX | Opcode.SLICE:
                return _SHAPE_OPERATIONS[expr.op](terms.shapes, *args)
            case Opcode.IGNORING_CASE:
                return self._encode_ignoring_case(expr.type, args[0])
        return _OPERATIONS[expr.op](terms, *args)

    def _encode_ignoring_case(self, value_type: Any, text: Term) -> Term:
        terms = self._factory
        canonical_values = {value.lower(): value for value in value_type.values}
        term = terms.make_unknown("Int", ("ignoring_case", value_type.values, text))
        for value in value_type.values:
            term = terms.make_choice(
                terms.make_equal(text, terms.make_constant(value_type, value)),
                terms.make_constant(value_type, canonical_values[value.lower()]),
                term,
            )
        return term


_OPERATIONS: dict[Opcode, Callable[..., Symbol]] = {
    Opcode.EQUAL: TermFactory.make_symbol_equality,
    Opcode.IF: TermFactory.make_symbol_choice,
    Opcode.ADD: TermFactory.make_addition,
    Opcode.SUBTRACT: TermFactory.make_difference,
    Opcode.MULTIPLY: TermFactory.make_product,
    Opcode.FLOOR_DIVIDE: TermFactory.make_quotient,
    Opcode.MODULO: TermFactory.make_remainder,
    Opcode.NEGATE: TermFactory.make_negative,
    Opcode.MIN: TermFactory.make_min,
    Opcode.MAX: TermFactory.make_max,
    Opcode.AND: TermFactory.make_and,
    Opcode.OR: TermFactory.make_or,
    Opcode.NOT: TermFactory.make_not,
    Opcode.LESS: TermFactory.make_less,
    Opcode.LESS_EQUAL: TermFactory.make_less_equal,
}
_SHAPE_OPERATIONS: dict[str, Callable[..., Symbol]] = {
    "prod": ShapeFactory.make_product,
    "lowest": ShapeFactory.make_minimum,
    "pad_left": ShapeFactory.make_padded,
    "times": ShapeFactory.make_scaled,
    "strides": ShapeFactory.make_strides,
    "concat": ShapeFactory.make_concat,
    "index": ShapeFactory.make_index,
    "slice": ShapeFactory.make_slice,
}
