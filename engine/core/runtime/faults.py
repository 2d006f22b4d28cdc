"""Find the vendor faults that affect a call."""

from collections.abc import Callable, Iterable

from ..ir.result import Result
from ..ir.steps import Bugfix


def attribute_faults(
    bugfixes: Iterable[Bugfix], run: Callable[[int], tuple[Result, int]], known_run: tuple[int, Result, int]
) -> list[str]:
    """Return the names of the `bugfixes` that change the result as they are enabled in order, or none if they cancel.

    `run` maps the enabled flags to the result and the flags that were read.
    `known_run` has the enabled flags, the result and the read flags of a completed run.
    """
    known_flags, known_result, known_read_flags = known_run
    runs = [(known_flags, known_result.get_comparison_key(), known_read_flags)]

    def compute_result_key(enabled_flags: int) -> tuple[object, ...]:
        # Two runs have the same result if they differ only in flags that were not read.
        for cached_flags, cached_key, read_flags in runs:
            if not (enabled_flags ^ cached_flags) & read_flags:
                return cached_key
        result, read_flags = run(enabled_flags)
        result_key = result.get_comparison_key()
        runs.append((enabled_flags, result_key, read_flags))
        return result_key

    faults = []
    enabled_flags = 0
    vendor_key = previous_key = compute_result_key(0)
    for bugfix in bugfixes:
        enabled_flags |= 1 << bugfix.flag.bit
        if (fixed_key := compute_result_key(enabled_flags)) != previous_key:
            faults.append(bugfix.name)
            previous_key = fixed_key
    return faults if previous_key != vendor_key else []
