"""The Python API: malformed cases, settings, and independence of calls."""

import copy
import json
import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import tilerules
from tests.support.reference import ENGINES, PACKS, read_sample_cases
from tests.support.toy import write_edited_pack
from tilerules import TileRulesError
from tilerules.core.frontend.validate import find_bundled_directory

PLATFORM_FIELDS = {"arch": 2201, "aic_cores": 24, "aiv_cores": 48, "ub_bytes": 196352, "lib_workspace_bytes": 16777216}


def build_tile_case(x=None, **changes):
    inputs = {
        "x": {"dtype": "float16", "shape": [4, 3, 5]} | (x or {}),
        "multiples": {"dtype": "int64", "shape": [3], "value": [2, 8, 30]},
    }
    return {"id": "case", "op": "Tile", "platform": "Ascend910B1", "inputs": inputs} | changes


def build_deeply_nested_list():
    value = []
    for _ in range(5_000):
        value = [value]
    return value


MALFORMED_CASES = [
    (build_tile_case({"shape": [64.5]}), "`inputs.x.shape[0]`: expected an integer, found `64.5`"),
    (build_tile_case({"shape": [64.0]}), "`inputs.x.shape[0]`: expected an integer, found `64.0`"),
    (build_tile_case({"shape": [2, True]}), "`inputs.x.shape[1]`: expected an integer, found `true`"),
    (build_tile_case({"shape": ["64"]}), '`inputs.x.shape[0]`: expected an integer, found "64"'),
    (build_tile_case({"shape": [float("nan")]}), "`inputs.x.shape[0]`: expected an integer, found `nan`"),
    (build_tile_case({"shape": [-1]}), "`inputs.x.shape[0]`: `-1` is below the minimum of 0"),
    (build_tile_case({"shape": [2**63]}), "`9223372036854775808` is above the maximum of 9223372036854775807"),
    (build_tile_case({"shape": [1] * 17}), "`inputs.x.shape`: the list has 17 entries, the limit is 16"),
    (build_tile_case({"shape": 64}), "`inputs.x.shape`: expected a list, found `64`"),
    (build_tile_case({"shape": build_deeply_nested_list()}), "inputs.x.shape[0]"),
    (build_tile_case({"dtype": "flaot16"}), 'invalid value "flaot16"; did you mean `float16`?'),
    (build_tile_case({"shap": [1]}), "`inputs.x`: unknown key `shap`; did you mean `shape`?"),
    (build_tile_case(inputs={"multiple": {}}), "`inputs`: unknown key `multiple`; did you mean `multiples`?"),
    (build_tile_case(attrs={"axis": 1}), "`attrs`: unknown key `axis`"),
    (build_tile_case(output={}), "unknown key `output`; did you mean `outputs`?"),
    (build_tile_case(op="Tlie"), "unknown operator `Tlie`; did you mean `tile`?"),
    (build_tile_case(op=None), "the operator name in the key `op`"),
    (build_tile_case(platform="Ascend910B9x"), "unknown platform `Ascend910B9x`; did you mean `Ascend910B"),
    (build_tile_case(platform=None), "the case has no `platform`"),
    (
        build_tile_case(platform=PLATFORM_FIELDS | {"aiv_cores": -1}),
        "`platform.aiv_cores`: `-1` is below the minimum of 0",
    ),
    (
        build_tile_case(platform={"arch": 2201}),
        "missing `aic_cores`, `aiv_cores`, `ub_bytes` and `lib_workspace_bytes`",
    ),
    (build_tile_case(op="DynamicQuantV2", inputs={}, attrs={"dst_typ": 2}), "did you mean `dst_type`?"),
]


@pytest.mark.parametrize(
    ("case", "expected_message"),
    MALFORMED_CASES,
    ids=[expected_message[:50] for _, expected_message in MALFORMED_CASES],
)
def test_evaluate_malformed_case_is_invalid(rules, case, expected_message):
    assert rules.evaluate(build_tile_case()).status == "ok"
    result = rules.evaluate(case)
    assert (result.id, result.status) == ("case", "invalid")
    assert expected_message in result.message


@pytest.mark.parametrize("case", [None, [], "Tile", 5, {"op": ["Tile"]}])
def test_evaluate_non_case_value_is_invalid(rules, case):
    assert rules.evaluate(case).status == "invalid"


def test_explain_lone_surrogate_raises_error(rules):
    with pytest.raises(TileRulesError, match="a value that JSON cannot"):
        rules.explain(build_tile_case({"dtype": "\ud800"}))


@pytest.mark.parametrize(
    "case",
    [
        build_tile_case({"dtype": "fp16"}, platform="910b1", op="tile"),
        build_tile_case({"dtype": "DT_FLOAT16", "format": "FORMAT_ND"}, outputs=None),
        build_tile_case({"shape": (4, 3, 5)}, platform=PLATFORM_FIELDS),
        build_tile_case({"shape": np.array([4, 3, 5])}),
        build_tile_case({"shape": [np.int32(4), 3, 5]}, expect={"status": "rejected"}),
    ],
)
def test_evaluate_with_aliases_returns_same_plan(rules, case):
    assert rules.evaluate(case) == rules.evaluate(build_tile_case())


@pytest.mark.parametrize("shape", ["4,3,5", "[4, 3, 5]", "(4,3,5,)", "4x3x5", "4 3 5", (4, 3, 5), np.array([4, 3, 5])])
def test_shape_knob_accepts_common_notations(rules, shape):
    assert rules.case("tile", shape=shape)["inputs"]["x"]["shape"] == [4, 3, 5]


@pytest.mark.parametrize(
    ("knobs", "expected_message"),
    [
        ({"shap": 1}, "unknown knob `shap`; did you mean `shape`?"),
        ({"shape": "64.5"}, "`shape` must be an integer, such as 64 or 8192, not `64.5`"),
        ({"shape": [True]}, "not `true`"),
        ({"shape": "1,024"}, "not `024`"),
        ({"shape": -1}, "`shape` is -1; allowed: 0 to "),
        ({"shape": 10**5000}, "not `about 2**16609`"),
        ({"shape": [1] * 17}, "`shape` has 17 entries; the limit is rank 16"),
        ({"shape": 1, "Shape": 2}, "`shape` is given twice"),
        ({"dtype": "flaot16"}, "did you mean `float16`?"),
        ({"aiv_cores": "many"}, "`aiv_cores` must be an integer"),
    ],
    ids=lambda part: part if isinstance(part, str) else "",
)
def test_case_with_invalid_knob_raises_error(rules, knobs, expected_message):
    with pytest.raises(TileRulesError) as raised:
        rules.case("tile", **knobs)
    assert expected_message in str(raised.value)


@pytest.mark.parametrize(
    ("params", "expected_message"),
    [
        ({"tile.gather_min_rwo": 1}, "did you mean `gather_min_row`?"),
        ({"tlie.gather_min_row": 1}, "unknown operator `tlie`"),
        ({"gather_min_row": 1}, "has no operator prefix"),
        ({"tile.gather_min_row": 0}, "`tile.gather_min_row` is 0; allowed: 1 to "),
        ({"tile.gather_min_row": True}, "must be an integer"),
        ({"tile.wrong_merge": 5}, "`tile.wrong_merge` must be true or false, not `5`"),
    ],
)
def test_variant_with_invalid_param_raises_error(rules, params, expected_message):
    with pytest.raises(TileRulesError) as raised:
        rules.variant(params=params)
    assert expected_message in str(raised.value)


@pytest.mark.parametrize("name", ["gather_min_row", "MIN_OUTPUT_INNER_DIM_FOR_VECGATHER"])
def test_param_override_changes_only_its_variant(rules, name):
    variants = [rules.variant(params={f"tile.{name}": 150}), rules.variant(params={f"tile.{name}": 151}), rules]
    assert [variant.evaluate(build_tile_case()).template for variant in variants] == [
        "vecgather",
        "buildonce",
        "vecgather",
    ]


@pytest.mark.parametrize(("old", "new"), [("value: 125", "value: 151"), ('">= gather_min_row"', '"< gather_min_row"')])
def test_load_edited_pack_changes_result_and_digest(rules, tmp_path, old, new):
    file = shutil.copytree(find_bundled_directory("rules") / "tile", tmp_path / "tile") / "template.yaml"
    file.write_text(file.read_text("utf-8").replace(old, new), "utf-8")
    before, after = rules.evaluate(build_tile_case()), tilerules.load(tmp_path).evaluate(build_tile_case())
    assert (before.template, after.template) == ("vecgather", "buildonce")
    assert before.rules.digest != after.rules.digest


def mutate_containers(value):
    """Overwrite the contents of every list and dict in `value`."""
    if isinstance(value, list | dict):
        for part in value.values() if isinstance(value, dict) else value:
            mutate_containers(part)
        value.clear()
        if isinstance(value, list):
            value.append(99)
        else:
            value.update(mutated=99)


@pytest.mark.parametrize("pack", PACKS)
@pytest.mark.slow
def test_evaluate_is_independent_of_earlier_calls(pack):
    rules, cases = tilerules.Rules(), read_sample_cases(pack)

    def evaluate_cases(ordered_cases):
        json_by_id = {}
        for case in map(copy.deepcopy, ordered_cases):
            name, original_case = case["id"], copy.deepcopy(case)
            result, default_case = rules.evaluate(case), rules.case(pack)
            assert case == original_case
            mutate_containers(case)
            decoded_fields = [decoded_key.fields for decoded_key in rules.decode_key(pack, result.tiling_key or 0)]
            json_by_id[name] = json.dumps([result.to_dict(), default_case, decoded_fields])
            mutate_containers([result.faults, result.tiling_data, default_case, decoded_fields])
        return json_by_id

    assert evaluate_cases(cases) == evaluate_cases(reversed(cases))


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.slow
def test_evaluate_in_threads_matches_sequential_results(rules, engine):
    cases = read_sample_cases("tile") * 4
    fresh_rules = tilerules.Rules(engine=engine)
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(fresh_rules.evaluate, cases)) == list(map(rules.evaluate, cases))


def test_api_accepts_directory_as_rules_and_string_as_list(tmp_path):
    old_directory, new_directory = (
        str(write_edited_pack(tmp_path / "old")),
        write_edited_pack(tmp_path / "new", "value: 64", "value: 70"),
    )
    assert list(tilerules.check(old_directory, "toy", effort=0.01).packs) == ["toy"]
    assert tilerules.test(old_directory, "toy").passed
    assert tilerules.whatif(old_directory, new_directory, sweep={"rows": "60..80"}).changed == 6
    rules = tilerules.load(old_directory, engine="python")
    assert [rules.sweep("toy", {}, platform=platform).cases for platform in ("910b4", ["910b1", "910b4"])] == [1, 2]
    assert rules.columns("toy", {"rows": [99]}, platform="910b4", fields="block_dim").rows() == [(40,)]


@pytest.mark.parametrize(
    ("settings", "qualified_name"),
    [
        ({"params": {"one_core_max_bytes": 1}}, "tile.one_core_max_bytes"),
        ({"pins": {"start_cores": 1}}, "tile.start_cores"),
        ({"params": {"unknown": 1}}, "OP.unknown"),
    ],
)
def test_override_without_operator_prefix_suggests_qualified_name(rules, settings, qualified_name):
    with pytest.raises(TileRulesError, match=f"as in `{qualified_name}`$"):
        rules.variant(**settings)


def test_load_optional_file_with_yml_extension_raises_error(tmp_path):
    tilerules.init(tmp_path, ["scale"])
    (tmp_path / "scale" / "knobs.yaml").rename(tmp_path / "scale" / "knobs.yml")
    with pytest.raises(
        tilerules.RuleError,
        match=r"knobs\.yml:1:1: a file with the extension `\.yml` is not read; rename it to `knobs\.yaml`",
    ):
        tilerules.load(tmp_path)
