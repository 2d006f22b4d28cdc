"""Accumulate statistics of the changed calls, one at a time or in batches."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping
from typing import Any

from msgspec import Struct, field

from ..core.ir.plan import PLAN_FIELDS
from ..core.ir.result import Outcome
from .model import Example, FieldShift, Transition

SUMMARIZED_FIELDS = ("block_dim", "workspace")


class TransitionStatistics(Struct):
    """The totals of one transition. `example` lazily builds its minimal example."""

    calls: int = 0
    time_us: float | None = None
    fields: Counter[str] = field(default_factory=Counter)
    size: float = math.inf
    example: Callable[[], Example] | None = None

    def offer_example(self, size: float, example: Callable[[], Example]) -> None:
        """Keep `example` if `size` is the smallest so far."""
        if self.example is None or size < self.size:
            self.size, self.example = size, example


class FieldStatistics(Struct):
    """The totals of one plan field or measure over the changed calls."""

    call_count: int = 0
    increase_count: int = 0
    decrease_count: int = 0
    old_sum: float = 0
    new_sum: float = 0

    def add_calls(
        self, call_count: int, increase_count: int, decrease_count: int, old_sum: float, new_sum: float
    ) -> None:
        """Add the totals of `call_count` calls."""
        self.call_count += call_count
        self.increase_count += increase_count
        self.decrease_count += decrease_count
        self.old_sum += old_sum
        self.new_sum += new_sum


class ChangeStatistics:
    """The totals of a comparison. `groups` is keyed by pack and both outcomes, `sums` by pack and field name."""

    def __init__(self) -> None:
        self.cases = 0
        self.malformed = 0
        self.time_us = 0.0
        self.groups: dict[tuple[str, Outcome, Outcome], TransitionStatistics] = defaultdict(TransitionStatistics)
        self.sums: dict[tuple[str, str], FieldStatistics] = defaultdict(FieldStatistics)

    def merge_statistics(self, other: ChangeStatistics) -> None:
        """Add the totals of `other`."""
        self.cases += other.cases
        self.malformed += other.malformed
        for key, other_group in other.groups.items():
            group = self.groups[key]
            group.calls += other_group.calls
            group.fields.update(other_group.fields)
            if other_group.example:
                group.offer_example(other_group.size, other_group.example)
        for name, sums in other.sums.items():
            self.sums[name].add_calls(
                sums.call_count, sums.increase_count, sums.decrease_count, sums.old_sum, sums.new_sum
            )

    def build_transitions(self) -> list[Transition]:
        """Return the transitions: new rejections first, then by descending time and call count."""
        transitions = [
            Transition(
                pack=pack,
                before=before.format_label(),
                after=after.format_label(),
                calls=group.calls,
                time_us=group.time_us,
                fields={name: group.fields[name] for name in PLAN_FIELDS if group.fields[name]},
                example=group.example(),
            )
            for (pack, before, after), group in self.groups.items()
            if group.example
        ]
        transitions.sort(key=lambda transition: (transition.pack, transition.before, transition.after))
        return sorted(
            transitions,
            key=lambda transition: (
                not is_newly_rejected(*transition.get_outcomes()),
                -(transition.time_us or 0),
                -transition.calls,
            ),
        )

    def build_shifts(self) -> list[FieldShift]:
        """Return the statistics of each field or measure that changed, sorted by pack."""
        return [
            FieldShift(
                pack,
                name,
                sums.increase_count,
                sums.decrease_count,
                sums.old_sum / sums.call_count,
                sums.new_sum / sums.call_count,
            )
            for (pack, name), sums in sorted(self.sums.items(), key=lambda entry: entry[0][0])
            if sums.increase_count or sums.decrease_count
        ]


def is_newly_rejected(before: Outcome, after: Outcome) -> bool:
    """Return whether `before` is a plan and `after` is not."""
    return before.is_plan and not after.is_plan


def count_input_elements(case: Mapping[str, Any]) -> int:
    """Return the total element count of the inputs of `case`."""
    return sum(math.prod(tensor["shape"]) for tensor in (case.get("inputs") or {}).values() if tensor)
