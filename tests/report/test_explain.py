"""The reports of `explain` depend on the IR, not on the source text of a rule."""

import pytest

from tests.support.toy import build_toy_case, load_toy
from tilerules.report.explain import build_brief_report, build_full_report
from tilerules.report.text import count_report_lines, iter_plain_lines


def test_full_report_shows_authored_zero_and_hides_synthetic_defaults(tmp_path):
    steps = "[{let: {spare_rows: 0}}, {table: is_big, hit: any, rows: [{id: a, when: {n: 9}}]}]"
    report = build_full_report(load_toy(tmp_path, steps).explain(build_toy_case()))
    names = [line.split()[0] for line in iter_plain_lines(report) if line]
    assert "spare_rows" in names
    assert not {"is_big", "schedule_mode"} & set(names)


@pytest.mark.parametrize(
    ("cell", "line_count"), [("<= platform.ub_bytes", 1), ("<=platform.ub_bytes", 1), ("!= platform.ub_bytes", 0)]
)
def test_brief_report_has_ub_line_for_upper_bound(tmp_path, cell, line_count):
    rules = load_toy(tmp_path, f'[{{ensure: fits, require: {{n: "{cell}"}}}}]')
    lines = iter_plain_lines(build_brief_report(rules.explain(build_toy_case(n=1024))))
    assert sum("1024 of" in line for line in lines) == line_count


def test_brief_report_of_long_table_fills_one_screen(tmp_path):
    rows = ", ".join(f"{{id: r{index}, when: {{n: {index}}}, then: {{v: {index}}}}}" for index in range(40))
    other_tables = "".join(f"{{table: t{index}, rows: [{{id: a, then: {{w{index}: 1}}}}]}}, " for index in range(5))
    rules = load_toy(tmp_path, f"[{other_tables}{{table: long, rows: [{rows}]}}]")
    report = build_brief_report(rules.explain(build_toy_case(n=39)))
    assert count_report_lines(report, 100) == 21
    assert len(report[-2].rows) == 2


def test_row_reason_names_the_guard_of_an_any_table(tmp_path):
    steps = """
    - {table: is_big, hit: any, when: {flag: true}, rows: [{id: a, when: {n: 0}}]}
    - {table: size, rows: [{id: big, when: {is_big: true}, then: {v: 1}}, {id: small, then: {v: 0}}]}
    """
    (decision,) = load_toy(tmp_path, steps).explain(build_toy_case()).decisions()
    assert "`flag` is false" in decision.rows[0].reason
