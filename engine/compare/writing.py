"""Write new values of params into the rule files."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path

from ..core.diagnostics import Span
from ..core.errors import InputError, RuleError
from ..core.frontend.edit import FileEditor, commit_edits
from ..core.frontend.source import RuleSource
from ..core.runtime.rules import Rules
from .declarations import collect_declarations
from .structural_diff import diff_declarations


def get_file_values(rules: Rules, params: Mapping[str, object]) -> dict[str, int]:
    """Return the value in the files of each param that `params` changes."""
    expected_rules = rules.variant(params=params)
    return {
        f"{pack}.{name}": param.value
        for pack in _resolve_pack_names(rules, params)
        for name, param in rules.get_pack(pack).params.items()
        if expected_rules.get_configured_pack(pack).params[name] != param.value
    }


def write_params(rules: Rules, params: Mapping[str, object]) -> list[Span]:
    """Write `OP.PARAM` values into the files of `rules`, and return the spans that changed.

    Nothing is written unless the new files load and differ in only those values.
    """
    expected_rules, source = rules.variant(params=params), rules.source
    pack_names = _resolve_pack_names(rules, params)
    values: dict[Span, int] = {}
    paths: dict[str, Path] = {}
    for pack in pack_names:
        configured_pack = expected_rules.get_configured_pack(pack)
        if configured_pack.bugfixes != rules.get_configured_pack(pack).bugfixes:
            raise InputError("a bugfix setting cannot be written: the rule files store only the values of params")
        pack_source = source.read_pack(pack)
        if pack_source.digest != rules.get_pack(pack).digest:
            raise InputError(f"nothing was written: the files of `{pack}` changed after they were loaded")
        paths |= {source.format_path(path): path for path in pack_source.files}
        for name, param in configured_pack.pack.params.items():
            if configured_pack.params[name] != param.value:
                values[param.span] = configured_pack.params[name]
    editors = {file: FileEditor(source, paths[file]) for file in sorted({span.file for span in values})}
    for span, value in values.items():
        editors[span.file].replace_scalar_value(span, str(value))
    commit_edits(source, editors.values(), partial(_verify_params, expected_rules, pack_names))
    return sorted(values)


def _resolve_pack_names(rules: Rules, params: Mapping[str, object]) -> list[str]:
    return list(dict.fromkeys(rules.resolve_pack_name(name.partition(".")[0]) for name in params))


def _verify_params(expected_rules: Rules, pack_names: list[str], edited_source: RuleSource) -> None:
    """Raise unless the packs in `edited_source` have the same declarations as in `expected_rules`."""
    try:
        edited_rules = Rules(edited_source, vendor=expected_rules.vendor)
        side_effects = [
            f"the {change.edit.kind} `{change.edit.name}`"
            for pack in pack_names
            for change in diff_declarations(
                collect_declarations(expected_rules.get_configured_pack(pack)),
                collect_declarations(edited_rules.get_configured_pack(pack)),
            )
        ]
    except RuleError as error:
        side_effects = [f"another location, where {error.diagnostics[0].message}"]
    if side_effects:
        raise InputError(
            f"nothing was written: a value is shared with {side_effects[0]}, for example through a YAML alias",
            hint="edit the file manually",
        )
