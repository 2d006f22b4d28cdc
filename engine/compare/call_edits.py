"""Find the edits that change how calls are built: knobs, attribute defaults, `sources.yaml` and workloads."""

import json
from collections.abc import Collection, Iterator
from contextlib import suppress
from copy import deepcopy
from pathlib import Path
from random import Random
from typing import Any

from ..core.errors import TileRulesError
from ..core.frontend.scalars import convert_to_json
from ..core.frontend.source import RuleSource, normalize_content
from ..core.frontend.yaml_tree import parse_tree
from ..core.ir.pack import Knob
from ..core.runtime.rules import Rules
from ..workloads.calls import WorkloadEntry, capture_input_error
from ..workloads.definitions import find_named_workloads
from ..workloads.import_rules import ImportRules, ImportRuleSet
from .declarations import collect_declarations, has_same_knobs
from .model import Edit, EditAction, EditKind, Example, PackVerdict
from .pairing import CallPair, build_knob_call
from .scalar import WorkloadComparator
from .sides import Side

REBUILT_BASIS = "the two sides build different calls"

_RANDOM_SAMPLE_COUNT = 200


class CallEdits:
    """The differences in how `old` and `new` build calls. `packs` lists the packs that may differ."""

    def __init__(self, old: Side, new: Side, packs: Collection[str]) -> None:
        self._sides = old, new
        self.knob_packs: list[str] = []
        self.source_packs: list[str] = []
        self.workloads: list[str] = []
        self.has_same_knobs = self.has_same_readers = True
        if old.rules.source is new.rules.source:
            return
        common_packs = [pack for pack in packs if old.has_pack(pack) and new.has_pack(pack)]
        self.knob_packs = [
            pack for pack in common_packs if not has_same_knobs(old.rules.get_pack(pack), new.rules.get_pack(pack))
        ]
        self.source_packs = [
            pack
            for pack in common_packs
            if not _is_same_file(*(_find_sources(rules_side, pack) for rules_side in (old, new)))
        ]
        old_files, new_files = find_named_workloads(old.rules), find_named_workloads(new.rules)
        self.workloads = [
            name for name in old_files | new_files if not _is_same_file(old_files.get(name), new_files.get(name))
        ]
        self.has_same_knobs = (
            len(common_packs) == len(packs) and not self.knob_packs and old.rules.platforms == new.rules.platforms
        )
        self.has_same_readers = not self.source_packs and all(
            _list_checks(old, pack) == _list_checks(new, pack) for pack in common_packs
        )

    def can_share_calls(self, files: Collection[str]) -> bool:
        """Return whether both sides build the same calls from `files`, so that one read is sufficient."""
        return self.has_same_knobs and self.has_same_readers and {*map(str.lower, files)}.isdisjoint(self.workloads)

    def update_verdicts(self, verdicts: dict[str, PackVerdict]) -> set[str]:
        """Add these edits to `verdicts`, and return the packs for which the sides build different calls.

        A proof covers only the steps, so a pack with such an edit is never `same`.
        """
        rebuilt_packs: set[str] = set()
        for pack in self.knob_packs:
            comparator = self._compare_knob_samples(pack)
            rebuilt_packs |= comparator.rebuilt_packs
            _attach_knob_examples(verdicts[pack], _select_examples(comparator, pack))
            _invalidate_proof(verdicts[pack], "the knobs", comparator)
        for pack in self.source_packs:
            comparator = self._compare_import_samples(pack)
            rebuilt_packs |= comparator.rebuilt_packs
            examples = _select_examples(comparator, pack)
            verdicts[pack].edits.append(
                Edit(kind=EditKind.SOURCES, name="sources.yaml", action=EditAction.CHANGED, examples=examples)
            )
            _invalidate_proof(verdicts[pack], "`sources.yaml`", comparator)
        for name in self.workloads:
            comparator = self._compare_named_workload(name)
            for pack in comparator.rebuilt_packs & verdicts.keys():
                rebuilt_packs.add(pack)
                examples = _select_examples(comparator, pack)
                verdicts[pack].edits.append(
                    Edit(kind=EditKind.WORKLOAD, name=name, action=EditAction.CHANGED, examples=examples)
                )
        return rebuilt_packs

    def _compare_knob_samples(self, pack: str) -> WorkloadComparator:
        comparator = WorkloadComparator(*self._sides, ())
        for side in self._sides:
            for platform, knobs in _sample_knobs(side.rules, pack):
                old_call, new_call = (
                    build_knob_call(rules_side.rules, pack, platform, knobs, "") for rules_side in self._sides
                )
                comparator.add_pair(CallPair(old_call, new_call), None)
        return comparator

    def _compare_import_samples(self, pack: str) -> WorkloadComparator:
        """Read the tensors of sample calls as each side would read them from a profile and from an ATK list."""
        comparator, rules = WorkloadComparator(*self._sides, ()), self._sides[0].rules
        sources = [ImportRuleSet(side.rules)[pack] for side in self._sides]
        for platform, knobs in _sample_knobs(rules, pack):
            case = build_knob_call(rules, pack, platform, knobs, "").case
            if case and all(case["op"] in source.interface.ops for source in sources):
                for kind, name in (("profile", "a profile row"), ("atk", "an ATK entry")):
                    old_call, new_call = (_read_tensors(source, case, kind, name) for source in sources)
                    comparator.add_pair(CallPair(old_call, new_call), case["platform"])
        return comparator

    def _compare_named_workload(self, name: str) -> WorkloadComparator:
        comparator = WorkloadComparator(*self._sides, ())
        # A definition's formulas can read the platform.
        for platform in _list_distinct_platforms(self._sides[0].rules):
            # An error means that neither side has a call on this platform.
            with suppress(TileRulesError):
                comparator.add_workload_pair([side.rules for side in self._sides], [name], {"platform": platform})
        return comparator


def _attach_knob_examples(verdict: PackVerdict, examples: list[Example]) -> None:
    """Attribute `examples` to the only edit that can cause them, or else to `knobs.yaml`."""
    edits = [edit for edit in verdict.edits if edit.kind in (EditKind.KNOB, EditKind.SIGNATURE)]
    if not examples or any(edit.examples for edit in edits):
        return
    if len(edits) == 1:
        edits[0].examples = examples
    else:
        verdict.edits.append(Edit(kind=EditKind.KNOB, name="knobs.yaml", action=EditAction.CHANGED, examples=examples))


def _invalidate_proof(verdict: PackVerdict, edited_part: str, comparator: WorkloadComparator) -> None:
    if verdict.verdict == "same":
        verdict.verdict = "unknown"
        verdict.basis = f"an edit to {edited_part} changes none of {comparator.statistics.cases:,} sample calls"


def _select_examples(comparator: WorkloadComparator, pack: str) -> list[Example]:
    return [transition.example for transition in comparator.statistics.build_transitions() if transition.pack == pack][
        :1
    ]


def _read_tensors(source: ImportRules, case: dict[str, Any], kind: str, name: str) -> WorkloadEntry:
    inputs, outputs = deepcopy((case["inputs"], case["outputs"]))
    built_case, error_message = capture_input_error(source.build_case, case["op"], inputs, outputs, {}, kind)
    return WorkloadEntry(
        f"{name} of {' '.join(WorkloadEntry('', '', 0, case).describe_call())}", "", 0, built_case, error_message
    )


def _list_distinct_platforms(rules: Rules) -> list[str]:
    return list({repr(platform): name for name, platform in reversed(list(rules.platforms.items()))}.values())[::-1]


def _sample_knobs(rules: Rules, pack: str) -> Iterator[tuple[str | None, dict[str, Any]]]:
    """Yield (platform, knobs): the defaults on each platform, each knob varied alone, and seeded combinations."""
    if not (knob_program := rules.get_pack(pack).knob_program):
        return
    platforms = [None, *_list_distinct_platforms(rules)]
    values = {name: _list_sample_values(knob) for name, knob in knob_program.knobs.items()}
    yield from ((platform, {}) for platform in platforms)
    yield from ((None, {name: value}) for name in values for value in values[name])
    random = Random(0)
    for _ in range(_RANDOM_SAMPLE_COUNT):
        names = random.sample(list(values), random.randint(0, len(values)))
        yield random.choice(platforms), {name: random.choice(values[name]) for name in names}


def _list_sample_values(knob: Knob) -> list[Any]:
    if knob.range is None:
        return list(knob.choices) or [knob.default]
    low, high = knob.range
    sizes = [size for size in (low, low + 1, 2, 3, 64, 1000, 4096, high) if low <= size <= high]
    return [[size] * rank for size in sizes for rank in (1, 2, 3)] if isinstance(knob.default, list) else sizes


def _list_checks(side: Side, pack: str) -> object:
    """Return the checks and guards of `pack`. The profile reader uses them to assign tensors to inputs."""
    configured_pack = side.rules.get_configured_pack(pack)
    return [
        (declaration.name, declaration.parts)
        for declaration in collect_declarations(configured_pack)
        if declaration.kind in (EditKind.CHECK, EditKind.GUARD)
    ]


def _find_sources(side: Side, pack: str) -> tuple[RuleSource, Path] | None:
    source = side.rules.source
    file = source.pack_directories[pack] / "sources.yaml"
    return (source, file) if source.has_file(file) else None


def _is_same_file(old: tuple[RuleSource, Path] | None, new: tuple[RuleSource, Path] | None) -> bool:
    """Return whether two YAML files differ at most in layout, comments, key order and `doc`."""
    if old is None or new is None:
        return old is new
    if normalize_content(old[0].read_bytes(old[1])) == normalize_content(new[0].read_bytes(new[1])):
        return True
    trees = (
        convert_to_json(parse_tree(source.read_bytes(file), source.format_path(file), []))
        for source, file in (old, new)
    )
    return len({json.dumps(_remove_docs(tree), sort_keys=True) for tree in trees}) == 1


def _remove_docs(node: Any) -> Any:
    if isinstance(node, dict):
        return {key: _remove_docs(value) for key, value in node.items() if key != "doc"}
    return list(map(_remove_docs, node)) if isinstance(node, list) else node
