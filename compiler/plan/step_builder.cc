#include "compiler/plan/step_builder.h"

#include <algorithm>
#include <limits>

#include "base/find_or_add.h"

namespace opkiln {
namespace {

using loop::Opcode;
using loop::Value;

constexpr int64_t kScratchLine = abi::kScratchAlignment;

}  // namespace

Value StepBuilder::PointerTo(BufferId id) {
  const Buffer& buffer = program_.buffers[id];
  if (buffer.table)
    return Pure(
        {.opcode = Opcode::kTable, .type = {buffer.dtype}, .number = FindOrAdd(tables_, id)});
  return Pure({.opcode = Opcode::kBuffer,
               .type = {buffer.dtype},
               .number = FindOrAdd(parameters_, StepParameter(id))});
}

Value StepBuilder::Size(const Extent& size) {
  if (size.is_static()) return Index(size.value());
  return Pure({.opcode = Opcode::kNumber,
               .type = TypeOf(Index(0)),
               .number = FindOrAdd(parameters_, StepParameter(size))});
}

Value StepBuilder::Moved(Value pointer, Value index, const Extent& stride) {
  if (stride.is_static()) return Advance(pointer, index, stride.value());
  return Advance(pointer, WithSize(ScalarOp::kMul, index, stride), 1);
}

Value StepBuilder::Moved(Value pointer, const Position& position) {
  for (const auto& [index, stride] : position.terms) pointer = Moved(pointer, index, stride);
  return pointer;
}

void StepBuilder::Shift(Position& position, int64_t count, const Extent& stride) {
  if (stride.is_static()) {
    position.offset += count * stride.value();
  } else {
    position.terms.emplace_back(Index(count), stride);
  }
}

void StepBuilder::AddOffset(Position& position, const Extent& offset) {
  if (offset.is_static()) {
    position.offset += offset.value();
  } else {
    position.terms.emplace(position.terms.begin(), Index(1), offset);
  }
}

loop::Memory StepBuilder::MemoryAt(const Position& position) {
  const int64_t stride = position.lane_stride.value();
  return {.offset = position.offset,
          .stride = std::max<int64_t>(stride, 1),
          .active_lanes = stride == 0 ? 1 : position.active_lanes};
}

Value StepBuilder::MakeIota(DType dtype, const Position& position, const Extent& base) {
  const auto number = [&](const Extent& n) {
    return n.is_static() ? Constant({dtype}, IntegerBits(dtype, n.value()))
                         : Convert(Size(n), dtype);
  };
  const auto times = [&](Value index, const Extent& stride) {
    return stride == 1 ? index : Binary(ScalarOp::kMul, index, number(stride));
  };
  Value sum = number(base);
  for (const auto& [index, stride] : position.terms) {
    if (stride != 0) sum = Binary(ScalarOp::kAdd, sum, times(Convert(index, dtype), stride));
  }
  if (position.offset != 0) sum = Binary(ScalarOp::kAdd, sum, number(position.offset));
  if (position.lane_stride == 0 || position.lanes == 1) return sum;
  return Binary(ScalarOp::kAdd, sum,
                times(LaneIndex({dtype, position.lanes}), position.lane_stride));
}

std::optional<Value> StepBuilder::ActiveMask(const Position& position) {
  if (position.mask || position.active_lanes == position.lanes) return position.mask;
  return LaneMask(position.active_lanes, position.lanes);
}

Value StepBuilder::Read(const Access& access, Position position,
                        std::span<const loop::Copies* const> operands, size_t copy,
                        const LoadHints& hints) {
  AddOffset(position, access.offset);
  if (position.lanes == 1) position.lane_stride = 0;
  const Extent& stride = position.lane_stride;
  if (operands.empty()) {
    if (stride.MayExceed(1) && (position.mask || !stride.is_static()))
      return Gather(access, position, std::nullopt, std::nullopt);
    loop::Memory memory = MemoryAt(position);
    memory.is_aligned = hints.is_aligned;
    memory.is_read_only = hints.is_read_only;
    const Value pointer = Moved(PointerTo(access.buffer), position);
    return stride == 0 ? LoadInvariant(pointer, 1, memory)
                       : LoadInvariant(pointer, position.lanes, memory, position.mask);
  }

  const Value is_valid = loop::CopyOf(*operands[0], copy);
  const Value shift = loop::CopyOf(*operands[1], copy);
  if (TypeOf(shift).lanes > 1 || stride.MayExceed(1))
    return Gather(access, position, is_valid, shift);
  return ReadShifted(access, position, is_valid, shift, hints);
}

// The lanes are neighbours, or all the same. If they are all valid or all not, the load needs no
// mask: it reads the start of the buffer instead.
Value StepBuilder::ReadShifted(const Access& access, const Position& position, Value is_valid,
                               Value shift, const LoadHints& hints) {
  const bool is_vector = position.lane_stride != 0;
  const int lanes = is_vector ? position.lanes : 1;
  loop::Memory memory = {.active_lanes = is_vector ? position.active_lanes : 1,
                         .is_read_only = hints.is_read_only};
  Position first = position;
  first.lane_stride = 0;
  const Value offset =
      Binary(ScalarOp::kAdd, MakeIota(DType::kI64, first), Convert(shift, DType::kI64));
  const Value base = PointerTo(access.buffer);

  const bool start_is_readable =
      program_.buffers[access.buffer].elements.factor() >= memory.active_lanes;
  if (TypeOf(is_valid).lanes == 1 && start_is_readable && !(is_vector && position.mask)) {
    memory.is_aligned = hints.is_aligned;
    return LoadInvariant(Advance(base, Select(is_valid, offset, Constant({DType::kI64}, 0)), 1),
                         lanes, memory);
  }
  if (!is_vector || !hints.has_masks) return Gather(access, position, is_valid, shift);
  Value mask = Splat(is_valid, lanes);
  if (const std::optional<Value> active = ActiveMask(position))
    mask = Binary(ScalarOp::kAnd, mask, *active);
  return LoadInvariant(Advance(base, offset, 1), lanes, memory, mask);
}

// Lanes that are idle or not valid read the start of the buffer.
Value StepBuilder::Gather(const Access& access, const Position& position,
                          std::optional<Value> is_valid, std::optional<Value> shift) {
  const Buffer& buffer = program_.buffers[access.buffer];
  const DType dtype =
      buffer.elements.IsAtMost(std::numeric_limits<int32_t>::max()) ? DType::kI32 : DType::kI64;
  Value offsets = MakeIota(dtype, position);
  if (shift) offsets = Binary(ScalarOp::kAdd, offsets, Convert(*shift, dtype));
  for (const std::optional<Value>& condition : {is_valid, ActiveMask(position)}) {
    if (condition) offsets = Select(*condition, offsets, Constant({dtype}, 0));
  }
  return Pure({.opcode = Opcode::kGather,
               .type = {buffer.dtype, position.lanes},
               .operands = {PointerTo(access.buffer), Splat(offsets, position.lanes)}});
}

void StepBuilder::ScatterInto(const ScatterKernel& scatter, const opkiln::Store& store,
                              const Position& position, loop::Evaluator& evaluator, size_t copy) {
  const auto value_of = [&](ExprId id) { return loop::CopyOf(evaluator.Evaluate(id), copy); };
  const Value update = Splat(value_of(store.value), position.lanes);
  const Value pointer =
      Advance(Moved(PointerTo(store.access.buffer), position), value_of(scatter.offset), 1);
  const std::optional<Value> mask = position.lanes > 1 ? position.mask : std::nullopt;
  const loop::Memory memory = {.offset = position.offset, .active_lanes = position.active_lanes};
  If(value_of(scatter.is_valid), [&] {
    Store(pointer,
          scatter.combiner ? Binary(OrderedCombiningOp(*scatter.combiner),
                                    Load(pointer, position.lanes, memory, mask), update)
                           : update,
          memory, mask);
  });
}

Value StepBuilder::AllocateThreadScratch(Formulas& formulas, DType dtype, const Extent& elements) {
  const Value scratch = Pure({.opcode = Opcode::kThreadScratch, .type = {dtype}});
  const Value pointer = Advance(scratch, Size(scratch_lines_), kScratchLine / ByteWidth(dtype));
  scratch_lines_ =
      formulas.Add(scratch_lines_, formulas.CeilDiv(elements * ByteWidth(dtype), kScratchLine));
  return pointer;
}

Step StepBuilder::FinishStep() && {
  std::vector<StepParameter> parameters = std::move(parameters_);
  const Extent scratch_bytes = scratch_lines_ * kScratchLine;
  std::vector<std::string> tables;
  for (const BufferId id : tables_) tables.push_back(program_.buffers[id].table.value());
  loop::Function function = std::move(*this).Finish();
  function.tables = std::move(tables);
  return {.function = std::move(function),
          .parameters = std::move(parameters),
          .thread_scratch_bytes = scratch_bytes};
}

}  // namespace opkiln
