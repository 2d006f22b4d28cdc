"""Pair the calls that the two sides build from one workload."""

import shutil
import sys
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import zip_longest
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from ..core.errors import TileRulesError
from ..core.runtime.rules import Rules
from ..workloads.calls import WorkloadEntry, capture_input_error
from ..workloads.files import SpooledPath, format_file_name
from ..workloads.validity import ValidityTracker
from ..workloads.workload import Workload
lazy from ..workloads.knob_files import KnobBatch


class CallPair(NamedTuple):
    """A call as each side builds it. It is None on a side whose workload does not have it."""

    old: WorkloadEntry | None
    new: WorkloadEntry | None


def build_knob_call(
    rules: Rules, pack: str, platform: str | None, knobs: dict[str, Any], call_id: str
) -> WorkloadEntry:
    """Build a call with the knobs of `rules`. If they reject `knobs`, the entry holds the error message."""
    case, error_message = capture_input_error(partial(rules.case, pack, platform, **knobs))
    return WorkloadEntry(call_id, "sweep", 0, case, error_message, knobs=knobs)


def is_same_case(old: Any, new: Any) -> bool:
    """Return whether two built cases are one call. Platform fields come from `platforms.yaml`, and are ignored."""
    if old is new or not (isinstance(old, Mapping) and isinstance(new, Mapping)):
        return old is new
    platforms = [case.get("platform") for case in (old, new)]
    if all(isinstance(platform, str) for platform in platforms) and platforms[0] != platforms[1]:
        return False
    # `repr` distinguishes `0.0` from `-0.0`, and makes NaN equal to itself.
    return all(old.get(part) == new.get(part) for part in ("op", "inputs", "outputs")) and (
        _describe_attributes(old.get("attrs")) == _describe_attributes(new.get("attrs"))
    )


def _describe_attributes(attrs: object) -> object:
    return {name: repr(value) for name, value in attrs.items()} if isinstance(attrs, Mapping) else repr(attrs)


class WorkloadPair:
    """Reads one workload with each side's rules. It is an error only if neither side can read it."""

    def __init__(self, old: Workload | TileRulesError, new: Workload | TileRulesError) -> None:
        self._workloads = old, new
        self.errors: dict[str, TileRulesError] = {}

    def iter_parts(self, *, keep_batches: bool) -> Iterator[CallPair | KnobBatch]:
        """Yield calls paired by id. With `keep_batches`, both sides use the old side's batches of knob rows."""
        sides = zip(("old", "new"), self._workloads, strict=True)
        unmatched: list[defaultdict[object, deque[WorkloadEntry]]] = [defaultdict(deque), defaultdict(deque)]
        for parts in zip_longest(*(self._read_side(name, workload, keep_batches) for name, workload in sides)):
            for index, part in enumerate(parts):
                if isinstance(part, WorkloadEntry):
                    key = part.file, repr(part.id)
                    if key not in unmatched[1 - index]:
                        unmatched[index][key].append(part)
                        continue
                    partner = unmatched[1 - index][key].popleft()
                    if not unmatched[1 - index][key]:
                        del unmatched[1 - index][key]
                    yield CallPair(partner, part) if index else CallPair(part, partner)
                elif part is not None and index == 0:
                    yield part
        if len(self.errors) == len(self._workloads):
            raise self.errors["old"]
        ValidityTracker.require_valid_calls(
            *(
                workload.validity
                for name, workload in zip(("old", "new"), self._workloads, strict=True)
                if isinstance(workload, Workload) and name not in self.errors
            )
        )
        yield from _match_by_case(*([call for calls in side.values() for call in calls] for side in unmatched))

    def _read_side(
        self, name: str, workload: Workload | TileRulesError, keep_batches: bool
    ) -> Iterator[WorkloadEntry | KnobBatch]:
        if isinstance(workload, TileRulesError):
            self.errors[name] = workload
            return
        try:
            yield from workload.iter_parts() if keep_batches else workload.calls()
        except TileRulesError as error:
            self.errors[name] = error


def _match_by_case(old_calls: Iterable[WorkloadEntry], new_calls: Iterable[WorkloadEntry]) -> Iterator[CallPair]:
    """Pair the calls whose ids have no match. A call that was only renamed is the same call."""
    by_case: defaultdict[str, deque[WorkloadEntry]] = defaultdict(deque)
    for call in new_calls:
        by_case[repr(call.case)].append(call)
    for call in old_calls:
        partners = by_case[repr(call.case)]
        yield CallPair(call, partners.popleft() if partners else None)
    yield from (CallPair(None, call) for calls in by_case.values() for call in calls)


def is_reopenable(file: str) -> bool:
    """Return whether `file` is a regular file. Standard input and a shell's pipes can be read only once."""
    return file != "-" and Path(file).is_file() and not file.startswith(("/dev/", "/proc/"))


@contextmanager
def copy_pipes_to_files(files: Sequence[str]) -> Iterator[list[str]]:
    """Yield `files`, with standard input and each pipe replaced by a temporary copy that both sides can read."""
    with ExitStack() as stack:
        paths = list(files)
        for index, file in enumerate(files):
            if file == "-" or (Path(file).exists() and not Path(file).is_dir() and not is_reopenable(file)):
                path = Path(stack.enter_context(TemporaryDirectory(prefix="tilerules-")), "input")
                with path.open("wb") as copy:
                    source = sys.stdin.buffer if file == "-" else stack.enter_context(Path(file).open("rb"))
                    shutil.copyfileobj(source, copy)
                paths[index] = SpooledPath(path, format_file_name(file))
        yield paths
