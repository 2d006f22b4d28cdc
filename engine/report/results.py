"""The report of one result, and the lines that all reports share."""

from ..core.ir.result import Result
from ..core.ir.types import format_value
from ..core.passes.pin import describe_pins
from ..core.runtime.configured_pack import ConfiguredPack
from .model import Heading, Paragraph, Report, Style, TableBlock, format_count


def describe_overrides(configured_pack: ConfiguredPack) -> list[str]:
    """Return a label for each disabled bugfix, changed param and pin of `configured_pack`."""
    pack = configured_pack.pack
    disabled_bugfixes = [name for name, is_enabled in configured_pack.bugfixes.items() if not is_enabled]
    changed_params = [
        f"{name}={value}" for name, value in configured_pack.params.items() if value != pack.params[name].value
    ]
    bugfix_labels = [f"{name}=off" for name in disabled_bugfixes]
    if disabled_bugfixes and len(disabled_bugfixes) == len(pack.bugfixes):
        bugfix_labels = ["vendor's behaviour"]
    return [*bugfix_labels, *changed_params, *describe_pins(pack)]


def build_call_heading(configured_pack: ConfiguredPack, op: str, platform: str) -> Heading:
    """Return the heading for a call of `op` on `platform`, with the pack's version and overrides."""
    pack = configured_pack.pack
    details = [f"{pack.name} {pack.version}", *describe_overrides(configured_pack)]
    return Heading(f"{op} on {platform} ({', '.join(details)})")


def build_rules_line(directory_label: str) -> Paragraph:
    """Return the last line of a report, which names the rules directory in use."""
    return Paragraph(f"rules: {directory_label}", "faint")


def build_plan_summary(result: Result) -> Paragraph:
    """Return one line with the plan of `result`, or with its rejection."""
    if result.status != "ok":
        return Paragraph(f"rejected by the check {result.check}: {result.message}", "bad")
    details = f"key {result.tiling_key}, block dim {result.block_dim}, workspace {result.workspace}"
    return Paragraph(f"{result.template}: {details}", "good")


def build_fault_report(configured_pack: ConfiguredPack, result: Result) -> Report:
    """Return a line for each vendor fault of `result`, which states whether its bugfix is enabled."""
    report: Report = []
    for name in result.faults:
        state = "fixed" if configured_pack.bugfixes[name] else "not fixed"
        doc = configured_pack.pack.bugfixes[name].doc
        report.append(Paragraph(f"vendor fault {name} ({state}): {doc}", "warning"))
    return report


def build_plan_report(configured_pack: ConfiguredPack, result: Result) -> Report:
    """Return the plan of `result` with its nonzero tiling data, or its rejection."""
    if result.status != "ok":
        return [build_plan_summary(result), *build_fault_report(configured_pack, result)]
    plan_rows = [
        [var.name, format_value(getattr(result, var.name))] for var in configured_pack.pack.get_plan_variables()
    ]
    styles: list[Style] = ["plain" if index else "good" for index in range(len(plan_rows))]
    report = [TableBlock([], plan_rows, styles), *build_fault_report(configured_pack, result)]
    if data := result.tiling_data:
        fields = [[name, format_value(value)] for name, value in data.items() if value]
        report += [Heading("Tiling data"), TableBlock([], fields)]
        if len(fields) < len(data):
            report.append(Paragraph(f"  {format_count(len(data) - len(fields), 'other field')} at 0", "faint"))
    return report
