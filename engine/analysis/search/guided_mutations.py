"""Mutates a few facts of a valid call. Random mutations rarely produce a tensor with exactly one invalid property."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import islice

from ...core.ir.expressions import Const, Expr, Var
from ...core.ir.steps import Check, Let
from ...core.ir.traversal import iter_nodes, iter_steps, list_variables
from ...core.ir.types import DTYPE, FORMAT, Value
from .candidates import Candidate, Values
from .hill_climb import CallSearch
from .instrumentation import Trial

# The last value rounds to infinity in float32.
_BOUNDARY_FLOATS = (0.0, -1.0, 3.4e38, 1e39)
# The effective mutation can depend on the call, so the indirect dependencies of one call must not exhaust the budget.
_MAX_MUTATIONS_PER_CALL = 64


class GuidedMutator:
    """Mutates the facts that a check depends on, in the known calls of `search`."""

    def __init__(self, search: CallSearch) -> None:
        self._search, self._interface = search, search.pack.interface
        steps = list(iter_steps(search.pack.steps))
        self._checks = {step.node_id: step for step in steps if isinstance(step, Check)}
        self._formulas: dict[Var, list[Expr]] = defaultdict(list)
        for let in (step for step in steps if isinstance(step, Let)):
            for var in let.targets:
                self._formulas[var].append(let.formula.expr)

    def mutate_against_check(self, check: Check) -> Iterator[Trial]:
        """Yield trials of the calls that passed `check` and had a plan, each with a dependency of `check` mutated."""
        for trial in self._search.get_known_trials():
            if trial.result.status == "ok" and self._search.has_passed(trial, check) and self._search.is_valid(trial):
                yield from islice(
                    self._iter_mutants(trial.candidate, check, range(check.node_id)), _MAX_MUTATIONS_PER_CALL
                )

    def _iter_mutants(self, candidate: Candidate, check: Check, earlier_node_ids: range) -> Iterator[Trial]:
        """Yield the mutants of `candidate`. One that an earlier check rejects is mutated again, to pass that check."""
        factory = self._search.factory
        # An output that the call omits gets the dtype and shape that the rules infer.
        known_values: Values = candidate.facts | factory.rules.explain(candidate.build_case()).values()
        for fact in self._list_dependencies(cell.column.expr for cell in check.cells):
            for change in self._iter_changes(fact, known_values):
                if mutant := factory.create_candidate(
                    candidate.platform_name,
                    candidate.platform_overrides,
                    None,
                    factory.normalize_facts(candidate.facts | change),
                ):
                    yield (trial := self._search.run_trial(mutant))
                    if (
                        trial.stop_node_id in earlier_node_ids
                        and trial.stop_node_id in self._checks
                        and self._search.is_valid(trial)
                    ):
                        remaining_ids = range(trial.stop_node_id + 1, earlier_node_ids.stop)
                        yield from self._iter_mutants(mutant, self._checks[trial.stop_node_id], remaining_ids)

    def _list_dependencies(self, exprs: Iterable[Expr]) -> list[Var]:
        """Return the variables that `exprs` read directly or indirectly, nearest first."""
        names = list_variables(exprs)
        for name in names:
            names += [var for var in list_variables(self._formulas[name]) if var not in names]
        return names

    def _iter_changes(self, fact: Var, known_values: Values) -> Iterator[Values]:
        name = fact.record or fact.name
        if fact.name in self._interface.attrs and fact.type == "float":
            yield from ({name: value} for value in _BOUNDARY_FLOATS)
        if name not in self._interface.tensors:
            return
        given_key, dtype_key, shape_key = f"{name}.given", f"{name}.dtype", f"{name}.shape"
        shape = known_values[shape_key]
        tensor = {given_key: True, dtype_key: known_values[dtype_key], shape_key: shape}
        if fact.type == DTYPE or fact.type == FORMAT:
            enum_type = FORMAT if fact.name == f"{name}.format" else DTYPE
            yield from (tensor | {fact.name: value} for value in enum_type.values)
        elif fact.type == "shape":
            for new_shape in ([*shape[:-1], 1 + sum(shape[-1:])], [1, *shape], shape[1:]):
                yield tensor | {shape_key: new_shape}
        elif known_values[given_key]:
            yield {given_key: False}
        else:
            for dtype in self._list_checked_dtypes(dtype_key) or DTYPE.values[1:]:
                yield from (tensor | {dtype_key: dtype, shape_key: new_shape} for new_shape in (shape, [1], [0]))

    def _list_checked_dtypes(self, fact: str) -> list[Value]:
        """Return the dtypes that any check compares with the dtype variable `fact`."""
        cells = (
            cell for check in self._checks.values() for cell in check.cells if cell.column.expr == Var(DTYPE, fact)
        )
        nodes = (node for cell in cells for node in iter_nodes(cell.get_condition()))
        return list(dict.fromkeys(node.value for node in nodes if isinstance(node, Const)))
