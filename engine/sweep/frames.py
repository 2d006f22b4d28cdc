"""Evaluates columns of knobs, and converts result slots to a data frame."""

import re
from collections.abc import Collection, Mapping
from numbers import Real

import numpy as np
import polars as pl

from ..core.backends.native.abi import ResultLayout, encode_scalar, list_field_slots
from ..core.errors import InputError
from ..core.ir.pack import Knob
from ..core.ir.plan import PLAN_INTEGER_CTYPES, PLAN_SCALAR_FIELDS
from ..core.ir.platform import PLATFORM_FIELD_LIMITS
from ..core.ir.steps import StructField
from ..core.ir.types import Value
from ..core.runtime.batch import (
    Batch,
    BatchEvaluator,
    Int64Array,
    ShapeColumn,
    convert_to_int64,
    count_cpu_cores,
)
from ..core.runtime.knobs import PLATFORM_KNOBS, resolve_knob_name
from ..core.runtime.overrides import parse_knob_value
from ..core.runtime.rules import Rules
from ..core.text import describe_unknown_name, truncate_text
from ..workloads.knob_columns import ParsedColumn, cast_to_text, parse_distinct_texts, parse_knob_column
from .grid import encode_default

_STATUS = pl.Enum(["ok", "rejected", "invalid"])


def evaluate_columns(
    rules: Rules,
    op: str,
    knobs: pl.DataFrame | Mapping[str, object],
    platform: str | None,
    fields: Collection[str] | None,
) -> pl.DataFrame:
    """Evaluate `op` for each row of `knobs`, and return the result columns `fields`, or all of them if None."""
    evaluator = BatchEvaluator(rules, op)
    table = ResultTable(evaluator.layout, fields)
    raw_columns = knobs.to_dict() if isinstance(knobs, pl.DataFrame) else knobs
    batch = build_batch(rules, evaluator, {**rules.get_op_knob(op), **raw_columns}, platform)
    if isinstance(knobs, pl.DataFrame):
        batch = batch._replace(row_count=knobs.height)
    return table.build_frame(evaluator.evaluate_batch(batch, table.required_slots, threads=count_cpu_cores()))


def _build_series(name: str, values: object, knob: Knob | None) -> pl.Series:
    """Convert `values` to a column. A scalar, or a flat list of integers for a shape knob, becomes one row."""
    if isinstance(values, np.ndarray | np.generic) and (values.ndim == 0 or values.dtype == object):
        values = values.tolist()
    if isinstance(values, str) or not isinstance(values, Collection):
        values = [values]
    elif knob and knob.var.type == "shape" and isinstance(values, list | tuple):
        is_one_shape = values and all(isinstance(element, int | np.integer) for element in values)
        values = [list(values)] if is_one_shape else [list(row) if isinstance(row, tuple) else row for row in values]
        # polars casts each shape to the dtype of the first shape, which would truncate a fraction.
        for row, shape in enumerate(values, 1):
            if isinstance(shape, list | np.ndarray) and (non_integers := list(filter(_is_non_integer, shape))):
                raise InputError(f"row {row}: `{name}` takes integers, not `{truncate_text(str(non_integers[0]))}`")
    try:
        series = pl.Series(name, values)
    except (TypeError, ValueError, OverflowError, pl.exceptions.PolarsError) as error:
        raise InputError(f"`{name}` is not a column of a single type: {str(error).splitlines()[0]}") from None
    element = series.dtype.inner if isinstance(series.dtype, pl.List | pl.Array) else series.dtype
    is_list = isinstance(series.dtype, pl.List | pl.Array)
    if is_list and not (knob and knob.var.type == "shape"):
        raise InputError(f"`{name}` takes one value per row, not a list")
    if element.is_nested() or element.is_object() or (is_list and not (element.is_numeric() or element == pl.Null)):
        raise InputError(f"`{name}` cannot be a column of {series.dtype}")
    return series


def _is_non_integer(entry: object) -> bool:
    return isinstance(entry, bool | np.bool_) or not (isinstance(entry, Real) and entry % 1 == 0)


def build_batch(
    rules: Rules, evaluator: BatchEvaluator, raw_columns: Mapping[str, object], platform: str | None
) -> Batch:
    """Validate `raw_columns` and encode them as a `Batch`. `platform` applies to the rows that name no platform."""
    knob_program = evaluator.knob_program
    names = {
        raw_name: raw_name if raw_name == "platform" else resolve_knob_name(knob_program, raw_name)
        for raw_name in raw_columns
    }
    knob_series = {
        name: _build_series(name, raw_columns[raw_name], knob_program.knobs.get(name))
        for raw_name, name in names.items()
    }
    lengths = {len(series) for series in knob_series.values()} - {1} or {1}
    if len(lengths) > 1 or len(knob_series) < len(raw_columns):
        raise InputError("each knob must appear once, and all columns must have the same length")
    default_platform_name = platform or knob_program.platform
    platform_names = (
        knob_series.get("platform", pl.Series([default_platform_name])).cast(pl.String).fill_null(default_platform_name)
    )
    platforms = list(rules.platforms.values())
    platform_indexes = _require_values(
        parse_distinct_texts(platform_names, lambda name: platforms.index(rules.platforms[name]), pl.Int64())
    ).to_numpy()
    columns: dict[str, Int64Array | ShapeColumn] = {}
    for name, knob in PLATFORM_KNOBS.items():
        columns[name] = defaults = convert_to_int64([getattr(entry, name) for entry in platforms])[platform_indexes]
        if name in knob_series:
            columns[name] = np.where(
                knob_series[name].is_null().to_numpy(), defaults, _encode_column(knob, knob_series[name])
            )
    for name, knob in knob_program.knobs.items():
        columns[name] = _encode_column(knob, knob_series[name]) if name in knob_series else encode_default(knob)
    return Batch(lengths.pop(), columns)


def _encode_column(knob: Knob, column: pl.Series) -> Int64Array | ShapeColumn:
    """Validate `column` for `knob`, and encode it for a `Batch`. A null becomes the knob's default."""
    knob_type = knob.var.type
    if knob.range is None and knob_type != "boolean":
        codes = parse_distinct_texts(
            cast_to_text(column), lambda text: encode_scalar(knob_type, parse_knob_value(knob, text)), pl.Int64()
        )
        return convert_to_int64(_require_values(codes).fill_null(encode_scalar(knob_type, knob.default)).to_numpy())
    entry_dtype = column.dtype.inner if isinstance(column.dtype, pl.List | pl.Array) else column.dtype
    if knob.range and entry_dtype.is_numeric():
        values = _require_values(parse_knob_column(_cast_to_integers(column), knob, _parse_numeric_text))
    else:
        values = _require_values(parse_knob_column(column, knob, parse_knob_value))
    if values.has_nulls():
        values = values.fill_null(pl.lit(knob.default, values.dtype))
    if knob_type != "shape":
        return convert_to_int64(values.to_numpy())
    ranks = convert_to_int64(values.list.len().to_numpy())
    entries = convert_to_int64(values.filter(ranks > 0).explode().to_numpy())
    return ShapeColumn(np.cumsum(ranks) - ranks, ranks, entries)


def _cast_to_integers(column: pl.Series) -> pl.Series:
    """Cast the numbers of `column` to Int64, unless that would change one of them."""
    column = column.arr.to_list() if isinstance(column.dtype, pl.Array) else column
    dtype = pl.List(pl.Int64) if column.dtype.is_nested() else pl.Int64()
    if column.dtype == dtype:
        return column
    numbers = column.explode() if column.dtype.is_nested() else column
    is_exact = numbers.cast(pl.Int64, strict=False).cast(numbers.dtype).eq_missing(numbers).all()
    return column.cast(dtype) if is_exact else column


def _parse_numeric_text(knob: Knob, text: str) -> Value:
    """Parse the `text` of a numeric cell, in which `64.0` is an integer."""
    return parse_knob_value(knob, re.sub(r"\.0+\b", "", text))


def _require_values(column: ParsedColumn) -> pl.Series:
    """Return the values of `column`, or raise the error of its first invalid row."""
    if column.errors.null_count() < len(column.errors):
        index = column.errors.is_not_null().arg_true()[0]
        raise InputError(f"row {index + 1}: {column.errors[index]}")
    return column.values


class ResultTable:
    """Converts result slots to named, typed columns. A value that does not apply to a row is null."""

    def __init__(self, layout: ResultLayout, fields: Collection[str] | None) -> None:
        self._layout = layout
        # A field or a measure gets a prefix if its name conflicts with another column.
        reserved_names = ["status", "check", *PLAN_SCALAR_FIELDS, "faults", "platform", *PLATFORM_FIELD_LIMITS]
        reserved_names += layout.pack.knob_program.knobs if layout.pack.knob_program else ()
        self._tiling_data_fields: dict[str, tuple[StructField, list[int]]] = {}
        for struct_index, struct in enumerate(layout.pack.structs.values()):
            for field in struct.fields:
                name = f"tiling_data.{field.name}" if field.name in reserved_names else field.name
                existing = self._tiling_data_fields.get(name)
                if existing and list_field_slots(existing[0]) != list_field_slots(field):
                    name = f"{struct.name}.{field.name}"
                self._tiling_data_fields.setdefault(name, (field, []))[1].append(struct_index)
        measure_names = {name: name.partition(".")[2] for name in layout.measures}
        self._measures = {
            slot if name in (*reserved_names, *self._tiling_data_fields) else name: slot
            for slot, name in measure_names.items()
        }
        available_fields = [
            "status",
            "check",
            *PLAN_SCALAR_FIELDS,
            "faults",
            *self._tiling_data_fields,
            *self._measures,
        ]
        if isinstance(fields, str):
            fields = [fields]
        self.fields = available_fields if fields is None else list(dict.fromkeys(fields))
        self.required_slots: set[str] = set()
        for name in self.fields:
            if name not in available_fields:
                raise InputError(describe_unknown_name("result field", name, available_fields))
            if name in self._tiling_data_fields:
                self.required_slots |= {"layout", *list_field_slots(self._tiling_data_fields[name][0])}
            elif name != "status":
                self.required_slots |= {"measured", self._measures[name]} if name in self._measures else {name}

    def build_frame(self, slot_values: Mapping[str, Int64Array]) -> pl.DataFrame:
        """Return a data frame with the columns `self.fields`, computed from `slot_values`."""
        has_rejections = bool(slot_values["check"].any())
        return pl.DataFrame(dict(slot_values)).select(
            self._build_column(name, slot_values, has_rejections).alias(name) for name in self.fields
        )

    def _build_column(self, name: str, slot_values: Mapping[str, Int64Array], has_rejections: bool) -> pl.Expr:
        layout, pack = self._layout, self._layout.pack
        if name in ("status", "check") and not has_rejections:
            return (
                _repeat_constant("ok", _STATUS) if name == "status" else _repeat_constant(None, pl.Enum(layout.checks))
            )
        if name == "faults" and not slot_values["faults"].any():
            return _repeat_constant("", pl.String())
        if name == "status":
            return _decode_enum((pl.col("check") > 0).cast(pl.UInt8) + pl.col("invalid").cast(pl.UInt8), _STATUS)
        if name == "check":
            return pl.when(pl.col("check") > 0).then(_decode_enum(pl.col("check"), pl.Enum(layout.checks)))
        if name == "faults":
            masks = pl.Series(slot_values["faults"]).unique().to_list()
            return pl.col("faults").replace_strict(
                masks, [" ".join(layout.decode_faults(mask)) for mask in masks], return_dtype=pl.String
            )
        if name in self._measures:
            return pl.when(pl.col("measured") == 1).then(pl.col(self._measures[name]))
        conditions = [pl.col("check") == 0] if has_rejections else []
        if name in self._tiling_data_fields:
            field, struct_indexes = self._tiling_data_fields[name]
            column = _build_tiling_data_column(field, slot_values)
            if len(struct_indexes) < len(pack.structs):
                conditions.append(pl.col("layout").is_in(struct_indexes))
        elif name == "template":
            column = _decode_enum(pl.col(name), pl.Enum(pack.template.values))
        else:
            column = pl.col(name).reinterpret(signed=PLAN_INTEGER_CTYPES.get(name) != "uint64")
        return pl.when(*conditions).then(column) if conditions else column


def _repeat_constant(value: str | None, dtype: pl.DataType) -> pl.Expr:
    return pl.repeat(value, pl.len(), dtype=dtype)


def _decode_enum(codes: pl.Expr, enum: pl.Enum) -> pl.Expr:
    return pl.lit(pl.Series(enum.categories, dtype=enum)).gather(codes)


def _build_tiling_data_column(field: StructField, slot_values: Mapping[str, Int64Array]) -> pl.Expr:
    first, *entries = list_field_slots(field)
    if field.length:
        return pl.concat_arr(entries).arr.to_list().list.head(pl.col(first)).cast(pl.List(pl.Int64))
    if field.ctype == "float32":
        return pl.lit(pl.Series(slot_values[first].view(np.float64)))
    return pl.col(first).reinterpret(signed=field.ctype != "uint64")
