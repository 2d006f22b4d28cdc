"""Writes result frames as CSV or Parquet, one chunk at a time."""

from collections.abc import Iterable, Iterator
from io import BytesIO
from pathlib import Path
from typing import BinaryIO

import polars as pl
lazy import pyarrow.parquet as pq

from ..core.runtime.batch import Int64Array
from .frames import ResultTable
from .grid import Grid


def build_grid_frame(grid: Grid, calls: range, table: ResultTable, slot_values: dict[str, Int64Array]) -> pl.DataFrame:
    """Return the platform, knob and result columns of `calls`. A knob with the name of a result gets a prefix."""
    knobs = [
        pl.Series(axis.name, axis.labels).gather(indexes)
        if axis.labels
        else pl.Series(axis.name, axis.take_values(indexes))
        for axis, indexes in grid.compute_indexes(calls).items()
    ]
    knobs = [knob.alias(f"knob.{knob.name}") if knob.name in table.fields else knob for knob in knobs]
    return table.build_frame(slot_values).select(
        *(pl.lit(knob.item(), knob.dtype).alias(knob.name) if len(knob) == 1 else knob for knob in knobs), pl.all()
    )


def write_csv(frames: Iterable[pl.DataFrame], stream: BinaryIO) -> None:
    """Write `frames` to `stream` as one CSV table, with shapes in brackets."""
    for index, frame in enumerate(frames):
        shape_columns = pl.col(pl.List(pl.Int64))
        text_frame = frame.with_columns(
            ("[" + shape_columns.cast(pl.List(pl.String)).list.join(", ") + "]").name.keep()
        )
        # Writing through a buffer preserves `BrokenPipeError`, which polars would replace with another error.
        buffer = BytesIO()
        text_frame.write_csv(buffer, include_header=index == 0)
        stream.write(buffer.getvalue())


def write_parquet(frames: Iterator[pl.DataFrame], path: Path) -> None:
    """Write `frames`, which must not be empty, to the Parquet file `path`."""
    first_table = next(frames).to_arrow()
    with pq.ParquetWriter(path, first_table.schema, compression="zstd") as writer:
        writer.write_table(first_table)
        for frame in frames:
            writer.write_table(frame.to_arrow())
