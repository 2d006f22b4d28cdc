"""The ensemble's loss estimates for synthetic calls."""

import numpy as np

from tilerules.tune.table_bins import BinnedCalls, compute_bins
from tilerules.tune.table_ensemble import Ensemble
from tilerules.tune.table_model import Column
from tilerules.tune.table_search import SearchRow, SearchTable


def test_estimate_losses_averages_measured_calls_that_match_the_same_rows():
    bins = compute_bins([Column("size", "integer", np.arange(5))], np.ones((5, 2), dtype=bool))
    # The predicate `2 * limit` is `size <= limit`, so the groups of neighbors are {0, 1}, {2} and {3, 4}.
    tables = [SearchTable((SearchRow((2 * limit,), 0),), 1) for limit in (1, 2)]
    losses = np.array([[0, 0.4], [0.1, 0], [0.6, 0], [0.2, 0]])
    calls = BinnedCalls(bins, [np.array([0, 1, 3, 4, 1, 2, 3])])
    estimates = Ensemble(tables, np.zeros_like(losses)).estimate_losses(calls, losses, np.random.default_rng(0))
    np.testing.assert_allclose(estimates, [[0, 0.15], [0, 0], [0.4, 0]])
