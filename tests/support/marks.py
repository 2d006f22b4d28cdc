"""Selects the parameters of a test that `make test` runs."""

import pytest


def mark_slow_except(values, *default_values):
    """Return `values` for `parametrize`, with the `slow` mark on each one that is not in `default_values`."""
    assert all(value in values for value in default_values)
    return [value if value in default_values else pytest.param(value, marks=pytest.mark.slow) for value in values]
