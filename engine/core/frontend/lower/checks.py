"""Lower the steps that validate a call or a plan, and the inference of outputs."""

from collections.abc import Iterable

from ...dtypes import C_INTEGER_RANGES
from ...ir.expressions import FALSE, TRUE, Const, Var
from ...ir.pack import UNSUPPORTED_ARCH, Interface, Tensor
from ...ir.platform import PLATFORM_FIELD_LIMITS
from ...ir.steps import Cell, Check, Formula, Group, Let, Origin, RangeCheck, Step, Waiver, make_equality_cell
from ...ir.types import DTYPE, describe_type
from ..scalars import parse_integer, raise_diagnostic, raise_unknown_name
from ..syntax import (
    CheckSyntax,
    EnsureSyntax,
    FitSyntax,
    GroupSyntax,
    InferSyntax,
    PackFile,
    StepSyntax,
    TensorFormulasSyntax,
    TensorRowSyntax,
    TensorsSyntax,
    WaiverSyntax,
)
from ..yaml_tree import ScalarNode, make_scalar
from .cells import lower_cell, lower_cells
from .formulas import lower_formula
from .scope import Scope, normalize_doc, parse_name

_TENSOR_PROPERTIES = ("dtype", "format", "rank", "shape", "size")


def _wrap_in_guard(cells: tuple[Cell, ...], steps: list[Step]) -> list[Step]:
    return [Group(cells, tuple(steps), origin=Origin.IMPLICIT)] if cells and steps else steps


def lower_check(scope: Scope, source: CheckSyntax) -> Check:
    """Return the IR of the `check` step `source`."""
    cells = lower_cells(scope, source.require, allow_formulas=True)
    flag = scope.resolve_bugfix(source.bugfix).flag if source.bugfix is not None else None
    return Check(parse_name(source.check), cells, source.check.span, flag, doc=normalize_doc(source.doc))


def lower_ensure(scope: Scope, source: EnsureSyntax) -> Check:
    """Return the invariant check of the `ensure` step `source`, with its waivers."""
    cells = lower_cells(scope, source.require, allow_formulas=True)
    waivers = scope.default_waivers
    if source.waived_by is not None:
        waivers = tuple(_lower_waiver(scope, entry) for entry in source.waived_by)
    name, doc = parse_name(source.ensure), normalize_doc(source.doc)
    return Check(name, cells, source.ensure.span, is_invariant=True, doc=doc, waivers=waivers)


def _lower_waiver(scope: Scope, source: ScalarNode | WaiverSyntax) -> Waiver:
    if isinstance(source, WaiverSyntax):
        return Waiver(scope.resolve_bugfix(source.bugfix), lower_cells(scope, source.when))
    return Waiver(scope.resolve_bugfix(source))


def has_explicit_waivers(steps: Iterable[StepSyntax]) -> bool:
    """Return whether any `ensure` among `steps`, at any depth, has the key `waived_by`."""
    return any(
        has_explicit_waivers(step.steps)
        if isinstance(step, GroupSyntax)
        else isinstance(step, EnsureSyntax) and step.waived_by is not None
        for step in steps
    )


def lower_fit(scope: Scope, source: FitSyntax) -> list[Step]:
    """Return one range check for each value of the `fit` step `source`."""
    if source.fit not in C_INTEGER_RANGES:
        raise_unknown_name("C type", source.fit, list(C_INTEGER_RANGES))
    steps: list[Step] = []
    for value in source.values:
        with scope.collect_errors(value):
            formula = lower_formula(scope, value)
            if formula.expr.type not in ("integer", "shape"):
                raise_diagnostic(
                    value,
                    "type",
                    f"expected an integer or a shape, found {describe_type(formula.expr.type)} in `{value}`",
                )
            steps.append(RangeCheck(formula, str(source.fit), normalize_doc(source.doc)))
    return steps


def _build_given_cell(scope: Scope, tensor: Tensor, node: ScalarNode, given: bool = True) -> Cell:
    fact = lower_formula(scope, make_scalar(node.span, f"{tensor.name}.given"))
    return make_equality_cell(fact, Formula(TRUE if given else FALSE, str(given).lower(), node.span))


def lower_archs(scope: Scope, manifest: PackFile) -> tuple[tuple[int, ...], list[Step]]:
    """Return the architectures of `manifest`, and the check that rejects a call on any other."""
    if manifest.archs is None:
        return (), []
    node = manifest.archs[0] if manifest.archs else manifest.name
    with scope.collect_errors(node):
        if not manifest.archs:
            raise_diagnostic(
                node, "structure", "`archs` is empty", "list at least one architecture, or omit `archs` to accept all"
            )
        archs: list[int] = []
        for text in manifest.archs:
            arch = parse_integer(text, 0, PLATFORM_FIELD_LIMITS["arch"])
            if arch in archs:
                raise_diagnostic(text, "repeated", f"`archs` lists {arch} twice")
            archs.append(arch)
        cell = lower_cell(scope, make_scalar(node.span, "platform.arch"), make_scalar(node.span, str(archs)))
        doc = f"The pack `{manifest.name}` models no other architecture."
        return tuple(archs), [Check(UNSUPPORTED_ARCH, (cell,), node.span, doc=doc, origin=Origin.IMPLICIT)]
    return (), []


def lower_required_inputs(scope: Scope, interface: Interface, node: ScalarNode) -> list[Step]:
    """Return the checks, located at `node`, that reject a call without a required input of its op."""
    steps: list[Step] = []
    for tensor in interface.tensors.values():
        if ops := [op for op, signature in interface.ops.items() if tensor in signature.required]:
            check = Check(
                f"{tensor.name}_missing", (_build_given_cell(scope, tensor, node),), node.span, origin=Origin.IMPLICIT
            )
            steps += _wrap_in_guard(
                () if len(ops) == len(interface.ops) else (_build_op_cell(scope, ops, node),), [check]
            )
    return steps


def _build_op_cell(scope: Scope, ops: list[str], node: ScalarNode) -> Cell:
    return lower_cell(scope, make_scalar(node.span, "op"), make_scalar(node.span, f"[{', '.join(ops)}]"))


def resolve_tensor(interface: Interface, name: ScalarNode, *, is_output: bool | None = None) -> Tensor:
    """Return the tensor `name` of `interface`. Unless `is_output` is None, it restricts the direction."""
    tensor = interface.tensors.get(name)
    if tensor is None or is_output not in (None, tensor.is_output):
        choices = (key for key, candidate in interface.tensors.items() if is_output in (None, candidate.is_output))
        raise_unknown_name({None: "tensor", True: "output", False: "input"}[is_output], name, choices)
    return tensor


def lower_tensors(scope: Scope, source: TensorsSyntax, interface: Interface) -> list[Step]:
    """Return the checks of all rows of the `tensors` step `source`."""
    steps: list[Step] = []
    for row in source.tensors:
        with scope.collect_errors(row.tensor):
            cells = lower_cells(scope, row.when)
            with scope.enter_path(scope.build_path(cells)):
                steps += _wrap_in_guard(cells, _lower_tensor_row(scope, row, source, interface))
    return steps


def _lower_tensor_row(scope: Scope, row: TensorRowSyntax, table: TensorsSyntax, interface: Interface) -> list[Step]:
    tensor, node = resolve_tensor(interface, row.tensor), row.tensor

    def build_check(suffix: str, cell: Cell) -> Check:
        name = f"{tensor.name}_{parse_name(table.suffix) if table.suffix is not None else suffix}"
        return Check(name, (cell,), node.span, doc=normalize_doc(row.doc))

    presence_checks: list[Step] = []
    if row.given is not None:
        expected_given = lower_formula(scope, row.given, "boolean")
        for given, suffix in ((True, "missing"), (False, "unexpected")):
            given_constant, presence_check = (
                Const("boolean", given),
                build_check(suffix, _build_given_cell(scope, tensor, node, given)),
            )
            if expected_given.expr == given_constant:
                presence_checks.append(presence_check)
            elif not isinstance(expected_given.expr, Const):
                presence_checks += _wrap_in_guard(
                    (make_equality_cell(expected_given, Formula(given_constant, str(given).lower(), node.span)),),
                    [presence_check],
                )
    property_checks: list[Step] = []
    for property_name in _TENSOR_PROPERTIES:
        cell = table.format if property_name == "format" and row.format is None else getattr(row, property_name)
        if cell is not None:
            column = make_scalar(node.span, f"{tensor.name}.{property_name}")
            property_checks.append(build_check(property_name, lower_cell(scope, column, cell, allow_formulas=True)))
    if all(tensor in signature.required for signature in interface.ops.values()):
        return presence_checks + property_checks
    # An inferred output is not `given`, but it has a dtype.
    dtype = lower_formula(scope, make_scalar(node.span, f"{tensor.name}.dtype"))
    exists_cell = make_equality_cell(dtype, Formula(Const(DTYPE, "none"), "none", node.span), negated=True)
    return presence_checks + _wrap_in_guard((exists_cell,), property_checks)


def lower_infer(scope: Scope, source: InferSyntax, interface: Interface) -> list[Step]:
    """Return the steps that set the outputs in `source` if the call omits them."""
    steps: list[Step] = []
    for name, formulas in source.infer.items():
        with scope.collect_errors(name):
            tensor = resolve_tensor(interface, name, is_output=True)
            cells = (_build_given_cell(scope, tensor, name, given=False), *lower_cells(scope, formulas.when))
            with scope.enter_path(scope.build_path(cells)):
                lets = lower_tensor_formulas(scope, tensor, formulas, "")
            for let in lets:
                scope.mark_refined(let.targets[0].name)
            steps += _wrap_in_guard(cells, list(lets))
    return steps


def lower_tensor_formulas(scope: Scope, tensor: Tensor, formulas: TensorFormulasSyntax, prefix: str) -> list[Let]:
    """Return the assignments of `formulas` to the facts of `tensor`. Each target name starts with `prefix`."""
    facts = [(tensor.get_fact(fact), getattr(formulas, fact)) for fact in ("dtype", "shape", "format", "value")]
    return [
        Let((Var(fact.type, prefix + fact.name),), lower_formula(scope, source, fact.type))
        for fact, source in facts
        if source is not None
    ]
