"""Attribute a changed call to one of several edits."""

from functools import cached_property
from typing import NamedTuple

from ..analysis.search.candidates import Candidate
from ..core.ir.expressions import ParamRef
from ..core.ir.result import Result, is_identical
from ..core.ir.steps import Check, Group, Let, RangeCheck, Search, Step, StoreFields, Table
from ..core.ir.traversal import collect_expressions, iter_nodes, iter_steps
from .divergence import find_divergences, find_root_divergences
from .examples import explain_both_sides
from .model import EditAction, EditKind
from .sides import Side
from .structural_diff import Change

# Edits of these kinds can change a call that has no trace on one side.
_PACK_LEVEL_KINDS = (EditKind.SIGNATURE, EditKind.ENUM, EditKind.PACK, EditKind.STEPS, EditKind.TARGET, EditKind.PIN)
_STEP_KINDS = (
    EditKind.FORMULA,
    EditKind.ROW,
    EditKind.TABLE,
    EditKind.SEARCH,
    EditKind.CHECK,
    EditKind.INVARIANT,
    EditKind.FIT,
)


class _TraceDivergence(NamedTuple):
    """The steps at which two traces diverge, their selected rows as `TABLE.ID`, and the last step of each trace."""

    names: set[str]
    selected_rows: set[str]
    last_steps: list[Step]


class ChangedCall:
    """A call whose result differs between the sides. It is traced at most once, for any number of edits."""

    def __init__(self, old: Side, new: Side, pack: str, call: Candidate, before: Result, after: Result) -> None:
        self._sides, self._pack, self._call = (old, new), pack, call
        self.before, self.after = before, after

    @cached_property
    def _divergence(self) -> _TraceDivergence | None:
        if not (explanations := explain_both_sides(*self._sides, self._call.build_case())):
            return None
        roots = find_root_divergences(find_divergences(*explanations))
        return _TraceDivergence(
            {root.name for root in roots},
            {f"{root.name}.{event.selected_row.id}" for root in roots for event in root[1:] if event.selected_row},
            [event.step for explanation in explanations for event in explanation.trace[-1:]],
        )

    def involves_edit(self, change: Change) -> bool:
        """Return whether the traces diverge at the step that `change` edits, or at a step that reads its param."""
        edit, declaration, before, after = change.edit, change.new or change.old, self.before, self.after
        if edit.kind == EditKind.PLATFORM:
            return self._call.platform_name == edit.name
        if declaration is None or not (divergence := self._divergence):
            return edit.kind in _PACK_LEVEL_KINDS
        if declaration.row and not declaration.owner:
            if edit.name in divergence.selected_rows:
                return True
            if edit.action != EditAction.MOVED:
                is_last_step = any(step is declaration.step for step in divergence.last_steps)
                return not divergence.names and before.check != after.check and is_last_step
        tiling_data = [result.tiling_data or {} for result in (before, after)]
        names = {*divergence.names, before.check, after.check}
        names |= {
            name
            for name in tiling_data[0] | tiling_data[1]
            if not is_identical(tiling_data[0].get(name), tiling_data[1].get(name))
        }
        if edit.kind == EditKind.PARAM:
            steps = (step for side in self._sides for step in iter_steps(side.rules.get_pack(self._pack).steps))
            return any(
                not names.isdisjoint(_collect_step_names(step)) and edit.name in _collect_read_params(step)
                for step in steps
            )
        if edit.kind == EditKind.FIELD:
            return edit.name in names or "overflow" in names
        if edit.kind in _STEP_KINDS and declaration.step:
            return not names.isdisjoint({declaration.owner, *_collect_step_names(declaration.step)})
        if isinstance(declaration.step, Group):
            return any(not names.isdisjoint(_collect_step_names(step)) for step in iter_steps([declaration.step]))
        return True


def _collect_step_names(step: Step) -> set[str]:
    """Return the names that identify `step` in a divergence, a rejection or the tiling data."""
    match step:
        case Let():
            return {var.name for var in step.targets}
        case Table() | Search() | Check():
            return {step.name}
        case RangeCheck():
            return {"overflow"}
        case StoreFields():
            return {field.name for field, _ in step.values}
        case Group():
            return {name for inner in step.steps for name in _collect_step_names(inner)}
    return set()


def _collect_read_params(step: Step) -> set[str]:
    steps = iter_steps([step]) if isinstance(step, Table | Search) else [step]
    return {
        node.name
        for inner_step in steps
        for expr in collect_expressions(inner_step)
        for node in iter_nodes(expr)
        if isinstance(node, ParamRef)
    }
