"""Error hints use the argument names of the calling interface."""

import pytest

import tilerules
from tests.support.cli import invoke_cli
from tests.support.toy import write_edited_pack


def test_unknown_operator_hint_names_the_argument_of_each_interface(tmp_path):
    directory = write_edited_pack(tmp_path)
    assert "see also `--bundled`)" in invoke_cli("show", "tile", "--rules", directory).stderr
    with pytest.raises(tilerules.InputError, match=r"see also `bundled=True`\)"):
        tilerules.Rules(directory).case("tile")


def test_missing_platform_hint_names_the_argument_of_each_interface(rules, tmp_path):
    (case_path := tmp_path / "case.json").write_text('{"op": "tile", "inputs": {}}')
    assert "or specify `--platform`" in invoke_cli("eval", "--case", case_path).stderr
    assert rules.evaluate({"op": "tile", "inputs": {}}).message.endswith("or specify `platform=`")
