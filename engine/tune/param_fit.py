"""Fit params jointly.

1. Score a coarse grid of breakpoints exhaustively, because interacting params trap coordinate descent.
2. Run coordinate descent over all breakpoints, from the best grid point and from the current values.
3. Restore each param whose change is within the noise, and round the others.
"""

import math
from collections.abc import Sequence
from itertools import islice, product

import numpy as np

from .breakpoints import find_segments
from .gain import compute_gain_variance, estimate_mean
from .measurements import MeasuredCall, PlanMatch
from .model import FittedParam, PhaseCallback
from .param_grid import compute_grid_costs, select_axis_values
from .round_numbers import iter_round_numbers
from .table_model import FloatArray, IndexArray
from .trials import TrialRunner

type Setting = frozendict[str, int]

MAX_PARAM_COUNT = 8
_LOSS_TOLERANCE = 1e-9
_MAX_DESCENT_ROUNDS = 8
_MAX_CORNER_COUNT = 4
_MAX_RECORDED_SETTINGS = 4
_MAX_ROUNDING_ATTEMPTS = 4
# Higher than the reported 95%, because the tested value is the best of many.
_CHANGE_CONFIDENCE = 0.99
# A fold has fewer calls. At 99% it would often keep a value that the fit to all calls changes, and hide a real gain.
_FOLD_CHANGE_CONFIDENCE = 0.95
# An interval that reaches one end of the param's range is cut to this ratio, so the value stays near the data.
_MAX_EXTRAPOLATION = 4


class _CostCurve:
    """The cost of every call as a step function of one param. Interval `i` begins at `starts[i]`."""

    def __init__(self, calls: Sequence[MeasuredCall], segments: list[list[tuple[int, PlanMatch]]], high: int) -> None:
        call_indices, values, cost_steps, rejection_steps = [], [], [], []
        for index, (call, call_segments) in enumerate(zip(calls, segments, strict=True)):
            previous_cost, was_rejected = 0.0, False
            for start, match in call_segments:
                is_rejected = match.plan_hash is None
                cost = 0.0 if is_rejected else call.compute_cost(match)
                if start == call_segments[0][0] or (cost, is_rejected) != (previous_cost, was_rejected):
                    call_indices.append(index)
                    values.append(start)
                    cost_steps.append(cost - previous_cost)
                    rejection_steps.append(is_rejected - was_rejected)
                previous_cost, was_rejected = cost, is_rejected
        starts, self._step_intervals = np.unique(values, return_inverse=True)
        self.starts: list[int] = starts.tolist()
        self._ends = [*(start - 1 for start in self.starts[1:]), high]
        self._call_indices, self._cost_steps = np.array(call_indices), np.array(cost_steps)
        self._is_rejected = np.bincount(self._step_intervals, rejection_steps).cumsum() > 0

    def compute_losses(self, weights: FloatArray) -> FloatArray:
        """Return the weighted cost of each interval, which is infinite if any call is rejected, whatever its weight."""
        losses = np.bincount(self._step_intervals, self._cost_steps * weights[self._call_indices]).cumsum()
        return np.where(self._is_rejected, np.inf, losses)

    def find_interval(self, losses: FloatArray, value: int, tolerance: float) -> tuple[int, int]:
        """Return the widest range around `value` whose `losses` exceed the loss of `value` by at most `tolerance`."""
        first = last = int(np.searchsorted(self.starts, value, side="right")) - 1
        limit = losses[first] + tolerance + _LOSS_TOLERANCE
        while first > 0 and losses[first - 1] <= limit:
            first -= 1
        while last + 1 < len(losses) and losses[last + 1] <= limit:
            last += 1
        return self.starts[first], self._ends[last]


class ParamFitter:
    """Fits the params `names` to subsets of `calls`. All fits share the trials, which depend on no duration."""

    def __init__(
        self,
        runner: TrialRunner,
        calls: Sequence[MeasuredCall],
        names: Sequence[str],
        weights: FloatArray,
        noise: float | None,
    ) -> None:
        self._runner, self._calls, self._weights, self._noise = runner, calls, weights, noise
        self._ranges = {name: runner.configured_pack.pack.params[name].range for name in names}
        self._current: Setting = frozendict({name: runner.configured_pack.params[name] for name in names})
        self._curves: dict[tuple[str, Setting], _CostCurve] = {}
        self._trials: dict[Setting, tuple[list[PlanMatch], FloatArray]] = {}

    def fit_params(
        self, fold_count: int, rng: np.random.Generator, progress: PhaseCallback
    ) -> tuple[list[FittedParam], list[PlanMatch], list[PlanMatch]]:
        """Return the fit to all calls, each call's match under it, and each call's match under its held-out fit."""
        folds = rng.permutation(len(self._calls)) % fold_count
        held_out = [call.current for call in self._calls]
        # The last fit holds out no call.
        for fold, start in enumerate(self._search_grid(folds, fold_count, rng, progress)):
            progress("fitting params", fold, fold_count + 1)
            confidence = _FOLD_CHANGE_CONFIDENCE if fold < fold_count else _CHANGE_CONFIDENCE
            setting = self._fit_setting(start, np.where(folds == fold, 0.0, self._weights), confidence)
            matches = self._run_trial(setting)[0]
            for index in np.flatnonzero(folds == fold):
                held_out[index] = matches[index]
        params = [
            FittedParam(name, self._current[name], value, self._find_interval(setting, name, self._weights))
            for name, value in setting.items()
        ]
        return params, matches, held_out

    def _search_grid(
        self, folds: IndexArray, fold_count: int, rng: np.random.Generator, progress: PhaseCallback
    ) -> list[Setting]:
        """Return the best grid point without each fold, and finally the best for all calls."""
        if len(self._current) == 1:
            return [self._current] * (fold_count + 1)
        axes = {}
        for index, name in enumerate(self._current):
            progress("finding breakpoints", index, len(self._current))
            axes[name] = self._build_axis(name, rng)
        shape = [len(values) for values in axes.values()]
        losses, is_rejected = np.zeros([fold_count + 1, *shape]), np.zeros(shape, dtype=np.bool_)
        for index, call in enumerate(self._calls):
            costs = compute_grid_costs(self._runner, call, axes)
            is_rejected |= np.isinf(costs)
            losses[folds[index]] += np.nan_to_num(costs, posinf=0) * self._weights[index]
            progress("scoring combinations", index + 1, len(self._calls))
        training_losses = np.where(is_rejected, np.inf, losses.sum(axis=0) - losses)
        points = (np.unravel_index(fold_losses.argmin(), shape) for fold_losses in training_losses)
        return [frozendict({name: axes[name][i] for name, i in zip(axes, point, strict=True)}) for point in points]

    def _build_axis(self, name: str, rng: np.random.Generator) -> list[int]:
        """Return grid values of `name`, from its breakpoints under several values of the other params."""
        settings = (measurement.plan.params for call in self._calls for measurement in call.measurements)
        recorded = dict.fromkeys(
            frozendict({other: setting.get(other, value) for other, value in self._current.items()})
            for setting in settings
            if setting
        )
        other_ranges = {other: bounds for other, bounds in self._ranges.items() if other != name}
        corners = [dict(zip(other_ranges, corner, strict=True)) for corner in product(*other_ranges.values())]
        contexts = [
            self._current,
            *islice(recorded, _MAX_RECORDED_SETTINGS),
            *(self._current | corners[index] for index in rng.permutation(len(corners))[:_MAX_CORNER_COUNT]),
        ]
        breakpoints = [start for context in contexts for start in self._get_curve(context, name).starts]
        recorded_values = dict.fromkeys(setting[name] for setting in recorded)
        required = [self._current[name], *self._ranges[name], *islice(recorded_values, _MAX_RECORDED_SETTINGS)]
        return select_axis_values(breakpoints, list(dict.fromkeys(required)), len(self._current))

    def _fit_setting(self, start: Setting, weights: FloatArray, confidence: float) -> Setting:
        optima = [self._run_descent(setting, weights) for setting in dict.fromkeys([self._current, start])]
        setting = min(optima, key=lambda optimum: self._compute_loss(optimum, weights))
        for name, value in self._current.items():
            if not self._is_improvement(setting | {name: value}, setting, weights, confidence):
                setting |= {name: value}
        for name, value in self._current.items():
            if setting[name] != value:
                limit = self._compute_loss(setting, weights) + self._compute_noise_tolerance(weights)
                setting = self._round_param(setting, name, self._find_interval(setting, name, weights), weights, limit)
        return setting if self._is_improvement(self._current, setting, weights, confidence) else self._current

    def _run_descent(self, setting: Setting, weights: FloatArray) -> Setting:
        """Return the local optimum that exact line searches reach from `setting`."""
        for _ in range(_MAX_DESCENT_ROUNDS):
            previous_setting = setting
            for name in self._current:
                curve = self._get_curve(setting, name)
                losses = curve.compute_losses(weights)
                limit = self._compute_loss(setting, weights) - 2 * _LOSS_TOLERANCE
                if losses.min() < limit:
                    interval = curve.find_interval(losses, curve.starts[losses.argmin()], 0)
                    setting = self._round_param(setting, name, interval, weights, limit)
            if setting == previous_setting:
                break
        return setting

    def _round_param(
        self, setting: Setting, name: str, interval: tuple[int, int], weights: FloatArray, max_loss: float
    ) -> Setting:
        """Return `setting` with `name` at a round value in `interval`, if a trial confirms a loss within `max_loss`."""
        low, high = _find_inner_interval(interval, self._ranges[name])
        for value in (*islice(iter_round_numbers(low, high, integer=True), _MAX_ROUNDING_ATTEMPTS), interval[0]):
            candidate = setting | {name: int(value)}
            if self._compute_loss(candidate, weights) <= max_loss + _LOSS_TOLERANCE:
                return candidate
        return setting

    def _find_interval(self, setting: Setting, name: str, weights: FloatArray) -> tuple[int, int]:
        curve = self._get_curve(setting, name)
        return curve.find_interval(curve.compute_losses(weights), setting[name], self._compute_noise_tolerance(weights))

    def _compute_noise_tolerance(self, weights: FloatArray) -> float:
        """Return the noise of one typical call, as a loss."""
        return (self._noise or 0.0) * float(np.median(weights))

    def _is_improvement(self, before: Setting, after: Setting, weights: FloatArray, confidence: float) -> bool:
        """Return whether `after` is faster than `before` beyond the noise, or is the only one without a rejection."""
        (before_matches, before_costs), (after_matches, after_costs) = self._run_trial(before), self._run_trial(after)
        if np.isinf(before_costs).any() or np.isinf(after_costs).any():
            return bool(np.isfinite(after_costs).all())
        triples = zip(self._calls, before_matches, after_matches, strict=True)
        variances = np.array([compute_gain_variance(*triple, self._noise) for triple in triples])
        mean, half_width = estimate_mean(before_costs - after_costs, variances, weights, confidence)
        return mean > half_width

    def _compute_loss(self, setting: Setting, weights: FloatArray) -> float:
        costs = self._run_trial(setting)[1]
        return math.inf if np.isinf(costs).any() else float(costs @ weights)

    def _run_trial(self, setting: Setting) -> tuple[list[PlanMatch], FloatArray]:
        if setting not in self._trials:
            matches = self._runner.match_calls(self._calls, setting)
            self._trials[setting] = (
                matches,
                np.array(list(map(MeasuredCall.compute_cost, self._calls, matches, strict=True))),
            )
        return self._trials[setting]

    def _get_curve(self, setting: Setting, name: str) -> _CostCurve:
        key = name, setting | {name: self._current[name]}
        if key not in self._curves:
            self._runner.set_params(setting)
            segments = [find_segments(self._runner, call, name) for call in self._calls]
            self._curves[key] = _CostCurve(self._calls, segments, self._ranges[name][1])
        return self._curves[key]


def _find_inner_interval(interval: tuple[int, int], param_range: tuple[int, int]) -> tuple[int, int]:
    """Return the middle of `interval`: three fifths of it, on a logarithmic scale if it is positive."""
    low, high = interval
    if high == param_range[1] and low != param_range[0] and low > 0:
        high = min(high, low * _MAX_EXTRAPOLATION)
    elif low == param_range[0] and high != param_range[1] and high > 0:
        low = max(low, high // _MAX_EXTRAPOLATION)
    if low <= 0:
        return low + (high - low) // 5, high - (high - low) // 5
    factor = (high / low) ** 0.2
    inner_low, inner_high = max(math.ceil(low * factor), low), min(math.floor(high / factor), high)
    return (inner_low, inner_high) if inner_low <= inner_high else (low, high)
