"""Converts the worksheets of an Excel workbook to CSV, so that one reader handles both formats."""

import csv
import io
from collections.abc import Collection, Iterator
from typing import IO, NamedTuple

from python_calamine import CalamineError, CalamineWorkbook, CellError, SheetTypeEnum, SheetVisibleEnum

from ..core.errors import InputError

# Excel stores the typed shape `128,256` as the number 128256, but never does so for fewer than four digits.
_MIN_GROUPED_NUMBER = 1000


class Worksheet(NamedTuple):
    """The cell values of one worksheet."""

    name: str
    is_visible: bool
    rows: list[list[object]]

    def encode_csv(self, label_indexes: Collection[int] = ()) -> bytes:
        """Return one CSV line for each row. The columns at `label_indexes` contain names, not numbers."""
        text = io.StringIO()
        csv.writer(text, lineterminator="\n").writerows(
            [_format_cell(cell, is_label=index in label_indexes) for index, cell in enumerate(row)] for row in self.rows
        )
        return text.getvalue().encode()


def read_worksheets(stream: IO[bytes], file: str) -> Iterator[Worksheet]:
    """Yield the non-empty worksheets of the workbook in `stream`. A vertically merged cell applies to all its rows."""
    try:
        with CalamineWorkbook.from_filelike(io.BytesIO(stream.read())) as workbook:
            for metadata in workbook.sheets_metadata:
                if metadata.typ != SheetTypeEnum.WorkSheet:
                    continue
                sheet = workbook.get_sheet_by_name(metadata.name, load_merged_cells=True)
                # An error value read as an empty cell would select the knob's default.
                rows: list[list[object]] = [[*row] for row in sheet.to_python(False, preserve_errors=True)]
                for (top, left), (bottom, _) in sheet.merged_cell_ranges:
                    for row in rows[top + 1 : bottom + 1]:
                        row[left : left + 1] = rows[top][left : left + 1]
                if rows:
                    yield Worksheet(metadata.name, metadata.visible == SheetVisibleEnum.Visible, rows)
    except CalamineError as error:
        raise InputError(f"cannot read {file} as an Excel workbook: {error}") from None


def _format_cell(cell: object, *, is_label: bool) -> str:
    if isinstance(cell, CellError):
        return cell.value
    if isinstance(cell, bool):
        return str(cell).lower()
    if isinstance(cell, int | float) and cell.is_integer():
        # Integer columns accept the suffix `.0` and shape columns reject it, so such a shape is never misread.
        return str(int(cell)) if is_label or cell < _MIN_GROUPED_NUMBER else f"{int(cell)}.0"
    return " ".join(str(cell).splitlines())
