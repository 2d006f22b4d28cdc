"""An export with run-time params takes their values from an environment variable."""

import pytest

from tests.support.cann_context import TilingProgram
from tests.support.header_tools import STRICT
from tests.support.toy import build_toy_case, load_toy

RESULT = """\
params:
  cores: {value: 2, range: [1, 64], doc: The cores.}
  default: {value: 5, range: [-9223372036854775807, 9223372036854775807], doc: A C++ keyword.}
steps:
  - let: {template: plain, tiling_key: "7 if default < 0 else 8", block_dim: cores, workspace: 0}
"""
VARIABLE = "TILERULES_TOY_PARAMS"
# The hook adds `n` cores by name, and then changes the variable, which must have no effect on later calls.
HOOK = (
    "-DTILERULES_SET_PARAMS(context, params)="
    'if (set_param(params, "cores", params.cores + *context->GetAttrs()->GetInt(0))) '
    f'setenv("{VARIABLE}", "cores=33", 1)'
)


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    directory = tmp_path_factory.mktemp("runtime_params")
    flags = [*STRICT, "-Wformat=2", HOOK]
    return TilingProgram(load_toy(directory, result=RESULT), ["toy"], directory, flags, runtime_params=True)


@pytest.mark.parametrize(
    ("text", "key", "cores"), [("", 8, 2), ("cores=1", 8, 1), ("default=-3,cores=40", 7, 40), ("default=0", 8, 2)]
)
def test_variable_is_read_once_and_hook_runs_after_it(program, monkeypatch, text, key, cores):
    monkeypatch.setenv(VARIABLE, text)
    lines = program.run_cases([build_toy_case(n=n) for n in (0, 3, 64, 0)])
    assert lines == [f"ok {key} {block_dim} 0 0 " for block_dim in (cores, cores + 3, cores, cores)]


@pytest.mark.parametrize(
    "text",
    [
        *("cores", "cores=", "=4", ",", "cores=4,", "cores=4;default=1", "cores=4,cores=4"),
        *("core=4", "cores_=4", "CORES=4", "default_=1", "lost_tail=0"),
        *("cores=0", "cores=65", "default=9223372036854775808", "default=-9223372036854775808"),
        *("cores=4.0", "cores=4k", "cores=0x10", "cores=010", "cores= 4", "cores=%s"),
    ],
)
def test_invalid_variable_fails_every_call_and_is_printed_once(program, monkeypatch, capfd, text):
    monkeypatch.setenv(VARIABLE, text)
    assert program.run_cases([build_toy_case(n=0)] * 2) == ["failed invalid_params"] * 2
    assert capfd.readouterr().err.count(f"{VARIABLE}: invalid entry `{text.rpartition(',')[2]}`") == 1


def test_export_without_runtime_params_reads_no_variable(tmp_path):
    text = "".join(load_toy(tmp_path, result=RESULT).export("toy").values())
    assert "getenv" not in text and "set_param" not in text


@pytest.mark.slow
def test_pack_without_params_compiles_and_rejects_any_name(tmp_path, monkeypatch):
    program = TilingProgram(load_toy(tmp_path), ["toy"], tmp_path, STRICT, runtime_params=True)
    assert program.run_cases([build_toy_case()]) == ["ok 0 1 0 0 "]
    monkeypatch.setenv(VARIABLE, "cores=1")
    assert program.run_cases([build_toy_case()]) == ["failed invalid_params"]
