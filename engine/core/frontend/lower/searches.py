"""Lower candidate sets, and the searches that select from them."""

import ast
from collections.abc import Iterable

from msgspec import Struct

from ...errors import AlreadyReportedError
from ...ir.expressions import TRUE, Expr, Op, Opcode, Var, make_not, make_or, make_zero
from ...ir.steps import Cell, Filter, Formula, Let, Origin, Search, Step
from ...ir.traversal import collect_read_names, list_variables
from ...ir.types import format_value
from ...limits import MAX_CANDIDATE_FIELDS
from ..scalars import check_limit, raise_diagnostic, raise_unknown_name
from ..syntax import BugfixFormulaSyntax, CandidatesSyntax, OrderSyntax, SearchSyntax, ValueSyntax
from ..yaml_tree import ScalarNode, make_scalar
from .assignments import define_targets, lower_bugfix_formula, make_variable_formula
from .cells import lower_cells
from .formulas import lower_formula, parse_formula, split_source
from .scope import Scope, normalize_doc, parse_name


class CandidateSet(Struct):
    """A lowered `candidates` step. `fields` starts with the index, and `steps` computes each other field.

    `marker` is a scope name that is set on each path that declares this set. No formula can read it.
    """

    marker: str
    over: tuple[Formula, ...]
    fields: dict[str, Var]
    steps: dict[Var, list[Step]]
    where: tuple[Cell, ...]


def lower_candidates(scope: Scope, source: CandidatesSyntax) -> CandidateSet:
    """Return the candidate set of `source`, and declare it on the current path of `scope`."""
    name = parse_name(source.candidates)
    if len(source.indexes) != 1:
        message = f"expected 1 index in `for`, found {len(source.indexes)}"
        raise_diagnostic(source.candidates, "search", message, 'write for: {axis: "range(rank)"}')
    ((index, over),) = source.indexes.items()
    check_limit(source.candidates, "the candidate", len(source.let), MAX_CANDIDATE_FIELDS, "fields")
    scope.reserve_record(name, "a set of candidates", source.candidates)
    if index == "found":
        raise_diagnostic(index, "set-twice", "a candidate already has the field `found`", "use a different name")
    marker = f"candidates {name} at {source.candidates.span!r}"
    candidate_set = CandidateSet(
        marker, _lower_domain(scope, over), {parse_name(index): Var("integer", f"{name}.{index}")}, {}, ()
    )
    local_names: dict[str, Expr] = dict(candidate_set.fields)
    with scope.enter_path(scope.path, local_names):
        for field, value in source.let.items():
            if field in local_names or field == "found":
                raise_diagnostic(
                    field, "set-twice", f"a candidate already has the field `{field}`", "use a different name"
                )
            if isinstance(value, BugfixFormulaSyntax):
                var, steps = lower_bugfix_formula(scope, f"{name}.{parse_name(field)}", value)
            else:
                formula = lower_formula(scope, value)
                var = Var(formula.expr.type, f"{name}.{parse_name(field)}")
                steps = [Let((var,), formula)]
            if var.type == "shape":
                raise_diagnostic(field, "type", f"the candidate field `{field}` cannot be a shape")
            local_names[field] = candidate_set.fields[str(field)] = var
            candidate_set.steps[var] = steps
        candidate_set.where = lower_cells(scope, source.where)
    scope.define_name(f"candidates {name}", "boolean", source.candidates)
    scope.define_name(marker, "boolean", source.candidates)
    return candidate_set


def _lower_domain(scope: Scope, source: ValueSyntax) -> tuple[Formula, ...]:
    """Return the start, stop and step of a `range` call, or the one shape formula to iterate over."""
    match parse_formula(source) if isinstance(source, ScalarNode) else None:
        case ast.Call(ast.Name("range"), args, []) if 1 <= len(args) <= 3 and isinstance(source, ScalarNode):
            start, step = make_scalar(source.span, "0"), make_scalar(source.span, "1")
            arguments = split_source(source, args)
            bounds = [start, *arguments, step] if len(args) == 1 else [*arguments, step][:3]
            return tuple(lower_formula(scope, bound, "integer") for bound in bounds)
    return (lower_formula(scope, source, "shape"),)


def initialize_search(scope: Scope, source: SearchSyntax, candidate_sets: dict[str, CandidateSet]) -> list[Step]:
    """Return the steps that set `found` to false and the other results of `source` to 0.

    These values remain if the search finds no candidate, or if its guard does not match.
    """
    if source.candidates in scope.poisoned_names:
        raise AlreadyReportedError
    if source.candidates not in candidate_sets:
        scope.raise_unknown_name("candidates", source.candidates, candidate_sets)
    results = _build_result_variables(source, candidate_sets[source.candidates])
    define_targets(scope, source.search, list(results.values()))
    zeros = [(var, make_zero(var.type)) for var in results.values()]
    return [
        Let(
            (var,),
            Formula(value, format_value(getattr(value, "value", 0)), source.search.span),
            origin=Origin.INITIALIZER,
        )
        for var, value in zeros
    ]


def _build_result_variables(source: SearchSyntax, candidates: CandidateSet) -> dict[str, Var]:
    types = {"found": TRUE.type} | {field: var.type for field, var in candidates.fields.items()}
    return {field: Var(field_type, f"{parse_name(source.search)}.{field}") for field, field_type in types.items()}


def lower_search(scope: Scope, source: SearchSyntax, candidates: CandidateSet) -> Search:
    """Return the IR of the search `source` over `candidates`."""
    search_name = source.search
    if not scope.is_always_set(candidates.marker):
        raise_diagnostic(
            source.candidates,
            "unset",
            f"`{source.candidates}` is declared only under a guard",
            "use the same guard here",
        )
    with scope.enter_path(scope.path, dict(candidates.fields)):
        filters = [Filter(cell, ends_search=False) for cell in candidates.where]
        filters += [Filter(cell, ends_search=True) for cell in lower_cells(scope, source.while_cells)]
        filters += [Filter(cell, ends_search=False) for cell in lower_cells(scope, source.where)]
    results = _build_result_variables(source, candidates)
    is_better = _build_is_better(source.pick, candidates, results, search_name)
    pending = dict(candidates.steps)
    body: list[Step] = []
    for candidate_filter in filters:
        body += [*_pop_field_steps([candidate_filter.cell.get_condition()], pending), candidate_filter]
    body += _pop_field_steps([is_better], pending)
    keep = _pop_field_steps(candidates.fields.values(), pending)
    keep += [
        Let((results[field],), make_variable_formula(var, search_name), origin=Origin.FIELD_COPY)
        for field, var in candidates.fields.items()
    ]
    keep.append(Let((results["found"],), Formula(TRUE, "true", search_name.span), origin=Origin.IMPLICIT))
    return Search(
        name=str(search_name),
        index=next(iter(candidates.fields.values())),
        over=candidates.over,
        body=tuple(body),
        is_better=is_better,
        keep=tuple(keep),
        first_only=source.pick == "first",
        results=tuple(results.values()),
        span=search_name.span,
        doc=normalize_doc(source.doc),
    )


def _build_is_better(
    pick: str | OrderSyntax, candidates: CandidateSet, results: dict[str, Var], search_name: ScalarNode
) -> Expr:
    """Return the condition under which the current candidate replaces the one in `results`."""
    if isinstance(pick, str):
        return TRUE
    field = pick.min or pick.max
    if field is None or (pick.min and pick.max):
        raise_diagnostic(search_name, "search", "`pick` requires exactly one of `min` and `max`")
    numeric_fields = [name for name, var in candidates.fields.items() if var.type in ("integer", "float")]
    if field not in numeric_fields:
        raise_unknown_name("numeric field", field, numeric_fields)
    if pick.ties == "last":
        op = Opcode.LESS_EQUAL if pick.min else Opcode.GREATER_EQUAL
    else:
        op = Opcode.LESS if pick.min else Opcode.GREATER
    return make_or(make_not(results["found"]), Op("boolean", op, (candidates.fields[field], results[field])))


def _pop_field_steps(expressions: Iterable[Expr], pending: dict[Var, list[Step]]) -> list[Step]:
    """Remove from `pending` and return the steps of the fields that `expressions` depend on.

    A field is computed as late as possible, so that an earlier filter can protect it from a zero divisor.
    """
    required_names = {var.name for var in list_variables(expressions)}
    for var in reversed(pending):
        if var.name in required_names:
            required_names |= collect_read_names(pending[var])
    return [step for var in list(pending) if var.name in required_names for step in pending.pop(var)]
