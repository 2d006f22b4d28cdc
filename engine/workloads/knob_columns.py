"""Converts a column of knob values to the knob's type, for knob files and for `Rules.columns`."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import polars as pl

from ..core.ir.pack import Knob
from ..core.ir.types import Value
from ..core.limits import MAX_RANK
from .calls import capture_input_error

_PLAIN_SHAPE = r"^[\[(]?(0|[1-9][0-9]{0,17})((, ?|x)(0|[1-9][0-9]{0,17}))*[\])]?$"
_DTYPES: dict[object, pl.DataType] = {"integer": pl.Int64(), "boolean": pl.Boolean(), "shape": pl.List(pl.Int64)}


class ParsedColumn(NamedTuple):
    """A row has a value, or an error message, or neither if its cell is null."""

    values: pl.Series
    errors: pl.Series


def parse_knob_column(column: pl.Series, knob: Knob, parse_text: Callable[[Knob, str], Value]) -> ParsedColumn:
    """Convert `column` to the type of `knob`. `parse_text` gets only the cells that no vectorized cast accepts."""
    dtype = _DTYPES.get(knob.var.type, pl.String())
    values = _cast_valid_cells(column, knob, dtype)
    if values.null_count() == column.null_count():
        return ParsedColumn(values.alias(knob.var.name), make_null_column(len(column), pl.String()))
    texts = pl.select(pl.when(values.is_null()).then(cast_to_text(column))).to_series()
    parsed, errors = parse_distinct_texts(texts, partial(parse_text, knob), dtype)
    return ParsedColumn(pl.select(pl.coalesce(values, parsed)).to_series().alias(knob.var.name), errors)


def parse_distinct_texts(texts: pl.Series, parse: Callable[[str], object], dtype: pl.DataType) -> ParsedColumn:
    """Map `texts` to a column of `dtype`, with one call of `parse` for each distinct text."""
    if texts.null_count() == len(texts):
        return ParsedColumn(make_null_column(len(texts), dtype), make_null_column(len(texts), pl.String()))
    is_constant = not texts.has_nulls() and texts.eq(texts[0]).all()
    distinct = texts[:1] if is_constant else texts.drop_nulls().unique()
    parsed = [capture_input_error(parse, text) for text in distinct]
    values = pl.Series([value for value, _ in parsed], dtype=dtype)
    errors = pl.Series([error or None for _, error in parsed], dtype=pl.String)
    if is_constant:
        return ParsedColumn(values.new_from_index(0, len(texts)), errors.new_from_index(0, len(texts)))
    indexes = texts.cast(pl.Enum(distinct)).to_physical()
    has_errors = errors.null_count() < len(errors)
    return ParsedColumn(
        values.gather(indexes), errors.gather(indexes) if has_errors else make_null_column(len(texts), pl.String())
    )


def cast_to_text(column: pl.Series) -> pl.Series:
    """Return `column` as strings, with a list in brackets."""
    if isinstance(column.dtype, pl.List | pl.Array):
        return "[" + column.cast(pl.List(pl.String)).list.eval(pl.element().fill_null("null")).list.join(",") + "]"
    return column.cast(pl.String)


def make_null_column(row_count: int, dtype: pl.DataType) -> pl.Series:
    """Return a column of `row_count` nulls of type `dtype`."""
    return pl.Series(dtype=dtype).clear(row_count)


def _cast_valid_cells(column: pl.Series, knob: Knob, dtype: pl.DataType) -> pl.Series:
    """Cast the cells that are valid for `knob` and in canonical notation to `dtype`. The others become null."""
    if knob.range is None:
        return column if column.dtype == dtype == pl.Boolean else make_null_column(len(column), dtype)
    low, high = knob.range
    if dtype == pl.Int64 and (column.dtype.is_integer() or column.dtype == pl.String):
        values = column.cast(dtype, strict=False)
        is_valid = values.is_between(low, high)
        if column.dtype == pl.String:
            # Reject leading zeros: an unquoted 4,096 puts `096` in the next column.
            is_valid &= ~column.str.starts_with("0") | (column == "0")
    elif dtype != pl.Int64 and column.dtype in (dtype, pl.String):
        values = column
        if column.dtype == pl.String:
            entries = column.str.strip_chars("[]()").str.replace_many([" ", "x"], ["", ","]).str.split(",")
            values = _keep_cells(entries.cast(dtype, strict=False), column.str.contains(_PLAIN_SHAPE))
        is_valid = values.list.len() <= MAX_RANK
        # One pass over all entries is much faster than a pass over each list.
        if not values.explode().is_between(low, high).all(ignore_nulls=False):
            is_valid &= values.list.drop_nulls().list.len() == values.list.len()
            is_valid &= (values.list.min() >= low) & (values.list.max() <= high)
    else:
        return make_null_column(len(column), dtype)
    return _keep_cells(values, is_valid)


def _keep_cells(column: pl.Series, mask: pl.Series) -> pl.Series:
    """Return `column` with a null in each row where `mask` is not true."""
    return column if mask.all(ignore_nulls=False) else pl.select(pl.when(mask).then(column)).to_series()
