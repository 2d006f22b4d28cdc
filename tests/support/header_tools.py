"""Exports packs and provides `tools/header_program.py` to the tests of exported C++."""

import runpy

from tests.support.paths import ROOT

_TOOL = runpy.run_path(str(ROOT / "tools" / "header_program.py"))
HeaderProgram, STRICT, SANITIZED = (_TOOL[name] for name in ("HeaderProgram", "STRICT", "SANITIZED"))


def export_pack(rules, pack, output_directory, *, runtime_params=False):
    """Write the exported files of `pack` to `output_directory`."""
    output_directory.mkdir(parents=True, exist_ok=True)
    for name, text in rules.export(pack, runtime_params=runtime_params).items():
        (output_directory / name).write_bytes(text.encode())
