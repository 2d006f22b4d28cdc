"""The Python call of `tilerules experiment`."""

import io
import os
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path

import msgspec
import numpy as np

from ..core.backends.cpp.adapter import get_params_variable
from ..core.errors import InputError
from ..core.ir.pack import Pack
from ..core.ir.platform import Platform
from ..core.runtime.rules import Rules, RulesOrPath, coerce_rules
from ..sweep.grid import parse_integer_axis
from ..workloads.calls import WorkloadEntry
from ..workloads.run import evaluate_entries
from ..workloads.ttk import write_ttk
from ..workloads.workload import Workload
from .experiment_files import (
    MANIFEST_FILE,
    SCRIPT_FILE,
    ExperimentSetting,
    Manifest,
    build_script,
    write_experiment_files,
)
from .measurements import MeasuredCall
from .model import PhaseCallback
from .param_names import resolve_param_name
from .plan_search import MAX_CANDIDATE_COUNT, PlanSearch
from .records import RecordedPlan, Timing
from .trials import TrialRunner

DEFAULT_MAX_SETTINGS = 32


class Experiment(msgspec.Struct):
    """A planned experiment. `plan_count` is the sum of the distinct plans of each call; `settings` time most or all."""

    pack: str
    version: str
    directory: str
    script: str
    call_count: int
    plan_count: int
    uncovered_plan_count: int
    settings: list[ExperimentSetting]
    notes: list[str]


def experiment(
    rules: RulesOrPath,
    op: str,
    *files: str | os.PathLike[str],
    params: str | Iterable[str] | Mapping[str, object],
    out: str | os.PathLike[str],
    max_settings: int = DEFAULT_MAX_SETTINGS,
    platform: str | None = None,
    assume: Mapping[str, object] | None = None,
    omit: Collection[str] = (),
    progress: PhaseCallback | None = None,
) -> Experiment:
    """Write the TTK lists that time each distinct plan of the calls of `op` in `files` to the directory `out`.

    `params` has `NAME` or `NAME=VALUES` strings, or maps names to values: a list, a range, text as in a sweep, or None
    for the whole range. At most `max_settings` settings are written. `platform`, `assume` and `omit` are as for `run`.
    """
    rules = coerce_rules(rules)
    pack = rules.get_configured_pack(op).pack
    param_values = _parse_param_values(pack, params)
    if max_settings < 2:
        raise InputError(f"the setting limit is {max_settings}, expected at least 2")
    if rules.pins:
        raise InputError("cannot plan an experiment on pinned rules, because `tune` does not accept pins")
    workload = Workload(rules, *files, platform=platform, op=op, assume=assume, omit=omit)
    entries, calls = _read_distinct_calls(workload, pack)
    search = PlanSearch(TrialRunner(rules, op), calls, param_values, progress or (lambda *_: None))
    coverage = search.select_settings(max_settings)
    if len(coverage.settings) == 1:
        names = ", ".join(f"`{name}`" for name in param_values)
        raise InputError(
            f"found no value of {names} that gives any call another plan", hint="try other params, values or calls"
        )

    # A setting is relative to the rule files, so it includes the overridden params.
    overrides = dict(pack.overrides.params) if pack.overrides else {}
    manifest, contents = Manifest(pack.name, pack.digest, []), {}
    for number, (setting, call_indexes) in enumerate(coverage.settings, 1):
        stream, stem = io.StringIO(), f"setting-{number}"
        call_count = write_ttk(rules, (entries[index] for index in call_indexes), stream, workload.platform)
        contents[f"{stem}.csv"] = stream.getvalue().encode()
        manifest.settings.append(
            ExperimentSetting(overrides | setting, f"{stem}_result.csv", f"{stem}.csv", call_count)
        )
    contents[SCRIPT_FILE] = build_script(manifest, get_params_variable(pack)).encode()
    contents[MANIFEST_FILE] = msgspec.json.format(msgspec.json.encode(manifest)) + b"\n"
    write_experiment_files(Path(out), contents)
    return Experiment(
        pack=pack.name,
        version=pack.version,
        directory=os.fspath(out),
        script=str(Path(out, SCRIPT_FILE)),
        call_count=len(calls),
        plan_count=coverage.plan_count,
        uncovered_plan_count=coverage.plan_count - sum(setting.call_count for setting in manifest.settings),
        settings=manifest.settings,
        notes=[*workload.notes, *coverage.notes],
    )


def _parse_param_values(pack: Pack, params: str | Iterable[str] | Mapping[str, object]) -> dict[str, list[int] | None]:
    """Return the sorted values of each of `params` by canonical name, or None for its whole range."""
    if isinstance(params, Mapping):
        pairs = list(params.items())
    else:
        parts = (text.partition("=") for text in ([params] if isinstance(params, str) else params))
        pairs = [(name.strip(), values if equals_sign else None) for name, equals_sign, values in parts]
    if not pairs:
        raise InputError("an experiment needs at least one param")
    param_values: dict[str, list[int] | None] = {}
    for raw_name, raw_values in pairs:
        if (name := resolve_param_name(pack, raw_name)) in param_values:
            raise InputError(f"`{name}` is given twice", hint="list its values, as in NAME=1,2,4")
        param_values[name] = None
        if raw_values is not None:
            axis = parse_integer_axis(name, raw_values, pack.params[name].range)
            if axis.size > MAX_CANDIDATE_COUNT:
                raise InputError(
                    f"`{name}` has {axis.size:,} values, and the limit is {MAX_CANDIDATE_COUNT:,}",
                    hint="add a step, or omit the values to search the whole range",
                )
            param_values[name] = sorted(set(axis.take_values(np.arange(axis.size)).tolist()))
    return param_values


def _read_distinct_calls(workload: Workload, pack: Pack) -> tuple[list[WorkloadEntry], list[MeasuredCall]]:
    """Return the first entry of each distinct call of `pack` that has a plan, and the call, without measurements."""
    rules: Rules = workload.rules
    distinct: dict[bytes, tuple[WorkloadEntry, MeasuredCall]] = {}
    skipped: dict[str, list[str]] = {"malformed": [], "rejected by the current rules": []}
    platforms: set[Platform] = set()
    for entry, result in evaluate_entries(rules, workload.calls(), workload.platform):
        if result.status == "invalid":
            skipped["malformed"].append(str(result.message))
        elif rules.resolve_pack_name(entry.case["op"]) != pack.name:
            workload.notes.get_skipped_operators(entry.file)[entry.case["op"]] += entry.count
        elif result.status == "rejected":
            skipped["rejected by the current rules"].append(f"{entry.id}: {result.message}")
        else:
            _, typed_case, platform = rules.convert_case(entry.case, workload.platform)
            platforms.add(platform)
            key = msgspec.json.encode(msgspec.structs.replace(typed_case, id=None, platform=None))
            if key not in distinct:
                case = {**entry.case, "platform": entry.case.get("platform") or workload.platform}
                timing = Timing(case, None, str(entry.id), entry.file, entry.line, entry.count, RecordedPlan(), [])
                distinct[key] = entry, MeasuredCall(pack, [timing], result)
    for reason, messages in skipped.items():
        if messages:
            workload.notes.add_note(f"skipped calls that are {reason}: {len(messages):,}; the first is {messages[0]}")
    if not distinct:
        raise InputError("\n".join([f"the workloads have no call of `{pack.name}` that has a plan", *workload.notes]))
    if len(platforms) > 1:
        raise InputError(
            f"the calls of `{pack.name}` are for {len(platforms)} platforms, but a TTK list runs on one device",
            hint="plan one experiment for each platform",
        )
    return [entry for entry, _ in distinct.values()], [call for _, call in distinct.values()]
