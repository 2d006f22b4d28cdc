"""Determine the verdict on one pack: `same` with a proof, `changed` with a counterexample, or else `unknown`."""

from ..core.ir.platform import PLATFORM_FIELD_LIMITS
from ..core.ir.traversal import collect_read_names
from .counterexamples import CounterexampleSearch
from .declarations import collect_declarations
from .model import Edit, EditAction, EditKind, Example, PackVerdict, Part
from .sides import Side
from .structural_diff import INERT_KINDS, Change, diff_declarations, diff_platforms
lazy from ..analysis.equivalence import prove_equivalence

# All edits share the budget of this many edits. Edits after the first `_MAX_SEARCHED_EDITS` use only known calls.
_EDITS_AT_FULL_EFFORT = 2
_MAX_SEARCHED_EDITS = 40


def is_edited(old: Side, new: Side, pack: str) -> bool:
    """Return whether the files of `pack` differ between `old` and `new`."""
    if not (old.has_pack(pack) and new.has_pack(pack)):
        return True
    if old.rules.source is new.rules.source:
        return False
    files = old.rules.source.read_normalized_files(pack)
    return files is None or files != new.rules.source.read_normalized_files(pack)


def is_affected(old: Side, new: Side, pack: str) -> bool:
    """Return whether the files or settings of `pack` differ between `old` and `new`, without loading it."""

    def collect_settings(side: Side) -> object:
        rules = side.rules
        overrides = [
            {key: value for key, value in values.items() if rules.resolve_pack_name(key.partition(".")[0]) == pack}
            for values in (rules.params, rules.pins)
        ]
        return overrides, rules.vendor, rules.platforms, side.platform

    return is_edited(old, new, pack) or collect_settings(old) != collect_settings(new)


class PackComparator:
    """Compares one pack. `verdict` is `unknown` until a proof or an example determines it."""

    def __init__(self, old: Side, new: Side, pack: str) -> None:
        self._old, self._new, self._pack = old, new, pack
        old_version, new_version = (
            side.rules.get_pack(pack).version if side.has_pack(pack) else None for side in (old, new)
        )
        self._changes = self._find_changes()
        self._search = CounterexampleSearch(old, new, pack)
        edits = [change.edit for change in self._changes]
        self.verdict = PackVerdict(
            pack=pack, verdict="unknown", basis="", versions=(old_version, new_version), edits=edits
        )

    def _find_changes(self) -> list[Change]:
        old, new, pack = self._old, self._new, self._pack
        if not (old.has_pack(pack) and new.has_pack(pack)):
            action = EditAction.ADDED if new.has_pack(pack) else EditAction.REMOVED
            return [Change(Edit(kind=EditKind.PACK, name=pack, action=action))]
        before, after = old.rules.get_configured_pack(pack), new.rules.get_configured_pack(pack)
        read_names = collect_read_names((*before.pack.steps, *after.pack.steps))
        platform_changes = diff_platforms(old.rules.platforms, new.rules.platforms, read_names)
        if new.platform and new.platform != old.platform:
            old_platform, new_platform = (
                old.platform and old.rules.platforms[old.platform],
                new.rules.platforms[new.platform],
            )
            parts = [
                Part(name, str(getattr(old_platform, name)) if old_platform else None, str(getattr(new_platform, name)))
                for name in PLATFORM_FIELD_LIMITS
                if f"platform.{name}" in read_names
            ]
            parts = [part for part in parts if part.before != part.after]
            if parts:
                platform_changes.append(
                    Change(Edit(kind=EditKind.TARGET, name=new.platform, action=EditAction.CHANGED, parts=parts))
                )
        pack_changes = diff_declarations(collect_declarations(before), collect_declarations(after))
        pins = {
            key.partition(".")[2]: value
            for key, value in new.rules.pins.items()
            if new.rules.resolve_pack_name(key.partition(".")[0]) == pack
        }
        if pins and new.rules.pins != old.rules.pins:
            # Omit the steps that a pin generates: the author did not write them.
            pack_changes = [change for change in pack_changes if change.edit.kind in (EditKind.PARAM, EditKind.BUGFIX)]
            pack_changes += [
                Change(Edit(kind=EditKind.PIN, name=name, action=EditAction.ADDED, parts=[Part("", None, str(value))]))
                for name, value in pins.items()
            ]
        return pack_changes + platform_changes

    def try_proof(self) -> None:
        """Set the verdict to `same` if the two packs are proved equivalent."""
        if not any(change.edit.kind in (EditKind.PACK, EditKind.PLATFORM, EditKind.TARGET) for change in self._changes):
            proof = prove_equivalence(
                self._old.rules.get_configured_pack(self._pack), self._new.rules.get_configured_pack(self._pack)
            )
            if proof:
                self.verdict.verdict, self.verdict.basis = "same", proof

    def record_examples(self, examples: list[Example]) -> None:
        """Set the verdict to `changed` if there are `examples`. If there is only one edit, attribute them to it."""
        if examples:
            self.verdict.verdict, self.verdict.basis = "changed", "counterexample found"
            changes = self._list_behavioral_changes()
            if len(changes) == 1 and not changes[0].edit.examples:
                changes[0].edit.examples = examples[:1]

    def _list_behavioral_changes(self) -> list[Change]:
        changes = [
            change
            for change in self._changes
            if change.edit.kind not in INERT_KINDS and change.edit.action != EditAction.RENAMED
        ]
        # A guard that is added or removed together with its step has no separate effect.
        added_or_removed = {
            (change.edit.name, change.edit.action)
            for change in changes
            if change.edit.kind != EditKind.GUARD and not (change.old and change.new)
        }
        return [
            change
            for change in changes
            if change.edit.kind != EditKind.GUARD or (change.edit.name, change.edit.action) not in added_or_removed
        ]

    def find_rejections(self, effort: float = 1) -> list[Example]:
        """Return newly rejected calls, one for each check. The counterexample search can miss these."""
        if self.verdict.verdict == "same" or not (self._old.has_pack(self._pack) and self._new.has_pack(self._pack)):
            return []
        trials_before = self._search.trial_count
        examples = self._search.find_rejections(self._list_behavioral_changes()[:_MAX_SEARCHED_EDITS], effort)
        self._add_calls_tried(self._search.trial_count - trials_before)
        return examples

    def search_counterexamples(self, effort: float = 1) -> None:
        """Search for examples of each edit, and update the verdict. `effort` scales the call budgets."""
        changes, verdict = self._list_behavioral_changes(), self.verdict
        if verdict.verdict == "same":
            return
        main_search = self._search
        has_bugfixes = any(
            side.has_pack(self._pack) and side.rules.get_pack(self._pack).bugfixes for side in (self._old, self._new)
        )
        searches = (
            [main_search, main_search.vendor_search] if has_bugfixes and not self._old.rules.vendor else [main_search]
        )

        def search_change(change: Change, edit_effort: float, *, is_only_edit: bool) -> None:
            edit, previous_count = change.edit, sum(search.trial_count for search in searches)
            for search, weight in zip(searches, (1, 0.25), strict=False):
                edit.examples = edit.examples or search.find_examples(
                    change, edit_effort * weight, is_only_edit=is_only_edit
                )
            edit.calls_tried = sum(search.trial_count for search in searches) - previous_count

        for index, change in enumerate(changes):
            edit_effort = effort * min(1, _EDITS_AT_FULL_EFFORT / len(changes))
            search_change(change, edit_effort if index < _MAX_SEARCHED_EDITS else 0, is_only_edit=len(changes) == 1)
        if len(changes) != 1 and not any(change.edit.examples for change in changes):
            # A change can depend on several edits, so that it is attributed to none.
            combined_change = Change(Edit(kind=EditKind.STEPS, name=self._pack, action=EditAction.CHANGED))
            search_change(combined_change, effort / 4, is_only_edit=True)
            if combined_change.edit.examples or not changes:
                verdict.edits.append(combined_change.edit)
        self.record_examples([example for edit in verdict.edits for example in edit.examples])
        self._add_calls_tried(sum(search.trial_count for search in searches))

    def _add_calls_tried(self, call_count: int) -> None:
        verdict = self.verdict
        verdict.calls_tried += call_count
        if verdict.verdict == "unknown":
            verdict.basis = f"no proof of equivalence, and no counterexample in {verdict.calls_tried:,} calls tried"
