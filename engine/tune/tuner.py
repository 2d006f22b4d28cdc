"""The Python call of `tilerules tune`."""

import os
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import get_args

import numpy as np

from ..core.errors import InputError
from ..core.frontend.edit import FileEditor
from ..core.ir.pack import Pack
from ..core.runtime.rules import Rules, RulesOrPath, coerce_rules
from ..core.text import describe_unknown_name
from .file_comparison import compare_files
from .gain import compute_gain, compute_regret, compute_weights, estimate_noise
from .matching import build_measured_calls, remove_unproducible
from .measurements import MeasuredCall, PlanMatch, add_platform_labels, format_plan
from .model import CallLoss, Fit, PhaseCallback, TuneResult, Weighting
from .param_fit import MAX_PARAM_COUNT, ParamFitter
from .param_names import resolve_param_name
from .plots import build_param_plots, build_table_plots
from .records import TimingSet
from .table_fit import TableFitter
from .table_model import FloatArray
from .timings import read_timings
from .trials import TrialRunner
lazy from .writing import write_fit

type FilePath = str | os.PathLike[str]

DEFAULT_MAX_ROWS = 16
_PARAM_FOLD_COUNT = 5
_LISTED_LOSS_COUNT = 10


def tune(
    rules: RulesOrPath,
    op: str,
    timings: FilePath | Iterable[FilePath] | TimingSet,
    *,
    params: str | Iterable[str] = (),
    table: str | None = None,
    max_rows: int = DEFAULT_MAX_ROWS,
    columns: str | Iterable[str] = (),
    weighting: Weighting = "equal",
    seed: int = 0,
    write: bool = False,
    plots: bool = False,
    platform: str | None = None,
    assume: Mapping[str, object] | None = None,
    omit: Collection[str] = (),
    progress: PhaseCallback | None = None,
) -> TuneResult:
    """Return the regret of `rules` on the `timings` files of `op`, and fit `params` or `table` to them.

    A learned table has at most `max_rows` rows, and reads only `columns` if any are given. `weighting` gives each call
    the same weight, its `count`, or its time. `write` edits the rule files, unless the gain is within the noise or
    `check` has a new finding; `rules` itself keeps the old content. `plots` adds the data of the plots to the fit.
    `platform`, `assume` and `omit` are as for `run`. The same `seed` gives the same result.
    """
    rules = coerce_rules(rules)
    pack = rules.get_pack(op)
    param_names = list(dict.fromkeys(resolve_param_name(pack, name) for name in _list_names(params)))
    column_names = _list_names(columns)
    _validate_options(rules, param_names, table, column_names, weighting, seed, write=write)
    progress = progress or _ignore_progress
    if not isinstance(timings, TimingSet):
        files: Iterable[FilePath] = [timings] if isinstance(timings, str | os.PathLike) else timings
        timings = read_timings(rules, op, files, platform=platform, assume=assume, omit=omit)
    if not timings.timings:
        raise InputError(f"the files have no timing of `{pack.name}`", hint="; ".join(timings.notes))

    runner = TrialRunner(rules, op)
    labeled_timings = add_platform_labels(timings.timings)
    calls, unmatched = build_measured_calls(rules, runner, labeled_timings)
    # Forcing the outputs of the table shows which plans are producible, so it precedes their removal.
    table_fitter = TableFitter(rules, op, table, column_names, max_rows, calls, progress) if table else None
    calls, unproducible = remove_unproducible(runner, calls, param_names, progress)
    unmatched += unproducible
    comparison = compare_files(labeled_timings, weighting)
    if not calls and (param_names or table or not comparison):
        first = unmatched[0]
        raise InputError(f"no timing matches the rules of `{pack.name}`; {first.file}:{first.line}: {first.reason}")
    result = _summarize_calls(pack, calls, weighting, seed, timings)
    result.unmatched_timings = sorted(unmatched, key=lambda timing: (timing.file, timing.line))
    result.comparison = comparison
    if not (param_names or table_fitter):
        return result

    weights = _compute_call_weights(calls, weighting)

    def build_fit(matches: Sequence[PlanMatch], held_out: Sequence[PlanMatch], fold_count: int) -> Fit:
        gains = (compute_gain(calls, selection, weights, result.noise) for selection in (held_out, matches))
        return Fit([], None, compute_regret(calls, matches, weights), fold_count, next(gains), next(gains))

    table_edit: FileEditor | None = None
    if table_fitter:
        table_fit = table_fitter.fit_table(calls, weights, seed)
        fit = build_fit(table_fit.matches, table_fit.held_out, table_fit.fold_count)
        fit.table, table_edit = table_fit.table, table_fit.edit
        if plots:
            fit.plots = build_table_plots(table_fit, table_fitter.table, runner.configured_pack.params)
    else:
        fitter, fold_count = ParamFitter(runner, calls, param_names, weights, result.noise), _PARAM_FOLD_COUNT
        fitted_params, matches, held_out = fitter.fit_params(fold_count, np.random.default_rng(seed), progress)
        fit = build_fit(matches, held_out, min(fold_count, len(calls)))
        fit.params = fitted_params
        if plots:
            fit.plots = build_param_plots(rules, runner, calls, fitted_params)
    result.fit = fit
    if write:
        result.write = write_fit(rules, pack.name, fit, table_edit, progress)
    return result


def _ignore_progress(phase: str, completed: int, total: int) -> None:
    pass


def _list_names(names: str | Iterable[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


def _validate_options(
    rules: Rules,
    param_names: Sequence[str],
    table: str | None,
    column_names: Sequence[str],
    weighting: Weighting,
    seed: int,
    *,
    write: bool,
) -> None:
    if weighting not in get_args(Weighting):
        raise InputError(describe_unknown_name("weighting", weighting, get_args(Weighting)))
    if seed < 0:
        raise InputError(f"the seed is {seed}, expected at least 0")
    if param_names and table:
        raise InputError("cannot fit params and a table in one run")
    if len(param_names) > MAX_PARAM_COUNT:
        raise InputError(f"cannot fit {len(param_names)} params jointly: the limit is {MAX_PARAM_COUNT}")
    if column_names and not table:
        raise InputError("columns are given, but no table to fit")
    if rules.pins:
        raise InputError("cannot tune pinned rules: a pin overrides the decisions that would be fitted")
    if write:
        if not (param_names or table):
            raise InputError("there is nothing to write: name a param or a table to fit")
        if rules.params or rules.vendor:
            raise InputError("cannot write a fit that depends on overridden params or on vendor mode")
        rules.source.require_writable("--write")


def _compute_call_weights(calls: Sequence[MeasuredCall], weighting: Weighting) -> FloatArray:
    return compute_weights([call.count for call in calls], [call.fastest.duration_us for call in calls], weighting)


def _summarize_calls(
    pack: Pack, calls: Sequence[MeasuredCall], weighting: Weighting, seed: int, timings: TimingSet
) -> TuneResult:
    """Return the regret of the current rules on `calls`."""
    measurements = [measurement for call in calls for measurement in call.measurements]
    current = [call.current for call in calls]
    return TuneResult(
        pack=pack.name,
        version=pack.version,
        weighting=weighting,
        seed=seed,
        call_count=len(calls),
        compared_call_count=sum(len(call.measurements) > 1 for call in calls),
        unmeasured_call_count=sum(not match.measurement for match in current),
        measurement_count=len(measurements),
        failed_run_count=timings.failed_run_count,
        noise=estimate_noise(measurement.durations_us for measurement in measurements),
        regret=compute_regret(calls, current, _compute_call_weights(calls, weighting)) if calls else None,
        largest_losses=_list_largest_losses(calls),
        unmatched_timings=[],
        notes=list(timings.notes),
    )


def _list_largest_losses(calls: Sequence[MeasuredCall]) -> list[CallLoss]:
    losses = [
        CallLoss(
            call=call.label,
            case=call.case,
            count=call.count,
            current_plan=format_plan(current.plan, show_params=False),
            current_us=current.duration_us,
            best_plan=format_plan(call.fastest.plan),
            best_us=call.fastest.duration_us,
            lost_us=call.count * (current.duration_us - call.fastest.duration_us),
        )
        for call in calls
        if (current := call.current.measurement) and current.duration_us > call.fastest.duration_us
    ]
    return sorted(losses, key=lambda loss: -loss.lost_us)[:_LISTED_LOSS_COUNT]
