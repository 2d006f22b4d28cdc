"""All engines and the exported header agree on randomly generated packs."""

import os
from collections import Counter
from random import Random

import pytest
from header_program import SANITIZED, HeaderProgram

import tilerules
from tests.support.random_packs import generate_random_case, write_random_pack

SEEDS = range(*map(int, os.environ.get("RANDOM_PACKS", "3").split(",")))


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.slow
def test_random_pack_gives_same_results_on_all_engines_and_header(seed, tmp_path):
    random = Random(seed)
    settings = {"vendor": seed % 3 == 1, "params": {"random.small": random.randint(0, 9)}}
    python_rules = tilerules.load(write_random_pack(random, tmp_path / "rules"), engine="python", **settings)
    cases = [generate_random_case(random) for _ in range(3000)]
    expected = [python_rules.evaluate(case) for case in cases]
    outcomes = Counter(result.check for result in expected)
    assert min(outcomes[None], outcomes["division_by_zero"], outcomes["overflow"]) > 10

    native = python_rules.variant(engine="native")
    assert native.get_configured_pack("random").library
    for other_rules in (native, python_rules.variant(engine="rete")):
        for case, result in zip(cases, expected, strict=True):
            assert repr(other_rules.evaluate(case)) == repr(result), case

    header = HeaderProgram(python_rules, "random", tmp_path, SANITIZED, runtime_params=seed % 3 == 2)
    within_int64 = [
        row for row in zip(cases, expected, header.evaluate_cases(cases), strict=True) if row[2].check != "past_int64"
    ]
    assert len(within_int64) > len(cases) * 0.7
    for case, result, exported in within_int64:
        assert repr(exported.get_comparison_key()) == repr(result.get_comparison_key()), case
