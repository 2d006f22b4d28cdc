"""Search for calls that have a plan under the old rules and are rejected under the new rules."""

from collections.abc import Iterable
from functools import partial
from itertools import chain

from ..analysis.search.hill_climb import CallSearch, Goal
from ..analysis.search.instrumentation import Trial
from ..analysis.search.native_policy import build_in_background, should_use_native
from ..analysis.search.targets import SearchTarget
from .examples import build_example, get_knob_values
from .model import Example
from .sides import Side
lazy from ..analysis.search.sweeping import RejectionSweep, SweepTarget

_CLIMB_TRIALS = 1_200
_SHRINK_TRIALS = 400
_MAX_EXAMPLES = 8


class RejectionSearch:
    """Finds one newly rejected call on a listed platform for each check. `search` explores the old side's pack."""

    def __init__(self, old: Side, new: Side, search: CallSearch) -> None:
        self.swept_call_count = 0
        self._old, self._new, self._search = old, new, search
        self._trials_by_check: dict[str, Trial] = {}

    def find_examples(self, targets: list[SearchTarget], effort: float) -> list[Example]:
        """Try the known paths, climb towards `targets`, and sweep the knobs. `effort` scales the call budgets."""
        search, sides, pack = self._search, (self._old, self._new), self._search.pack.name
        use_native = all(should_use_native(side.rules, pack, effort) for side in sides)
        with build_in_background(side.rules.get_configured_pack(pack) for side in sides if use_native):
            search.find_trial(
                Goal(targets, self._record_trial, listed_platforms_only=True), int(_CLIMB_TRIALS * effort)
            )
            self._record_trials(search.get_known_trials())
        baseline, target = (
            SweepTarget(
                side.rules, {name: side.rules.platforms[side.platform or name] for name in side.rules.platforms}
            )
            for side in sides
        )
        sweep = RejectionSweep(search, target, baseline=baseline, effort=effort)
        self._record_trials(map(search.run_trial, chain.from_iterable(sweep.find_rejected_calls().values())))
        self.swept_call_count = sweep.call_count
        ranked = sorted(self._trials_by_check.items(), key=lambda item: (item[1].get_complexity(), item[0]))
        return [self._build_example(check, trial) for check, trial in ranked[:_MAX_EXAMPLES]]

    def _get_new_rejection(self, trial: Trial) -> str | None:
        """Return the check that newly rejects the call of `trial`, or None."""
        if trial.candidate.platform_overrides or (trial.result.status != "ok" and not self._old.platform):
            return None
        case = trial.candidate.build_case()
        after = self._new.evaluate_case(case)
        if after.status != "rejected" or self._old.evaluate_case(case).status != "ok":
            return None
        return after.check

    def _is_rejected_by(self, check: str, trial: Trial) -> bool:
        return self._get_new_rejection(trial) == check

    def _record_trial(self, trial: Trial) -> bool:
        """Keep `trial` if it is the simplest for its check. Return False, so that a climb uses its whole budget."""
        if check := self._get_new_rejection(trial):
            self._trials_by_check[check] = min(self._trials_by_check.get(check, trial), trial, key=Trial.get_complexity)
        return False

    def _record_trials(self, trials: Iterable[Trial]) -> None:
        for trial in trials:
            self._record_trial(trial)

    def _build_example(self, check: str, trial: Trial) -> Example:
        call = self._search.shrink_trial(trial, partial(self._is_rejected_by, check), _SHRINK_TRIALS).candidate
        return build_example(self._old, self._new, self._search.pack.name, call.build_case(), get_knob_values(call))
