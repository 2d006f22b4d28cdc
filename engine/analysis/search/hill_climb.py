"""Searches for a goal by hill climbing, starting from the nearest known calls."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from itertools import count, islice
from math import inf
from random import Random
from typing import NamedTuple

from ...core.errors import TileRulesError
from ...core.ir.steps import NO_WAIVERS, Row, Step
from ...core.runtime.rules import Rules
from .candidates import Candidate, CandidateFactory
from .instrumentation import InstrumentedProgram, Objective, Trial
from .mutations import Mutator
from .shrink import Shrinker
from .targets import SearchTarget

Predicate = Callable[[Trial], bool]

_MAX_STALLED_TRIALS = 300
_START_COUNT = 32


class Goal(NamedTuple):
    """A trial that satisfies `predicate` or, without a predicate, one of `targets`. Earlier targets get more trials.

    `listed_platforms_only` restricts the search to the platforms in `platforms.yaml`. `unrestricted` allows raw facts
    and synthetic platforms from the start, instead of after a climb without them.
    """

    targets: Sequence[SearchTarget] = ()
    predicate: Predicate | None = None
    listed_platforms_only: bool = False
    unrestricted: bool = False


class CallSearch:
    """Searches the calls of one pack. It stores one trial for each path, so later searches start nearer to their goals.

    If `invariants` is true, a disabled bugfix does not waive an invariant. `trial_count` counts all evaluations.
    """

    def __init__(self, rules: Rules, op: str, *, seed: int = 0, invariants: bool = False) -> None:
        configured_pack = rules.get_configured_pack(op)
        self.pack = configured_pack.pack
        self.factory = CandidateFactory(rules, self.pack)
        self.trial_count = 0
        self._enabled_flags = configured_pack.enabled_flags | invariants << NO_WAIVERS.bit
        self._program = InstrumentedProgram(configured_pack)
        self._random = Random(seed)
        self._mutator = Mutator(configured_pack, self.factory, self._random)
        self.space = self._mutator.space
        self._trials_by_path: dict[Hashable, Trial] = {}
        # An event is the node id of a branch that was taken, or the bitwise complement of a `stop_node_id`.
        self._trials_by_event: dict[int, list[Trial]] = defaultdict(list)
        self._events: list[int] = []
        self.seeds = [candidate for candidate in self.factory.iter_seeds() if candidate]
        for candidate in self.seeds:
            self.run_trial(candidate)

    def run_trial(self, candidate: Candidate, objective: Objective | None = None) -> Trial:
        """Evaluate `candidate` against `objective`, and return the trial. Store it if its path is new."""
        self.trial_count += 1
        trial = self._program.run_candidate(candidate, self._enabled_flags, objective or {})
        path = (
            trial.branch_ids,
            trial.stop_node_id,
            trial.result.check,
            trial.read_flags,
            *trial.overlapping_rows,
            trial.get_complexity(),
        )
        if path not in self._trials_by_path:
            self._trials_by_path[path] = trial
            for event in (*trial.branch_ids, ~trial.stop_node_id):
                if not self._trials_by_event[event]:
                    self._events.append(event)
                self._trials_by_event[event].append(trial)
        return trial

    def run_with_flags(self, candidate: Candidate, enabled_flags: int) -> Trial:
        """Evaluate `candidate` under `enabled_flags`, and return the trial without storing it."""
        self.trial_count += 1
        return self._program.run_candidate(candidate, enabled_flags, {})

    def has_passed(self, trial: Trial, step: Step) -> bool:
        """Return whether `trial` executed `step` without a rejection."""
        return trial.stop_node_id > step.node_id and all(
            branch_id in trial.branch_ids for branch_id, _ in self._program.find_enclosing_guards(step)
        )

    def is_selected(self, trial: Trial, row: Row) -> bool:
        """Return whether `trial` selected `row`."""
        return row.node_id in trial.branch_ids

    def has_stopped(self, trial: Trial, step: Step) -> bool:
        """Return whether `step` rejected the call of `trial`."""
        return trial.stop_node_id == step.node_id

    def get_known_trials(self, node: Step | Row | None = None) -> list[Trial]:
        """Return the stored trials, simplest first: all, or those that select the row or stop at the step `node`."""
        if node is None:
            return sorted(self._trials_by_path.values(), key=Trial.get_complexity)
        node_id = node.node_id
        return sorted(self._trials_by_event[node_id if isinstance(node, Row) else ~node_id], key=Trial.get_complexity)

    def explore_paths(self, max_trials: int) -> None:
        """Run `max_trials` random mutations to find new paths. Calls on rare branches are mutated most often."""
        for _ in islice(self._iter_random_walk(synthetic_platforms=True), max_trials):
            pass

    def find_trial(self, goal: Goal, max_trials: int = 2_000) -> Trial | None:
        """Return a trial with a valid case that satisfies `goal`, or None if `max_trials` trials find none."""
        predicate = goal.predicate or (lambda trial: trial.distance == 0)
        for trial in islice(self._iter_trials(goal, min(_MAX_STALLED_TRIALS, max(max_trials // 6, 30))), max_trials):
            if (
                trial
                and not (goal.listed_platforms_only and trial.candidate.platform_overrides)
                and predicate(trial)
                and self.is_valid(trial)
            ):
                return trial
        return None

    def shrink_trial(self, trial: Trial, predicate: Predicate, max_trials: int = 1_000) -> Trial:
        """Return the simplest variant of `trial` that satisfies `predicate`, as found within `max_trials` trials."""

        def is_accepted(candidate: Candidate) -> bool:
            smaller_trial = self.run_trial(candidate)
            return predicate(smaller_trial) and self.is_valid(smaller_trial)

        shrinker = Shrinker(trial.candidate, self.factory, self.space, is_accepted, max_trials)
        return self.run_trial(shrinker.find_minimal_candidate())

    def is_valid(self, trial: Trial) -> bool:
        """Return whether `trial` has a valid case. Knobs can build an invalid one, such as a size above 64 bits."""
        try:
            self.factory.rules.convert_case(trial.candidate.build_case(), None)
        except TileRulesError:
            return False
        return True

    def _iter_random_walk(self, *, synthetic_platforms: bool) -> Iterator[Trial | None]:
        pick_item = self._mutator.pick_item
        while True:
            known_trials = self._trials_by_event[pick_item(self._events)]
            start = min(
                pick_item(known_trials), pick_item(known_trials), pick_item(known_trials), key=Trial.get_complexity
            )
            candidate = self._mutator.mutate_candidate(
                start.candidate, (), raw=self._random.random() < 0.1, synthetic_platforms=synthetic_platforms
            )
            yield self.run_trial(candidate) if candidate else None

    def _iter_trials(self, goal: Goal, max_stalled_trials: int) -> Iterator[Trial | None]:
        if not goal.targets:
            yield from self.get_known_trials()
            yield from self._iter_random_walk(synthetic_platforms=not goal.listed_platforms_only)
        objectives: dict[int, Objective] = {}
        climb_counts: dict[int, int] = defaultdict(int)
        for round_index in count():
            # Even rounds iterate over all targets, and odd rounds pick one of the first targets.
            index = round_index // 2 if round_index % 2 == 0 else self._random.randrange(round_index // 8 + 2)
            index %= len(goal.targets)
            if index not in objectives:
                objectives[index] = self._program.build_objective(goal.targets[index])
            attempt = self._random.choice((1, 2, 2, 3, 4)) if goal.unrestricted else climb_counts[index]
            yield from self._climb_to_target(goal, goal.targets[index], objectives[index], attempt, max_stalled_trials)
            climb_counts[index] += 1

    def _climb_to_target(
        self, goal: Goal, target: SearchTarget, objective: Objective, attempt: int, max_stalled_trials: int
    ) -> Iterator[Trial | None]:
        # A call built from knobs on a listed platform is the most useful, so the first attempt tries only those.
        raw = attempt % 4 == 2
        synthetic_platforms = attempt % 2 == 1 and not goal.listed_platforms_only
        starts = []
        start_count = _START_COUNT if attempt == 0 else _START_COUNT // 4
        for candidate in self._select_starts(target.step, goal.listed_platforms_only, start_count):
            starts.append(self.run_trial(candidate, objective))
            yield starts[-1]
        best = min(starts, key=lambda start: (start.distance + 4 * start.get_complexity(), start.get_complexity()))
        stalled_count = 0
        while stalled_count < max_stalled_trials:
            mutant = self._mutator.mutate_candidate(
                best.candidate, best.failed_comparisons, raw=raw, synthetic_platforms=synthetic_platforms
            )
            trial = self.run_trial(mutant, objective) if mutant else None
            yield trial
            # A negligible improvement counts as a stall, or a climb that cannot succeed would never end.
            stalled_count = 0 if trial and trial.distance < best.distance - 0.01 else stalled_count + 1
            if (
                trial
                and trial.distance <= best.distance
                and (trial.distance < inf or trial.stop_node_id >= best.stop_node_id)
            ):
                best = trial

    def _select_starts(self, step: Step, listed_platforms_only: bool, start_count: int) -> list[Candidate]:
        """Return up to `start_count` known calls that enter the innermost guard of `step` that any call enters."""
        guards = self._program.find_enclosing_guards(step)
        trials_by_guard = [self._trials_by_event[branch_id] for branch_id, _ in guards]
        for trials in (*trials_by_guard, list(self._trials_by_path.values())):
            sample = self._random.sample(trials, min(len(trials), 8 * start_count))
            usable = [trial for trial in sample if not (listed_platforms_only and trial.candidate.platform_overrides)]
            if usable:
                usable.sort(key=lambda trial: (trial.stop_node_id < step.node_id, trial.candidate.knobs is None))
                # A quarter of the starts comes from the end of the ranking.
                tail_count = start_count // 4
                head_count = start_count - tail_count
                selected = usable[:head_count] + usable[head_count:][::-1][:tail_count]
                return [trial.candidate for trial in selected]
        return self.seeds[:1]
