"""Load the platforms that a case can name."""

from pathlib import Path
lazy from difflib import get_close_matches

from ..errors import DiagnosticCollector, InputError
from ..ir.platform import PLATFORM_FIELD_LIMITS, Platform
from ..text import truncate_text
from .discovery import PACK_FILE, PLATFORMS_FILE
from .scalars import parse_integer
from .source import RuleSource
from .syntax import PlatformsFile

_PLATFORMS_PATH = Path(PLATFORMS_FILE)
_SERIES_PREFIX_LENGTH = len("910b")


class Platforms(dict[str, Platform]):
    """Platforms by name. A lookup ignores letter case and an omitted `Ascend` prefix."""

    def __init__(self, directory: RuleSource) -> None:
        source = find_platforms_source(directory)
        diagnostics = DiagnosticCollector()
        for name, syntax in source.read_record(_PLATFORMS_PATH, PlatformsFile).platforms.items():
            values = []
            for field, limit in PLATFORM_FIELD_LIMITS.items():
                with diagnostics.catch_errors():
                    values.append(parse_integer(getattr(syntax, field), 0, limit))
            if not diagnostics:
                self[str(name)] = Platform(*values)  # type: ignore[arg-type]
        diagnostics.raise_errors()
        self._by_normalized_name = {_normalize_name(name): name for name in self}

    def resolve_name(self, name: str) -> str:
        """Return the canonical name of the platform `name`, or raise `InputError`."""
        if name in self:
            return name
        if _normalize_name(name) not in self._by_normalized_name:
            raise InputError(
                f"unknown platform `{truncate_text(name)}`", hint=self._suggest_platform(_normalize_name(name))
            )
        return self._by_normalized_name[_normalize_name(name)]

    def _suggest_platform(self, normalized_name: str) -> str:
        """Return a hint that suggests a platform of the same series. A similar name can be a very different SoC."""
        prefix = normalized_name[:_SERIES_PREFIX_LENGTH]
        series = [key for key in self._by_normalized_name if key[:_SERIES_PREFIX_LENGTH] == prefix]
        hint = "`tilerules show --platforms` lists them all"
        if matches := get_close_matches(normalized_name[:80], series, n=1, cutoff=0):
            return f"did you mean `{self._by_normalized_name[matches[0]]}`? {hint}"
        return hint

    def __missing__(self, name: str) -> Platform:
        return self[self.resolve_name(name)]


def find_platforms_source(directory: RuleSource) -> RuleSource:
    """Return the directory whose `platforms.yaml` applies.

    The search order is `directory`, then its parent if `directory` is a pack, then the bundled rules directory.
    """
    if directory.has_file(_PLATFORMS_PATH):
        return directory
    is_pack_directory = directory.files.directory and directory.files.has_path(Path(PACK_FILE))
    if is_pack_directory and directory.has_file(".." / _PLATFORMS_PATH):
        return directory.open_parent()
    return RuleSource(None)


def _normalize_name(name: str) -> str:
    return name.strip().lower().removeprefix("ascend")
