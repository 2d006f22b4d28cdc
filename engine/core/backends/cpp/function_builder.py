"""Builds one C++ function. It removes dead assignments and declares each variable in the narrowest scope."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager

from msgspec import Struct


class _Line(Struct):
    """A statement, or an assignment to `target`. `blocks` identifies the enclosing blocks, outermost first."""

    text: str
    blocks: tuple[int, ...]
    reads: set[str]
    target: str = ""
    may_fail: bool = False


class FunctionBuilder:
    """An expression emitter adds to `reads` and `failures`. The next emitted line consumes both."""

    def __init__(self) -> None:
        self.reads: set[str] = set()
        self.failures: list[str] = []
        self._lines: list[_Line] = []
        self._blocks: tuple[int, ...] = ()
        self._types: dict[str, str] = {}
        self._declarations: dict[str, str] = {}

    def declare_variable(self, name: str, declaration: str) -> str:
        """Add `declaration` at the top of the function if the variable `name` is used. Return `name`."""
        self._declarations[name] = declaration
        self.reads.add(name)
        return name

    def emit_line(self, text: str) -> None:
        """Append the statement `text`, which is never removed."""
        self._append_line(text, "")

    def emit_assignment(self, name: str, ctype: str, value: str) -> None:
        """Append `name = value`. It is removed if `name` is never read and `value` cannot fail."""
        self._types[name] = ctype
        self._append_line(value, name)

    def _append_line(self, text: str, target: str) -> None:
        self._lines.append(_Line(text, self._blocks, self.reads, target, bool(self.failures)))
        self.reads, self.failures = set(), []

    @contextmanager
    def emit_block(self, head: str, comment: str = "", end: str = "}") -> Iterator[None]:
        """Enclose the lines emitted inside the context in a block that starts with `head` and closes with `end`."""
        if head.startswith("else") and self._lines[-1].text == "}":
            self._lines.pop()
            head = f"}} {head}"
        self.emit_line(f"{head} {{  {comment}".strip())
        self._blocks += (len(self._lines),)
        yield
        self._blocks = self._blocks[:-1]
        self.emit_line(end)

    def render_text(self) -> str:
        """Return the function body, without dead assignments."""
        live_names = self._find_live_names()
        lines = [line for line in self._lines if not line.target or line.target in live_names or line.may_fail]
        assignments: defaultdict[str, list[_Line]] = defaultdict(list)
        for line in lines:
            assignments[line.target].append(line)
        local_names = {name for name in live_names if len(assignments[name]) == 1}
        for line in lines:
            for name in line.reads & local_names:
                if line.blocks[: len(assignments[name][0].blocks)] != assignments[name][0].blocks:
                    local_names.remove(name)
        output_lines = [declaration for name, declaration in self._declarations.items() if name in live_names]
        output_lines += [
            f"{ctype} {name}{{}};"
            for name, ctype in self._types.items()
            if name in live_names and name not in local_names
        ]
        for line in lines:
            if not line.target:
                text = line.text
            elif line.target not in live_names:
                text = f"(void)({line.text});"
            elif line.target in local_names:
                text = f"const {self._types[line.target]} {line.target} = {line.text};"
            else:
                text = f"{line.target} = {line.text};"
            output_lines.append("  " * len(line.blocks) + text)
        return "".join(f"  {line}".rstrip() + "\n" for line in output_lines)

    def _find_live_names(self) -> set[str]:
        dependencies: defaultdict[str, set[str]] = defaultdict(set)
        pending: list[str] = []
        for line in self._lines:
            if line.target and not line.may_fail:
                dependencies[line.target] |= line.reads
            else:
                pending += line.reads
        live_names: set[str] = set()
        while pending:
            if (name := pending.pop()) not in live_names:
                live_names.add(name)
                pending += dependencies[name]
        return live_names
