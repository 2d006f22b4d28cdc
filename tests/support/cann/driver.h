// Reads the calls that `cann_context.py` encodes, and prints the result of the tiling function for each call.
// `ops`, `dtypes`, `formats` and `failed_check` are declared before this file is included.
#include <cstdio>
#include <cstring>

static std::int64_t stream[1 << 22];
static const std::int64_t* cursor = stream;

static const std::int64_t* read_list() {
  const std::int64_t* entries = cursor + 1;
  cursor = entries + *cursor;
  return entries;
}

static const gert::Tensor* read_tensor(gert::Tensor& tensor) {
  if (!*cursor++) return nullptr;
  tensor.dtype = dtypes[*cursor++];
  tensor.format = ge::Format(formats[*cursor++] | 1 << 24);
  tensor.shape.rank = *cursor;
  tensor.shape.dims = read_list();
  tensor.placement = *cursor++ ? gert::kOnHost : gert::kOnDeviceHbm;
  const bool has_data = *cursor;
  const void* data = read_list();
  // Dereferencing a device address must crash.
  tensor.address = tensor.placement != gert::kOnHost ? reinterpret_cast<void*>(8) : has_data ? data : nullptr;
  return &tensor;
}

int main() {
  const std::int64_t* end = stream + std::fread(stream, 8, sizeof stream / 8, stdin);
  if (!std::feof(stdin)) return 1;
  while (cursor != end) {
    gert::TilingContext context{};
    gert::Tensor inputs[32], outputs[32];
    const auto tiling_function = ops[*cursor++];
    fe::PlatFormInfos platform{*cursor++, *cursor++, *cursor++, *cursor++, *cursor++};
    context.platform = &platform;
    context.schedule_mode = 0xAB;
    context.data.capacity = *cursor++;
    context.data.bytes = new unsigned char[context.data.capacity];
    std::memset(context.data.bytes, 0xAB, context.data.capacity);
    for (int n = 0, count = *cursor++; n < count; ++n) context.inputs[n] = read_tensor(inputs[n]);
    for (int n = 0, count = *cursor++; n < count; ++n) context.outputs[n] = read_tensor(outputs[n]);
    for (int n = 0, count = *cursor++; n < count; ++n) context.attrs.values[n] = read_list();
    failed_check = "-";
    if (tiling_function(&context) == ge::GRAPH_SUCCESS) {
      std::printf("ok %llu %u %zu %u ", static_cast<unsigned long long>(context.key), context.block_dim,
                  context.workspace, context.schedule_mode);
      for (std::size_t n = 0; n < context.data.size; ++n) std::printf("%02x", context.data.bytes[n]);
      std::puts("");
    } else {
      std::printf("failed %s\n", failed_check);
    }
    delete[] context.data.bytes;
  }
}
