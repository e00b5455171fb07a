// Which kind of device runs the code of each target.

#ifndef OPKILN_ABI_DEVICE_H_
#define OPKILN_ABI_DEVICE_H_

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>
#include <utility>

namespace opkiln::abi {

enum class Device : uint8_t { kCpu, kCuda, kAscend };

inline constexpr auto kTargetDevices = std::to_array<std::pair<std::string_view, Device>>({
    {"x86-64-v3", Device::kCpu},
    {"x86-64-v4", Device::kCpu},
    {"x86-64-v4-bf16", Device::kCpu},
    {"aarch64", Device::kCpu},
    {"sm_80", Device::kCuda},
    {"sm_90", Device::kCuda},
    {"ascend-910b", Device::kAscend},
    {"ascend-910b3", Device::kAscend},
});

// For a target that adds only bf16 products to another, that other one. Its kernels serve both.
constexpr std::optional<std::string_view> BaseTargetOf(std::string_view target) {
  if (target == "x86-64-v4-bf16") return "x86-64-v4";
  return std::nullopt;
}

// The next target down whose kernels run wherever this one's do, though more slowly.
constexpr std::optional<std::string_view> LowerTargetOf(std::string_view target) {
  if (target == "x86-64-v4") return "x86-64-v3";
  return BaseTargetOf(target);
}

// Nothing for a target that this release does not know.
constexpr std::optional<Device> DeviceOf(std::string_view target) {
  for (const auto& [name, device] : kTargetDevices) {
    if (name == target) return device;
  }
  return std::nullopt;
}

}  // namespace opkiln::abi

#endif  // OPKILN_ABI_DEVICE_H_
