"""Compares the results of the packs with those of the vendor's C++."""

import json

import msgspec
import pytest

from tests.support.reference import ENGINES, PACKS, find_disagreement, find_disagreements, read_cases, read_sample_cases
from tilerules import Result

every_pack = pytest.mark.parametrize("pack", PACKS)
every_engine = pytest.mark.parametrize("engine", ENGINES)
both_modes = pytest.mark.parametrize("vendor", [False, True], ids=["fixed", "vendor"])


@every_pack
@every_engine
@both_modes
def test_sample_cases_match_reference_results(rules, pack, engine, vendor):
    cases = read_sample_cases(pack)
    assert len(cases) > 50
    assert find_disagreements(rules.variant(vendor=vendor, engine=engine), cases) == {}


@pytest.mark.shared
@every_pack
@every_engine
@both_modes
@pytest.mark.parametrize("suffix", ["jsonl.gz", "upstream.jsonl"])
def test_all_cases_match_reference_results(rules, shared, pack, engine, vendor, suffix):
    cases = read_cases(shared / "reference" / f"{pack}.{suffix}")
    assert cases
    assert find_disagreements(rules.variant(vendor=vendor, engine=engine), cases) == {}


@every_pack
def test_sample_cases_cover_every_template(rules, pack):
    results = map(rules.evaluate, read_sample_cases(pack))
    assert {result.template for result in results} >= set(rules.get_pack(pack).template.values)


@every_pack
def test_faults_are_equal_in_fixed_and_vendor_modes(rules, pack):
    vendor = rules.variant(vendor=True)
    assert [
        case["id"] for case in read_sample_cases(pack) if rules.evaluate(case).faults != vendor.evaluate(case).faults
    ] == []


@every_pack
def test_explain_matches_evaluate_and_tiling_keys_decode(rules, pack):
    for case in read_sample_cases(pack):
        result = rules.evaluate(case)
        assert rules.explain(case).result == result
        if result.status == "ok":
            assert rules.decode_key(pack, result.tiling_key), case["id"]


@pytest.mark.shared
def test_platform_fields_match_reference(rules, shared):
    expected = json.loads((shared / "reference" / "platforms.json").read_bytes())
    assert {name: msgspec.to_builtins(platform) for name, platform in rules.platforms.items()} == {
        name: {field: value for field, value in platform.items() if field != "family"}
        for name, platform in expected.items()
    }


PLAN = {"status": "ok", "template": "a", "tiling_key": 1, "block_dim": 2, "tiling_data": {"rows": 1, "shape": [2]}}
FIXED = PLAN | {"block_dim": 3}
FAULTY = PLAN | {"fault": "lost_tail", "fixed": FIXED}
REJECTION = {"status": "rejected", "check": "rank"}
UNDEFINED = {"status": "undefined", "cause": "overflow"}


@pytest.mark.parametrize(
    ("expect", "actual", "vendor", "agrees"),
    [
        (PLAN, PLAN, False, True),
        (PLAN, PLAN | {"template": "b"}, False, False),
        (PLAN, PLAN | {"tiling_key": 2}, False, False),
        (PLAN, PLAN | {"tiling_data": {"rows": 1, "shape": [2, 0]}}, False, False),
        (PLAN, PLAN | {"tiling_data": {"rows": 1.0, "shape": [2]}}, False, False),
        (PLAN, PLAN | {"tiling_data": {"rows": True, "shape": [2]}}, False, False),
        (PLAN, PLAN | {"tiling_data": {"rows": 1}}, False, False),
        (PLAN, PLAN | {"tiling_data": {"rows": 1, "shape": [2], "extra": 0}}, False, False),
        (PLAN, PLAN | {"faults": ["lost_tail"]}, False, False),
        (PLAN, REJECTION, False, False),
        ({"status": "ok", "tiling_data": {"rows": 1}}, PLAN, False, True),
        ({"status": "ok", "tiling_data": {"rows": 2}}, PLAN, False, False),
        (FAULTY, FIXED | {"faults": ["lost_tail"]}, False, True),
        (FAULTY, FIXED | {"faults": ["lost_tail"]}, True, False),
        (FAULTY, PLAN | {"faults": ["lost_tail"]}, True, True),
        (FAULTY, PLAN | {"faults": ["lost_tail"]}, False, False),
        (FAULTY, FIXED, False, False),
        (REJECTION, REJECTION, False, True),
        (REJECTION, REJECTION | {"check": "dtype"}, False, False),
        (REJECTION, {"status": "invalid"}, False, False),
        (UNDEFINED, REJECTION | {"message": "it overflows"}, False, True),
        (UNDEFINED, REJECTION, False, False),
        (UNDEFINED, PLAN, False, False),
        (UNDEFINED, PLAN | {"faults": ["lost_tail"]}, False, True),
        (UNDEFINED, PLAN | {"faults": ["lost_tail"]}, True, False),
    ],
)
def test_find_disagreement_reports_only_mismatches(expect, actual, vendor, agrees):
    result = Result(**{"id": "case", "faults": []} | actual)
    assert (find_disagreement({"expect": expect}, result, vendor=vendor) is None) == agrees
