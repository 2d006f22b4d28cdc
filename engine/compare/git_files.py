"""The files of a git tree as a `FileSource`. A revision is untrusted input, like a rule file."""

import os
from collections import defaultdict
from pathlib import Path

from ..core.frontend.files import ExternalLinkError

# The limits of Linux, so that a revision and its checkout resolve the same paths.
_MAX_PATH_BYTES = 4095
_MAX_LINK_COUNT = 40


class GitFiles:
    """The blobs of a git tree. `checkout` is the real path that the root of the tree has in the working tree."""

    directory = None

    def __init__(self, checkout: Path) -> None:
        self._checkout = checkout
        # The keys are absolute, so that a link can leave the root and enter it again.
        self._contents: dict[Path, bytes] = {}
        self._link_targets: dict[Path, str] = {}
        self._children: defaultdict[Path, set[str]] = defaultdict(set, {checkout: set()})

    def add_file(self, path: Path, content: bytes, *, is_link: bool = False) -> None:
        """Add the file `path`, or a link whose target is `content`. Raise `ValueError` if no checkout can hold it."""
        if len(os.fsencode(path)) > _MAX_PATH_BYTES:
            raise ValueError("a path is too long")
        if is_link and (not 0 < len(content) <= _MAX_PATH_BYTES or b"\0" in content):
            raise ValueError("a link has an invalid target")
        full_path = self._checkout / path
        if self._has_entry(full_path):
            raise ValueError("two entries have the same path")
        if is_link:
            self._link_targets[full_path] = os.fsdecode(content)
        else:
            self._contents[full_path] = content
        while not self._has_entry(parent := full_path.parent):
            self._children[parent].add(full_path.name)
            full_path = parent
        if parent not in self._children:
            raise ValueError("a file and a directory have the same path")
        self._children[parent].add(full_path.name)

    def has_path(self, path: Path) -> bool:
        """Return whether `path` exists, after following links."""
        if (resolved := self._resolve_path(path)) is None:
            return False
        # Git has no version of an external target. If it exists, `read_file` reports the link.
        return resolved.is_relative_to(self._checkout) or resolved.exists()

    def is_link(self, path: Path) -> bool:
        """Return whether `path` is a symbolic link."""
        parent = self._resolve_path(path.parent)
        return parent is not None and parent / path.name in self._link_targets

    def list_directory(self, path: Path) -> list[Path]:
        """Return the sorted children of `path`, or an empty list if it is not a directory."""
        if (resolved := self._resolve_path(path)) is None:
            return []
        return [path / name for name in sorted(self._children.get(resolved, ()))]

    def read_file(self, path: Path) -> bytes:
        """Return the content of `path`. Raise `ExternalLinkError` if it resolves outside the tree."""
        resolved = self._resolve_path(path)
        if resolved is not None and not resolved.is_relative_to(self._checkout):
            raise ExternalLinkError(path)
        if resolved not in self._contents:
            raise FileNotFoundError(path)
        return self._contents[resolved]

    def write_tree(self, output_directory: Path) -> None:
        """Write the tree into the empty `output_directory`. Links come last, so nothing is written through one."""
        for path in sorted(self._children):
            (output_directory / path.relative_to(self._checkout)).mkdir(exist_ok=True)
        for path, content in self._contents.items():
            with (output_directory / path.relative_to(self._checkout)).open("xb") as stream:
                stream.write(content)
        for path, target in self._link_targets.items():
            (output_directory / path.relative_to(self._checkout)).symlink_to(target)

    def _has_entry(self, full_path: Path) -> bool:
        return full_path in self._contents or full_path in self._link_targets or full_path in self._children

    def _resolve_path(self, path: Path) -> Path | None:
        """Return the absolute path of `path` with the tree's links followed, or None if it is missing or a loop."""
        resolved, pending_parts, link_count = self._checkout, list(reversed(path.parts)), 0
        while pending_parts:
            part = pending_parts.pop()
            resolved = resolved.parent if part == ".." else resolved / part
            if resolved in self._link_targets:
                if (link_count := link_count + 1) > _MAX_LINK_COUNT:
                    return None
                pending_parts += reversed(Path(self._link_targets[resolved]).parts)
                resolved = resolved.parent
            elif not self._has_entry(resolved) and resolved.is_relative_to(self._checkout):
                return None
        return resolved
