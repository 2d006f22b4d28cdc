"""Edit rule files in place. Every byte outside the edited spans is kept."""

import re
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

from yaml.reader import Reader

from ..atomic_file import replace_files
from ..diagnostics import Diagnostic, Span
from ..errors import InputError, RuleError
from .source import RuleSource
from .yaml_tree import Node, parse_tree

_BOM = "\ufeff"
# The line breaks of YAML 1.1, by which the parser counts lines.
_LINE_BREAK = re.compile("\r\n|[\r\n\x85\u2028\u2029]")
# The parts of a scalar before its value: an anchor, the header of a block scalar, and any comments after those.
_SCALAR_PREFIX = re.compile(r"(?:&\S+(?:\s|#.*)+)?(?:[|>]\S*(?:\s|#.*)+)?")


class FileEditor:
    """Collects replacements in one YAML file. Spans and offsets always refer to `text`, the unedited content.

    A file that does not exist starts as `initial_content`.
    """

    def __init__(self, source: RuleSource, path: Path, initial_content: bytes | None = None) -> None:
        self.path = path
        self.display_path = source.format_path(path)
        is_new = initial_content is not None and not source.has_file(path)
        self.original_content = None if is_new else source.read_bytes(path)
        content = self.original_content or initial_content or b""
        self.tree = parse_valid_tree(content, self.display_path)
        self._encoding = Reader(content).encoding or "utf-8"
        self.text = content.decode(self._encoding)
        self._newline = "\r\n" if "\r\n" in self.text else "\n"
        first_offset = len(_BOM) if self.text.startswith(_BOM) else 0
        self._line_offsets = [first_offset, *(match.end() for match in _LINE_BREAK.finditer(self.text)), len(self.text)]
        # A set, because each alias of a node leads to the same replacement.
        self._replacements: set[tuple[int, int, str]] = set()

    @property
    def is_modified(self) -> bool:
        """Return whether any replacement has been added."""
        return bool(self._replacements)

    def get_line_offset(self, line: int) -> int:
        """Return the offset of `line`. The line after the last one starts at the end of `text`."""
        return self._line_offsets[line - 1]

    def get_offsets(self, span: Span) -> tuple[int, int]:
        """Return the start and end offsets of the node at `span`, without the line breaks that end a block scalar."""
        assert span.end is not None
        start = self.get_line_offset(span.line) + span.column - 1
        end = self.get_line_offset(span.end[0]) + span.end[1] - 1
        return start, start + len(self.text[start:end].rstrip())

    def has_anchor(self, node: Node) -> bool:
        """Return whether `node` has an anchor. An alias is the same node as its anchor."""
        return self.text.startswith("&", self.get_offsets(node.span)[0])

    def replace_range(self, start: int, end: int, new_text: str) -> None:
        """Replace `text[start:end]`. Each line feed in `new_text` becomes the line ending of the file."""
        self._replacements.add((start, end, new_text.replace("\n", self._newline)))

    def replace_node(self, span: Span, new_text: str) -> None:
        """Replace the whole node at `span`, including its anchor and quotes."""
        self.replace_range(*self.get_offsets(span), new_text)

    def replace_scalar_value(self, span: Span, new_value: str) -> None:
        """Replace the value of the scalar at `span`, and keep its anchor and quotes. `new_value` is not escaped."""
        start, end = self.get_offsets(span)
        prefix = _SCALAR_PREFIX.match(self.text, start, end)
        assert prefix is not None
        quote_length = 1 if self.text.startswith(("'", '"'), prefix.end()) else 0
        self.replace_range(prefix.end() + quote_length, end - quote_length, new_value)

    def render_content(self) -> bytes:
        """Return the edited file in its original encoding."""
        parts: list[str] = []
        offset = 0
        for start, end, new_text in sorted(self._replacements):
            if start < offset:
                raise InputError(f"cannot write {self.display_path}: two edits overlap")
            parts += self.text[offset:start], new_text
            offset = end
        return "".join([*parts, self.text[offset:]]).encode(self._encoding)


def parse_valid_tree(content: bytes, display_path: str) -> Node:
    """Parse `content`, and raise `RuleError` for recoverable errors too."""
    diagnostics: list[Diagnostic] = []
    tree = parse_tree(content, display_path, diagnostics)
    if diagnostics:
        raise RuleError(*diagnostics)
    return tree


def commit_edits(
    source: RuleSource,
    editors: Iterable[FileEditor],
    verify: Callable[[RuleSource], None],
    generated_files: Mapping[Path, bytes] = frozendict(),
) -> None:
    """Write the files of `editors` and `generated_files`: all of them, or none.

    `verify` receives `source` with the edits applied in memory, and raises to cancel. The write is also cancelled if
    a file of `editors`, modified or not, has changed since it was read.
    """
    editors = list(editors)
    contents = {editor.path: editor.render_content() for editor in editors if editor.is_modified}
    contents.update(generated_files)
    if not contents:
        return
    verify(source.overlay_files(contents))
    for editor in editors:
        path = source.root / editor.path
        if not path.resolve().is_relative_to(source.root):
            raise InputError(f"{editor.display_path} links outside the rules directory")
        if (path.read_bytes() if path.exists() else None) != editor.original_content:
            raise InputError(f"cannot write {editor.display_path}: it changed during the run")
    replace_files({source.root / path: content for path, content in contents.items()})
