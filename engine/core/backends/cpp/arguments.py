"""Emits the start of a function: it binds the inputs of the call and rejects values that are not valid in a case."""

from ...ir.expressions import Const, Expr, Op, Opcode, Var
from ...ir.pack import Interface
from ...ir.platform import PLATFORM_FIELD_LIMITS
from ...ir.steps import Step
from ...ir.traversal import collect_expressions, collect_read_names, iter_steps
from ...ir.types import DTYPE
from ...limits import MAX_RANK
from ...passes.intervals import ANY, NATURAL, Interval
from .statements import CppStatementEmitter


def emit_platform_inputs(emitter: CppStatementEmitter) -> None:
    """Emit the range check of the platform, and bind a variable to each platform field."""
    emitter.emit_rejection("(platform.ub_bytes | platform.lib_workspace_bytes) >> 63", "invalid_call")
    for field, limit in PLATFORM_FIELD_LIMITS.items():
        emitter.bind_input(Var("integer", f"platform.{field}"), f"i64(platform.{field})", Interval(0, limit))


def emit_call_inputs(emitter: CppStatementEmitter, interface: Interface, steps: tuple[Step, ...]) -> None:
    """Bind the facts of `interface`, and emit the validation of those that `steps` read.

    A tensor that the call's op does not have is absent, and such an attribute has its default. The values that the
    caller stored in them are ignored.
    """
    read_names, arithmetic_operands = collect_read_names(steps), _collect_arithmetic_operands(steps)
    emitter.bind_input(interface.op, "call.op")

    def format_op_guard(unsupported_ops: list[str], value: str, default: str) -> str:
        comparisons = [f"call.op == {emitter.emit_expression(Const(interface.op.type, op))}" for op in unsupported_ops]
        return f"{' || '.join(comparisons)} ? {default} : {value}" if comparisons else value

    for name, attr in interface.attrs.items():
        unsupported_ops = [op for op, signature in interface.ops.items() if name not in signature.attrs]
        default = (
            emitter.emit_expression(Const(attr.type, interface.get_attr_default(unsupported_ops[0], name)))
            if unsupported_ops
            else ""
        )
        emitter.bind_input(
            attr, format_op_guard(unsupported_ops, f"call.{emitter.names.get_call_member(attr)}", default)
        )
        if attr.type == "float" and name in read_names:
            emitter.emit_rejection(f"__builtin_isnan({emitter.emit_expression(attr)})", "not_a_number")
    for tensor in interface.tensors.values():
        unsupported_ops = [
            op for op, signature in interface.ops.items() if tensor not in (*signature.inputs, *signature.outputs)
        ]
        for fact in ("dtype", "format", "shape", "has_value", "value"):
            var = tensor.get_fact(fact)
            member = f"call.{emitter.names.get_call_member(tensor)}.{fact}"
            value = format_op_guard(unsupported_ops, member, f"Tensor{{}}.{fact}")
            if var.type != "shape":
                emitter.bind_input(var, value)
            elif var.name in read_names:
                emitter.emit_rejection(f"u64({member}.rank) > {MAX_RANK}", "invalid_call")
                must_be_non_negative = fact == "shape" and var.name in arithmetic_operands
                make_view = "scan_shape" if var.name in arithmetic_operands else "view"
                emitter.bind_input(var, f"{make_view}({value})", NATURAL if must_be_non_negative else ANY)
                if must_be_non_negative:
                    emitter.emit_rejection(f"{emitter.emit_expression(var)}.bits >> 63", "invalid_call")
        emitter.bind_input(
            tensor.get_fact("given"),
            emitter.emit_expression(Op("boolean", Opcode.NOT_EQUAL, (tensor.get_fact("dtype"), Const(DTYPE, "none")))),
        )


def _collect_arithmetic_operands(steps: tuple[Step, ...]) -> set[str]:
    """Return the variables used in arithmetic. A shape that is only compared needs no check for negative entries."""
    names: set[str] = set()

    def visit_expression(expr: Expr, is_compared: bool) -> None:
        op = getattr(expr, "op", "")
        if isinstance(expr, Var) and not is_compared:
            names.add(expr.name)
        for index, arg in enumerate(getattr(expr, "args", ())):
            visit_expression(
                arg,
                op in (Opcode.EQUAL, Opcode.NOT_EQUAL, Opcode.LENGTH)
                or (is_compared and op in (Opcode.INDEX, Opcode.SLICE) and index == 0),
            )

    for step in iter_steps(steps):
        for expr in collect_expressions(step):
            visit_expression(expr, is_compared=False)
    return names
