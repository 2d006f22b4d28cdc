"""Options that several commands share, and their parsers."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import NotRequired, TypedDict, get_args

import click

from ..core.errors import InputError
from ..core.runtime.configured_pack import Engine
from ..core.runtime.rules import Rules
from ..core.text import describe_unknown_name, truncate_text
from .output import IMAGE_FORMATS, infer_format

rules_option = click.option(
    "--rules",
    "rules_directory",
    type=click.Path(path_type=Path),
    metavar="DIR",
    help="Rules directory or single pack. Default: the nearest one from here upward, else the bundled packs.",
)
bundled_option = click.option("--bundled", is_flag=True, help="Use the bundled packs, even inside a rules project.")
set_option = click.option(
    "--set", "params", multiple=True, metavar="OP.PARAM=VALUE", help="Set a param, or turn a bugfix on or off."
)
pin_option = click.option(
    "--pin", "pins", multiple=True, metavar="OP.NAME=VALUE", help="Force a decision, such as template or block_dim."
)
vendor_option = click.option(
    "--vendor", is_flag=True, help="Disable all bugfixes, to predict the unmodified vendor library."
)
engine_option = click.option("--engine", type=click.Choice(get_args(Engine)), help="Default: chosen for the task.")
platform_option = click.option("--platform", metavar="NAME", help="Platform of calls that specify none, such as 910b1.")
output_option = click.option(
    "--out", "output_path", type=click.Path(path_type=Path), help="Output file. Default: standard output."
)
effort_option = click.option(
    "--effort", type=click.IntRange(1, 1000), default=1, help="Multiplier for the number of calls to try."
)


class RuleOptions(TypedDict):
    """The values of the options that `add_rule_options` adds."""

    rules_directory: Path | None
    bundled: bool
    params: tuple[str, ...]
    vendor: bool
    pins: NotRequired[tuple[str, ...]]


def add_rule_options[F: Callable[..., object]](command: F) -> F:
    """Add `--rules`, `--bundled`, `--set`, `--pin` and `--vendor` to `command`."""
    return rules_option(bundled_option(set_option(pin_option(vendor_option(command)))))


def _validate_map_file(_context: click.Context, _option: click.Parameter, file: Path | None) -> Path | None:
    if file and infer_format(file) not in ("html", *IMAGE_FORMATS, "markdown", "text"):
        raise click.BadParameter(f"cannot infer the format of {file}; use the extension .html, .png, .svg, .md or .txt")
    return file


def add_map_options[F: Callable[..., object]](command: F) -> F:
    """Add `--map` and `--map-field` to `command`, as the parameters `map_file` and `map_field` (default None)."""
    file_option = click.option(
        "--map",
        "map_file",
        type=click.Path(dir_okay=False, path_type=Path),
        callback=_validate_map_file,
        help="Write a heatmap to a .html, .png or .svg file.",
    )
    field_option = click.option(
        "--map-field", metavar="NAME", help="Result field or measure of the heatmap. Default: template."
    )
    return file_option(field_option(command))


def add_workload_options[F: Callable[..., object]](command: F) -> F:
    """Add `--op`, `--assume` and `--omit` to `command`, which reads workloads."""
    op_option = click.option("--op", metavar="OP", help="Operator of a knob file that has no op column.")
    assume_option = click.option(
        "--assume",
        multiple=True,
        metavar="OP.ATTR=VALUE",
        callback=lambda _context, _option, arguments: parse_assignments(arguments, "OP.ATTR=VALUE"),
        help="Value of an attribute that a profile does not record.",
    )
    omit_option = click.option(
        "--omit",
        multiple=True,
        metavar="OP.INPUT",
        help="Optional input that is absent from the calls of a test list, or from the ambiguous rows of a profile.",
    )
    return op_option(assume_option(omit_option(command)))


def add_single_op_workload_options[F: Callable[..., object]](command: F) -> F:
    """Add `--assume` and `--omit` to `command`, which has an OP argument and parses `assume` with it."""
    assume_option = click.option(
        "--assume", multiple=True, metavar="OP.ATTR=VALUE", help="An attribute that a profile does not record."
    )
    omit_option = click.option(
        "--omit", multiple=True, metavar="OP.INPUT", help="An optional input that the calls do not pass."
    )
    return assume_option(omit_option(command))


def make_fail_on_option[F: Callable[..., object]](
    noun: str, choices: Sequence[str], help_text: str
) -> Callable[[F], F]:
    """Return the `--fail-on` option, which passes the selected `choices` as `gates`. `noun` names one in errors."""

    def parse_gates(_context: click.Context, _option: click.Parameter, arguments: tuple[str, ...]) -> list[str]:
        gates = [gate.strip().lower() for argument in arguments for gate in argument.split(",")]
        for gate in gates:
            if gate not in choices:
                raise click.BadParameter(describe_unknown_name(noun, gate, choices))
        return list(dict.fromkeys(gates))

    return click.option(
        "--fail-on", "gates", multiple=True, callback=parse_gates, metavar="|".join(choices), help=help_text
    )


def make_format_option[F: Callable[..., object]](*formats: str) -> Callable[[F], F]:
    """Return the `--format` option, which passes one of `formats`, or None, as `output_format`."""
    choice = click.Choice(formats, case_sensitive=False)
    return click.option(
        "--format", "output_format", type=choice, help=f"Default: the extension of --out, else {formats[0]}."
    )


def parse_assignments(arguments: Iterable[str], syntax: str, default_prefix: str | None = None) -> dict[str, str]:
    """Parse `NAME=VALUE` `arguments` into a dict. `syntax` is the expected form, for error messages.

    A name without a dot gets `default_prefix`. A repeated name raises `InputError`.
    """
    values: dict[str, str] = {}
    for argument in arguments:
        name, equals, value = (part.strip() for part in argument.partition("="))
        if not (name and equals):
            raise InputError(f"expected {syntax}, not `{truncate_text(argument)}`")
        if default_prefix and "." not in name:
            name = f"{default_prefix}.{name}"
        if name in values:
            raise InputError(f"`{name}` is given twice")
        values[name] = value
    return values


def parse_overrides(arguments: Iterable[str], op: str | None = None, syntax: str = "OP.PARAM=VALUE") -> dict[str, str]:
    """Parse the `arguments` of `--set` or `--pin` into a dict. A name without a prefix belongs to `op`."""
    return parse_assignments(arguments, syntax, op)


def open_rules(options: RuleOptions, op: str | None = None, engine: Engine | None = None) -> Rules:
    """Load the rules that `options` select. `op` is the default prefix of params and pins."""
    params = parse_overrides(options["params"], op)
    pins = parse_overrides(options.get("pins", ()), op, "OP.NAME=VALUE")
    return Rules(
        options["rules_directory"],
        bundled=options["bundled"],
        params=params,
        pins=pins,
        vendor=options["vendor"],
        engine=engine,
    )
