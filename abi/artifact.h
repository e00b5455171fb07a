// What the compiler produces and the runtime launches. docs/formats.md gives the byte layout.

#ifndef OPKILN_ABI_ARTIFACT_H_
#define OPKILN_ABI_ARTIFACT_H_

#include <algorithm>
#include <compare>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "abi/dtype.h"
#include "abi/tile_program.h"

namespace opkiln::abi {

inline constexpr uint32_t kAbiVersion = 1;

// Both kinds of scratch memory start on this boundary. They need not be zeroed.
inline constexpr uint64_t kScratchAlignment = 64;

// On a GPU, an argument starts on a multiple of the largest power of two that divides both this and
// its size in bytes.
inline constexpr uint64_t kGpuAlignment = 16;

// A number that may depend on the arguments of a launch. One that is not negative stands for
// itself, and ~i for the value of formula i.
using Size = int64_t;

// One step in working out the sizes of a launch. Operands are numbers or earlier formulas.
struct Formula {
  enum class Op : uint8_t {
    kExtent = 0,  // Of the input in slot `a`, along axis `b`.
    kStride = 1,  // Likewise.
    kAdd = 2,
    kSubtract = 3,  // At least 0.
    kMultiply = 4,
    kDivideDown = 5,  // A zero divisor gives 0.
    kDivideUp = 6,
    kMin = 7,
    kMax = 8,
    kThreads = 9,  // How many the launch has. It may decide how work is shared, but no result.
  };

  Op op = Op::kExtent;
  Size a = 0;
  Size b = 0;

  auto operator<=>(const Formula&) const = default;
};

// A launch in which a formula would exceed this is refused.
inline constexpr int64_t kMaxFormulaValue = int64_t{1} << 56;

// A launch is refused unless the formula's value lies in this range.
struct Precondition {
  Size value = 0;
  int64_t least = 0;
  int64_t most = 0;
  std::string reason;  // Completes "..., since".

  bool operator==(const Precondition&) const = default;
};

inline int64_t ValueOf(Size size, std::span<const int64_t> formula_values) {
  return size >= 0 ? size : formula_values[~size];
}

// Of a formula that reads only its operands. Saturates just above kMaxFormulaValue.
constexpr int64_t Compute(Formula::Op op, int64_t a, int64_t b) {
  switch (op) {
    case Formula::Op::kAdd:
      return std::min(a + b, kMaxFormulaValue + 1);
    case Formula::Op::kSubtract:
      return std::max<int64_t>(a - b, 0);
    case Formula::Op::kMultiply:
      return b != 0 && a > kMaxFormulaValue / b ? kMaxFormulaValue + 1 : a * b;
    case Formula::Op::kDivideDown:
      return b == 0 ? 0 : a / b;
    case Formula::Op::kDivideUp:
      return b == 0 ? 0 : (a + b - 1) / b;
    case Formula::Op::kMin:
      return std::min(a, b);
    case Formula::Op::kMax:
      return std::max(a, b);
    case Formula::Op::kExtent:
    case Formula::Op::kStride:
    case Formula::Op::kThreads:
      break;
  }
  return 0;
}

// What a pointer to an empty tensor or to the end of the scratch must have behind it. An idle lane
// reads the start of its buffer, whatever that buffer's size at launch.
inline constexpr int64_t kIdleReadBytes = 128;

enum class Access : uint8_t { kRead = 0, kWrite = 1, kReadWrite = 2 };

// A buffer that is aligned to its element. One that is written may overlap no other.
struct Argument {
  DType dtype = DType::kF32;
  std::vector<Size> shape;
  Access access = Access::kRead;
  std::vector<Size> strides;  // In elements. None if it is dense and row-major.

  bool operator==(const Argument&) const = default;
};

// Where one of a step's parameters comes from.
struct Binding {
  enum class Kind : uint8_t { kArgument = 0, kScratch = 1, kNumber = 2 };

  Kind kind = Kind::kArgument;
  // The argument's slot, a byte offset into the launch's scratch, or a number to pass as a pointer.
  Size position = 0;

  bool operator==(const Binding&) const = default;
};

// One function of the code, applied to some buffers. Its tasks are independent: any split of
// [0, task_count) over threads gives the same bytes.
struct Step {
  std::string symbol;  // Several steps may share one.
  std::vector<Binding> bindings;
  Size task_count = 1;
  // Rough nanoseconds per task, from which a runtime decides whether threads pay.
  Size task_cost = 1;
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
  std::vector<Formula> formulas;               // None if all shapes are static.
  std::vector<Argument> arguments;
  std::vector<Step> steps;
  Size scratch_bytes = 0;         // One block, shared by all steps of a launch.
  Size thread_scratch_bytes = 0;  // One block for each thread that runs tasks.
  // For a CPU, an ELF shared object without relocations or outside symbols; for a GPU, PTX. Empty
  // if there are no steps. For an Ascend chip, C++.
  std::string code;
  // The PTX as NVIDIA's assembler left it, if the server has one. A driver may refuse it.
  std::string cubin;
  std::vector<tile::Function> tile_program;  // For an Ascend chip: what the C++ was printed from.
  std::vector<Precondition> preconditions;

  bool operator==(const Artifact&) const = default;
};

enum class StepStatus : int32_t { kOk = 0, kDivisionByZero = 1, kIndexOutOfRange = 2 };

// The signature of a step's symbol. `buffers` holds one word per binding.
using StepFunction = StepStatus (*)(void* const* buffers, void* thread_scratch, int64_t task_begin,
                                    int64_t task_end);

}  // namespace opkiln::abi

#endif  // OPKILN_ABI_ARTIFACT_H_
