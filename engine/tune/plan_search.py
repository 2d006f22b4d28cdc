"""Find the distinct plans that calls get over the values of some params, and the settings that cover them."""

from collections.abc import Mapping, Sequence
from itertools import islice, product
from math import prod
from typing import NamedTuple

import numpy as np

from ..core.errors import InputError
from .breakpoints import find_segments
from .measurements import MeasuredCall, PlanMatch
from .model import PhaseCallback
from .param_grid import compute_grid_matches, select_ranked_values
from .set_cover import NO_NEW_PLAN, PlanMatrix, select_columns
from .trials import TrialRunner

MAX_CANDIDATE_COUNT = 4096
_MAX_MATRIX_SIZE = 20_000_000
_MAX_CORNER_COUNT = 4


class Coverage(NamedTuple):
    """Each setting with the indexes of the calls whose plan is new in it, and the number of plans that were found."""

    settings: list[tuple[dict[str, int], list[int]]]
    plan_count: int
    notes: list[str]


class PlanSearch:
    """Searches the params of `param_values`. A param whose values are None is searched over its whole range."""

    def __init__(
        self,
        runner: TrialRunner,
        calls: Sequence[MeasuredCall],
        param_values: Mapping[str, Sequence[int] | None],
        progress: PhaseCallback,
    ) -> None:
        self._runner, self._calls, self._progress = runner, calls, progress
        self._current = {name: runner.configured_pack.params[name] for name in param_values}
        self._ranges = {name: runner.configured_pack.pack.params[name].range for name in param_values}
        self._listed_axes = {name: values for name, values in param_values.items() if values is not None}
        self._searched_names = [name for name in param_values if name not in self._listed_axes]
        self._plan_hashes: list[set[int | None]] = [{call.current.plan_hash} for call in calls]
        # With only one param, the segments of a call are its whole row of the matrix.
        self._segments: list[list[tuple[int, PlanMatch]]] = []
        self._notes: list[str] = []

    def select_settings(self, max_settings: int) -> Coverage:
        """Return at most `max_settings` settings. The first is the current one."""
        searched_axes = self._build_searched_axes()
        axes = {**self._listed_axes, **searched_axes}
        shape = [len(values) for values in axes.values()]
        settings = [self._current]
        for column in select_columns(self._build_matrix(searched_axes), max_settings - 1):
            point = zip(axes, np.unravel_index(column, shape), strict=True)
            settings.append(self._current | {name: axes[name][int(index)] for name, index in point})
        assignments = self._assign_calls(settings)
        return Coverage(assignments, sum(len(hashes - {None}) for hashes in self._plan_hashes), self._notes)

    def _build_searched_axes(self) -> dict[str, list[int]]:
        listed_count = prod(map(len, self._listed_axes.values()))
        # The current value and both ends of each searched range are always candidates.
        if (minimum_count := listed_count * 3 ** len(self._searched_names)) > MAX_CANDIDATE_COUNT:
            raise InputError(
                f"the params have at least {minimum_count:,} combinations, and the limit is {MAX_CANDIDATE_COUNT:,}",
                hint="specify fewer params or values",
            )
        breakpoints = {name: self._find_breakpoints(name) for name in self._searched_names}
        budget = min(MAX_CANDIDATE_COUNT, _MAX_MATRIX_SIZE // len(self._calls)) // listed_count
        axes: dict[str, list[int]] = {}
        # Short axes come first, so that the long ones get the rest of the budget.
        for name in sorted(breakpoints, key=lambda name: len(breakpoints[name])):
            limit = int(budget ** (1 / (len(breakpoints) - len(axes))))
            required = [self._current[name], *self._ranges[name]]
            axes[name] = select_ranked_values(sorted(breakpoints[name]), required, limit)
            budget //= len(axes[name])
            if not breakpoints[name] <= set(axes[name]):
                self._notes.append(
                    f"plans change at {len(breakpoints[name]):,} values of `{name}`, "
                    f"and {len(axes[name]):,} of them were candidates"
                )
        return axes

    def _find_breakpoints(self, name: str) -> set[int]:
        """Return the values of `name` at which a plan changes, with the other params current or at their extremes."""
        extremes = {other: bounds for other, bounds in self._ranges.items() if other != name}
        extremes |= {other: (values[0], values[-1]) for other, values in self._listed_axes.items()}
        corners = [dict(zip(extremes, corner, strict=True)) for corner in product(*extremes.values()) if corner]
        # Unless its current value is listed, a listed param never has that value in a candidate.
        current = {
            other: values[0] for other, values in self._listed_axes.items() if self._current[other] not in values
        }
        spaced_corners = [*islice(corners, 0, None, max(len(corners) // (_MAX_CORNER_COUNT - 1), 1)), *corners[-1:]]
        contexts = dict.fromkeys(map(frozendict, [current, *spaced_corners]))
        breakpoints: set[int] = set()
        for index, call in enumerate(self._calls):
            for context in contexts:
                self._runner.set_params(context)
                segments = find_segments(self._runner, call, name)
                breakpoints.update(start for start, _ in segments)
                self._plan_hashes[index].update(match.plan_hash for _, match in segments)
            if len(self._current) == 1:
                self._segments.append(segments)
            self._progress(f"finding breakpoints of {name}", index + 1, len(self._calls))
        return breakpoints

    def _build_matrix(self, searched_axes: Mapping[str, list[int]]) -> PlanMatrix:
        listed_points = [dict(zip(self._listed_axes, p, strict=True)) for p in product(*self._listed_axes.values())]
        searched_values = np.array(next(iter(searched_axes.values()), []))
        matrix = np.empty((len(self._calls), len(listed_points), prod(map(len, searched_axes.values()))), np.uint16)
        for index, call in enumerate(self._calls):
            plan_numbers = {None: NO_NEW_PLAN, call.current.plan_hash: NO_NEW_PLAN}
            for point_index, point in enumerate(listed_points):
                self._runner.set_params(point)
                if self._segments:
                    starts, matches = zip(*self._segments[index], strict=True)
                    match_indices = np.searchsorted(starts, searched_values, side="right") - 1
                elif searched_axes:
                    match_indices, matches = compute_grid_matches(self._runner, call, searched_axes)
                else:
                    match_indices, matches = np.zeros(1, np.intp), (self._runner.match_call(call),)
                numbers = [plan_numbers.setdefault(match.plan_hash, len(plan_numbers)) for match in matches]
                matrix[index, point_index] = np.array(numbers)[match_indices.ravel()]
            self._plan_hashes[index].update(plan_numbers)
            self._progress("finding plans", index + 1, len(self._calls))
        return matrix.reshape(len(self._calls), -1)

    def _assign_calls(self, settings: list[dict[str, int]]) -> list[tuple[dict[str, int], list[int]]]:
        """Evaluate every call under each of `settings`, because bisection only infers the plans in the matrix."""
        covered_hashes: list[set[int | None]] = [{None} for _ in self._calls]
        assignments = []
        for setting_index, setting in enumerate(settings):
            call_indexes = []
            for index, match in enumerate(self._runner.match_calls(self._calls, setting)):
                if match.plan_hash not in covered_hashes[index]:
                    covered_hashes[index].add(match.plan_hash)
                    self._plan_hashes[index].add(match.plan_hash)
                    call_indexes.append(index)
            if call_indexes:
                assignments.append((setting, call_indexes))
            self._progress("assigning calls", setting_index + 1, len(settings))
        return assignments
