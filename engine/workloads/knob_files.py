"""Reads a CSV or Parquet file of knobs into typed columns. Importing this imports polars."""

import io
import re
from collections.abc import Collection, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import IO, NamedTuple, Protocol

import polars as pl
lazy import pyarrow as pa
lazy import pyarrow.parquet as pq

from ..core.errors import InputError
from ..core.interrupts import disable_syscall_restart
from ..core.ir.pack import Knob
from ..core.ir.types import Value, format_value
from ..core.runtime.knobs import PLATFORM_KNOBS, require_knob_program
from ..core.runtime.overrides import parse_knob_value
from ..core.runtime.rules import Rules
from ..core.text import describe_unknown_name, truncate_text
from .calls import ImportWarnings, WorkloadEntry, capture_input_error
from .csv_batches import read_column_batches
from .csv_reader import ID_COLUMNS, OP_COLUMNS, CsvHeader
from .decimals import convert_full_width, normalize_integer
from .files import format_file_name
from .import_rules import normalize_name
from .knob_columns import cast_to_text, parse_distinct_texts, parse_knob_column

# No knob has a name of this form.
ROW_INDEX = "#row_index"

_COMMENT_COLUMNS = ("doc", "note", "notes", "comment", "comments", "remark", "remarks", "description")
_BATCH_ROWS = 2**17
_CALLS_PER_CHUNK = 10_000


class ReaderContext(Protocol):
    """The settings of a `Workload` that the knob file readers use."""

    rules: Rules
    platform: str | None
    op: str | None
    notes: ImportWarnings
    extra_columns: Collection[str]

    def require_platform(self, file: str) -> str: ...


class KnobBatch(NamedTuple):
    """A batch of rows of a knob file.

    `rows` has the columns `number`, `line`, `id` (null if the file has none), `op` and `problem` (null for a valid
    row). `knobs` has the valid rows of each op in the format of `Rules.columns`, with their `ROW_INDEX` in `rows`.
    `extra_cells` has the columns of `Workload.extra_columns` that the file has, as strings.
    """

    rules: Rules
    file: str
    rows: pl.DataFrame
    knobs: dict[str, pl.DataFrame]
    extra_cells: dict[str, pl.Series]
    delimiter: str

    def build_ids(self) -> pl.Series:
        """Return the call id of each row: its `id` cell, or `FILE:ROW`."""
        return self.rows.select(pl.coalesce("id", pl.lit(f"{self.file}:") + pl.col("number").cast(str))).to_series()

    def iter_calls(self, indexes: Iterable[int] | None = None) -> Iterator[WorkloadEntry]:
        """Yield the entries, with complete cases, of the rows at `indexes`, or of all rows if None."""
        row_indexes = list(range(self.rows.height) if indexes is None else indexes)
        for start in range(0, len(row_indexes), _CALLS_PER_CHUNK):
            chunk_indexes = row_indexes[start : start + _CALLS_PER_CHUNK]
            selected_frames = (frame.filter(pl.col(ROW_INDEX).is_in(chunk_indexes)) for frame in self.knobs.values())
            knobs = {row.pop(ROW_INDEX): row for frame in selected_frames for row in frame.iter_rows(named=True)}
            for index, (row_number, line, explicit_id, op, error_message) in zip(
                chunk_indexes, self.rows[chunk_indexes].iter_rows(), strict=True
            ):
                call = WorkloadEntry(
                    explicit_id or f"{self.file}:{row_number}", self.file, line, None, error_message or ""
                )
                if not error_message:
                    call.knobs = {name: value for name, value in knobs[index].items() if value is not None}
                    build_case = partial(self.rules.case, op, call.knobs.pop("platform"), **call.knobs)
                    call.case, call.problem = capture_input_error(build_case)
                yield call


def read_csv_batches(stream: IO[bytes], header: CsvHeader, context: ReaderContext) -> Iterator[KnobBatch]:
    """Yield the batches of the CSV knob file `stream`, which has `header`."""
    return _iter_knob_batches(read_column_batches(stream, header), header, context)


def read_parquet_batches(path: str, stream: IO[bytes], context: ReaderContext) -> Iterator[KnobBatch]:
    """Yield the batches of the Parquet knob file `path`. `stream` is read only if `path` is not seekable."""

    def iter_frames() -> Iterator[tuple[pl.DataFrame, pl.Series]]:
        line = 1
        for batch in parquet_file.iter_batches(_BATCH_ROWS):
            batch.validate(full=True)
            yield pl.DataFrame(batch), pl.int_range(line, line + len(batch), eager=True)
            line += len(batch)

    file = format_file_name(path)
    try:
        # The Parquet metadata is at the end, so only a regular, uncompressed file can be streamed.
        is_regular_file = path != "-" and Path(path).is_file() and not path.lower().endswith(".gz")
        with Path(path).open("rb") if is_regular_file else io.BytesIO(stream.read()) as source:
            # The Parquet reader of polars panics on a damaged file, so pyarrow reads it.
            parquet_file = pq.ParquetFile(source)
            titles = parquet_file.schema_arrow.names
            yield from _iter_knob_batches(
                iter_frames(), CsvHeader(file, 0, ",", titles, list(map(normalize_name, titles))), context
            )
    except (pa.ArrowException, pl.exceptions.PolarsError) as error:
        raise InputError(f"cannot read {file}: {str(error).splitlines()[0]}") from None


def _iter_knob_batches(
    frames: Iterable[tuple[pl.DataFrame, pl.Series]], header: CsvHeader, context: ReaderContext
) -> Iterator[KnobBatch]:
    disable_syscall_restart()
    builder, row_count = _KnobBatchBuilder(header, context), 0
    for frame, lines in frames:
        cells = frame.select(_trim_cells(column).alias(str(index)) for index, column in enumerate(frame))
        is_non_empty = cells.select(~pl.all_horizontal(pl.all().is_null())).to_series()
        if not is_non_empty.all():
            cells, lines = cells.filter(is_non_empty), lines.filter(is_non_empty)
        if cells.height:
            yield builder.build_batch(
                cells, pl.int_range(row_count + 1, row_count + 1 + cells.height, eager=True), lines
            )
        row_count += cells.height


def _trim_cells(column: pl.Series) -> pl.Series:
    if column.dtype != pl.String or column.null_count() == len(column):
        return column
    trimmed = column.str.strip_chars()
    return trimmed.replace("", None) if (trimmed == "").any() else trimmed


class _KnobBatchBuilder:
    """Converts the cells of one knob file to `KnobBatch` records."""

    def __init__(self, header: CsvHeader, context: ReaderContext) -> None:
        self._header, self._context, self._rules = header, context, context.rules
        self._id_index, self._op_index = header.find_column(*ID_COLUMNS), header.find_column(*OP_COLUMNS)
        self._platform_index = header.find_column("platform", "soc")
        if self._op_index is None and context.op is None:
            raise InputError(f"{header.file} does not name its operator", hint="add an `op` column, or specify `--op`")
        if self._platform_index is None:
            context.require_platform(header.file)
        self._extra_indexes = header.find_columns(context.extra_columns)
        reserved_indexes = (self._id_index, self._op_index, self._platform_index, *self._extra_indexes.values())
        self._knob_indexes = [
            header.require_column(name) if name else index
            for index, name in enumerate(header.names)
            if index not in reserved_indexes and name not in _COMMENT_COLUMNS
        ]

    def build_batch(self, cells: pl.DataFrame, row_numbers: pl.Series, lines: pl.Series) -> KnobBatch:
        """Parse `cells` as a batch. `row_numbers` and `lines` have the position of each row in the file."""

        def read_text_column(index: int | None, default: str | None = None) -> pl.Series:
            if index is None or index == cells.width:
                return pl.repeat(default, cells.height, dtype=pl.String, eager=True)
            texts = cast_to_text(cells[:, index])
            return texts if default is None else texts.fill_null(default)

        ops, op_errors = parse_distinct_texts(
            read_text_column(self._op_index, self._context.op or ""), self._resolve_op_name, pl.String()
        )
        platforms = read_text_column(self._platform_index, self._context.platform or "")
        platforms, platform_errors = parse_distinct_texts(platforms, self._resolve_platform_name, pl.String())
        column_mismatches = read_text_column(len(self._header.names))
        errors = pl.select(pl.coalesce(column_mismatches, op_errors, platform_errors)).to_series()
        indexed_cells = cells.with_columns(platforms.alias("platform"), pl.int_range(pl.len()).alias(ROW_INDEX))
        knobs = {}
        for op in ops.drop_nulls().unique(maintain_order=True):
            typed_knobs, knob_errors = self._parse_knobs(op, indexed_cells.filter((ops == op) & errors.is_null()))
            if (is_invalid := knob_errors.is_not_null()).any():
                errors = errors.scatter(typed_knobs[ROW_INDEX].filter(is_invalid), knob_errors.filter(is_invalid))
            if not is_invalid.all():
                knobs[op] = typed_knobs.filter(~is_invalid)
        # In a row with too many or too few cells, the id may be in another column.
        ids = pl.select(pl.when(column_mismatches.is_null()).then(read_text_column(self._id_index))).to_series()
        rows = pl.DataFrame({"number": row_numbers, "line": lines, "id": ids, "op": ops, "problem": errors})
        extra_cells = {name: read_text_column(index) for name, index in self._extra_indexes.items()}
        return KnobBatch(self._rules, self._header.file, rows, knobs, extra_cells, self._header.delimiter)

    def _resolve_op_name(self, raw_name: str) -> str:
        if not raw_name:
            raise InputError("this row names no operator", hint="fill in its `op`, or specify `--op`")
        pack, op = self._rules.resolve_operator(raw_name)
        require_knob_program(pack)
        return op or pack.name

    def _resolve_platform_name(self, raw_name: str) -> str:
        if not raw_name:
            raise InputError("this row names no `platform`", hint="add one, or specify `--platform`")
        return self._rules.platforms.resolve_name(raw_name)

    def _parse_knobs(self, op: str, cells: pl.DataFrame) -> tuple[pl.DataFrame, pl.Series]:
        knobs_by_name = {
            normalize_name(name): knob
            for name, knob in (require_knob_program(self._rules.get_pack(op)).knobs | PLATFORM_KNOBS).items()
        }
        typed_columns = [cells[ROW_INDEX], cells["platform"]]
        error_columns = [pl.repeat(None, cells.height, dtype=pl.String, eager=True)]
        for index in self._knob_indexes:
            column, title = cells[:, index], self._header.titles[index]
            if (knob := knobs_by_name.get(normalize_name(title))) is None:
                if column.null_count() == len(column):
                    continue
                self._check_unknown_column(index, [knob.var.name for knob in knobs_by_name.values()])
                unknown_knob_errors = pl.when(column.is_not_null()).then(
                    pl.lit(f"{op} has no knob `{title}`; leave the cell empty")
                )
                error_columns.append(pl.select(unknown_knob_errors).to_series())
                continue
            values, knob_errors = parse_knob_column(column, knob, _parse_cell)
            if column.has_nulls() and knob.var.name not in PLATFORM_KNOBS:
                default = f"uses the default, {format_value(knob.default)}"
                self._context.notes.add_note(f"{self._header.file}: an empty `{title}` of {op} {default}")
            typed_columns.append(values)
            error_columns.append(knob_errors)
        return pl.DataFrame(typed_columns), pl.select(pl.coalesce(error_columns)).to_series()

    def _check_unknown_column(self, index: int, knobs: list[str]) -> None:
        """Raise `InputError` unless the column at `index` can be a knob of another operator in the same file."""
        file, title = self._header.file, self._header.titles[index]
        if not title:
            raise InputError(f"{file}: column {index + 1} has values, but no name in the header")
        packs = [] if self._op_index is None else self._rules.load_packs()
        if normalize_name(title) not in {
            normalize_name(name) for pack in packs if pack.knob_program for name in pack.knob_program.knobs
        }:
            raise InputError(f"{file}: {describe_unknown_name('knob in the header:', truncate_text(title), knobs)}")


def _parse_cell(knob: Knob, text: str) -> Value:
    """Parse `text` as a value of `knob`, in the notations that spreadsheets and input methods produce."""
    text = convert_full_width(text)
    if knob.var.type == "shape":
        if number := re.fullmatch(r"([0-9]{4,19})\.0", text):
            raise InputError(
                f"`{knob.var.name}` is stored as the number {number[1]}, which may be the shape {int(number[1]):,}",
                hint="write the shape in brackets, or format the column as text",
            )
        return parse_knob_value(knob, text.lower())
    return parse_knob_value(knob, normalize_integer(text) if knob.var.type in ("integer", "boolean") else text)
