"""The baseline of the table learner: a scikit-learn decision tree that classifies calls by their fastest choice.

It follows the method of PyTorch's AutoHeuristic, which selects the hyperparameters on a validation set.
"""

from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import numpy as np
from sklearn.tree import DecisionTreeClassifier

from tilerules.tune.table_model import Column, FloatArray, IndexArray

MAX_DEPTHS = (5, 10, None)
MIN_LEAF_SIZES = (1, 5, 10, 0.01, 0.02, 0.05)  # A float is a fraction of the calls.
CRITERIA = ("gini", "entropy")
VALIDATION_FRACTION = 0.2


class TreePrediction(NamedTuple):
    choices: IndexArray
    leaf_count: int


def predict_with_tree(
    training_columns: Sequence[Column],
    costs: FloatArray,
    test_columns: Sequence[Column],
    *,
    weights: FloatArray | None = None,
    seed: int = 0,
) -> TreePrediction:
    """Fit a tree to `training_columns` and `costs[call, choice]`, and return its choice for each test call.

    The hyperparameters with the lowest validation cost are used for a final fit on all training calls.
    """
    features = _encode_features(training_columns, training_columns)
    labels = costs.argmin(axis=1)
    weights = np.ones(len(costs)) if weights is None else weights
    shuffled = np.random.default_rng(seed).permutation(len(costs))
    validation, training = np.split(shuffled, [max(1, round(len(costs) * VALIDATION_FRACTION))])

    def compute_validation_cost(tree: DecisionTreeClassifier) -> tuple[int, float]:
        tree.fit(features[training], labels[training], sample_weight=weights[training])
        selected_costs = costs[validation, tree.predict(features[validation])]
        feasible = np.isfinite(selected_costs)
        return int((~feasible).sum()), float(selected_costs[feasible] @ weights[validation][feasible])

    candidates = (
        DecisionTreeClassifier(max_depth=depth, min_samples_leaf=leaf_size, criterion=criterion, random_state=seed)
        for depth, leaf_size, criterion in product(MAX_DEPTHS, MIN_LEAF_SIZES, CRITERIA)
    )
    tree = min(candidates, key=compute_validation_cost).fit(features, labels, sample_weight=weights)
    return TreePrediction(tree.predict(_encode_features(test_columns, training_columns)), int(tree.get_n_leaves()))


def _encode_features(columns: Sequence[Column], training_columns: Sequence[Column]) -> FloatArray:
    """Return the matrix [call, feature] of `columns`, with each enum one-hot encoded over its training values."""
    values = {column.name: column.values for column in columns}
    features = [
        values[column.name][:, None] == np.unique(column.values) if column.kind == "enum" else values[column.name]
        for column in training_columns
    ]
    return np.column_stack(features).astype(np.float64)
