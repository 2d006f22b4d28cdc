"""The table learner on synthetic costs with planted rules."""

import numpy as np
import pytest

from tilerules.tune import table_ensemble, table_learner
from tilerules.tune.round_numbers import iter_round_numbers
from tilerules.tune.table_learner import cross_validate, learn_table
from tilerules.tune.table_model import Bound, Column, IntervalCell, LearnedRow, LearnedTable, SetCell, apply_table
from tilerules.tune.table_simplification import DraftRow, DraftTable


@pytest.fixture
def small_budget(monkeypatch):
    monkeypatch.setattr(table_ensemble, "MEMBER_ITERATIONS", 4)
    monkeypatch.setattr(table_learner, "MEMBER_ITERATIONS", 4)
    monkeypatch.setattr(table_learner, "FULL_BUDGET", table_learner.SearchBudget(5, 10))
    monkeypatch.setattr(table_learner, "FOLD_BUDGET", table_learner.SearchBudget(5, 10))


def build_costs(best_choices, choice_count=2):
    return np.where(np.arange(choice_count) == np.asarray(best_choices, dtype=int)[:, None], 0.0, 0.3)


def sample_calls(call_count, seed):
    """Return columns and the best choice of each call under a planted table of three rows."""
    rng = np.random.default_rng(seed)
    size = rng.integers(1, 1000, call_count)
    dtype = rng.choice(["bfloat16", "float16", "float32", "int8"], call_count)
    transposed = rng.random(call_count) < 0.5
    columns = [
        Column("constant", "integer", np.ones(call_count, dtype=int)),
        Column("size", "integer", size),
        Column("size_in_bytes", "integer", size * 2),
        Column("dtype", "enum", dtype),
        Column("transposed", "boolean", transposed),
        Column("irrelevant", "float", rng.normal(size=call_count)),
    ]
    return columns, np.select([(size <= 256) & transposed, np.isin(dtype, ["float32", "int8"])], [1, 2], 0)


def test_learn_table_recovers_planted_rules_despite_noise():
    columns, best_choices = sample_calls(800, seed=0)
    costs = build_costs(best_choices, 3) + np.random.default_rng(1).normal(0, 0.02, (800, 3))
    table = learn_table(columns, costs - costs.min(axis=1, keepdims=True), budget=table_learner.FOLD_BUDGET)

    first, second, last = table.rows
    assert first.cells == (IntervalCell("size", upper=Bound(256, True)), SetCell("transposed", (True,)))
    assert (first.choice, first.call_count) == (1, np.sum(best_choices == 1))
    assert first.gain == pytest.approx(0.3, abs=0.01)
    assert [cell.column for cell in second.cells] == ["dtype"]
    assert (last.cells, last.gain) == ((), 0)
    assert sum(row.call_count for row in table.rows) == 800
    test_columns, expected = sample_calls(1000, seed=2)
    assert np.array_equal(apply_table(table, test_columns), expected)


def test_learn_table_is_deterministic_and_respects_limits(small_budget):
    flags = np.random.default_rng(0).random((6, 300)) < 0.8
    columns = [Column(f"flag_{index}", "boolean", values) for index, values in enumerate(flags)]
    costs = build_costs(flags.all(axis=0))
    table = learn_table(columns, costs, max_rows=2, seed=3)
    assert [len(row.cells) for row in table.rows] == [4, 0]
    assert learn_table(columns, costs, max_rows=2, seed=3) == table


def test_learn_table_avoids_infeasible_choices_even_for_zero_weight(small_budget):
    size = np.arange(1, 601)
    costs = np.column_stack([np.where(size <= 333, 0, np.inf), np.where(size > 333, 0, np.inf)])
    columns = [Column("size", "integer", size)]
    table = learn_table(columns, costs, np.where(abs(size - 333) < 20, 0.0, 1.0))
    assert np.array_equal(apply_table(table, columns), size > 333)
    assert (len(table.rows), table.infeasible_call_count) == (2, 0)
    assert learn_table(columns, costs, max_rows=1).infeasible_call_count == 600 - 333


def test_learn_table_returns_one_row_for_pure_noise(small_budget):
    columns, _ = sample_calls(300, seed=0)
    costs = np.random.default_rng(1).normal(0, 0.02, (300, 3))
    assert len(learn_table(columns, costs - costs.min(axis=1, keepdims=True)).rows) == 1


def test_weights_determine_the_choice():
    columns, costs = [Column("size", "integer", np.array([8, 8, 8]))], build_costs([0, 0, 1])
    assert learn_table(columns, costs).rows == (LearnedRow((), 0, 3, 0),)
    assert learn_table(columns, costs, np.array([1, 1, 5])).rows == (LearnedRow((), 1, 3, 0),)


def test_cross_validate_predicts_each_call_without_its_cost(small_budget):
    # Each call has its own enum value, so only a leak could predict the 10 exceptions.
    columns = [Column("name", "enum", np.arange(60).astype(str)), Column("flag", "boolean", np.arange(60) % 2 == 0)]
    best_choices = np.where(np.arange(60) < 10, 2, np.arange(60) % 2)
    steps = []
    choices = cross_validate(columns, build_costs(best_choices, 3), fold_count=2, progress=lambda *s: steps.append(s))
    assert np.array_equal(choices, np.arange(60) % 2)
    assert steps == [(step + 1, len(steps)) for step in range(len(steps))]


@pytest.mark.parametrize(
    ("low", "high", "integer", "expected"),
    [
        (900, 1100, True, 1024),
        (700, 1000, True, 768),
        (990, 1010, True, 1000),
        (333, 333, True, 333),
        (-70, -50, True, -64),
        (-3, 9, True, 0),
        (2**62 + 1, 2**62 + 1, True, 2**62 + 1),
        (0.41, 0.58, False, 0.5),
        (0.00293, 0.00311, False, 0.003),
    ],
)
def test_roundest_number(low, high, integer, expected):
    assert next(iter_round_numbers(low, high, integer=integer)) == expected


@pytest.mark.parametrize(
    ("values", "expected"),
    [([10, 50, 90, 99], Bound(64, True)), ([10, 127, 128, 200], Bound(128, False)), ([1, 16, 17, 40], Bound(16, True))],
)
def test_round_thresholds_changes_no_call(values, expected):
    rows = [DraftRow((IntervalCell("size", upper=Bound(values[1], True)),), 1), DraftRow((), 0)]
    draft = DraftTable(rows, [Column("size", "integer", np.array(values))])
    draft.round_thresholds(build_costs([1, 1, 0, 0]), 0.01)
    assert draft.rows[0].cells == (IntervalCell("size", upper=expected),)


def test_remove_redundancy_merges_rows_that_differ_in_one_set_cell():
    dtype = np.array(["float16", "float32", "int8"])
    rows = [DraftRow((SetCell("dtype", (value,)),), 1) for value in ("int8", "float16")]
    draft = DraftTable([*rows, DraftRow((), 0)], [Column("dtype", "enum", dtype)])
    draft.remove_redundancy(build_costs([1, 0, 1]), 0)
    assert draft.rows == [DraftRow((SetCell("dtype", ("float16", "int8")),), 1), DraftRow((), 0)]


def test_remove_redundancy_drops_rows_cells_and_bounds():
    size = np.arange(1, 21)
    cells = (IntervalCell("size", Bound(0, False), Bound(8, True)), SetCell("flag", (True,)))
    rows = [DraftRow(cells, 1), DraftRow((IntervalCell("size", lower=Bound(16, False)),), 0), DraftRow((), 0)]
    draft = DraftTable(rows, [Column("size", "integer", size), Column("flag", "boolean", size < 12)])
    draft.remove_redundancy(build_costs(size <= 8), 0)
    assert draft.rows == [DraftRow((IntervalCell("size", upper=Bound(8, True)),), 1), DraftRow((), 0)]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"max_rows": 0}, "`max_rows` is 0"),
        ({"costs": np.array([[0, 1], [np.inf, np.inf]])}, "`costs` of call 1"),
        ({"costs": np.array([[0, np.nan], [0, 1]])}, "`costs` of call 0"),
        ({"weights": np.array([1, -1])}, "`weights`"),
        ({"columns": [Column("size", "integer", np.arange(3))]}, "column `size` has shape"),
        ({"columns": [Column("size", "integer", np.array([0.5, 1]))]}, "column `size` has dtype"),
        ({"columns": [Column("ratio", "float", np.array([np.nan, 1]))]}, "column `ratio` has a NaN"),
    ],
)
def test_learn_table_rejects_invalid_input(arguments, message):
    valid = {"columns": [Column("size", "integer", np.arange(2))], "costs": build_costs([0, 1])}
    with pytest.raises(ValueError, match=message):
        learn_table(**valid | arguments)


def test_apply_table_rejects_missing_column():
    table = LearnedTable((LearnedRow((SetCell("flag", (True,)),), 1, 1, 0.1), LearnedRow((), 0, 1, 0)))
    with pytest.raises(ValueError, match="lacks flag"):
        apply_table(table, [Column("size", "integer", np.arange(2))])
