"""Converts workload results to data frames, for CSV and Parquet. This module imports polars."""

from collections.abc import Iterator
from itertools import groupby, islice
from typing import Any

import polars as pl

from ..core.frontend.syntax import MeasuresFile
from ..core.ir.plan import PLAN_INTEGER_CTYPES
from ..core.ir.result import Result
from ..core.runtime.rules import Rules
from ..workloads.calls import WorkloadEntry
from ..workloads.knob_files import ROW_INDEX, KnobBatch
from ..workloads.run import evaluate_entries
from ..workloads.totals import Totals
from ..workloads.workload import Workload
from .frames import evaluate_columns

_ROWS_PER_FRAME = 20_000
_PLAN_SCHEMA = {
    "status": pl.String,
    "check": pl.String,
    "template": pl.String,
    **{name: pl.UInt64 if ctype == "uint64" else pl.Int64 for name, ctype in PLAN_INTEGER_CTYPES.items()},
}
_RECORDED_SCHEMA = {"recorded_block_dim": pl.Int64, "count": pl.Int64, "time_us": pl.Float64}
_FORMULA_START = r"^(\s*[=+\-@]|[\t\r])"


def iter_result_frames(workload: Workload, totals: Totals) -> Iterator[pl.DataFrame]:
    """Yield the results of `workload` as frames with the same columns, and add them to `totals`.

    There is one row per call, or per distinct call of a profile.
    """
    rules = workload.rules
    measures = _list_measure_names(rules)
    schema: dict[str, Any] = dict.fromkeys(("id", "op", "call"), pl.String) | _PLAN_SCHEMA | {"faults": pl.String}
    schema |= dict.fromkeys(measures, pl.Int64) | _RECORDED_SCHEMA | {"message": pl.String}
    for are_calls, parts in groupby(workload.iter_parts(), key=lambda part: isinstance(part, WorkloadEntry)):
        if are_calls:
            calls = (part for part in parts if isinstance(part, WorkloadEntry))
            evaluated_calls = totals.count_results(evaluate_entries(rules, calls, workload.platform, measures=True))
            while rows := [
                _build_result_row(call, result, measures) for call, result in islice(evaluated_calls, _ROWS_PER_FRAME)
            ]:
                yield pl.DataFrame(rows, schema, orient="row")
        else:
            for batch in (part for part in parts if isinstance(part, KnobBatch)):
                frame = evaluate_knob_batch(batch, totals, include_details=True)
                frame = frame.with_columns(id=batch.build_ids(), op=batch.rows["op"], count=1)
                yield frame.select(
                    (pl.col(name) if name in frame else pl.lit(None)).cast(dtype).alias(name)
                    for name, dtype in schema.items()
                )
    # Raised before the writer finishes, so that an existing output file is kept.
    workload.validity.require_valid_calls()


def evaluate_knob_batch(batch: KnobBatch, totals: Totals, *, include_details: bool = False) -> pl.DataFrame:
    """Evaluate `batch` with the native engine, add the results to `totals`, and return one row per call.

    `include_details` adds the measures, and the knobs as a string.
    """
    frames = []
    for op, knobs in batch.knobs.items():
        measures = batch.rules.get_pack(op).measures.docs if include_details else {}
        # Usually all rows have one platform. Dropping the column then saves a pass over it.
        platform = knobs["platform"][0]
        has_one_platform = (knobs["platform"] == platform).all()
        knob_columns = knobs.drop(ROW_INDEX, "platform") if has_one_platform else knobs.drop(ROW_INDEX)
        results = evaluate_columns(batch.rules, op, knob_columns, platform, fields=[*_PLAN_SCHEMA, "faults", *measures])
        plan = [pl.col(name).cast(dtype) for name, dtype in _PLAN_SCHEMA.items()]
        faults = pl.when(pl.col("faults") != "").then("faults")
        frame = results.select(*plan, faults, *measures).with_columns(knobs[ROW_INDEX])
        frames.append(frame.with_columns(_describe_knobs(knobs)) if include_details else frame)
    invalid_rows = batch.rows.with_columns(pl.int_range(pl.len()).alias(ROW_INDEX)).filter(
        pl.col("problem").is_not_null()
    )
    if invalid_rows.height:
        message = pl.concat_str(pl.lit(f"{batch.file}, line "), "line", pl.lit(": "), "problem")
        null_columns = [pl.lit(None, pl.String).alias(name) for name in ("check", "template", "faults")]
        frames.append(invalid_rows.select(ROW_INDEX, *null_columns, status=pl.lit("invalid"), message=message))
    frame = frames[0] if len(frames) == 1 else pl.concat(frames, how="diagonal_relaxed").sort(ROW_INDEX)
    outcomes = frame.group_by("status", "check", "template", "faults", maintain_order=True)
    counts = outcomes.agg(pl.len(), pl.col(ROW_INDEX).head(totals.MAX_EXAMPLES))
    for status, check, template, faults, count, row_indexes in counts.iter_rows():
        ids = batch._replace(rows=batch.rows[row_indexes]).build_ids()
        totals.add_result(Result(None, status, (faults or "").split(), template, check=check), count, ids)
    return frame


def escape_spreadsheet_formulas(frame: pl.DataFrame) -> pl.DataFrame:
    """Return `frame` with an apostrophe before each string that a spreadsheet would evaluate as a formula."""
    # The other string columns start with a name that the rules have validated.
    unsafe_columns = [name for name in ("id", "message") if frame[name].str.contains(_FORMULA_START).any()]
    return frame.with_columns(pl.col(unsafe_columns).str.replace(_FORMULA_START, "'$0"))


def _list_measure_names(rules: Rules) -> list[str]:
    """Return the measure names of all packs, because the header is written before the operators are known."""
    paths = (directory / "measures.yaml" for directory in rules.source.pack_directories.values())
    files = filter(rules.source.has_file, paths)
    return list(
        dict.fromkeys(str(name) for file in files for name in rules.source.read_record(file, MeasuresFile).measures)
    )


def _build_result_row(call: WorkloadEntry, result: Result, measures: list[str]) -> tuple[object, ...]:
    plan = (getattr(result, name) for name in _PLAN_SCHEMA)
    measure_values = (result.measures.get(name) if result.measures else None for name in measures)
    op, description = call.describe_call() if result.status != "invalid" else (None, None)
    recorded = call.block_dim, call.count, call.time_us and round(call.time_us, 3)
    return (
        str(call.id),
        op,
        description,
        *plan,
        " ".join(result.faults) or None,
        *measure_values,
        *recorded,
        result.message,
    )


def _describe_knobs(knobs: pl.DataFrame) -> pl.Series:
    assignments = [
        pl.lit(f"{name}=")
        + (pl.col(name).cast(pl.List(pl.String)).list.join(",") if dtype == pl.List else pl.col(name).cast(str))
        for name, dtype in knobs.drop(ROW_INDEX, "platform").schema.items()
    ]
    description = pl.concat_str(assignments, separator=" ", ignore_nulls=True) if assignments else pl.lit("")
    return knobs.with_columns(call=description)["call"]
