"""Compares results with reference cases, which contain the outputs of the vendor's C++."""

import gzip
import json
from typing import get_args

import tilerules
from tests.support.paths import DATA_DIRECTORY
from tilerules.analysis.expectations import find_case_failures

SAMPLES = DATA_DIRECTORY / "reference"
PACKS = list(tilerules.Rules(bundled=True).source.pack_directories)
ENGINES = get_args(tilerules.Engine)


def read_cases(path):
    """Return the cases of the JSON Lines file `path`, which can be gzip-compressed."""
    with (gzip.open if path.suffix == ".gz" else open)(path, "rb") as lines:
        return [json.loads(line) for line in lines]


def find_disagreement(case, result, *, vendor):
    """Describe how `result` differs from `case`, or return None. Unlike `tilerules test`, compare field order too."""
    expect = case["expect"]
    failures = find_case_failures(expect, result, vendor=vendor)
    expected = expect if vendor else expect.get("fixed", expect)
    has_full_plan = {"template", "tiling_data"} <= expected.keys()
    if has_full_plan and list(expected["tiling_data"]) != list(result.tiling_data or ()):
        failures.append(f"tiling_data is {result.tiling_data}, expected the fields {list(expected['tiling_data'])}")
    return "; ".join(failures) or None


def find_disagreements(rules, cases):
    """Return the disagreement of each of `cases` that fails under `rules`, by case id."""
    messages = {case["id"]: find_disagreement(case, rules.evaluate(case), vendor=rules.vendor) for case in cases}
    return {case_id: message for case_id, message in messages.items() if message}


def read_sample_cases(pack):
    """Return the committed sample of the reference cases of `pack`."""
    return read_cases(SAMPLES / f"{pack}.jsonl.gz")
