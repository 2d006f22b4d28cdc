"""Ascend NPU tiling heuristics as versioned YAML decision tables."""

# The first import of a subpackage binds its name here, which would replace the function `tune` if it came later.
from . import tune as _tune_package  # noqa: F401

# Lazy imports let a command start quickly, and be interrupted from its start.
lazy from .authoring.check import check
lazy from .authoring.init import init
lazy from .authoring.migrate import migrate
lazy from .authoring.test import test
lazy from .compare.comparison import diff, whatif
lazy from .core.diagnostics import Diagnostic
lazy from .core.errors import InputError, RuleError, TileRulesError
lazy from .core.ir.result import Result
lazy from .core.runtime.configured_pack import Engine
lazy from .core.runtime.explanation import Explanation
lazy from .core.runtime.rules import Rules, load
lazy from .tune.experiment import experiment
lazy from .tune.tuner import tune
lazy from .workloads.run import run

__all__ = [
    "Diagnostic",
    "Engine",
    "Explanation",
    "InputError",
    "Result",
    "RuleError",
    "Rules",
    "TileRulesError",
    "check",
    "diff",
    "experiment",
    "init",
    "load",
    "migrate",
    "run",
    "test",
    "tune",
    "whatif",
]
