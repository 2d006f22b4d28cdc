"""Collect the data of the plots: the duration of each plan against a fitted column."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np

from ..core.ir.expressions import Const, Expr, Op, Opcode, ParamRef, Var
from ..core.ir.steps import Table
from ..core.ir.traversal import iter_expressions, iter_nodes
from ..core.runtime.rules import Rules
from .breakpoints import find_segments
from .measurements import MeasuredCall, Measurement, format_plan
from .model import FittedParam, Plot, PlotPoint
from .table_fit import TableFit
from .table_model import IntervalCell
from .trials import TrialRunner

_MAX_PLOTTED_CALLS = 400
_MAX_PLOTTED_PLANS = 7
_MAX_TABLE_PLOTS = 3
_COMPARISONS = (Opcode.LESS, Opcode.LESS_EQUAL, Opcode.GREATER, Opcode.GREATER_EQUAL, Opcode.EQUAL, Opcode.NOT_EQUAL)

# A call, its value of the column, and the label of each measurement to plot.
type _Sample = tuple[MeasuredCall, float, Mapping[Measurement, str]]


def build_param_plots(
    rules: Rules, runner: TrialRunner, calls: Sequence[MeasuredCall], params: Sequence[FittedParam]
) -> list[Plot]:
    """Return a plot for each of `params`, of the calls whose plan depends on it.

    The column is the name that the rules compare with the param. Without one, it is the param itself, and a plan is
    plotted at the lowest value that gives it.
    """
    plots = []
    for param in params:
        column = _find_compared_name(runner, param.name)
        runner.set_params({other.name: other.new_value for other in params})
        samples: list[_Sample] = []
        for call in _sample_calls(calls):
            segments = find_segments(runner, call, param.name)
            starts = {match.measurement: start for start, match in reversed(segments) if match.measurement}
            if len(starts) < 2:
                continue
            labels = _build_ordered_labels(sorted(starts, key=starts.__getitem__), param.name)
            if column is None:
                samples += ((call, start, {measurement: labels[measurement]}) for measurement, start in starts.items())
            elif (value := _read_value(rules, call, column)) is not None:
                samples.append((call, value, labels))
        if samples:
            points = _build_points(samples)
            plots.append(Plot(column.name if column else param.name, points, [param.old_value], [param.new_value]))
    return plots


def build_table_plots(fit: TableFit, old_table: Table, params: Mapping[str, int]) -> list[Plot]:
    """Return a plot for each of the numeric columns that decide the most calls in the learned table."""
    call_counts: Counter[str] = Counter()
    thresholds: dict[str, set[float]] = {}
    for row in fit.learned.rows:
        for cell in row.cells:
            if isinstance(cell, IntervalCell):
                call_counts[cell.column] += row.call_count
                thresholds.setdefault(cell.column, set()).update(b.value for b in (cell.lower, cell.upper) if b)
    plots = []
    for name, _ in call_counts.most_common(_MAX_TABLE_PLOTS):
        values = next(column.values for column in fit.columns if column.name == name)
        samples: list[_Sample] = [
            (call, float(value), {measurement: _format_label(measurement) for measurement in call.measurements})
            for call, value in _sample_calls(list(zip(fit.training_calls, values, strict=True)))
        ]
        old_thresholds = sorted(set(_iter_thresholds(old_table, name, params)))
        plots.append(Plot(name, _build_points(samples), old_thresholds, sorted(thresholds[name])))
    return plots


def _sample_calls[T](calls: Sequence[T]) -> list[T]:
    count = min(len(calls), _MAX_PLOTTED_CALLS)
    return [calls[index] for index in np.linspace(0, len(calls) - 1, count).round().astype(int)]


def _format_label(measurement: Measurement) -> str:
    return measurement.plan.template or format_plan(measurement.plan)


def _build_ordered_labels(measurements: Sequence[Measurement], param_name: str) -> dict[Measurement, str]:
    """Label `measurements`, which are in order of the param, by template if those differ, and else by position."""
    templates = [measurement.plan.template for measurement in measurements]
    if None not in templates and len(set(templates)) == len(templates):
        return {measurement: _format_label(measurement) for measurement in measurements}
    positions = ["low", *["medium"] * (len(measurements) - 2), "high"]
    return {m: f"plan at {position} {param_name}" for m, position in zip(measurements, positions, strict=True)}


def _build_points(samples: Sequence[_Sample]) -> list[PlotPoint]:
    """Return the points of the plans that are most often the fastest."""
    scores: Counter[str] = Counter()
    for call, _, labels in samples:
        scores.update({label: measurement is call.fastest for measurement, label in labels.items()})
    plotted_labels = dict(scores.most_common(_MAX_PLOTTED_PLANS))
    return [
        PlotPoint(label, value, measurement.duration_us, measurement.duration_us / call.fastest.duration_us)
        for call, value, labels in samples
        for measurement, label in labels.items()
        if label in plotted_labels
    ]


def _iter_comparisons(expressions: Iterable[Expr]) -> Iterator[tuple[Var, Expr]]:
    """Yield each variable that `expressions` compare, with the other operand."""
    for node in iter_nodes(*expressions):
        if isinstance(node, Op) and node.op in _COMPARISONS:
            yield from ((left, right) for left, right in (node.args, node.args[::-1]) if isinstance(left, Var))


def _find_compared_name(runner: TrialRunner, param_name: str) -> Var | None:
    comparisons = _iter_comparisons(iter_expressions(runner.configured_pack.pack.steps))
    return next((var for var, other in comparisons if isinstance(other, ParamRef) and other.name == param_name), None)


def _iter_thresholds(table: Table, column_name: str, params: Mapping[str, int]) -> Iterator[float]:
    for variable, operand in _iter_comparisons(cell.get_condition() for cell in table.collect_cells()):
        if variable.name == column_name and isinstance(operand, ParamRef):
            yield params[operand.name]
        elif variable.name == column_name and isinstance(operand, Const):
            yield float(operand.value)


def _read_value(rules: Rules, call: MeasuredCall, variable: Var) -> float | None:
    """Return the first value of `variable` in the trace of `call`, or None if the call does not compute it."""
    configured_pack, typed_case, platform = rules.convert_case(call.case, None)
    for event in configured_pack.trace_call(typed_case, platform)[1]:
        value = event.inputs.get(variable, event.outputs.get(variable.name))
        if isinstance(value, int | float):
            return float(value)
    return None
