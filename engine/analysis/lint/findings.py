"""The result records of `tilerules check`."""

from typing import Any, Literal

from msgspec import Struct

from ...core.diagnostics import Span

Evidence = Literal["proved", "shown", "undecided"]

# The finding codes that an `accept` entry can suppress.
SUPPRESSIBLE_CODES = (
    "gap",
    "overlap",
    "dead-row",
    "division-by-zero",
    "index-out-of-range",
    "broken-invariant",
    "unused-param",
    "unused-name",
)


class Finding(Struct, omit_defaults=True, kw_only=True):
    """A rule error that is `proved`, or `shown` by the counterexample `case`; or a possible error that is `undecided`.

    `command` reproduces the counterexample. `subject` names the table, row, formula or invariant, and does not depend
    on line numbers. `causes` names the rows and checks that make a row unreachable, and `faults` the vendor faults that
    the case triggers.
    """

    pack: str
    code: str
    evidence: Evidence
    file: str
    line: int
    column: int
    subject: str
    message: str
    causes: list[str] = []
    faults: list[str] = []
    case: dict[str, Any] | None = None
    command: str | None = None
    calls_tried: int | None = None
    reason: str | None = None

    def get_span(self) -> Span:
        """Return the source location of this finding."""
        return Span(self.file, self.line, self.column)


def make_finding(
    pack: str, code: str, evidence: Evidence, span: Span, subject: str, message: str, **fields: Any
) -> Finding:
    """Return a finding located at `span`. `fields` sets its optional fields."""
    location: dict[str, Any] = span._asdict()
    return Finding(pack=pack, code=code, evidence=evidence, **location, subject=subject, message=message, **fields)


class CheckStatistics(Struct):
    """The counts for one pack: errors proved impossible, rows that some call selects, and evaluated calls."""

    proved: int = 0
    rows_won: int = 0
    calls_tried: int = 0
    calls_swept: int = 0


class CheckResult(Struct):
    """The result of `check`. Only `findings` cause a failure. Each finding in `accepted` has its author's `reason`."""

    findings: list[Finding] = []
    accepted: list[Finding] = []
    undecided: list[Finding] = []
    packs: dict[str, CheckStatistics] = {}
