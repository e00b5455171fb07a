#include "compiler/backends/cpu/point.h"

#include <algorithm>
#include <utility>

#include "base/arithmetic.h"
#include "compiler/loop/transpose.h"

namespace opkiln::cpu {

using loop::Copies;
using loop::Value;

namespace {

constexpr LoadHints kHints = {.has_masks = true};
// Up to this stride, loading whole vectors and picking lanes beats one load per lane.
constexpr int kMaxNearStride = 4;

}  // namespace

Point::Point(StepBuilder& builder, const Schedule& schedule)
    : builder_(&builder),
      schedule_(&schedule),
      indices_(schedule.order.size(), builder.Index(0)),
      counts_(schedule.order.size(), 1) {}

Point Point::Inside(int axis, Value index, int64_t count) const {
  Point inside = *this;
  inside.indices_[axis] = index;
  inside.counts_[axis] = count;
  return inside;
}

size_t Point::copies() const {
  const int axis = schedule_->unroll_axis;
  return CeilDiv(counts_[axis], schedule_->WidthOf(axis));
}

int Point::ActiveLanes(size_t copy) const {
  const int axis = schedule_->vector_axis;
  const int64_t width = schedule_->WidthOf(axis);
  const int64_t before = axis == schedule_->unroll_axis ? static_cast<int64_t>(copy) * width : 0;
  return static_cast<int>(std::min(counts_[axis] - before, width)) * schedule_->LanesPerIndex();
}

Point Point::InsideUpTo(Value index, Value end) const {
  Point inside = Inside(schedule_->vector_axis, index, schedule_->lanes);
  const Value left = builder_->WithNumber(
      ScalarOp::kMin, builder_->Binary(ScalarOp::kSub, end, index), schedule_->lanes);
  inside.mask_ =
      builder_->Binary(ScalarOp::kLess, builder_->LaneIndex({DType::kI32, schedule_->lanes}),
                       builder_->Convert(left, DType::kI32));
  return inside;
}

std::optional<Value> Point::MaskOf(size_t copy) const {
  if (mask_ || ActiveLanes(copy) == schedule_->lanes) return mask_;
  return builder_->LaneMask(ActiveLanes(copy), schedule_->lanes);
}

Position Point::PositionOf(const Shape& strides, size_t copy) const {
  Position position = {.lane_stride = strides[schedule_->vector_axis],
                       .lanes = schedule_->lanes,
                       .active_lanes = ActiveLanes(copy),
                       .mask = mask_};
  // From the outside in, so that each loop adds only its own term.
  for (const int axis : schedule_->order)
    position.terms.emplace_back(indices_[axis], strides[axis]);
  const int axis = schedule_->unroll_axis;
  builder_->Shift(position, static_cast<int64_t>(copy) * schedule_->WidthOf(axis), strides[axis]);
  if (!schedule_->packed().empty())
    position.lane_stride = VaryingAxes(strides) >= AxisBit(schedule_->vector_axis) ? 1 : 0;
  return position;
}

Value Point::OffsetOf(const Kernel& kernel, const Expr& load) const {
  const Access& access = kernel.loads[load.position];
  Position first = PositionOf(access.strides, 0);
  first.lane_stride = 0;
  const Value offset = builder_->MakeIota(DType::kI64, first, access.offset);
  if (!access.is_shifted) return offset;
  const auto nothing_at_hand = [](ExprId) { return std::optional<Copies>(); };
  const Value shift = NewEvaluator(kernel, nothing_at_hand).Evaluate(load.operands[1]).front();
  return builder_->Binary(ScalarOp::kAdd, offset, builder_->Convert(shift, DType::kI64));
}

bool Point::IsTransposed(const Shape& strides) const {
  return schedule_->transposes() && strides[schedule_->vector_axis].MayExceed(1) &&
         strides[schedule_->unroll_axis] == 1 && copies() > 1;
}

// Picking each result's lanes from all of n vectors takes n - 1 shuffles.
bool Point::IsInterleaved(const Shape& strides) const {
  const auto count = static_cast<int>(copies());
  return strides[schedule_->vector_axis] == count && count * (count - 1) < 2 * schedule_->lanes;
}

Position Point::VectorOfRun(const Shape& strides, int vector) const {
  Position part = PositionOf(strides, 0);
  const int before = vector * part.lanes;
  part.lane_stride = 1;
  part.offset += before;
  part.active_lanes = std::min(part.lanes, part.active_lanes * static_cast<int>(copies()) - before);
  return part;
}

Position Point::RowOfBlock(const Shape& strides, int lane, int first_copy) const {
  Position row = PositionOf(strides, first_copy);
  builder_->Shift(row, lane, std::exchange(row.lane_stride, 1));
  row.active_lanes = std::min(schedule_->lanes, static_cast<int>(copies()) - first_copy);
  return row;
}

size_t Point::DistinctCopies(const Shape& strides) const {
  return strides[schedule_->unroll_axis] == 0 ? 1 : copies();
}

loop::Evaluator Point::NewEvaluator(const Kernel& kernel,
                                    std::function<std::optional<Copies>(ExprId)> lookup,
                                    ScanEmitter scan) const {
  auto emit = [this, &kernel, scan = std::move(scan)](ExprId id,
                                                      std::span<const Copies* const> operands) {
    const Expr& expr = kernel.exprs[id];
    if (expr.kind == Expr::Kind::kScan) return scan(id, *operands[0]);
    if (expr.kind == Expr::Kind::kIota) return MakeIota(expr.dtype, kernel.iotas[expr.position]);
    return Read(kernel, kernel.loads[expr.position], operands);
  };
  const auto active_mask = [this](size_t copy) {
    return MaskOf(copy).value_or(builder_->Constant({DType::kBool}, 1));
  };
  return {*builder_,
          kernel.exprs,
          {.lookup = std::move(lookup),
           .emit = std::move(emit),
           .active_mask = active_mask,
           .copies = copies()}};
}

Copies Point::MakeIota(DType dtype, const Iota& iota) const {
  Copies values;
  for (size_t copy = 0; copy < DistinctCopies(iota.strides); ++copy) {
    values.push_back(builder_->MakeIota(dtype, PositionOf(iota.strides, copy), iota.base));
  }
  return values;
}

Copies Point::Read(const Kernel& kernel, const Access& access,
                   std::span<const Copies* const> operands) const {
  const Shape& strides = access.strides;
  if (!operands.empty() && !access.is_shifted &&
      builder_->ConstantBool(operands[0]->front()) == true && operands[0]->size() == 1)
    operands = {};
  if (IsTransposed(strides) && !access.is_shifted) {
    if (operands.empty() && IsInterleaved(strides)) return ReadInterleaved(access);
    if (operands.empty() || operands[0]->size() == 1) return ReadTransposed(access, operands);
  }
  if (!operands.empty() && IsWholeRow(kernel, access, operands))
    return ReadWholeRow(access, operands[0]->front(), operands[1]->front());
  size_t count = DistinctCopies(strides);
  for (const Copies* operand : operands) count = std::max(count, operand->size());
  Copies values;
  for (size_t copy = 0; copy < count; ++copy) {
    const Position position = PositionOf(strides, copy);
    const std::vector<int> offsets =
        operands.empty() ? NearOffsets(strides, position) : std::vector<int>();
    values.push_back(offsets.empty() ? builder_->Read(access, position, operands, copy, kHints)
                                     : ReadNear(access, position, offsets));
  }
  return values;
}

bool Point::IsWholeRow(const Kernel& kernel, const Access& access,
                       std::span<const Copies* const> operands) const {
  const int axis = schedule_->vector_axis;
  const Extent& elements = builder_->program().buffers[access.buffer].elements;
  const auto is_scalar = [&](const Copies* operand) {
    return operand->size() == 1 && builder_->TypeOf(operand->front()).lanes == 1;
  };
  return axis == schedule_->unroll_axis && axis == schedule_->order.back() &&
         schedule_->lanes > 1 && access.strides[axis] == 1 && !mask_ && elements.is_static() &&
         kernel.extents[axis].IsAtMost(elements.value()) &&
         std::ranges::all_of(operands, is_scalar);
}

// Chooses the row once, outside the loop along it.
Copies Point::ReadWholeRow(const Access& access, Value is_valid, Value shift) const {
  Shape across = access.strides;
  Shape along(across.size(), 0);
  std::swap(across[schedule_->vector_axis], along[schedule_->vector_axis]);
  const Value offset = builder_->Binary(
      ScalarOp::kAdd, builder_->MakeIota(DType::kI64, PositionOf(across, 0), access.offset),
      builder_->Convert(shift, DType::kI64));
  const Value row = builder_->Advance(builder_->PointerTo(access.buffer),
                                      builder_->Select(is_valid, offset, builder_->Index(0)), 1);
  Copies values;
  for (size_t copy = 0; copy < copies(); ++copy) {
    const Position position = PositionOf(along, copy);
    values.push_back(builder_->LoadInvariant(builder_->Moved(row, position), position.lanes,
                                             StepBuilder::MemoryAt(position)));
  }
  return values;
}

std::vector<int> Point::NearOffsets(const Shape& strides, const Position& position) const {
  if (position.lane_stride == 0 || position.lanes == 1) return {};
  if (!schedule_->packed().empty()) {
    std::vector<int> offsets = schedule_->PackedOffsets(strides);
    offsets.resize(position.active_lanes);
    return offsets;
  }
  if (position.mask || position.lane_stride == 1 || position.lane_stride.MayExceed(kMaxNearStride))
    return {};
  std::vector<int> offsets(position.active_lanes);
  for (int lane = 0; lane < position.active_lanes; ++lane)
    offsets[lane] = lane * static_cast<int>(position.lane_stride.value());
  return offsets;
}

Value Point::ReadNear(const Access& access, Position position,
                      const std::vector<int>& offsets) const {
  const int span = std::ranges::max(offsets) + 1;
  position.lane_stride = 1;
  std::vector<Value> vectors;
  for (int first = 0; first < span; first += position.lanes, position.offset += position.lanes) {
    position.active_lanes = std::min(position.lanes, span - first);
    vectors.push_back(builder_->Read(access, position, {}, 0, kHints));
  }
  return loop::PickLanes(*builder_, vectors, offsets);
}

Copies Point::ReadInterleaved(const Access& access) const {
  const auto count = static_cast<int>(copies());
  std::vector<Value> vectors;
  for (int i = 0; i * schedule_->lanes < count * ActiveLanes(0); ++i)
    vectors.push_back(builder_->Read(access, VectorOfRun(access.strides, i), {}, 0, kHints));
  Copies values;
  std::vector<int> picks(ActiveLanes(0));
  for (int copy = 0; copy < count; ++copy) {
    for (int lane = 0; lane < ActiveLanes(0); ++lane) picks[lane] = lane * count + copy;
    values.push_back(loop::PickLanes(*builder_, vectors, picks));
  }
  return values;
}

// A condition must be the same for all copies, so that each row of the block has one.
Copies Point::ReadTransposed(const Access& access, std::span<const Copies* const> operands) const {
  const int lanes = schedule_->lanes;
  const DType dtype = builder_->TypeOf(builder_->PointerTo(access.buffer)).dtype;
  Copies values;
  for (int first = 0; first < static_cast<int>(copies()); first += lanes) {
    std::vector<Value> rows(lanes, builder_->Constant({dtype, lanes}, 0));
    for (int lane = 0; lane < ActiveLanes(0); ++lane) {
      Copies is_valid;
      absl::InlinedVector<const Copies*, 2> of_row;
      if (!operands.empty()) {
        const Value all = builder_->Splat(operands[0]->front(), lanes);
        is_valid = {builder_->Shuffle(all, all, {lane})};
        of_row = {&is_valid, operands[1]};
      }
      rows[lane] =
          builder_->Read(access, RowOfBlock(access.strides, lane, first), of_row, 0, kHints);
    }
    for (const Value column : loop::Transpose(*builder_, rows)) values.push_back(column);
  }
  values.resize(copies());
  return values;
}

void Point::Prefetch(const Access& access, int axis, int64_t distance) const {
  const Value base = builder_->PointerTo(access.buffer);
  const int64_t line = kCacheLine / ByteWidth(builder_->TypeOf(base).dtype);
  const bool is_transposed = IsTransposed(access.strides);
  const size_t count = is_transposed ? ActiveLanes(0) : DistinctCopies(access.strides);
  std::optional<Position> last;
  for (size_t i = 0; i < count; ++i) {
    Position position = is_transposed ? RowOfBlock(access.strides, static_cast<int>(i), 0)
                                      : PositionOf(access.strides, i);
    builder_->Shift(position, distance, access.strides[axis]);
    if (last && last->terms == position.terms && position.offset - last->offset < line) continue;
    Position ahead = position;
    builder_->AddOffset(ahead, access.offset);
    builder_->Prefetch(builder_->Moved(base, ahead), ahead.offset);
    last = std::move(position);
  }
}

Value Point::Load(Value base, const Shape& strides, size_t copy) const {
  const Position position = PositionOf(strides, copy);
  const Value pointer = builder_->Moved(base, position);
  const loop::Memory memory = StepBuilder::MemoryAt(position);
  return position.lane_stride == 0 ? builder_->Load(pointer, 1, memory)
                                   : builder_->Load(pointer, position.lanes, memory, mask_);
}

void Point::Store(Value base, const Shape& strides, const Copies& values, bool is_streaming) const {
  const bool is_vector = PositionOf(strides, 0).lane_stride != 0;
  const int lanes = is_vector ? schedule_->lanes : 1;
  const auto vector_of = [&](size_t copy) {
    return builder_->Splat(loop::CopyOf(values, std::min(copy, copies() - 1)), lanes);
  };
  const auto store = [&](const Position& position, Value value) {
    loop::Memory memory = StepBuilder::MemoryAt(position);
    memory.is_aligned = memory.is_streaming = is_streaming;
    builder_->Store(builder_->Moved(base, position), value, memory,
                    is_vector ? mask_ : std::nullopt);
  };
  if (!IsTransposed(strides) && !PositionOf(strides, 0).lane_stride.is_static()) {
    for (size_t copy = 0; copy < copies(); ++copy) {
      const Value vector = vector_of(copy);
      for (int lane = 0; lane < ActiveLanes(copy); ++lane) {
        Position element = PositionOf(strides, copy);
        builder_->Shift(element, lane, std::exchange(element.lane_stride, 0));
        store(element, builder_->Shuffle(vector, vector, {lane}));
      }
    }
    return;
  }
  if (!IsTransposed(strides)) {
    for (size_t copy = 0; copy < DistinctCopies(strides); ++copy)
      store(PositionOf(strides, copy), vector_of(copy));
    return;
  }
  const auto count = static_cast<int>(copies());
  if (IsInterleaved(strides)) {
    std::vector<Value> columns(count);
    for (int copy = 0; copy < count; ++copy) columns[copy] = vector_of(copy);
    for (int i = 0; i * lanes < count * ActiveLanes(0); ++i) {
      const Position part = VectorOfRun(strides, i);
      std::vector<int> picks;
      for (int element = i * lanes; element < i * lanes + part.active_lanes; ++element)
        picks.push_back(element % count * lanes + element / count);
      store(part, loop::PickLanes(*builder_, columns, picks));
    }
    return;
  }
  for (int first = 0; first < count; first += lanes) {
    std::vector<Value> columns(lanes);
    for (int column = 0; column < lanes; ++column) columns[column] = vector_of(first + column);
    const std::vector<Value> rows = loop::Transpose(*builder_, columns);
    for (int lane = 0; lane < ActiveLanes(0); ++lane)
      store(RowOfBlock(strides, lane, first), rows[lane]);
  }
}

}  // namespace opkiln::cpu
