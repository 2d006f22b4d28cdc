"""Reads a workload definition: calls whose knobs are formulas over axes. The bundled workloads have this format."""

import re
from collections.abc import Iterator
from functools import cache, partial
from itertools import product
from math import prod
from pathlib import Path

from ..core.backends.python.functions import BuildFunction, compile_knob_program
from ..core.errors import DiagnosticCollector, InputError, RuleError
from ..core.frontend import FormulaContext, FormulaSource, compile_formulas, parse_label
from ..core.frontend.scalars import parse_integer, raise_diagnostic, raise_unknown_name
from ..core.frontend.source import RuleSource
from ..core.frontend.validate import build_record
from ..core.frontend.yaml_tree import parse_tree
from ..core.ir.expressions import Var
from ..core.ir.pack import Knob, KnobProgram
from ..core.ir.platform import PLATFORM_FIELD_LIMITS
from ..core.ir.result import Result
from ..core.ir.steps import Let
from ..core.ir.traversal import collect_read_names
from ..core.runtime.knobs import require_knob_program
from ..core.runtime.rules import Rules
from .calls import ImportWarnings, WorkloadEntry, capture_input_error
from .import_rules import find_arch_skip_reason
from .syntax import WorkloadCallSyntax, WorkloadFile


def find_named_workloads(rules: Rules) -> dict[str, tuple[RuleSource, Path]]:
    """Return the source and path of each workload, by name. Those of `rules` override the bundled ones."""
    return {
        file.stem.lower(): (source, file)
        for source in (RuleSource(None), rules.source)
        for file in source.files.list_directory(Path("workloads"))
        if file.suffix == ".yaml"
    }


def read_definition_calls(
    content: bytes, path: str, file: str, rules: Rules, platform: str, notes: ImportWarnings
) -> Iterator[WorkloadEntry]:
    """Yield the calls of the workload definition `content` for `platform`.

    Diagnostics refer to `path`. Call ids and `notes` use `file`, the name that the user gave.
    """
    diagnostics = DiagnosticCollector()
    try:
        definition = build_record(parse_tree(content, path, diagnostics), WorkloadFile, diagnostics)
    except RuleError as error:
        raise RuleError(*diagnostics, *error.diagnostics) from None
    context = FormulaContext(has_platform=True, constants=definition.model, variables=list(definition.over))
    # Validates `model` and `over` even if no call is compiled.
    compile_formulas({}, context, diagnostics)
    axes: dict[str, list[int]] = {}
    for name, sizes in definition.over.items():
        with diagnostics.catch_errors():
            axes[str(name)] = [parse_integer(size) for size in sizes]
    compiled_calls = []
    for call_syntax in definition.calls:
        with diagnostics.catch_errors():
            if _is_known_operator(rules, call_syntax):
                compiled_calls.append(
                    (
                        parse_label(call_syntax.id),
                        call_syntax,
                        *_compile_call(call_syntax, rules, axes, context, diagnostics),
                    )
                )
            else:
                read_names = {
                    name for formula in call_syntax.knobs.values() for name in re.findall(r"\w+", str(formula))
                }
                notes.get_skipped_operators(file)[str(call_syntax.op)] += prod(
                    len(axes[axis]) for axis in read_names & axes.keys()
                )
    diagnostics.raise_errors()
    for label, call_syntax, compute_knobs, used_axes in compiled_calls:
        if reason := find_arch_skip_reason(rules, call_syntax.op, platform):
            notes.skip_calls(file, reason, prod(len(axes[axis]) for axis in used_axes))
            continue
        for point in product(*(axes[axis] for axis in used_axes)):
            axis_values = dict(zip(used_axes, point, strict=True))
            call_id = "/".join([file, label, *(f"{axis}={size}" for axis, size in axis_values.items())])
            call = WorkloadEntry(call_id, file, call_syntax.id.span.line, None)
            knobs, _ = compute_knobs(axis_values, rules.platforms[platform])
            if isinstance(knobs, Result):
                call.problem = str(knobs.message)
            else:
                call.knobs = knobs
                call.case, call.problem = capture_input_error(
                    partial(rules.case, str(call_syntax.op), platform, **knobs)
                )
            yield call


@cache
def _open_bundled_rules() -> Rules:
    return Rules(bundled=True)


def _is_known_operator(rules: Rules, call_syntax: WorkloadCallSyntax) -> bool:
    """Return True if `rules` has the operator, and False if only the bundled rules do. Otherwise raise an error."""
    for candidate_rules in (rules, None):
        try:
            (candidate_rules or _open_bundled_rules()).resolve_pack_name(call_syntax.op)
            return candidate_rules is rules
        except InputError as error:
            message = str(error)
    raise_diagnostic(call_syntax.op, "unknown-name", message)


def _compile_call(
    call_syntax: WorkloadCallSyntax,
    rules: Rules,
    axes: dict[str, list[int]],
    context: FormulaContext,
    diagnostics: DiagnosticCollector,
) -> tuple[BuildFunction, list[str]]:
    """Return the function that computes the knobs of `call_syntax`, and the names of the `axes` that it reads."""
    pack = rules.get_pack(call_syntax.op)
    types = {name: knob.var.type for name, knob in require_knob_program(pack).knobs.items()}
    types |= dict.fromkeys(PLATFORM_FIELD_LIMITS, "integer")
    sources: dict[str, FormulaSource] = {}
    for name, syntax in call_syntax.knobs.items():
        with diagnostics.catch_errors():
            if name not in types:
                raise_unknown_name("knob", name, list(types))
            sources[str(name)] = FormulaSource(syntax, types[name])
    formulas = compile_formulas(sources, context, diagnostics).formulas
    steps = [Let((Var(types[name], f"call.{name}"),), formula) for name, formula in formulas.items()]
    knobs = [Var(types[name], name) for name in formulas]
    axis_knobs = {
        axis: Knob(Var("integer", axis), 0, None, (), "") for axis in axes if axis in collect_read_names(steps)
    }
    return compile_knob_program(pack, KnobProgram("", frozendict(axis_knobs), tuple(steps), tuple(knobs))), list(
        axis_knobs
    )
