"""Compiles an exported header into a program that evaluates or times cases, for tests and benchmarks."""

import subprocess
from array import array
from collections.abc import Iterable, Sequence
from pathlib import Path

from tilerules import Result, Rules
from tilerules.core.backends.cpp.header import HeaderEmitter, HeaderOptions, get_namespace
from tilerules.core.backends.native.abi import CallEncoder, ResultLayout
from tilerules.core.backends.native.build import find_compiler
from tilerules.core.backends.native.entry_points import emit_marshalling
from tilerules.core.runtime.rules import Case

STRICT = ["-std=c++17", "-Wall", "-Wextra", "-Werror", "-fno-exceptions"]
SANITIZED = ["-O1", "-fsanitize=address,undefined", "-fno-sanitize-recover=all"]

_MAIN = """
#include <chrono>
#include <cstdio>
#include <vector>

__attribute__((noinline)) Check plan_call(const Call& call, const Platform& platform, Plan& plan) {
  return make_plan(call, platform, plan);
}

int main(int argument_count, char**) {
  std::vector<i64> encoded_calls;
  for (i64 number; std::fread(&number, 8, 1, stdin);) encoded_calls.push_back(number);
  std::vector<Call> calls;
  std::vector<Platform> platforms;
  for (const i64* cursor = encoded_calls.data(); cursor != encoded_calls.data() + encoded_calls.size();)
    detail::read_call(cursor, calls.emplace_back(), platforms.emplace_back());
  Plan plan;
  if (argument_count > 1) {
    double best = 1e18;
    for (int round = 0; round < 300; ++round) {
      const auto start = std::chrono::steady_clock::now();
      for (std::size_t n = 0; n < calls.size(); ++n) {
        const Check check = plan_call(calls[n], platforms[n], plan);
        asm volatile("" : : "r"(check), "r"(&plan) : "memory");
      }
      const std::chrono::duration<double, std::nano> elapsed = std::chrono::steady_clock::now() - start;
      best = detail::min(best, elapsed.count());
    }
    return std::printf("%f", best / double(calls.size())) < 0;
  }
  for (std::size_t n = 0; n < calls.size(); ++n) {
    i64 numbers[SLOT_COUNT] = {}, *outputs[SLOT_COUNT];
    for (int slot = 0; slot < SLOT_COUNT; ++slot) outputs[slot] = numbers + slot;
    detail::write(plan_call(calls[n], platforms[n], plan), plan, outputs, 0, true);
    std::fwrite(numbers, 8, SLOT_COUNT, stdout);
  }
}
"""


class HeaderProgram:
    """An executable, built in `build_directory` with the compiler `flags`, that contains the header of `op`."""

    def __init__(
        self, rules: Rules, op: str, build_directory: Path, flags: Sequence[str], *, runtime_params: bool = False
    ) -> None:
        self._rules = rules
        self._configured_pack = configured_pack = rules.get_configured_pack(op)
        self._result_layout = ResultLayout(configured_pack.pack)
        self._path = build_directory / configured_pack.pack.name
        header = HeaderEmitter(
            configured_pack.pack, HeaderOptions(configured_pack.params, configured_pack.enabled_flags, runtime_params)
        )
        self._path.with_suffix(".h").write_text(header.render_text(), encoding="utf-8")
        namespace = get_namespace(configured_pack.pack)
        marshalling = emit_marshalling(header, self._result_layout)
        self.prelude = (
            f'#include "{self._path}.h"\nnamespace {namespace}::detail {{\n{marshalling}}}\n'
            f"using namespace {namespace};\n"
        )
        source = self.prelude + _MAIN.replace("SLOT_COUNT", str(len(self._result_layout.index)))
        command = [*find_compiler(), *STRICT, *flags, "-x", "c++", "-", "-o", str(self._path)]
        subprocess.run(command, input=source.encode(), check=True)

    def evaluate_cases(self, cases: Sequence[Case]) -> list[Result]:
        """Return the results of `cases`, without messages or faults. An int64 overflow is rejected as `past_int64`."""
        numbers, slot_count = array("q", self._run_program(cases)).tolist(), len(self._result_layout.index)
        return [
            self._result_layout.decode_result(case.get("id"), numbers[index * slot_count : (index + 1) * slot_count])
            for index, case in enumerate(cases)
        ]

    def measure_nanoseconds(self, cases: Sequence[Case]) -> float:
        """Return the mean time per call in the fastest of 300 passes over `cases`."""
        return float(self._run_program(cases, "time"))

    def encode_cases(self, cases: Iterable[Case]) -> bytes:
        """Return `cases` in the format that the program reads from stdin."""
        encoder, numbers = CallEncoder(self._configured_pack.pack), array("q")
        for case in cases:
            numbers.extend(encoder.encode_call(*self._rules.convert_case(case, None)[1:]))
        return numbers.tobytes()

    def _run_program(self, cases: Iterable[Case], *arguments: str) -> bytes:
        return subprocess.run(
            [self._path, *arguments], input=self.encode_cases(cases), stdout=subprocess.PIPE, check=True
        ).stdout
