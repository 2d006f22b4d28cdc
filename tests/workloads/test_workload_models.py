"""The bundled workloads, their measures, and the vendor's sample files."""

from collections import defaultdict

import pytest

import tilerules
from tests.support.reference import find_disagreement, read_cases
from tilerules import TileRulesError
from tilerules.workloads.definitions import find_named_workloads
from tilerules.workloads.workload import Workload


@pytest.mark.parametrize("platform", ["910b1", "950pr_9589", "950dt_950x"])
def test_bundled_workloads_all_calls_have_plan(rules, platform):
    names = list(find_named_workloads(rules))
    assert names == ["deepseek-v3", "glm-5", "gpt-oss", "kimi-k2", "qwen3-235b"]
    for result in tilerules.run(rules, *names, platform=platform, measures=True):
        assert result.status == "ok", result
        assert min(result.measures.values()) >= 0 and result.measures.get("buffer_percent", 0) <= 100, result


def test_workload_missing_pack_counts_skipped_calls(rules):
    full_workload, partial_workload = (
        Workload(workload_rules, "deepseek-v3", platform="910b1")
        for workload_rules in (rules, rules.exclude_packs(["mla_prolog"]))
    )
    missing_count = len(list(full_workload.calls())) - len(list(partial_workload.calls()))
    assert list(partial_workload.notes) == [
        f"deepseek-v3: skipped {missing_count} calls of other operators (mla_prolog {missing_count})"
    ]


def test_run_misspelled_workload_suggests_name(rules):
    with pytest.raises(TileRulesError, match="did you mean `deepseek-v3`"):
        list(tilerules.run(rules, "deepseek", platform="910b1"))


@pytest.mark.parametrize(
    ("op", "knobs", "expected"),
    [
        ("dynamic_quant", {"tokens": 80, "hidden": 64, "aiv_cores": 64}, (0, 60)),
        ("dynamic_quant", {"tokens": 3, "aiv_cores": 64}, (61, 0)),
        ("dequant_swiglu_quant", {"tokens": 4, "groups": 0, "aiv_cores": 48}, (44, 0)),
        ("mla_prolog", {"heads": 8, "weight_quant": "int8", "aic_cores": 32, "aiv_cores": 64}, (24, 0)),
        ("tile", {"shape": [72, 4096], "multiples": [1, 2]}, (12, 0)),
    ],
)
def test_measures_idle_cores_and_imbalance_match_expected(rules, op, knobs, expected):
    measures = rules.measures(rules.case(op, **knobs))
    assert (measures["idle_cores"], measures["imbalance_percent"]) == expected


@pytest.mark.shared
def test_run_vendor_files_match_reference(rules, shared, monkeypatch):
    monkeypatch.chdir(shared / "workloads")
    by_file = defaultdict(list)
    for case in read_cases(shared / "workloads/expected.jsonl"):
        by_file[case["id"].partition(":")[0], case["platform"]].append(case)
    assert sum(map(len, by_file.values())) == 462
    for (file, platform), expected in by_file.items():
        calls = Workload(rules, file, platform=platform).calls(merge=False)
        for case, call in zip(expected, calls, strict=True):
            assert (call.id, call.block_dim) == (case["id"], case.get("recorded_block_dim"))
            assert (call.case["inputs"], call.case["outputs"]) == (case["inputs"], case["outputs"])
            assert list(call.assumed or []) == case.get("assumed", [])
        for vendor in (False, True):
            results = tilerules.run(rules.variant(vendor=vendor), file, platform=platform)
            for case, result in zip(expected, results, strict=True):
                assert find_disagreement(case, result, vendor=vendor) is None, case["id"]


@pytest.mark.shared
@pytest.mark.parametrize("pattern", ["profiler/headers/*", "ttk/other_ops/*", "atk/*V4*"])
def test_run_vendor_files_without_known_operators_report_error(rules, shared, pattern):
    files = list((shared / "workloads").glob(pattern))
    assert files
    for file in files:
        with pytest.raises(TileRulesError, match="no shapes" if "level0" in file.name else "no call of the operators"):
            list(tilerules.run(rules, file))
