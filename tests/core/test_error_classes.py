"""The error classes and the diagnostic collector."""

import pickle

import pytest

from tests.support.paths import ROOT
from tilerules.core.diagnostics import Diagnostic, Span
from tilerules.core.errors import AlreadyReportedError, DiagnosticCollector, InputError, RuleError

FIRST, SECOND = (Diagnostic(Span("main.yaml", line), "type", "invalid") for line in (1, 2))


def test_input_error_keeps_message_and_hint_across_processes():
    error = pickle.loads(pickle.dumps(InputError("cause", hint="fix")))
    assert (str(error), error.message, error.hint) == ("cause; fix", "cause", "fix")


def test_collector_raises_all_diagnostics_in_source_order():
    diagnostics = DiagnosticCollector()
    diagnostics.raise_errors()
    for error in (RuleError(SECOND), AlreadyReportedError(), RuleError(FIRST)):
        with diagnostics.catch_errors():
            raise error
    with pytest.raises(RuleError) as raised:
        diagnostics.raise_errors()
    assert raised.value.diagnostics == [FIRST, SECOND]


def test_collector_asserts_that_a_dropped_construct_has_a_diagnostic():
    with pytest.raises(AssertionError, match="without a diagnostic"), DiagnosticCollector().catch_errors():
        raise AlreadyReportedError


def test_engine_never_raises_the_base_class():
    # Handlers of invalid input catch `InputError`, and would miss it.
    paths = (ROOT / "engine").rglob("*.py")
    assert [path for path in paths if "raise TileRulesError" in path.read_text("utf-8")] == []
