"""The result of `tune`."""

from collections.abc import Callable
from typing import Any, Literal

from msgspec import Struct

Weighting = Literal["equal", "count", "time"]
# Receives the name of a phase, its completed step count and its total step count.
type PhaseCallback = Callable[[str, int, int], None]


class CallLoss(Struct):
    """A call whose current plan is slower than its fastest measured plan. `lost_us` is for all `count` executions."""

    call: str
    case: dict[str, Any]
    count: int
    current_plan: str
    current_us: float
    best_plan: str
    best_us: float
    lost_us: float


class UnmatchedTiming(Struct):
    """A timing whose plan the rules cannot produce. All statistics exclude it."""

    file: str
    line: int
    call: str
    reason: str


class CallChange(Struct):
    """The duration of one call before and after a change."""

    call: str
    count: int
    before_us: float
    after_us: float


class Gain(Struct):
    """A geometric mean `speedup` with its 95% `confidence_interval`.

    `slower_call_count` counts the calls that are more than 5% slower, and `unmeasured_call_count` the changed calls
    whose new plan has no measurement.
    """

    speedup: float
    confidence_interval: tuple[float, float]
    changed_call_count: int
    unmeasured_call_count: int
    slower_call_count: int
    worst_regression: CallChange | None

    @property
    def is_significant(self) -> bool:
        return self.confidence_interval[0] > 1


class FileComparison(Struct):
    """The calls that are in both of two files. The totals include the `count` of each call."""

    before_file: str
    after_file: str
    call_count: int
    unpaired_call_count: int
    before_total_us: float
    after_total_us: float
    gain: Gain
    largest_changes: list[CallChange]


class FittedParam(Struct):
    """`optimal_interval` holds the values that are as good as `new_value`, given the other new values."""

    name: str
    old_value: int
    new_value: int
    optimal_interval: tuple[int, int]


class FittedRow(Struct):
    """A learned row. `speedup` is over the rows below it, on the `call_count` measured calls that select it."""

    id: str
    when: dict[str, str]
    then: dict[str, str]
    call_count: int
    speedup: float


class FittedTable(Struct):
    """The new table has `kept_rows`, then `rows`. `yaml` is the text of the whole list."""

    name: str
    columns: list[str]
    kept_rows: list[str]
    removed_rows: list[str]
    rows: list[FittedRow]
    yaml: str


class PlotPoint(Struct):
    """One measured plan of one call. `slowdown` is `duration_us` over the fastest duration of the call."""

    plan: str
    value: float
    duration_us: float
    slowdown: float


class Plot(Struct):
    """Durations against the value of `column`, for a sample of the calls."""

    column: str
    points: list[PlotPoint]
    old_thresholds: list[float]
    new_thresholds: list[float]


class Fit(Struct):
    """New values of `params`, or a new `table`.

    `cross_validated` scores each call by a fit to the other folds. `in_sample` and `regret` score the fit to all calls.
    """

    params: list[FittedParam]
    table: FittedTable | None
    regret: float
    fold_count: int
    cross_validated: Gain
    in_sample: Gain
    plots: list[Plot] = []


class WriteResult(Struct):
    """The outcome of a request to write a fit. `files` is empty unless `status` is `written`."""

    status: Literal["written", "within_noise", "new_findings"]
    files: list[str] = []
    new_findings: list[str] = []
    failing_examples: list[str] = []


class TuneResult(Struct, kw_only=True):
    """The regret of the current rules and, on request, a fit.

    `regret` is the weighted geometric mean of (duration of the current plan / fastest measured duration) - 1, or None
    if no timing matches the rules. `noise` is the relative standard deviation of repeats, or None without repeats.
    `unmeasured_call_count` counts the calls whose current plan has no measurement, and `compared_call_count` those with
    at least two measured plans.
    """

    pack: str
    version: str
    weighting: Weighting
    seed: int
    call_count: int
    compared_call_count: int
    unmeasured_call_count: int
    measurement_count: int
    failed_run_count: int
    noise: float | None
    regret: float | None
    largest_losses: list[CallLoss]
    unmatched_timings: list[UnmatchedTiming]
    comparison: FileComparison | None = None
    fit: Fit | None = None
    write: WriteResult | None = None
    notes: list[str] = []
