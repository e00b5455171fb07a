// Runs the loop IR of GPU kernels on the CPU: blocks, warps, shuffles, barriers and shared memory.

#ifndef OPKILN_TESTS_COMPILER_BACKENDS_CUDA_EMULATOR_H_
#define OPKILN_TESTS_COMPILER_BACKENDS_CUDA_EMULATOR_H_

#include <cstddef>
#include <cstdint>
#include <span>

#include "absl/status/status.h"
#include "compiler/loop/loop_ir.h"

namespace opkiln::testing {

// One or the other.
struct EmulatedParameter {
  std::span<std::byte> memory;
  int64_t number = 0;
};

// A block's threads run in lockstep, so a race could not show as a wrong value. Instead it is an
// error for two threads to touch the same shared memory between two barriers, unless both read. So
// are accesses out of bounds or misaligned, reads of unwritten shared memory, writes to a buffer
// that was loaded as read-only, and barriers or shuffles that only some threads reach.
absl::Status Emulate(const loop::Function& function, int64_t blocks,
                     std::span<const EmulatedParameter> parameters);

}  // namespace opkiln::testing

#endif  // OPKILN_TESTS_COMPILER_BACKENDS_CUDA_EMULATOR_H_
