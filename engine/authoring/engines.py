"""Runs one call on every available engine."""

from collections.abc import Mapping
from typing import Any, NamedTuple, get_args

from ..analysis.examples import RunnableExample
from ..analysis.expectations import format_field_value, iter_differences
from ..core.backends.python import rete
from ..core.errors import InputError, TileRulesError
from ..core.ir.result import Result
from ..core.runtime.configured_pack import Engine
from ..core.runtime.rules import Case, Rules


class EngineResult(NamedTuple):
    """The result of the first of `engines`, and how the others differ. `selected_rows` maps tables to row ids."""

    result: Result
    selected_rows: dict[str, str]
    engines: list[Engine]
    disagreements: list[str]


class EngineRunner:
    """A runner for all available engines, or for the one that `rules` specifies. `notes` explains skipped engines."""

    def __init__(self, rules: Rules) -> None:
        self.notes: dict[str, None] = {}
        self._rules = rules
        self._variants: dict[object, Rules] = {}
        self._available_engines: dict[str, list[Engine]] = {}

    def run_case(self, case: Case, platform: str | None) -> EngineResult:
        """Evaluate `case` on `platform` with each available engine, and compare the results."""
        vendor = self._rules.vendor
        try:
            engines = self.find_available_engines(self._rules.convert_case(case, platform)[0].pack.name)
        except TileRulesError:
            # A malformed case reaches no engine. Any other error is raised again.
            if (result := self._rules.evaluate(case, platform)).status != "invalid":
                raise
            return EngineResult(result, {}, [], [])
        results = {engine: self._get_variant(engine, {}, vendor).evaluate(case, platform) for engine in engines}
        return EngineResult(
            results[engines[0]],
            {},
            engines,
            _describe_disagreements({engine: result.to_dict() for engine, result in results.items()}),
        )

    def run_example(self, pack: str, example: RunnableExample) -> EngineResult:
        """Evaluate `example` of `pack` with each available engine, and compare the results and the selected rows."""
        engines = self.find_available_engines(pack)
        results, selected_rows = {}, {}
        for engine in engines:
            rules = self._get_variant(engine, example.params, example.vendor)
            results[engine] = rules.evaluate(example.case, example.platform)
            # Native code records no trace, so its rows would repeat those of the python engine.
            if engine != "native" or len(engines) == 1:
                decisions = rules.explain(example.case, example.platform).decisions()
                selected_rows[engine] = {decision.table: decision.winner for decision in decisions if decision.winner}
        disagreements = _describe_disagreements({engine: result.to_dict() for engine, result in results.items()})
        return EngineResult(
            results[engines[0]],
            selected_rows[engines[0]],
            engines,
            disagreements + _describe_disagreements(selected_rows),
        )

    def find_available_engines(self, pack: str) -> list[Engine]:
        """Return the engines that can run `pack`. Raise `InputError` if a requested engine cannot."""
        if pack not in self._available_engines:
            requested_engine = self._rules.engine
            self._available_engines[pack] = [
                engine
                for engine in ([requested_engine] if requested_engine else get_args(Engine))
                if self._can_run(engine, pack)
            ]
        return self._available_engines[pack]

    def _can_run(self, engine: Engine, pack: str) -> bool:
        cause = rete.find_import_error() if engine == "rete" else None
        if (
            engine == "native"
            and not self._get_variant(engine, {}, self._rules.vendor).get_configured_pack(pack).library
        ):
            cause = "its code could not be built"
        if cause is None:
            return True
        if self._rules.engine:
            raise InputError(f"the {engine} engine cannot run: {cause}")
        self.notes[f"the {engine} engine did not run: {cause}"] = None
        return False

    def _get_variant(self, engine: Engine, params: Mapping[str, object], vendor: bool) -> Rules:
        key = (engine, vendor, *params.items())
        if key not in self._variants:
            self._variants[key] = self._rules.variant(params=params, vendor=vendor, engine=engine)
        return self._variants[key]


def _describe_disagreements(outputs: Mapping[Engine, dict[str, Any]]) -> list[str]:
    (first_engine, first_output), *other_outputs = outputs.items()
    return [
        f"the engines disagree: `{'.'.join(path)}` is {format_field_value(first_value)} on {first_engine}, "
        f"and {format_field_value(other_value)} on {engine}"
        for engine, output in other_outputs
        for path, first_value, other_value in iter_differences(dict.fromkeys(output) | first_output, output)
    ]
