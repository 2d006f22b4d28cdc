"""The platform record and the limits of its fields."""

from typing import Annotated

from msgspec import Meta, Struct

from ..limits import INT64_MAX

_UINT32_MAX = 2**32 - 1
_Count = Annotated[int, Meta(ge=0, le=_UINT32_MAX)]
_Bytes = Annotated[int, Meta(ge=0, le=INT64_MAX)]
PLATFORM_FIELD_LIMITS = frozendict(
    {
        "arch": _UINT32_MAX,
        "aic_cores": _UINT32_MAX,
        "aiv_cores": _UINT32_MAX,
        "ub_bytes": INT64_MAX,
        "lib_workspace_bytes": INT64_MAX,
    }
)


class Platform(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True, gc=False):
    """The hardware properties that tiling code can read."""

    arch: _Count
    aic_cores: _Count
    aiv_cores: _Count
    ub_bytes: _Bytes
    lib_workspace_bytes: _Bytes
    family: str = ""
