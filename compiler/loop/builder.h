#ifndef OPKILN_COMPILER_LOOP_BUILDER_H_
#define OPKILN_COMPILER_LOOP_BUILDER_H_

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "compiler/loop/loop_ir.h"

namespace opkiln::loop {

// Builds one function. An instruction without effects is made once, in the outermost loop that has
// its operands, so a lowering just asks for what it needs where it needs it: common subexpressions
// and loop invariants take no passes. Index arithmetic with 0 or 1 and logic on constants are
// folded.
class Builder {
 public:
  // Indices have `index_dtype`, and are never negative.
  explicit Builder(DType index_dtype = DType::kI64);

  Type TypeOf(Value value) const { return instructions_[value].type; }

  // Any instruction whose value depends on its operands alone.
  Value Pure(const Instruction& instruction);
  // Any other, placed where the builder stands.
  Value Ordered(Instruction instruction);

  Value Constant(Type type, uint64_t bits);
  Value Index(int64_t number);
  std::optional<int64_t> ConstantIndex(Value value) const;
  std::optional<bool> ConstantBool(Value value) const;

  // Scalar operands beside vectors are splatted.
  Value Apply(ScalarOp op, DType dtype, std::span<const Value> operands);
  Value Binary(ScalarOp op, Value a, Value b);
  Value WithNumber(ScalarOp op, Value index, int64_t number) {
    return Binary(op, index, Index(number));
  }
  Value Convert(Value value, DType dtype);
  Value LaneIndex(Type type) { return Pure({.opcode = Opcode::kLaneIndex, .type = type}); }
  Value Select(Value condition, Value a, Value b);
  Value Splat(Value value, int lanes);
  Value Shuffle(Value a, Value b, std::vector<int> picks);
  // True in the first `active` of `lanes` lanes.
  Value LaneMask(int active, int lanes);
  // Lane i joins lanes 0 to i.
  Value ScanLanes(ScalarOp op, Value vector, Value identity);
  // Joins a vector's lanes pairwise into a scalar.
  Value ReduceLanes(ScalarOp op, Value vector);

  Value Advance(Value pointer, Value index, int64_t stride);
  // From memory that this function does not write before the load. A mask needs a stride of 1.
  Value LoadInvariant(Value pointer, int lanes, Memory memory,
                      std::optional<Value> mask = std::nullopt);
  Value Load(Value pointer, int lanes, Memory memory, std::optional<Value> mask = std::nullopt);
  void Store(Value pointer, Value value, Memory memory, std::optional<Value> mask = std::nullopt);
  void Prefetch(Value pointer, int64_t offset = 0);
  // Moves out of the loops that are sure to run, as far as `failed` allows.
  void Report(Value failed, int64_t status);

  Value Variable(Value initial);
  Value Get(Value variable);
  void Set(Value variable, Value value);
  // The same value, but nothing that is computed from it moves out of the open loop or branch.
  Value Pinned(Value value) { return Get(Variable(value)); }

  // With constant bounds that give at most one trip, makes no loop.
  void Loop(Value begin, Value end, int64_t step, absl::FunctionRef<void(Value index)> body);
  // Loads inside may be hoisted, so the condition must not be what makes them safe.
  void If(Value condition, absl::FunctionRef<void()> body);

  // Drops dead instructions.
  Function Finish() &&;

 private:
  struct OpenBody {
    std::vector<Value> values;
    absl::flat_hash_map<Instruction, Value> known;
    bool is_sure_to_run = false;
  };

  Value Place(Instruction instruction, size_t depth);
  void Nest(Instruction instruction, bool is_sure_to_run, absl::FunctionRef<void(Value)> body);
  std::optional<Value> FoldLogic(ScalarOp op, std::span<const Value> operands) const;
  std::optional<Value> FoldIndex(ScalarOp op, Value a, Value b);

  DType index_dtype_;
  std::vector<Instruction> instructions_;
  std::vector<size_t> depths_;  // By value.
  std::vector<OpenBody> open_;  // Outermost first.
};

}  // namespace opkiln::loop

#endif  // OPKILN_COMPILER_LOOP_BUILDER_H_
