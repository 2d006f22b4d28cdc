"""Match timings with the plans that the rules produce, and report those that match none."""

from collections.abc import Sequence
from itertools import product

from msgspec.structs import replace

from ..core.ir.result import Result
from ..core.runtime.rules import Rules
from .breakpoints import find_segments
from .measurements import MeasuredCall, build_unmatched_timing, format_plan, group_by_call
from .model import PhaseCallback, UnmatchedTiming
from .records import RecordedPlan, Timing
from .timings import matches_result
from .trials import TrialRunner

_MAX_CONTEXT_COUNT = 64


def build_measured_calls(
    rules: Rules, runner: TrialRunner, timings: Sequence[Timing]
) -> tuple[list[MeasuredCall], list[UnmatchedTiming]]:
    """Return the calls that the current `rules` accept, and the timings that contradict the rules."""
    calls, unmatched = [], []
    for call_timings in group_by_call(timings):
        result = rules.evaluate(call_timings[0].case)
        if result.status == "ok":
            calls.append(MeasuredCall(runner.configured_pack.pack, call_timings, result))
            unmatched += _add_timings(runner, calls[-1], call_timings)
        else:
            reason = f"the current rules give the call no plan: {result.message}"
            unmatched += (build_unmatched_timing(timing, reason) for timing in call_timings)
    return calls, unmatched


def _add_timings(runner: TrialRunner, call: MeasuredCall, timings: list[Timing]) -> list[UnmatchedTiming]:
    """Add `timings` to `call`, and return those that contradict the rules."""
    pack, unmatched = runner.configured_pack.pack, []
    file_values = {name: pack.params[name].value for name in (pack.overrides.params if pack.overrides else ())}
    exact_results: dict[tuple[object, ...], Result] = {}
    for timing in sorted(timings, key=lambda timing: timing.plan.params is None):
        plan = timing.plan
        if plan.params is not None:
            # A setting is relative to the rule files, not to the overrides of this run.
            runner.set_params({**file_values, **plan.params})
            result = runner.evaluate_case(call.case)
            if result.status == "ok" and matches_result(plan, pack, result):
                call.add_exact_timing(timing, result)
                exact_results[result.get_comparison_key()] = result
            else:
                unmatched.append(build_unmatched_timing(timing, _describe_mismatch(plan, result)))
        elif plan == RecordedPlan():
            unmatched.append(build_unmatched_timing(timing, "it records neither a plan nor a setting"))
        elif len(results := [result for result in exact_results.values() if matches_result(plan, pack, result)]) == 1:
            call.add_exact_timing(timing, results[0])
        else:
            call.add_partial_timing(timing)
    call.match_result(call.current_result)
    return unmatched


def _describe_mismatch(plan: RecordedPlan, result: Result) -> str:
    if result.status != "ok":
        return f"under its setting, the check `{result.check}` rejects the call"
    produced = RecordedPlan(result.template, result.tiling_key, result.block_dim)
    pairs = zip(
        (plan.template, plan.tiling_key, plan.block_dim),
        (produced.template, produced.tiling_key, produced.block_dim),
        strict=True,
    )
    if all(recorded in (None, value) for recorded, value in pairs):
        return "under its setting, the rules give other tiling data"
    recorded_label = format_plan(replace(plan, params=None))
    return f"it records {recorded_label}, but under its setting the rules give {format_plan(produced)}"


def remove_unproducible(
    runner: TrialRunner, calls: Sequence[MeasuredCall], fitted_names: Sequence[str], progress: PhaseCallback
) -> tuple[list[MeasuredCall], list[UnmatchedTiming]]:
    """Search for a setting that gives each plan without recorded params, and remove the plans that have none.

    The search varies each param alone, and each of `fitted_names` with the other fitted params at the ends of their
    ranges. Return the calls that still have a measurement, and the removed timings.
    """
    params = runner.configured_pack.pack.params
    searches: list[tuple[str, dict[str, int]]] = [(name, {}) for name in fitted_names]
    for name in fitted_names:
        others = [other for other in fitted_names if other != name]
        corners = list(product(*(params[other].range for other in others)))[:_MAX_CONTEXT_COUNT]
        searches += ((name, dict(zip(others, corner, strict=True))) for corner in corners if corner)
    searches += ((name, {}) for name in params if name not in fitted_names)

    unmatched = []
    for index, call in enumerate(calls):
        for name, context in searches:
            if not call.has_unproducible():
                break
            runner.set_params(context)
            find_segments(runner, call, name)
        unmatched += call.remove_unproducible()
        progress("matching plans", index + 1, len(calls))
    return [call for call in calls if call.measurements], unmatched
