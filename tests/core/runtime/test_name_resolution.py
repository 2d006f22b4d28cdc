"""Every alias of an operator, a param or a pin resolves to the same name in every entry point."""

import json

import pytest

import tilerules
from tests.support.cli import invoke_cli


@pytest.mark.parametrize(
    ("name", "expected_pack", "expected_op"),
    [
        ("dynamic_quant_v2", "dynamic_quant", "DynamicQuantV2"),
        ("DYNAMICQUANTV2", "dynamic_quant", "DynamicQuantV2"),
        (" mla_prolog_v2 ", "mla_prolog", "MlaPrologV2"),
        ("MlaProlog", "mla_prolog", "MlaProlog"),
        ("mlaprolog", "mla_prolog", "MlaProlog"),
        ("mla_prolog", "mla_prolog", None),
        ("MLA_PROLOG", "mla_prolog", None),
        ("tile", "tile", None),
        ("Tile", "tile", "Tile"),
    ],
)
def test_resolve_operator_returns_pack_and_op(rules, name, expected_pack, expected_op):
    pack, op = rules.resolve_operator(name)
    assert (pack.name, op) == (expected_pack, expected_op)


@pytest.mark.parametrize(("name", "op"), [("dynamic_quant_v2", "DynamicQuantV2"), ("mla_prolog_v2", "MlaPrologV2")])
def test_snake_case_name_selects_op_in_every_entry_point(rules, tmp_path, name, op):
    rules = rules.variant(engine="python")
    case = rules.case(name, "910b1", tokens=64)
    assert case["op"] == op
    expected_key = rules.evaluate(case).tiling_key
    assert rules.evaluate(case | {"op": name}).tiling_key == expected_key
    assert rules.columns(name, {"tokens": [64]}, "910b1")["tiling_key"][0] == expected_key
    assert rules.sweep(name, {"tokens": [64]}, "910b1") == rules.sweep(op, {"tokens": [64]}, "910b1")
    (tmp_path / "knobs.csv").write_text(f"op,tokens\n{name},64\n")
    assert [call.tiling_key for call in tilerules.run(rules, tmp_path / "knobs.csv", platform="910b1")] == [
        expected_key
    ]


def test_eval_dynamic_quant_v2_evaluates_v2():
    output = invoke_cli("eval", "dynamic_quant_v2", "--platform", "910b1", "--engine", "python", "--format", "json")
    assert json.loads(output.stdout)["tiling_key"] == 2


@pytest.fixture(scope="module")
def param_aliases(rules):
    """Return three keys for one param of `tile`: canonical, with the op name, and with the vendor's name."""
    params = rules.get_pack("tile").params
    vendor_names = [param.vendor for param in params.values()]
    name = next(name for name, param in params.items() if param.vendor and vendor_names.count(param.vendor) == 1)
    return f"tile.{name}", f"Tile.{name}", f"tile.{params[name].vendor}"


def test_repeated_override_is_rejected_in_python(rules, param_aliases):
    canonical_key, *aliases = param_aliases
    for alias in aliases:
        with pytest.raises(tilerules.TileRulesError, match=f"`{canonical_key}` is given twice"):
            rules.variant(params={canonical_key: 2, alias: 2})
    with pytest.raises(tilerules.TileRulesError, match=r"`tile\.block_dim` is given twice"):
        rules.variant(pins={"tile.block_dim": 2, "TILE.block_dim": 4})


@pytest.mark.parametrize("command", ["eval", "whatif"])
@pytest.mark.parametrize(("option", "name"), [("--set", "gather_min_row"), ("--pin", "block_dim")])
@pytest.mark.parametrize("prefix", ["tile.", "Tile."])
def test_repeated_override_is_rejected_in_cli(command, option, name, prefix):
    output = invoke_cli(command, "tile", option, f"{name}=2", option, f"{prefix}{name}=4")
    assert output.exit_code == 2
    assert f"`tile.{name}` is given twice" in output.stderr


def test_variant_replaces_override_under_any_alias(rules, param_aliases):
    canonical_key = param_aliases[0]
    name = canonical_key.removeprefix("tile.")
    low, high = rules.get_pack("tile").params[name].range
    for first_key in param_aliases:
        for second_key in param_aliases:
            variant = rules.variant(params={first_key: low}).variant(params={second_key: high})
            assert variant.params == {canonical_key: high}
            assert variant.get_configured_pack("tile").params[name] == high
    assert rules.variant(pins={"Tile.block_dim": 2}).variant(pins={"tile.block_dim": 4}).pins == {"tile.block_dim": 4}
