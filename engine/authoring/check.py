"""Checks the packs of a rules directory."""

import shlex
from collections.abc import Iterable
from functools import partial
from pathlib import Path

from ..analysis.lint.findings import CheckResult, make_finding
from ..analysis.lint.suppressions import apply_suppressions
from ..analysis.lint.unused import find_unused_names, find_unused_params
from ..analysis.search.native_policy import build_in_background, is_large_pack, should_use_native
from ..core.errors import InputError, RuleError, TileRulesError
from ..core.runtime.rules import Rules, RulesOrPath, coerce_rules
from ..core.text import append_hint
from .processes import can_fork, run_in_processes
lazy from ..analysis.lint.pack_analysis import PackAnalysis


def check(rules: RulesOrPath, ops: Iterable[str] = (), *, effort: float = 1, max_processes: int = 1) -> CheckResult:
    """Return the findings in the packs `ops`, or in all packs, with the overrides of `rules`.

    The result is deterministic. `effort` scales the number of calls that are tried. `max_processes` allows forking, to
    check large packs in parallel. To get load errors as findings, pass a directory instead of the result of `load`.
    """
    result = CheckResult()
    try:
        rules = coerce_rules(rules)
        names = list(
            dict.fromkeys(_resolve_pack_argument(rules, op) for op in ([ops] if isinstance(ops, str) else ops))
        )
    except RuleError as error:
        return convert_load_error(error)
    selected = names or list(rules.source.pack_directories)
    results = _check_in_groups(rules, selected, effort, max_processes)
    for name in selected:
        result.findings += results[name].findings
        result.accepted += results[name].accepted
        result.undecided += results[name].undecided
        result.packs |= results[name].packs
    if not names and not result.findings:
        try:
            rules.load_packs()
        except RuleError as error:
            result.findings += convert_load_error(error).findings
    return result


def _resolve_pack_argument(rules: Rules, argument: str) -> str:
    """Return the pack that `argument` names. If it is a directory instead, the error suggests `--rules`."""
    try:
        return rules.resolve_pack_name(argument)
    except TileRulesError as error:
        if isinstance(error, RuleError) or not (argument and Path(argument).is_dir()):
            raise
        raise InputError(
            f"`{argument}` is a directory, not an operator", hint=f"specify `--rules {shlex.quote(argument)}`"
        ) from None


def convert_load_error(error: RuleError, pack: str = "") -> CheckResult:
    """Return a result with one finding in `pack` for each diagnostic of `error`."""
    findings = [
        make_finding(
            pack, diagnostic.code, "proved", diagnostic.span, "", append_hint(diagnostic.message, diagnostic.hint)
        )
        for diagnostic in error.diagnostics
    ]
    return CheckResult(findings)


def _check_in_groups(rules: Rules, names: list[str], effort: float, max_processes: int) -> dict[str, CheckResult]:
    """Return the result of each pack in `names`, from up to `max_processes` processes."""
    results = {}
    for name in names:
        try:
            rules.get_configured_pack(name)
        except RuleError as error:
            results[name] = convert_load_error(error, name)
    loaded = [name for name in names if name not in results]
    large_pack_count = sum(is_large_pack(rules.get_pack(name), effort) for name in loaded)
    process_count = max(min(max_processes, large_pack_count), 1) if can_fork() else 1
    # Decided before the fork, so that a missing compiler is reported once.
    native_packs = {name for name in loaded if should_use_native(rules, name, effort)}
    groups = [loaded[start::process_count] for start in range(process_count)]
    for group_results in run_in_processes(
        [partial(_check_group, rules, group, native_packs, effort) for group in groups]
    ):
        results |= group_results
    return results


def _check_group(rules: Rules, names: list[str], native_packs: set[str], effort: float) -> dict[str, CheckResult]:
    """Return the result of each pack in `names`. The libraries of `native_packs` are built during the proofs."""
    analyses, results = {}, {}
    with build_in_background([rules.get_configured_pack(name) for name in names if name in native_packs]):
        for name in names:
            try:
                analyses[name] = PackAnalysis(rules, name, effort)
            except RuleError as error:
                results[name] = convert_load_error(error, name)
            else:
                analyses[name].prove_and_climb()
    return results | {name: _build_result(rules, name, analysis) for name, analysis in analyses.items()}


def _build_result(rules: Rules, name: str, analysis: PackAnalysis) -> CheckResult:
    source, pack = rules.source.read_pack(name), rules.get_pack(name)
    findings = [*analysis.collect_findings(), *find_unused_params(source, pack), *find_unused_names(source, pack)]
    has_overrides = rules.vendor or any(rules.resolve_pack_name(key.partition(".")[0]) == name for key in rules.params)
    result = apply_suppressions(name, source, findings, has_overrides=has_overrides)
    result.packs[name] = analysis.statistics
    return result
