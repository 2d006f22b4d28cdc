"""The comparison that `whatif` and `diff` both run."""

import os
import shutil
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path
from tempfile import mkdtemp
from typing import Any, NamedTuple

from ..analysis.examples import read_examples
from ..core.errors import DiagnosticCollector, InputError, RuleError, TileRulesError
from ..core.frontend.source import RuleSource
from ..core.runtime.rules import Rules, RulesOrPath, coerce_rules
from ..core.text import join_with_conjunction
from ..workloads.calls import WorkloadEntry
from ..workloads.definitions import find_named_workloads
from ..workloads.workload import Workload
from .call_edits import REBUILT_BASIS, CallEdits
from .model import Comparison, PackVerdict, combine_verdicts
from .revisions import find_diff_directory, open_sides, unpack_revision
from .risks import find_pack_risks, find_rejection_risks
from .scalar import WorkloadComparator
from .sides import Side
from .statistics import is_newly_rejected
from .verdicts import PackComparator, is_affected, is_edited
lazy from ..sweep.grid import Grid
lazy from .batch import add_grid

PathArgument = str | os.PathLike[str]


class WorkloadOptions(NamedTuple):
    """The workloads of a comparison. `sweep` maps knobs of `op` to ranges. Other fields are as in `Workload`."""

    files: Sequence[PathArgument] = ()
    platform: str | None = None
    op: str | None = None
    assume: Mapping[str, object] | None = None
    sweep: Mapping[str, object] | None = None
    omit: Collection[str] = ()


def whatif(
    old: RulesOrPath,
    new: RulesOrPath,
    *files: PathArgument,
    platform: str | None = None,
    to_platform: str | None = None,
    op: str | None = None,
    assume: Mapping[str, object] | None = None,
    omit: Collection[str] = (),
    sweep: Mapping[str, object] | None = None,
    moved: list[WorkloadEntry] | None = None,
    effort: float = 1,
) -> Comparison:
    """Compare `old` with `new`, or `platform` with `to_platform`, and return the changed calls.

    `new` is often `old.variant(params=...)`. The calls are those in `files`, and every combination of the ranges in
    `sweep`, whose keys are knobs of `op`. If no call changes, try an equivalence proof and then a search. `effort`
    scales the call budget of the search. The changed calls are appended to `moved`.
    """
    sides = build_whatif_sides(coerce_rules(old), coerce_rules(new), platform, to_platform)
    return compare_sides(
        *sides, WorkloadOptions(files, platform, op, assume, sweep, omit), changed_calls=moved, effort=effort
    )


def build_whatif_sides(old: Rules, new: Rules, platform: str | None, to_platform: str | None) -> tuple[Side, Side]:
    """Return the sides for `old` and `new`. The label of the new side lists how it differs."""
    if to_platform and not platform:
        raise InputError(
            "`--to-platform` requires `--platform`", hint="specify the baseline platform with `--platform`"
        )
    before = Side(old, old.source.label, platform if to_platform else None)
    after = Side(new, "", to_platform)
    labels = [] if new.source is old.source else [new.source.label]
    if new.vendor and not old.vendor:
        labels.append("--vendor")
    labels += [f"{name}={value}" for name, value in new.params.items() if (name, value) not in old.params.items()]
    labels += [f"{name} pinned to {value}" for name, value in new.pins.items() if (name, value) not in old.pins.items()]
    if to_platform:
        labels.append(f"{after.platform} instead of {before.platform}")
    after.label = ", ".join(labels) or before.label
    return before, after


def diff(
    old: PathArgument = "HEAD",
    new: PathArgument | None = None,
    *files: PathArgument,
    folder: PathArgument | None = None,
    platform: str | None = None,
    op: str | None = None,
    assume: Mapping[str, object] | None = None,
    omit: Collection[str] = (),
    vendor: bool = False,
    effort: float = 1,
) -> Comparison:
    """Compare two directories or git revisions on `files`, or on the bundled workloads if there are no files.

    `folder` is the rules directory within a revision. It is also the new side if `new` is None. Raise `RuleError` if a
    side does not load. The working tree and the git index are not modified.
    """
    before, after = open_diff_sides(old, new, folder, vendor=vendor)
    return compare_sides(
        before, after, WorkloadOptions(files, platform, op, assume, omit=omit), review=True, effort=effort
    )


def open_diff_sides(
    old: PathArgument, new: PathArgument | None, rules_directory: PathArgument | None, *, vendor: bool
) -> list[Side]:
    """Return the sides for `old` and `new`. Each is a directory or a git revision."""
    names = [os.fspath(name) for name in (old, new) if name is not None]
    # A revision that is compared with a directory is read at the path of that directory.
    side_directory = next((name for name in names if name and Path(name).is_dir()), None) if new is not None else None
    directory = Path(rules_directory or side_directory or find_diff_directory())
    return open_sides(names[0], None if new is None else names[1], directory, vendor=vendor)


def unpack_to_temporary_directory(revision: str, rules_directory: Path | None) -> Path:
    """Copy `rules_directory` at `revision` to a new temporary directory, which the caller must remove."""
    output_directory = Path(mkdtemp(prefix="tilerules-"))
    try:
        unpack_revision(revision, rules_directory or find_diff_directory(), output_directory)
    except BaseException:
        shutil.rmtree(output_directory)
        raise
    return output_directory


def compare_sides(
    old: Side,
    new: Side,
    workload_options: WorkloadOptions,
    *,
    review: bool = False,
    changed_calls: list[WorkloadEntry] | None = None,
    effort: float = 1,
) -> Comparison:
    """Compare `old` with `new` on `workload_options`, and append the changed calls to `changed_calls`.

    If `review` is true, also search for the effect of each edit, find the risks, and run the bundled workloads if there
    are no files. `effort` scales the search budgets.
    """
    pack_names = sorted({*old.rules.source.pack_directories, *new.rules.source.pack_directories})
    affected_packs = [name for name in pack_names if is_affected(old, new, name)]
    if workload_options.op and not workload_options.files and not review:
        pack_names = [old.rules.resolve_pack_name(workload_options.op)]
        affected_packs = [name for name in affected_packs if name in pack_names]
    _load_packs((old, new), affected_packs)
    pack_comparators = {name: PackComparator(old, new, name) for name in affected_packs}
    result = Comparison(verdict="unknown", old=old.label, new=new.label)
    comparator = WorkloadComparator(old, new, affected_packs, changed_calls)
    call_edits = CallEdits(old, new, affected_packs)
    _run_requested_workloads(comparator, workload_options, call_edits, result)
    changed_packs = set() if review else {pack for pack, _, _ in comparator.statistics.groups}
    for name, pack_comparator in pack_comparators.items():
        if name not in changed_packs:
            pack_comparator.try_proof()
            pack_comparator.search_counterexamples(effort)
    rejections = [
        example for pack_comparator in pack_comparators.values() for example in pack_comparator.find_rejections(effort)
    ]
    verdicts = {name: pack_comparator.verdict for name, pack_comparator in pack_comparators.items()}
    verdicts |= {
        name: PackVerdict(pack=name, verdict="same", basis="not edited")
        for name in pack_names
        if name not in pack_comparators
    }
    rebuilt_packs = call_edits.update_verdicts(verdicts)
    if review and not workload_options.files:
        changed_verdicts = [
            verdict for verdict in verdicts.values() if verdict.verdict != "same" or verdict.pack in rebuilt_packs
        ]
        _run_bundled_workloads(comparator, workload_options.platform, changed_verdicts, call_edits, result)
    _fill_statistics(comparator, result)
    edit_examples = [example for verdict in verdicts.values() for edit in verdict.edits for example in edit.examples]
    result.examples = [*edit_examples, *(transition.example for transition in result.moves)]
    known_checks = {(example.pack, example.after.check) for example in result.examples if example.before.status == "ok"}
    result.examples += [example for example in rejections if (example.pack, example.after.check) not in known_checks]
    for name, verdict in verdicts.items():
        if name in rebuilt_packs | comparator.rebuilt_packs:
            # The sides built different calls, so the change cannot be attributed to an edit of the steps.
            if verdict.verdict != "changed":
                verdict.verdict, verdict.basis = "changed", REBUILT_BASIS
        elif name in pack_comparators:
            pack_comparators[name].record_examples([example for example in result.examples if example.pack == name])
    result.risks = list(find_rejection_risks(result.examples))
    for name, pack_comparator in pack_comparators.items() if review else ():
        result.risks += find_pack_risks(old, new, pack_comparator.verdict, is_edited=is_edited(old, new, name))
    result.packs = list(verdicts.values())
    result.verdict = combine_verdicts(pack.verdict for pack in result.packs)
    return result


def combine_series(name: str, comparisons: Sequence[Comparison]) -> Comparison:
    """Return one comparison labelled `name` that summarizes `comparisons`, one for each value of a param."""
    first = comparisons[0]
    return Comparison(
        verdict=combine_verdicts(comparison.verdict for comparison in comparisons),
        old=first.old,
        new=name,
        cases=first.cases,
        changed=max(comparison.changed for comparison in comparisons),
        newly_refused=max(comparison.newly_refused for comparison in comparisons),
        newly_accepted=max(comparison.newly_accepted for comparison in comparisons),
        workloads=first.workloads,
        risks=[risk for comparison in comparisons for risk in comparison.risks],
        examples=[example for comparison in comparisons for example in comparison.examples[:1]],
        notes=first.notes,
        series=list(comparisons),
    )


def _load_packs(sides: Iterable[Side], packs: list[str]) -> None:
    """Load `packs` on all `sides`, and raise one `RuleError` with all diagnostics."""
    collector = DiagnosticCollector()
    for side in sides:
        for pack in filter(side.has_pack, packs):
            with collector.catch_errors():
                side.rules.get_pack(pack)
                # An op that two packs declare is detected only on lookup.
                side.rules.resolve_pack_name(next(iter(side.rules.get_pack(pack).interface.ops)))
                read_examples(side.rules, pack)
    collector.raise_errors()


def _run_requested_workloads(
    comparator: WorkloadComparator, workload_options: WorkloadOptions, call_edits: CallEdits, result: Comparison
) -> None:
    if files := [os.fspath(file) for file in workload_options.files]:
        options = {
            "platform": workload_options.platform,
            "op": workload_options.op,
            "assume": workload_options.assume,
            "omit": workload_options.omit,
        }
        notes, errors = _run_files(comparator, [comparator.old.rules, comparator.new.rules], files, options, call_edits)
        result.workloads += files
        result.notes += notes
        result.notes += [f"the {side} side cannot read the workload: {error}" for side, error in errors.items()]
    if workload_options.sweep:
        try:
            grid = build_sweep_grid(comparator.old.rules, workload_options, comparator.affected_packs)
        except TileRulesError as error:
            # The knob, its value or the pack may exist on the new side only.
            try:
                grid = build_sweep_grid(comparator.new.rules, workload_options, comparator.affected_packs)
            except TileRulesError:
                raise error from None
        add_grid(comparator, grid)
        result.workloads.append(f"a sweep of {grid.pack.name} on {grid.axes[0].labels[0]}")


def _run_files(
    comparator: WorkloadComparator, rules: list[Rules], files: list[str], options: dict[str, Any], call_edits: CallEdits
) -> tuple[list[str], dict[str, TileRulesError]]:
    """Return the notes and the errors by side. If both sides build the same calls, read `files` only once."""
    if not call_edits.can_share_calls(files):
        return comparator.add_workload_pair(rules, files, options, keep_batches=call_edits.has_same_knobs)
    workload = Workload(rules[0], *files, **options)
    comparator.add_workload(workload)
    workload.validity.require_valid_calls()
    return list(workload.notes), {}


def build_sweep_grid(rules: Rules, workload_options: WorkloadOptions, affected_packs: Collection[str]) -> Grid:
    """Return the grid of `workload_options.sweep`. Without an op, `affected_packs` must have exactly one pack."""
    if not workload_options.op and len(affected_packs) != 1:
        raise InputError("cannot determine the operator to sweep", hint="select it with `--op`")
    return Grid(
        rules,
        workload_options.op or next(iter(affected_packs)),
        workload_options.sweep or {},
        [workload_options.platform] if workload_options.platform else [],
    )


def _run_bundled_workloads(
    comparator: WorkloadComparator,
    platform: str | None,
    verdicts: list[PackVerdict],
    call_edits: CallEdits,
    result: Comparison,
) -> None:
    """Run the bundled workloads on `platform`, or else on each pack's default and on the examples' platforms."""
    old = comparator.old
    verdicts = [verdict for verdict in verdicts if old.has_pack(verdict.pack)]
    packs = [pack.name for verdict in verdicts if (pack := old.rules.get_pack(verdict.pack)).knob_program]
    if not packs:
        return
    default_platforms = [getattr(old.rules.get_pack(pack).knob_program, "platform", "") for pack in packs]
    example_platforms = [
        example.case["platform"] for verdict in verdicts for edit in verdict.edits for example in edit.examples[:1]
    ]
    listed_platforms = [
        platform_name
        for platform_name in example_platforms
        if isinstance(platform_name, str) and platform_name in old.rules.platforms
    ]
    platform_names = list(
        dict.fromkeys(
            map(old.rules.platforms.resolve_name, [platform] if platform else default_platforms + listed_platforms)
        )
    )
    # A workload skips the bundled packs that its rules exclude, so they are not loaded.
    unaffected_packs = RuleSource(None).pack_directories.keys() - packs
    rules = [side.rules.exclude_packs(unaffected_packs) for side in (old, comparator.new)]
    has_calls: dict[str, bool] = {}
    for name in find_named_workloads(rules[0]) | find_named_workloads(rules[1]):
        for platform_name in platform_names:
            previous_count = comparator.statistics.cases
            try:
                _, errors = _run_files(comparator, rules, [name], {"platform": platform_name}, call_edits)
            except RuleError as error:
                result.notes.append(f"the workload {name} is invalid for the old rules: {error.diagnostics[0]}")
                break
            except TileRulesError:
                # The workload has no call of these packs on this platform.
                continue
            for side, side_error in errors.items():
                if isinstance(side_error, RuleError):
                    note = f"the workload {name} is invalid for the {side} rules: {side_error.diagnostics[0]}"
                    if note not in result.notes:
                        result.notes.append(note)
            has_calls[name] = has_calls.get(name) or comparator.statistics.cases > previous_count
    if any(has_calls.values()):
        result.workloads += [name for name in has_calls if has_calls[name]]
        platform_list, pack_list = join_with_conjunction(platform_names, "and"), join_with_conjunction(packs, "and")
        result.notes.append(f"the workloads ran on {platform_list}, with their calls of {pack_list} only")


def _fill_statistics(comparator: WorkloadComparator, result: Comparison) -> None:
    statistics = comparator.statistics
    result.moves, result.shifts, result.cases = (
        statistics.build_transitions(),
        statistics.build_shifts(),
        statistics.cases,
    )
    result.changed = sum(transition.calls for transition in result.moves)
    result.newly_refused = sum(
        transition.calls for transition in result.moves if is_newly_rejected(*transition.get_outcomes())
    )
    result.newly_accepted = sum(
        transition.calls for transition in result.moves if is_newly_rejected(*reversed(transition.get_outcomes()))
    )
    if statistics.time_us:
        result.time_share = sum(transition.time_us or 0 for transition in result.moves) / statistics.time_us
    if statistics.malformed:
        result.notes.append(
            f"malformed on both sides: {statistics.malformed:,} of the calls; `tilerules run` lists the errors"
        )
