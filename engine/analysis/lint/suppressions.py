"""Applies the `accept` entries of a pack to its findings."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from msgspec.structs import replace

from ...core.diagnostics import Span
from ...core.frontend.source import PackSource
from ...core.frontend.syntax import (
    SuppressibleSyntax,
)
from ...core.frontend.yaml_tree import ScalarNode
from ...core.text import append_hint, suggest_name
from .findings import SUPPRESSIBLE_CODES, CheckResult, Finding, make_finding
from .syntax_nodes import iter_syntax_nodes


class Suppression(NamedTuple):
    """An `accept` entry. It suppresses the findings with `code` at any of `spans`."""

    code: ScalarNode
    reason: str
    spans: frozenset[Span]

    def covers_finding(self, finding: Finding) -> bool:
        """Return whether this entry suppresses `finding`. An entry without a reason suppresses nothing."""
        return self.code == finding.code and bool(self.reason) and finding.get_span() in self.spans


def collect_suppressions(source: PackSource) -> list[Suppression]:
    """Return the `accept` entries of `source`. Those of rows and steps precede those of their enclosing groups."""
    suppressions = []
    for stage in source.stages.values():
        param_keys = {id(param): key for key, param in stage.params.items()}
        for record in iter_syntax_nodes(stage):
            if isinstance(record, SuppressibleSyntax) and record.accept:
                nodes = [param_keys.get(id(record)), *iter_syntax_nodes(record)]
                spans = frozenset(node.span for node in nodes if isinstance(node, ScalarNode) and hasattr(node, "span"))
                suppressions += [
                    Suppression(code, " ".join(reason.split()), spans) for code, reason in record.accept.items()
                ]
    return list(dict.fromkeys(suppressions))


def apply_suppressions(
    pack_name: str, source: PackSource, findings: list[Finding], *, has_overrides: bool
) -> CheckResult:
    """Return `findings` split into errors, accepted and undecided ones, plus the `idle-accept` findings of `source`."""
    result = CheckResult()
    suppressions = collect_suppressions(source)
    unmatched = dict.fromkeys(suppressions)
    for finding in sorted(findings, key=Finding.get_span):
        suppression = next((entry for entry in suppressions if entry.covers_finding(finding)), None)
        if suppression:
            unmatched.pop(suppression, None)
        if finding.evidence == "undecided":
            result.undecided.append(finding)
        elif suppression:
            result.accepted.append(replace(finding, reason=suppression.reason))
        else:
            result.findings.append(finding)
    result.findings += _find_unused_suppressions(pack_name, unmatched, has_overrides=has_overrides)
    result.findings.sort(key=Finding.get_span)
    return result


def _find_unused_suppressions(
    pack_name: str, unmatched: Iterable[Suppression], *, has_overrides: bool
) -> Iterator[Finding]:
    for code, reason, _ in unmatched:
        if code not in SUPPRESSIBLE_CODES:
            hint = suggest_name(code, SUPPRESSIBLE_CODES)
            message = append_hint(f"`accept` does not support the finding code `{code}`", hint)
        elif not reason:
            message = f"the `accept` entry for `{code}` needs a reason"
        elif has_overrides:
            # An override can remove a finding that the pack has with its default settings.
            continue
        else:
            message = append_hint(f"the `accept` entry for `{code}` matches no finding", "remove the entry")
        yield make_finding(pack_name, "idle-accept", "proved", code.span, str(code), message)
