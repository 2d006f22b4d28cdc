"""The names of arguments in error hints. The core uses those of the Python API unless its caller sets others."""

from contextvars import ContextVar
from typing import NamedTuple


class ArgumentNames(NamedTuple):
    """The text that names each argument in a hint."""

    rules_directory: str
    bundled: str
    platform: str
    params: str


_PYTHON_NAMES = ArgumentNames(
    rules_directory="`path=`", bundled="`bundled=True`", platform="`platform=`", params="`params=`"
)
ARGUMENT_NAMES = ContextVar("ARGUMENT_NAMES", default=_PYTHON_NAMES)
