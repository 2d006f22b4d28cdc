"""Emits the CANN tiling function that calls an exported header."""

from string import Template

from ...dtypes import CANN_DTYPE_NAMES, FORMATS
from ...ir.expressions import Const
from ...ir.pack import Pack
from ...ir.traversal import collect_read_names
from ...ir.types import DTYPE, FORMAT, EnumType
from ...limits import MAX_RANK
from .declarations import format_block, get_parser_name
from .expressions import emit_constant
from .header import HeaderEmitter, format_banner, get_namespace

_INCLUDES = """\
#include <algorithm>
#include <cstring>

#include "exe_graph/runtime/tiling_context.h"
#include "tiling/platform/platform_ascendc.h"
"""

_READERS = Template("""\
// Returns false if the rules have no enum value for the dtype or the format.
[[maybe_unused]] bool read_tensor(const gert::CompileTimeTensorDesc* desc, const gert::StorageShape* shape,
                                  Tensor& tensor) {
  if (desc == nullptr || shape == nullptr || desc->GetDataType() == ge::DT_UNDEFINED) return true;
  const gert::Shape& dims = shape->GetStorageShape();
  tensor.shape = {dims.GetDimNum() > 0 ? &dims[0] : nullptr, i64(dims.GetDimNum())};
  return read_dtype(desc->GetDataType(), tensor) && read_format(ge::GetPrimaryFormat(desc->GetStorageFormat()), tensor);
}

struct Values { i64 entries[$max_rank]; };

// If the dtype is neither int32 nor int64, the entries are 0. The rules validate the dtype.
[[maybe_unused]] bool read_value(const gert::Tensor* source, Values& values, Tensor& tensor) {
  if (source == nullptr || tensor.dtype == $dtype_enum::none) return true;
  const i64 size = source->GetShapeSize();
  // The host cannot dereference a device address.
  const void* data = gert::TensorPlacementUtils::IsOnHost(source->GetPlacement()) ? source->GetAddr() : nullptr;
  if (data == nullptr && size != 0) return true;
  if (size < 0 || size > $max_rank) return false;
  for (i64 i = 0; i < size; ++i) {
    if (tensor.dtype == $dtype_enum::int64) values.entries[i] = static_cast<const std::int64_t*>(data)[i];
    if (tensor.dtype == $dtype_enum::int32) values.entries[i] = static_cast<const std::int32_t*>(data)[i];
  }
  tensor.has_value = true;
  tensor.value = {values.entries, size};
  return true;
}

ge::graphStatus run_tiling(gert::TilingContext* context, const Call& call, bool is_valid) {
  if (context->GetPlatformInfo() == nullptr) return ge::GRAPH_FAILED;
  const platform_ascendc::PlatformAscendC platform_info(context->GetPlatformInfo());
  Platform platform;
  platform.arch = u32(platform_info.GetCurNpuArch());
  platform.aic_cores = platform_info.GetCoreNumAic();
  platform.aiv_cores = platform_info.GetCoreNumAiv();
  platform.lib_workspace_bytes = platform_info.GetLibApiWorkSpaceSize();
  platform_info.GetCoreMemSize(platform_ascendc::CoreMemType::UB, platform.ub_bytes);

${set_params}  Plan plan;
  const Check check = is_valid ? make_plan(call, platform, plan$params_argument) : Check::invalid_call;
  if (check != Check::ok) {
    TILERULES_ON_REFUSAL(context, name(check));
    return ge::GRAPH_FAILED;
  }
  gert::TilingData* data = context->GetRawTilingData();
  std::size_t* workspaces = context->GetWorkspaceSizes(1);
  if (data == nullptr || workspaces == nullptr || data->GetCapacity() < plan.tiling_data_size) return ge::GRAPH_FAILED;
  // A TilingDef is padded to 8 bytes. A plain struct is not, so its buffer may be too small for the padding.
  const std::size_t size = std::min<std::size_t>((plan.tiling_data_size + 7) / 8 * 8, data->GetCapacity());
  std::memset(data->GetData(), 0, size);
  std::memcpy(data->GetData(), &plan.tiling_data, plan.tiling_data_size);
  data->SetDataSize(size);
  workspaces[0] = plan.workspace;
  // A context that cannot store a schedule mode runs in mode 0.
  if (context->SetScheduleMode(plan.schedule_mode) != ge::GRAPH_SUCCESS && plan.schedule_mode) return ge::GRAPH_FAILED;
  const ge::graphStatus status = context->SetTilingKey(plan.tiling_key);
  return status == ge::GRAPH_SUCCESS ? context->SetBlockDim(plan.block_dim) : status;
}
""")

_REJECTION_HOOK = """\
// Define this to log the name of the check that rejects a call.
#ifndef TILERULES_ON_REFUSAL
#define TILERULES_ON_REFUSAL(context, check)
#endif
"""

_PARAMS_HOOK = """\
// Define this to change `params` before each call. It holds the exported values and those of the environment.
#ifndef TILERULES_SET_PARAMS
#define TILERULES_SET_PARAMS(context, params)
#endif
"""

_PARAMS_INCLUDES = """\
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <string>

"""

_PARAMS_READER = Template("""\
// Applies one NAME=VALUE. `seen_names` has the earlier names, each between commas.
bool apply_assignment(const std::string& assignment, std::string& seen_names, Params& params) {
  const std::size_t separator = assignment.find('=');
  if (separator == std::string::npos) return false;
  const std::string param_name = assignment.substr(0, separator), number = assignment.substr(separator + 1);
  if (seen_names.find(',' + param_name + ',') != std::string::npos) return false;
  seen_names += param_name + ',';
  errno = 0;
  const long long value = std::strtoll(number.c_str(), nullptr, 10);
  // The round trip rejects everything but a plain decimal integer.
  return errno == 0 && std::to_string(value) == number && set_param(params, param_name.c_str(), value);
}

// Returns false, and prints the cause, if the environment variable is invalid.
bool read_environment(Params& params) {
  const char* variable = std::getenv("$variable");
  if (variable == nullptr || *variable == 0) return true;
  const std::string text = variable;
  std::string seen_names = ",";
  for (std::size_t start = 0, end = 0; start <= text.size(); start = end + 1) {
    end = std::min(text.find(',', start), text.size());
    const std::string assignment = text.substr(start, end - start);
    if (apply_assignment(assignment, seen_names, params)) continue;
    std::fprintf(stderr, "$variable: invalid entry `%s`: expected NAME=VALUE, "
                 "with each param at most once and a decimal integer within its range\\n", assignment.c_str());
    return false;
  }
  return true;
}
""")

_PARAMS_SETUP = """\
  // C++ initializes a local static once, even if several threads reach it.
  static Params environment_params;
  static const bool is_environment_valid = read_environment(environment_params);
  if (!is_environment_valid) {
    TILERULES_ON_REFUSAL(context, "invalid_params");
    return ge::GRAPH_FAILED;
  }
  Params params = environment_params;
  TILERULES_SET_PARAMS(context, params);
"""


def get_params_variable(pack: Pack) -> str:
    """Return the name of the environment variable that sets the run-time params of `pack`."""
    return f"TILERULES_{pack.name.upper()}_PARAMS"


def emit_adapter(header: HeaderEmitter, *, runtime_params: bool = False) -> str:
    """Return the source of the CANN tiling functions that call `header`, one function for each op.

    With `runtime_params`, the source also reads an environment variable, and has the hook `TILERULES_SET_PARAMS`.
    """
    pack, names, namespace = header.pack, header.names, get_namespace(header.pack)
    dtype_cases = [
        f"case ge::DT_{CANN_DTYPE_NAMES.get(enum_value, enum_value.upper())}: "
        f"tensor.dtype = {names.get_enum_value(DTYPE, enum_value)}; return true;"
        for enum_value in DTYPE.values[1:]
    ]
    format_cases = [
        f"case ge::FORMAT_{enum_value}: tensor.format = {names.get_enum_value(FORMAT, enum_value)}; return true;"
        for enum_value in FORMATS
    ]
    readers = _READERS.substitute(
        max_rank=MAX_RANK,
        dtype_enum=names.get_type_name(DTYPE),
        set_params=_PARAMS_SETUP if runtime_params else "",
        params_argument=", params" if runtime_params else "",
    )
    parts = [
        format_banner(pack),
        f'#include "{pack.name}.h"\n\n{_PARAMS_INCLUDES if runtime_params else ""}{_INCLUDES}',
        _REJECTION_HOOK + _PARAMS_HOOK if runtime_params else _REJECTION_HOOK,
        f"namespace {namespace}::cann {{\nnamespace {{\n",
        _format_conversion_function("read_dtype", dtype_cases),
        _format_conversion_function("read_format", format_cases),
        *([_PARAMS_READER.substitute(variable=get_params_variable(pack))] if runtime_params else []),
        readers,
        "}  // namespace\n",
        *(_emit_tiling_function(header, op) for op in pack.interface.ops),
        f"}}  // namespace {namespace}::cann\n",
    ]
    return "\n".join(parts)


def _format_conversion_function(name: str, cases: list[str]) -> str:
    """Return the C++ function `name`, which converts a CANN enum code with the switch `cases`."""
    lines = ["switch (code) {", *(f"  {case}" for case in cases), "  default: return false;", "}"]
    return format_block(f"bool {name}(int code, Tensor& tensor)", lines)


def _emit_tiling_function(header: HeaderEmitter, op: str) -> str:
    pack, names = header.pack, header.names
    signature, read_names = pack.interface.ops[op], collect_read_names(pack.steps)
    lines = ["if (context == nullptr) return ge::GRAPH_FAILED;"]
    lines += [
        f"Call call = make_call({emit_constant(names, Const(pack.interface.op.type, op))});",
        "bool is_valid = true;",
    ]
    value_input_indices = []
    for index, tensor in enumerate(signature.inputs):
        getter = f"context->Get{'Required' if tensor in signature.required else 'Optional'}Input"
        member = f"call.{names.get_call_member(tensor)}"
        lines.append(f"is_valid &= read_tensor({getter}Desc({index}), {getter}Shape({index}), {member});")
        if read_names & {f"{tensor.name}.value", f"{tensor.name}.has_value"}:
            value_input_indices.append(str(index))
            lines += [
                f"Values values_{index}{{}};",
                f"is_valid &= read_value({getter}Tensor({index}), values_{index}, {member});",
            ]
    for index, tensor in enumerate(signature.outputs):
        source = f"context->GetOutputDesc({index}), context->GetOutputShape({index})"
        lines.append(f"is_valid &= read_tensor({source}, call.{names.get_call_member(tensor)});")
    attr_lines = []
    for index, name in enumerate(signature.attrs):
        attr = pack.interface.attrs[name]
        getter = {"integer": "Int", "boolean": "Bool", "float": "Float"}.get(str(attr.type), "Str")
        value = f"{get_parser_name(names, attr.type)}(value)" if isinstance(attr.type, EnumType) else "*value"
        attr_lines.append(
            f"  if (const auto* value = attrs->Get{getter}({index})) call.{names.get_call_member(attr)} = {value};"
        )
    if attr_lines:
        lines += ["if (const gert::RuntimeAttrs* attrs = context->GetAttrs()) {", *attr_lines, "}"]
    lines.append("return run_tiling(context, call, is_valid);")
    function_name = f"{op}Tiling"
    dependency = f".InputsDataDependency({{{', '.join(value_input_indices)}}})" if value_input_indices else ""
    qualified_name = f"{get_namespace(pack)}::cann::{function_name}"
    usage = f"// Register it with IMPL_OP_OPTILING({op}).Tiling({qualified_name}){dependency};\n"
    return usage + format_block(f"ge::graphStatus {function_name}(gert::TilingContext* context)", lines)
