"""Find the risks of a change: the consequences that a reviewer must examine."""

from collections.abc import Iterable, Iterator

from ..analysis.lint.findings import Finding
from ..authoring.check import check
from ..authoring.test import test
from ..core.errors import RuleError
from ..core.ir.pack import Pack, parse_version
from ..core.ir.steps import Check
from ..core.runtime.rules import Rules
from .model import EditAction, EditKind, Example, PackVerdict, Risk
from .sides import Side
from .statistics import is_newly_rejected


def find_rejection_risks(examples: Iterable[Example]) -> Iterator[Risk]:
    """Yield one risk for each check that rejects one of `examples` that had a plan."""
    rejected = [
        example for example in examples if is_newly_rejected(example.before.get_outcome(), example.after.get_outcome())
    ]
    for (pack, name), example in {
        (example.pack, example.after.check): example for example in reversed(rejected)
    }.items():
        rejection = example.rejection
        is_invariant = rejection is not None and isinstance(rejection.node, Check) and rejection.node.is_invariant
        if is_invariant:
            outcome = f"violates the invariant `{name}`"
        else:
            outcome = f"is rejected by `{name}`" if name else "is invalid"
        reason = rejection.format_reason() if rejection else example.after.message
        message = f"{example.call} had a plan, and now {outcome}: {reason}"
        yield Risk(pack, "invariant" if is_invariant else "refusal", message, example.commands[1])


def find_pack_risks(old: Side, new: Side, verdict: PackVerdict, *, is_edited: bool) -> Iterator[Risk]:
    """Yield the risks for the pack of `verdict`. Unless its files changed (`is_edited`), it needs no new version."""
    name = verdict.pack
    if not new.has_pack(name):
        return
    yield from _iter_new_findings(old, new, name)
    yield from _iter_new_failures(old, new, name)
    if not old.has_pack(name):
        return
    for edit in verdict.edits:
        if edit.kind == EditKind.STRUCT and edit.action != EditAction.ADDED:
            yield Risk(name, "struct", f"the struct `{edit.name}` is {edit.action}, so its kernels must be rebuilt")
    before, after = old.rules.get_pack(name), new.rules.get_pack(name)
    old_layouts, new_layouts = _collect_key_layouts(before), _collect_key_layouts(after)
    for key in (key for key in old_layouts if old_layouts[key] not in new_layouts.values()):
        yield Risk(
            name, "key", f"the layout of the key `{key}` has changed, so a key may now select a different kernel"
        )
    has_effective_edit = is_edited and any(edit.examples and edit.kind != EditKind.PLATFORM for edit in verdict.edits)
    if has_effective_edit and parse_version(after.version) <= parse_version(before.version):
        version_state = (
            f"is still {after.version}" if after.version == before.version else f"decreased to {after.version}"
        )
        yield Risk(
            name,
            "version",
            f"behaviour changes, but the pack's version {version_state}; increase it in {after.span.file}",
        )


def _iter_new_findings(old: Side, new: Side, pack: str) -> Iterator[Risk]:
    if not (findings := check(new.rules, [pack]).findings):
        return
    old_findings = set()
    if old.has_pack(pack) and not all(_is_new_violation(old, new, finding) for finding in findings):
        old_findings = {(finding.code, finding.subject) for finding in check(old.rules, [pack]).findings}
    for finding in findings:
        if (finding.code, finding.subject) not in old_findings:
            yield Risk(
                pack,
                "invariant" if finding.code == "broken-invariant" else "finding",
                f"{finding.get_span()}: {finding.message} [{finding.code}]",
                finding.command,
            )


def _is_new_violation(old: Side, new: Side, finding: Finding) -> bool:
    """Return whether the call of `finding` had a plan and now violates an invariant, which makes the finding new."""
    if finding.code != "broken-invariant" or finding.case is None:
        return False
    return old.rules.evaluate(finding.case).status == "ok" and new.rules.evaluate(finding.case).status == "rejected"


def _iter_new_failures(old: Side, new: Side, pack: str) -> Iterator[Risk]:
    failing = _collect_example_failures(new.rules, pack)
    old_failures = _collect_example_failures(old.rules, pack) if failing and old.has_pack(pack) else {}
    yield from (Risk(pack, "example", failure) for name, failure in failing.items() if name not in old_failures)


def _collect_example_failures(rules: Rules, pack: str) -> dict[object, str]:
    try:
        (suite,) = test(rules.variant(engine="python"), [pack]).suites
    except RuleError as error:
        return {
            diagnostic.message: f"{diagnostic.span}: an example is invalid for the new rules: {diagnostic.message}"
            for diagnostic in error.diagnostics
        }
    return {
        failure.id: f"{failure.file}:{failure.line}: the example `{failure.id}` now fails: {failure.messages[0]}"
        for failure in suite.failures
    }


def _collect_key_layouts(pack: Pack) -> dict[str, object]:
    """Return the layout of each tiling key of `pack`, without field names: only the encoding must be stable."""
    return {
        key.name: (
            key.base,
            [(field.weight, field.values_by_code) for field in key.fields],
            {row.then[0].formula.expr for row in key.table.rows} if key.table else None,
        )
        for key in pack.keys
    }
