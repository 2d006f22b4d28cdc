"""Lower the source of a pack to a `Pack`."""

import re

from ...diagnostics import Diagnostic, Span
from ...errors import RuleError
from ...ir.expressions import FeatureFlag, ParamRef, Var, make_integer
from ...ir.pack import Measures, Pack, Param
from ...ir.plan import PLAN_INTEGER_CTYPES, build_plan_variables
from ...ir.steps import Bugfix, Check, Formula, Let, Origin, RangeCheck, Step, StoreFields, Table, Waiver
from ...ir.traversal import iter_steps
from ...ir.types import describe_type
from ...limits import MAX_BUGFIXES
from ...passes.numbering import assign_node_ids
from ...text import truncate_text
from ..scalars import check_limit, parse_integer, parse_integer_range, raise_diagnostic
from ..source import PackSource
from ..syntax import MeasuresFile, PackFile, ParamSyntax
from ..yaml_tree import ScalarNode
from .checks import has_explicit_waivers, lower_archs, lower_required_inputs
from .formulas import lower_formula
from .interface import bind_call_facts, bind_platform_fields, declare_enums, lower_interface
from .knobs import lower_knobs
from .scope import Scope, normalize_doc, parse_name
from .steps import StepLowering
from .structs import TILING_DATA_MARKER, lower_struct

_VERSION_PATTERN = re.compile(r"[0-9]{1,9}\.[0-9]{1,9}\.[0-9]{1,9}")


def compile_pack(source: PackSource) -> Pack:
    """Return the IR of `source`, or raise a `RuleError` with all its diagnostics."""
    with source.diagnostics.catch_errors():
        pack = _lower_pack(source)
    source.diagnostics.raise_errors()
    return assign_node_ids(pack)


def _lower_pack(source: PackSource) -> Pack:
    manifest = source.manifest
    bugfixes: dict[str, Bugfix] = {}
    scope = Scope({}, bugfixes, source.diagnostics)
    with scope.collect_errors(manifest.version):
        if not _VERSION_PATTERN.fullmatch(manifest.version):
            message = f"invalid version `{truncate_text(manifest.version)}`"
            raise_diagnostic(manifest.version, "structure", message, "write three integers, such as 1.0.0")
    for bit, (name, doc) in enumerate(manifest.bugfixes.items()):
        if bit == MAX_BUGFIXES:
            check_limit(name, "the pack", len(manifest.bugfixes), MAX_BUGFIXES, "bugfixes")
        with scope.collect_errors(name):
            bugfixes[parse_name(name)] = Bugfix(str(name), FeatureFlag("boolean", bit), normalize_doc(doc))
    if not has_explicit_waivers(source.stages.values()):
        # Without `waived_by`, any fault that a call triggers may be the cause of any violation.
        scope.default_waivers = tuple(map(Waiver, bugfixes.values()))
    declare_enums(scope, manifest)
    declared_enums = dict(scope.enums)
    interface = lower_interface(scope, manifest)
    bind_platform_fields(scope)
    scope.reserve_record("measure", "the measures", manifest.name)
    bind_call_facts(scope, interface, manifest.name)
    scope.poisoned_names |= source.unparsed_names
    params = _lower_params(scope, source, bugfixes)
    layouts = {str(name): lower_struct(scope, name, fields) for name, fields in manifest.structs.items()}

    lowering = StepLowering(scope, interface, layouts)
    archs, steps = lower_archs(scope, manifest)
    steps += lower_required_inputs(scope, interface, manifest.name)
    scope.in_stages = True
    for stage in manifest.stages:
        steps += lowering.lower_step(source.stages[stage], stage)
    steps += _lower_plan_checks(scope, manifest)

    knob_scope = Scope(declared_enums, {}, source.diagnostics)
    return Pack(
        name=parse_name(manifest.name),
        version=str(manifest.version),
        digest=source.digest,
        doc=normalize_doc(manifest.doc),
        vendor_revision=normalize_doc(manifest.vendor_revision),
        archs=archs,
        interface=interface,
        template=scope.enums["template"],
        template_docs=frozendict({str(name): normalize_doc(doc) for name, doc in manifest.templates.items()}),
        params=frozendict(params),
        bugfixes=frozendict(bugfixes),
        structs=frozendict(layouts),
        keys=tuple(lowering.keys),
        steps=tuple(steps),
        knob_program=lower_knobs(knob_scope, source.knobs, interface) if source.knobs else None,
        measures=_lower_measures(lowering, scope, source.measures, manifest.name) if source.measures else Measures(),
        span=manifest.name.span,
    )


def _lower_params(scope: Scope, source: PackSource, bugfixes: dict[str, Bugfix]) -> dict[str, Param]:
    params: dict[str, Param] = {}
    for stage in source.stages.values():
        for name, syntax in stage.params.items():
            with scope.collect_errors(name, name):
                if scope.has_name(name) or name in bugfixes:
                    owner = f"the param at {params[name].span}" if name in params else "an attribute or a bugfix"
                    raise_diagnostic(name, "set-twice", f"`{name}` is already the name of {owner}")
                params[parse_name(name)] = _lower_param(name, syntax)
                scope.bind_input(str(name), ParamRef("integer", str(name)), name.span)
    return params


def _lower_param(name: ScalarNode, source: ParamSyntax) -> Param:
    bounds = parse_integer_range(source.range, name)
    return Param(
        parse_integer(source.value, *bounds),
        bounds,
        normalize_doc(source.doc),
        normalize_doc(source.vendor),
        source.value.span,
    )


def _lower_measures(lowering: StepLowering, scope: Scope, source: MeasuresFile, node: ScalarNode) -> Measures:
    steps = lowering.lower_steps(source.steps, node)
    with scope.collect_errors(node):
        for step in iter_steps(steps):
            can_reject = isinstance(step, Check | RangeCheck)
            changes_plan = isinstance(step, StoreFields) or (isinstance(step, Table) and _refines_plan(step, scope))
            if can_reject or changes_plan:
                message = "the steps of `measures.yaml` cannot reject a call or change its plan"
                raise RuleError(
                    Diagnostic(_get_step_span(step, node.span), "structure", message, "move such a step to a stage")
                )
    for name, measure in source.measures.items():
        with scope.collect_errors(name):
            formula = lower_formula(scope, measure.formula, "integer")
            steps.append(Let((Var("integer", f"measure.{parse_name(name)}"),), formula))
    docs = {str(name): normalize_doc(measure.doc) for name, measure in source.measures.items()}
    return Measures(tuple(steps), frozendict(docs))


def _get_step_span(step: Step, default: Span) -> Span:
    match step:
        case Check() | Table():
            return step.span
        case RangeCheck(formula=formula) | StoreFields(values=((_, formula), *_)):
            return formula.span
    return default


def _refines_plan(table: Table, scope: Scope) -> bool:
    return any(var in table.outputs for var in build_plan_variables(scope.enums["template"]))


def _lower_plan_checks(scope: Scope, manifest: PackFile) -> list[Step]:
    """Check that every path sets a complete plan, and return the steps that range-check its integers."""
    if scope.diagnostics:
        return []
    node = manifest.stages[-1] if manifest.stages else manifest.name
    steps: list[Step] = []
    if not scope.has_name("schedule_mode"):
        target = scope.define_name("schedule_mode", "integer", node)
        steps.append(Let((target,), Formula(make_integer(0), "0", node.span), origin=Origin.IMPLICIT))
    for var in build_plan_variables(scope.enums["template"]):
        with scope.collect_errors(node):
            if not scope.is_always_set(var.name):
                raise_diagnostic(node, "unset", f"`{var.name}` is not set on every path after the last stage")
            if scope.resolve_name(var.name, node) != var:
                raise_diagnostic(node, "type", f"a step must set `{var.name}` to {describe_type(var.type)}")
            if var.name in PLAN_INTEGER_CTYPES:
                steps.append(
                    RangeCheck(Formula(var, var.name, node.span), PLAN_INTEGER_CTYPES[var.name], origin=Origin.IMPLICIT)
                )
    with scope.collect_errors(node):
        if manifest.structs and not scope.is_always_set(TILING_DATA_MARKER):
            raise_diagnostic(node, "unset", "not every path through the stages has a `tiling_data` step")
    return steps
