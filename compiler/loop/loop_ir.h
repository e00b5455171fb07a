// The loop IR: one step's code in its final form, with explicit vectors and nothing left for an
// optimiser to find. Values are SSA; what a loop carries is held in variables.

#ifndef OPKILN_COMPILER_LOOP_LOOP_IR_H_
#define OPKILN_COMPILER_LOOP_LOOP_IR_H_

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "abi/dtype.h"
#include "absl/container/inlined_vector.h"
#include "compiler/scalar/scalar_op.h"

namespace opkiln::loop {

// A position in Function::instructions.
using Value = int32_t;

struct Type {
  DType dtype = DType::kI64;  // For a pointer, that of its elements.
  int lanes = 1;

  bool operator==(const Type&) const = default;
};

// Operands are in brackets; `number` is the instruction's own.
enum class Opcode : uint8_t {
  kConstant,  // The bits `number` in every lane.
  kScalar,    // `op`, lane by lane.
  // (sums, a, b): to each 32-bit lane, adds the products of the two halves of that lane in a and b.
  // Those are bf16 for float sums, else i16. Only where the target has such pairs.
  kAddPairProducts,
  kLaneIndex,  // 0, 1, 2 and so on.
  kSplat,      // (scalar)
  kShuffle,    // (a, b): lane i is lane `picks[i]` of a followed by b. One pick gives a scalar.

  kBuffer,         // The step's parameter `number`, as a pointer.
  kNumber,         // The same, as an integer.
  kTable,          // A pointer to the function's table `number`.
  kThreadScratch,  // A pointer `number` bytes into the thread's scratch.
  kAdvance,        // (pointer, index): index times `number` elements further.
  kPointerCast,    // (pointer): the same address, for elements of another dtype.
  kIsAligned,      // (pointer): whether it is a multiple of `number` bytes.
  kLoad,           // (pointer, and perhaps a mask), by `memory`. Idle lanes are zero.
  kGather,         // (pointer, offsets): each lane from that many elements further.
  kStore,          // (pointer, value, and perhaps a mask of the first few lanes), by `memory`.
  kPrefetch,       // (pointer), by `memory`. A hint, whose address may lie outside any buffer.
  kStreamFence,    // Orders streaming stores before all later stores.

  kVariable,
  kGet,  // (variable)
  kSet,  // (variable, value)

  kTaskBegin,
  kTaskEnd,
  kLoop,    // (begin, end): runs `body` in steps of `number`. Its value is the index.
  kIf,      // (condition): runs `body`.
  kReport,  // (mask): if a lane is true, the step fails with the abi::StepStatus `number`.

  // GPUs only.
  kThreadIndex,
  kBlockIndex,
  kShared,        // A pointer `number` bytes into the block's shared memory.
  kBarrier,       // Waits for the block's threads, and makes their stores visible to each other.
  kWarpExchange,  // (value): that of the thread whose index differs in the bit `number`.
};

// Lane i is at element `offset + i * stride`, for i below `active_lanes`.
struct Memory {
  int64_t offset = 0;
  int64_t stride = 1;
  int active_lanes = 1;
  bool is_aligned = false;    // To the whole vector, not only to an element.
  bool is_streaming = false;  // Past the caches. Needs alignment.
  bool is_read_only = false;  // Nothing writes this memory while the step runs.

  bool operator==(const Memory&) const = default;
};

struct Instruction {
  Opcode opcode = Opcode::kConstant;
  Type type;
  absl::InlinedVector<Value, 3> operands;
  ScalarOp op = ScalarOp::kAdd;
  int64_t number = 0;
  Memory memory;
  std::vector<int> picks;
  std::vector<Value> body;

  bool operator==(const Instruction&) const = default;

  template <typename H>
  friend H AbslHashValue(H state, const Instruction& i) {
    return H::combine(std::move(state), i.opcode, i.type.dtype, i.type.lanes, i.operands, i.op,
                      i.number, i.memory.offset, i.picks);
  }
};

struct Function {
  std::vector<Instruction> instructions;  // Those that no body lists are dead.
  std::vector<Value> body;
  std::vector<std::string> tables;
  int block_threads = 0;  // GPUs only, as is the next.
  int64_t shared_bytes = 0;

  bool operator==(const Function&) const = default;

  template <typename H>
  friend H AbslHashValue(H state, const Function& function) {
    return H::combine(std::move(state), function.instructions);
  }
};

std::string Print(const Function& function);

}  // namespace opkiln::loop

#endif  // OPKILN_COMPILER_LOOP_LOOP_IR_H_
