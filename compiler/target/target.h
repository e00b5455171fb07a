// The machines that opkiln compiles for.

#ifndef OPKILN_COMPILER_TARGET_TARGET_H_
#define OPKILN_COMPILER_TARGET_TARGET_H_

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

namespace opkiln {

enum class Device : uint8_t { kCpu, kCuda, kAscend };

// Every value is fixed by the name, never read from the machine that compiles, so the name alone
// stands for a target in a cache key.
struct Target {
  std::string name;
  Device device = Device::kCpu;
  std::string triple;
  std::string processor;              // LLVM's name for it.
  std::vector<std::string> features;  // What a machine needs to run the code.
  int vector_bytes = 0;

  // The shape of a tile, if a request sets it. It is part of the key too.
  std::vector<int64_t> tile;

  // CPUs only.
  bool has_masked_loads = false;  // Of 32- and 64-bit lanes.
  bool has_mask_registers = false;
  bool has_scale = false;  // Multiplying by a power of two is one instruction.
  bool has_streaming_stores = false;
  bool has_nan_extremes = false;  // A float maximum that passes NaN on is one instruction.
  // The least that one core of this class has.
  int64_t l1_bytes = 0;
  int64_t l2_bytes = 0;
  // A kernel that moves more than this is taken to run from memory, not from the last-level cache.
  int64_t last_level_bytes = 0;

  // The multiprocessors of the largest common GPU, or an Ascend chip's vector cores.
  int processors = 0;
};

const std::vector<Target>& AllTargets();

// An unknown name gives INVALID_ARGUMENT with the known ones. "host" is the client's to resolve.
absl::StatusOr<Target> FindTarget(std::string_view name);

}  // namespace opkiln

#endif  // OPKILN_COMPILER_TARGET_TARGET_H_
