"""Rewrite the packs of a rules directory in the current format."""

import os
from functools import partial
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from ..analysis.examples import read_examples
from ..core.errors import InputError, RuleError
from ..core.frontend.discovery import PACK_FILE
from ..core.frontend.edit import FileEditor, commit_edits
from ..core.frontend.migrate import CURRENT_FORMAT, find_renamed_rows
from ..core.frontend.source import RuleSource, normalize_content
from ..core.frontend.syntax import ExamplesFile, KnobsFile, MeasuresFile, PackFile, StageFile, SyntaxRecord
from ..core.frontend.validate import find_renamed_keys
from ..core.frontend.yaml_tree import MappingNode
from ..core.runtime.rules import Rules
from ..workloads.syntax import SourcesFile
from .init import SCHEMAS_DIRECTORY, read_bundled_schemas

_EXAMPLES_FILE = "examples.yaml"
_SOURCES_FILE = "sources.yaml"


class Migration(Struct):
    """The packs that were in an older format, and the files that were rewritten, or with `check` would be."""

    format: int
    packs: list[str]
    files: list[str]


def migrate(rules: Rules | str | os.PathLike[str] | None = None, *, check: bool = False) -> Migration:
    """Convert each pack of `rules` to the current format, and refresh the schemas that `init` copied.

    Either all files are written or none. With `check`, none is.
    """
    source = rules.source if isinstance(rules, Rules) else Rules(rules).source
    # Loaded again, because `rules` may have read a pack before its files last changed.
    old_rules = Rules(source)
    pack_names = [name for name, path in source.pack_directories.items() if source.read_format(path) < CURRENT_FORMAT]
    editors = [editor for name in pack_names for editor in _edit_pack(old_rules, name)]
    schemas = _find_outdated_schemas(source)
    paths = [*(editor.path for editor in editors if editor.is_modified), *schemas]
    if paths and not check:
        source.require_writable("migrate")
        commit_edits(source, editors, partial(_verify_packs, source, pack_names), generated_files=schemas)
    return Migration(CURRENT_FORMAT, pack_names, list(map(source.format_path, paths)))


def _edit_pack(rules: Rules, name: str) -> list[FileEditor]:
    """Return an editor with the required edits for each file of the pack `name`. A pack with errors raises."""
    source, directory = rules.source, rules.source.pack_directories[name]
    renamed_rows = find_renamed_rows(rules.get_pack(name))
    pack_source = source.read_pack(name)
    records: dict[str, type[SyntaxRecord]] = {
        PACK_FILE: PackFile,
        **{f"{stage}.yaml": StageFile for stage in pack_source.stages},
        "knobs.yaml": KnobsFile,
        "measures.yaml": MeasuresFile,
        _SOURCES_FILE: SourcesFile,
    }
    # Lowering does not read this file, so its errors would not be reported.
    _read_sources(source, name)
    editors = {file: FileEditor(source, directory / file) for file in records if directory / file in pack_source.files}
    for file, editor in editors.items():
        for key, new_name in find_renamed_keys(editor.tree, records[file], int(pack_source.manifest.format)):
            editor.replace_scalar_value(key.span, new_name)
    manifest = editors[PACK_FILE].tree
    assert isinstance(manifest, MappingNode)
    format_node = next(value for key, value in manifest.items() if key == "format")
    editors[PACK_FILE].replace_scalar_value(format_node.span, str(CURRENT_FORMAT))
    if source.has_file(examples_path := directory / _EXAMPLES_FILE):
        editors[_EXAMPLES_FILE] = editor = FileEditor(source, examples_path)
        for example in source.read_record(examples_path, ExamplesFile).examples:
            for row in filter(renamed_rows.__contains__, example.rows):
                editor.replace_scalar_value(row.span, renamed_rows[row])
    return list(editors.values())


def _read_sources(source: RuleSource, name: str) -> SourcesFile | None:
    path = source.pack_directories[name] / _SOURCES_FILE
    return source.read_record(path, SourcesFile) if source.has_file(path) else None


def _read_records(source: RuleSource, name: str) -> tuple[object, ...]:
    """Return the syntax records of the pack `name` in the current format."""
    pack = source.read_pack(name)
    manifest = replace(pack.manifest, format=str(CURRENT_FORMAT))
    examples = read_examples(Rules(source), name)
    return manifest, pack.stages, pack.knobs, pack.measures, pack.diagnostics, _read_sources(source, name), examples


def _verify_packs(old_source: RuleSource, pack_names: list[str], new_source: RuleSource) -> None:
    """Raise unless each pack has equal syntax records in both sources, and so lowers to the same program."""
    for name in pack_names:
        try:
            is_equal = _read_records(new_source, name) == _read_records(old_source, name)
        except RuleError:
            is_equal = False
        if not is_equal:
            raise InputError(
                f"nothing was written: renaming the keys of `{name}` would change its meaning",
                hint="expand the YAML alias that reuses a renamed key, or the format number, as a name or a value",
            )


def _find_outdated_schemas(source: RuleSource) -> dict[Path, bytes]:
    """Return the current content of each schema whose copy in `source` differs or is missing."""
    directory = source.root / SCHEMAS_DIRECTORY
    if directory.is_symlink() or not (directory / "pack.schema.json").is_file():
        return {}
    return {
        path: content
        for path, content in read_bundled_schemas().items()
        if not source.files.is_link(path)
        and not (source.files.has_path(path) and normalize_content(source.read_bytes(path)) == content)
    }
