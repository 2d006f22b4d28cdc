"""The fields of a plan, in the order of results, columns and the native ABI."""

from .expressions import Var
from .types import EnumType

PLAN_INTEGER_CTYPES = frozendict(tiling_key="uint64", block_dim="uint32", workspace="uint64", schedule_mode="uint32")
PLAN_SCALAR_FIELDS = ("template", *PLAN_INTEGER_CTYPES)
PLAN_FIELDS = (*PLAN_SCALAR_FIELDS, "tiling_data")


def build_plan_variables(template: EnumType) -> list[Var]:
    """Return the variables that every path through a pack must assign. `template` is the pack's template enum."""
    return [Var(template, "template"), *(Var("integer", name) for name in PLAN_INTEGER_CTYPES)]
