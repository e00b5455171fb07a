// The machines that opkiln compiles for.

#ifndef OPKILN_COMPILER_TARGET_TARGET_H_
#define OPKILN_COMPILER_TARGET_TARGET_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

namespace opkiln {

// Every value is fixed by the name, never read from the machine that compiles, so the name alone
// stands for a target in a cache key.
struct Target {
  std::string name;
  std::string triple;
  std::string processor;              // LLVM's name for it.
  std::string llvm_features;          // Beyond those of the processor.
  std::vector<std::string> features;  // What a machine needs to run the code.
  int vector_bytes = 0;
  // Whether a worker that has the vendor's assembler adds its output to the artifact.
  bool has_assembler = false;

  // The shape of a tile, if a request sets it. It is part of the key too.
  std::vector<int64_t> tile;

  // CPUs only.
  int vector_registers = 0;
  bool has_masked_loads = false;  // Of 32- and 64-bit lanes.
  bool has_mask_registers = false;
  bool has_scale = false;  // Multiplying by a power of two is one instruction.
  bool has_streaming_stores = false;
  bool has_nan_extremes = false;  // A float maximum that passes NaN on is one instruction.
  // One instruction multiplies neighbouring pairs of this type, and sums each pair in 32 bits.
  bool has_i16_pairs = false;
  bool has_bf16_pairs = false;
  // The least that one core of this class has.
  int64_t l1_bytes = 0;
  int64_t l2_bytes = 0;
  // A kernel that moves more than this is taken to run from memory, not from the last-level cache.
  int64_t last_level_bytes = 0;

  // The multiprocessors of the largest common GPU, or an Ascend chip's vector cores.
  int processors = 0;

  std::optional<size_t> tile_rank() const {
    return tile.empty() ? std::nullopt : std::optional(tile.size());
  }
};

// The same names as abi::kTargetDevices, which gives each one's device.
const std::vector<Target>& AllTargets();

// An unknown name gives INVALID_ARGUMENT with the known ones. "host" is the client's to resolve.
absl::StatusOr<Target> FindTarget(std::string_view name);

}  // namespace opkiln

#endif  // OPKILN_COMPILER_TARGET_TARGET_H_
