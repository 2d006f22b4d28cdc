"""Errors in rule files state their complete cause, and a large invalid file is rejected before it is fully parsed."""

import pytest
import yaml

import tilerules
from tests.support.cli import invoke_cli
from tests.support.paths import DATA_DIRECTORY
from tests.support.toy import build_toy_case, load_toy
from tilerules.core.limits import MAX_LIST_ENTRIES, PREFIX_NODE_COUNT

REGRESSIONS = DATA_DIRECTORY / "regressions"


def collect_diagnostics(directory):
    with pytest.raises(tilerules.RuleError) as raised:
        tilerules.load(directory)
    return raised.value.diagnostics


def test_explain_on_overlap_reports_two_matched_rows():
    arguments = ["explain", "probe", "--rules", str(REGRESSIONS / "overlap_two_rows"), "--table", "cores"]
    output = invoke_cli(*arguments).stdout
    assert "Table cores: 2 rows matched" in output
    assert [line.split()[:2] for line in output.splitlines()[-3:-1]] == [["matched", "small"], ["matched", "large"]]


def test_overlap_message_counts_unlisted_rows():
    rules = tilerules.load(REGRESSIONS / "overlap_many_rows")
    assert "`from-19` and 5 more match" in rules.evaluate(rules.case("probe")).message


def test_invalid_enum_values_give_one_error_each():
    diagnostics = collect_diagnostics(REGRESSIONS / "enum_value_with_space")
    assert [diagnostic.message.split("`")[1] for diagnostic in diagnostics] == ["very fast", "a,b"]


def test_repeated_key_error_has_both_positions():
    (diagnostic,) = collect_diagnostics(REGRESSIONS / "repeated_key")
    assert (diagnostic.span.line, diagnostic.span.column) == (5, 44)
    assert diagnostic.message.endswith("choice.yaml:5:27")


@pytest.mark.parametrize(
    ("prefix", "unit", "max_event_count"),
    [
        ("", "- a\n", 2 * PREFIX_NODE_COUNT),
        ("", "a: 1\n", 2 * PREFIX_NODE_COUNT),
        ("", "---\n1\n", 10),
        ("steps:\n", "- a\n", 2 * PREFIX_NODE_COUNT),
        ("steps:\n- let:\n    a:\n", "    - 1\n", 2 * MAX_LIST_ENTRIES),
    ],
    ids=["list", "repeated key", "documents", "steps", "shape"],
)
def test_large_invalid_file_is_rejected_after_a_bounded_prefix(tmp_path, monkeypatch, prefix, unit, max_event_count):
    parse, event_count = yaml.parse, 0

    def count_events(*arguments, **options):
        nonlocal event_count
        for event in parse(*arguments, **options):
            event_count += 1
            yield event

    monkeypatch.setattr(yaml, "parse", count_events)
    with pytest.raises(tilerules.RuleError, match=r"main\.yaml:\d+:\d+"):
        load_toy(tmp_path, main=prefix + unit * (8_000_000 // len(unit)))
    assert event_count < max_event_count + 2_000


def test_large_table_loads_when_its_name_follows_its_rows(tmp_path):
    values = list(range(PREFIX_NODE_COUNT // 3))
    rows = ", ".join(f"{{when: {{n: {values}}}, id: r{index}, then: {{a: {index}}}}}" for index in range(4))
    rules = load_toy(tmp_path, f"- {{rows: [{rows}], table: t}}")
    assert rules.explain(build_toy_case()).values()["a"] == 0
