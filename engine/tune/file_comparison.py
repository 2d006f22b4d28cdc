"""Compare two recordings of one workload."""

from collections.abc import Sequence
from statistics import median

from .gain import compute_median_variance, compute_weights, estimate_noise, summarize_changes
from .measurements import format_call, group_by_call
from .model import CallChange, FileComparison, Weighting
from .records import Timing

_LISTED_CHANGE_COUNT = 10


def compare_files(timings: Sequence[Timing], weighting: Weighting) -> FileComparison | None:
    """Return the comparison of the first file of `timings` with the second, which needs no plan from the rules.

    Return None unless there are exactly two files, they share a call, and neither has two plans of one call.
    """
    files = list(dict.fromkeys(timing.file for timing in timings))
    if len(files) != 2:
        return None
    groups = group_by_call(timings)
    changes, repeats, changed_call_count = [], [], 0
    for group in groups:
        sides = [[timing for timing in group if timing.file == file] for file in files]
        if any(len({timing.plan for timing in side}) > 1 for side in sides):
            return None
        if all(sides):
            before, after = ([duration for timing in side for duration in timing.durations_us] for side in sides)
            count = max(timing.count for timing in sides[0])
            changes.append(CallChange(format_call(group[0]), count, median(before), median(after)))
            repeats.append((before, after))
            changed_call_count += median(before) != median(after)
    if not changes:
        return None
    noise = estimate_noise(durations for pair in repeats for durations in pair)
    variances = [sum(compute_median_variance(noise, len(durations)) for durations in pair) for pair in repeats]
    fastest_us = [min(change.before_us, change.after_us) for change in changes]
    weights = compute_weights([change.count for change in changes], fastest_us, weighting)
    by_size = sorted(changes, key=lambda change: -change.count * abs(change.after_us - change.before_us))
    return FileComparison(
        before_file=files[0],
        after_file=files[1],
        call_count=len(changes),
        unpaired_call_count=len(groups) - len(changes),
        before_total_us=sum(change.count * change.before_us for change in changes),
        after_total_us=sum(change.count * change.after_us for change in changes),
        gain=summarize_changes(changes, variances, weights, changed_call_count, 0),
        largest_changes=by_size[: min(changed_call_count, _LISTED_CHANGE_COUNT)],
    )
