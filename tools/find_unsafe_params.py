"""Measures whether `check`, `whatif` and `diff` flag the first unsafe value of each param.

Each param is bisected in both directions from its default, to the first value that violates an invariant for a
reference call on a listed SoC. The reference only selects the values: the commands under test never see it.
The exit status is 1 if a command misses a value.

    python tools/find_unsafe_params.py ../shared/reference [--pack tile] [--param NAME] [--command check] [--list]
"""

import argparse
import gzip
import json
import shutil
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import tilerules
from tilerules import Rules
from tilerules.compare.writing import write_params
from tilerules.core.ir.steps import Check
from tilerules.core.ir.traversal import iter_steps


class UnsafeValue(NamedTuple):
    """A param value, and the number of reference calls that violate each invariant with it."""

    pack: str
    param: str
    value: int
    invariants: Counter[str]

    def get_override(self) -> dict[str, int]:
        """Return the `params` argument that sets this value."""
        return {f"{self.pack}.{self.param}": self.value}


class ReferenceCalls:
    """The reference calls of `pack` that run on a listed SoC and have a plan under the default params."""

    def __init__(self, rules: Rules, pack: str, directory: Path) -> None:
        self._configured_pack = configured_pack = rules.get_configured_pack(pack)
        if configured_pack.library is None:
            sys.exit("this script needs a C++ compiler")
        self._library = configured_pack.library
        steps = iter_steps(configured_pack.pack.steps)
        self._invariants = {step.name for step in steps if isinstance(step, Check) and step.is_invariant}
        with gzip.open(directory / f"{pack}.jsonl.gz") as lines:
            cases = [case for case in map(json.loads, lines) if rules.evaluate(case).status == "ok"]
        listed_platforms = set(rules.platforms.values())
        typed_cases = (rules.convert_case(case, None) for case in cases)
        self._calls = self._library.encode_calls(
            (case, platform) for _, case, platform in typed_cases if platform in listed_platforms
        )

    def count_violations(self, param: str, value: int) -> Counter[str]:
        """Return how many calls break each invariant when `param` is `value`."""
        params = self._configured_pack.params | {param: value}
        checks = self._library.evaluate_checks(self._calls, params, self._configured_pack.enabled_flags)
        return Counter(check for check in checks if check in self._invariants)

    def find_first_unsafe(self, param: str, limit: int) -> int | None:
        """Return the first unsafe value from the default towards `limit`, by doubling the step and then bisecting."""
        safe = unsafe = default = self._configured_pack.params[param]
        step = 1
        while unsafe != limit:
            unsafe = min(default + step, limit) if limit > default else max(default - step, limit)
            if self.count_violations(param, unsafe):
                break
            safe, step = unsafe, step * 2
        else:
            return None
        while abs(unsafe - safe) > 1:
            middle = (safe + unsafe) // 2
            safe, unsafe = (safe, middle) if self.count_violations(param, middle) else (middle, unsafe)
        return unsafe


def find_unsafe_values(rules: Rules, pack: str, params: list[str], directory: Path) -> Iterator[UnsafeValue]:
    """Yield the first unsafe value of each of `params` in each direction, for the cases in `directory`."""
    calls = ReferenceCalls(rules, pack, directory)
    for param in params:
        for limit in rules.get_pack(pack).params[param].range:
            if (value := calls.find_first_unsafe(param, limit)) is not None:
                yield UnsafeValue(pack, param, value, calls.count_violations(param, value))


def run_check(rules: Rules, unsafe: UnsafeValue) -> bool:
    """Return whether `check` reports a violated invariant for `unsafe`."""
    findings = tilerules.check(rules.variant(params=unsafe.get_override()), [unsafe.pack]).findings
    return any(finding.code == "broken-invariant" for finding in findings)


def run_whatif(rules: Rules, unsafe: UnsafeValue) -> bool:
    """Return whether `whatif` reports a violated invariant for `unsafe`."""
    risks = tilerules.whatif(rules, rules.variant(params=unsafe.get_override())).risks
    return any(risk.code == "invariant" for risk in risks)


def run_diff(rules: Rules, unsafe: UnsafeValue) -> bool:
    """Return whether `diff` reports a violated invariant for `unsafe`."""
    # Other risks do not count: every edit has one, because the version is unchanged.
    with TemporaryDirectory() as directory:
        edited = shutil.copytree(rules.source.root, Path(directory) / "rules")
        write_params(Rules(edited), unsafe.get_override())
        return any(risk.code == "invariant" for risk in tilerules.diff(rules.source.root, edited).risks)


COMMANDS: dict[str, Callable[[Rules, UnsafeValue], bool]] = {"check": run_check, "whatif": run_whatif, "diff": run_diff}


def parse_arguments(rules: Rules) -> argparse.Namespace:
    """Parse the command line, and validate its packs and params against `rules`."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("reference", type=Path, help="the directory that holds PACK.jsonl.gz")
    parser.add_argument("--pack", action="append", choices=list(rules.source.pack_directories), help="default: all")
    parser.add_argument("--param", action="append", help="default: all")
    parser.add_argument("--command", action="append", choices=list(COMMANDS), help="default: all")
    parser.add_argument("--list", action="store_true", help="print the unsafe values, and run no command")
    arguments = parser.parse_args()
    arguments.pack = arguments.pack or list(rules.source.pack_directories)
    for pack in arguments.pack:
        if not (path := arguments.reference / f"{pack}.jsonl.gz").is_file():
            parser.error(f"the reference file {path} does not exist")
    known_params = {param for pack in arguments.pack for param in rules.get_pack(pack).params}
    if unknown_params := sorted(set(arguments.param or ()) - known_params):
        parser.error(f"no selected pack has the param {', '.join(unknown_params)}")
    return arguments


def main() -> int:
    """Print each unsafe value and the totals, and return the exit status."""
    rules = Rules(bundled=True)
    arguments = parse_arguments(rules)
    commands = [] if arguments.list else arguments.command or list(COMMANDS)
    value_count, flagged_counts = 0, dict.fromkeys(commands, 0)
    for pack in arguments.pack:
        params = [param for param in rules.get_pack(pack).params if not arguments.param or param in arguments.param]
        for unsafe in find_unsafe_values(rules, pack, params, arguments.reference) if params else ():
            value_count += 1
            fields = [f"{pack}.{unsafe.param}={unsafe.value}"]
            fields += [f"{name} ({count} calls)" for name, count in unsafe.invariants.items()]
            for command in flagged_counts:
                is_flagged = COMMANDS[command](rules, unsafe)
                flagged_counts[command] += is_flagged
                fields.append(f"{command}: {'flagged' if is_flagged else 'MISSED'}")
            print("  ".join(fields), flush=True)
    print(
        f"{value_count} unsafe values", *(f"{name} flags {count}" for name, count in flagged_counts.items()), sep="; "
    )
    return int(any(count < value_count for count in flagged_counts.values()))


if __name__ == "__main__":
    sys.exit(main())
