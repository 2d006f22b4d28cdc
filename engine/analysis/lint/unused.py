"""Finds the params and names that no step reads."""

from collections.abc import Iterator

from ...core.frontend.source import PackSource
from ...core.frontend.syntax import CandidatesSyntax, GroupSyntax, LetSyntax, SearchSyntax, TableSyntax
from ...core.frontend.yaml_tree import ScalarNode
from ...core.ir.pack import Pack
from ...core.ir.steps import Origin, Search
from ...core.ir.traversal import collect_expressions, collect_names, iter_expressions, iter_steps, list_variables
from .findings import Finding, make_finding
from .syntax_nodes import iter_syntax_nodes


def find_unused_params(source: PackSource, pack: Pack) -> Iterator[Finding]:
    """Yield an `unused-param` finding for each param in `source` that `pack` does not read."""
    read_names = collect_names(iter_expressions((*pack.steps, *pack.measures.steps)))
    for stage in source.stages.values():
        yield from (
            _build_finding(pack, "unused-param", "param", name) for name in stage.params if name not in read_names
        )


def find_unused_names(source: PackSource, pack: Pack) -> Iterator[Finding]:
    """Yield an `unused-name` finding for each name, candidate set and candidate field that `pack` does not read."""
    read_names, read_fields = _collect_reads(pack)
    nodes = list(iter_syntax_nodes([source.stages, source.measures]))
    searched_sets = {node.candidates for node in nodes if isinstance(node, SearchSyntax)}
    for node in nodes:
        if not isinstance(node, CandidatesSyntax):
            kind, unused_names = "name", [name for name in _list_defined_names(node) if name not in read_names]
        elif node.candidates in searched_sets:
            kind, unused_names = "field", [name for name in node.let if name not in read_fields]
        else:
            kind, unused_names = "candidate set", [node.candidates]
        yield from (_build_finding(pack, "unused-name", kind, name) for name in unused_names)


def _build_finding(pack: Pack, code: str, kind: str, name: ScalarNode) -> Finding:
    return make_finding(pack.name, code, "proved", name.span, str(name), f"the {kind} `{name}` is never read")


def _list_defined_names(node: object) -> list[ScalarNode]:
    match node:
        case GroupSyntax():
            return list(node.otherwise)
        case LetSyntax():
            return list(node.let)
        case SearchSyntax():
            return [node.search]
        case TableSyntax(hit="any"):
            return [node.table]
        case TableSyntax():
            return [name for name in node.rows[0].then if name not in node.refines]
    return []


def _collect_reads(pack: Pack) -> tuple[set[str], set[str]]:
    """Return the names and records that `pack` reads, and the fields. Reads by synthetic steps do not count."""
    names = {var.name for var in pack.get_plan_variables()}
    fields = set()
    for step in iter_steps((*pack.steps, *pack.measures.steps)):
        if step.origin is Origin.BUGFIX_SELECTOR:
            continue
        for var in list_variables(collect_expressions(step)):
            # A search compares each candidate with its own result so far.
            if not (isinstance(step, Search) and var in step.results):
                names.add(var.record or var.name)
                if step.origin is not Origin.FIELD_COPY:
                    fields.add(var.field)
    return names, fields
