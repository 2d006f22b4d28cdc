"""The options that `eval` and `explain` share, which specify one call by knobs or from a file."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import click

from ..core.backends.python import rete
from ..core.errors import InputError
from ..core.runtime.configured_pack import Engine
from ..core.runtime.rules import Rules
from ..report.model import Heading
from ..report.results import build_call_heading
from ..workloads.run import find_entry, split_locator
from .options import (
    RuleOptions,
    add_rule_options,
    engine_option,
    make_format_option,
    open_rules,
    output_option,
    parse_assignments,
    platform_option,
)
from .output import REPORT_FORMATS, reject_overwriting


class CallArguments(NamedTuple):
    """A parsed call. `assumed_platform` is the pack's default platform if the user specified none."""

    rules: Rules
    case: dict[str, Any]
    heading: Heading
    assumed_platform: str | None


def add_call_options[F: Callable[..., object]](command: F) -> F:
    """Add the arguments and options of `eval` and `explain` to `command`."""
    case_option = click.option(
        "--case", "locator", metavar="FILE[:ID]", help="Read the call from a file; - is standard input."
    )
    for option in (
        output_option,
        make_format_option(*REPORT_FORMATS),
        engine_option,
        add_rule_options,
        platform_option,
        case_option,
    ):
        command = option(command)
    return click.argument("op", required=False)(click.argument("knobs", nargs=-1, metavar="[KNOB=VALUE]...")(command))


def read_call(
    op: str | None,
    knobs: tuple[str, ...],
    locator: str | None,
    platform: str | None,
    engine: Engine | None,
    options: RuleOptions,
    output_path: Path | None = None,
) -> CallArguments:
    """Return the call that either `op` and `knobs`, or the file `locator`, specifies.

    Raise `InputError` if the call is malformed, or if `output_path` is its input file.
    """
    if (op is None) == (locator is None):
        raise click.UsageError("specify either an operator with its knobs, or --case FILE")
    rules = open_rules(options, op, engine or ("python" if rete.find_import_error() else "rete"))
    platform = platform and rules.platforms.resolve_name(platform)
    location_prefix, assumed_platform = "", None
    if op is not None:
        knob_values = parse_assignments(knobs, "KNOB=VALUE")
        if platform and "platform" in knob_values:
            raise InputError("the platform is given twice")
        platform = knob_values.pop("platform", platform)
        case = rules.case(op, platform, **knob_values)
        assumed_platform = None if platform else getattr(rules.get_pack(op).knob_program, "platform", None)
    else:
        entry = find_entry(str(locator), rules, platform)
        reject_overwriting(output_path, [split_locator(str(locator))[0]])
        case, location_prefix = entry.case, f"{entry.file}, line {entry.line}: "
        if entry.problem:
            raise InputError(location_prefix + entry.problem)
    try:
        configured_pack, typed_case, resolved_platform = rules.convert_case(case, platform)
    except InputError as error:
        raise InputError(f"{location_prefix}{error}") from None
    case = {**case, "op": typed_case.op, "platform": case.get("platform") or platform}
    if isinstance(case["platform"], str):
        platform_label = rules.platforms.resolve_name(case["platform"])
        if assumed_platform:
            platform_label += ", the pack's default"
    else:
        cores = f"{resolved_platform.aic_cores}+{resolved_platform.aiv_cores} cores"
        platform_label = f"arch {resolved_platform.arch} with {cores} and {resolved_platform.ub_bytes} bytes of UB"
    return CallArguments(
        rules, case, build_call_heading(configured_pack, typed_case.op, platform_label), assumed_platform
    )
