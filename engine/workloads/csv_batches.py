"""Reads CSV rows in batches, as string columns. This module imports polars."""

import io
import re
from collections.abc import Iterator
from itertools import chain
from typing import IO

import polars as pl

from ..core.limits import MAX_CASE_BYTES
from .csv_reader import TITLE_PADDING, CsvHeader, iter_lines, open_below_header, parse_rows

_BATCH_CHARACTERS = 2**22


def read_column_batches(stream: IO[bytes], header: CsvHeader) -> Iterator[tuple[pl.DataFrame, pl.Series]]:
    """Yield the cells of each batch of `stream`, and the line number of each row.

    polars parses chunks while they are well-formed. After that, the slower `parse_rows` parses the rest, and each batch
    has an additional last column with the result of `CsvHeader.find_column_mismatch`.
    """
    text, line, width = open_below_header(stream, header), header.line + 1, len(header.names)
    lines = iter_lines(text)
    while chunk := text.read(_BATCH_CHARACTERS) + next(lines, ""):
        if (cells := _parse_well_formed_chunk(chunk, header)) is None:
            break
        yield cells, pl.int_range(line, line + cells.height, eager=True)
        line += cells.height
    rows = parse_rows(chain(io.StringIO(chunk), lines), header, line)
    schema = {str(index): pl.String for index in range(width + 1)}
    while batch := list(_take_row_batch(rows, header)):
        yield pl.DataFrame([row for _, row in batch], schema, orient="row"), pl.Series([line for line, _ in batch])


def _take_row_batch(rows: Iterator[tuple[int, list[str]]], header: CsvHeader) -> Iterator[tuple[int, list[str]]]:
    """Yield the next batch of `rows`, each resized to the width of `header` and followed by its mismatch message."""
    remaining_characters, width = _BATCH_CHARACTERS, len(header.names)
    for line, row in rows:
        padding = [""] * (width - len(row))
        mismatch = header.find_column_mismatch(row) if len(row) != width else ""
        yield line, [*row[:width], *padding, mismatch]
        remaining_characters -= width + sum(map(len, row))
        if remaining_characters <= 0:
            return


def _parse_well_formed_chunk(chunk: str, header: CsvHeader) -> pl.DataFrame | None:
    """Return the cells of `chunk`, or None unless each line is a row of `header` and quotes enclose entire cells."""
    delimiter, width, lines = header.delimiter, len(header.names), chunk.removesuffix("\n").split("\n")
    if len(lines) * width > len(chunk) or max(map(len, lines)) > MAX_CASE_BYTES:
        return None
    unquoted = re.sub(rf'"(?<![^\n{delimiter}]")[^"\n]*"(?![^\n{delimiter}])', "_", chunk) if '"' in chunk else chunk
    if '"' in unquoted:
        return None
    index_header = delimiter.join(map(str, range(width)))
    try:
        cells = pl.read_csv(f"{index_header}\n{chunk}".encode(), separator=delimiter, infer_schema=False)
    except pl.exceptions.PolarsError:
        return None
    # polars pads a truncated row with nulls.
    if cells[:, -1].has_nulls() and any(line.count(delimiter) < width - 1 for line in unquoted.split("\n") if line):
        return None
    first_titled_column = cells[:, next(index for index, name in enumerate(header.names) if name)]
    has_header = (
        first_titled_column.str.strip_chars(TITLE_PADDING).str.to_lowercase().is_in(header.collect_titles()).any()
    )
    return None if has_header or cells.height != len(lines) else cells
