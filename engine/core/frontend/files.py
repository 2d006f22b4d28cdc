"""The file sources that rules are read from. Every path is relative to the root of its source."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Protocol

from ..limits import MAX_FILE_BYTES
from .discovery import PACK_FILE


class ExternalLinkError(Exception):
    """A symbolic link resolves to a path outside the root of its file source."""


class FileSource(Protocol):
    """A read-only tree of files."""

    @property
    def directory(self) -> Path | None:
        """The real path of the root, or None if the root is not in the file system."""

    def has_path(self, path: Path) -> bool:
        """Return whether `path` resolves to a file or a directory."""

    def is_link(self, path: Path) -> bool:
        """Return whether `path` is a symbolic link."""

    def list_directory(self, path: Path) -> list[Path]:
        """Return the sorted paths of the entries of `path`, or an empty list if it is not a directory."""

    def read_file(self, path: Path) -> bytes:
        """Return the content of `path`, which may be truncated once it exceeds `MAX_FILE_BYTES`.

        Raise `FileNotFoundError` if `path` is not a file, and `ExternalLinkError` if it resolves outside the root.
        """


class DirectoryFiles:
    """A `FileSource` for a directory in the file system."""

    def __init__(self, path: Path) -> None:
        self.directory = Path(os.path.realpath(path))

    def has_path(self, path: Path) -> bool:
        return (self.directory / path).exists()

    def is_link(self, path: Path) -> bool:
        return (self.directory / path).is_symlink()

    def list_directory(self, path: Path) -> list[Path]:
        return sorted(path / entry.name for entry in (self.directory / path).glob("*"))

    def read_file(self, path: Path) -> bytes:
        full_path = self.directory / path
        if not full_path.is_file():
            raise FileNotFoundError(path)
        if not full_path.resolve().is_relative_to(self.directory):
            raise ExternalLinkError(path)
        with full_path.open("rb") as stream:
            return stream.read(MAX_FILE_BYTES + 1)


class MemoryFiles:
    """A `FileSource` with the files of `base`. `contents` replaces or adds files in its existing directories."""

    def __init__(self, base: FileSource, contents: Mapping[Path, bytes]) -> None:
        self.directory = base.directory
        self._base = base
        self._contents = dict(contents)

    def has_path(self, path: Path) -> bool:
        return path in self._contents or self._base.has_path(path)

    def is_link(self, path: Path) -> bool:
        return path not in self._contents and self._base.is_link(path)

    def list_directory(self, path: Path) -> list[Path]:
        return sorted({*self._base.list_directory(path), *(file for file in self._contents if file.parent == path)})

    def read_file(self, path: Path) -> bytes:
        return self._contents[path] if path in self._contents else self._base.read_file(path)


def iter_descendants(files: FileSource, directory: Path) -> Iterator[Path]:
    """Yield the path of every entry below `directory`, without following the links among them."""
    pending_paths = files.list_directory(directory)
    while pending_paths:
        yield (path := pending_paths.pop())
        if not files.is_link(path):
            pending_paths += files.list_directory(path)


def find_pack_directories(files: FileSource, directory: Path = Path()) -> list[Path]:
    """Return the subdirectories of `directory` that have a pack file, even if it is a dangling link."""
    manifests = (entry / PACK_FILE for entry in files.list_directory(directory))
    return [manifest.parent for manifest in manifests if files.has_path(manifest) or files.is_link(manifest)]
