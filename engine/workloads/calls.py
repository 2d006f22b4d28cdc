"""The results of all workload readers: calls and import warnings."""

from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any

from msgspec import Struct

from ..core.errors import InputError
from ..core.text import join_with_conjunction, truncate_text

_MAX_LISTED_OPERATORS = 4
_MAX_LISTED_KNOBS = 4


class WorkloadEntry(Struct, gc=False):
    """A case and its location, or the error message (`problem`) if the case could not be read.

    `name` is its name in a test list, and `knobs` are the knobs that built it. For a profile, `count` is the number of
    rows with this call, `time_us` their total time, `block_dim` the recorded block dim, and `assumed` the assumed
    attributes (None for other formats). Rows that repeat a call share one `case`, so do not modify it. `extra_cells`
    has the cells of a TTK row in `Workload.extra_columns`, by column name, and `delimiter` is the delimiter of its
    file.
    """

    id: str | int
    file: str
    line: int
    case: Any
    problem: str = ""
    name: str = ""
    count: int = 1
    time_us: float | None = None
    block_dim: int | None = None
    assumed: tuple[str, ...] | None = None
    knobs: dict[str, Any] | None = None
    extra_cells: dict[str, str] | None = None
    delimiter: str = ","

    def describe_call(self) -> tuple[str, str]:
        """Return the op of a well-formed call and a short description: its knobs if they are few, or its inputs."""
        if self.knobs is not None and len(self.knobs) <= _MAX_LISTED_KNOBS:
            return self.case["op"], " ".join(
                f"{name}={_format_compact_value(value)}" for name, value in self.knobs.items()
            )
        inputs = {name: tensor for name, tensor in (self.case.get("inputs") or {}).items() if tensor}
        descriptions = [
            f"{tensor['dtype']}[{_format_compact_value(tensor['shape'])}]" for tensor in list(inputs.values())[:1]
        ]
        descriptions += [
            f"{name}={_format_compact_value(tensor['value'])}" for name, tensor in inputs.items() if tensor.get("value")
        ]
        return self.case["op"], truncate_text(" ".join(descriptions), 60)


def _format_compact_value(value: object) -> str:
    if isinstance(value, list):
        return ",".join(map(str, value))
    return str(value).lower() if type(value) is bool else str(value)


class SkippedCallError(Exception):
    """The modelled code does not run for a call. The message is the `reason` for `ImportWarnings.skip_calls`."""


def capture_input_error[T](function: Callable[..., T], *arguments: object) -> tuple[T | None, str]:
    """Call `function`, and return its result and "", or None and its `InputError` message. `RuleError` propagates."""
    try:
        return function(*arguments), ""
    except InputError as error:
        return None, str(error)


class ImportWarnings:
    """Collects notes for the user, without duplicates. It is complete after all calls have been read."""

    def __init__(self) -> None:
        self.other_operators: dict[str, Counter[str]] = {}
        self.skipped: dict[str, Counter[str]] = {}
        self.other_time_us: dict[str, float] = {}
        self.assumed: dict[str, dict[str, set[str]]] = {}
        self._messages: dict[str, None] = {}

    def get_skipped_operators(self, file: str) -> Counter[str]:
        """Return the mutable counter of the calls in `file` whose operator is in no pack."""
        return self.other_operators.setdefault(file, Counter())

    def skip_calls(self, file: str, reason: str, call_count: int = 1) -> None:
        """Count calls in `file` of a known operator for which the modelled code does not run."""
        self.skipped.setdefault(file, Counter())[reason] += call_count

    def add_note(self, text: str) -> None:
        """Add the note `text`, unless it was already added."""
        self._messages[text] = None

    def __iter__(self) -> Iterator[str]:
        for file, operator_counts in self.other_operators.items():
            if total := operator_counts.total():
                labels = [
                    f"{truncate_text(op, 40) or 'unnamed'} {count:,}"
                    for op, count in operator_counts.most_common(_MAX_LISTED_OPERATORS)
                ]
                if len(operator_counts) > len(labels):
                    labels.append(f"{len(operator_counts) - len(labels):,} more")
                calls = "1 call of another operator" if total == 1 else f"{total:,} calls of other operators"
                yield f"{file}: skipped {calls} ({join_with_conjunction(labels, 'and')})"
        for file, reasons in self.skipped.items():
            for reason, call_count in reasons.items():
                calls = "1 call" if call_count == 1 else f"{call_count:,} calls"
                yield f"{file}: skipped {calls}: {reason}"
        for op, attrs in self.assumed.items():
            values = ", ".join(f"{name}={join_with_conjunction(sorted(values))}" for name, values in attrs.items())
            yield f"a profile records no attributes, so {op} is assumed to have {values}; use --assume {op}.NAME=VALUE"
        yield from self._messages
