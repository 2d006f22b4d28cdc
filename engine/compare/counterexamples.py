"""Search for counterexamples: calls whose result an edit changes."""

from collections.abc import Callable, Iterable, Iterator
from functools import cached_property, partial
from itertools import chain, islice, starmap, takewhile, zip_longest

from ..analysis.search.guided_mutations import GuidedMutator
from ..analysis.search.hill_climb import CallSearch, Goal
from ..analysis.search.instrumentation import Trial
from ..analysis.search.propagation import find_propagation_targets
from ..analysis.search.targets import (
    SearchTarget,
    find_boundary_targets,
    find_bugfix_targets,
    find_dependent_targets,
    find_row_targets,
)
from ..core.ir.expressions import Expr, ParamRef, Var, make_and, make_not, make_or
from ..core.ir.pack import Pack
from ..core.ir.platform import PLATFORM_FIELD_LIMITS
from ..core.ir.result import Outcome
from ..core.ir.steps import Check, Let, Table, conjoin_cells
from ..core.ir.traversal import (
    iter_expressions,
    iter_nodes,
    iter_steps,
)
from .attribution import ChangedCall
from .declarations import Declaration
from .examples import build_example, get_knob_values
from .model import EditAction, EditKind, Example
from .rejections import RejectionSearch
from .sides import Side
from .statistics import is_newly_rejected
from .structural_diff import Change

# All budgets count calls, so that reports are deterministic.
_EXPLORATION_TRIALS = 1_500
_INITIAL_TRIALS = 1_200
_CLIMB_TRIALS = 24_000
_MUTATION_TRIALS = 4_000
_SIMPLIFICATION_TRIALS = 1_500
_SHRINK_TRIALS = 600
_MAX_EXAMPLES = 3
_MAX_TARGETS_PER_EDIT = 32
_MAX_TARGET_ROWS = 200

# The outcomes of a call on the old and the new side.
OutcomePair = tuple[Outcome, Outcome]


class CounterexampleSearch:
    """The search for one pack. It runs on both sides, because the old and new rules have different boundaries."""

    def __init__(self, old: Side, new: Side, pack: str) -> None:
        self._sides = old, new
        self._pack = pack
        self._swept_call_count = 0
        self._searches: dict[Side, CallSearch] = {}
        self._changed_calls: dict[int, ChangedCall | None] = {}

    @property
    def trial_count(self) -> int:
        """Return the number of calls evaluated so far."""
        return self._swept_call_count + sum(search.trial_count for search in self._searches.values())

    @cached_property
    def vendor_search(self) -> CounterexampleSearch:
        """Return this search with every bugfix disabled. Some edits change only the vendor's behaviour."""
        return CounterexampleSearch(self._sides[0].vendor_side, self._sides[1].vendor_side, self._pack)

    def find_examples(self, change: Change, effort: float, *, is_only_edit: bool) -> list[Example]:
        """Return a minimal example for each pair of outcomes found for `change`.

        Unless `is_only_edit`, the traces of an example must diverge at the edit. `effort` scales the call budgets.
        """
        best_trials: dict[OutcomePair, tuple[Side, Trial]] = {}

        def classify_change(changed_call: ChangedCall | None) -> OutcomePair | None:
            if changed_call and (is_only_edit or changed_call.involves_edit(change)):
                return changed_call.before.get_outcome(), changed_call.after.get_outcome()
            return None

        def record_trial(
            side: Side, is_done: Callable[[], bool], trial: Trial, known_change: ChangedCall | None = None
        ) -> bool:
            outcomes = classify_change(known_change or self._compare_trial(side, trial))
            is_better = outcomes and (
                outcomes not in best_trials or trial.get_complexity() < best_trials[outcomes][1].get_complexity()
            )
            if outcomes and is_better and self._get_search(side).is_valid(trial):
                best_trials[outcomes] = side, trial
            return is_done()

        def run_search_phase(
            trial_budget: int, is_done: Callable[[], bool], *, listed_platforms_only: bool = False, deep: bool = False
        ) -> None:
            for side, declaration in sides:
                search, accepts = self._get_search(side), partial(record_trial, side, is_done)
                if is_done() or any(starmap(accepts, self._iter_known_changes(side))) or not effort:
                    continue
                targets = list(_iter_targets(search.pack, change, declaration))
                if deep:
                    mutations = (
                        GuidedMutator(search).mutate_against_check(declaration.step)
                        if declaration and isinstance(declaration.step, Check)
                        else ()
                    )
                    if any(map(accepts, islice(mutations, int(_MUTATION_TRIALS * effort)))):
                        continue
                    names = (
                        [change.edit.name] if change.edit.kind == EditKind.PARAM else _list_assigned_names(declaration)
                    )
                    targets = _interleave_targets(find_propagation_targets(search.pack, names), targets)
                search.find_trial(
                    Goal(targets, accepts, listed_platforms_only, deep), int(trial_budget * effort) // len(sides)
                )

        def has_simple_example() -> bool:
            return any(not trial.get_complexity() for _, trial in best_trials.values())

        sides = [
            pair for pair in zip(self._sides, (change.old, change.new), strict=True) if pair[0].has_pack(self._pack)
        ]
        run_search_phase(_INITIAL_TRIALS, lambda: bool(best_trials) and not effort)
        run_search_phase(_CLIMB_TRIALS // 6, lambda: bool(best_trials))
        run_search_phase(_CLIMB_TRIALS, lambda: bool(best_trials), deep=True)
        if best_trials and effort:
            run_search_phase(_SIMPLIFICATION_TRIALS, has_simple_example, listed_platforms_only=True)
        # Prefer calls built from knobs on a listed platform, and among those a change of template.
        ranked = sorted(
            best_trials,
            key=lambda outcomes: (
                best_trials[outcomes][1].get_complexity(),
                not outcomes[1].is_plan,
                not outcomes[0].is_plan,
                outcomes[0] == outcomes[1],
                *map(Outcome.format_label, outcomes),
            ),
        )
        simple_outcomes = [outcomes for outcomes in ranked if not best_trials[outcomes][1].get_complexity()]
        rejected_outcomes = [
            outcomes
            for outcomes in ranked
            if is_newly_rejected(*outcomes) and not best_trials[outcomes][1].candidate.platform_overrides
        ]
        examples = []
        for outcomes in dict.fromkeys([*(simple_outcomes or ranked[:1])[:_MAX_EXAMPLES], *rejected_outcomes[:1]]):
            side, trial = best_trials[outcomes]

            def has_same_outcomes(smaller_trial: Trial, side: Side = side, outcomes: OutcomePair = outcomes) -> bool:
                return classify_change(self._compare_trial(side, smaller_trial)) == outcomes

            call = (
                self._get_search(side).shrink_trial(trial, has_same_outcomes, _SHRINK_TRIALS if effort else 0).candidate
            )
            examples.append(build_example(*self._sides, self._pack, call.build_case(), get_knob_values(call)))
        return examples

    def find_rejections(self, changes: list[Change], effort: float) -> list[Example]:
        """Return a newly rejected call for each check that is found to reject one. Both sides must have the pack."""
        search = self._get_search(self._sides[0])
        targets_by_change = [
            islice(_iter_targets(search.pack, change, change.old), _MAX_TARGETS_PER_EDIT) for change in changes
        ]
        rejections = RejectionSearch(*self._sides, search)
        examples = rejections.find_examples(_interleave_targets(*targets_by_change), effort)
        self._swept_call_count += rejections.swept_call_count
        return examples

    def _get_search(self, side: Side) -> CallSearch:
        if side not in self._searches:
            self._searches[side] = CallSearch(side.rules, self._pack)
            self._searches[side].explore_paths(_EXPLORATION_TRIALS)
        return self._searches[side]

    def _compare_trial(self, side: Side, trial: Trial) -> ChangedCall | None:
        old, new = self._sides
        if trial.candidate.platform_overrides and new.platform:
            return None
        case = trial.candidate.build_case()
        before, after = (
            trial.result
            if evaluated_side is side and not evaluated_side.platform
            else evaluated_side.evaluate_case(case)
            for evaluated_side in (old, new)
        )
        is_changed = before.get_comparison_key() != after.get_comparison_key()
        return ChangedCall(old, new, self._pack, trial.candidate, before, after) if is_changed else None

    def _iter_known_changes(self, side: Side) -> Iterator[tuple[Trial, ChangedCall]]:
        """Yield the changed calls among the known trials of `side`. Results are cached, since every edit needs them."""
        for trial in self._get_search(side).get_known_trials():
            if id(trial) not in self._changed_calls:
                self._changed_calls[id(trial)] = self._compare_trial(side, trial)
            if changed_call := self._changed_calls[id(trial)]:
                yield trial, changed_call


def _iter_targets(pack: Pack, change: Change, declaration: Declaration | None) -> Iterator[SearchTarget]:
    """Yield the search targets for `declaration`, most promising first. With none, the search is a random walk."""
    edit = change.edit
    if edit.kind == EditKind.PARAM:
        yield from find_dependent_targets(pack, [edit.name])
    elif edit.kind == EditKind.BUGFIX and edit.name in pack.bugfixes:
        yield from find_bugfix_targets(pack, edit.name)
    elif edit.kind in (EditKind.PLATFORM, EditKind.TARGET):
        yield from find_dependent_targets(
            pack, [f"platform.{part.name}" for part in edit.parts if part.name in PLATFORM_FIELD_LIMITS]
        )
    elif declaration and (step := declaration.step):
        counterpart = change.new if declaration is change.old else change.old
        condition, other_condition = declaration.condition, counterpart and counterpart.condition
        if condition and other_condition and condition != other_condition and _can_read(pack, other_condition):
            yield SearchTarget(
                step,
                make_or(make_and(condition, make_not(other_condition)), make_and(make_not(condition), other_condition)),
            )
        if isinstance(step, Table) and len(step.rows) <= _MAX_TARGET_ROWS:
            row_targets = find_row_targets(step)
            edited_row_targets = [
                target for row, target in zip(step.rows, row_targets, strict=True) if row is declaration.row
            ]
            overlap_targets = [
                SearchTarget(step, make_and(condition, row.build_condition()))
                for row in step.rows
                if condition and row is not declaration.row
            ]
            yield from edited_row_targets
            if edit.action == EditAction.MOVED:
                yield from overlap_targets
            if not edited_row_targets:
                yield from row_targets
        elif condition:
            yield SearchTarget(step, make_not(condition) if isinstance(step, Check) else condition)
        if isinstance(step, Check):
            yield from (SearchTarget(step, make_not(cell.get_condition())) for cell in step.cells[1:])
            # The search may need intermediate calls that fail one of the two preceding checks.
            earlier_checks = [
                earlier
                for earlier in takewhile(lambda earlier: earlier is not step, iter_steps(pack.steps))
                if isinstance(earlier, Check)
            ]
            failure_condition = make_not(conjoin_cells(step.cells))
            yield from (
                SearchTarget(check, make_and(conjoin_cells(check.cells), failure_condition))
                for check in earlier_checks[:-3:-1]
            )
        boundary_targets = (
            [] if isinstance(step, Table) and len(step.rows) > _MAX_TARGET_ROWS else find_boundary_targets(step)
        )
        yield from _interleave_targets(
            boundary_targets or [SearchTarget(step)], find_dependent_targets(pack, _list_assigned_names(declaration))
        )


def _interleave_targets(*sequences: Iterable[SearchTarget]) -> list[SearchTarget]:
    return list(filter(None, chain.from_iterable(zip_longest(*sequences))))


def _list_assigned_names(declaration: Declaration | None) -> list[str]:
    if not (declaration and declaration.step):
        return []
    steps = declaration.row.then if declaration.row else iter_steps([declaration.step])
    return [var.name for step in steps if isinstance(step, Let) for var in step.targets]


def _can_read(pack: Pack, expr: Expr) -> bool:
    """Return whether `pack` defines every variable and param in `expr`, a condition from the other side."""
    pack_nodes = set(iter_nodes(*iter_expressions(pack.steps)))
    return all(node in pack_nodes for node in iter_nodes(expr) if isinstance(node, Var | ParamRef))
