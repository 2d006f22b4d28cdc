"""Decides the proof obligations of one pack: by known calls, then by a proof, then by hill climbing and a sweep."""

from collections.abc import Iterator
from functools import partial
from itertools import chain, pairwise
from typing import Any

from msgspec.structs import replace

from ...core.errors import InputError
from ...core.ir.platform import PLATFORM_FIELD_LIMITS
from ...core.ir.steps import NO_WAIVERS, Table
from ...core.runtime.rules import Rules
from ..commands import format_candidate_command
from ..search.hill_climb import CallSearch, Goal
from ..search.instrumentation import Trial
from ..search.native_policy import should_use_native
from ..search.sweeping import RejectionSweep, SweepTarget
from ..search.targets import find_bugfix_targets
from ..smt.prover import Prover, SolverResult
from ..smt.symbolic_execution import SymbolicExecutor
from ..smt.terms import Term
from .dead_rows import build_dead_row_findings
from .findings import CheckStatistics, Finding
from .obligations import ProofObligation, collect_obligations
from .witnesses import is_witness

_EXPLORATION_TRIALS = 2_000
_MAX_CLIMB_TRIALS = 12_000
_MAX_CLIMB_TRIALS_PER_GOAL = 1_500
_MAX_SHRINK_TRIALS = 4_000
_MAX_SHRINK_TRIALS_PER_FINDING = 400
_SOLVER_BATCH_SIZE = 40


class PackAnalysis:
    """The analysis of the pack `op`. `effort` scales the number of evaluated calls."""

    def __init__(self, rules: Rules, op: str, effort: float = 1) -> None:
        self.statistics = CheckStatistics()
        self._obligations: list[ProofObligation] = []
        self._pending: list[ProofObligation] = []
        self._dead_row_findings: list[Finding] = []
        self._rules = rules
        self._effort = effort
        self._configured_pack = configured_pack = rules.get_configured_pack(op)
        self._pack = configured_pack.pack
        self._search = CallSearch(rules, op, invariants=True)
        platform_name = self._search.factory.default_platform_name
        if not self._pack.supports_arch(arch := rules.platforms[platform_name].arch):
            # Every call would be rejected at the first step, so each proof would hold vacuously.
            raise InputError(
                f"the default platform of `{self._pack.name}` is {platform_name}, whose arch {arch} is not in `archs`",
                hint="list a SoC of a declared arch in platforms.yaml, and name it as `platform` in knobs.yaml",
            )
        self._executor = SymbolicExecutor(self._pack, configured_pack.params)
        self._is_listed_platform = self._executor.encode_platforms(
            rules.platforms[platform_name] for platform_name in self._search.factory.platform_names
        )
        self._prover = Prover(self._executor, self._is_listed_platform)
        self._remaining_shrink_trials = _MAX_SHRINK_TRIALS * effort
        self._all_flags = sum(1 << bugfix.flag.bit for bugfix in self._pack.bugfixes.values()) | 1 << NO_WAIVERS.bit
        # A row is not dead if it is selected only with the bugfixes enabled, or only with them disabled.
        opposite_flags = 0 if all(configured_pack.bugfixes.values()) else self._all_flags
        self._opposite_mode_trials = [
            self._search.run_with_flags(candidate, opposite_flags) for candidate in self._search.seeds
        ]

    def prove_and_climb(self) -> None:
        """Run the stages that need no native code. `collect_findings` completes the analysis."""
        search, obligations_by_step = self._search, collect_obligations(self._pack)
        search.explore_paths(int(_EXPLORATION_TRIALS * self._effort))
        pending: list[ProofObligation] = []
        for obligations in obligations_by_step:
            # A `gap` obligation involves all rows of its table, and would slow down the rest of a batch.
            gap_count = sum(obligation.code == "gap" for obligation in obligations[:1])
            for start, end in pairwise([0, *range(gap_count, len(obligations), _SOLVER_BATCH_SIZE), len(obligations)]):
                dead_row_findings, undecided = self._prove_obligations(
                    [obligation for obligation in obligations[start:end] if not self._find_witness(obligation)]
                )
                self._dead_row_findings += dead_row_findings
                pending += undecided
        pending = [obligation for obligation in pending if not self._find_witness(obligation)]
        is_native = should_use_native(self._rules, self._pack.name, self._effort)
        for obligation in pending:
            if not self._find_witness(obligation):
                max_trials = min(_MAX_CLIMB_TRIALS // len(pending), _MAX_CLIMB_TRIALS_PER_GOAL)
                if is_native and obligation.code == "broken-invariant":
                    # The native sweep covers the knobs on listed SoCs far better than a climb does.
                    max_trials //= 3
                search.find_trial(self._build_goal(obligation), int(max_trials * self._effort))
        self._obligations = [obligation for obligations in obligations_by_step for obligation in obligations]
        self._pending = pending

    def _sweep_knobs(self) -> None:
        """Sweep for the rejections that would decide a pending obligation, and add those calls to the search."""
        checks = {
            obligation.check for obligation in self._pending if obligation.check and not self._find_witness(obligation)
        }
        if checks:
            target = SweepTarget(self._rules, self._rules.platforms)
            sweep = RejectionSweep(self._search, target, checks=checks, effort=self._effort)
            for candidate in chain.from_iterable(sweep.find_rejected_calls().values()):
                self._search.run_trial(candidate)
            self.statistics.calls_swept = sweep.call_count

    def collect_findings(self) -> list[Finding]:
        """Sweep the knobs, then return the findings, including those for the undecided obligations."""
        self._sweep_knobs()
        findings = list(self._dead_row_findings)
        invariants = [obligation for obligation in self._obligations if obligation.code == "broken-invariant"]
        vendor_faults = list(self._find_vendor_faults(invariants))
        findings += [self._build_counterexample_finding(*fault) for fault in vendor_faults]
        decided_ids = {id(obligation) for obligation, _, _ in vendor_faults}
        # Shrinking one counterexample can find a witness for another obligation.
        while witnesses := [
            (obligation, trial)
            for obligation in self._obligations
            if id(obligation) not in decided_ids and (trial := self._find_witness(obligation))
        ]:
            for obligation, trial in witnesses:
                decided_ids.add(id(obligation))
                if obligation.code == "dead-row":
                    self.statistics.rows_won += 1
                else:
                    findings.append(self._build_counterexample_finding(obligation, trial))
        call_count = self.statistics.calls_tried = self._search.trial_count + self.statistics.calls_swept
        return findings + [
            obligation.build_finding(
                self._pack.name, "undecided", f"whether {obligation.description}", calls_tried=call_count
            )
            for obligation in self._pending
            if id(obligation) not in decided_ids
        ]

    def _find_witness(self, obligation: ProofObligation) -> Trial | None:
        step, search = obligation.target.step, self._search
        known_trials = search.get_known_trials(step)
        if obligation.code == "dead-row":
            known_trials = search.get_known_trials(obligation.get_row()) or known_trials + self._opposite_mode_trials
        return next(
            (trial for trial in known_trials if is_witness(search, obligation, trial) and search.is_valid(trial)), None
        )

    def _build_goal(self, obligation: ProofObligation) -> Goal:
        predicate = partial(is_witness, self._search, obligation)
        return Goal([obligation.target], predicate, listed_platforms_only=obligation.code == "broken-invariant")

    def _prove_obligations(self, obligations: list[ProofObligation]) -> tuple[list[Finding], list[ProofObligation]]:
        """Return the dead-row findings for the `obligations` of one step, and the obligations that stay undecided."""
        encode_flags, enabled_flags = self._executor.encode_flags, self._configured_pack.enabled_flags
        rows = [obligation for obligation in obligations if obligation.code == "dead-row"]
        failures = [obligation for obligation in obligations if obligation.code not in ("dead-row", "broken-invariant")]
        invariants = [obligation for obligation in obligations if obligation.code == "broken-invariant"]
        results = self._decide_obligations(rows + failures, encode_flags(enabled_flags))
        results += self._decide_obligations(
            invariants, encode_flags(enabled_flags | 1 << NO_WAIVERS.bit), self._is_listed_platform
        )
        # A row that is unreachable only under the current flags is not dead, so it is checked under all flags.
        unselected_rows = [row for row, result in zip(rows, results, strict=False) if result.is_unsat]
        dead_rows = [
            (row, result)
            for row, result in zip(unselected_rows, self._decide_obligations(unselected_rows), strict=True)
            if result.is_unsat
        ]
        self.statistics.proved += sum(result.is_unsat for result in results) - len(dead_rows)
        outcomes = zip(rows + failures + invariants, results, strict=True)
        findings = list(build_dead_row_findings(self._pack.name, self._executor, self._prover, dead_rows))
        return findings, [obligation for obligation, result in outcomes if not result.is_unsat]

    def _decide_obligations(self, obligations: list[ProofObligation], *premises: Term) -> list[SolverResult]:
        """Return the solver result for each of `obligations`. Also run each model, so that the search stores it."""
        results = [SolverResult(True)] * len(obligations)
        for step in [obligation.target.step for obligation in obligations[:1]]:
            for state in self._executor.get_states(step):
                claims = [state.encode(obligation.target.condition) for obligation in obligations]
                state_results = self._prover.decide_claims(state, claims, *premises, thorough=isinstance(step, Table))
                results = [new if old.is_unsat else old for old, new in zip(results, state_results, strict=True)]
                for model in (result.model for result in state_results if result.model is not None):
                    self._run_model(model)
        return results

    def _run_model(self, model: dict[str, Any]) -> None:
        """Run the first seed with its facts and platform fields replaced by those in `model`."""
        factory, seed = self._search.factory, self._search.seeds[0]
        fields = {name: model[key] for name in PLATFORM_FIELD_LIMITS if (key := f"platform.{name}") in model}
        facts = factory.normalize_facts(seed.facts | model)
        if candidate := factory.create_on_platform(replace(seed.platform, **fields), facts):
            self._search.run_trial(candidate)

    def _build_counterexample_finding(
        self, obligation: ProofObligation, trial: Trial, bugfix_name: str = ""
    ) -> Finding:
        """Shrink `trial`, and return its finding. `bugfix_name` names the vendor fault that causes it, if any."""

        def is_counterexample(other_trial: Trial) -> bool:
            return is_witness(search, obligation, other_trial) and (
                not bugfix_name or self._is_caused_by_fault(bugfix_name, other_trial)
            )

        search, initial_trial_count = self._search, self._search.trial_count
        if self._remaining_shrink_trials > 0:
            if trial.candidate.knobs is None and self._pack.knob_program:
                goal = self._build_goal(obligation)._replace(
                    predicate=lambda other_trial: bool(other_trial.candidate.knobs) and is_counterexample(other_trial)
                )
                trial = search.find_trial(goal, _MAX_SHRINK_TRIALS_PER_FINDING) or trial
            trial = search.shrink_trial(trial, is_counterexample, _MAX_SHRINK_TRIALS_PER_FINDING)
            self._remaining_shrink_trials -= search.trial_count - initial_trial_count
        assert trial.rejection
        message = trial.rejection.summary
        if obligation.code == "broken-invariant":
            cause = f" because of the vendor fault `{bugfix_name}`" if bugfix_name else ""
            message = f"a plan violates `{obligation.subject}`{cause}: {message}"
        case, command = trial.candidate.build_case(), format_candidate_command("explain", self._rules, trial.candidate)
        return obligation.build_finding(
            self._pack.name, "shown", message, faults=[bugfix_name] if bugfix_name else [], case=case, command=command
        )

    def _is_caused_by_fault(self, bugfix_name: str, trial: Trial) -> bool:
        """Return whether `trial` stops at its step with only `bugfix_name` disabled, and not with all enabled."""
        flag_mask = 1 << self._pack.bugfixes[bugfix_name].flag.bit

        def has_same_stop(enabled_flags: int) -> bool:
            return self._search.run_with_flags(trial.candidate, enabled_flags).stop_node_id == trial.stop_node_id

        if not trial.read_flags & flag_mask:
            return False
        return has_same_stop(self._all_flags & ~flag_mask) and not has_same_stop(self._all_flags)

    def _find_vendor_faults(self, invariants: list[ProofObligation]) -> Iterator[tuple[ProofObligation, Trial, str]]:
        """Yield a violation of `invariants` for each disabled bugfix that causes one, with its trial and name.

        Several faults can violate the same invariant, so each bugfix has a separate search.
        """
        search = self._search

        def find_violation(bugfix_name: str, trial: Trial) -> ProofObligation | None:
            violated = (
                obligation for obligation in invariants if trial.result.check and is_witness(search, obligation, trial)
            )
            return next((obligation for obligation in violated if self._is_caused_by_fault(bugfix_name, trial)), None)

        def has_violation(bugfix_name: str, trial: Trial) -> bool:
            return bool(find_violation(bugfix_name, trial)) and search.is_valid(trial)

        for bugfix_name in (
            name for name, is_enabled in self._configured_pack.bugfixes.items() if invariants and not is_enabled
        ):
            known_trials = (
                trial for obligation in invariants for trial in search.get_known_trials(obligation.target.step)
            )
            goal = Goal(
                find_bugfix_targets(self._pack, bugfix_name),
                partial(has_violation, bugfix_name),
                listed_platforms_only=True,
            )
            max_trials = int(_MAX_CLIMB_TRIALS_PER_GOAL * self._effort)
            trial = next(filter(goal.predicate, known_trials), None) or search.find_trial(goal, max_trials)
            if trial and (obligation := find_violation(bugfix_name, trial)):
                yield obligation, trial, bugfix_name
