"""Measures whether `diff` finds a counterexample for each small edit that changes a reference case.

Each param is incremented, decremented and doubled. Each table row is deleted. Each cell of a check is deleted or
widened by one. The reference cases only select the edits: the comparison never reads them.

    python tools/measure_diff.py ../shared/reference [--sample N] [--kind param] [--pack tile] [--jobs 2]
"""

import argparse
import gzip
import json
import re
import shutil
import sys
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from itertools import repeat
from math import ceil
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import yaml

from tilerules import RuleError, Rules
from tilerules.compare.sides import Side
from tilerules.compare.verdicts import PackComparator

KINDS = ("param", "row", "check")
OUTCOMES = ("found", "missed", "wrongly same", "no reference case changes", "does not load")

_BOUND = re.compile(r"(?:<=? ?|\.\.)([0-9]+)\b")
_TENSOR_CELLS = ("given", "dtype", "format", "rank", "shape", "size")


class Mutant(NamedTuple):
    """An edit that replaces the characters of `file` from `start` to `stop` with `text`."""

    pack: str
    kind: str
    name: str
    file: Path
    start: int
    stop: int
    text: str


@cache
def load_bundled_rules() -> Rules:
    """Return the unedited rules."""
    return Rules(bundled=True)


def iter_mutants() -> Iterator[Mutant]:
    """Yield every small edit of the stages of the bundled packs."""
    rule_source = load_bundled_rules().source
    for pack, pack_directory in rule_source.pack_directories.items():
        for stage in rule_source.read_pack(pack).stages:
            file = pack_directory / f"{stage}.yaml"
            source = (rule_source.root / file).read_text()
            for kind, name, node, text in _iter_edits(pack, yaml.compose(source)):
                label = f"{name} ({file}:{node.start_mark.line + 1})"
                replacement = f"{text}\n" if _is_block(node) else text
                yield Mutant(pack, kind, label, file, node.start_mark.index, node.end_mark.index, replacement)


def _is_block(node: yaml.Node) -> bool:
    return isinstance(node, yaml.CollectionNode) and not node.flow_style


def _format_without_entry(node: Any, index: int) -> str:
    """Return the sequence or mapping `node` in flow style, without its entry at `index`."""
    rest = type(node)(node.tag, node.value[:index] + node.value[index + 1 :], flow_style=True)
    text: str = yaml.serialize(rest, width=10**6).strip()
    return f"  {text}" if _is_block(node) else text


def _iter_edits(pack: str, node: Any) -> Iterator[tuple[str, str, Any, str]]:
    """Yield the kind, name, replaced node and replacement text of each edit in `node`."""
    if isinstance(node, yaml.SequenceNode):
        for item in node.value:
            yield from _iter_edits(pack, item)
    if not isinstance(node, yaml.MappingNode):
        return
    entries = {key.value: value for key, value in node.value}
    for key, param_node in entries["params"].value if "params" in entries else ():
        param = load_bundled_rules().get_pack(pack).params[key.value]
        value_node = next(field for field_key, field in param_node.value if field_key.value == "value")
        for value in dict.fromkeys((param.value + 1, param.value - 1, param.value * 2)):
            if value != param.value and param.range[0] <= value <= param.range[1]:
                yield "param", f"{key.value}={value}", value_node, str(value)
    if ("table" in entries or "key" in entries) and "rows" in entries:
        for index, row in enumerate(entries["rows"].value):
            name = next(value.value for key, value in row.value if key.value == "id")
            yield "row", f"without {name}", entries["rows"], _format_without_entry(entries["rows"], index)
    if "check" in entries and "require" in entries:
        for index, (key, cell) in enumerate(entries["require"].value):
            name, cells = f"{entries['check'].value}: {key.value}", entries["require"]
            yield (
                "check",
                f"{name} dropped",
                cells,
                _format_without_entry(cells, index) if cells.value[1:] else '  {"0": 0}',
            )
            if isinstance(cell.value, str) and (bound := _BOUND.search(cell.value)):
                wider = f"{cell.value[: bound.start(1)]}{int(bound[1]) + 1}{cell.value[bound.end(1) :]}"
                yield "check", f"{name} {wider}", cell, json.dumps(wider)
    for index, (key, _) in enumerate(node.value if "tensor" in entries else ()):
        if key.value in _TENSOR_CELLS:
            yield "check", f"{entries['tensor'].value}: {key.value} dropped", node, _format_without_entry(node, index)
    yield from (edit for name in ("steps", "tensors") if name in entries for edit in _iter_edits(pack, entries[name]))


@cache
def _evaluate_reference_cases(directory: Path, pack: str, vendor: bool) -> list[tuple[dict[str, Any], object]]:
    with gzip.open(directory / f"{pack}.jsonl.gz") as lines:
        upstream_lines = (directory / f"{pack}.upstream.jsonl").read_bytes().splitlines()
        cases = [json.loads(line) for line in (*lines, *upstream_lines)]
    rules = load_bundled_rules().variant(vendor=vendor)
    return [(case, rules.evaluate(case).get_comparison_key()) for case in cases]


def _has_changed_reference_case(mutant: Mutant, rules: Rules, reference: Path) -> bool:
    """Return whether the edited `rules` change a reference case, with the bugfixes on or off."""
    # A looser check can only change a case that was rejected.
    return any(
        mode.evaluate(case).get_comparison_key() != original_key
        for mode in (rules, rules.variant(vendor=True))
        for case, original_key in _evaluate_reference_cases(reference, mutant.pack, mode.vendor)
        if (case["expect"]["status"] == "ok") != (mutant.kind == "check")
    )


def classify_mutant(mutant: Mutant, reference: Path) -> str:
    """Apply `mutant` to a copy of the rules, and return one of `OUTCOMES`."""
    with TemporaryDirectory() as rules_directory:
        shutil.copytree(load_bundled_rules().source.root, rules_directory, dirs_exist_ok=True)
        source = (Path(rules_directory) / mutant.file).read_text()
        # A block node ends at the next token, so its replacement must restore the indentation of that token.
        indent = source[: mutant.stop].rpartition("\n")[2] if mutant.text.endswith("\n") else ""
        (Path(rules_directory) / mutant.file).write_text(
            source[: mutant.start] + mutant.text + indent + source[mutant.stop :]
        )
        edited = Rules(rules_directory)
        try:
            edited.get_pack(mutant.pack)
        except RuleError:
            return "does not load"
        if not _has_changed_reference_case(mutant, edited, reference):
            return "no reference case changes"
        # `diff` and `whatif` compute their verdicts with the same calls.
        comparator = PackComparator(Side(load_bundled_rules(), "old"), Side(edited, "new"), mutant.pack)
        comparator.try_proof()
        comparator.search_counterexamples()
        return {"changed": "found", "unknown": "missed", "same": "wrongly same"}[comparator.verdict.verdict]


def sample_mutants(count: int, seed: int) -> list[Mutant]:
    """Return about `count` random mutants, with the same value_node of each kind."""
    random, all_mutants, count_per_kind = Random(seed), list(iter_mutants()), ceil(count / len(KINDS))
    groups = ([mutant for mutant in all_mutants if mutant.kind == kind] for kind in KINDS)
    return [mutant for group in groups for mutant in random.sample(group, min(count_per_kind, len(group)))]


def main() -> int:
    """Print the outcome counts. Return 1 if `diff` misses a change, and 0 otherwise."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("reference", type=Path)
    parser.add_argument("--sample", type=int)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--kind", action="append", choices=KINDS)
    parser.add_argument("--pack", action="append")
    parser.add_argument("--jobs", type=int, default=1)
    arguments = parser.parse_args()
    counts: Counter[tuple[str, str]] = Counter()
    selected_mutants = [
        mutant
        for mutant in (sample_mutants(arguments.sample, arguments.seed) if arguments.sample else iter_mutants())
        if mutant.kind in (arguments.kind or KINDS) and mutant.pack in (arguments.pack or [mutant.pack])
    ]
    with ProcessPoolExecutor(arguments.jobs) as pool:
        for mutant, outcome in zip(
            selected_mutants, pool.map(classify_mutant, selected_mutants, repeat(arguments.reference)), strict=True
        ):
            counts[mutant.kind, outcome] += 1
            print(f"{outcome}: {mutant.kind} {mutant.name}", file=sys.stderr)
    for kind in KINDS:
        print(f"{kind}: " + ", ".join(f"{counts[kind, outcome]} {outcome}" for outcome in OUTCOMES))
    return int(any(counts[kind, outcome] for kind in KINDS for outcome in OUTCOMES[1:3]))


if __name__ == "__main__":
    sys.exit(main())
