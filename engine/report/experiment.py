"""The report of `experiment`."""

import shlex

from ..tune.experiment import Experiment
from .model import CodeBlock, Heading, Paragraph, Report, TableBlock, format_count


def build_experiment_report(result: Experiment) -> Report:
    """Return the settings of `result`, and the command that runs them."""
    summary = (
        f"{format_count(result.call_count, 'distinct call')}, {format_count(result.plan_count, 'plan')}, "
        f"{format_count(len(result.settings), 'setting')}. The first setting is the current one."
    )
    rows = [
        [setting.list, f"{setting.call_count:,}", *map(str, setting.params.values())] for setting in result.settings
    ]
    report: Report = [
        Heading(f"Experiment on {result.pack} {result.version}"),
        Paragraph(summary),
        TableBlock(["list", "calls", *result.settings[0].params], rows),
    ]
    if result.uncovered_plan_count:
        plans = format_count(result.uncovered_plan_count, "plan")
        report.append(Paragraph(f"{plans} will not be timed. Raise --max-settings, or list fewer values.", "warning"))
    script = f"./{result.script}" if result.script.startswith("-") else result.script
    return [
        *report,
        Paragraph("Install an export with --runtime-params on the device, and run:"),
        CodeBlock(f"sh {shlex.quote(script)}"),
        *(Paragraph(f"note: {note}", "faint") for note in result.notes),
    ]
