"""Lower the knobs of a pack to a program that builds a complete call."""

from ...ir.expressions import FALSE, TRUE, Const, Expr, Op, Opcode, Var, make_zero
from ...ir.pack import TENSOR_FACTS, Interface, Knob, KnobProgram, Tensor
from ...ir.platform import PLATFORM_FIELD_LIMITS
from ...ir.steps import Check, Formula, Group, Let, Step, make_equality_cell
from ...ir.types import EnumType, Value, format_value
from ...limits import MAX_RANK
from ...text import truncate_text
from ..scalars import BOOLEANS, DECIMAL, check_limit, parse_integer, parse_integer_range, raise_diagnostic
from ..syntax import CallSyntax, KnobsFile, KnobSyntax, TensorFormulasSyntax, ValueSyntax
from ..yaml_tree import ScalarNode, convert_to_scalar
from .cells import lower_cells
from .checks import lower_tensor_formulas, resolve_tensor
from .formulas import lower_formula
from .interface import bind_platform_fields
from .scope import Scope, build_enum, normalize_doc, parse_name
from .steps import StepLowering


def lower_knobs(scope: Scope, source: KnobsFile, interface: Interface) -> KnobProgram:
    """Return the program that computes the facts of `interface` from the knobs in `source`."""
    bind_platform_fields(scope)
    scope.reserve_record("call", "the call that the knobs build", source.platform)
    knobs = {}
    for name, syntax in source.knobs.items():
        with scope.collect_errors(name, name):
            knobs[parse_name(name)] = knob = _lower_knob(scope, name, syntax)
            scope.bind_input(knob.var.name, knob.var)
    node = source.platform
    steps = StepLowering(scope, interface, {}).lower_steps(source.steps, node)
    call_lowering = _CallLowering(scope, interface, node)
    steps += call_lowering.lower_call(source.call)
    return KnobProgram(str(node), frozendict(knobs), tuple(steps), tuple(call_lowering.facts))


def _lower_knob(scope: Scope, name: ScalarNode, source: KnobSyntax) -> Knob:
    if name in PLATFORM_FIELD_LIMITS:
        raise_diagnostic(
            name, "set-twice", f"`{name}` is a platform field, which is already a knob", "use a different name"
        )
    default, doc = source.default, normalize_doc(source.doc)
    if isinstance(default, ScalarNode) and DECIMAL.fullmatch(default):
        hint = f"write the number under `call`, or scale an integer knob there, as in `{name}_millionths / 1000000`"
        raise_diagnostic(default, "type", f"a knob cannot be a float, found `{truncate_text(default)}`", hint)
    if source.values:
        enum, choices = _resolve_choices(scope, name, source.values)
        if default not in choices:
            scope.raise_unknown_name("value", convert_to_scalar(default), choices)
        return Knob(Var(enum, str(name)), str(default), None, choices, doc)
    if isinstance(default, ScalarNode) and default in BOOLEANS:
        return Knob(Var("boolean", str(name)), BOOLEANS[default], None, (False, True), doc)
    bounds = parse_integer_range(source.range, name)
    if isinstance(default, ScalarNode):
        return Knob(Var("integer", str(name)), parse_integer(default, *bounds), bounds, (), doc)
    check_limit(name, "the shape", len(default), MAX_RANK, "dimensions")
    shape: Value = [parse_integer(size, *bounds) for size in default]
    return Knob(Var("shape", str(name)), shape, bounds, (), doc)


def _resolve_choices(scope: Scope, name: ScalarNode, values: ValueSyntax) -> tuple[EnumType, tuple[str, ...]]:
    """Return the enum and the allowed values of a knob. A list reuses a known enum that has all its values."""
    if isinstance(values, ScalarNode):
        if values not in scope.enums:
            scope.raise_unknown_name("enum", values, scope.enums)
        enum = scope.enums[values]
        return enum, tuple(value for value in enum.values if (enum.name, value) != ("dtype", "none"))
    declared_enum = build_enum(str(name), values, name)
    known_enums = [enum for enum in (scope.enums.get(name), *scope.enums.values()) if enum]
    enum = next((enum for enum in known_enums if set(declared_enum.values) <= set(enum.values)), declared_enum)
    scope.enums.setdefault(enum.name, enum)
    return enum, declared_enum.values


class _CallLowering:
    """Lowers the `call` mapping of `knobs.yaml`, and records the assigned facts in `facts`."""

    def __init__(self, scope: Scope, interface: Interface, node: ScalarNode) -> None:
        self.facts: dict[Var, None] = {}
        self._scope = scope
        self._interface = interface
        self._node = node
        self._op = Var(interface.op.type, "call.op")

    def lower_call(self, call: CallSyntax) -> list[Step]:
        """Return the steps that set the op, the tensors and the attributes of `call`."""
        scope, interface = self._scope, self._interface
        first_op = Formula(Const(self._op.type, next(iter(interface.ops))), "op", self._node.span)
        steps: list[Step] = []
        with scope.collect_errors(self._node):
            op = first_op if call.op is None else lower_formula(scope, call.op, self._op.type)
            steps.append(self._assign_fact(interface.op, op))
        tensor_sources: dict[Tensor, TensorFormulasSyntax] = {}
        for is_output, tensors in ((False, call.inputs), (True, call.outputs)):
            for name, formulas in tensors.items():
                with scope.collect_errors(name):
                    tensor_sources[resolve_tensor(interface, name, is_output=is_output)] = formulas
        for tensor in interface.tensors.values():
            with scope.collect_errors(self._node):
                steps += self._lower_tensor(tensor, tensor_sources.get(tensor))
        for name in call.attrs:
            with scope.collect_errors(name):
                if name not in interface.attrs:
                    scope.raise_unknown_name("attribute", name, interface.attrs)
        for attr in interface.attrs.values():
            with scope.collect_errors(self._node):
                steps += self._lower_attribute(attr, call.attrs.get(ScalarNode(attr.name)))
        return steps

    def _assign_fact(self, fact: Var, value: Formula | Expr) -> Let:
        self.facts[fact] = None
        formula = value if isinstance(value, Formula) else self._make_formula(value)
        return Let((Var(fact.type, f"call.{fact.name}"),), formula)

    def _make_formula(self, value: Expr, label: str = "") -> Formula:
        return Formula(value, label or format_value(getattr(value, "value", "")), self._node.span)

    def _lower_tensor(self, tensor: Tensor, source: TensorFormulasSyntax | None) -> list[Step]:
        steps: list[Step] = [
            self._assign_fact(tensor.get_fact(fact), make_zero(fact_type)) for fact, fact_type in TENSOR_FACTS.items()
        ]
        if source is None:
            return steps
        cells = lower_cells(self._scope, source.when)
        with self._scope.enter_path(self._scope.build_path(cells)):
            assignments: list[Step] = [*lower_tensor_formulas(self._scope, tensor, source, "call.")]
        assignments.append(self._assign_fact(tensor.get_fact("given"), TRUE))
        assignments.append(self._assign_fact(tensor.get_fact("has_value"), Const("boolean", source.value is not None)))
        unsupported_ops = [
            op for op, signature in self._interface.ops.items() if tensor not in (*signature.inputs, *signature.outputs)
        ]
        unexpected = self._build_unexpected_checks(tensor.name, tensor.get_fact("given"), FALSE, unsupported_ops)
        return [*steps, Group(cells, tuple(assignments)), *unexpected]

    def _lower_attribute(self, attr: Var, source: ScalarNode | None) -> list[Step]:
        *earlier_defaults, default = (
            Const(attr.type, self._interface.get_attr_default(op, attr.name)) for op in self._interface.ops
        )
        unsupported_ops = [op for op, signature in self._interface.ops.items() if attr.name not in signature.attrs]
        if source is not None:
            step = self._assign_fact(attr, lower_formula(self._scope, source, attr.type))
            unset_value = default
            if unsupported_ops:
                unset_value = Const(attr.type, self._interface.get_attr_default(unsupported_ops[0], attr.name))
            return [step, *self._build_unexpected_checks(attr.name, attr, unset_value, unsupported_ops)]
        value: Expr = default
        for op, op_default in zip(self._interface.ops, earlier_defaults, strict=False):
            if op_default != default:
                is_op = Op("boolean", Opcode.EQUAL, (self._op, Const(self._op.type, op)))
                value = Op(attr.type, Opcode.IF, (is_op, op_default, value))
        return [self._assign_fact(attr, value)]

    def _build_unexpected_checks(
        self, name: str, fact: Var, unset_value: Const, unsupported_ops: list[str]
    ) -> list[Step]:
        """Return checks that reject setting `name` for `unsupported_ops`, so that no knob is silently ignored."""
        column = self._make_formula(Var(fact.type, f"call.{fact.name}"), fact.name)
        cell = make_equality_cell(column, self._make_formula(unset_value))
        steps: list[Step] = []
        for op in unsupported_ops:
            check = Check(f"{name}_unexpected", (cell,), self._node.span, doc=f"{op} has no `{name}`.")
            guard = make_equality_cell(self._make_formula(self._op, "op"), self._make_formula(Const(self._op.type, op)))
            steps.append(Group((guard,), (check,)))
        return steps
