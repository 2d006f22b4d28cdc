"""The step-by-step record of one evaluation."""

from collections.abc import Mapping, Sequence
from itertools import compress

from msgspec import Struct

from ...ir.expressions import Expr
from ...ir.rejection import Rejection
from ...ir.steps import Cell, Check, Group, Let, Row, Search, Table, collect_terms


class TraceEvent(Struct):
    """One executed step. For a table or a guard, `inputs` has the values that its cells read.

    `matched` has the result of each cell. For a violated invariant that did not reject the call, `waived_by` has the
    bugfixes whose faults waived it.
    """

    step: Let | Table | Search | Group | Check
    inputs: dict[Expr, object] = {}
    matched: dict[Cell, bool] = {}
    selected_row: Row | None = None
    outputs: dict[str, object] = {}
    waived_by: list[str] = []

    def find_first_failed_cell(self, cells: Sequence[Cell]) -> Cell | None:
        """Return the first of `cells` that did not match, or None."""
        return next((cell for cell in cells if not self.matched[cell]), None)


class Trace(list[TraceEvent]):
    """Generated code calls these methods. It sets `rejection` even if it was compiled without tracing."""

    # The struct that holds the tiling data, once a step has initialized it.
    struct_name: str | None = None

    rejection: Rejection | None = None

    def record_cells(
        self, step: Table | Group, terms: Sequence[object], matches: Sequence[bool], cell_indices: Mapping[Cell, int]
    ) -> None:
        """Add an event for `step`, which read `terms`. `cell_indices` maps each cell to its index in `matches`."""
        inputs = dict(zip(step.terms if isinstance(step, Table) else collect_terms(cell_indices), terms, strict=True))
        self.append(TraceEvent(step, inputs, {cell: matches[index] for cell, index in cell_indices.items()}))

    def record_selected_row(self, table: Table, row_index: int) -> None:
        """Store the selected row of `table` in the last event."""
        self[-1].selected_row = table.rows[row_index]

    def record_outputs(self, step: Let | Table | Search, values: Sequence[object]) -> None:
        """Record the `values` that `step` assigned. A table already has its event from `record_cells`."""
        if isinstance(step, Table):
            targets = step.outputs
        else:
            targets = step.targets if isinstance(step, Let) else step.results
            self.append(TraceEvent(step))
        self[-1].outputs = {target.name: value for target, value in zip(targets, values, strict=True)}

    def record_invariant(
        self, check: Check, cell: Cell, holds: bool, terms: Sequence[object], waived: Sequence[bool]
    ) -> None:
        """Record whether `cell` of the invariant `check` holds. `waived` has one entry for each waiver of `check`."""
        if not self or self[-1].step is not check:
            self.append(TraceEvent(check))
        self[-1].inputs |= zip(collect_terms([cell]), terms, strict=True)
        self[-1].matched[cell] = holds
        if not holds:
            self[-1].waived_by = [waiver.bugfix.name for waiver in compress(check.waivers, waived)]
