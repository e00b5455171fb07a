// What the compiler produces and the runtime launches. docs/formats.md gives the byte layout.

#ifndef OPKILN_ABI_ARTIFACT_H_
#define OPKILN_ABI_ARTIFACT_H_

#include <cstdint>
#include <string>
#include <vector>

#include "abi/dtype.h"

namespace opkiln::abi {

inline constexpr uint32_t kAbiVersion = 1;

// Both kinds of scratch memory start on this boundary. They need not be zeroed.
inline constexpr uint64_t kScratchAlignment = 64;

// On a GPU, an argument starts on a multiple of the largest power of two that divides both this and
// its size in bytes.
inline constexpr uint64_t kGpuAlignment = 16;

enum class Access : uint8_t { kRead = 0, kWrite = 1, kReadWrite = 2 };

// A dense row-major buffer, aligned to its element. One that is written may overlap no other.
struct Argument {
  DType dtype = DType::kF32;
  std::vector<int64_t> shape;
  Access access = Access::kRead;

  bool operator==(const Argument&) const = default;
};

// Where one of a step's pointers comes from.
struct Binding {
  enum class Kind : uint8_t { kArgument = 0, kScratch = 1 };

  Kind kind = Kind::kArgument;
  uint64_t position = 0;  // The argument's slot, or a byte offset into the launch's scratch.

  bool operator==(const Binding&) const = default;
};

// One function of the code, applied to some buffers. Its tasks are independent: any split of
// [0, task_count) over threads gives the same bytes.
struct Step {
  std::string symbol;  // Several steps may share one.
  std::vector<Binding> bindings;
  int64_t task_count = 1;
  // Rough nanoseconds per task, from which a runtime decides whether threads pay.
  int64_t task_cost = 1;
  // Steps are listed in wave order. Those of one wave may run at once; a wave starts when all
  // earlier ones have ended.
  uint32_t wave = 0;
  uint32_t block_threads = 0;  // On a GPU, where a task is a block. Zero on a CPU.

  bool operator==(const Step&) const = default;
};

struct Artifact {
  uint32_t abi_version = kAbiVersion;
  std::string target;
  std::vector<std::string> required_features;  // In LLVM's spelling, such as "avx2".
  std::vector<Argument> arguments;
  std::vector<Step> steps;
  uint64_t scratch_bytes = 0;         // One block, shared by all steps of a launch.
  uint64_t thread_scratch_bytes = 0;  // One block for each thread that runs tasks.
  // For a CPU, an ELF shared object without relocations or outside symbols; for a GPU, PTX. Empty
  // if there are no steps.
  std::string code;

  bool operator==(const Artifact&) const = default;
};

enum class StepStatus : int32_t { kOk = 0, kDivisionByZero = 1 };

// The signature of a step's symbol. `buffers` holds one pointer per binding.
using StepFunction = StepStatus (*)(void* const* buffers, void* thread_scratch, int64_t task_begin,
                                    int64_t task_end);

}  // namespace opkiln::abi

#endif  // OPKILN_ABI_ARTIFACT_H_
