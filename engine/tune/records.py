"""The records of measured timings."""

from typing import Any

from msgspec import Struct, field


class RecordedPlan(Struct, frozen=True):
    """What a file records of the plan that ran. A field that is not recorded is None.

    `tiling_data` holds the bytes of the struct, possibly padded. `params` is the setting under which the plan ran, by
    canonical param name; an empty setting means the rules as written.
    """

    template: str | None = None
    tiling_key: int | None = None
    block_dim: int | None = None
    tiling_data: bytes | None = None
    params: frozendict[str, int] | None = None


class Timing(Struct):
    """One row of a file. Repeats are separate timings, or several entries of `durations_us`.

    `case` includes its platform, and equal calls share one `case` object. `count` is how often the workload makes the
    call.
    """

    case: dict[str, Any]
    knobs: dict[str, Any] | None
    call_id: str
    file: str
    line: int
    count: int
    plan: RecordedPlan
    durations_us: list[float]


class TimingSet(Struct):
    """The timings of one pack, from one or more files."""

    timings: list[Timing]
    failed_run_count: int = 0
    notes: list[str] = field(default_factory=list)
