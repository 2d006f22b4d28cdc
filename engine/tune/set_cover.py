"""Select few settings that give each call all of its plans.

A plan matrix has a row for each call and a column for each candidate setting. An entry numbers the plan within its
row, and `NO_NEW_PLAN` marks a rejection or a plan that needs no setting.
"""

import numpy as np
from numpy.typing import NDArray

type PlanMatrix = NDArray[np.uint16]

NO_NEW_PLAN = 0


def select_columns(matrix: PlanMatrix, limit: int) -> list[int]:
    """Return columns of `matrix` that cover all plans, or the `limit` columns that greedily cover the most.

    The cover is minimal if each plan occupies consecutive columns, as for one threshold. Otherwise it is the smaller of
    two heuristic covers, and has no redundant column.
    """
    covers = [_build_greedy_cover(matrix, limit), _build_interval_cover(matrix, 2 * limit)]
    complete = [_remove_redundant(matrix, cover) for cover in covers if _is_complete(matrix, cover)]
    smallest = min((cover for cover in complete if len(cover) <= limit), key=len, default=covers[0])
    return sorted(smallest)


def _build_greedy_cover(matrix: PlanMatrix, limit: int) -> list[int]:
    is_uncovered = matrix != NO_NEW_PLAN
    gains, columns = is_uncovered.sum(axis=0), list[int]()
    while len(columns) < limit and gains.any():
        columns.append(column := int(gains.argmax()))
        newly_covered = (matrix == matrix[:, [column]]) & is_uncovered
        is_uncovered ^= newly_covered
        gains -= newly_covered.sum(axis=0)
    return columns


def _build_interval_cover(matrix: PlanMatrix, limit: int) -> list[int]:
    """Return each column that is the last chance to cover a plan. This is the optimal algorithm for intervals."""
    rows = np.arange(len(matrix))
    last_columns = np.zeros((len(matrix), int(matrix.max()) + 1), dtype=np.uint16)
    for column, plans in enumerate(matrix.T):
        last_columns[rows, plans] = column
    is_covered, columns = _mark_covered(matrix, []), list[int]()
    for column, plans in enumerate(matrix.T):
        if len(columns) < limit and ((last_columns[rows, plans] == column) & ~is_covered[rows, plans]).any():
            columns.append(column)
            is_covered[rows, plans] = True
    return columns


def _mark_covered(matrix: PlanMatrix, columns: list[int]) -> NDArray[np.bool_]:
    """Return whether `columns` cover each plan, by row and plan number."""
    is_covered = np.zeros((len(matrix), int(matrix.max()) + 1), dtype=np.bool_)
    is_covered[:, NO_NEW_PLAN] = True
    np.put_along_axis(is_covered, matrix[:, columns], True, axis=1)
    return is_covered


def _is_complete(matrix: PlanMatrix, columns: list[int]) -> bool:
    return bool(np.take_along_axis(_mark_covered(matrix, columns), matrix, axis=1).all())


def _remove_redundant(matrix: PlanMatrix, columns: list[int]) -> list[int]:
    for column in columns[:]:
        others, plans = [other for other in columns if other != column], matrix[:, column]
        if ((plans == NO_NEW_PLAN) | (matrix[:, others] == plans[:, None]).any(axis=1)).all():
            columns = others
    return columns
