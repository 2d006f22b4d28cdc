"""Parse a formula, check its types, and lower it to an expression."""

import ast
import re
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import NoReturn

from ...diagnostics import Span
from ...dtypes import DTYPE_BITS
from ...errors import DiagnosticCollector
from ...ir import builtin_functions
from ...ir.expressions import (
    Builtin,
    CallExpr,
    Const,
    Expr,
    Lookup,
    Op,
    Opcode,
    Var,
    make_and,
    make_integer,
    make_not,
    make_or,
)
from ...ir.floats import round_to_float32
from ...ir.steps import Formula
from ...ir.types import DTYPE, EnumType, Type, describe_type
from ...limits import INT64_MAX, INT64_MIN, MAX_FORMULA_CHARACTERS, MAX_FORMULA_LEVELS, MAX_RANK
from ...text import join_with_conjunction, truncate_text
from ..scalars import BOOLEANS, check_limit, raise_diagnostic, reject_leading_zero
from ..yaml_tree import ScalarNode, convert_to_scalar, make_scalar
from .scope import Scope

_INVALID_CHARACTER = re.compile(r"[^A-Za-z0-9_ .,:()\[\]+\-*/%<>=!]")
_NUMBER_WITH_SUFFIX = re.compile(r"(?<!\w)[0-9][0-9_]*\.?(?![eE][-+]?[0-9]+\b|x[0-9a-fA-F_]+\b)[A-Za-z]\w*")
_ARITHMETIC_OPCODES = frozendict(
    {
        ast.Add: Opcode.ADD,
        ast.Sub: Opcode.SUBTRACT,
        ast.Mult: Opcode.MULTIPLY,
        ast.FloorDiv: Opcode.FLOOR_DIVIDE,
        ast.Mod: Opcode.MODULO,
        ast.Div: Opcode.DIVIDE,
    }
)
_COMPARISON_OPCODES = frozendict(
    {
        ast.Eq: Opcode.EQUAL,
        ast.NotEq: Opcode.NOT_EQUAL,
        ast.Lt: Opcode.LESS,
        ast.LtE: Opcode.LESS_EQUAL,
        ast.Gt: Opcode.GREATER,
        ast.GtE: Opcode.GREATER_EQUAL,
    }
)
_RECORD_HINT = "assign it to a name in a `let`, and read its fields"
_CHARACTER_HINTS = frozendict(
    dict.fromkeys("'\"", "write an enum value without quotes") | dict.fromkeys("&|~", "use `and`, `or` and `not`")
)
# The functions that lower directly to IR operations. The others are defined in `builtin_functions`.
_INTRINSICS = ("min", "max", "abs", "len", "int", "float", "bits", "code", "ignoring_case")


def lower_formula(
    scope: Scope,
    source: ScalarNode | list[ScalarNode],
    expected_type: Type | None = None,
    *,
    allow_record: bool = False,
) -> Formula:
    """Return the formula `source`, converted to `expected_type` if that is given. A YAML list is a shape.

    A function that returns a record is an error unless `allow_record` is set.
    """
    text = convert_to_scalar(source)
    parser = _FormulaParser(scope, text)
    if isinstance(source, list):
        dimensions = [lower_formula(scope, entry, "integer").expr for entry in source]
        expr = parser.coerce_type(parser.build_shape(dimensions), expected_type)
    else:
        expr = parser.parse_source(expected_type)
    if isinstance(expr, CallExpr) and expr.builtin.fields and not allow_record:
        raise_diagnostic(text, "type", f"`{expr.builtin.name}` returns a record", _RECORD_HINT)
    return Formula(expr, " ".join(text.split()), text.span)


def parse_formula(source: ScalarNode) -> ast.expr:
    """Return the Python syntax tree of `source`, after checking its length, characters and number literals."""
    text = " ".join(source.split())
    check_limit(source, "the formula", len(text), MAX_FORMULA_CHARACTERS, "characters")
    if not text:
        raise_diagnostic(source, "formula", "expected a formula, found an empty value")
    if invalid_match := _INVALID_CHARACTER.search(text):
        character = invalid_match[0]
        hint = _CHARACTER_HINTS.get(character, "")
        raise_diagnostic(source, "formula", f"invalid character `{character}` in a formula", hint)
    reject_leading_zero(source)
    if suffix_match := _NUMBER_WITH_SUFFIX.search(text):
        raise_diagnostic(
            source, "number", f"invalid number `{truncate_text(suffix_match[0])}`", "write digits without a unit"
        )
    try:
        return ast.parse(text, mode="eval").body
    except (SyntaxError, RecursionError, MemoryError) as error:
        if isinstance(error, SyntaxError) and "too many nested" not in error.msg:
            raise_diagnostic(source, "formula", f"cannot parse the formula `{truncate_text(text)}`: {error.msg}")
        _raise_depth_error(source)


def split_source(source: ScalarNode, nodes: list[ast.expr]) -> list[ScalarNode]:
    """Return the source text of each of `nodes`, which are subtrees of `parse_formula(source)`."""
    text = " ".join(source.split())
    return [make_scalar(source.span, text[node.col_offset : node.end_col_offset]) for node in nodes]


def _raise_depth_error(source: ScalarNode) -> NoReturn:
    raise_diagnostic(source, "limit", f"the formula exceeds the nesting limit of {MAX_FORMULA_LEVELS} levels")


def _compute_depth(expr: Expr) -> int:
    depth, layer = 0, [expr]
    while layer:
        depth += 1
        layer = [arg for node in layer if isinstance(node, Op | CallExpr | Lookup) for arg in node.args]
    return depth


class _FormulaParser:
    """Lowers the formula `source` in `scope`. Every error is reported at `source`."""

    def __init__(self, scope: Scope, source: ScalarNode, max_integer: int = INT64_MAX) -> None:
        self._scope = scope
        self._source = source
        self._max_integer = max_integer
        self._depth = 0

    def parse_source(self, expected_type: Type | None) -> Expr:
        """Return the expression of the whole formula, converted to `expected_type`."""
        # Most cells are a single identifier, which needs no parsing.
        if self._source.isascii() and self._source.isidentifier():
            return self.coerce_type(self._lower_name(str(self._source), expected_type), expected_type)
        expr = self.lower_node(parse_formula(self._source), expected_type)
        # Conversions and long lists for `min` add levels that the text does not show.
        if len(self._source) > MAX_FORMULA_LEVELS and _compute_depth(expr) > MAX_FORMULA_LEVELS:
            _raise_depth_error(self._source)
        return expr

    def lower_node(self, node: ast.expr, expected_type: Type | None = None) -> Expr:
        """Return the expression of `node`, converted to `expected_type`."""
        return self.coerce_type(self._lower_with_hint(node, expected_type), expected_type)

    def coerce_type(self, expr: Expr, expected_type: Type | None) -> Expr:
        """Convert `expr` to `expected_type`: a condition to 0 or 1, or an integer to the nearest float32."""
        if expected_type is None or expr.type == expected_type:
            return expr
        if expected_type == "integer" and expr.type == "boolean" and not isinstance(expr, Const):
            return Op("integer", Opcode.TO_INTEGER, (expr,))
        if expected_type == "float" and expr.type == "integer":
            if isinstance(expr, Const):
                return Const("float", round_to_float32(int(expr.value)))
            return Op("float", Opcode.TO_FLOAT, (expr,))
        expected, actual = describe_type(expected_type), describe_type(expr.type)
        self._raise_error("type", f"expected {expected}, found {actual} in `{truncate_text(self._source)}`")

    def build_shape(self, entries: list[Expr]) -> Expr:
        """Return the shape expression with the dimensions `entries`."""
        check_limit(self._source, "the shape", len(entries), MAX_RANK, "dimensions")
        return Op("shape", Opcode.SHAPE, tuple(entries))

    def _raise_error(self, code: str, message: str, hint: str = "") -> NoReturn:
        raise_diagnostic(self._source, code, message, hint)

    def _lower_with_hint(self, node: ast.expr, type_hint: Type | None) -> Expr:
        self._depth += 1
        if self._depth > MAX_FORMULA_LEVELS:
            _raise_depth_error(self._source)
        expr = self._build_expression(node, type_hint)
        self._depth -= 1
        return expr

    def _build_expression(self, node: ast.expr, type_hint: Type | None) -> Expr:
        match node:
            case ast.Constant(bool() | int() | float() as value):
                return self._lower_constant(value)
            case ast.UnaryOp(ast.USub(), ast.Constant(int() | float() as value)):
                return self._lower_constant(-value)
            case ast.BinOp(ast.Constant(int() as base), ast.Pow(), ast.Constant(int() as power)) if power < 64:
                return self._lower_constant(base**power)
            case ast.Name(name):
                return self._lower_name(name, type_hint)
            case ast.Attribute(ast.Name(record), field):
                return self._scope.resolve_name(f"{record}.{field}", self._source)
            case ast.List(entries):
                return self.build_shape([self.lower_node(entry, "integer") for entry in entries])
            case ast.UnaryOp(ast.USub(), operand):
                return self._build_numeric_op(Opcode.NEGATE, [self.lower_node(operand)])
            case ast.UnaryOp(ast.Not(), operand):
                return make_not(self.lower_node(operand, "boolean"))
            case ast.BoolOp(op, operands):
                combine = make_and if isinstance(op, ast.And) else make_or
                return combine(*(self.lower_node(operand, "boolean") for operand in operands))
            case ast.BinOp(left, op, right) if type(op) in _ARITHMETIC_OPCODES:
                return self._build_arithmetic_op(
                    _ARITHMETIC_OPCODES[type(op)], self.lower_node(left), self.lower_node(right)
                )
            case ast.Compare(left, ops, comparators):
                if len(ops) > 2:
                    message = f"the comparison has {len(ops) + 1} operands, the limit is 3"
                    self._raise_error("formula", message, "split it, and join the parts with `and`")
                if len(ops) == 2 and any(isinstance(inner, ast.Compare) for inner in ast.walk(comparators[0])):
                    message = "the middle operand of a chained comparison contains a comparison"
                    self._raise_error("formula", message, "assign the inner comparison to a name in a `let`")
                pairs = zip(ops, pairwise([left, *comparators]), strict=True)
                return make_and(*(self._lower_comparison(op, *pair) for op, pair in pairs))
            case ast.IfExp(test, body, otherwise):
                branches = self._lower_to_common_type(body, otherwise, type_hint)
                return Op(branches[0].type, Opcode.IF, (self.lower_node(test, "boolean"), *branches))
            case ast.Subscript(shape, ast.Slice(low, high, None)):
                start = self.lower_node(low, "integer") if low else make_integer(0)
                stop = self.lower_node(high, "integer") if high else make_integer(MAX_RANK)
                return Op("shape", Opcode.SLICE, (self.lower_node(shape, "shape"), start, stop))
            case ast.Subscript(shape, index) if not isinstance(index, ast.Slice):
                return Op("integer", Opcode.INDEX, (self.lower_node(shape, "shape"), self.lower_node(index, "integer")))
            case ast.Call(ast.Name(function), args, []):
                return self._lower_call(function, args)
            case ast.Tuple():
                self._raise_error(
                    "formula", f"unexpected comma in `{truncate_text(self._source)}`", "write a list in brackets"
                )
        self._raise_error("formula", f"unsupported Python syntax in the formula `{truncate_text(self._source)}`")

    def _lower_constant(self, value: int | float) -> Const:
        if isinstance(value, float):
            return Const("float", round_to_float32(value))
        if not INT64_MIN <= value <= self._max_integer:
            self._raise_error("range", f"an integer in `{truncate_text(self._source)}` is outside the int64 range")
        return Const("boolean", value) if isinstance(value, bool) else make_integer(value)

    def _lower_name(self, name: str, type_hint: Type | None) -> Expr:
        values = type_hint.values if isinstance(type_hint, EnumType) else ()
        if type_hint and name in values:
            return Const(type_hint, name)
        if name in BOOLEANS:
            return Const("boolean", BOOLEANS[name])
        if not self._scope.has_name(name) and name not in self._scope.poisoned_names:
            matching_enums = [enum for enum in dict.fromkeys(self._scope.enums.values()) if name in enum.values]
            if len(matching_enums) == 1 and type_hint is None:
                return Const(matching_enums[0], name)
            if matching_enums and type_hint is None:
                enums = join_with_conjunction((f"`{enum.name}`" for enum in matching_enums), "and")
                self._raise_error(
                    "type",
                    f"`{name}` is ambiguous: it is a value of {enums}",
                    "use a table, and declare the type under `outputs`",
                )
            if name.lower() in ("yes", "no", "on", "off"):
                self._raise_error("unknown-name", f"unknown name `{name}`", "write `true` or `false`")
        return self._scope.resolve_name(name, self._source, values)

    def _lower_to_common_type(
        self, first: ast.expr, second: ast.expr, type_hint: Type | None = None
    ) -> tuple[Expr, Expr]:
        """Lower `first` and `second` to one type. An unqualified enum value takes its enum from the other operand."""
        if isinstance(first, ast.Name) and not self._scope.has_name(first.id) and type_hint is None:
            right = self._lower_with_hint(second, None)
            left = self._lower_with_hint(first, right.type)
        else:
            left = self._lower_with_hint(first, type_hint)
            right = self._lower_with_hint(second, left.type)
        is_right_wider = (left.type, right.type) in (("integer", "float"), ("boolean", "integer"))
        common_type = right.type if is_right_wider else left.type
        return self.coerce_type(left, common_type), self.coerce_type(right, common_type)

    def _build_numeric_op(self, op: Opcode, operands: list[Expr]) -> Expr:
        is_integer_only = op in (Opcode.FLOOR_DIVIDE, Opcode.MODULO)
        has_float_operand = any(operand.type == "float" for operand in operands)
        is_float = op == Opcode.DIVIDE or (has_float_operand and not is_integer_only)
        result_type: Type = "float" if is_float else "integer"
        return Op(result_type, op, tuple(self.coerce_type(operand, result_type) for operand in operands))

    def _build_arithmetic_op(self, op: Opcode, left: Expr, right: Expr) -> Expr:
        if op == Opcode.ADD and left.type == "shape":
            return Op("shape", Opcode.CONCAT, (left, self.coerce_type(right, "shape")))
        return self._build_numeric_op(op, [left, right])

    def _lower_comparison(self, op: ast.cmpop, left: ast.expr, right: ast.expr) -> Expr:
        if isinstance(op, ast.In | ast.NotIn) and isinstance(right, ast.List) and right.elts:
            value = self.lower_node(left)
            members = [self.lower_node(member, value.type) for member in right.elts]
            if all(isinstance(member, Const) for member in members):
                is_member = Op("boolean", Opcode.IN, (value, *members))
                return is_member if isinstance(op, ast.In) else make_not(is_member)
        if type(op) not in _COMPARISON_OPCODES:
            hint = "use `==`, `!=`, `<`, `<=`, `>`, `>=`, or `in` with a list of constants"
            self._raise_error("formula", f"unsupported comparison in `{truncate_text(self._source)}`", hint)
        operands = self._lower_to_common_type(left, right)
        check_ordered(_COMPARISON_OPCODES[type(op)], operands[0].type, self._source)
        return Op("boolean", _COMPARISON_OPCODES[type(op)], operands)

    def _lower_call(self, function: str, args: list[ast.expr]) -> Expr:
        if function in ("min", "max") and 2 <= len(args) <= 8:
            result, *rest = (self.lower_node(arg) for arg in args)
            for operand in rest:
                result = self._build_numeric_op(Opcode(function), [result, operand])
            return result
        if function in _INTRINSICS:
            if len(args) != 1 or function in ("min", "max"):
                expected = "2 to 8 arguments" if function in ("min", "max") else "1 argument"
                self._raise_error("formula", f"`{function}` takes {expected}, found {len(args)}")
            return self._lower_intrinsic(function, self.lower_node(args[0]))
        if function not in _parse_builtin_definitions():
            self._scope.raise_unknown_name(
                "function", make_scalar(self._source.span, function), [*_INTRINSICS, *_parse_builtin_definitions()]
            )
        builtin, result_type = _load_builtin(function)
        if len(args) != len(builtin.params):
            parameters = join_with_conjunction((f"`{param.name}`" for param in builtin.params), "and")
            message = f"`{function}` takes {parameters}, but the argument count is {len(args)}"
            self._raise_error("formula", message)
        if builtin.fields and self._depth > 1:
            self._raise_error("type", f"`{function}` returns a record", _RECORD_HINT)
        typed_args = (self.lower_node(arg, param.type) for arg, param in zip(args, builtin.params, strict=True))
        return CallExpr(result_type, builtin, tuple(typed_args))

    def _lower_intrinsic(self, function: str, value: Expr) -> Expr:
        match function:
            case "abs":
                return self._build_numeric_op(Opcode.ABS, [value])
            case "len":
                return Op("integer", Opcode.LENGTH, (self.coerce_type(value, "shape"),))
            case "int" | "float":
                return self.coerce_type(value, "integer" if function == "int" else "float")
            case "bits":
                return Lookup("integer", (self.coerce_type(value, DTYPE),), (("none", 0), *DTYPE_BITS.items()))
        if not isinstance(value.type, EnumType):
            self._raise_error("type", f"`{function}` takes an enum value, found {describe_type(value.type)}")
        if function == "code":
            return Lookup(
                "integer", (value,), tuple((enum_value, code) for code, enum_value in enumerate(value.type.values))
            )
        return Op(value.type, Opcode.IGNORING_CASE, (value,))


def check_ordered(op: str, operand_type: Type, node: ScalarNode) -> None:
    """Raise at `node` if `op` is an ordering comparison and `operand_type` is not numeric."""
    if op not in ("==", "!=") and operand_type not in ("integer", "float"):
        raise_diagnostic(node, "type", f"`{op}` requires numbers, found {describe_type(operand_type)}")


@cache
def _parse_builtin_definitions() -> dict[str, ast.FunctionDef]:
    module = ast.parse(Path(builtin_functions.__file__).read_bytes())
    return {node.name: node for node in module.body if isinstance(node, ast.FunctionDef)}


@cache
def _load_builtin(name: str) -> tuple[Builtin, Type]:
    """Return the built-in function `name` and its result type. A single-formula body is lowered for inlining."""
    *annotations, (_, return_annotation) = getattr(builtin_functions, name).__annotations__.items()
    params = tuple(Var("integer" if annotation is int else "shape", param) for param, annotation in annotations)
    result_type: Type = "integer" if return_annotation is int else "shape"
    body = None
    match _parse_builtin_definitions()[name].body:
        case [_, ast.Return(ast.expr() as formula)]:
            scope = Scope({}, {}, DiagnosticCollector())
            for param in params:
                scope.bind_input(param.name, param)
            parser = _FormulaParser(scope, make_scalar(Span(builtin_functions.__file__), name), max_integer=2**64)
            body = parser.lower_node(formula, result_type)
    return Builtin(name, params, body, getattr(return_annotation, "_fields", ())), result_type
