"""The structured reason why a call is rejected."""

from collections.abc import Mapping

from msgspec import Struct

from ..diagnostics import Span
from .expressions import Expr
from .steps import Check, Formula, RangeCheck, Search, Table


class Rejection(Struct, frozen=True):
    """The `check` name, the IR `node` that failed, and the `values` that it read.

    `summary`, `allowed_rows`, `doc` and `span` are the parts of the message. They are for display only.
    """

    check: str
    node: Check | Table | Search | RangeCheck | Formula
    values: Mapping[Expr, object]
    summary: str
    span: Span
    doc: str = ""
    allowed_rows: str = ""

    def format_reason(self) -> str:
        """Return `summary`, followed by `allowed_rows` if the table is short enough to list them."""
        return f"{self.summary}; allowed: {self.allowed_rows}" if self.allowed_rows else self.summary

    def format_message(self) -> str:
        """Return the text of `Result.message`."""
        reason = self.format_reason()
        return f"{reason}. {self.doc} ({self.span})" if self.doc else f"{reason}. ({self.span})"
