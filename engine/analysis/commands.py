"""Formats the shell commands that reproduce a call. `check` and the comparisons print them."""

import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ..core.frontend.discovery import find_rules_directory
from ..core.frontend.validate import find_bundled_directory
from ..core.ir.pack import Pack
from ..core.ir.types import Value, format_value
from ..core.json_codec import encode_json
from ..core.runtime.knobs import require_knob_program
from ..core.runtime.rules import Rules
from .search.candidates import Candidate


def format_knob_arguments(pack: Pack, platform_name: str, values: Mapping[str, Any]) -> list[str]:
    """Return the arguments of `eval` or `explain` for the knobs and platform fields in `values`, without defaults."""
    knob_program = require_knob_program(pack)
    defaults = {name: knob.default for name, knob in knob_program.knobs.items()}
    assignments = [
        f"{name}={_format_knob_value(value)}" for name, value in values.items() if value != defaults.get(name)
    ]
    return [pack.name, *assignments, *([] if platform_name == knob_program.platform else ["--platform", platform_name])]


def _format_knob_value(value: Value) -> str:
    return ",".join(map(str, value)) or "[]" if isinstance(value, list) else format_value(value)


def format_candidate_arguments(candidate: Candidate) -> list[str]:
    """Return the arguments of `eval` or `explain` for `candidate`. Without knobs, its case goes to standard input."""
    if candidate.knobs is None:
        return ["--case", "-"]
    values = candidate.knobs | candidate.platform_overrides
    return format_knob_arguments(candidate.pack, candidate.platform_name, values)


def format_candidate_command(command: str, rules: Rules, candidate: Candidate) -> str:
    """Return the shell command that runs `command` on `candidate`, with the directory and overrides of `rules`."""
    if candidate.knobs is None:
        return format_case_command(command, rules, candidate.pack.name, candidate.build_case())
    return format_shell_command(command, rules, candidate.pack.name, format_candidate_arguments(candidate))


def format_case_command(command: str, rules: Rules, pack_name: str, case: Mapping[str, Any]) -> str:
    """Return the shell pipeline that passes `case` to the subcommand `command` on standard input."""
    text = encode_json({key: value for key, value in case.items() if value}).decode()
    # The `echo` of some shells reads a backslash as an escape.
    print_command = "printf %s" if "\\" in text else "echo"
    return f"{print_command} {shlex.quote(text)} | {format_shell_command(command, rules, pack_name, ['--case', '-'])}"


def format_shell_command(command: str, rules: Rules, pack_name: str, arguments: list[str]) -> str:
    """Return `tilerules command arguments`, with the options that reproduce `rules` for the pack `pack_name`."""
    tokens = ["tilerules", command, *arguments]
    if rules.source.revision:
        # `--rules` accepts only a directory, so the command unpacks the revision first.
        rules_option = f'--rules "$(tilerules diff --unpack {shlex.quote(rules.source.revision)})"'
        override_arguments = map(shlex.quote, _format_override_arguments(rules, pack_name))
        return " ".join([shlex.join(tokens), rules_option, *override_arguments])
    if rules.source.files.directory != find_bundled_directory("rules").resolve():
        tokens += ["--rules", rules.source.format_path(Path())]
    elif (nearest_directory := find_rules_directory()) and nearest_directory.resolve() != rules.source.root:
        tokens.append("--bundled")
    return shlex.join([*tokens, *_format_override_arguments(rules, pack_name)])


def _format_override_arguments(rules: Rules, pack_name: str) -> list[str]:
    tokens: list[str] = []
    for option, settings in (("--set", rules.params), ("--pin", rules.pins)):
        for name, value in settings.items():
            if rules.resolve_pack_name(name.partition(".")[0]) == pack_name:
                tokens += [option, f"{name}={value}"]
    return [*tokens, "--vendor"] if rules.vendor else tokens
