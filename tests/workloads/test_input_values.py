"""TTK lists have values for the inputs that decide how much work a kernel does."""

import ast
import csv
import io
from itertools import pairwise

import pytest

import tilerules
from tests.support.toy import build_toy_case, load_toy
from tilerules.workloads.calls import WorkloadEntry
from tilerules.workloads.ttk import write_ttk
from tilerules.workloads.workload import Workload


def write_row(rules, case):
    stream = io.StringIO()
    write_ttk(rules, [WorkloadEntry("call", "file", 1, case)], stream)
    return stream.getvalue(), next(csv.DictReader(io.StringIO(stream.getvalue())))


def write_and_read_back(rules, case, directory):
    """Return the attributes and the row of `case`, and assert that its inputs and attributes read back unchanged."""
    assert rules.evaluate(case).status == "ok"
    text, row = write_row(rules, case)
    (path := directory / "list.csv").write_text(text)
    (entry,) = Workload(rules, path, platform="910b1").calls()
    assert (entry.case["inputs"], entry.case["attrs"]) == (case["inputs"], case["attrs"])
    return ast.literal_eval(row["attributes"]), row


@pytest.mark.parametrize(
    ("op", "knobs", "expected"),
    [
        ("dequant_swiglu_quant", {"tokens": 10, "groups": 4}, [2, 2, 3, 3]),
        ("dequant_swiglu_quant", {"tokens": 2, "groups": 3}, [0, 1, 1]),
        ("dequant_swiglu_quant", {"tokens": 7, "groups": 2, "pairs": True}, [0, 3, 1, 4]),
        ("dequant_swiglu_quant", {"groups": 0}, None),
        ("dynamic_quant", {"tokens": 10, "experts": 4, "smooth": True}, [2, 5, 7, 10]),
    ],
)
def test_group_index_covers_all_rows(rules, tmp_path, op, knobs, expected):
    assert write_and_read_back(rules, rules.case(op, **knobs), tmp_path)[0].get("group_index") == expected


@pytest.mark.parametrize("values", [None, [9, 1]])
def test_group_index_keeps_its_dtype_and_own_values(rules, tmp_path, values):
    case = rules.case("dequant_swiglu_quant", "950PR_9589", tokens=10, groups=2)
    case["inputs"]["group_index"] |= {"dtype": "int32"} | ({"value": values} if values else {})
    assert write_and_read_back(rules, case, tmp_path)[0]["group_index"] == (values or [5, 5])


@pytest.mark.parametrize(
    ("knobs", "expected"),
    [
        ({"tokens": 3, "batch": 2}, list(range(6))),
        ({"tokens": 20, "cache_blocks": 1, "block_size": 16}, [*range(16), *range(4)]),
        ({"tokens": 300, "cache_mode": "PA_BLK_BSND", "cache_blocks": 2}, [0, 1, 0]),
        ({"tokens": 8, "cache_mode": "TND"}, None),
    ],
)
def test_cache_index_stays_within_cache(rules, tmp_path, knobs, expected):
    assert write_and_read_back(rules, rules.case("mla_prolog", **knobs), tmp_path)[0].get("cache_index") == expected


@pytest.mark.parametrize(
    ("tokens", "sequence_count", "block_count"), [(422, 4, 5), (8, 8, 8), (1000, 3, 10), (9, 4, 2)]
)
def test_sequence_lengths_fill_blocks_of_cache_index(rules, tmp_path, tokens, sequence_count, block_count):
    case = rules.case("mla_prolog", tokens=tokens, cache_mode="PA_BLK_BSND")
    case["inputs"]["actual_seq_len"]["shape"], case["inputs"]["cache_index"]["shape"] = [sequence_count], [block_count]
    ends = write_and_read_back(rules, case, tmp_path)[0]["actual_seq_len"]
    assert (len(ends), ends[-1], ends) == (sequence_count, tokens, sorted(ends))
    assert sum(-(-(end - start) // 128) for start, end in pairwise([0, *ends])) == block_count


@pytest.mark.parametrize("tokens", [30_000, 100_000])
def test_input_over_cell_limit_gets_data_range(rules, tmp_path, tokens):
    attributes, row = write_and_read_back(rules, rules.case("mla_prolog", tokens=tokens), tmp_path)
    assert "cache_index" not in attributes
    data_ranges = ast.literal_eval(row["input_data_ranges"])
    assert data_ranges == (*[(None, None)] * 11, (0, 1024 * 128 - 1), *[(None, None)] * 9)


@pytest.mark.parametrize(
    ("name", "element", "message"),
    [("z", "index", "unknown input `z`"), ("x", "x.size", r"x\.size|`x`"), ("x", "1 // index", "element 0")],
)
def test_invalid_values_section_is_reported(tmp_path, name, element, message):
    sources = f"values:\n  {name}: {{element: {element}, random_min: 0, random_max: 1}}\n"
    with pytest.raises(tilerules.TileRulesError, match=message):
        write_row(load_toy(tmp_path, sources=sources), build_toy_case())
