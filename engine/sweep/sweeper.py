"""Evaluates a grid in chunks on all cores, and summarizes the results."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from msgspec import Struct

from ..core.ir.result import Provenance
from ..core.runtime.batch import BatchEvaluator, Int64Array, count_cpu_cores
from ..core.runtime.rules import Rules
from .grid import Grid
from .regions import Region, RegionFinder

# Chunks are small enough to fit in the CPU cache, and for Ctrl-C to take effect immediately.
_NATIVE_CHUNK_SIZE = 65_536
_PYTHON_CHUNK_SIZE = 2_048
# Wide rows get shorter chunks, so that memory use does not depend on the size of the tiling data.
_MAX_VALUES_PER_CHUNK = 2**20


class MeasureSummary(Struct):
    """The statistics of one measure over the calls that have a plan."""

    least: int
    mean: float
    greatest: int


class Sweep(Struct):
    """The summary of a sweep. `regions` is None unless one or two knobs were swept and the regions are few enough."""

    pack: str
    platforms: list[str]
    cases: int
    templates: dict[str, int]
    refusals: dict[str, int]
    faults: dict[str, int]
    measures: dict[str, MeasureSummary]
    regions: list[Region] | None
    rules: Provenance


def map_chunks[T](
    grid: Grid, process_chunk: Callable[[range], T], *, is_native: bool, width: int = 1
) -> Iterator[tuple[range, T]]:
    """Yield each chunk of `grid` with the result of `process_chunk`, in order.

    With `is_native`, chunks are processed on all cores. `width` is the number of values per call. Only a few chunks are
    in memory at a time.
    """
    worker_count = count_cpu_cores() if is_native else 1
    chunk_size = min(_NATIVE_CHUNK_SIZE if is_native else _PYTHON_CHUNK_SIZE, _MAX_VALUES_PER_CHUNK // width + 1)
    pool = ThreadPoolExecutor(worker_count)
    try:
        yield from pool.map(
            lambda calls: (calls, process_chunk(calls)), grid.iter_chunks(chunk_size), buffersize=worker_count + 1
        )
    finally:
        pool.shutdown(cancel_futures=True)


class Sweeper:
    """Evaluates a grid and accumulates its statistics. An outcome is a template or a rejection."""

    def __init__(self, rules: Rules, grid: Grid) -> None:
        self.grid = grid
        self.evaluator = BatchEvaluator(rules, grid.pack.name)
        self.outcomes = self.evaluator.layout.list_outcomes()
        self._outcome_counts = np.zeros(len(self.outcomes), np.int64)
        self._fault_counts: Counter[str] = Counter()
        self._measure_statistics: dict[str, list[tuple[int, float, int, int]]] = {
            name: [] for name in grid.pack.measures.docs
        }
        self._regions = RegionFinder(grid)

    def iter_chunks(self, requested_slots: Collection[str] = ()) -> Iterator[tuple[range, dict[str, Int64Array]]]:
        """Evaluate the grid, and yield the call indexes of each chunk with its `requested_slots` and `outcome`."""
        slots = {*requested_slots, "template", "faults", "measured", *self.evaluator.layout.measures}

        def evaluate_chunk(calls: range) -> dict[str, Int64Array]:
            slot_values = self.evaluator.evaluate_batch(self.grid.build_batch(calls), slots)
            rejection_codes = slot_values["check"] + len(self.grid.pack.template.values)
            return slot_values | {
                "outcome": np.where(slot_values["check"] > 0, rejection_codes, slot_values["template"])
            }

        for calls, slot_values in map_chunks(
            self.grid, evaluate_chunk, is_native=self.evaluator.is_native, width=len(slots)
        ):
            self._accumulate_chunk(calls, slot_values)
            yield calls, slot_values

    def _accumulate_chunk(self, calls: range, slot_values: dict[str, Int64Array]) -> None:
        self._outcome_counts += np.bincount(slot_values["outcome"], minlength=len(self.outcomes))
        self._regions.add_chunk(calls.start, slot_values["outcome"])
        for name in self.evaluator.layout.decode_faults(int(np.bitwise_or.reduce(slot_values["faults"]))):
            self._fault_counts[name] += int(
                np.count_nonzero(slot_values["faults"] & 1 << self.grid.pack.bugfixes[name].flag.bit)
            )
        is_measured = slot_values["measured"] > 0
        for name, statistics in self._measure_statistics.items():
            values = (
                slot_values[f"measure.{name}"] if is_measured.all() else slot_values[f"measure.{name}"][is_measured]
            )
            if len(values):
                statistics.append(
                    (int(values.min()), float(values.sum(dtype=np.float64)), int(values.max()), len(values))
                )
                lows, sums, highs, counts = zip(*statistics, strict=True)
                statistics[:] = [(min(lows), sum(sums), max(highs), sum(counts))]

    def build_summary(self) -> Sweep:
        """Return the summary of the chunks that `iter_chunks` has evaluated."""
        pack, first_rejection_index = self.grid.pack, len(self.grid.pack.template.values)

        def rank_counts(names: Collection[str], counts: Int64Array) -> dict[str, int]:
            return dict(
                Counter({name: int(count) for name, count in zip(names, counts, strict=True) if count}).most_common()
            )

        return Sweep(
            pack=pack.name,
            platforms=[str(platform) for platform in self.grid.axes[0].labels],
            cases=int(self._outcome_counts.sum()),
            templates=rank_counts(pack.template.values, self._outcome_counts[:first_rejection_index]),
            refusals=rank_counts(self.evaluator.layout.checks, self._outcome_counts[first_rejection_index:]),
            faults=dict(self._fault_counts.most_common()),
            measures={
                name: MeasureSummary(low, total / count, high)
                for name, statistics in self._measure_statistics.items()
                for low, total, high, count in statistics
            },
            regions=self._regions.build_regions([outcome.format_label() for outcome in self.outcomes]),
            rules=self.evaluator.configured_pack.pack.build_provenance(),
        )
