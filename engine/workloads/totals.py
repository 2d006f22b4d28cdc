"""Counts the results of a workload, and keeps the first call ids of each kind of finding."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Literal

from ..core.ir.result import Result
from .calls import WorkloadEntry

RunFinding = Literal["fault", "rejected", "invalid", "mismatch"]


class Totals:
    """Result counts of a workload.

    `outcomes` counts calls by status and by template or check. `compared` counts the calls that have both a recorded
    and a predicted block dim, and a `mismatch` is a call for which the two differ.
    """

    MAX_EXAMPLES = 10

    def __init__(self) -> None:
        self.outcomes: Counter[tuple[str, str]] = Counter()
        self.faults: Counter[str] = Counter()
        self.findings: Counter[str] = Counter()
        self.examples: dict[str, list[str]] = {}
        self.compared = 0

    def add_result(self, result: Result, count: int = 1, ids: Iterable[object] | None = None) -> None:
        """Count `result` for `count` calls. `ids` has the ids of the first of them, and defaults to `result.id`."""
        self.outcomes[result.status, result.template or result.check or ""] += count
        if result.recorded_block_dim and result.block_dim is not None:
            self.compared += count
        for finding in classify_result(result):
            self.findings[finding] += count
            if len(example_ids := self.examples.setdefault(finding, [])) < self.MAX_EXAMPLES:
                example_ids += map(str, [result.id] if ids is None else ids)
                del example_ids[self.MAX_EXAMPLES :]
        for fault in result.faults:
            self.faults[fault] += count

    def count_results(
        self, evaluated_calls: Iterable[tuple[WorkloadEntry, Result]]
    ) -> Iterator[tuple[WorkloadEntry, Result]]:
        """Yield `evaluated_calls` unchanged, and count each result."""
        for pair in evaluated_calls:
            self.add_result(pair[1], pair[0].count)
            yield pair


def classify_result(result: Result) -> list[RunFinding]:
    """Return the kinds of finding that apply to `result`."""
    findings: list[RunFinding] = ["fault"] if result.faults else []
    if result.status != "ok":
        findings.append(result.status)
    elif result.recorded_block_dim not in (None, result.block_dim):
        findings.append("mismatch")
    return findings
