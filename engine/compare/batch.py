"""Compare large batches of knob rows as arrays. This module imports NumPy."""

from collections.abc import Callable
from functools import partial

import numpy as np

from ..core.errors import InputError
from ..core.ir.plan import PLAN_INTEGER_CTYPES, PLAN_SCALAR_FIELDS
from ..core.ir.platform import PLATFORM_FIELD_LIMITS
from ..core.ir.traversal import collect_read_names
from ..core.runtime.batch import Batch, BatchEvaluator, Int64Array, ShapeColumn, convert_to_int64
from ..core.runtime.knobs import require_knob_program
from ..sweep.grid import Grid
from ..sweep.sweeper import map_chunks
from ..workloads.calls import WorkloadEntry
from .declarations import has_same_knobs
from .examples import KnobValues, build_example
from .model import Example
from .pairing import CallPair, build_knob_call
from .scalar import WorkloadComparator
from .sides import Side
from .statistics import SUMMARIZED_FIELDS, ChangeStatistics
lazy from ..sweep.frames import build_batch
lazy from ..workloads.knob_files import ROW_INDEX, KnobBatch

OutputColumns = dict[str, Int64Array]

_MAX_TTK_CALLS = 100_000


def add_grid(comparator: WorkloadComparator, grid: Grid) -> None:
    """Evaluate every call of `grid` on both sides, and add the changes to `comparator`."""
    pack = grid.pack.name

    def build_call(index: int, side: Side = comparator.old) -> WorkloadEntry:
        platform_name, knobs = grid.get_call(index)
        name = " ".join(f"{knob}={value}".replace(" ", "") for knob, value in knobs.items())
        return build_knob_call(side.rules, pack, platform_name, knobs, name)

    def build_row_example(start: int, row: int) -> Example:
        platform_name, knobs = grid.get_call(start + row)
        return build_example(
            comparator.old, comparator.new, pack, build_call(start + row).case, KnobValues(platform_name, knobs)
        )

    if pack not in comparator.affected_packs:
        comparator.statistics.cases += grid.size
    elif batch_comparator := _create_batch_comparator(comparator, pack):

        def compare_chunk(indices: range) -> tuple[ChangeStatistics, Int64Array]:
            return batch_comparator.compare_batch(grid.build_batch(indices), partial(build_row_example, indices.start))

        for indices, (statistics, changed_rows) in map_chunks(
            grid, compare_chunk, is_native=batch_comparator.is_native
        ):
            comparator.statistics.merge_statistics(statistics)
            if comparator.changed_calls is not None:
                _check_ttk_call_limit(len(comparator.changed_calls) + len(changed_rows))
                comparator.changed_calls += map(build_call, (changed_rows + indices.start).tolist())
    else:
        is_shared = comparator.old.rules.source is comparator.new.rules.source
        for index in range(grid.size):
            old_call = build_call(index)
            comparator.add_pair(CallPair(old_call, old_call if is_shared else build_call(index, comparator.new)), None)


def add_knob_rows(comparator: WorkloadComparator, batch: KnobBatch, platform: str | None) -> None:
    """Evaluate the rows of `batch` on both sides, and add the changes to `comparator`."""
    rules = comparator.old.rules
    malformed_count = batch.rows.height - sum(frame.height for frame in batch.knobs.values())
    comparator.statistics.cases += malformed_count
    comparator.statistics.malformed += malformed_count
    for op, frame in batch.knobs.items():
        pack, row_indices = rules.resolve_pack_name(op), frame[ROW_INDEX]

        def build_row_example(row: int, pack: str = pack, row_indices: list[int] = row_indices) -> Example:  # type: ignore[assignment]
            call = next(batch.iter_calls([row_indices[row]]))
            case = call.case
            knobs = KnobValues(case["platform"], call.knobs or {}) if isinstance(case["platform"], str) else None
            return build_example(comparator.old, comparator.new, pack, case, knobs, str(call.id))

        if pack not in comparator.affected_packs:
            comparator.statistics.cases += frame.height
        elif batch_comparator := _create_batch_comparator(comparator, pack):
            knob_columns = {**rules.get_op_knob(op), **frame.drop(ROW_INDEX).to_dict()}
            statistics, changed_rows = batch_comparator.compare_batch(
                build_batch(rules, batch_comparator.old, knob_columns, platform)._replace(row_count=frame.height),
                build_row_example,
            )
            comparator.statistics.merge_statistics(statistics)
            if comparator.changed_calls is not None:
                comparator.changed_calls += batch.iter_calls(row_indices.gather(changed_rows).to_list())
        else:
            for call in batch.iter_calls(row_indices.to_list()):
                comparator.add_pair(CallPair(call, call), platform)


def _check_ttk_call_limit(changed_call_count: int) -> None:
    if changed_call_count > _MAX_TTK_CALLS:
        message = (
            f"cannot write the TTK list: at least {changed_call_count:,} calls changed, the limit is {_MAX_TTK_CALLS:,}"
        )
        raise InputError(message, hint="add a step to the sweep range, for example `tokens=1..9000:64`")


def _create_batch_comparator(comparator: WorkloadComparator, pack: str) -> _BatchComparator | None:
    """Return a comparator for `pack`, or None if the sides differ in their calls or their struct layouts."""
    old, new = comparator.old, comparator.new
    if not (old.has_pack(pack) and new.has_pack(pack)) or old.rules.platforms != new.rules.platforms:
        return None
    old_pack, new_pack = old.rules.get_pack(pack), new.rules.get_pack(pack)
    if not has_same_knobs(old_pack, new_pack) or list(old_pack.structs.values()) != list(new_pack.structs.values()):
        return None
    read_names = collect_read_names(require_knob_program(old_pack).steps)
    reads_platform = any(name.startswith("platform.") for name in read_names)
    return None if new.platform and reads_platform else _BatchComparator(comparator, pack)


class _BatchComparator:
    """Compares one pack in batches. Both sides must build the same call from a row and have the same structs."""

    def __init__(self, comparator: WorkloadComparator, pack: str) -> None:
        self._pack = pack
        self.old, self.new = (BatchEvaluator(side.rules, pack) for side in (comparator.old, comparator.new))
        self.is_native = self.old.is_native and self.new.is_native
        target = comparator.new.platform and comparator.new.rules.platforms[comparator.new.platform]
        self._platform_overrides = (
            {field_name: convert_to_int64(getattr(target, field_name)) for field_name in PLATFORM_FIELD_LIMITS}
            if target
            else {}
        )
        old_measures, new_measures = (
            dict(zip(side.layout.pack.measures.docs, side.layout.measures, strict=True))
            for side in (self.old, self.new)
        )
        self._measure_columns = {name: column for name, column in old_measures.items() if name in new_measures}
        outcomes = [side.layout.list_outcomes() for side in (self.old, self.new)]
        self._outcomes = list(dict.fromkeys(outcomes[0] + outcomes[1]))
        self._outcome_codes = [
            convert_to_int64(list(map(self._outcomes.index, side_outcomes))) for side_outcomes in outcomes
        ]

    def compare_batch(
        self, batch: Batch, build_row_example: Callable[[int], Example]
    ) -> tuple[ChangeStatistics, Int64Array]:
        """Return the statistics of `batch` and the indices of its changed rows."""
        statistics = ChangeStatistics()
        old, new = self._evaluate_sides(batch, [*PLAN_SCALAR_FIELDS, "layout", "fingerprint"])
        outcomes = [
            codes[
                np.where(
                    columns["check"] > 0, columns["check"] + len(side.layout.pack.template.values), columns["template"]
                )
            ]
            for side, columns, codes in zip((self.old, self.new), (old, new), self._outcome_codes, strict=True)
        ]
        has_both_plans = (old["check"] | new["check"]) == 0
        differs = {name: old[name] != new[name] for name in PLAN_INTEGER_CTYPES}
        differs["tiling_data"] = (old["fingerprint"] != new["fingerprint"]) | (old["layout"] != new["layout"])
        differs["template"] = outcomes[0] != outcomes[1]
        is_changed = differs["template"] | (has_both_plans & np.logical_or.reduce(list(differs.values())))
        statistics.cases, statistics.malformed = batch.row_count, int(np.count_nonzero(old["invalid"]))
        changed_rows = np.flatnonzero(is_changed)
        if len(changed_rows):
            transition_codes = outcomes[0] * len(self._outcomes) + outcomes[1]
            sizes = _estimate_row_sizes(batch)
            for transition_code in np.flatnonzero(np.bincount(transition_codes[changed_rows])).tolist():
                in_group = is_changed & (transition_codes == transition_code)
                before, after = divmod(transition_code, len(self._outcomes))
                group = statistics.groups[self._pack, self._outcomes[before], self._outcomes[after]]
                group.calls = int(np.count_nonzero(in_group))
                minimal_row = int(np.where(in_group, sizes, np.inf).argmin())
                group.offer_example(float(sizes[minimal_row]), partial(build_row_example, minimal_row))
                if has_both_plans[minimal_row]:
                    group.fields.update(
                        {name: int(np.count_nonzero(mask & in_group)) for name, mask in differs.items()}
                    )
            self._add_field_statistics(statistics, batch, np.flatnonzero(is_changed & has_both_plans), old, new)
        return statistics, changed_rows

    def _evaluate_sides(self, batch: Batch, requested_fields: list[str]) -> tuple[OutputColumns, OutputColumns]:
        new_batch = Batch(batch.row_count, batch.columns | self._platform_overrides)
        return self.old.evaluate_batch(batch, requested_fields), self.new.evaluate_batch(new_batch, requested_fields)

    def _add_field_statistics(
        self, statistics: ChangeStatistics, batch: Batch, rows: Int64Array, old: OutputColumns, new: OutputColumns
    ) -> None:
        if not len(rows):
            return
        pairs = {name: (old[name][rows].view(np.uint64), new[name][rows].view(np.uint64)) for name in SUMMARIZED_FIELDS}
        if self._measure_columns:
            # Measures cost as much as a plan, so evaluate them only for the changed rows.
            requested_fields = ["measured", *self._measure_columns.values()]
            before, after = self._evaluate_sides(_select_rows(batch, rows), requested_fields)
            is_measured = (before["measured"] & after["measured"]) > 0
            selection = slice(None) if is_measured.all() else is_measured
            for name, column in self._measure_columns.items():
                pairs[name] = before[column][selection], after[column][selection]  # type: ignore[assignment]
        for name, (old_values, new_values) in pairs.items():
            increase_count, decrease_count = (
                int(np.count_nonzero(new_values > old_values)),
                int(np.count_nonzero(new_values < old_values)),
            )
            statistics.sums[self._pack, name].add_calls(
                len(old_values),
                increase_count,
                decrease_count,
                float(old_values.sum(dtype=float)),
                float(new_values.sum(dtype=float)),
            )


def _select_rows(batch: Batch, rows: Int64Array) -> Batch:
    def select_values(column: Int64Array) -> Int64Array:
        return column[rows] if len(column) > 1 else column

    if len(rows) == batch.row_count:
        return batch
    columns = {
        name: ShapeColumn(select_values(column.starts), select_values(column.ranks), column.entries)
        if isinstance(column, ShapeColumn)
        else select_values(column)
        for name, column in batch.columns.items()
    }
    return Batch(len(rows), columns)


def _estimate_row_sizes(batch: Batch) -> np.ndarray[tuple[int], np.dtype[np.float64]]:
    """Return the product of the knobs of each row, which estimates its size without building its call."""
    sizes = np.ones(batch.row_count)
    for name, column in batch.columns.items():
        if isinstance(column, ShapeColumn):
            for axis in range(int(column.ranks.max())):
                entries = column.entries.take(column.starts + axis, mode="clip")
                sizes *= np.where(axis < column.ranks, np.maximum(entries, 1), 1)
        elif name not in PLATFORM_FIELD_LIMITS:
            sizes *= np.maximum(column, 1)
    return np.minimum(sizes, 1e300)
