// A stub of CANN's platform queries. It returns the platform fields of a case.
#pragma once

#include <cstdint>

namespace fe {
class PlatFormInfos {
 public:
  std::int64_t arch, aic_cores, aiv_cores, ub_bytes, lib_workspace_bytes;
};
}  // namespace fe

enum class NpuArch : std::uint32_t;

namespace platform_ascendc {
enum class CoreMemType { L1, UB };

class PlatformAscendC {
 public:
  explicit PlatformAscendC(fe::PlatFormInfos* fields) : fields_(fields) {}
  NpuArch GetCurNpuArch() const { return NpuArch(fields_->arch); }
  std::uint32_t GetCoreNumAic() const { return fields_->aic_cores; }
  std::uint32_t GetCoreNumAiv() const { return fields_->aiv_cores; }
  std::uint32_t GetLibApiWorkSpaceSize() const { return fields_->lib_workspace_bytes; }
  void GetCoreMemSize(CoreMemType type, std::uint64_t& size) const {
    size = type == CoreMemType::UB ? fields_->ub_bytes : 0;
  }

 private:
  fe::PlatFormInfos* fields_;
};
}  // namespace platform_ascendc
