"""The statistics of measured calls: noise, weights, regret, and the speed-up with its confidence interval."""

import math
from collections.abc import Iterable, Sequence
from itertools import pairwise
from statistics import NormalDist, median

import numpy as np

from .measurements import MeasuredCall, PlanMatch
from .model import CallChange, Gain, Weighting
from .table_model import FloatArray

SLOWDOWN_THRESHOLD = 1.05
# The median of |a - b| for two independent standard normal samples.
_MEDIAN_NORMAL_DIFFERENCE = NormalDist().inv_cdf(0.75) * math.sqrt(2)


def estimate_noise(repeats: Iterable[Sequence[float]]) -> float | None:
    """Return the standard deviation of the log duration within `repeats`, or None if no plan ran twice.

    The estimate is a median, so a few warm-up runs do not inflate it.
    """
    differences = [abs(math.log(a / b)) for durations in repeats for a, b in pairwise(durations)]
    return median(differences) / _MEDIAN_NORMAL_DIFFERENCE if differences else None


def compute_median_variance(noise: float | None, repeat_count: int) -> float:
    """Return the variance of the logarithm of the median of `repeat_count` durations."""
    return (noise or 0.0) ** 2 * min(1, math.pi / 2 / repeat_count)


def compute_weights(counts: Sequence[int], fastest_us: Sequence[float], weighting: Weighting) -> FloatArray:
    """Return a weight for each call, with a mean of 1.

    The `time` weighting uses `fastest_us`. The duration of the current plan would favor calls that were slow by chance.
    """
    weights = np.ones(len(counts)) if weighting == "equal" else np.array(counts, dtype=np.float64)
    if weighting == "time":
        weights *= fastest_us
    return weights / (weights.mean() or 1)


def compute_regret(calls: Sequence[MeasuredCall], matches: Sequence[PlanMatch], weights: FloatArray) -> float:
    """Return the weighted geometric mean of (duration of the match / fastest duration) - 1."""
    ratios = [
        call.get_measurement_or_slowest(match).duration_us / call.fastest.duration_us
        for call, match in zip(calls, matches, strict=True)
    ]
    return math.expm1(np.log(ratios) @ weights / (weights.sum() or 1))


def estimate_mean(
    values: FloatArray, variances: FloatArray, weights: FloatArray, confidence: float = 0.95
) -> tuple[float, float]:
    """Return the weighted mean of `values`, and the half-width of its confidence interval.

    A value of 0 is an unchanged call, which is exact. The standard error is the larger of two estimates: a jackknife
    over the changed calls, and the error from the measurement `variances`. With fewer than two changed calls, the
    jackknife is undefined, so the interval includes zero.
    """
    normalized_weights = weights / (weights.sum() or 1)
    mean = float(values @ normalized_weights)
    is_changed = (values != 0) & (normalized_weights > 0)
    if (changed_count := int(is_changed.sum())) < 2:
        return mean, abs(mean)
    changed_weights, changed_weight_sum = normalized_weights[is_changed], normalized_weights[is_changed].sum()
    residuals = values[is_changed] - mean / changed_weight_sum
    leave_one_out_shifts = changed_weights * residuals / np.maximum(1 - changed_weights / changed_weight_sum, 1e-12)
    jackknife_variance = leave_one_out_shifts @ leave_one_out_shifts * (1 - 1 / changed_count)
    standard_error = math.sqrt(max(jackknife_variance, normalized_weights**2 @ variances))
    # Unequal weights reduce the effective sample size (Kish's formula).
    degrees_of_freedom = min(changed_count - 1, math.ceil(changed_weight_sum**2 / (changed_weights @ changed_weights)))
    return mean, _compute_t_quantile((1 + confidence) / 2, degrees_of_freedom) * standard_error


def _compute_t_quantile(probability: float, degrees_of_freedom: int) -> float:
    """Return a quantile of Student's t distribution: exact for one degree of freedom, else Fisher's expansion."""
    if degrees_of_freedom == 1:
        return math.tan(math.pi * (probability - 0.5))
    z = NormalDist().inv_cdf(probability)
    terms = (z, (z**3 + z) / 4, (5 * z**5 + 16 * z**3 + 3 * z) / 96, (3 * z**7 + 19 * z**5 + 17 * z**3 - 15 * z) / 384)
    return sum(term / degrees_of_freedom**power for power, term in enumerate(terms))


def compute_gain_variance(call: MeasuredCall, before: PlanMatch, after: PlanMatch, noise: float | None) -> float:
    """Return the variance that `noise` adds to the log speed-up of `after` over `before`."""
    measurements = {call.get_measurement_or_slowest(before), call.get_measurement_or_slowest(after)}
    if len(measurements) == 1:
        return 0.0
    return sum(compute_median_variance(noise, len(measurement.durations_us)) for measurement in measurements)


def summarize_changes(
    changes: Sequence[CallChange],
    variances: Sequence[float],
    weights: FloatArray,
    changed_call_count: int,
    unmeasured_call_count: int,
) -> Gain:
    """Return the speed-up and the regressions of `changes`."""
    slowdowns = np.array([change.after_us / change.before_us for change in changes])
    mean, half_width = estimate_mean(-np.log(slowdowns), np.array(variances), weights)
    return Gain(
        speedup=math.exp(mean),
        confidence_interval=(math.exp(mean - half_width), math.exp(mean + half_width)),
        changed_call_count=changed_call_count,
        unmeasured_call_count=unmeasured_call_count,
        slower_call_count=int((slowdowns > SLOWDOWN_THRESHOLD).sum()),
        worst_regression=changes[int(slowdowns.argmax())] if slowdowns.max() > 1 else None,
    )


def compute_gain(
    calls: Sequence[MeasuredCall], matches: Sequence[PlanMatch], weights: FloatArray, noise: float | None
) -> Gain:
    """Return the gain of `matches` over the current plans. A call with an unmeasured current plan has no gain."""
    changes, variances = [], []
    for call, match in zip(calls, matches, strict=True):
        scored_match = match if call.current.measurement else call.current
        before, after = (call.get_measurement_or_slowest(plan).duration_us for plan in (call.current, scored_match))
        changes.append(CallChange(call.label, call.count, before, after))
        variances.append(compute_gain_variance(call, call.current, scored_match, noise))
    changed_count = sum(match != call.current for call, match in zip(calls, matches, strict=True))
    unmeasured_count = sum(map(MeasuredCall.is_unmeasured_change, calls, matches, strict=True))
    return summarize_changes(changes, variances, weights, changed_count, unmeasured_count)
