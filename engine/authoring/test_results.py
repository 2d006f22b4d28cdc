"""The result records of `tilerules test`."""

from msgspec import Struct


class Failure(Struct):
    """The error messages of one failed example or case."""

    id: str | int
    file: str
    line: int
    messages: list[str]


class RowLocation(Struct):
    """A row, as `TABLE.ROW`, and its source location."""

    row: str
    file: str
    line: int


class Suite(Struct, omit_defaults=True, kw_only=True):
    """A pack's examples, or a file's cases, and the `engines` that ran all of them.

    For a pack, `rows` counts the rows that are not `accepted` as dead, and `uncovered` lists those that no example
    selects. For a file, `without_expect` counts the cases that were skipped.
    """

    name: str
    engines: list[str]
    passed: int
    failures: list[Failure]
    rows: int | None = None
    uncovered: list[RowLocation] | None = None
    accepted: list[RowLocation] | None = None
    without_expect: int = 0

    def compute_coverage(self) -> float:
        """Return the percentage of `rows` that an example selects."""
        return 100 * (self.rows - len(self.uncovered or ())) / self.rows if self.rows else 100


class ExampleEdit(Struct):
    """A change to an example. `line` refers to the edited file."""

    id: str
    file: str
    line: int
    message: str


class TestReport(Struct, kw_only=True):
    """The result of a run. It has `passed` if nothing failed and no pack is `below` the required coverage."""

    passed: bool = True
    suites: list[Suite] = []
    below: list[str] = []
    edits: list[ExampleEdit] = []
    notes: list[str] = []
