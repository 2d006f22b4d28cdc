"""Resolves the arguments `FILE`, `FILE@PARAM=VALUE` and `DIRECTORY` to timing files with their settings."""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import msgspec

from ..core.errors import InputError
from ..core.ir.pack import Pack
from ..core.runtime.overrides import parse_bounded_integer, resolve_setting_name
from ..core.text import format_path, truncate_text
from ..workloads.calls import ImportWarnings
from .experiment_files import MANIFEST_FILE, Manifest

Setting = frozendict[str, int]


class TimingSource(NamedTuple):
    """`setting` is None if it is unknown."""

    path: str
    setting: Setting | None


def resolve_sources(pack: Pack, argument: str, notes: ImportWarnings) -> list[TimingSource]:
    """Return the files that `argument` names. `pack` is the configured pack, whose digest a manifest records."""
    path, separator, text = argument.rpartition("@")
    if not separator or Path(argument).exists() or not ("=" in text or path == "-" or Path(path).is_file()):
        is_experiment = argument != "-" and Path(argument).is_dir()
        return _read_manifest(pack, Path(argument), notes) if is_experiment else [TimingSource(argument, None)]
    if Path(path).is_dir():
        raise InputError(f"{argument}: a directory takes no setting, since {MANIFEST_FILE} records its settings")
    assignments = [item.partition("=") for item in text.split(",") if item.strip()]
    for name, equals_sign, _ in assignments:
        if not equals_sign:
            raise InputError(f"{argument}: expected PARAM=VALUE after `@`, not `{truncate_text(name)}`")
    return [TimingSource(path, _parse_setting(pack, [(name, value) for name, _, value in assignments], argument))]


def _parse_setting(pack: Pack, assignments: Iterable[tuple[str, object]], location: str) -> Setting:
    setting: dict[str, int] = {}
    try:
        for raw_name, value in assignments:
            name = resolve_setting_name(pack, raw_name.strip().removeprefix(f"{pack.name}."))
            if name not in pack.params:
                raise InputError(f"`{name}` is a bugfix, not a param", hint="use --set or --vendor")
            if name in setting:
                raise InputError(f"`{name}` is given twice")
            setting[name] = parse_bounded_integer(name, value, pack.params[name].range)
    except InputError as error:
        raise InputError(f"{location}: {error.message}", hint=error.hint) from None
    return frozendict(setting)


def _read_manifest(pack: Pack, directory: Path, notes: ImportWarnings) -> list[TimingSource]:
    file = format_path(str(directory / MANIFEST_FILE))
    try:
        manifest = msgspec.json.decode((directory / MANIFEST_FILE).read_bytes(), type=Manifest)
    except OSError as error:
        hint = "pass timing files, or a directory that `tilerules experiment` wrote"
        raise InputError(f"cannot read {file}: {error.strerror}", hint=hint) from None
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise InputError(f"{file} is not a valid experiment manifest: {error}") from None
    if manifest.op != pack.name:
        raise InputError(f"{file} is an experiment on `{truncate_text(manifest.op)}`, not on `{pack.name}`")
    if manifest.digest != pack.digest:
        notes.add_note(f"{file}: the rules have changed since the experiment was planned")
    sources = []
    for setting in manifest.settings:
        if (path := directory / setting.result).exists():
            sources.append(TimingSource(str(path), _parse_setting(pack, setting.params.items(), file)))
        else:
            notes.add_note(f"{format_path(str(path))} does not exist, so its setting has no timings")
    if not sources:
        raise InputError(f"none of the result files that {file} lists exists", hint="run the experiment's script first")
    return sources
