"""Source locations and diagnostics."""

from typing import NamedTuple

from .text import append_hint


class _SpanStart(NamedTuple):
    file: str
    line: int = 1
    column: int = 1


class Span(_SpanStart):
    """A range in a file. It unpacks, compares and hashes as its start. Lines and columns count from 1.

    `end` is the line and column after the last character, or None if only the start is known.
    """

    end: tuple[int, int] | None = None

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"


class Diagnostic(NamedTuple):
    """One error in a file, with its location."""

    span: Span
    code: str
    message: str
    hint: str = ""

    def __str__(self) -> str:
        return f"{self.span}:{self.span.column}: {append_hint(self.message, self.hint)} [{self.code}]"
