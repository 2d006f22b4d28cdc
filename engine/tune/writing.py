"""Write a fit into the rule files, unless its gain is within the noise or `check` has a new finding."""

from collections import Counter
from collections.abc import Sequence

from ..analysis.examples import get_examples_path, read_examples
from ..analysis.lint.findings import Finding
from ..authoring.check import check
from ..authoring.test import test
from ..compare.writing import write_params
from ..core.errors import RuleError
from ..core.frontend.edit import FileEditor, commit_edits
from ..core.ir.traversal import collect_tables
from ..core.runtime.rules import Rules
from .model import Fit, FittedParam, PhaseCallback, WriteResult
from .table_editor import load_edited_rules


def write_fit(
    rules: Rules, pack_name: str, fit: Fit, table_edit: FileEditor | None, progress: PhaseCallback
) -> WriteResult:
    """Write `table_edit`, or else the params of `fit`, and return what was written or why nothing was."""
    if not (fit.cross_validated.is_significant and fit.in_sample.changed_call_count):
        return WriteResult("within_noise")
    changed_params = [param for param in fit.params if param.new_value != param.old_value]
    editors = [table_edit] if table_edit else _build_param_edits(rules, pack_name, changed_params)
    edited_rules = load_edited_rules(rules, editors)
    progress("checking the new rules", 0, 2)
    findings = check(edited_rules, [pack_name]).findings
    if findings:
        progress("checking the new rules", 1, 2)
        if new_findings := _subtract_findings(findings, check(rules, [pack_name]).findings):
            return WriteResult("new_findings", new_findings=[f"{f.code}: {f.message}" for f in new_findings])
    old_failures = _find_failing_examples(rules, pack_name)
    failures = [
        text for key, text in _find_failing_examples(edited_rules, pack_name).items() if key not in old_failures
    ]
    if table_edit:
        commit_edits(rules.source, editors, lambda source: None)
    else:
        write_params(rules, {f"{pack_name}.{param.name}": param.new_value for param in changed_params})
    return WriteResult("written", [editor.display_path for editor in editors], failing_examples=failures)


def _build_param_edits(rules: Rules, pack_name: str, params: Sequence[FittedParam]) -> list[FileEditor]:
    source, pack = rules.source, rules.get_pack(pack_name)
    paths = {source.format_path(path): path for path in source.read_pack(pack_name).files}
    editors: dict[str, FileEditor] = {}
    for param in params:
        span = pack.params[param.name].span
        editor = editors.setdefault(span.file, FileEditor(source, paths[span.file]))
        editor.replace_scalar_value(span, str(param.new_value))
    return list(editors.values())


def _subtract_findings(findings: Sequence[Finding], old_findings: Sequence[Finding]) -> list[Finding]:
    """Return those of `findings` that are not in `old_findings`. Lines and witnesses may differ."""
    old_counts = Counter((finding.code, finding.subject) for finding in old_findings)
    new_findings = []
    for finding in findings:
        old_counts[finding.code, finding.subject] -= 1
        if old_counts[finding.code, finding.subject] < 0:
            new_findings.append(finding)
    return new_findings


def _find_failing_examples(rules: Rules, pack_name: str) -> dict[str, str]:
    """Return a description of each failing example of the pack, by id."""
    tables = collect_tables(rules.get_pack(pack_name).steps)
    row_names = [f"{name}.{row.id}" for name, table in tables.items() for row in table.rows]
    failures = {}
    try:
        examples = read_examples(rules, pack_name)
        # `test` runs nothing if an example names an unknown row, so such names are replaced in memory.
        editors = [FileEditor(rules.source, get_examples_path(rules, pack_name))] if examples else []
        for example in examples:
            for row in example.rows:
                if row not in row_names:
                    failures[str(example.id)] = f"{example.id}: the row `{row}` no longer exists"
                    editors[0].replace_node(row.span, row_names[0])
        report = test(load_edited_rules(rules, editors).variant(engine="python"), [pack_name])
    except RuleError as error:
        return failures | {diagnostic.message: diagnostic.message for diagnostic in error.diagnostics}
    return {str(f.id): f"{f.id}: {f.messages[0]}" for suite in report.suites for f in suite.failures} | failures
