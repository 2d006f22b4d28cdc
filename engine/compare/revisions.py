"""Read a rules directory from git with read-only commands. A revision is untrusted input, like a rule file."""

import os
import shlex
import subprocess
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from tempfile import TemporaryFile
from typing import NamedTuple

from ..core.errors import InputError
from ..core.frontend.discovery import (
    DEFAULT_DIRECTORY_NAME,
    PACK_FILE,
    PLATFORMS_FILE,
    contains_packs,
    find_rules_directory,
)
from ..core.frontend.files import find_pack_directories
from ..core.frontend.platforms import find_platforms_source
from ..core.frontend.source import RuleSource
from ..core.runtime.rules import Rules
from ..core.text import join_with_conjunction, truncate_text
from .git_files import GitFiles
from .sides import Side

STAGED = ":"

_MAX_LISTING_BYTES = 2**23
_MAX_CONTENT_BYTES = 2**27
_LINK_MODE = b"120000"
_SUBMODULE_MODE = b"160000"
_READ_ONLY_ENVIRONMENT = {"GIT_OPTIONAL_LOCKS": "0", "GIT_NO_LAZY_FETCH": "1", "GIT_LITERAL_PATHSPECS": "1"}


class _Entry(NamedTuple):
    path: PurePosixPath
    blob: bytes
    is_link: bool


class _Revision(NamedTuple):
    """`name` is `COMMIT:PATH` or `:PATH`, which stays valid when a branch moves."""

    name: str
    files: GitFiles


class _GitError(InputError):
    """Git failed, or an object is missing."""


class _NoPackError(InputError):
    """A side has no pack: the rules are not committed yet, or were removed."""


def find_diff_directory() -> Path:
    """Return the nearest rules directory. A diff cannot use the bundled packs, so it also tries what git tracks."""
    if nearest := find_rules_directory():
        return nearest
    if contains_packs(Path()):
        return Path()
    tracked = _list_tracked_directories()
    return tracked[0] if len(tracked) == 1 else Path(DEFAULT_DIRECTORY_NAME)


def _list_tracked_directories() -> list[Path]:
    """Return the rules directories in the git index and in HEAD."""
    arguments = ["--no-literal-pathspecs", "ls-files", "-z", *(["--with-tree=HEAD"] if is_revision("HEAD") else [])]
    try:
        listing = _run_git(Path(), "", *arguments, ":(top,glob)**/pack.yaml")
    except InputError:
        return []
    return sorted({Path(os.path.normpath(f"{os.fsdecode(file)}/../..")) for file in listing.split(b"\0")[:-1]})


def is_revision(name: str, working_directory: Path = Path()) -> bool:
    """Return whether git resolves `name` in `working_directory`."""
    try:
        return bool(_run_git(working_directory, "", "rev-parse", "--verify", "--end-of-options", name))
    except InputError:
        return False


def open_sides(old: str, new: str | None, rules_directory: Path, *, vendor: bool) -> list[Side]:
    """Return the sides for `old` and `new`. If `new` is None, the new side is `rules_directory`.

    A side that has no pack gets the rules of the other side, with all packs excluded.
    """
    sides: list[Side | None] = []
    for name in (old, new):
        try:
            sides.append(_open_side(name, rules_directory, vendor=vendor))
        except _NoPackError:
            sides.append(None)
    if not (loaded_side := next(filter(None, sides), None)):
        options = join_with_conjunction(
            [f"`--rules {shlex.quote(str(directory))}`" for directory in _list_tracked_directories()] or ["--rules"]
        )
        raise InputError(
            f"neither side has a pack in `{rules_directory}`", hint=f"select the rules directory with {options}"
        )
    empty_rules = loaded_side.rules.exclude_packs(loaded_side.rules.source.pack_directories)
    return [
        side or Side(empty_rules, f"{_format_side_label(name)} (no pack in {rules_directory})")
        for name, side in zip((old, new), sides, strict=True)
    ]


def _format_side_label(name: str | None) -> str:
    return "the index" if name == STAGED else name or "the working tree"


def _open_side(name: str | None, rules_directory: Path, *, vendor: bool) -> Side:
    """Open `name`: a directory, a revision that contains `rules_directory`, or `REVISION:PATH`."""
    if name is None:
        if not contains_packs(rules_directory):
            raise _NoPackError(f"`{rules_directory}` has no pack")
        name = str(rules_directory)
    if name and Path(name).is_dir():
        return Side(Rules(name, vendor=vendor), name)
    revision = _read_revision(name, rules_directory)
    # Messages name a staged file by its path in the working tree, where the user edits it.
    source = RuleSource(Path(revision.name.removeprefix(STAGED)), revision.files, revision=revision.name)
    return Side(Rules(source, vendor=vendor), _format_side_label(name))


def unpack_revision(name: str, directory: Path, output_directory: Path) -> None:
    """Write the YAML files that the revision `name` has in `directory` into the empty `output_directory`."""
    revision = _read_revision(name, directory)
    try:
        revision.files.write_tree(output_directory)
    except OSError as error:
        raise InputError(f"cannot unpack `{revision.name}`: {error.strerror}") from None


def _read_revision(name: str, rules_directory: Path) -> _Revision:
    """Read the YAML files and links of the revision `name`, from its `:PATH` or else from `rules_directory`."""
    revision, _, path = name.partition(":")
    # In a hook, git's variables are valid only in the directory where the hook started.
    working_directory = (
        Path()
        if rules_directory.resolve().is_relative_to(Path.cwd()) or not rules_directory.is_dir()
        else rules_directory
    )
    unknown_name_message = f"`{truncate_text(name)}` is neither a directory nor a git revision"
    if not name or name.startswith("-") or "\0" in name:
        raise InputError(unknown_name_message)
    repository_root = Path(
        os.fsdecode(
            _run_git(working_directory, unknown_name_message, "rev-parse", "--show-toplevel", include_stderr=True)[:-1]
        )
    )
    if not path and not rules_directory.resolve().is_relative_to(repository_root):
        raise InputError(f"the rules directory `{rules_directory}` is outside the repository {repository_root}")
    relative_path = PurePosixPath(path or rules_directory.resolve().relative_to(repository_root).as_posix())
    if relative_path.is_absolute() or ".." in relative_path.parts:
        raise InputError(f"the path in `{truncate_text(name)}` must be relative to the repository root, without `..`")
    for directory in (relative_path, *relative_path.parents)[:-1]:
        if (repository_root / directory / ".git").exists():
            raise _make_submodule_error(directory)
    # An explicit path must contain a pack.
    no_pack_error = (InputError if path else _NoPackError)(f"`{truncate_text(name)}` has no pack in `{relative_path}`")
    if revision == "HEAD" and not is_revision(revision, repository_root):
        raise no_pack_error
    if revision:
        if _run_git(repository_root, unknown_name_message, "rev-parse", "--is-shallow-repository").startswith(b"true"):
            unknown_name_message += "; this clone is shallow, so it may need more history"
        commit = (
            _run_git(
                repository_root,
                unknown_name_message,
                "rev-parse",
                "--verify",
                "--end-of-options",
                f"{revision}^{{commit}}",
            )
            .decode()
            .strip()
        )
        if not commit.isalnum():
            raise InputError(unknown_name_message)
        list_command = ["ls-tree", "-r", "-t", "-z", commit]
    else:
        commit, list_command = "", ["ls-files", "--stage", "-z"]
    resolved_name = f"{commit[:12]}:{relative_path}"
    files, platforms_path = GitFiles(repository_root / relative_path), Path(PLATFORMS_FILE)
    try:
        listing = _run_git(
            repository_root,
            f"git cannot list `{resolved_name}`",
            *list_command,
            "--",
            str(relative_path),
            include_stderr=True,
        )
        entries = list(_parse_entries(listing, repository_root, relative_path, resolved_name))
        for entry, content in zip(entries, _read_blobs(repository_root, entries, resolved_name), strict=True):
            files.add_file(Path(entry.path), content, is_link=entry.is_link)
        if files.has_path(Path(PACK_FILE)) and platforms_path not in files.list_directory(Path()):
            files.add_file(
                platforms_path, _read_sibling_platforms(repository_root, list_command, relative_path, resolved_name)
            )
    except _GitError as error:
        if not _is_partial_clone(repository_root):
            raise
        fetch_command = shlex.join(["git", "archive", "--output", os.devnull, resolved_name])
        raise InputError(
            str(error), hint=f"this is a partial clone, so fetch the files first with `{fetch_command}`"
        ) from None
    except (OSError, ValueError) as error:
        raise InputError(f"cannot unpack `{resolved_name}`: {getattr(error, 'strerror', None) or error}") from None
    if not (files.has_path(Path(PACK_FILE)) or find_pack_directories(files)):
        raise no_pack_error
    return _Revision(resolved_name, files)


def _read_sibling_platforms(
    repository_root: Path, list_command: list[str], pack_path: PurePosixPath, resolved_name: str
) -> bytes:
    """Return the `platforms.yaml` that applies to the single pack at `pack_path` in the listed revision."""
    if pack_path.parts:
        file = str(pack_path.with_name(PLATFORMS_FILE))
        listing_bytes = _run_git(
            repository_root, f"git cannot list `{resolved_name}`", *list_command, "--", file, include_stderr=True
        )
        entries = list(_parse_entries(listing_bytes, repository_root, pack_path.parent, resolved_name))
        if entries and not entries[0].is_link:
            return next(_read_blobs(repository_root, entries, resolved_name))
        if not entries:
            return RuleSource(None).read_bytes(Path(PLATFORMS_FILE))
    # The file is outside the repository or behind a link, so the working tree has its only version.
    return find_platforms_source(RuleSource(repository_root / pack_path)).read_bytes(Path(PLATFORMS_FILE))


def _is_partial_clone(repository_root: Path) -> bool:
    try:
        return bool(
            _run_git(
                repository_root, "", "config", "--get-regexp", r"^(remote\..*\.promisor|extensions\.partialclone)$"
            )
        )
    except InputError:
        return False


def _make_submodule_error(directory: object) -> InputError:
    return InputError(
        f"`{directory}` is a submodule, which has separate revisions", hint="run `tilerules diff` inside it"
    )


def _parse_entries(
    listing: bytes, repository_root: Path, relative_path: PurePosixPath, resolved_name: str
) -> Iterator[_Entry]:
    for line in listing.split(b"\0")[:-1]:
        metadata, _, raw_path = line.partition(b"\t")
        mode, *fields = metadata.split()
        name = os.fsdecode(raw_path)
        # A commit does not list a submodule's files, so only its checkout shows whether it has a pack.
        if mode == _SUBMODULE_MODE and (relative_path.is_relative_to(name) or contains_packs(repository_root / name)):
            raise _make_submodule_error(name)
        if fields[-1] in (b"1", b"2", b"3"):
            raise InputError(f"`{truncate_text(name)}` has a merge conflict", hint="resolve it and stage it first")
        if mode == _LINK_MODE or (mode.startswith(b"100") and name.endswith(".yaml")):
            if {"", ".", ".."} & {*name.replace("\\", "/").split("/")}:
                raise InputError(
                    f"`{resolved_name}` has the path `{truncate_text(name)}`, which is outside its directory"
                )
            if relative_path in PurePosixPath(name).parents:
                yield _Entry(PurePosixPath(name).relative_to(relative_path), max(fields, key=len), mode == _LINK_MODE)


def _read_blobs(repository_root: Path, entries: list[_Entry], resolved_name: str) -> Iterator[bytes]:
    request = b"".join(entry.blob + b"\n" for entry in entries)
    output = _run_git(
        repository_root,
        f"git cannot read `{resolved_name}`",
        "cat-file",
        "--batch",
        stdin=request,
        max_bytes=_MAX_CONTENT_BYTES,
        include_stderr=True,
    )
    end = 0
    for entry in entries:
        start = output.index(b"\n", end) + 1
        size = output[end:start].split()[-1]
        if not size.isdigit():
            raise _GitError(f"git does not have the file `{resolved_name}/{entry.path}`")
        end = start + int(size) + 1
        yield output[start : end - 1]


def _run_git(
    working_directory: Path,
    error_message: str,
    *arguments: str,
    stdin: bytes = b"",
    max_bytes: int = _MAX_LISTING_BYTES,
    include_stderr: bool = False,
) -> bytes:
    """Run git with `arguments` and return its output, or raise an error with `error_message`.

    At most `max_bytes` are read, because a small repository can expand to a very large tree.
    """
    command = ["git", "-c", "core.fsmonitor=false", *arguments]
    with TemporaryFile() as source, TemporaryFile() as stderr:
        source.write(stdin)
        source.seek(0)
        try:
            process = subprocess.Popen(
                command,
                cwd=working_directory,
                env=os.environ | _READ_ONLY_ENVIRONMENT,
                stdin=source,
                stdout=subprocess.PIPE,
                stderr=stderr,
            )
        except OSError as error:
            raise InputError(f"cannot run git to read a revision: {error.strerror}") from None
        with process:
            assert process.stdout
            output: bytes = process.stdout.read(max_bytes + 1)
            if len(output) > max_bytes:
                process.kill()
                raise InputError(f"{error_message}: the output exceeds the limit of {max_bytes >> 20} MB")
        if process.returncode:
            stderr.seek(0)
            reason = truncate_text(os.fsdecode(stderr.readline()).strip().removeprefix("fatal: "), 200)
            raise _GitError(f"{error_message}: {reason}" if include_stderr else error_message)
    return output
