"""The result of an evaluation."""

from typing import Any, Literal, NamedTuple

import msgspec

_encode_exactly = msgspec.msgpack.Encoder(order="deterministic").encode
_REJECTION_LABEL_PREFIX = "refused: "


class Outcome(NamedTuple):
    """The template of a plan, or the check that rejects a call. An invalid call has neither."""

    template: str | None = None
    check: str | None = None

    @property
    def is_plan(self) -> bool:
        """True if the call has a plan."""
        return self.template is not None

    def format_label(self, invalid_label: str = "not a call") -> str:
        """Return the template, `refused: CHECK` for a rejection, or `invalid_label` for an invalid call."""
        return self.template or (_REJECTION_LABEL_PREFIX + self.check if self.check else invalid_label)


def format_label_text(label: str) -> str:
    """Return an outcome `label` for a report, where `refused: CHECK` of JSON, CSV and Parquet is `rejected: CHECK`."""
    return label.replace(_REJECTION_LABEL_PREFIX, "rejected: ", count=1)


def is_identical(left: object, right: object) -> bool:
    """Return whether two values of a plan or a trace are equal, with `0.0` distinct from `-0.0`."""
    return left == right and (not isinstance(left, float | dict) or _encode_exactly(left) == _encode_exactly(right))


class Overrides(msgspec.Struct, frozen=True, gc=False):
    """The settings that differ from the rule files. A bugfix is listed only if it is disabled."""

    params: frozendict[str, int]
    bugfixes: frozendict[str, bool]
    pins: frozendict[str, bool | int | str]


class Provenance(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    """The rules that produced a result. The digest covers the pack's files, the platforms and the overrides."""

    pack: str
    version: str
    digest: str
    overrides: Overrides | None = None


class Result(msgspec.Struct, omit_defaults=True, gc=False):
    """A plan (`ok`), a rejection by a check (`rejected`), or a malformed case (`invalid`)."""

    id: str | int | None
    status: Literal["ok", "rejected", "invalid"]
    faults: list[str]
    template: str | None = None
    tiling_key: int | None = None
    block_dim: int | None = None
    workspace: int | None = None
    schedule_mode: int | None = None
    tiling_data: dict[str, int | float | list[int]] | None = None
    rules: Provenance | None = None
    check: str | None = None
    message: str | None = None
    platform: str | None = None
    measures: dict[str, int] | None = None
    recorded_block_dim: int | None = None

    def get_outcome(self) -> Outcome:
        """Return the template or the rejecting check."""
        return Outcome(self.template, self.check)

    def get_comparison_key(self) -> tuple[object, ...]:
        """Return a comparison key of the whole plan or the rejecting check. It distinguishes `0.0` from `-0.0`."""
        return (
            self.check,
            self.template,
            self.tiling_key,
            self.block_dim,
            self.workspace,
            self.schedule_mode,
            _encode_exactly(self.tiling_data),
        )

    def to_dict(self) -> dict[str, Any]:
        """Return the result as a JSON-compatible dict. Optional fields that are not set are omitted."""
        fields: dict[str, Any] = msgspec.to_builtins(self)
        return fields


def make_invalid_result(case_id: object, message: str) -> Result:
    """Return an `invalid` result with `message`. A `case_id` that is not a string or an integer becomes None."""
    return Result(case_id if type(case_id) in (str, int) else None, "invalid", [], message=message)  # type: ignore[arg-type]
