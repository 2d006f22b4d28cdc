"""Find and read the files of a rules directory. No file outside it is read."""

import hashlib
import os
import re
from collections.abc import Mapping
from pathlib import Path

from msgspec import Struct
from yaml.reader import Reader, ReaderError

from ..diagnostics import Diagnostic, Span
from ..errors import DiagnosticCollector, InputError, RuleError
from ..text import format_path, truncate_text
from .discovery import PACK_FILE
from .files import DirectoryFiles, ExternalLinkError, FileSource, MemoryFiles, find_pack_directories, iter_descendants
from .migrate import CURRENT_FORMAT
from .scalars import raise_diagnostic
from .syntax import ExamplesFile, KnobsFile, MeasuresFile, PackFile, PlatformsFile, StageFile
from .validate import R, build_record, find_bundled_directory, parse_rule_file, recover_stage
from .yaml_tree import ScalarNode

_PACKAGE_DIRECTORY = Path(__file__).resolve().parents[2]
# These can be read without first looking up the format in `pack.yaml`.
_FORMAT_INDEPENDENT_RECORDS = (PackFile, PlatformsFile, ExamplesFile)
_STAGE_NAME = re.compile(r"[\w-]{1,60}(/[\w-]{1,60}){0,7}")
_IDENTIFIER = re.compile(r"\w+")
# The first line of a rule file, for editors. The group is the relative path of the schema directory.
SCHEMA_COMMENT = re.compile(rb"\A# yaml-language-server: \$schema=([!-~]*/)[\w.]+\r?\n")


def normalize_content(content: bytes) -> bytes:
    """Return a rule file as UTF-8 with LF line endings, without its BOM and its schema comment."""
    try:
        text = Reader(content).prefix(len(content) + 1).removesuffix("\0")
    except ReaderError:
        # The parser reports the location.
        return content
    return SCHEMA_COMMENT.sub(b"", text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n").encode())


class PackSource(Struct):
    """The syntax records of a pack, with the recoverable errors in `diagnostics`.

    `files` maps the path of each file that was read, relative to the `RuleSource`, to its content.
    `unparsed_names` are the identifiers in the parts that could not be parsed; such a part may define any of them.
    """

    manifest: PackFile
    stages: dict[str, StageFile]
    knobs: KnobsFile | None
    measures: MeasuresFile | None
    files: dict[Path, bytes]
    digest: str
    diagnostics: DiagnosticCollector
    unparsed_names: frozenset[str] = frozenset()


class RuleSource:
    """A directory of packs, or the directory of one pack. A `path` of None selects the bundled packs.

    If `files` is given, the packs are read from it, and `path` only names them in messages.
    """

    def __init__(self, path: Path | None, files: FileSource | None = None, *, revision: str = "") -> None:
        self.revision = revision  # The git name of `files`, as `COMMIT:PATH` or `:PATH`, if they come from git.
        self.files = files or _open_directory(find_bundled_directory("rules") if path is None else path)
        self.is_bundled = path is None
        self._display_path = Path("rules") if path is None else path
        if self.files.has_path(Path(PACK_FILE)):
            self.pack_directories = {str(self.read_record(Path(PACK_FILE), PackFile).name): Path()}
        else:
            self.pack_directories = {directory.name: directory for directory in find_pack_directories(self.files)}
        if not self.pack_directories:
            candidates = [
                entry for entry in self.files.list_directory(Path()) if find_pack_directories(self.files, entry)
            ]
            hint = f"did you mean `{self.format_path(candidates[0])}`?" if candidates else ""
            message = f"`{path}` contains no pack: neither it nor a subdirectory has a `pack.yaml`"
            raise InputError(message, hint=hint)

    @property
    def root(self) -> Path:
        """Return the real path of the directory. A git revision has none."""
        assert self.files.directory is not None, f"`{self.label}` is not in the file system"
        return self.files.directory

    @property
    def label(self) -> str:
        """Return the name of this directory in reports."""
        return "bundled" if self.is_bundled else self.format_path(Path())

    def require_writable(self, option: str) -> None:
        """Raise `InputError` if `option` would edit the packs of the installed package."""
        if self.is_bundled or self.root.is_relative_to(_PACKAGE_DIRECTORY):
            hint = "copy them with `tilerules init rules`, and edit the copy"
            raise InputError(f"{option} would edit the packs that are bundled with the package", hint=hint)

    def overlay_files(self, contents: Mapping[Path, bytes]) -> RuleSource:
        """Return this source with the files in `contents` replaced or added in memory."""
        return RuleSource(None if self.is_bundled else self._display_path, MemoryFiles(self.files, contents))

    def open_parent(self) -> RuleSource:
        """Return the directory that contains this single pack."""
        return RuleSource(Path(os.path.normpath(self._display_path / "..")), DirectoryFiles(self.root.parent))

    def has_file(self, file: Path) -> bool:
        """Return whether `file` exists. Raise if only its `.yml` variant does, which would be silently ignored."""
        if not (exists := self.files.has_path(file)) and self.files.has_path(yml_file := file.with_suffix(".yml")):
            raise RuleError(
                Diagnostic(
                    Span(self.format_path(yml_file)),
                    "file",
                    "a file with the extension `.yml` is not read",
                    f"rename it to `{file.name}`",
                )
            )
        return exists

    def format_path(self, file: Path) -> str:
        """Return the display path of `file` for messages."""
        return format_path((self._display_path / file).as_posix())

    def read_bytes(self, file: Path, reference_span: Span | None = None) -> bytes:
        """Return the content of `file`, truncated after the size limit. Errors point at `reference_span`, if given."""
        try:
            return self.files.read_file(file)
        except FileNotFoundError:
            message = f"the file `{self.format_path(file)}` does not exist"
        except ExternalLinkError:
            message = f"`{self.format_path(file)}` links outside the rules directory"
        raise RuleError(Diagnostic(reference_span or Span(self.format_path(file)), "file", message))

    def read_record(self, file: Path, record: type[R]) -> R:
        """Parse `file` as a `record`, and raise `RuleError` on any error."""
        diagnostics = DiagnosticCollector()
        pack_format = CURRENT_FORMAT if record in _FORMAT_INDEPENDENT_RECORDS else self.read_format(file.parent)
        with diagnostics.catch_errors():
            tree = parse_rule_file(self.read_bytes(file), self.format_path(file), record, diagnostics, pack_format)
            syntax = build_record(tree, record, diagnostics, pack_format)
        diagnostics.raise_errors()
        return syntax

    def read_format(self, pack_directory: Path) -> int:
        """Return the format number of the pack in `pack_directory`."""
        return int(self.read_record(pack_directory / PACK_FILE, PackFile).format)

    def read_pack(self, name: str) -> PackSource:
        """Return the syntax records of the pack `name`, with its recoverable errors."""
        source = _PackReader(self, self.pack_directories[name]).read_pack()
        if source.manifest.name != name:
            message = f"the pack is named `{source.manifest.name}`, but its directory is named `{name}`"
            source.diagnostics.append(
                Diagnostic(source.manifest.name.span, "name", message, "use the same name for both")
            )
        return source

    def read_normalized_files(self, pack_name: str) -> dict[Path, bytes] | None:
        """Return the normalized YAML files of a pack, to compare two copies of it without parsing them.

        Return None if the pack has a link or an unreadable file.
        """
        directory = self.pack_directories[pack_name]
        paths = list(iter_descendants(self.files, directory))
        if any(map(self.files.is_link, [directory, *paths])):
            return None
        try:
            yaml_paths = (path for path in paths if path.suffix == ".yaml")
            return {path.relative_to(directory): normalize_content(self.read_bytes(path)) for path in yaml_paths}
        except RuleError:
            return None


def _open_directory(path: Path) -> DirectoryFiles:
    files = DirectoryFiles(path)
    if files.directory.is_file():
        raise InputError(f"`{path}` is a file", hint="specify a rules directory or a pack directory")
    if not files.directory.is_dir():
        raise InputError(f"the rules directory `{path}` does not exist")
    return files


class _PackReader:
    """Reads the files of the pack in `pack_directory` of `source`."""

    def __init__(self, source: RuleSource, pack_directory: Path) -> None:
        self._source = source
        self._pack_directory = pack_directory
        self._format = CURRENT_FORMAT
        self._files: dict[Path, bytes] = {}
        self._digest = hashlib.sha256()
        self._diagnostics = DiagnosticCollector()
        self._unparsed_names: set[str] = set()

    def read_pack(self) -> PackSource:
        """Parse all files of the pack, and compute their digest."""
        try:
            tree = parse_rule_file(*self._read_file("pack.yaml"), PackFile, self._diagnostics)
            manifest = build_record(tree, PackFile, self._diagnostics)
            self._format = int(manifest.format)
            stages = self._read_stages(manifest.stages)
        except RuleError as error:
            raise RuleError(*self._diagnostics, *error.diagnostics) from None
        knobs = self._read_optional_record("knobs.yaml", KnobsFile)
        measures = self._read_optional_record("measures.yaml", MeasuresFile)
        # Only workload readers parse this file, but it affects results, so the digest includes it.
        if self._source.files.has_path(self._pack_directory / "sources.yaml"):
            self._read_file("sources.yaml")
        digest = self._digest.hexdigest()[:16]
        return PackSource(
            manifest, stages, knobs, measures, self._files, digest, self._diagnostics, frozenset(self._unparsed_names)
        )

    def _read_optional_record(self, name: str, record: type[R]) -> R | None:
        with self._diagnostics.catch_errors():
            if self._source.has_file(self._pack_directory / name):
                tree = parse_rule_file(*self._read_file(name), record, self._diagnostics, self._format)
                return build_record(tree, record, self._diagnostics, self._format)
        return None

    def _read_file(self, name: str, reference_span: Span | None = None) -> tuple[bytes, str]:
        """Return the content and the display path of the pack file `name`, and add the content to the digest."""
        file = self._pack_directory / name
        content = self._files[file] = self._source.read_bytes(file, reference_span)
        self._digest.update(normalize_content(content) + b"\0")
        return content, self._source.format_path(file)

    def _read_stages(self, names: list[ScalarNode]) -> dict[str, StageFile]:
        stages: dict[str, StageFile] = {}
        stage_errors = DiagnosticCollector()
        for name in names:
            with stage_errors.catch_errors():
                if not _STAGE_NAME.fullmatch(name):
                    hint = "use the path of a file in this pack, without `.yaml`"
                    raise_diagnostic(name, "file", f"invalid stage name `{truncate_text(name)}`", hint)
                if name in stages:
                    raise_diagnostic(name, "repeated", f"the stage `{name}` is listed more than once")
                stages[str(name)] = self._read_stage(*self._read_file(f"{name}.yaml", name.span))
        # The names that a missing stage would set are unknown, so the other stages cannot be checked.
        stage_errors.raise_errors()
        return stages

    def _read_stage(self, content: bytes, file: str) -> StageFile:
        """Return the valid parts of a stage, so that the other errors of the pack are reported in the same run."""
        tree = None
        try:
            tree = parse_rule_file(content, file, StageFile, self._diagnostics, self._format)
            return build_record(tree, StageFile, self._diagnostics, self._format)
        except RuleError as error:
            if any(diagnostic.code == "limit" for diagnostic in error.diagnostics):
                raise
            self._diagnostics += error.diagnostics
        if tree is None:
            self._unparsed_names.update(_IDENTIFIER.findall(content.decode(errors="replace")))
            return StageFile(steps=[])
        return recover_stage(tree, self._unparsed_names, self._format)
