"""Each row of `Rules.columns` equals the result of `Rules.evaluate`."""

import random

import numpy as np
import polars as pl
import pytest

from tests.support.marks import mark_slow_except
from tests.support.reference import PACKS
from tilerules import TileRulesError
from tilerules.core.runtime.batch import BatchEvaluator

PLATFORMS = ["Ascend910B1", "Ascend910B4", "Ascend950PR_9589", "Ascend950DT_950x"]


def generate_integer(rng, low, high):
    aligned = rng.choice([1, 16, 64, 512]) * rng.randint(1, 16)
    return min(high, max(low, rng.choice([rng.randint(-3, 9), aligned, aligned, int(2 ** rng.uniform(0, 42)), high])))


def generate_knobs(pack, rng):
    """Return random knobs of `pack`. Most keep their default, so that many calls have a plan."""
    knobs = {"platform": rng.choice(PLATFORMS), "aiv_cores": rng.choice([None] * 9 + [0, 1, 7])}
    for name, knob in pack.knob_program.knobs.items():
        if knob.var.type == "shape":
            sizes = [generate_integer(rng, *knob.range) if rng.random() < 0.2 else rng.randint(1, 9) for _ in range(9)]
            knobs[name] = sizes[: rng.choice([0, 1, 2, 2, 3, 3, 4, 9])]
        elif rng.random() < 0.3:
            knobs[name] = generate_integer(rng, *knob.range) if knob.range else rng.choice(knob.choices)
        else:
            knobs[name] = None
    return knobs


def build_expected_row(rules, pack, knobs):
    try:
        case = rules.case(pack, **{name: value for name, value in knobs.items() if value is not None})
    except TileRulesError:
        return {"status": "invalid", "check": "invalid_call", "faults": ""}
    row = rules.evaluate(case).to_dict()
    row |= {"faults": " ".join(row["faults"]), **row.pop("tiling_data", {})}
    measures = rules.measures(case)
    if all(abs(value) < 2**63 for value in measures.values()):
        row |= measures
    return {name: value for name, value in row.items() if name not in ("id", "rules", "message")}


def list_non_null_cells(frame):
    return [
        {name.removeprefix("tiling_data."): value for name, value in row.items() if value is not None}
        for row in frame.iter_rows(named=True)
    ]


@pytest.mark.parametrize("pack", mark_slow_except(PACKS, "tile"))
@pytest.mark.parametrize(
    ("engine", "vendor", "call_count"), [(None, False, 1500), (None, True, 1500), ("python", False, 200)]
)
def test_columns_random_knobs_match_evaluate(rules, pack, engine, vendor, call_count):
    rules, rng = rules.variant(engine=engine, vendor=vendor), random.Random(f"{pack} {vendor}")
    assert BatchEvaluator(rules, pack).is_native == (engine is None)
    calls = [generate_knobs(rules.get_pack(pack), rng) for _ in range(call_count)]
    expected = [build_expected_row(rules, pack, knobs) for knobs in calls]
    assert {"ok", "rejected"} <= {row["status"] for row in expected}
    assert engine or any(row["faults"] for row in expected)
    actual_rows = list_non_null_cells(rules.columns(pack, pl.DataFrame(calls, infer_schema_length=None)))
    for knobs, row, expected_row in zip(calls, actual_rows, expected, strict=True):
        assert row == expected_row, knobs


def test_columns_multiple_threads_preserve_row_order(rules):
    tokens = np.arange(1, 100_001)
    frame = rules.columns("mla_prolog", {"tokens": tokens}, fields=["tokenSize"])
    assert frame["tokenSize"].to_list() == tokens.tolist()


@pytest.mark.parametrize(
    ("knob", "column", "values"),
    [
        ("tokens", [8, None, 100], [8, 4096, 100]),
        ("tokens", (8, 9), [8, 9]),
        ("tokens", range(8, 10), [8, 9]),
        ("tokens", 8, [8]),
        ("tokens", None, [4096]),
        ("tokens", np.int32(8), [8]),
        ("tokens", np.array(8), [8]),
        ("tokens", np.arange(8, 14, dtype=np.uint8)[::3], [8, 11]),
        ("tokens", np.array([8.0, 9.0]), [8, 9]),
        ("tokens", np.array([8, None], dtype=object), [8, 4096]),
        ("tokens", pl.Series([8, None], dtype=pl.Int8), [8, 4096]),
        ("tokens", pl.Series([8, None], dtype=pl.UInt64), [8, 4096]),
        ("TOKENS", ["8", "9"], [8, 9]),
        ("dtype", np.array(["fp16", "bfloat16"]), ["float16", "bfloat16"]),
        ("dtype", pl.Series(["fp16", None], dtype=pl.Categorical), ["float16", "bfloat16"]),
        ("symmetric", [False, None], [False, True]),
        ("symmetric", [0, 1], [False, True]),
        ("platform", ["ascend910b4", None], ["Ascend910B4", "Ascend950PR_9589"]),
        ("aiv_cores", [3, None], [3, None]),
        ("shape", np.array([[4, 3], [5, 6]]).T, [[4, 5], [3, 6]]),
        ("shape", [[4, 3], [], None, [7]], [[4, 3], [], [128, 64], [7]]),
        ("shape", [(4, 3), (7,)], [[4, 3], [7]]),
        ("shape", [[], []], [[], []]),
        ("shape", [4, 3, 5], [[4, 3, 5]]),
        ("shape", (4, 3), [[4, 3]]),
        ("shape", ["4x3", "[7]", None], [[4, 3], [7], [128, 64]]),
    ],
)
def test_columns_each_input_type_matches_evaluate(rules, knob, column, values):
    pack = "tile" if knob == "shape" else "dynamic_quant"
    assert list_non_null_cells(rules.columns(pack, {knob: column})) == [
        build_expected_row(rules, pack, {knob: value}) for value in values
    ]


def test_columns_scalars_and_op_name_apply_to_all_rows(rules):
    frame = rules.columns("MlaPrologV2", {"tokens": [1, 2], "heads": 32}, "Ascend910B4")
    calls = [{"op": "MlaPrologV2", "tokens": tokens, "heads": 32, "platform": "Ascend910B4"} for tokens in (1, 2)]
    assert list_non_null_cells(frame) == [build_expected_row(rules, "mla_prolog", knobs) for knobs in calls]


@pytest.mark.parametrize("pack", PACKS)
def test_columns_empty_input_preserves_schema(rules, pack):
    schema = rules.columns(pack, {}).schema
    empty = {name: [] for name in ("platform", "aiv_cores", *rules.get_pack(pack).knob_program.knobs)}
    for knobs in (
        empty,
        pl.DataFrame(),
        pl.DataFrame([generate_knobs(rules.get_pack(pack), random.Random(1))]).clear(),
    ):
        frame = rules.columns(pack, knobs)
        assert (frame.height, frame.schema) == (0, schema)


@pytest.mark.parametrize(
    ("knobs", "message"),
    [
        ({"tokens": [1, 2, -1]}, "row 3: `tokens` is -1; allowed"),
        ({"tokens": np.array([1, 2**63], np.uint64)}, "row 2: `tokens` is 9223372036854775808"),
        ({"tokens": [1.0, 2.5]}, "row 2: `tokens` must be an integer"),
        ({"tokens": [1.0, -2.0]}, "row 2: `tokens` is -2; allowed"),
        ({"tokens": np.array([1, np.nan])}, "row 2: `tokens` must be an integer"),
        ({"tokens": ["1", "1", "many"]}, "row 3: `tokens` must be an integer"),
        ({"tokens": [True]}, "row 1: `tokens` must be an integer"),
        ({"tokens": [1, "a"]}, "not a column of a single type"),
        ({"tokens": [[1]]}, "one value per row"),
        ({"tokens": [object()]}, "`tokens` cannot be a column of"),
        ({"aiv_cores": [1, -1]}, "row 2: `aiv_cores` is -1"),
        ({"dtype": ["fp16", "int7"]}, "row 2: unknown `dtype` `int7`"),
        ({"platform": ["Ascend910B1", "x"]}, "row 2: unknown"),
        ({"tokns": [1]}, "did you mean `tokens`"),
        ({"tokens": [1, 2], "hidden": [1, 2, 3]}, "the same length"),
        ({"tokens": [1], "Tokens": [1]}, "each knob must appear once"),
        ({"shape": [[1, 2], [], [3, -4]]}, "row 3: `shape` is -4"),
        ({"shape": [[1], [2, None]]}, "row 2: `shape` takes integers"),
        ({"shape": [[1], [1] * 17]}, "row 2: `shape` has 17 entries; the limit is rank 16"),
        ({"shape": [[2, 3], [64.9, 3]]}, "row 2: `shape` takes integers, not `64.9`"),
        ({"shape": [[2, 3], [True, 3]]}, "row 2: `shape` takes integers"),
        ({"shape": [[[1]]]}, "row 1: `shape` takes integers"),
        ({"shape": [{"a": 1}]}, "`shape` cannot be a column of"),
    ],
)
def test_columns_invalid_value_reports_row(rules, knobs, message):
    with pytest.raises(TileRulesError, match=message):
        rules.columns("tile" if "shape" in knobs else "dynamic_quant", knobs)


def test_columns_fields_argument_selects_and_orders_columns(rules):
    full_frame = rules.columns("tile", {"shape": [[4, 3], [1] * 9]})
    for fields in (["outputShape", "status"], *([name] for name in full_frame.columns)):
        assert rules.columns("tile", {"shape": [[4, 3], [1] * 9]}, fields=fields).equals(full_frame.select(fields))
    with pytest.raises(TileRulesError, match="did you mean `block_dim`"):
        rules.columns("tile", {}, fields="block_dims")
