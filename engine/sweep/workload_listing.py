"""Evaluates a workload, and keeps the calls that the text report of `run` lists."""

from collections.abc import Iterator
from itertools import groupby

from ..core.ir.result import Result
from ..workloads.calls import WorkloadEntry
from ..workloads.run import evaluate_entry
from ..workloads.totals import Totals
from ..workloads.workload import Workload
lazy from ..workloads.knob_files import KnobBatch
lazy from .workload_frames import evaluate_knob_batch


class FileListing:
    """The calls of `file` that the report lists.

    `rows` has the first `limit` calls, and up to `limit` more that are invalid or hit a fault. `call_count` and
    `time_us` cover all calls of the file.
    """

    def __init__(self, file: str, workload: Workload, totals: Totals, limit: int) -> None:
        self.file = file
        self.rows: list[tuple[WorkloadEntry, Result]] = []
        self.call_count = 0
        self.time_us = 0.0
        self._workload, self._totals, self._limit = workload, totals, limit

    def add_call(self, call: WorkloadEntry) -> None:
        """Evaluate `call`, add its result to the totals, and list it if the limit allows."""
        result = evaluate_entry(self._workload.rules, call, self._workload.platform)
        self._totals.add_result(result, call.count)
        self.call_count += 1
        self.time_us += call.time_us or 0
        is_notable = result.faults or result.status == "invalid"
        if self.call_count <= self._limit or (is_notable and len(self.rows) < 2 * self._limit):
            self._add_row(call)

    def add_batch(self, batch: KnobBatch) -> None:
        """Evaluate `batch`, add its results to the totals, and list the calls that the limit allows."""
        free_row_count = max(self._limit - self.call_count, 0)
        if batch.rows.height <= free_row_count:
            # For a short file, a native build costs more time than it saves.
            for call in batch.iter_calls():
                self.add_call(call)
            return
        results = evaluate_knob_batch(batch, self._totals)[free_row_count:]
        notable_indexes = (
            results["faults"].is_not_null() | (results["status"] == "invalid")
        ).arg_true() + free_row_count
        for call in batch.iter_calls(
            [*range(free_row_count), *notable_indexes.head(2 * self._limit - len(self.rows) - free_row_count)]
        ):
            self._add_row(call)
        self.call_count += batch.rows.height

    def _add_row(self, call: WorkloadEntry) -> None:
        self.rows.append((call, evaluate_entry(self._workload.rules, call, self._workload.platform, measures=True)))


def iter_file_listings(workload: Workload, totals: Totals, limit: int) -> Iterator[FileListing]:
    """Evaluate each file of `workload`, add its results to `totals`, and yield its listing."""
    for file, parts in groupby(workload.iter_parts(), key=lambda part: part.file):
        listing = FileListing(file, workload, totals, limit)
        for part in parts:
            if isinstance(part, WorkloadEntry):
                listing.add_call(part)
            else:
                listing.add_batch(part)
        yield listing
