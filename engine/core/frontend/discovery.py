"""Find the user's rules directory, from the working directory upward."""

import os
from pathlib import Path

PACK_FILE = "pack.yaml"
PLATFORMS_FILE = "platforms.yaml"
DEFAULT_DIRECTORY_NAME = "rules"


def find_rules_directory() -> Path | None:
    """Return the nearest rules directory or standalone pack, relative to the working directory, or None."""
    try:
        working_directory = Path.cwd()
    except FileNotFoundError:
        return None
    for directory in (working_directory, *working_directory.parents):
        is_standalone_pack = (directory / PACK_FILE).is_file() and not _is_rules_directory(directory.parent)
        if is_standalone_pack or _is_rules_directory(directory):
            return Path(os.path.relpath(directory))
        if contains_packs(directory / DEFAULT_DIRECTORY_NAME):
            return Path(os.path.relpath(directory / DEFAULT_DIRECTORY_NAME))
    return None


def contains_packs(directory: Path) -> bool:
    """Return whether `directory` is a pack or the parent of one."""
    return (directory / PACK_FILE).exists() or any(directory.glob(f"*/{PACK_FILE}"))


def _is_rules_directory(directory: Path) -> bool:
    # A pack alone is not a marker: one that is unpacked in a home directory must not apply to every command below it.
    has_marker = directory.name == DEFAULT_DIRECTORY_NAME or (directory / PLATFORMS_FILE).is_file()
    return has_marker and contains_packs(directory)
