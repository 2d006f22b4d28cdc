"""Emits the C entry points through which Python evaluates one case, or a batch of rows of knob values."""

from string import Template

from ...ir.expressions import Var
from ...ir.pack import KnobProgram, Pack
from ...ir.plan import PLAN_SCALAR_FIELDS
from ...ir.platform import PLATFORM_FIELD_LIMITS
from ...ir.types import DTYPE, FORMAT, Type
from ...passes.intervals import ANY, Interval, IntervalState
from ..cpp.arguments import emit_platform_inputs
from ..cpp.declarations import collect_array_fields, format_data_member
from ..cpp.header import HeaderEmitter, HeaderOptions, get_namespace
from ..cpp.statements import CppStatementEmitter
from .abi import HASH_FIELD_CPP, ResultLayout, list_field_slots

# `find_faults` repeats the algorithm of `runtime.faults` in C++, because Python is too slow for each row of a sweep.
_EVALUATION = Template("""\
struct Job {
  const Params& params;
  u64 enabled_flags;
  i64* const* outputs;
  bool needs_tiling_data, needs_measures;
};

inline bool have_equal_outcomes(Check left_check, const Plan& left, Check right_check, const Plan& right) {
  if (left_check != right_check) return false;
  if (left_check != Check::ok) return true;
  return left.template_ == right.template_ && left.tiling_key == right.tiling_key &&
      left.block_dim == right.block_dim && left.workspace == right.workspace &&
      left.schedule_mode == right.schedule_mode && left.layout == right.layout &&
      !__builtin_memcmp(&left.tiling_data, &right.tiling_data, left.tiling_data_size) && $equal_lengths;
}

struct Run { FeatureFlags feature_flags; Check check; Plan plan; };

// Enables the bugfixes one by one, and sets the bit in `faults` of each bugfix that changes the outcome.
// Returns false if a run overflowed.
inline bool find_faults(const Call& call, const Platform& platform, const Job& job, const Run& initial_run,
                        u64& faults) {
  Run runs[$bugfix_count + 1];
  int run_count = 0;
  const Run *vendor_run = nullptr, *previous_run = nullptr;
  for (int enabled_count = 0; enabled_count <= $bugfix_count; ++enabled_count) {
    const u64 enabled_flags = (u64(1) << enabled_count) - 1;
    const auto can_reuse = [=](const Run* candidate) {
      return candidate && !((candidate->feature_flags.enabled ^ enabled_flags) & candidate->feature_flags.read_mask);
    };
    const Run* run = can_reuse(previous_run) ? previous_run : nullptr;
    if (!run && can_reuse(&initial_run)) run = &initial_run;
    if (!run) {
      Run& new_run = runs[run_count++];
      new_run.feature_flags = {enabled_flags};
      new_run.check = decide(call, platform, new_run.plan, job.params, new_run.feature_flags, nullptr);
      if (new_run.check == Check::past_int64) return false;
      run = &new_run;
    }
    if (!vendor_run) vendor_run = run;
    else if (run != previous_run &&
             !have_equal_outcomes(run->check, run->plan, previous_run->check, previous_run->plan))
      faults |= u64(1) << (enabled_count - 1);
    previous_run = run;
  }
  if (have_equal_outcomes(vendor_run->check, vendor_run->plan, previous_run->check, previous_run->plan)) faults = 0;
  return true;
}

__attribute__((noinline))
inline Check evaluate_call(const Call& call, const Platform& platform, const Job& job, i64 row) {
  Run run;
  run.feature_flags = {job.enabled_flags};
  i64 measures[$measure_count + 1] = {};
  run.check = decide(call, platform, run.plan, job.params, run.feature_flags,
                     job.needs_measures ? measures : nullptr);
  const bool measured = run.feature_flags.planned && run.check == Check::ok;
  if (run.feature_flags.planned && run.check != Check::past_int64) run.check = Check::ok;
  u64 faults = 0;
  if (run.feature_flags.read_mask && run.check != Check::past_int64 &&
      !find_faults(call, platform, job, run, faults))
    run.check = Check::past_int64;
  $store_faults
  $store_measured
  write(run.check, run.plan, job.outputs, row, job.needs_tiling_data);
  $store_measures
  return Check::ok;
}
""")

_CALL_ENTRY_POINT = Template("""\
using namespace $namespace;

extern "C" void evaluate_encoded_call(const i64* cursor, const Params* params, u64 enabled_flags, i64* const* outputs) {
  Call call;
  Platform platform;
  detail::read_call(cursor, call, platform);
  detail::evaluate_call(call, platform, {*params, enabled_flags, outputs, true, false}, 0);
}
""")

_ROWS_ENTRY_POINT = Template("""\
extern "C" void evaluate_rows(i64 start, i64 stop, const i64* const* inputs, const i64* strides,
                              const Params* params, u64 enabled_flags, i64* const* outputs,
                              bool needs_tiling_data, bool needs_measures) {
  const detail::Job job{*params, enabled_flags, outputs, needs_tiling_data, needs_measures};
  for (i64 row = start; row < stop; ++row) {
    const Check check = detail::build_call(inputs, strides, job, row);
    if (check != Check::ok) outputs[$check_slot][row] = i64(check), outputs[$invalid_slot][row] = 1;
  }
}
""")


def emit_native_source(pack: Pack) -> str:
    """Return the C++ source for `pack`. It omits param values and the digest, so a new value needs no rebuild."""
    header = HeaderEmitter(pack, HeaderOptions({}, None, runtime_params=True))
    slots = ResultLayout(pack)
    has_arrays = any(map(collect_array_fields, pack.structs.values()))
    measure_stores = "".join(
        _emit_slot_store(slots, name, f"measures[{index}]", "job.outputs") for index, name in enumerate(slots.measures)
    )
    evaluation = _EVALUATION.substitute(
        equal_lengths="have_equal_lengths(left, right)" if has_arrays else "true",
        bugfix_count=len(pack.bugfixes),
        measure_count=len(slots.measures),
        store_faults=_emit_slot_store(slots, "faults", "faults", "job.outputs"),
        store_measured=_emit_slot_store(slots, "measured", "measured", "job.outputs"),
        store_measures=measure_stores,
    )
    extra_code = emit_marshalling(header, slots) + (_emit_length_comparison(header) if has_arrays else "") + evaluation
    entry_points = _CALL_ENTRY_POINT.substitute(namespace=get_namespace(pack))
    if pack.knob_program:
        extra_code += _emit_call_builder(header, pack.knob_program)
        entry_points += _ROWS_ENTRY_POINT.substitute(
            check_slot=slots.index["check"], invalid_slot=slots.index["invalid"]
        )
    return header.render_text(extra_code) + entry_points


def emit_marshalling(header: HeaderEmitter, slots: ResultLayout) -> str:
    """Return the C++ functions `read_call`, which decodes a call from integers, and `write`, which encodes a plan."""
    return _emit_call_reader(header) + HASH_FIELD_CPP + _emit_result_writer(header, slots)


def _emit_slot_store(slots: ResultLayout, name: str, value: str, outputs: str = "outputs") -> str:
    column = f"{outputs}[{slots.index[name]}]"
    return f"  if ({column}) {column}[row] = i64({value});\n"


def _format_scalar_cast(header: HeaderEmitter, value_type: Type, number: str) -> str:
    return f"decode_float({number})" if value_type == "float" else f"{header.names.get_type_name(value_type)}({number})"


def _emit_call_reader(header: HeaderEmitter) -> str:
    interface = header.pack.interface
    lines = [f"platform.{field} = *cursor++;" for field in PLATFORM_FIELD_LIMITS]
    lines.append(f"call.op = {_format_scalar_cast(header, interface.op.type, '*cursor++')};")
    lines += [
        f"call.{header.names.get_call_member(attr)} = {_format_scalar_cast(header, attr.type, '*cursor++')};"
        for attr in interface.attrs.values()
    ]
    lines += [
        f"read_tensor(cursor, call.{header.names.get_call_member(tensor)});" for tensor in interface.tensors.values()
    ]
    return f"""\
inline float decode_float(i64 bits) {{ double value; __builtin_memcpy(&value, &bits, 8); return float(value); }}
inline i64 encode_float(double value) {{ i64 bits; __builtin_memcpy(&bits, &value, 8); return bits; }}
inline void read_tensor(const i64*& cursor, Tensor& tensor) {{
  tensor.dtype = {_format_scalar_cast(header, DTYPE, "*cursor++")};
  tensor.format = {_format_scalar_cast(header, FORMAT, "*cursor++")};
  tensor.has_value = *cursor++;
  tensor.shape = {{cursor + 1, *cursor}};
  cursor += 1 + *cursor;
  tensor.value = {{cursor + 1, *cursor}};
  cursor += 1 + *cursor;
}}
inline void read_call(const i64*& cursor, Call& call, Platform& platform) {{
  {" ".join(lines)}
}}
"""


def _emit_result_writer(header: HeaderEmitter, slots: ResultLayout) -> str:
    parameters = "Check check, const Plan& plan, i64* const* outputs, i64 row, bool needs_tiling_data"
    text = f"inline void write({parameters}) {{\n"
    text += _emit_slot_store(slots, "check", "check") + "  if (check != Check::ok) return;\n"
    text += "".join(
        _emit_slot_store(slots, name, "plan.template_" if name == "template" else f"plan.{name}")
        for name in (*PLAN_SCALAR_FIELDS, "layout")
    )
    for layout_index, layout in enumerate(header.pack.structs.values()):
        values: dict[str, str] = {}
        for field in layout.fields:
            member = format_data_member(header.names, layout, field)
            if field.length:
                parts = [
                    f"plan.array_lengths[{collect_array_fields(layout).index(field)}]",
                    *(f"{member}[{index}]" for index in range(field.length)),
                ]
            else:
                parts = [f"encode_float({member})" if field.ctype == "float32" else member]
            values |= zip(list_field_slots(field), parts, strict=True)
        terms = [f"hash_field({index}, u64({value}))" for index, value in enumerate(values.values())]
        text += f"  if (int(plan.layout) == {layout_index}) {{\n"
        text += _emit_slot_store(slots, "fingerprint", " + ".join(["0", *terms]))
        text += "  if (!needs_tiling_data) return;\n"
        text += "".join(_emit_slot_store(slots, name, value) for name, value in values.items())
        text += "  }\n"
    return text + "  (void)needs_tiling_data;\n}\n"


def _emit_length_comparison(header: HeaderEmitter) -> str:
    counts = ", ".join(str(len(collect_array_fields(layout))) for layout in header.pack.structs.values())
    return f"""\
inline bool have_equal_lengths(const Plan& left, const Plan& right) {{
  constexpr int array_counts[] = {{{counts}}};
  return !__builtin_memcmp(left.array_lengths, right.array_lengths, array_counts[int(left.layout)]);
}}
"""


def _emit_call_builder(header: HeaderEmitter, knob_program: KnobProgram) -> str:
    """Return the C++ function `build_call`, which runs `knob_program` on one row and evaluates the call.

    A column is a pointer and a stride, which is 0 for a constant. A shape has three columns: starts, ranks and entries.
    """
    emitter = CppStatementEmitter(header.unit, IntervalState({}))
    columns = iter(range(3 * len(knob_program.knobs) + len(PLATFORM_FIELD_LIMITS)))

    def format_next_column() -> str:
        column = next(columns)
        return f"in_[{column}][row_ * strides_[{column}]]"

    emitter.body.emit_line("Platform platform;")
    for field in PLATFORM_FIELD_LIMITS:
        emitter.body.emit_line(f"platform.{field} = {format_next_column()};")
    emit_platform_inputs(emitter)
    for knob in knob_program.knobs.values():
        if knob.var.type == "shape":
            start, rank = format_next_column(), format_next_column()
            value = f"view({{in_[{next(columns)}] + {start}, {rank}}})"
        else:
            value = _format_scalar_cast(header, knob.var.type, format_next_column())
        emitter.bind_input(knob.var, value, Interval(*knob.range) if knob.range else ANY)
    emitter.emit_steps(knob_program.steps)
    emitter.body.emit_line("Call call;")
    for fact in knob_program.facts:
        var = Var(fact.type, f"call.{fact.name}")
        if fact.field == "given":
            dtype = emitter.emit_expression(Var(DTYPE, f"call.{fact.record}.dtype"))
            emitter.emit_rejection(
                f"{emitter.emit_expression(var)} && {dtype} == {header.names.get_enum_value(DTYPE, 'none')}",
                "invalid_call",
            )
            continue
        if fact.field == "shape" and emitter.intervals.compute_interval(var).low < 0:
            emitter.emit_rejection(f"!fits({emitter.emit_expression(var)}, 0, INT64_MAX)", "invalid_call")
        interface = header.pack.interface
        if fact == interface.op:
            member = "op"
        else:
            member = header.names.get_call_member(interface.tensors[fact.record] if fact.field else fact)
        target = f"call.{member}.{fact.field}" if fact.field else f"call.{member}"
        emitter.body.emit_line(f"{target} = {emitter.emit_expression(var)};")
    emitter.body.emit_line("return evaluate_call(call, platform, job_, row_);")
    signature = "inline Check build_call(const i64* const* in_, const i64* strides_, const Job& job_, i64 row_)"
    return f"{signature} {{\n{emitter.body.render_text()}}}\n"
