"""The exported CANN tiling function reads a call from its context, and writes the plan back."""

from math import prod

import pytest

from tests.support.cann_context import TilingProgram, format_expected_line
from tests.support.header_tools import STRICT
from tests.support.reference import PACKS, read_cases, read_sample_cases
from tests.support.toy import build_toy_case, load_toy

COMPILER_FLAGS = [*STRICT, "-O0", "-fsanitize=address"]


@pytest.fixture(scope="module")
def program(rules, tmp_path_factory):
    return TilingProgram(rules, PACKS, tmp_path_factory.mktemp("adapter"), COMPILER_FLAGS)


def assert_matches_python_engine(program, rules, cases):
    expected = {case["id"]: format_expected_line(rules, case) for case in cases}
    assert {line.split()[0] for line in expected.values()} == {"ok", "failed"}
    for case, line in zip(cases, program.run_cases(cases), strict=True):
        # If a product of dimensions overflows int64, the overflow may reject the call before the expected check.
        is_huge = any(prod(filter(None, tensor["shape"])) >= 2**63 for tensor in case["inputs"].values() if tensor)
        overflows = is_huge and line == "failed overflow" and expected[case["id"]].startswith("failed")
        assert overflows or line == expected[case["id"]], case["id"]


@pytest.mark.parametrize("pack", PACKS)
@pytest.mark.slow
def test_adapter_matches_python_engine_on_sample_cases(program, rules, pack):
    assert_matches_python_engine(program, rules, read_sample_cases(pack))


@pytest.mark.shared
@pytest.mark.parametrize("pack", PACKS)
def test_adapter_matches_python_engine_on_reference_cases(program, rules, shared, pack):
    assert_matches_python_engine(program, rules, read_cases(shared / "reference" / f"{pack}.jsonl.gz"))


@pytest.mark.parametrize(
    ("tensor", "overrides", "check"),
    [
        ("x", {"dtype": "string"}, "invalid_call"),
        ("x", {"format": "MD"}, "invalid_call"),
        ("x", {"shape": [-1, 4]}, "invalid_call"),
        ("x", {"shape": [1] * 17}, "invalid_call"),
        ("x", {"dtype": "undefined"}, "x_missing"),
        ("multiples", {"on_device": True}, "multiples_value"),
        ("multiples", {"value": None}, "multiples_value"),
        ("multiples", {"shape": [17], "value": [1] * 17}, "invalid_call"),
    ],
)
@pytest.mark.slow
def test_adapter_rejects_invalid_context_with_check_name(program, rules, tensor, overrides, check):
    case = rules.case("tile")
    case["inputs"][tensor] |= overrides
    assert program.run_cases([case]) == [f"failed {check}"]


@pytest.mark.slow
def test_adapter_pads_tiling_data_to_8_bytes_within_capacity(program, rules):
    case = rules.case("mla_prolog")
    lines = {capacity: program.run_cases([case], capacity)[0] for capacity in (171, 172, 176, 4096)}
    padded = format_expected_line(rules, case)
    assert len(padded.split()[-1]) == 2 * 176
    assert lines == {171: "failed -", 172: padded[:-8], 176: padded, 4096: padded}


def test_adapter_applies_runtime_params_hook(tmp_path):
    params = "params: {cores: {value: 2, range: [1, 64], doc: The cores.}}\n"
    result = "steps:\n- let: {template: plain, tiling_key: 7, block_dim: cores, workspace: 0}\n"
    rules = load_toy(tmp_path, result=params + result)
    hook = "-DTILERULES_SET_PARAMS(context, params)=params.cores += *context->GetAttrs()->GetInt(0)"
    program = TilingProgram(rules, ["toy"], tmp_path, [*STRICT, hook], runtime_params=True)
    lines = program.run_cases([build_toy_case(n=n) for n in (0, 5, 63)])
    assert lines == ["ok 7 2 0 0 ", "ok 7 7 0 0 ", "failed invalid_call"]
