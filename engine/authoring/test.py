"""Tests rules against their packs' examples, and against case files."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from math import isinf
from pathlib import Path
from typing import Any

from ..analysis.examples import RunnableExample, get_examples_path, prepare_examples, read_examples
from ..analysis.expectations import find_case_failures, find_result_failures, format_field_value, iter_differences
from ..analysis.lint.obligations import ProofObligation
from ..core.errors import DiagnosticCollector, InputError
from ..core.frontend.files import iter_descendants
from ..core.runtime.rules import Rules, RulesOrPath, coerce_rules
from ..workloads.workload import Workload
from .coverage import generate_examples, partition_rows
from .engines import EngineResult, EngineRunner
from .examples_editor import ExamplesEditor, KeyPath
from .test_results import ExampleEdit, Failure, RowLocation, Suite, TestReport

# A pack directory may also hold these, which `PackSource.files` does not list.
_OTHER_FILES = ("examples.yaml", "platforms.yaml")


def test(
    rules: RulesOrPath,
    targets: Iterable[str | os.PathLike[str]] = (),
    *,
    platform: str | None = None,
    fail_under: float = 0,
    update: bool = False,
    generate: bool = False,
) -> TestReport:
    """Run the packs' examples and the case files in `targets`, or all examples, on each available engine.

    If `rules` specifies an engine, only that one runs. `platform` and vendor mode apply to case files; an example
    specifies both itself. `fail_under` is the percentage of each pack's rows that examples must select. `update`
    rewrites the expected values that changed, and `generate` adds examples for uncovered rows; the report then
    describes the edited files. Errors in the examples raise one `RuleError`.
    """
    rules = coerce_rules(rules)
    packs, files = _partition_targets(rules, [targets] if isinstance(targets, str | os.PathLike) else targets)
    if update or generate:
        _require_editable_examples(rules, files)
    if fail_under and not packs:
        raise InputError("--fail-under applies only to a pack's examples", hint="name a pack too")
    examples = _prepare_all_examples(rules, packs)
    engines, report = EngineRunner(rules), TestReport()
    for pack in packs:
        tester = _PackTester(rules, pack, engines, examples[pack], report)
        if update:
            tester.update_examples()
        if generate:
            tester.add_missing_examples()
        report.suites.append(tester.build_suite())
        report.notes += (
            f"{file} is not in the pack's `stages`, so it never runs" for file in _iter_unlisted_files(rules, pack)
        )
    report.suites += [_run_case_file(Workload(rules, file, platform=platform), engines) for file in files]
    if packs and rules.vendor:
        report.notes.append("--vendor applies only to case files; each example specifies its mode")
    report.notes += engines.notes
    report.below = [suite.name for suite in report.suites if suite.compute_coverage() < fail_under]
    report.passed = not report.below and not any(suite.failures for suite in report.suites)
    return report


# Without this, pytest collects the function in any module that imports it.
test.__test__ = False  # type: ignore[attr-defined]


def _partition_targets(rules: Rules, targets: Iterable[str | os.PathLike[str]]) -> tuple[list[str], list[str]]:
    """Split `targets` into pack names and case files. No targets means all packs."""
    packs, files = [], []
    for target in dict.fromkeys(os.fspath(target) for target in targets):
        path = Path(target)
        try:
            packs.append(rules.resolve_pack_name(target))
        except InputError:
            if path.is_dir() or (path.name == "examples.yaml" and path.with_name("pack.yaml").exists()):
                directory = path if path.is_dir() else path.parent
                raise InputError(
                    f"{target} is not a case file", hint=f"to test rules, specify `--rules {directory}`"
                ) from None
            if not (path.exists() or target == "-" or re.search(r"[./\\]", target)):
                raise
            files.append(target)
    return list(dict.fromkeys(packs if packs or files else (pack.name for pack in rules.load_packs()))), files


def _require_editable_examples(rules: Rules, files: list[str]) -> None:
    if files:
        raise InputError(f"--update and --generate edit a pack's examples, and never a case file like {files[0]}")
    if rules.params or rules.pins:
        raise InputError("--update and --generate record the results of the unmodified rules, so they take no --set")
    rules.source.require_writable("--update or --generate")


def _prepare_all_examples(rules: Rules, packs: list[str]) -> dict[str, list[RunnableExample]]:
    examples = {}
    collector = DiagnosticCollector()
    for pack in packs:
        with collector.catch_errors():
            examples[pack] = prepare_examples(rules, pack)
    collector.raise_errors()
    return examples


def _iter_unlisted_files(rules: Rules, pack: str) -> Iterator[str]:
    """Yield the YAML files of `pack` that are never read, such as a stage that is missing from `stages`."""
    source, directory = rules.source, rules.source.pack_directories[pack]
    used_paths = {*source.read_pack(pack).files, *(directory / name for name in _OTHER_FILES)}
    for path in sorted(iter_descendants(source.files, directory)):
        if path.suffix == ".yaml" and path not in used_paths and not path.is_relative_to(directory / "workloads"):
            yield source.format_path(path)


class _PackTester:
    """The examples of one pack with their results. Notes and edits are added to `report`."""

    def __init__(
        self, rules: Rules, pack: str, engines: EngineRunner, examples: list[RunnableExample], report: TestReport
    ) -> None:
        self._rules, self._pack, self._engines, self._report = rules, pack, engines, report
        self._rows, self._accepted = partition_rows(rules, pack)
        self._run_examples(examples)

    def build_suite(self) -> Suite:
        """Return the failures and the row coverage of the examples."""
        failures = [
            Failure(str(example.source.id), example.source.id.span.file, example.source.id.span.line, messages)
            for example, engine_result in self._runs
            if (messages := [*_iter_example_failures(example, engine_result), *engine_result.disagreements])
        ]
        if not self._runs:
            self._report.notes.append(f"`{self._pack}` has no examples; --generate writes some")
        return Suite(
            name=self._pack,
            engines=list(self._engines.find_available_engines(self._pack)) if self._runs else [],
            passed=len(self._runs) - len(failures),
            failures=failures,
            rows=len(self._rows),
            uncovered=_locate_rows(self._find_uncovered_rows()),
            accepted=_locate_rows(self._accepted),
        )

    def update_examples(self) -> None:
        """Rewrite the expected values and rows that differ from the results."""
        editor, edits = self._open_editor(), []
        for index, (example, engine_result) in enumerate(self._runs):
            name, changes = str(example.source.id), _collect_changes(example, engine_result)
            new_values = {key_path: new for key_path, (_, new) in changes.items()}
            if not changes:
                continue
            if skip_reason := _find_skip_reason(engine_result, new_values.values()):
                self._report.notes.append(f"`{name}` is not updated: {skip_reason}")
            elif not editor.update_example(index, new_values):
                self._report.notes.append(f"`{name}` is not updated: the value has an anchor, a comment or a mapping")
            else:
                for key_path, (old, new) in changes.items():
                    label = "the row" if key_path[0] == "rows" else f"`{'.'.join(map(str, key_path[1:]))}`"
                    edits.append((name, f"{label} was {format_field_value(old)}, and is now {format_field_value(new)}"))
        self._save_edits(editor, edits)

    def add_missing_examples(self) -> None:
        """Append generated examples for the uncovered rows."""
        editor = self._open_editor()
        if examples := list(generate_examples(self._rules, self._pack, self._find_uncovered_rows())):
            editor.append_examples(examples)
            self._save_edits(editor, [(new["id"], f"added for {', '.join(new['rows'])}") for new in examples])
        if self._find_uncovered_rows():
            self._report.notes.append(
                f"no call was found for some rows of `{self._pack}`; `tilerules check` reports whether they are dead"
            )

    def _run_examples(self, examples: list[RunnableExample]) -> None:
        self._runs = [(example, self._engines.run_example(self._pack, example)) for example in examples]

    def _find_uncovered_rows(self) -> list[ProofObligation]:
        selected_rows = {
            f"{table}.{row}" for _, engine_result in self._runs for table, row in engine_result.selected_rows.items()
        }
        return [row for row in self._rows if row.subject not in selected_rows]

    def _open_editor(self) -> ExamplesEditor:
        editor = ExamplesEditor(self._rules.source, get_examples_path(self._rules, self._pack))
        if read_examples(self._rules, self._pack) != [example.source for example, _ in self._runs]:
            raise InputError(f"the examples of `{self._pack}` changed during the run, so they were not edited")
        return editor

    def _save_edits(self, editor: ExamplesEditor, edits: list[tuple[str, str]]) -> None:
        if edits:
            editor.save_file()
            self._run_examples(prepare_examples(self._rules, self._pack))
            spans = {str(example.source.id): example.source.id.span for example, _ in self._runs}
            self._report.edits += [
                ExampleEdit(name, spans[name].file, spans[name].line, message) for name, message in edits
            ]


def _locate_rows(rows: list[ProofObligation]) -> list[RowLocation]:
    return [RowLocation(row.subject, row.span.file, row.span.line) for row in rows]


def _iter_row_mismatches(
    example: RunnableExample, engine_result: EngineResult
) -> Iterator[tuple[int, str, str | None]]:
    """Yield (index in `rows`, expected row, selected row) for each expected row that was not selected."""
    for index, row in enumerate(example.source.rows):
        table, _, expected_id = row.partition(".")
        if (selected_row := engine_result.selected_rows.get(table)) != expected_id:
            yield index, str(row), selected_row and f"{table}.{selected_row}"


def _iter_example_failures(example: RunnableExample, engine_result: EngineResult) -> Iterator[str]:
    yield from find_result_failures(example.expect, engine_result.result)
    for _, row, selected_row in _iter_row_mismatches(example, engine_result):
        actual = f"`{selected_row}` was selected" if selected_row else "no row of that table was selected"
        yield f"expected the row `{row}`, but {actual}"


def _collect_changes(example: RunnableExample, engine_result: EngineResult) -> dict[KeyPath, tuple[Any, Any]]:
    """Return the (old, new) value of each expectation of `example` that differs from `engine_result`."""
    changes: dict[KeyPath, tuple[Any, Any]] = {}
    for path, old, new in iter_differences(example.expect, engine_result.result.to_dict()):
        changes["expect", *path] = old, new
    for index, row, selected_row in _iter_row_mismatches(example, engine_result):
        changes["rows", index] = row, selected_row
    return changes


def _find_skip_reason(engine_result: EngineResult, values: Iterable[object]) -> str:
    if engine_result.disagreements:
        return "the engines disagree"
    if any(value is None or (isinstance(value, float) and isinf(value)) for value in values):
        return "a field or a table that it names no longer has a writable value"
    return ""


def _run_case_file(workload: Workload, engines: EngineRunner) -> Suite:
    suite = Suite(name=workload.files[0], engines=[], passed=0, failures=[])
    for call in workload.calls():
        if call.problem:
            messages = [call.problem]
        elif isinstance(call.case, Mapping) and "expect" not in call.case:
            suite.without_expect += 1
            continue
        else:
            engine_result = engines.run_case(call.case, workload.platform)
            expect = call.case["expect"] if isinstance(call.case, Mapping) else {"status": "ok"}
            messages = (
                find_case_failures(expect, engine_result.result, vendor=workload.rules.vendor)
                + engine_result.disagreements
            )
            if engine_result.engines:
                suite.engines = [
                    engine for engine in engine_result.engines if engine in (suite.engines or engine_result.engines)
                ]
        if messages:
            suite.failures.append(Failure(call.id, call.file, call.line, messages))
        else:
            suite.passed += 1
    if not suite.passed:
        # A case that expects the status `invalid` is a legitimate test.
        workload.validity.require_valid_calls()
    if not suite.passed and not suite.failures:
        raise InputError(f"no case of {suite.name} has an `expect`", hint="`tilerules run` evaluates such a file")
    return suite
