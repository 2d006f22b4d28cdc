"""Reads and validates the examples of a pack."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from ..core.diagnostics import Diagnostic
from ..core.errors import DiagnosticCollector, InputError, RuleError
from ..core.frontend.migrate import find_renamed_rows
from ..core.frontend.scalars import convert_to_json
from ..core.frontend.syntax import ExamplesFile, ExampleSyntax
from ..core.frontend.yaml_tree import MappingNode, ScalarNode, make_scalar
from ..core.ir.pack import Pack
from ..core.ir.steps import Table
from ..core.ir.traversal import collect_tables
from ..core.runtime.overrides import parse_boolean, parse_pack_settings
from ..core.runtime.rules import Rules
from ..core.text import suggest_name, truncate_text
from .expectations import EXPECTED_FIELDS


class RunnableExample(NamedTuple):
    """A validated example. The keys of `params` are qualified with the pack name."""

    source: ExampleSyntax
    case: dict[str, Any]
    platform: str | None
    params: dict[str, object]
    vendor: bool
    expect: dict[str, Any]


def get_examples_path(rules: Rules, op: str) -> Path:
    """Return the path of the `examples.yaml` of the pack `op`. The file need not exist."""
    return rules.source.pack_directories[rules.resolve_pack_name(op)] / "examples.yaml"


def read_examples(rules: Rules, op: str) -> list[ExampleSyntax]:
    """Return the examples of the pack `op`, with the row ids of the current format."""
    path = get_examples_path(rules, op)
    examples = rules.source.read_record(path, ExamplesFile).examples if rules.source.has_file(path) else []
    if rules.source.read_format(path.parent) == 1:
        new_names = find_renamed_rows(rules.get_pack(op))
        for example in examples:
            example.rows = [make_scalar(row.span, new_names.get(row, row)) for row in example.rows]
    return examples


def prepare_examples(rules: Rules, op: str) -> list[RunnableExample]:
    """Return the validated examples of the pack `op`. Raise one `RuleError` with the errors of all examples."""
    pack = rules.get_pack(op)
    tables = collect_tables(pack.steps)
    examples: list[RunnableExample] = []
    diagnostics = DiagnosticCollector()
    first_ids: dict[str, ScalarNode] = {}
    for source in read_examples(rules, op):
        if (first_id := first_ids.get(source.id)) is not None:
            message = f"the example id `{truncate_text(source.id)}` is already used at {first_id.span}"
            diagnostics.append(Diagnostic(source.id.span, "repeated", message))
        first_ids.setdefault(source.id, source.id)
        diagnostics += [*_validate_fields(pack, source), *_validate_rows(tables, source)]
        with diagnostics.catch_errors():
            examples.append(_prepare_example(rules, pack, source))
    diagnostics.raise_errors()
    return examples


def _prepare_example(rules: Rules, pack: Pack, source: ExampleSyntax) -> RunnableExample:
    def call_with_location(node: ScalarNode, function: Callable[[], Any]) -> Any:
        """Return `function()`, and convert an `InputError` to a diagnostic at `node`."""
        try:
            return function()
        except InputError as error:
            raise RuleError(Diagnostic(node.span, "example", str(error))) from None

    if source.case and source.knobs:
        raise RuleError(
            Diagnostic(source.id.span, "example", "an example must have either `knobs` or a `case`, not both")
        )
    for name, value in source.set.items():
        call_with_location(name, partial(parse_pack_settings, pack, {name: value}))
    vendor = source.vendor is not None and call_with_location(
        source.vendor, partial(parse_boolean, "vendor", source.vendor)
    )
    platform = (
        call_with_location(source.platform, partial(rules.platforms.resolve_name, str(source.platform)))
        if source.platform
        else None
    )
    if source.case:
        case = _convert_fields(source.case)
    else:
        knobs: dict[str, Any] = {str(name): value for name, value in source.knobs.items()}
        if "platform" in knobs:
            raise RuleError(
                Diagnostic(source.id.span, "example", "`platform` must be a key of the example, not of `knobs`")
            )
        case = call_with_location(
            next(iter(source.knobs), source.id), partial(rules.case, pack.name, platform, **knobs)
        )
    if call_with_location(source.id, partial(rules.convert_case, case, platform))[0].pack.name != pack.name:
        raise RuleError(Diagnostic(source.id.span, "example", f"`{case['op']}` is not an op of `{pack.name}`"))
    params: dict[str, object] = {f"{pack.name}.{name}": str(value) for name, value in source.set.items()}
    return RunnableExample(source, case, platform, params, vendor, _convert_fields(source.expect))


def _convert_fields(fields: Mapping[ScalarNode, Any]) -> dict[str, Any]:
    return {str(key): convert_to_json(value) for key, value in fields.items()}


def _build_unknown_name_error(kind: str, name: str, node: ScalarNode, choices: list[str]) -> Diagnostic:
    return Diagnostic(node.span, "unknown-name", f"unknown {kind} `{truncate_text(name)}`", suggest_name(name, choices))


def _validate_fields(pack: Pack, source: ExampleSyntax) -> Iterator[Diagnostic]:
    if not source.rows and all(value == {} for value in source.expect.values()):
        message = f"the example `{truncate_text(source.id)}` has no expected values"
        yield Diagnostic(source.id.span, "example", message, "add `expect` or `rows`")
    tiling_fields = [field.name for layout in pack.structs.values() for field in layout.fields]
    for name, value in source.expect.items():
        if name not in EXPECTED_FIELDS:
            diagnostic = _build_unknown_name_error("field", name, name, list(EXPECTED_FIELDS))
            yield diagnostic._replace(hint="put it under `tiling_data`") if name in tiling_fields else diagnostic
        elif convert_to_json(value) is None:
            yield Diagnostic(name.span, "example", f"`{name}` has no value", "set any value, then run `--update`")
        elif name == "tiling_data" and not isinstance(value, MappingNode):
            yield Diagnostic(name.span, "example", "`tiling_data` must be a mapping of fields to values")
        elif name == "tiling_data":
            yield from (
                _build_unknown_name_error("field", field, field, tiling_fields)
                for field in value
                if field not in tiling_fields
            )


def _validate_rows(tables: Mapping[str, Table], source: ExampleSyntax) -> Iterator[Diagnostic]:
    for row_name in source.rows:
        table_name, dot, row_id = row_name.partition(".")
        if not dot:
            yield Diagnostic(row_name.span, "example", f"expected TABLE.ROW, found `{truncate_text(row_name)}`")
        elif table_name not in tables:
            yield _build_unknown_name_error("table", table_name, row_name, list(tables))
        elif row_id not in (row_ids := [row.id for row in tables[table_name].rows]):
            yield _build_unknown_name_error(f"`{table_name}` row", row_id, row_name, row_ids)
