"""The errors that user input can cause."""

from collections.abc import Iterator
from contextlib import contextmanager

from .diagnostics import Diagnostic
from .text import append_hint


class TileRulesError(Exception):
    """The base class of `InputError` and `RuleError`."""


class InputError(TileRulesError):
    """An argument, a call or an input file is invalid. `message` states the cause, and `hint` suggests a fix."""

    def __init__(self, message: str, *, hint: str = "") -> None:
        super().__init__(append_hint(message, hint))
        self.message = message
        self.hint = hint


class RuleError(TileRulesError):
    """A rule file has errors. `diagnostics` lists them, and is never empty."""

    def __init__(self, *diagnostics: Diagnostic) -> None:
        assert diagnostics, "a RuleError requires a diagnostic"
        super().__init__(*diagnostics)
        self.diagnostics = sorted(set(diagnostics))

    def __str__(self) -> str:
        return "\n".join(map(str, self.diagnostics))


class AlreadyReportedError(Exception):
    """Aborts a construct that depends on an invalid one, whose diagnostic has already been collected."""


class DiagnosticCollector(list[Diagnostic]):
    """Accumulates diagnostics, so that one `RuleError` reports all of them."""

    @contextmanager
    def catch_errors(self) -> Iterator[None]:
        """Collect the diagnostics of a `RuleError` that the block raises, and continue after the block."""
        try:
            yield
        except RuleError as error:
            self.extend(error.diagnostics)
        except AlreadyReportedError:
            assert self, "a construct was dropped without a diagnostic"

    def raise_errors(self) -> None:
        """Raise `RuleError` if any diagnostic has been collected."""
        if self:
            raise RuleError(*self)
