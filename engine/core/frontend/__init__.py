"""The front end: parse rule files into syntax records, and compile the records to the IR.

`lower` is private. Other packages use the names that are exported here.
"""

lazy from .lower.checks import resolve_tensor
lazy from .lower.pack import compile_pack
lazy from .lower.scope import parse_label
lazy from .lower.standalone import FormulaContext, FormulaSource, compile_formulas

__all__ = ["FormulaContext", "FormulaSource", "compile_formulas", "compile_pack", "parse_label", "resolve_tensor"]
