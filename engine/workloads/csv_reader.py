"""Reads the CSV dialects of profilers, test tools and spreadsheets."""

import csv
import io
import re
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import partial
from typing import IO, NamedTuple

from ..core.errors import InputError
from ..core.limits import MAX_CASE_BYTES
from .files import HEAD_BYTES
from .import_rules import normalize_name

OP_COLUMNS = ("op", "operator")
ID_COLUMNS = ("id", "name")
MAX_HEADER_LINE = 50

_DELIMITERS = ",;\t|"
_MAX_HEADER_PROBE_CELLS = 8
TITLE_PADDING = " \t\ufeff"


class CsvHeader(NamedTuple):
    """The header row of `file`. `titles` are its cells, and `names` are the normalized titles."""

    file: str
    line: int
    delimiter: str
    titles: list[str]
    names: list[str]

    def find_column(self, *names: str) -> int | None:
        """Return the index of the first column of `names` that the file has, or None."""
        for name in filter(self.names.__contains__, map(normalize_name, names)):
            if self.names.count(name) > 1:
                title = self.titles[self.names.index(name)]
                raise InputError(
                    f"{self.file}, line {self.line}: there are two columns `{title}`", hint="remove one of them"
                )
            return self.names.index(name)
        return None

    def find_columns(self, names: Iterable[str]) -> dict[str, int]:
        """Return the index of each column of `names` that the file has."""
        return {name: index for name in names if (index := self.find_column(name)) is not None}

    def require_column(self, *names: str) -> int:
        """Return the index of the first column of `names` that the file has, or raise `InputError`."""
        index = self.find_column(*names)
        if index is None:
            raise InputError(f"{self.file}, line {self.line}: the header has no column `{names[0]}`")
        return index

    def collect_titles(self) -> set[str]:
        """Return the lower-case titles. A row that contains two of them is also a header."""
        return {title.lower() for title in self.titles if title}

    def find_column_mismatch(self, cells: list[str]) -> str:
        """Return why `cells` do not match the columns of the header, or an empty string if they match."""
        counts = f"this row has {len(cells)} cells, but the header has {len(self.names)}"
        if len(cells) < len(self.names):
            return f"{counts}; is it truncated?"
        if "".join(cells[len(self.names) :]).strip():
            return f"{counts}; put quotes around a cell that contains `{self.delimiter}`"
        return ""


def find_header(file: str, head: bytes, is_header: Callable[[Collection[str]], object]) -> CsvHeader | None:
    """Return the first line of `head` whose normalized names `is_header` accepts, or None.

    Earlier lines are a preamble. A preamble line that `is_header` also accepts is skipped if the header follows it.
    """
    lines = re.split(r"\r\n|\r|\n", head.decode("utf-8-sig", errors="replace").replace("\0", ""))
    if len(head) == HEAD_BYTES:
        lines.pop()  # The last line is truncated.
    header = None
    for line_number, line in enumerate(lines[:MAX_HEADER_LINE], 1):
        cells_by_delimiter = {
            candidate: next(csv.reader([line], delimiter=candidate, skipinitialspace=True), [])
            for candidate in _DELIMITERS
        }
        delimiter = max(cells_by_delimiter, key=lambda candidate: len(cells_by_delimiter[candidate]))
        titles = _trim_titles(cells_by_delimiter[delimiter])
        names = list(map(normalize_name, titles))
        if header and any(names) and not (is_header(names) and all(name[:1].isalpha() for name in names if name)):
            break
        if is_header(names):
            header = CsvHeader(file, line_number, delimiter, titles, names)
    return header


def _trim_titles(cells: list[str]) -> list[str]:
    """Strip `cells` and drop trailing empty ones, of which a spreadsheet can save thousands."""
    titles = [cell.strip(TITLE_PADDING) for cell in cells]
    while titles and not titles[-1]:
        titles.pop()
    return titles


def open_below_header(stream: IO[bytes], header: CsvHeader) -> IO[str]:
    """Return `stream` as text, positioned at the line after `header`."""
    text = io.TextIOWrapper(stream, encoding="utf-8-sig")
    for _ in range(header.line):
        text.readline()
    return text


def iter_lines(text: IO[str]) -> Iterator[str]:
    """Yield the lines of `text`. A line over the size limit is split, and its first part still exceeds the limit."""
    return iter(partial(text.readline, MAX_CASE_BYTES + 2), "")


def iter_data_rows(stream: IO[bytes], header: CsvHeader) -> Iterator[tuple[int, list[str]]]:
    """Yield the line number and the cells of each data row of `stream`."""
    return parse_rows(iter_lines(open_below_header(stream, header)), header, header.line + 1)


def parse_rows(lines: Iterable[str], header: CsvHeader, line: int) -> Iterator[tuple[int, list[str]]]:
    """Yield the line number and cells of each row of `lines`, from `line`. Skip empty rows and repeated headers."""
    row_lines: list[str] = []

    def iter_buffered_lines() -> Iterator[str]:
        size = 0
        for text in lines:
            size = size + len(text) if row_lines else len(text.rstrip("\n"))
            if size > MAX_CASE_BYTES:
                cause = f"this row is over the limit of {MAX_CASE_BYTES >> 20} MB"
                hint = "check for an unclosed quote" if row_lines else ""
                raise InputError(f"{header.file}, line {line}: {cause}", hint=hint)
            row_lines.append(text)
            yield text
        # The reader requests another line for an incomplete row only inside a quoted cell.
        if row_lines:
            raise csv.Error("unexpected end of data")

    csv.field_size_limit(max(csv.field_size_limit(), 2 * MAX_CASE_BYTES))
    make_reader, header_titles = (
        partial(csv.reader, delimiter=header.delimiter, skipinitialspace=True),
        header.collect_titles(),
    )
    try:
        for cells in make_reader(iter_buffered_lines()):
            if len(row_lines) > 1:
                # An unclosed quote would merge the next rows into one cell, so multi-line rows are parsed strictly.
                next(make_reader(row_lines, strict=True))
            # Fast path: a row that starts with a digit string is neither empty nor a header.
            if cells and (cells[0].isdigit() or _is_data_row(cells, header, header_titles, line)):
                yield line, cells
            line += len(row_lines)
            row_lines.clear()
    except csv.Error as error:
        raise InputError(f"{header.file}, line {line}: a quote is not closed ({error})") from None


def _is_data_row(cells: list[str], header: CsvHeader, header_titles: set[str], line: int) -> bool:
    matching_titles = header_titles.intersection(
        [cell.strip(TITLE_PADDING).lower() for cell in cells[:_MAX_HEADER_PROBE_CELLS]]
    )
    if len(matching_titles) < min(2, len(header_titles)):
        return any(map(str.strip, cells))
    if list(map(normalize_name, _trim_titles(cells))) != header.names:
        raise InputError(
            f"{header.file}, line {line}: a second header has different columns", hint="split the file at this line"
        )
    return False
