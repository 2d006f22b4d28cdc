"""Finds the workload files in which every call is invalid."""

from collections.abc import Iterator, Mapping

from ..core.errors import InputError
from ..core.runtime.rules import Rules
from ..core.text import append_hint
from .calls import WorkloadEntry, capture_input_error
lazy from .knob_files import KnobBatch

_MODEL_CONFIG_HINT = "for a model's config.json, write its dimensions as a workload definition (see docs/workloads.md)"


class ValidityTracker:
    """`errors` maps each file that has only invalid calls to a message. It is complete after the last call."""

    def __init__(self, rules: Rules, platform: str | None) -> None:
        self._rules, self._platform = rules, platform
        self.errors: dict[str, str] = {}

    def track_file(self, file: str, parts: Iterator[WorkloadEntry | KnobBatch]) -> Iterator[WorkloadEntry | KnobBatch]:
        """Yield `parts` unchanged. Their calls are validated only up to the first valid one."""
        for part in parts:
            has_valid_call = any(self._validate_call(file, call) for call in _iter_candidates(part))
            yield part
            if has_valid_call:
                self.errors.pop(file, None)
                break
        yield from parts

    def require_valid_calls(self, *others: ValidityTracker) -> None:
        """Raise `InputError` for the files that have no valid call in this tracker or in any of `others`."""
        if messages := [text for file, text in self.errors.items() if all(file in other.errors for other in others)]:
            raise InputError("\n".join(messages))

    def _validate_call(self, file: str, call: WorkloadEntry) -> bool:
        error = call.problem or capture_input_error(self._rules.convert_case, call.case, self._platform)[1]
        if error and file not in self.errors:
            hint = _MODEL_CONFIG_HINT if isinstance(call.case, Mapping) and "op" not in call.case else ""
            self.errors[file] = append_hint(f"{file} has no valid call; line {call.line}: {error}", hint)
        return not error


def _iter_candidates(part: WorkloadEntry | KnobBatch) -> Iterator[WorkloadEntry]:
    """Yield the first call of `part`, then those of its rows that parsed. Building a whole batch of cases is slow."""
    if isinstance(part, WorkloadEntry):
        yield part
    else:
        yield from part.iter_calls([0])
        yield from part.iter_calls(part.rows["problem"].is_null().arg_true())
