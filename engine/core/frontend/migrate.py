"""The formats of a pack, and the keys in which they differ.

A pack of format 1 is upgraded while its records are built: each record type reads the keys of that format. A name that
the user chose is a key of a plain mapping and not of a record, so it is never affected.
"""

from collections.abc import Mapping
from typing import Any

from ..diagnostics import Diagnostic
from ..errors import RuleError
from ..ir.pack import Pack
from ..ir.steps import Origin
from ..ir.traversal import collect_tables
from ..text import truncate_text
from .syntax import (
    BugfixFormulaSyntax,
    CheckSyntax,
    MeasureSyntax,
    PackFile,
    RowSyntax,
    SyntaxRecord,
    UnlessSyntax,
    WaiverSyntax,
)
from .yaml_tree import MappingNode, Node, ScalarNode

CURRENT_FORMAT = 2

# record type -> key in format 2 -> key in format 1
_FORMAT_1_KEYS = frozendict[type[SyntaxRecord], Mapping[str, str]](
    {
        PackFile: {"bugfixes": "mends", "vendor_revision": "models"},
        BugfixFormulaSyntax: {"bugfix": "mend", "fixed": "is"},
        MeasureSyntax: {"formula": "is"},
        RowSyntax: {"bugfix": "mend"},
        UnlessSyntax: {"bugfix": "mend"},
        CheckSyntax: {"bugfix": "mend"},
        WaiverSyntax: {"bugfix": "mend"},
    }
)


def detect_format(manifest: Node) -> int:
    """Return the format of the pack whose `pack.yaml` is `manifest`. Raise `RuleError` if it is too new."""
    if not isinstance(manifest, MappingNode):
        return CURRENT_FORMAT
    value = next((value for key, value in manifest.items() if key == "format"), None)
    if not (isinstance(value, ScalarNode) and value.isascii() and value.isdigit() and value[0] != "0"):
        # Validation reports the `format` key. This choice avoids further errors about the other keys.
        return 1 if any(key in manifest for key in _FORMAT_1_KEYS[PackFile].values()) else CURRENT_FORMAT
    if float(value) > CURRENT_FORMAT:
        message = f"format {truncate_text(value)} needs a newer tilerules: this version reads formats 1 and 2"
        raise RuleError(Diagnostic(value.span, "format", message, "upgrade tilerules"))
    return int(value)


def get_source_key(record: type[SyntaxRecord], key: str, pack_format: int) -> str:
    """Return the name that `key` of `record` has in a file of `pack_format`."""
    return _FORMAT_1_KEYS.get(record, {}).get(key, key) if pack_format == 1 else key


def find_renamed_rows(pack: Pack) -> dict[str, str]:
    """Map each `TABLE.ROW` name of `pack` that differs in format 1 to its current name."""
    tables = collect_tables(pack.steps).values()
    return {f"{table.name}.mended": f"{table.name}.fixed" for table in tables if table.origin is Origin.BUGFIX_SELECTOR}


def adapt_schema(schema: dict[str, Any], pack_format: int) -> None:
    """Modify `schema` to use the keys of `pack_format`, and add a hint for each key of the other format."""
    if manifest := schema["$defs"].get(PackFile.__name__):
        manifest["properties"]["format"] = {"enum": [str(pack_format)]}
    for record, old_keys in _FORMAT_1_KEYS.items():
        if (definition := schema["$defs"].get(record.__name__)) is None:
            continue
        definition["properties"] = {
            get_source_key(record, key, pack_format): value for key, value in definition["properties"].items()
        }
        definition["required"] = [get_source_key(record, key, pack_format) for key in definition["required"]]
        definition["keyHints"] = (
            {new: f"format 1 names it `{old}`; `tilerules migrate` converts a pack" for new, old in old_keys.items()}
            if pack_format == 1
            else {old: f"format 2 names it `{new}`" for new, old in old_keys.items()}
        )
