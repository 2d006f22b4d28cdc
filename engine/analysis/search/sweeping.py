"""Sweeps each knob from each known path on each listed platform, in search of rejected calls.

A line is one call with one integer varied over its range. Where the outcome differs between two adjacent points
of a line, bisection finds the boundary: a limit is usually exceeded first by the last size that a kernel accepts.
Later rounds start from the boundaries of earlier ones, and so reach the corners of a region.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...core.ir.pack import Knob
from ...core.ir.platform import PLATFORM_FIELD_LIMITS, Platform
from ...core.ir.traversal import collect_read_names
from ...core.runtime.batch import BatchEvaluator, Int64Array
from ...core.runtime.rules import Rules
from .candidates import Candidate
from .encoding import LINKED_ROW, PLATFORM_ROW, SEED_ROW, CallEncoding, NativeEvaluator, PythonEvaluator, combine_hashes
from .hill_climb import CallSearch
from .native_policy import should_use_native

_NATIVE_CALL_BUDGET = 1_000_000
_MIN_PYTHON_CALLS = 2_500
_MAX_PYTHON_CALLS = 16_000
_PYTHON_CALLS_PER_SEED = 100
_ROUND_COUNT = 12
_MAX_LINES_PER_ROUND = 4_096
_CALLS_PER_LINE = 64
_MAX_SEED_RANK = 8
_SAMPLES_PER_CHECK = 64
_CORPUS_CALLS_PER_CLASS = 16
# A line has one point for each power of two up to this exponent, and `_SPARSE_POINTS` above it.
_DENSE_EXPONENT = 18
_SPARSE_POINTS = 4
_MAX_EXPONENT = 40
# Many checks require a size to be aligned, so a line keeps up to this much of its base call's alignment.
_ALIGNMENTS = np.array([1, 1, 2, 16, 32, 64, 128, 512])


class SweepTarget(NamedTuple):
    """Rules to evaluate, with the platform for each platform name."""

    rules: Rules
    platforms: Mapping[str, Platform]


class RejectionSweep:
    """Searches for calls that `target` rejects and, if there is a `baseline`, that the baseline accepts.

    `search` supplies the knobs and the known paths. `checks` limits the search to the rejections with those names.
    """

    def __init__(
        self,
        search: CallSearch,
        target: SweepTarget,
        *,
        baseline: SweepTarget | None = None,
        checks: Collection[str] | None = None,
        effort: float = 1,
    ) -> None:
        self.call_count = 0
        self._search, self._checks, self._effort = search, checks, effort
        self._targets = [baseline, target] if baseline else [target]
        self._random = np.random.default_rng(0)
        self._samples: dict[str, dict[int, list[int]]] = {}

    def find_rejected_calls(self) -> dict[str, list[Candidate]]:
        """Return a sample of the rejected calls found, by the name of the check that rejects them."""
        seeds, platform_names = self._select_seeds(), self._select_platform_names()
        if not (seeds and platform_names and self._effort):
            return {}
        search = self._search
        variables = search.space.knobs if search.pack.knob_program else search.space.facts
        self._encoding = encoding = CallEncoding(search.factory, variables, seeds, platform_names)
        self._evaluators: Sequence[NativeEvaluator | PythonEvaluator] = self._create_native_evaluators()
        budget = _NATIVE_CALL_BUDGET
        if not self._evaluators:
            self._evaluators = [PythonEvaluator(rules, encoding, platforms) for rules, platforms in self._targets]
            budget = min(_MIN_PYTHON_CALLS + _PYTHON_CALLS_PER_SEED * len(seeds), _MAX_PYTHON_CALLS)
        self._run_rounds(int(budget * self._effort))
        return {
            check: list(filter(None, map(encoding.decode_call, columns.values())))
            for check, columns in self._samples.items()
        }

    def _select_seeds(self) -> list[Candidate]:
        """Return one call for each known path that ends in a plan, or for each path if none does."""
        has_knobs = self._search.pack.knob_program is not None
        trials = [
            trial
            for trial in self._search.get_known_trials()
            if (trial.candidate.knobs is not None) == has_knobs and _is_encodable(trial.candidate)
        ]
        planned_trials = [trial for trial in trials if trial.result.status == "ok"] or trials
        return list({trial.branch_ids: trial.candidate for trial in reversed(planned_trials)}.values())

    def _select_platform_names(self) -> list[str]:
        """Return one name for each distinct value of the platform fields read. The first pack must support its arch."""
        packs = [target.rules.get_pack(self._search.pack.name) for target in self._targets]
        read_names = collect_read_names(
            step for pack in packs for step in (*pack.steps, *getattr(pack.knob_program, "steps", ()))
        )
        field_names = [field_name for field_name in PLATFORM_FIELD_LIMITS if f"platform.{field_name}" in read_names]
        factory, names_by_fields = self._search.factory, dict[tuple[int, ...], str]()
        for platform_name in (factory.default_platform_name, *factory.platform_names, *factory.rules.platforms):
            if all(platform_name in target.platforms for target in self._targets):
                platforms = [target.platforms[platform_name] for target in self._targets]
                if packs[0].supports_arch(platforms[0].arch):
                    names_by_fields.setdefault(
                        tuple(getattr(platform, field_name) for platform in platforms for field_name in field_names),
                        platform_name,
                    )
        return list(names_by_fields.values())

    def _create_native_evaluators(self) -> list[NativeEvaluator]:
        """Return an evaluator for each target, or none if any target cannot run the sweep in native code."""
        pack = self._search.pack
        for rules, _ in self._targets:
            knob_program = rules.get_pack(pack.name).knob_program
            if not (pack.knob_program and knob_program and should_use_native(rules, pack.name, self._effort)):
                return []
            if not _accepts_knobs(knob_program.knobs, pack.knob_program.knobs):
                return []
        evaluators = [(BatchEvaluator(rules, pack.name), platforms) for rules, platforms in self._targets]
        if not all(evaluator.is_native for evaluator, _ in evaluators):
            return []
        return [NativeEvaluator(evaluator, self._encoding, platforms) for evaluator, platforms in evaluators]

    def _run_rounds(self, budget: int) -> None:
        seed_matrix, platform_count = self._encoding.seed_matrix, len(self._encoding.platform_names)
        pairs = self._random.permutation(seed_matrix.shape[1] * platform_count)[: max(budget // 4, 1)]
        corpus = seed_matrix.take(pairs // platform_count, axis=1)
        corpus[PLATFORM_ROW] = pairs % platform_count
        classes, has_plan = self._evaluate_calls(corpus)
        if has_plan.any():
            corpus, classes = corpus[:, has_plan], classes[has_plan]
        seeds = corpus
        line_count = min(max(budget // (_ROUND_COUNT * _CALLS_PER_LINE), 4), _MAX_LINES_PER_ROUND)
        seed_offset = 0
        while self.call_count < budget:
            # A third of the lines go through the seeds in turn, and the others favor rare outcome classes.
            seed_indices = np.arange(seed_offset, seed_offset := seed_offset + line_count // 3) % seeds.shape[1]
            sampled = corpus.take(self._sample_by_class(classes, line_count - len(seed_indices)), axis=1)
            bases = np.hstack([seeds.take(seed_indices, axis=1), self._mutate_calls(sampled)])
            for points, point_classes in self._sweep_lines(bases):
                corpus, classes = np.hstack([corpus, points]), np.concatenate([classes, point_classes])
            retained_indices = self._truncate_classes(combine_hashes(classes, corpus[SEED_ROW] % 4))
            corpus, classes = corpus.take(retained_indices, axis=1), classes[retained_indices]

    def _sample_by_class(self, classes: Int64Array, count: int) -> Int64Array:
        """Return `count` random indices into `classes`; a class's weight grows only slowly with its size."""
        _, inverse, sizes = np.unique(classes, return_inverse=True, return_counts=True)
        weights = 1 / np.sqrt(sizes[inverse])
        return self._random.choice(len(classes), count, p=weights / weights.sum())

    def _truncate_classes(self, classes: Int64Array) -> Int64Array:
        """Return the indices of at most `_CORPUS_CALLS_PER_CLASS` random members of each class."""
        order = np.lexsort((self._random.random(len(classes)), classes))
        ordered = classes[order]
        return order[np.arange(len(order)) - np.searchsorted(ordered, ordered) < _CORPUS_CALLS_PER_CLASS]

    def _mutate_calls(self, bases: Int64Array) -> Int64Array:
        """Return `bases` with random choices and sizes changed, wherever the changed call still has a plan."""
        encoding, random, count = self._encoding, self._random, bases.shape[1]
        columns = np.arange(count)
        for _ in range(3):
            mutants = bases.copy()
            axis_indices = random.integers(len(encoding.choice_axes), size=count)
            rows, _, highs, _, _ = np.array(encoding.choice_axes)[axis_indices].T
            changed = random.random(count) < 0.5
            mutants[rows[changed], columns[changed]] = random.integers(highs[changed] + 1)
            if encoding.integer_axes:
                rows, values, _ = self._draw_lines(bases)
                changed = random.random(count) < 0.3
                new_values = values[columns, random.integers(values.shape[1], size=count)]
                mutants[rows[changed], columns[changed]] = new_values[changed]
            bases = np.where(self._evaluate_calls(mutants)[1], mutants, bases)
        return bases

    def _draw_lines(self, bases: Int64Array) -> tuple[Int64Array, Int64Array, Int64Array]:
        """Return, for each base call, the matrix row of a random integer axis, ascending values, and their stride."""
        random, count = self._random, bases.shape[1]
        axes = np.array(self._encoding.integer_axes)
        exists = bases[axes[:, 3]] > axes[:, 4:]
        rows, lows, highs, _, _ = axes[(random.random(exists.shape) + exists).argmax(axis=0)].T
        current = bases[rows, np.arange(count)]
        strides = np.gcd(current, random.choice(_ALIGNMENTS, count))
        max_exponent = np.log2(np.clip(highs // strides, 1, 2**_MAX_EXPONENT))[:, None]
        max_dense_exponent = np.minimum(max_exponent, _DENSE_EXPONENT - np.log2(strides)[:, None])
        jitter = random.random((count, _DENSE_EXPONENT))
        dense = (np.arange(_DENSE_EXPONENT) + jitter) * max_dense_exponent / _DENSE_EXPONENT
        sparse = max_dense_exponent + (max_exponent - max_dense_exponent) * random.random((count, _SPARSE_POINTS)) ** 2
        exponents = np.hstack([dense, sparse])
        exponents = np.where(random.random((count, 1)) < 0.15, exponents.round(), exponents)
        values = np.exp2(exponents).astype(np.int64) * strides[:, None]
        # Negative values matter only near zero, as in an axis number.
        negative = np.where(lows < 0, -random.integers(9, size=count), current)
        values = np.column_stack([values, current, negative]).clip(lows[:, None], highs[:, None])
        return rows, np.sort(values), strides

    def _sweep_lines(self, bases: Int64Array) -> Iterator[tuple[Int64Array, Int64Array]]:
        """Sweep one line through each of `bases`. Yield the calls with a plan at its boundaries, and their classes."""
        if not self._encoding.integer_axes:
            return
        rows, values, strides = self._draw_lines(bases)

        def build_points(lines: Int64Array, line_values: Int64Array) -> Int64Array:
            points = bases.take(lines, axis=1)
            points[rows[lines], np.arange(len(lines))] = line_values
            return points

        lines, indices = np.nonzero(np.diff(values, prepend=values[:, :1] ^ 1))
        point_values = values[lines, indices]
        classes, has_plan = self._evaluate_calls(build_points(lines, point_values))
        is_boundary = (lines[1:] == lines[:-1]) & (classes[1:] != classes[:-1]) & (has_plan[1:] | has_plan[:-1])
        left = np.flatnonzero(is_boundary)
        # Each interval is narrowed from an end that has a plan, to the last value of that end's class.
        from_left = has_plan[left] & (~has_plan[left + 1] | (self._random.random(len(left)) < 0.7))
        inner, outer = np.where(from_left, left, left + 1), np.where(from_left, left + 1, left)
        lines, classes, inside, outside = lines[inner], classes[inner], point_values[inner], point_values[outer]
        # The last aligned value and the last value of any alignment can belong to different kernels.
        for steps in (strides[lines], np.ones_like(lines)):
            while len(active := np.flatnonzero(np.abs(outside - inside) >= 2 * steps)):
                low, width = np.minimum(inside, outside)[active], np.abs(outside - inside)[active]
                middle = low + width // (2 * steps[active]) * steps[active]
                middle_classes, _ = self._evaluate_calls(build_points(lines[active], middle))
                is_inside = middle_classes == classes[active]
                inside[active[is_inside]], outside[active[~is_inside]] = middle[is_inside], middle[~is_inside]
            yield build_points(lines, inside), classes

    def _evaluate_calls(self, matrix: Int64Array) -> tuple[Int64Array, NDArray[np.bool_]]:
        """Record the rejections in `matrix`. Return each call's outcome class, and whether it has a plan."""
        self.call_count += matrix.shape[1]
        outcomes = [evaluator.evaluate_matrix(matrix) for evaluator in self._evaluators]
        checks, has_plan = outcomes[-1].checks, outcomes[0].checks == 0
        rejected = (checks != 0) & has_plan if outcomes[1:] else checks != 0
        for code in np.flatnonzero(np.bincount(checks[rejected])).tolist():
            name = self._evaluators[-1].check_names[code]
            if self._checks is None or name in self._checks:
                self._record_samples(name, matrix, np.flatnonzero(rejected & (checks == code)))
        return combine_hashes(matrix[PLATFORM_ROW], *(array for outcome in outcomes for array in outcome)), has_plan

    def _record_samples(self, check: str, matrix: Int64Array, indices: Int64Array) -> None:
        """Keep the smallest of the calls at `indices` for each seed. Several steps can share the name `check`."""
        samples = self._samples.setdefault(check, {})
        if len(samples) < _SAMPLES_PER_CHECK:
            columns = matrix.take(indices, axis=1)
            sizes = np.log1p(np.abs(columns[LINKED_ROW + 1 :].astype(float))).sum(axis=0)
            columns = columns[:, sizes.argsort(kind="stable")]
            _, first_indices = np.unique(columns[SEED_ROW], return_index=True)
            for column in columns[:, np.sort(first_indices)[:_SAMPLES_PER_CHECK]].T.tolist():
                samples.setdefault(column[SEED_ROW], column)


def _is_encodable(candidate: Candidate) -> bool:
    """Return whether the shapes of `call` have at most `_MAX_SEED_RANK` entries, and all integers fit in 63 bits."""
    values = (candidate.facts if candidate.knobs is None else candidate.knobs).values()
    shapes = [value if isinstance(value, list) else [value] for value in values if isinstance(value, list | int)]
    return all(len(shape) <= _MAX_SEED_RANK and all(abs(size) < 2**62 for size in shape) for shape in shapes)


def _accepts_knobs(knobs: Mapping[str, Knob], swept_knobs: Mapping[str, Knob]) -> bool:
    """Return whether `knobs` has the same names, types and domains as `swept_knobs`."""
    domains, swept_domains = (
        {name: (knob.var.type, knob.range, knob.choices) for name, knob in mapping.items()}
        for mapping in (knobs, swept_knobs)
    )
    return domains == swept_domains
