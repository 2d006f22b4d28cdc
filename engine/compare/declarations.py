"""Flatten a pack into the declarations that an author edits, without layout, comments or docs."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from msgspec import Struct

from ..core.diagnostics import Span
from ..core.ir.expressions import Expr
from ..core.ir.pack import Pack
from ..core.ir.steps import (
    Cell,
    Check,
    Filter,
    Group,
    Let,
    Origin,
    RangeCheck,
    Row,
    Search,
    Step,
    StoreFields,
    Table,
    conjoin_cells,
)
from ..core.ir.traversal import iter_steps
from ..core.ir.types import EnumType, format_value
from ..core.runtime.configured_pack import ConfiguredPack
from .model import EditKind


class SourceValue(NamedTuple):
    """A value of a declaration. Two values are equal if either their `text` or their `meaning` is equal."""

    text: str
    meaning: object = None


class Declaration(Struct):
    """One editable element of a pack.

    `condition` is true when a row matches, a guard passes or a check holds. `owner` names the enclosing search.
    """

    kind: EditKind
    name: str
    parts: dict[str, SourceValue]
    span: Span | None = None
    step: Step | None = None
    row: Row | None = None
    condition: Expr | None = None
    owner: str = ""


def collect_declarations(configured_pack: ConfiguredPack) -> list[Declaration]:
    """Return all declarations of `configured_pack`, with its configured params and bugfixes."""
    pack = configured_pack.pack
    declarations = [
        Declaration(EditKind.PARAM, name, {"": SourceValue(str(configured_pack.params[name]))}, param.span)
        for name, param in pack.params.items()
    ]
    declarations += [
        Declaration(EditKind.RANGE, name, {"": SourceValue("{}..{}".format(*param.range))}, param.span)
        for name, param in pack.params.items()
    ]
    declarations += [
        Declaration(EditKind.BUGFIX, name, {"": SourceValue("on" if is_enabled else "off")})
        for name, is_enabled in configured_pack.bugfixes.items()
    ]
    declarations += [*_iter_manifest_declarations(pack), *_iter_step_declarations(pack.steps)]
    declarations += [
        Declaration(EditKind.MEASURE, declaration.name, declaration.parts, declaration.span)
        for declaration in _iter_step_declarations(pack.measures.steps)
    ]
    return declarations + collect_knob_declarations(pack)


def collect_knob_declarations(pack: Pack) -> list[Declaration]:
    """Return the declarations in the `knobs.yaml` of `pack`."""
    if not (knob_program := pack.knob_program):
        return []
    declarations = [Declaration(EditKind.KNOB, "platform", {"default": SourceValue(knob_program.platform)})]
    for name, knob in knob_program.knobs.items():
        values = "{}..{}".format(*knob.range) if knob.range else format_value(list(knob.choices))
        declarations.append(
            Declaration(
                EditKind.KNOB, name, {"default": SourceValue(format_value(knob.default)), "values": SourceValue(values)}
            )
        )
    return declarations + [
        Declaration(EditKind.KNOB, declaration.name, declaration.parts, declaration.span)
        for declaration in _iter_step_declarations(knob_program.steps)
    ]


def has_same_knobs(old: Pack, new: Pack) -> bool:
    """Return whether every combination of knobs builds the same case in both packs."""
    old_knobs, new_knobs = (
        [(declaration.name, declaration.parts) for declaration in collect_knob_declarations(pack)]
        for pack in (old, new)
    )
    return old_knobs == new_knobs and old.interface.build_comparison_key() == new.interface.build_comparison_key()


def _iter_manifest_declarations(pack: Pack) -> Iterator[Declaration]:
    for op, signature in pack.interface.ops.items():
        optional = signature.inputs[len(signature.required) :]
        tensors = {"inputs": signature.required, "optional_inputs": optional, "outputs": signature.outputs}
        parts = {
            name: SourceValue(", ".join(tensor.key for tensor in tensor_list)) for name, tensor_list in tensors.items()
        }
        parts |= {f"attribute {name}": SourceValue(format_value(default)) for name, default in signature.attrs.items()}
        yield Declaration(EditKind.SIGNATURE, op, parts)
    for value_type in dict.fromkeys((pack.template, *(attr.type for attr in pack.interface.attrs.values()))):
        if isinstance(value_type, EnumType):
            yield Declaration(EditKind.ENUM, value_type.name, {"": SourceValue(", ".join(value_type.values))})
    for name, layout in pack.structs.items():
        parts = {
            field.name: SourceValue(f"{field.ctype}[{field.length}]" if field.length else field.ctype)
            for field in layout.fields
        }
        yield Declaration(EditKind.STRUCT, name, parts)


def _collect_cell_values(cells: Iterable[Cell], prefix: str = "") -> dict[str, SourceValue]:
    return {prefix + cell.column.text: SourceValue(cell.text, cell.get_condition()) for cell in cells}


def _iter_step_declarations(steps: Iterable[Step], owner: str = "") -> Iterator[Declaration]:
    for step in steps:
        match step:
            case Let(origin=Origin.INITIALIZER):
                continue
            case Let(targets, formula):
                name = targets[0].record if targets[1:] else targets[0].name
                yield Declaration(
                    EditKind.FORMULA,
                    name,
                    {"": SourceValue(formula.text, formula.expr)},
                    formula.span,
                    step,
                    owner=owner,
                )
            case Check():
                bugfix_parts = {"bugfix": SourceValue("yes")} if step.flag else {}
                for waiver in step.waivers:
                    cells = " ".join(f"({cell.column.text}: {cell.text})" for cell in waiver.cells)
                    bugfix_parts[f"waived_by {waiver.bugfix.name} {cells}".strip()] = SourceValue("yes")
                kind = EditKind.INVARIANT if step.is_invariant else EditKind.CHECK
                yield Declaration(
                    kind,
                    step.name,
                    _collect_cell_values(step.cells) | bugfix_parts,
                    step.span,
                    step,
                    None,
                    conjoin_cells(step.cells),
                )
            case RangeCheck(formula, ctype):
                yield Declaration(EditKind.FIT, formula.text, {"": SourceValue(ctype)}, formula.span, step)
            case StoreFields():
                for field, formula in step.values:
                    yield Declaration(
                        EditKind.FIELD, field.name, {"": SourceValue(formula.text, formula.expr)}, formula.span, step
                    )
            case Group(cells):
                span = cells[0].column.span if cells else None
                yield Declaration(
                    EditKind.GUARD,
                    step.name or _find_first_step_name(step),
                    _collect_cell_values(cells),
                    span,
                    step,
                    None,
                    conjoin_cells(cells),
                )
                yield from _iter_step_declarations((*step.steps, *step.otherwise), owner)
            case Table():
                parts = {"hit": SourceValue(step.hit), "refuse": SourceValue(step.no_match_check or "nothing")}
                yield Declaration(EditKind.TABLE, step.name, parts, step.span, step, owner=owner)
                for row in step.rows:
                    yield Declaration(
                        EditKind.ROW,
                        f"{step.name}.{row.id}",
                        collect_row_conditions(row) | _collect_row_outputs(row),
                        row.span,
                        step,
                        row,
                        row.build_condition(),
                        owner,
                    )
            case Search():
                parts = {"over": SourceValue(", ".join(bound.text for bound in step.over))}
                parts["pick"] = SourceValue("first" if step.first_only else _describe_pick(step.is_better))
                for filter_step in (inner for inner in step.body if isinstance(inner, Filter)):
                    for name, cell in _collect_cell_values(
                        [filter_step.cell], "while " if filter_step.ends_search else "where "
                    ).items():
                        # A trailing space keeps a second filter on the same column distinct.
                        parts[f"{name} " if name in parts else name] = cell
                yield Declaration(EditKind.SEARCH, step.name, parts, step.span, step)
                source_steps = (
                    inner
                    for inner in (*step.body, *step.keep)
                    if inner.origin not in (Origin.FIELD_COPY, Origin.IMPLICIT)
                )
                yield from _iter_step_declarations(source_steps, step.name)


def collect_row_conditions(row: Row) -> dict[str, SourceValue]:
    """Return the cells, the bugfix and the `unless` clauses of `row`, by label."""
    parts = _collect_cell_values(row.cells) | ({"bugfix": SourceValue(row.bugfix.name)} if row.bugfix else {})
    for unless in row.unless:
        cells = ", ".join(f"{name}: {cell.text}" for name, cell in _collect_cell_values(unless.cells).items())
        name = f"unless {unless.bugfix.name}"
        parts[name] = SourceValue(f"{parts[name].text} or {cells}" if name in parts else cells)
    return parts


def _collect_row_outputs(row: Row) -> dict[str, SourceValue]:
    meanings = {let.targets[0].name: let.formula.expr for let in row.then}
    return {f"then {name}": SourceValue(text, meanings.get(name)) for name, text in row.output_texts}


def _describe_pick(is_better: Expr) -> str:
    comparison = getattr(is_better, "args", [None])[-1]
    if comparison is None:
        return "last"
    field = comparison.args[0].field
    return f"{'min' if '<' in comparison.op else 'max'} {field}, ties {'last' if '=' in comparison.op else 'first'}"


def _find_first_step_name(group: Group) -> str:
    """Return the name of the first step in `group`, which identifies an unnamed guard."""
    for step in iter_steps(group.steps):
        match step:
            case Let():
                return step.targets[0].name
            case Check() | Table() | Search():
                return step.name
            case RangeCheck():
                return step.formula.text
            case StoreFields():
                return step.struct.name
    return ""
