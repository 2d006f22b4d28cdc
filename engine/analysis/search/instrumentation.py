"""Runs a call with the minimal tracing that a search needs: the branches taken, and the step that rejects it."""

import sys
from collections.abc import Iterable, Mapping, Sequence
from math import inf
from typing import Any

from msgspec import Struct

from ...core.backends.python.functions import compile_instrumented_pack
from ...core.backends.python.statements import Instrumentation
from ...core.backends.python.trace import Trace
from ...core.ir.rejection import Rejection
from ...core.ir.result import Result
from ...core.ir.steps import Group, Row, Search, Step, Table, conjoin_cells
from ...core.runtime.configured_pack import ConfiguredPack
from .candidates import Candidate
from .distance import DistanceCompiler, DistanceFunction, FailedComparison
from .targets import SearchTarget, find_row_targets

# The cost of each unsatisfied guard around the target. It exceeds the distance of any single condition.
_GUARD_COST = 10_000.0
# The `stop_node_id` of a trial that gets a plan: greater than every node id.
_END_OF_PROGRAM = sys.maxsize

# The enclosing step of a step and, if that is a table, the enclosing row.
_Parent = tuple[Group | Table | Search, Row | None]


class Trial(Struct, gc=False):
    """One evaluation of `candidate`. `result.faults` is empty; `read_flags` has the flags that can affect the result.

    `branch_ids` has the node ids of the selected rows and the entered groups, and `stop_node_id` that of the rejecting
    step. `overlapping_rows` has the indices of the matching rows after an `overlap` rejection. `distance` is 0 if the
    search target is satisfied.
    """

    candidate: Candidate
    result: Result
    read_flags: int
    branch_ids: frozenset[int]
    stop_node_id: int
    overlapping_rows: Sequence[int]
    distance: float
    failed_comparisons: Sequence[FailedComparison]
    rejection: Rejection | None

    def get_complexity(self) -> int:
        """Return 0 for a call built from knobs on a listed platform. Raw facts add 1, and platform overrides add 2."""
        return (1 if self.candidate.knobs is None else 0) + (2 if self.candidate.platform_overrides else 0)


# Maps the node id of a step to the cost of stopping there, and to the distance function of its condition.
Objective = Mapping[int, tuple[float, DistanceFunction]]


class InstrumentedProgram:
    """A pack compiled to Python with the instrumentation that produces a `Trial`."""

    def __init__(self, configured_pack: ConfiguredPack) -> None:
        self._parents: dict[int, _Parent] = {}
        self._row_targets: dict[int, SearchTarget] = {}
        self._record_parents(configured_pack.pack.steps, None)
        instrumentation = Instrumentation(
            # `hits` is the variable in which a `unique` table collects its matching rows.
            parameters="objective, measure_distance, mark, exit_state, step_index=0, hits=()",
            on_step=lambda step: (
                f"if (step_index := {step.node_id}) in objective: measure_distance(step_index, locals())"
            ),
            on_branch=lambda branch: f"mark({branch.node_id})",
            on_exit="exit_state += step_index, hits",
        )
        self._run_pack, emitter = compile_instrumented_pack(
            configured_pack.pack, configured_pack.params, instrumentation
        )
        self._distance_compiler = DistanceCompiler(configured_pack.pack.steps, emitter, self._run_pack.__globals__)
        self._trace = Trace()
        self._objective: Objective = {}
        self._distance = inf
        self._failed_comparisons: Sequence[FailedComparison] = ()

    def _record_parents(self, steps: Iterable[Step], parent: _Parent | None) -> None:
        for step in steps:
            if parent:
                self._parents.setdefault(step.node_id, parent)
            if isinstance(step, Group):
                self._record_parents(step.steps, (step, None))
                self._record_parents(step.otherwise, parent)
            elif isinstance(step, Search):
                self._record_parents((*step.body, *step.keep), (step, None))
            elif isinstance(step, Table):
                for row in step.rows:
                    self._record_parents(row.then, (step, row))

    def find_enclosing_guards(self, step: Step) -> list[tuple[int, SearchTarget]]:
        """Return the node id and the target of each guard and row around `step`, innermost first."""
        guards = []
        while step.node_id in self._parents:
            step, row = self._parents[step.node_id]
            if isinstance(step, Table) and row:
                if row.node_id not in self._row_targets:
                    row_ids = (sibling.node_id for sibling in step.rows)
                    self._row_targets.update(zip(row_ids, find_row_targets(step), strict=True))
                guards.append((row.node_id, self._row_targets[row.node_id]))
            elif isinstance(step, Group):
                guards.append((step.node_id, SearchTarget(step, conjoin_cells(step.cells))))
        return guards

    def build_objective(self, target: SearchTarget) -> Objective:
        """Return the objective that leads a search through the enclosing guards to `target`."""
        targets = [target, *(guard for _, guard in self.find_enclosing_guards(target.step))]
        return {
            step.node_id: (_GUARD_COST * level, self._distance_compiler.compile_distance(condition))
            for level, (step, condition) in enumerate(targets)
        }

    def run_candidate(self, candidate: Candidate, enabled_flags: int, objective: Objective) -> Trial:
        """Evaluate `candidate` under `enabled_flags`, and return the trial with its distance from `objective`."""
        self._objective, self._distance, self._failed_comparisons = objective, inf, ()
        branch_ids: set[int] = set()
        exit_state: list[Any] = []
        result, read_flags = self._run_pack(
            candidate.facts,
            candidate.platform,
            enabled_flags,
            self._trace,
            objective,
            self._update_distance,
            branch_ids.add,
            exit_state,
        )
        stop_node_id, hits = exit_state
        if result.check is None:
            stop_node_id = _END_OF_PROGRAM
        overlapping_rows = hits if result.check == "overlap" else ()
        rejection = self._trace.rejection if result.check else None
        return Trial(
            candidate,
            result,
            read_flags,
            frozenset(branch_ids),
            stop_node_id,
            overlapping_rows,
            self._distance,
            self._failed_comparisons,
            rejection,
        )

    def _update_distance(self, node_id: int, variables: dict[str, Any]) -> None:
        cost, measure_distance = self._objective[node_id]
        distance, failed_comparisons = measure_distance(variables)
        if cost + distance < self._distance:
            self._distance, self._failed_comparisons = cost + distance, failed_comparisons
