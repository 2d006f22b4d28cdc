// A stub of the part of CANN's tiling context that exported tiling functions use. Enum values differ from CANN's.
#pragma once

#include <cstddef>
#include <cstdint>

namespace fe { class PlatFormInfos; }

namespace ge {
using graphStatus = std::uint32_t;
constexpr graphStatus GRAPH_SUCCESS = 0, GRAPH_FAILED = 0xFFFFFFFF;
enum DataType {
  DT_BF16, DT_BOOL, DT_COMPLEX64, DT_DOUBLE, DT_FLOAT, DT_FLOAT16, DT_FLOAT4_E1M2, DT_FLOAT4_E2M1, DT_FLOAT8_E4M3FN,
  DT_FLOAT8_E5M2, DT_FLOAT8_E8M0, DT_HIFLOAT8, DT_INT16, DT_INT32, DT_INT4, DT_INT64, DT_INT8, DT_STRING, DT_UINT16,
  DT_UINT32, DT_UINT64, DT_UINT8, DT_UNDEFINED,
};
enum Format : int {
  FORMAT_FRACTAL_NZ, FORMAT_FRACTAL_Z, FORMAT_HWCN, FORMAT_MD, FORMAT_NC1HWC0, FORMAT_NCDHW, FORMAT_NCHW, FORMAT_NCL,
  FORMAT_ND, FORMAT_NDC1HWC0, FORMAT_NDHWC, FORMAT_NHWC,
};
// The higher bits of a format hold its sub-format.
inline int GetPrimaryFormat(int format) { return format & 0xFF; }
}  // namespace ge

namespace gert {
enum TensorPlacement { kOnDeviceHbm, kOnHost };
struct TensorPlacementUtils {
  static bool IsOnHost(TensorPlacement placement) { return placement == kOnHost; }
};

struct Shape {
  std::size_t rank;
  const std::int64_t* dims;
  std::size_t GetDimNum() const { return rank; }
  const std::int64_t& operator[](std::size_t axis) const { return dims[axis]; }
};

struct StorageShape {
  Shape shape;
  const Shape& GetStorageShape() const { return shape; }
};

struct CompileTimeTensorDesc {
  ge::DataType dtype;
  ge::Format format;
  ge::DataType GetDataType() const { return dtype; }
  ge::Format GetStorageFormat() const { return format; }
};

struct Tensor : StorageShape, CompileTimeTensorDesc {
  TensorPlacement placement;
  const void* address;
  TensorPlacement GetPlacement() const { return placement; }
  const void* GetAddr() const { return address; }
  std::int64_t GetShapeSize() const {
    std::int64_t size = 1;
    for (std::size_t axis = 0; axis < shape.rank; ++axis)
      if (__builtin_mul_overflow(size, shape[axis], &size)) return INT64_MIN;
    return size;
  }
};

// An attribute is untyped memory, so the wrong getter reads the wrong value.
struct RuntimeAttrs {
  const void* values[32];
  const std::int64_t* GetInt(std::size_t index) const { return static_cast<const std::int64_t*>(values[index]); }
  const float* GetFloat(std::size_t index) const { return static_cast<const float*>(values[index]); }
  const bool* GetBool(std::size_t index) const { return static_cast<const bool*>(values[index]); }
  const char* GetStr(std::size_t index) const { return static_cast<const char*>(values[index]); }
};

struct TilingData {
  unsigned char* bytes;
  std::size_t capacity, size;
  void* GetData() { return bytes; }
  std::size_t GetCapacity() const { return capacity; }
  void SetDataSize(std::size_t used) { size = used; }
};

struct TilingContext {
  const Tensor *inputs[32], *outputs[32];
  RuntimeAttrs attrs;
  fe::PlatFormInfos* platform;
  TilingData data;
  std::size_t workspace;
  std::uint64_t key;
  std::uint32_t block_dim, schedule_mode;

  const CompileTimeTensorDesc* GetRequiredInputDesc(std::size_t index) const { return inputs[index]; }
  const CompileTimeTensorDesc* GetOptionalInputDesc(std::size_t index) const { return inputs[index]; }
  const CompileTimeTensorDesc* GetOutputDesc(std::size_t index) const { return outputs[index]; }
  const StorageShape* GetRequiredInputShape(std::size_t index) const { return inputs[index]; }
  const StorageShape* GetOptionalInputShape(std::size_t index) const { return inputs[index]; }
  const StorageShape* GetOutputShape(std::size_t index) const { return outputs[index]; }
  const Tensor* GetRequiredInputTensor(std::size_t index) const { return inputs[index]; }
  const Tensor* GetOptionalInputTensor(std::size_t index) const { return inputs[index]; }
  const RuntimeAttrs* GetAttrs() const { return &attrs; }
  fe::PlatFormInfos* GetPlatformInfo() const { return platform; }
  TilingData* GetRawTilingData() { return &data; }
  std::size_t* GetWorkspaceSizes(std::size_t count) { return count == 1 ? &workspace : nullptr; }
  ge::graphStatus SetTilingKey(std::uint64_t value) { return key = value, ge::GRAPH_SUCCESS; }
  ge::graphStatus SetBlockDim(std::uint32_t value) { return block_dim = value, ge::GRAPH_SUCCESS; }
  ge::graphStatus SetScheduleMode(std::uint32_t value) { return schedule_mode = value, ge::GRAPH_SUCCESS; }
};
}  // namespace gert
