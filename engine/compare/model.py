"""The records that `tilerules whatif` and `tilerules diff` return."""

from collections.abc import Iterable
from enum import StrEnum, auto
from typing import Any, Literal, cast

from msgspec import Struct

from ..core.ir.rejection import Rejection
from ..core.ir.result import Outcome, Result

Verdict = Literal["same", "changed", "unknown"]
RiskCode = Literal["finding", "invariant", "refusal", "example", "struct", "key", "version"]


class EditKind(StrEnum):
    """What an edit applies to. `target` is the platform that `--to-platform` selects."""

    PACK = auto()
    TARGET = auto()
    PIN = auto()
    STEPS = auto()
    PLATFORM = auto()
    PARAM = auto()
    RANGE = auto()
    BUGFIX = auto()
    SIGNATURE = auto()
    ENUM = auto()
    STRUCT = auto()
    FORMULA = auto()
    CHECK = auto()
    INVARIANT = auto()
    FIT = auto()
    FIELD = auto()
    GUARD = auto()
    TABLE = auto()
    ROW = auto()
    SEARCH = auto()
    MEASURE = auto()
    KNOB = auto()
    SOURCES = auto()
    WORKLOAD = auto()


class EditAction(StrEnum):
    """How an edit changes what it applies to."""

    ADDED = auto()
    REMOVED = auto()
    CHANGED = auto()
    MOVED = auto()
    RENAMED = auto()


class Cause(Struct):
    """Where the two traces of a call diverge: a table with both selected rows, or a name with both values.

    `outputs` maps each output of the table that differs for this call to its old and new value.
    """

    kind: Literal["table", "name", "check"]
    name: str
    before: str
    after: str
    outputs: dict[str, tuple[str, str]] = {}


class Example(Struct, kw_only=True, dict=True):
    """A call whose result differs between the sides.

    `call` is a short description, and `knobs` has the knobs that built the call. `commands` reproduces it on each side.
    `vendor` is true if every bugfix is disabled. `region` is the condition on the inputs under which both sides keep
    their selected rows.
    """

    pack: str
    call: str
    case: dict[str, Any]
    before: Result
    after: Result
    commands: tuple[str, str]
    vendor: bool = False
    knobs: dict[str, Any] | None = None
    cause: Cause | None = None
    region: str | None = None
    # Why `after` is rejected. Without an annotation it is not a field, so it stays out of the JSON.
    rejection = cast(Rejection | None, None)


class Part(Struct):
    """A cell, value or formula of an edited declaration. `before` or `after` is None if absent on that side."""

    name: str
    before: str | None
    after: str | None


class Edit(Struct, kw_only=True):
    """One edit to a pack, with its examples. `place` is its location. `calls_tried` is 0 if no search ran."""

    kind: EditKind
    name: str
    action: EditAction
    place: str = ""
    parts: list[Part] = []
    examples: list[Example] = []
    calls_tried: int = 0


class PackVerdict(Struct, kw_only=True):
    """The verdict on one pack. `basis` is the reason. A version is None if that side does not have the pack."""

    pack: str
    verdict: Verdict
    basis: str
    versions: tuple[str | None, str | None] | None = None
    calls_tried: int = 0
    edits: list[Edit] = []


class Transition(Struct, kw_only=True):
    """The changed calls of a workload that have the same old outcome and the same new outcome.

    An outcome is a template or a rejection. `fields` counts the calls that change each plan field. `example` is the
    minimal example.
    """

    pack: str
    before: str
    after: str
    calls: int
    time_us: float | None
    fields: dict[str, int]
    example: Example

    def get_outcomes(self) -> tuple[Outcome, Outcome]:
        """Return the outcomes whose labels are `before` and `after`."""
        return self.example.before.get_outcome(), self.example.after.get_outcome()


class FieldShift(Struct):
    """Statistics of a plan field or a measure, over the changed calls that have a plan on both sides.

    `rises` and `falls` count the calls in which the value increased and decreased.
    """

    pack: str
    name: str
    rises: int
    falls: int
    mean_before: float
    mean_after: float


class Risk(Struct):
    """A consequence of an edit that needs review. `command` reproduces it."""

    pack: str
    code: RiskCode
    message: str
    command: str | None = None


class Comparison(Struct, kw_only=True):
    """The result of a comparison.

    `cases` and the other counts cover the workloads. `time_share` is the fraction of a profile's time that is in
    changed calls. For several values of one param, `series` has a comparison for each value, and each count is the
    maximum.
    """

    verdict: Verdict
    old: str
    new: str
    cases: int = 0
    changed: int = 0
    newly_refused: int = 0
    newly_accepted: int = 0
    time_share: float | None = None
    workloads: list[str] = []
    packs: list[PackVerdict] = []
    moves: list[Transition] = []
    shifts: list[FieldShift] = []
    risks: list[Risk] = []
    examples: list[Example] = []
    notes: list[str] = []
    series: list[Comparison] = []


def combine_verdicts(verdicts: Iterable[Verdict]) -> Verdict:
    """Return `changed` if any of `verdicts` is, or else `unknown` if any is, or else `same`."""
    distinct = set(verdicts)
    if "changed" in distinct:
        return "changed"
    return "unknown" if "unknown" in distinct else "same"
