"""Text reports print `rejected: CHECK`, while JSON keeps the label `refused: CHECK`."""

import json

from tests.support.cli import invoke_cli

SWEEP = ("sweep", "dynamic_quant", "hidden=0..1", "--platform", "910b1", "--engine", "python")


def test_sweep_region_is_rejected_in_text_and_refused_in_json():
    regions = json.loads(invoke_cli(*SWEEP, "--format", "json").stdout)["regions"]
    assert regions[0]["outcome"] == "refused: empty_row"
    text = invoke_cli(*SWEEP).stdout
    assert "rejected: empty_row" in text
    assert "refused" not in text


def test_run_plan_column_is_rejected_in_text():
    text = invoke_cli("run", "--platform", "910b1", "--engine", "python", stdin=b"op,hidden\ndynamic_quant,0\n").stdout
    assert "rejected: empty_row" in text
    assert "refused" not in text
