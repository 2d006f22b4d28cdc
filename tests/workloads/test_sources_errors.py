"""Errors in the `sources.yaml` of a pack."""

import re
import shutil

import pytest

import tilerules
from tests.support.cli import invoke_cli
from tests.support.workload_files import (
    PROFILE,
    PROFILE_HEADER,
    QUANT_ROW,
    build_tile_row,
    format_csv,
    format_json_lines,
)
from tilerules import RuleError


def test_sources_errors_are_reported_together_on_first_use(rules, write_file, tmp_path):
    shutil.copytree(rules.source.root / "tile", tmp_path / "rules/tile")
    write_file("aliases: {input: z}\nprofile:\n  infer: {multiples: y.shap}\n", "rules/tile/sources.yaml")
    edited_rules = tilerules.load(tmp_path / "rules")
    with pytest.raises(RuleError) as error:
        list(
            tilerules.run(
                edited_rules, write_file(format_csv([PROFILE_HEADER, QUANT_ROW, build_tile_row()])), platform="910b1"
            )
        )
    assert [diagnostic.span.line for diagnostic in error.value.diagnostics] == [1, 3]


@pytest.mark.parametrize(
    "section",
    [
        "profile: {steps: [{tensors: [{tensor: x, given: 1 // (x.rank - 3) > 0}]}]}",
        "profile: {omit: {x: 1 // (x.rank - 3) > 0}}",
        "profile: {infer: {multiples: [1 // (x.rank - 3)]}}",
    ],
    ids=["given", "omit", "infer"],
)
def test_sources_formula_division_by_zero_invalidates_row(rules, write_file, tmp_path, section):
    shutil.copytree(rules.source.root / "tile", tmp_path / "rules/tile")
    write_file(f"constants: {{multiples: int64}}\n{section}\n", "rules/tile/sources.yaml")
    (result,) = tilerules.run(tilerules.load("rules"), write_file(format_csv(PROFILE[:2])), platform="910b1")
    assert result.status == "invalid"
    expected = r"calls, line 2: .*1 // \(x.rank - 3\).* divides by zero.*\(rules/tile/sources.yaml:2\)"
    assert re.fullmatch(expected, result.message)


def test_sources_output_division_by_zero_is_error(rules, write_file, tmp_path, cases):
    shutil.copytree(rules.source.root / "tile", tmp_path / "rules/tile")
    write_file("outputs: {y: {dtype: x.dtype, shape: [1 // (x.rank - 3)]}}", "rules/tile/sources.yaml")
    outcome = invoke_cli("run", write_file(format_json_lines(cases)), "--rules", "rules", "--format", "ttk")
    assert outcome.exit_code == 2
    assert re.search(r"divides by zero.*\(rules/tile/sources.yaml:1\)", outcome.stderr)
