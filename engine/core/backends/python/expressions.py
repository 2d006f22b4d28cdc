"""Emits expressions as Python source."""

import math
from collections.abc import Mapping
from typing import assert_never

from ...ir.expressions import CallExpr, Const, Expr, Fault, FeatureFlag, Lookup, Op, Opcode, ParamRef, Var
from ...ir.traversal import iter_nodes
from .rejections import CodeTable

# Inlining adds parentheses, and Python's parser limits their nesting depth.
_MAX_INLINE_DEPTH = 20
_FALLIBLE_OPCODES = (Opcode.FLOOR_DIVIDE, Opcode.MODULO, Opcode.DIVIDE, Opcode.INDEX, Opcode.CONCAT, Opcode.TO_FLOAT)


class PythonExpressionEmitter:
    """Emits expressions with `params` as literals, and with a bit width check on each of `unbounded_exprs`."""

    def __init__(self, params: Mapping[str, int], unbounded_exprs: set[Expr]) -> None:
        self.variables: dict[str, str] = {}
        self.constants: dict[str, object] = {}
        self._params = params
        self._unbounded_exprs = unbounded_exprs
        self._arguments: dict[str, str] = {}
        self._depth = 0
        self._temporary_count = 0

    def get_variable_name(self, name: str) -> str:
        """Return the Python local for the variable `name`. A prefix prevents collisions with other identifiers."""
        if name not in self.variables:
            self.variables[name] = f"v{len(self.variables)}_{name.replace('.', '_')}"
        return self.variables[name]

    def register_constant(self, value: object) -> str:
        """Add `value` to the globals of the generated code, and return its name."""
        name = f"constant{len(self.constants)}"
        self.constants[name] = value
        return name

    def emit_expression(self, expr: Expr) -> str:
        """Return the Python source of `expr`."""
        match expr:
            case Var():
                return self._arguments.get(expr.name) or self.get_variable_name(expr.name)
            case Const():
                return self.register_constant(expr.value) if expr.value in (math.inf, -math.inf) else repr(expr.value)
            case ParamRef():
                return repr(self._params[expr.name])
            case FeatureFlag():
                return f"((read_flags := read_flags | {1 << expr.bit}) and enabled_flags & {1 << expr.bit})"
            case Fault():
                return f"(read_flags & ~enabled_flags & {1 << expr.bit})"
            case Lookup():
                return f"{self.register_constant(CodeTable(expr.codes))}[{self.emit_expression(expr.args[0])}]"
        self._depth += 1
        code = self._emit_call(expr) if isinstance(expr, CallExpr) else self._emit_operation(expr)
        self._depth -= 1
        return f"check_bit_width({code})" if expr in self._unbounded_exprs else code

    def _emit_call(self, call: CallExpr) -> str:
        builtin, args = call.builtin, [self.emit_expression(arg) for arg in call.args]
        if builtin.body is None or self._depth > _MAX_INLINE_DEPTH or not _can_inline(call, builtin.body):
            return f"{builtin.name}({', '.join(args)})"
        outer, self._arguments = (
            self._arguments,
            {param.name: arg for param, arg in zip(builtin.params, args, strict=True)},
        )
        code = self.emit_expression(builtin.body)
        self._arguments = outer
        return code

    def _emit_operation(self, expr: Op) -> str:
        args = [self.emit_expression(arg) for arg in expr.args]
        can_inline = self._depth <= _MAX_INLINE_DEPTH
        match expr.op:
            case Opcode.ADD | Opcode.SUBTRACT | Opcode.MULTIPLY | Opcode.DIVIDE if expr.type == "float":
                return f"float32({args[0]} {expr.op} {args[1]})"
            case Opcode.MIN | Opcode.MAX if can_inline:
                (first, bind_first), (second, bind_second) = map(self._bind_temporary, expr.args, args, strict=False)
                return (
                    f"({first} if {bind_first} {'<=' if expr.op == Opcode.MIN else '>='} {bind_second} else {second})"
                )
            case Opcode.MIN | Opcode.MAX | Opcode.ABS | Opcode.LENGTH | Opcode.CONCAT:
                return f"{expr.op}({', '.join(args)})"
            case Opcode.NEGATE:
                return f"(-{args[0]})"
            case Opcode.NOT:
                return f"(not {args[0]})"
            case Opcode.IF:
                return f"({args[1]} if {args[0]} else {args[2]})"
            case Opcode.IN:
                return f"({args[0]} in {{{', '.join(args[1:])}}})"
            case Opcode.TO_INTEGER:
                return f"(1 if {args[0]} else 0)" if can_inline else f"+{args[0]}"
            case Opcode.TO_FLOAT:
                return f"float32(float({args[0]}))"
            case Opcode.SHAPE:
                return f"[{', '.join(args)}]"
            case Opcode.INDEX:
                return f"{args[0]}[{args[1]}]"
            case Opcode.SLICE:
                return f"{args[0]}[{args[1]}:{args[2]}]"
            case Opcode.IGNORING_CASE:
                canonical_values = {value.encode().lower(): value for value in getattr(expr.type, "values", ())}
                return f"normalize_case({args[0]}, {self.register_constant(canonical_values)})"
            case Opcode.ADD | Opcode.SUBTRACT | Opcode.MULTIPLY | Opcode.DIVIDE | Opcode.FLOOR_DIVIDE | Opcode.MODULO:
                return _join_operands(expr.op, args)
            case (
                Opcode.EQUAL
                | Opcode.NOT_EQUAL
                | Opcode.LESS
                | Opcode.LESS_EQUAL
                | Opcode.GREATER
                | Opcode.GREATER_EQUAL
            ):
                return _join_operands(expr.op, args)
            case Opcode.AND | Opcode.OR:
                return _join_operands(expr.op, args)
        assert_never(expr.op)

    def _bind_temporary(self, expr: Expr, code: str) -> tuple[str, str]:
        """Return the source that reads `expr` again, and the source of its first evaluation."""
        if _is_atom(expr):
            return code, code
        self._temporary_count += 1
        return f"t{self._temporary_count}", f"(t{self._temporary_count} := {code})"


def _join_operands(op: Opcode, operands: list[str]) -> str:
    return f"({f' {op} '.join(operands)})"


def _is_atom(expr: Expr) -> bool:
    return isinstance(expr, Var | Const | ParamRef)


def _can_inline(call: CallExpr, body: Expr) -> bool:
    """Return whether inlining `body` neither evaluates an argument twice nor skips one that can fail."""
    return all(
        _is_atom(arg)
        or (sum(node == param for node in iter_nodes(body)) == 1 and not any(map(_may_fail, iter_nodes(arg))))
        for param, arg in zip(call.builtin.params, call.args, strict=True)
    )


def _may_fail(node: Expr) -> bool:
    return isinstance(node, CallExpr | Lookup) or (isinstance(node, Op) and node.op in _FALLIBLE_OPCODES)
