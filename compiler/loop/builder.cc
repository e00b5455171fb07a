#include "compiler/loop/builder.h"

#include <algorithm>
#include <array>
#include <numeric>
#include <utility>

namespace opkiln::loop {
namespace {

Instruction WithMask(Instruction access, std::optional<Value> mask) {
  if (mask) access.operands.push_back(*mask);
  return access;
}

bool HasEffect(Opcode opcode) {
  return opcode == Opcode::kStore || opcode == Opcode::kStreamFence || opcode == Opcode::kSet ||
         opcode == Opcode::kLoop || opcode == Opcode::kIf || opcode == Opcode::kReport ||
         opcode == Opcode::kBarrier || opcode == Opcode::kPrefetch;
}

}  // namespace

Builder::Builder(DType index_dtype) : index_dtype_(index_dtype), open_(1) {}

Value Builder::Place(Instruction instruction, size_t depth) {
  const auto value = static_cast<Value>(instructions_.size());
  instructions_.push_back(std::move(instruction));
  depths_.push_back(depth);
  open_[depth].values.push_back(value);
  return value;
}

Value Builder::Pure(const Instruction& instruction) {
  size_t depth = 0;
  for (const Value operand : instruction.operands) depth = std::max(depth, depths_[operand]);
  const auto [entry, is_new] = open_[depth].known.try_emplace(instruction);
  if (is_new) entry->second = Place(instruction, depth);
  return entry->second;
}

Value Builder::Ordered(Instruction instruction) {
  return Place(std::move(instruction), open_.size() - 1);
}

Value Builder::Constant(Type type, uint64_t bits) {
  return Pure({.opcode = Opcode::kConstant, .type = type, .number = static_cast<int64_t>(bits)});
}

Value Builder::Index(int64_t number) { return Constant({index_dtype_}, number); }

std::optional<int64_t> Builder::ConstantIndex(Value value) const {
  const Instruction& instruction = instructions_[value];
  if (instruction.opcode != Opcode::kConstant || instruction.type != Type{index_dtype_}) {
    return std::nullopt;
  }
  return instruction.number;
}

std::optional<bool> Builder::ConstantBool(Value value) const {
  const Instruction& instruction = instructions_[value];
  if (instruction.opcode != Opcode::kConstant || instruction.type != Type{DType::kBool})
    return std::nullopt;
  return instruction.number != 0;
}

std::optional<Value> Builder::FoldLogic(ScalarOp op, std::span<const Value> operands) const {
  if (op == ScalarOp::kSelect) {
    if (const std::optional<bool> condition = ConstantBool(operands[0]))
      return operands[*condition ? 1 : 2];
  }
  if (op != ScalarOp::kAnd && op != ScalarOp::kOr) return std::nullopt;
  for (const int side : {0, 1}) {
    if (const std::optional<bool> known = ConstantBool(operands[side]))
      return operands[*known == (op == ScalarOp::kOr) ? side : 1 - side];
  }
  return std::nullopt;
}

Value Builder::Apply(ScalarOp op, DType dtype, std::span<const Value> operands) {
  if (const std::optional<Value> folded = FoldLogic(op, operands)) return *folded;
  Instruction instruction{.opcode = Opcode::kScalar, .type = {dtype}, .op = op};
  int& lanes = instruction.type.lanes;
  for (const Value operand : operands) lanes = std::max(lanes, TypeOf(operand).lanes);
  for (const Value operand : operands) instruction.operands.push_back(Splat(operand, lanes));
  return Pure(instruction);
}

std::optional<Value> Builder::FoldIndex(ScalarOp op, Value a, Value b) {
  const std::optional<int64_t> left = ConstantIndex(a);
  const std::optional<int64_t> right = ConstantIndex(b);
  if (op == ScalarOp::kAdd && left == 0) return b;
  if (op == ScalarOp::kAdd && right == 0) return a;
  if ((op == ScalarOp::kMul || op == ScalarOp::kDiv) && (left == 0 || right == 1)) return a;
  if (op == ScalarOp::kRem && (left == 0 || right == 1)) return Index(0);
  return std::nullopt;
}

Value Builder::Binary(ScalarOp op, Value a, Value b) {
  if (const std::optional<Value> folded = FoldIndex(op, a, b)) return *folded;
  return Apply(op, IsComparison(op) ? DType::kBool : TypeOf(a).dtype, std::array{a, b});
}

Value Builder::Convert(Value value, DType dtype) {
  return TypeOf(value).dtype == dtype ? value : Apply(ScalarOp::kConvert, dtype, std::array{value});
}

Value Builder::Select(Value condition, Value a, Value b) {
  return Apply(ScalarOp::kSelect, TypeOf(a).dtype, std::array{condition, a, b});
}

Value Builder::Splat(Value value, int lanes) {
  const Type type = {TypeOf(value).dtype, lanes};
  if (TypeOf(value) == type) return value;
  if (instructions_[value].opcode == Opcode::kConstant) {
    return Constant(type, instructions_[value].number);
  }
  return Pure({.opcode = Opcode::kSplat, .type = type, .operands = {value}});
}

Value Builder::Shuffle(Value a, Value b, std::vector<int> picks) {
  const Type type = {TypeOf(a).dtype, static_cast<int>(picks.size())};
  return Pure(
      {.opcode = Opcode::kShuffle, .type = type, .operands = {a, b}, .picks = std::move(picks)});
}

Value Builder::LaneMask(int active, int lanes) {
  std::vector<int> picks(lanes, lanes);
  std::fill_n(picks.begin(), active, 0);
  const Type type = {DType::kBool, lanes};
  const Value on = Constant(type, 1);
  return Shuffle(on, Constant(type, 0), std::move(picks));
}

Value Builder::ScanLanes(ScalarOp op, Value vector, Value identity) {
  const int lanes = TypeOf(vector).lanes;
  for (int shift = 1; shift < lanes; shift *= 2) {
    std::vector<int> picks(lanes);
    std::iota(picks.begin(), picks.end(), lanes - shift);
    vector = Binary(op, Shuffle(Splat(identity, lanes), vector, std::move(picks)), vector);
  }
  return vector;
}

Value Builder::ReduceLanes(ScalarOp op, Value vector) {
  for (int half = TypeOf(vector).lanes / 2; half >= 1; half /= 2) {
    std::vector<int> picks(half);
    std::iota(picks.begin(), picks.end(), 0);
    const Value low = Shuffle(vector, vector, picks);
    std::iota(picks.begin(), picks.end(), half);
    vector = Binary(op, low, Shuffle(vector, vector, picks));
  }
  return vector;
}

Value Builder::Advance(Value pointer, Value index, int64_t stride) {
  if (stride == 0 || ConstantIndex(index) == 0) return pointer;
  return Pure({.opcode = Opcode::kAdvance,
               .type = TypeOf(pointer),
               .operands = {pointer, index},
               .number = stride});
}

Value Builder::LoadInvariant(Value pointer, int lanes, Memory memory, std::optional<Value> mask) {
  return Pure(WithMask({.opcode = Opcode::kLoad,
                        .type = {TypeOf(pointer).dtype, lanes},
                        .operands = {pointer},
                        .memory = memory},
                       mask));
}

Value Builder::Load(Value pointer, int lanes, Memory memory, std::optional<Value> mask) {
  return Ordered(WithMask({.opcode = Opcode::kLoad,
                           .type = {TypeOf(pointer).dtype, lanes},
                           .operands = {pointer},
                           .memory = memory},
                          mask));
}

void Builder::Store(Value pointer, Value value, Memory memory, std::optional<Value> mask) {
  Ordered(WithMask({.opcode = Opcode::kStore,
                    .type = TypeOf(value),
                    .operands = {pointer, value},
                    .memory = memory},
                   mask));
}

void Builder::Prefetch(Value pointer, int64_t offset) {
  Ordered({.opcode = Opcode::kPrefetch,
           .type = TypeOf(pointer),
           .operands = {pointer},
           .memory = {.offset = offset}});
}

void Builder::Report(Value failed, int64_t status) {
  size_t depth = open_.size() - 1;
  while (depth > depths_[failed] && open_[depth].is_sure_to_run) --depth;
  const Instruction report = {.opcode = Opcode::kReport, .operands = {failed}, .number = status};
  const auto [entry, is_new] = open_[depth].known.try_emplace(report);
  if (is_new) entry->second = Place(report, depth);
}

Value Builder::Variable(Value initial) {
  const Value variable = Ordered({.opcode = Opcode::kVariable, .type = TypeOf(initial)});
  Set(variable, initial);
  return variable;
}

Value Builder::Get(Value variable) {
  return Ordered({.opcode = Opcode::kGet, .type = TypeOf(variable), .operands = {variable}});
}

void Builder::Set(Value variable, Value value) {
  Ordered({.opcode = Opcode::kSet, .type = TypeOf(variable), .operands = {variable, value}});
}

// The instruction joins its parent last, after all that was hoisted out of it.
void Builder::Nest(Instruction instruction, bool is_sure_to_run,
                   absl::FunctionRef<void(Value)> body) {
  const auto value = static_cast<Value>(instructions_.size());
  instructions_.push_back(std::move(instruction));
  depths_.push_back(open_.size());
  open_.emplace_back().is_sure_to_run = is_sure_to_run;
  body(value);
  instructions_[value].body = std::move(open_.back().values);
  open_.pop_back();
  open_.back().values.push_back(value);
}

void Builder::Loop(Value begin, Value end, int64_t step, absl::FunctionRef<void(Value)> body) {
  const std::optional<int64_t> first = ConstantIndex(begin);
  const std::optional<int64_t> limit = ConstantIndex(end);
  if (first && limit && *limit - *first <= step) {
    if (*first < *limit) body(begin);
    return;
  }
  Nest({.opcode = Opcode::kLoop, .type = {index_dtype_}, .operands = {begin, end}, .number = step},
       /*is_sure_to_run=*/first && limit, body);
}

void Builder::If(Value condition, absl::FunctionRef<void()> body) {
  Nest({.opcode = Opcode::kIf, .type = {DType::kBool}, .operands = {condition}},
       /*is_sure_to_run=*/false, [&](Value) { body(); });
}

Function Builder::Finish() && {
  std::vector<bool> is_live(instructions_.size(), false);
  for (size_t value = instructions_.size(); value-- > 0;) {
    if (HasEffect(instructions_[value].opcode)) is_live[value] = true;
    if (!is_live[value]) continue;
    for (const Value operand : instructions_[value].operands) is_live[operand] = true;
  }
  const auto is_dead = [&](Value value) { return !is_live[value]; };
  Function function = {std::move(instructions_), std::move(open_.front().values)};
  std::erase_if(function.body, is_dead);
  for (Instruction& instruction : function.instructions) std::erase_if(instruction.body, is_dead);
  return function;
}

}  // namespace opkiln::loop
