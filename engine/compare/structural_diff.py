"""Match the declarations of two packs, and report which were added, removed, changed, moved or renamed."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from difflib import SequenceMatcher
from typing import NamedTuple

from msgspec.structs import replace

from ..core.ir.platform import PLATFORM_FIELD_LIMITS, Platform
from .declarations import Declaration, SourceValue
from .model import Edit, EditAction, EditKind, Part

# These cannot change the result of a given case. `call_edits` finds the effect of a knob on the cases it builds.
INERT_KINDS = (EditKind.RANGE, EditKind.MEASURE, EditKind.KNOB)

_NAME_PATTERN = re.compile(r"(?<![\w.])[A-Za-z_]\w*")
_DEFINITION_KINDS = (EditKind.FORMULA, EditKind.PARAM)
_RENAMABLE_KINDS = (*_DEFINITION_KINDS, EditKind.RANGE)
_ORDERED_KINDS = (EditKind.ROW, EditKind.CHECK, EditKind.INVARIANT, EditKind.TABLE, EditKind.FIT, EditKind.BUGFIX)


class Change(NamedTuple):
    """An edit, with its old and new declarations."""

    edit: Edit
    old: Declaration | None = None
    new: Declaration | None = None


def diff_declarations(old: list[Declaration], new: list[Declaration]) -> list[Change]:
    """Return the changes that turn `old` into `new`."""
    renames = _find_renames(old, new)
    changes = [
        Change(
            Edit(
                kind=declaration.kind,
                name=old_name,
                action=EditAction.RENAMED,
                place=_format_location(declaration),
                parts=[Part("", old_name, new_name)],
            )
        )
        for old_name, new_name in renames.items()
        for declaration in [
            next(
                declaration
                for declaration in new
                if declaration.name == new_name and declaration.kind in _RENAMABLE_KINDS
            )
        ]
    ]
    old = [_apply_renames(declaration, renames) for declaration in old]
    pairs = _match_declarations(old, new)
    position_changes = _find_reordered(old, new, pairs)
    for before, after in pairs:
        declaration = after or before
        assert declaration
        parts = _diff_parts(before, after)
        if before and after:
            if id(after) in position_changes:
                parts.append(position_changes[id(after)])
            if not parts:
                continue
            action = EditAction.MOVED if parts == [position_changes.get(id(after))] else EditAction.CHANGED
        elif declaration.kind == EditKind.RANGE:
            continue
        else:
            action = EditAction.ADDED if after else EditAction.REMOVED
        changes.append(
            Change(
                Edit(
                    kind=declaration.kind,
                    name=declaration.name,
                    action=action,
                    place=_format_location(declaration),
                    parts=parts,
                ),
                before,
                after,
            )
        )
    # Deduplicate: a candidate field is declared in every search over those candidates.
    return list({repr(change.edit): change for change in reversed(changes)}.values())[::-1]


def diff_platforms(old: Mapping[str, Platform], new: Mapping[str, Platform], read_names: set[str]) -> list[Change]:
    """Return the edits between the platforms `old` and `new`, for the platform fields in `read_names` only."""

    def list_declarations(platforms: Mapping[str, Platform]) -> list[Declaration]:
        field_names = [field for field in PLATFORM_FIELD_LIMITS if f"platform.{field}" in read_names]
        return [
            Declaration(
                EditKind.PLATFORM, name, {field: SourceValue(str(getattr(platform, field))) for field in field_names}
            )
            for name, platform in platforms.items()
        ]

    return diff_declarations(list_declarations(old), list_declarations(new))


def _format_location(declaration: Declaration) -> str:
    return str(declaration.span or "")


def _is_equal(old: SourceValue | None, new: SourceValue | None) -> bool:
    if old is None or new is None:
        return False
    return old.text.split() == new.text.split() or (old.meaning is not None and old.meaning == new.meaning)


def _diff_parts(old: Declaration | None, new: Declaration | None) -> list[Part]:
    before = old.parts if old else {}
    after = new.parts if new else {}
    parts = [
        Part(name, *(side[name].text if name in side else None for side in (before, after)))
        for name in before | after
        if not _is_equal(before.get(name), after.get(name))
    ]
    orders = [[name for name in side if name in before and name in after] for side in (before, after)]
    # The order of a struct's fields is its layout.
    if new and new.kind == EditKind.STRUCT and orders[0] != orders[1]:
        shifted = [pair for pair in zip(*orders, strict=True) if pair[0] != pair[1]]
        parts.append(Part("order", *(", ".join(names) for names in zip(*shifted, strict=True))))
    return parts


def _find_renames(old: list[Declaration], new: list[Declaration]) -> dict[str, str]:
    """Map each removed name to an added name that has the same formula or value."""
    old_names, new_names = (
        {declaration.name for declaration in side if declaration.kind != EditKind.FIELD} for side in (old, new)
    )
    added = [
        declaration
        for declaration in new
        if declaration.kind in _DEFINITION_KINDS and declaration.name not in old_names
    ]
    renames: dict[str, str] = {}
    for declaration in old:
        if (
            declaration.kind in _DEFINITION_KINDS
            and declaration.name not in new_names
            and declaration.name not in renames
        ):
            removed = _apply_renames(declaration, renames)
            if match := next(
                (
                    candidate
                    for candidate in added
                    if candidate.kind == declaration.kind and not _diff_parts(removed, candidate)
                ),
                None,
            ):
                renames[declaration.name] = match.name
                added = [other for other in added if other.name != match.name]
    return renames


def _apply_renames(declaration: Declaration, renames: Mapping[str, str]) -> Declaration:
    if not renames or declaration.kind in (EditKind.KNOB, EditKind.SIGNATURE, EditKind.ENUM, EditKind.STRUCT):
        return declaration

    def replace_names(text: str) -> str:
        return _NAME_PATTERN.sub(lambda name: renames.get(name[0], name[0]), text)

    parts = {
        replace_names(name): part._replace(text=replace_names(part.text)) for name, part in declaration.parts.items()
    }
    return replace(
        declaration,
        name=replace_names(declaration.name)
        if declaration.kind in (*_RENAMABLE_KINDS, EditKind.FIT, EditKind.GUARD)
        else declaration.name,
        parts=parts,
    )


def _match_declarations(
    old: list[Declaration], new: list[Declaration]
) -> list[tuple[Declaration | None, Declaration | None]]:
    """Pair `old` and `new` by kind and name.

    Mutually exclusive steps can share a name. Among those, equal declarations are paired first, and the others in
    order.
    """
    unmatched: dict[tuple[EditKind, str], list[Declaration]] = defaultdict(list)
    for declaration in old:
        unmatched[declaration.kind, declaration.name].append(declaration)
    partners: dict[int, Declaration] = {}
    for require_equal in (True, False):
        for declaration in new:
            candidates = [] if id(declaration) in partners else unmatched[declaration.kind, declaration.name]
            index = next(
                (
                    index
                    for index, other in enumerate(candidates)
                    if not (require_equal and _diff_parts(other, declaration))
                ),
                None,
            )
            if index is not None:
                partners[id(declaration)] = candidates.pop(index)
    matched_ids = set(map(id, partners.values()))
    return [
        *((partners.get(id(declaration)), declaration) for declaration in new),
        *((declaration, None) for declaration in old if id(declaration) not in matched_ids),
    ]


def _find_reordered(
    old: list[Declaration], new: list[Declaration], pairs: list[tuple[Declaration | None, Declaration | None]]
) -> dict[int, Part]:
    """Return the position changes of a minimal set of declarations, keyed by the `id` of the new declaration.

    Order matters for the rows of a table, and for the steps that can reject a call.
    """
    partners = {id(before): after for before, after in pairs if before and after}
    matched_ids = set(map(id, partners.values()))
    position_changes: dict[int, Part] = {}
    before, after = _group_ordered_declarations(old), _group_ordered_declarations(new)
    for name, declarations in after.items():
        old_positions = {
            id(partners[id(declaration)]): index
            for index, declaration in enumerate(before[name], 1)
            if id(declaration) in partners
        }
        new_positions = {
            id(declaration): index
            for index, declaration in enumerate(declarations, 1)
            if id(declaration) in matched_ids
        }
        if list(old_positions) != list(new_positions):
            unmoved_ids = set(_iter_common_subsequence(list(old_positions), list(new_positions)))
            position_changes |= {
                key: Part("position", str(old_positions[key]), str(new_positions[key]))
                for key in new_positions
                if key not in unmoved_ids
            }
    return position_changes


def _group_ordered_declarations(declarations: list[Declaration]) -> dict[tuple[str, bool], list[Declaration]]:
    groups = defaultdict(list)
    for declaration in declarations:
        if declaration.kind in _ORDERED_KINDS and not declaration.owner:
            table_name = declaration.name.rpartition(".")[0] if declaration.row else ""
            groups[table_name, declaration.kind == EditKind.BUGFIX].append(declaration)
    return groups


def _iter_common_subsequence(old: list[int], new: list[int]) -> Iterator[int]:
    for start, _, size in SequenceMatcher(None, old, new, autojunk=False).get_matching_blocks():
        yield from old[start : start + size]
