"""Writes `tests/data/reference/`: a sample of cases that covers each template, key, check, fault and cause.

Usage: python tools/sample_reference.py DIRECTORY, where DIRECTORY contains a `<pack>.jsonl.gz` for each operator.
"""

import gzip
import json
import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

SAMPLE_DIRECTORY = Path(__file__).parent.parent / "tests" / "data" / "reference"
CASES_PER_TRAIT = {"template": 8, "fault": 3, "check": 2, "cause": 2, "tiling_key": 1}


def _iter_traits(case: dict[str, Any]) -> Iterator[tuple[str, ...]]:
    for mode, expect in (("vendor", case["expect"]), ("fixed", case["expect"].get("fixed", {}))):
        yield from ((field, str(expect[field]), case["op"], mode) for field in CASES_PER_TRAIT if field in expect)


def select_samples(lines: Iterable[bytes]) -> Iterator[bytes]:
    """Yield each case in `lines` that has a trait with fewer samples than `CASES_PER_TRAIT` requires."""
    sample_counts: Counter[tuple[str, ...]] = Counter()
    for line in lines:
        traits = list(_iter_traits(json.loads(line)))
        if any(sample_counts[trait] < CASES_PER_TRAIT[trait[0]] for trait in traits):
            sample_counts.update(traits)
            yield line


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    SAMPLE_DIRECTORY.mkdir(parents=True, exist_ok=True)
    for source in sorted(Path(sys.argv[1]).glob("*.jsonl.gz")):
        with gzip.open(source) as cases:
            samples = list(select_samples(cases))
        (SAMPLE_DIRECTORY / source.name).write_bytes(gzip.compress(b"".join(samples), compresslevel=9, mtime=0))
        print(f"{source.name}: {len(samples)} cases")
