"""Tests of the hill-climbing search, the shrinker, and the commands that reproduce a call."""

import json
import subprocess

import pytest

from tests.support.cli import run_command
from tests.support.reference import PACKS
from tests.support.toy import load_small_rules
from tilerules.analysis.commands import format_candidate_arguments, format_candidate_command
from tilerules.analysis.search.hill_climb import CallSearch, Goal
from tilerules.analysis.search.targets import find_dependent_targets, find_row_targets
from tilerules.core.ir.traversal import collect_tables

RARE_ROW_STAGE = """
    params:
      limit: {value: 7000001, range: [0, 99999999]}
    steps:
      - {check: half, require: {x.dtype: float16, x.rank: 2}}
      - let:
          size: x.size
          large: size > limit
          cores: platform.aiv_cores
      - table: t
        rows:
          - {id: rare, when: {size: 720720, flag: true}, then: {out: 1}}
          - {id: few-cores, when: {cores: 3}, then: {out: 2}}
          - {id: large, when: {large: true}, then: {out: 3}}
          - {id: rest, then: {out: 4}}
"""
KNOBS = """
    platform: Ascend910B1
    knobs:
      rows: {default: 64, range: [1, 4096]}
      width: {default: 64, range: [1, 99999999]}
      flag: {default: false}
    call:
      inputs: {x: {dtype: float16, shape: [rows, width]}}
      attrs: {flag: flag}
"""


def build_change_predicate(other_rules):
    """Return a predicate that accepts a trial for which `other_rules` gives another result."""
    return lambda trial: (
        other_rules.evaluate(trial.candidate.build_case()).get_comparison_key() != trial.result.get_comparison_key()
    )


def find_minimal_trial(rules, index, **goal):
    """Return the shrunk trial that selects row `index` of the table `t`, or None if the search finds none."""
    search = CallSearch(rules, "small")
    table = collect_tables(search.pack.steps)["t"]
    trial = search.find_trial(Goal([find_row_targets(table)[index]], **goal))
    return trial and search.shrink_trial(trial, lambda other: search.is_selected(other, table.rows[index]))


@pytest.mark.parametrize("knobs", [KNOBS, None])
@pytest.mark.parametrize("index", range(3))
def test_search_for_row_returns_reproducible_call(tmp_path, knobs, index):
    rules = load_small_rules(tmp_path, RARE_ROW_STAGE, knobs)
    trial = find_minimal_trial(rules, index)
    assert (format_candidate_arguments(trial.candidate)[0] == "small") == bool(knobs)
    assert run_command(format_candidate_command("eval", rules, trial.candidate))["workspace"] == index + 1


def test_search_with_listed_platforms_only_excludes_synthetic_platform(tmp_path):
    rules = load_small_rules(tmp_path, RARE_ROW_STAGE, KNOBS)
    assert format_candidate_arguments(find_minimal_trial(rules, 1).candidate) == [
        "small",
        "rows=1",
        "width=1",
        "aiv_cores=3",
    ]
    assert find_minimal_trial(rules, 1, listed_platforms_only=True) is None


def test_search_for_check_unreachable_by_knobs_mutates_facts(tmp_path):
    search = CallSearch(load_small_rules(tmp_path, RARE_ROW_STAGE, KNOBS), "small")
    trial = search.find_trial(Goal(predicate=lambda trial: "`x.dtype`" in (trial.result.message or "")))
    assert trial.candidate.knobs is None
    assert trial.candidate.build_case()["inputs"]["x"]["dtype"] != "float16"


def test_search_with_same_seed_is_deterministic_and_respects_budget(tmp_path):
    rules = load_small_rules(tmp_path, RARE_ROW_STAGE, KNOBS)
    assert find_minimal_trial(rules, 0).candidate.build_case() == find_minimal_trial(rules, 0).candidate.build_case()
    search = CallSearch(rules, "small")
    initial_trial_count = search.trial_count
    assert search.find_trial(Goal(find_dependent_targets(search.pack, ["limit"]), lambda _: False), 500) is None
    assert search.trial_count - initial_trial_count == 500


@pytest.mark.parametrize(("limit", "size"), [(7000000, 7000001), (7000002, 7000002)])
def test_search_finds_threshold_changed_by_one(tmp_path, limit, size):
    rules = load_small_rules(tmp_path, RARE_ROW_STAGE, KNOBS)
    search = CallSearch(rules, "small")
    goal = Goal(
        find_dependent_targets(search.pack, ["limit"]),
        build_change_predicate(rules.variant(params={"small.limit": limit})),
    )
    knobs = search.find_trial(goal).candidate.knobs
    assert knobs["rows"] * knobs["width"] == size


def test_search_finds_only_changed_token_count(rules):
    search = CallSearch(rules, "mla_prolog")
    is_changed = build_change_predicate(rules.variant(params={"mla_prolog.split_m_min_tokens": 8193}))
    trial = search.shrink_trial(
        search.find_trial(Goal(find_dependent_targets(search.pack, ["split_m_min_tokens"]), is_changed)), is_changed
    )
    assert trial.candidate.knobs["tokens"] * trial.candidate.knobs["batch"] == 8192
    assert trial.candidate.knobs["heads"] == 1


@pytest.mark.parametrize("pack", PACKS)
def test_trial_results_equal_engine_results(rules, pack):
    search = CallSearch(rules, pack)
    search.explore_paths(1000)
    trials = list(filter(search.is_valid, search.get_known_trials()))
    assert len({trial.result.check for trial in trials}) > 3
    for trial in trials:
        assert rules.evaluate(trial.candidate.build_case()).get_comparison_key() == trial.result.get_comparison_key()


def test_case_command_with_shell_metacharacters_preserves_case(tmp_path):
    rules = load_small_rules(tmp_path, RARE_ROW_STAGE)
    x = {"dtype": "float16", "shape": [2, 2]}
    call = CallSearch(rules, "small").factory.create_from_case(
        {"op": "Small", "inputs": {"x": x}, "attrs": {"mode": "'$a\n`\\"}}
    )
    print_command = format_candidate_command("eval", rules, call).rpartition(" | ")[0]
    assert json.loads(subprocess.check_output(["sh", "-c", print_command]))["attrs"] == {"mode": "'$a\n`\\"}
