"""Compile formulas and steps that are written outside the stages of a pack."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ...errors import DiagnosticCollector
from ...ir.expressions import Expr, make_integer
from ...ir.pack import Interface
from ...ir.steps import Formula, Step
from ...ir.types import Type
from ..scalars import parse_integer
from ..syntax import PackFile, StepSyntax
from ..yaml_tree import ScalarNode, convert_to_scalar
from .formulas import lower_formula
from .interface import bind_call_facts, bind_platform_fields, declare_enums
from .scope import Scope, parse_name
from .steps import StepLowering


class FormulaSource(NamedTuple):
    """The syntax of a formula, and the type that it must have. A list is a shape, and None accepts any type."""

    syntax: ScalarNode | list[ScalarNode]
    expected_type: Type | None = None


class FormulaContext(NamedTuple):
    """The names that standalone formulas can read."""

    # The manifest and the interface of a pack: its enums, and the tensors and attributes of a call.
    pack: tuple[PackFile, Interface] | None = None
    has_platform: bool = False
    inputs: Mapping[str, Expr] = frozendict()
    # Integer constants and variables that a file declares, which `compile_formulas` validates.
    constants: Mapping[ScalarNode, ScalarNode] = frozendict()
    variables: Sequence[ScalarNode] = ()


class CompiledFormulas(NamedTuple):
    """The result of `compile_formulas`. `steps` run first, and `formulas` can read the names that they set."""

    steps: list[Step]
    formulas: dict[str, Formula]


def compile_formulas(
    sources: Mapping[str, FormulaSource],
    context: FormulaContext,
    diagnostics: DiagnosticCollector,
    steps: Sequence[StepSyntax] = (),
) -> CompiledFormulas:
    """Compile `steps`, which require `context.pack`, and then each formula of `sources` under its key.

    Errors are added to `diagnostics`, and the invalid parts are omitted from the result.
    """
    scope = _build_scope(context, diagnostics)
    compiled = CompiledFormulas([], {})
    if steps:
        assert context.pack, "steps require the interface of a pack"
        manifest, interface = context.pack
        compiled.steps.extend(StepLowering(scope, interface, {}).lower_steps(list(steps), manifest.name))
    for key, source in sources.items():
        with scope.collect_errors(convert_to_scalar(source.syntax)):
            compiled.formulas[key] = lower_formula(scope, source.syntax, source.expected_type)
    return compiled


def _build_scope(context: FormulaContext, diagnostics: DiagnosticCollector) -> Scope:
    scope = Scope({}, {}, diagnostics)
    if context.pack:
        manifest, interface = context.pack
        declare_enums(scope, manifest)
        bind_call_facts(scope, interface, manifest.name)
    if context.has_platform:
        bind_platform_fields(scope)
    for input_name, expression in context.inputs.items():
        scope.bind_input(input_name, expression)
    for name, value in context.constants.items():
        with scope.collect_errors(name, name):
            scope.bind_input(parse_name(name), make_integer(parse_integer(value)), name.span)
    for name in context.variables:
        with scope.collect_errors(name, name):
            scope.define_name(parse_name(name), "integer", name)
    return scope
