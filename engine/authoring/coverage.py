"""Finds the rows that need an example, and generates examples for uncovered rows."""

from collections.abc import Iterator
from functools import partial
from itertools import count
from math import isfinite
from typing import Any

from ..analysis.examples import read_examples
from ..analysis.lint.obligations import ProofObligation, collect_obligations
from ..analysis.lint.suppressions import collect_suppressions
from ..analysis.search.candidates import Candidate
from ..analysis.search.hill_climb import CallSearch, Goal
from ..analysis.search.instrumentation import Trial
from ..core.runtime.rules import Rules

_EXPLORATION_BUDGET = 1_000
_HILL_CLIMB_BUDGET = 3_000


def partition_rows(rules: Rules, op: str) -> tuple[list[ProofObligation], list[ProofObligation]]:
    """Return the authored rows of `op` in two lists: those that must be selectable, and those accepted as dead."""
    rows = [
        obligation
        for step in collect_obligations(rules.get_pack(op))
        for obligation in step
        if obligation.code == "dead-row"
    ]
    suppressions = collect_suppressions(rules.source.read_pack(op))
    dead_spans = {
        span
        for suppression in suppressions
        if suppression.code == "dead-row" and suppression.reason
        for span in suppression.spans
    }
    return [row for row in rows if row.span not in dead_spans], [row for row in rows if row.span in dead_spans]


def generate_examples(rules: Rules, op: str, uncovered: list[ProofObligation]) -> Iterator[dict[str, Any]]:
    """Yield `examples.yaml` entries that select the `uncovered` rows of `op`. Rows with no call found are skipped."""
    pending = {obligation.subject: obligation for obligation in uncovered}
    ids = {str(example.id) for example in read_examples(rules, op)}
    # Some rows are selected only with the bugfixes disabled.
    for vendor in (False, True) if rules.get_pack(op).bugfixes else (False,):
        if not pending:
            return
        variant = rules.variant(vendor=vendor, engine="python")
        search = CallSearch(variant, op)
        search.explore_paths(_EXPLORATION_BUDGET)
        for name, obligation in list(pending.items()):
            if name in pending and (trial := _find_selecting_trial(search, obligation)):
                rows = [
                    row_name
                    for row_name, row_obligation in pending.items()
                    if search.is_selected(trial, row_obligation.get_row())
                ]
                pending = {
                    row_name: row_obligation for row_name, row_obligation in pending.items() if row_name not in rows
                }
                stem = name.replace(".", "-")
                candidate_ids = (stem if suffix == 1 else f"{stem}-{suffix}" for suffix in count(1))
                new_id = next(candidate_id for candidate_id in candidate_ids if candidate_id not in ids)
                ids.add(new_id)
                vendor_entry = {"vendor": True} if vendor else {}
                yield {
                    "id": new_id,
                    **_build_example_call(trial.candidate),
                    **vendor_entry,
                    "expect": _build_expectation(variant, trial),
                    "rows": rows,
                }


def _find_selecting_trial(search: CallSearch, obligation: ProofObligation) -> Trial | None:
    """Return a minimal trial that selects the row of `obligation`. Prefer one with knobs, then one with a plan."""
    row = obligation.get_row()

    def is_acceptable(require_knobs: bool, require_plan: bool, trial: Trial) -> bool:
        if require_knobs and trial.candidate.knobs is None:
            return False
        if require_plan and trial.result.status != "ok":
            return False
        return search.is_selected(trial, row)

    for require_knobs, require_plan in dict.fromkeys(
        [(bool(search.pack.knob_program), True), (False, True), (False, False)]
    ):
        accepts = partial(is_acceptable, require_knobs, require_plan)
        known_trials = (trial for trial in search.get_known_trials(row) if accepts(trial) and search.is_valid(trial))
        if trial := next(known_trials, None) or search.find_trial(
            Goal([obligation.target], accepts), _HILL_CLIMB_BUDGET
        ):
            return search.shrink_trial(trial, accepts)
    return None


def _build_example_call(candidate: Candidate) -> dict[str, Any]:
    knob_program = candidate.pack.knob_program
    if candidate.knobs is None or knob_program is None:
        return {"case": {key: value for key, value in candidate.build_case().items() if value}}
    knobs = {name: value for name, value in candidate.knobs.items() if value != knob_program.knobs[name].default}
    return {"knobs": knobs | candidate.platform_overrides} | (
        {} if candidate.platform_name == knob_program.platform else {"platform": candidate.platform_name}
    )


def _build_expectation(rules: Rules, trial: Trial) -> dict[str, Any]:
    result = rules.evaluate(trial.candidate.build_case()).to_dict()
    # Rule files cannot represent an infinite float.
    data = {
        name: value
        for name, value in result.get("tiling_data", {}).items()
        if not isinstance(value, float) or isfinite(value)
    }
    fields = ("check", "template", "tiling_key", "block_dim", "workspace", "faults")
    expected = {field: result[field] for field in fields if result.get(field, []) != []}
    return expected | ({"tiling_data": data} if data else {})
