"""Creates a rules directory with copies of bundled packs and with new starter packs."""

import keyword
import os
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from difflib import get_close_matches
from pathlib import Path

from msgspec import Struct

from ..core.errors import InputError
from ..core.frontend.source import SCHEMA_COMMENT
from ..core.frontend.validate import find_bundled_directory
from ..core.runtime.rules import Rules
from ..core.text import join_with_conjunction, truncate_text

_STARTER_DIRECTORY = Path(__file__).with_name("starter")
SCHEMAS_DIRECTORY = "schemas"
_NAME = re.compile(r"[A-Za-z][A-Za-z0-9]*(_[A-Za-z0-9]+)*")
_MAX_NAME_LENGTH = 48
_WORD_START = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])")


class InitializedPack(Struct):
    """A pack that `init` wrote. `is_new` distinguishes a starter pack from a copy."""

    name: str
    is_new: bool
    files: list[str]


def init(folder: str | os.PathLike[str], ops: Iterable[str] = (), *, new: bool = False) -> list[InitializedPack]:
    """Copy the bundled packs `ops`, or all, into the directory `folder`, with `platforms.yaml` and the schemas.

    Any other name creates a starter pack; a name that is similar to a bundled one requires `new`. If any path
    conflicts, nothing is written. A directory that already has packs keeps its platforms and schemas.
    """
    root, bundled_rules = Path(folder), Rules(bundled=True)
    ops = [ops] if isinstance(ops, str) else list(ops)
    if new and not ops:
        raise InputError("--new needs the name of the pack to start")
    packs = {}
    for op in ops or bundled_rules.source.pack_directories:
        name = None if new else bundled_rules.find_pack_name(op)
        name, files = (
            (name, _read_pack_files(bundled_rules.source.root / name))
            if name
            else _build_starter_pack(op, None if new else bundled_rules)
        )
        packs[name] = files, new or name not in bundled_rules.source.pack_directories
    shared_files = {Path("platforms.yaml"): (bundled_rules.source.root / "platforms.yaml").read_bytes()}
    shared_files |= read_bundled_schemas()
    new_files = shared_files | {
        name / file: content for name, (files, _) in packs.items() for file, content in files.items()
    }
    new_files = {file: _rewrite_schema_path(file, content) for file, content in new_files.items()}
    _reject_conflicts(root, list(packs), {file: new_files[file] for file in shared_files})
    _write_new_files(
        {
            root / file: content
            for file, content in new_files.items()
            if not (file in shared_files and (root / file).is_file())
        }
    )
    return [
        InitializedPack(name, is_new, [file.as_posix() for file in files]) for name, (files, is_new) in packs.items()
    ]


def read_bundled_schemas() -> dict[Path, bytes]:
    """Return the content of each schema, by its path in a rules directory."""
    paths = sorted(find_bundled_directory("schemas").glob("*.json"))
    return {Path(SCHEMAS_DIRECTORY, path.name): path.read_bytes() for path in paths}


def _read_pack_files(pack_directory: Path) -> dict[Path, bytes]:
    return {file.relative_to(pack_directory): file.read_bytes() for file in sorted(pack_directory.rglob("*.yaml"))}


def _build_starter_pack(requested_name: str, bundled_rules: Rules | None) -> tuple[str, dict[Path, bytes]]:
    """Return the name and files of a new pack. `RowSum` and `row_sum` both give the pack `row_sum`, op `RowSum`.

    Raise `InputError` if `requested_name` is invalid, or is similar to a pack of `bundled_rules`.
    """
    name = _WORD_START.sub("_", requested_name).lower()
    if bundled_rules and (similar_name := _find_similar_pack(name, list(bundled_rules.source.pack_directories))):
        raise InputError(
            f"no bundled pack is named `{truncate_text(requested_name)}`",
            hint=f"did you mean `{similar_name}`? To start a new pack, add --new",
        )
    if not _NAME.fullmatch(requested_name) or len(name) > _MAX_NAME_LENGTH:
        rule = f"up to {_MAX_NAME_LENGTH} ASCII letters, digits and single `_`, starting with a letter"
        raise InputError(
            f"`{truncate_text(requested_name)}` cannot name a pack", hint=f"it becomes a name in C++, so use {rule}"
        )
    if name in (SCHEMAS_DIRECTORY, "workloads"):
        raise InputError(f"`{name}` cannot name a pack", hint=f"a rules directory stores its {name} there")
    op = "".join(word[0].upper() + word[1:] for word in requested_name.split("_"))
    if reserved := next((word for word in (name, op) if keyword.iskeyword(word)), None):
        raise InputError(f"`{requested_name}` cannot name a pack, since `{reserved}` is a keyword")
    names = {b"starter": name.encode(), b"Starter": op.encode()}
    return name, {
        file: re.sub(rb"[sS]tarter", lambda match: names[match[0]], text)
        for file, text in _read_pack_files(_STARTER_DIRECTORY).items()
    }


def _find_similar_pack(name: str, packs: list[str]) -> str | None:
    """Return one of `packs` for which `name` is a likely typo or an abbreviation, or None."""
    prefix_matches = (pack for pack in packs if len(name) > 2 and f"_{name}" in f"_{pack}")
    return next(iter(get_close_matches(name[:80], packs, n=1, cutoff=0.7) or prefix_matches), None)


def _rewrite_schema_path(file: Path, content: bytes) -> bytes:
    if not (comment := SCHEMA_COMMENT.match(content)):
        return content
    relative_path = "../" * (len(file.parts) - 1) + f"{SCHEMAS_DIRECTORY}/"
    return content[: comment.start(1)] + relative_path.encode() + content[comment.end(1) :]


def _reject_conflicts(root: Path, packs: list[str], shared_files: Mapping[Path, bytes]) -> None:
    if (root / "pack.yaml").exists():
        raise InputError(f"{root} is a pack", hint="specify the rules directory that contains it")
    has_packs = any(root.glob("*/pack.yaml"))
    conflicts = [
        directory
        for directory in (root, root / SCHEMAS_DIRECTORY)
        if os.path.lexists(directory) and not directory.is_dir()
    ]
    conflicts += [root / name for name in packs if os.path.lexists(root / name)]
    for path, content in ((root / file, content) for file, content in shared_files.items()):
        if os.path.lexists(path) and not (path.is_file() and (has_packs or path.read_bytes() == content)):
            conflicts.append(path)
    if conflicts:
        raise InputError(
            f"nothing was written: {join_with_conjunction(conflicts, 'and')} {'exist' if conflicts[1:] else 'exists'}"
        )
    for name in packs if has_packs else ():
        if owner := Rules(root).find_pack_name(name):
            raise InputError(f"nothing was written: `{name}` already refers to the pack {root / owner}")


def _write_new_files(files: Mapping[Path, bytes]) -> None:
    """Create `files`. If one cannot be written, remove all files and directories created so far."""
    created_paths: list[Path] = []
    try:
        for path, content in files.items():
            for directory in reversed(path.parents):
                if not directory.is_dir():
                    directory.mkdir()
                    created_paths.append(directory)
            # The path is recorded before the file is created, so an interrupt cannot leave an unrecorded file.
            if not os.path.lexists(path):
                created_paths.append(path)
            with path.open("xb") as stream:
                stream.write(content)
    except BaseException as error:
        for created_path in reversed(created_paths):
            with suppress(OSError):
                created_path.rmdir() if created_path.is_dir() else created_path.unlink()
        if isinstance(error, OSError):
            raise InputError(f"nothing was written: {error.filename or path}: {error.strerror}") from None
        raise
