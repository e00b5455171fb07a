#include "compiler/backends/ascend/cursor.h"

#include <algorithm>

#include "base/arithmetic.h"

namespace opkiln::ascend {
namespace {

// The scalar unit moves elements as integers.
DType BitsOf(DType dtype) {
  const int width = ByteWidth(dtype);
  return width == 1   ? DType::kU8
         : width == 2 ? DType::kU16
         : width == 4 ? DType::kU32
                      : DType::kU64;
}

}  // namespace

Cursor::Cursor(Arithmetic& arithmetic, const Program& program, const Kernel& kernel,
               const Schedule& schedule)
    : math_(arithmetic),
      builder_(arithmetic.builder()),
      program_(program),
      kernel_(kernel),
      schedule_(schedule),
      axes_(kernel.rank()) {
  const Number core = builder_.CoreIndex();
  for (int axis = 0; axis < kernel.rank(); ++axis) {
    Axis& own = axes_[axis];
    own.end = builder_.Size(kernel.extents[axis]);
    if (schedule.pieces[axis] != 1) {
      const AxisSet outer = AxisBit(axis) - 1;
      const Extent inner_pieces = schedule.PiecesIn(~outer & ~AxisBit(axis));
      own.piece = builder_.Compute(Operator::kDivide, core, builder_.Size(inner_pieces));
      if (schedule.PiecesIn(outer) != 1) {
        own.piece =
            builder_.Compute(Operator::kRemainder, own.piece, builder_.Size(schedule.pieces[axis]));
      }
      const Number share = builder_.Size(schedule.share[axis]);
      own.begin = builder_.Compute(Operator::kMultiply, own.piece, share);
      own.end = builder_.Compute(Operator::kMin, builder_.Compute(Operator::kAdd, own.begin, share),
                                 own.end);
    }
    if (schedule.IsOneStep(axis)) Enter(axis, own.begin);
  }
}

void Cursor::Enter(int axis, Number index) {
  Axis& own = axes_[axis];
  const Extent step = schedule_.StepOf(axis);
  own.index = index;
  own.side = {step.value(), {step.value()}};
  if (step.Divides(kernel_.extents[axis]) && step.Divides(schedule_.share[axis])) return;
  own.side.valid = builder_.Compute(
      Operator::kMin, builder_.Compute(Operator::kSubtract, own.end, index), own.side.valid);
}

void Cursor::Walk(AxisSet axes, absl::FunctionRef<void()> body) {
  std::vector<int> order;
  for (int axis = 0; axis < kernel_.rank(); ++axis) {
    if (Contains(axes, axis) && !schedule_.IsOneStep(axis)) order.push_back(axis);
  }
  std::ranges::stable_partition(order, [&](int axis) { return axis != schedule_.row_axis; });
  WalkInOrder(order, body);
}

void Cursor::WalkInOrder(std::span<const int> axes, absl::FunctionRef<void()> body) {
  if (axes.empty()) return body();
  const int axis = axes.front();
  builder_.Loop(axes_[axis].begin, axes_[axis].end, schedule_.StepOf(axis), [&](Number index) {
    Enter(axis, index);
    WalkInOrder(axes.subspan(1), body);
  });
}

Extent Cursor::TripsIn(AxisSet axes) const {
  Extent trips = 1;
  for (int axis = 0; axis < kernel_.rank(); ++axis) {
    const Extent& share = schedule_.share[axis];
    if (Contains(axes, axis))
      trips *= share.is_static() ? CeilDiv(share.value(), schedule_.StepOf(axis)) : share;
  }
  return trips;
}

Form Cursor::FormOf(AxisSet axes) const {
  const auto side_of = [&](std::optional<int> axis) {
    return axis && Contains(axes, *axis) ? axes_[*axis].side : Side();
  };
  return {side_of(schedule_.row_axis), side_of(schedule_.column_axis())};
}

Number Cursor::PieceIn(AxisSet axes) {
  Number position;
  for (int axis = 0; axis < kernel_.rank(); ++axis) {
    if (!Contains(axes, axis)) continue;
    position =
        builder_.Compute(Operator::kMultiply, position, builder_.Size(schedule_.pieces[axis]));
    position = builder_.Compute(Operator::kAdd, position, axes_[axis].piece);
  }
  return position;
}

Number Cursor::Offset(const Shape& strides, Number base) {
  for (int axis = 0; axis < kernel_.rank(); ++axis) {
    if (strides[axis] == 0) continue;
    const Number term =
        builder_.Compute(Operator::kMultiply, axes_[axis].index, builder_.Size(strides[axis]));
    base = builder_.Compute(Operator::kAdd, base, term);
  }
  return base;
}

Number Cursor::RowStride(const Shape& strides) {
  return schedule_.row_axis && schedule_.rows > 1 ? builder_.Size(strides[*schedule_.row_axis])
                                                  : Number();
}

Value Cursor::MakeIota(DType dtype, const Iota& iota) {
  const Shape& strides = iota.strides;
  return math_.MakeIota(dtype, FormOf(VaryingAxes(strides)),
                        Offset(strides, builder_.Size(iota.base)), RowStride(strides),
                        builder_.Size(strides.back()));
}

Window Cursor::WindowOf(const Access& access) {
  return {access.buffer, Offset(access.strides, builder_.Size(access.offset)),
          RowStride(access.strides)};
}

Number Cursor::ScalarOf(const Value& x) { return builder_.Read(math_.TileOf(x)); }

Window Cursor::Moved(Window window, const Value& is_valid, const Value& shift) {
  if (!shift.is_constant() || shift.bits != 0)
    window.offset = builder_.Compute(Operator::kAdd, window.offset, ScalarOf(shift));
  window.condition = ScalarOf(is_valid);
  return window;
}

Value Cursor::Load(const Access& access, DType dtype, std::span<const Value> operands) {
  Window window = WindowOf(access);
  Form form = FormOf(access.varying_axes());
  const Extent column_stride = form.columns.is_single() ? 1 : access.strides.back();
  const Extent row_stride = form.rows.is_single() ? 0 : access.strides[schedule_.row_axis.value()];
  const auto is_uniform = [&](const Value& x) { return math_.FormOf(x) == Form(); };
  const bool is_transposed = row_stride == 1 && column_stride.MayExceed(1) &&
                             ByteWidth(dtype) <= 4 && form.columns.capacity <= abi::tile::kMaxRows;

  if (std::ranges::all_of(operands, is_uniform) && row_stride.factor() >= 0 &&
      (column_stride == 1 || is_transposed)) {
    if (!operands.empty()) window = Moved(window, operands[0], operands[1]);
    if (!is_transposed) return math_.FromStored(builder_.Load(window, dtype, form), dtype);
    window.row_stride = builder_.Size(column_stride);
    const TileId transposed = builder_.Load(window, dtype, {form.columns, form.rows});
    return math_.FromStored(builder_.Make(Opcode::kTranspose, dtype, form, {transposed}), dtype);
  }

  const Value is_valid = operands.empty() ? Value{.dtype = DType::kBool, .bits = 1} : operands[0];
  const Value shift = operands.empty() ? Value{.dtype = DType::kI32} : operands[1];
  form = Joined(form, Joined(math_.FormOf(is_valid), math_.FormOf(shift)));
  const TileId fetched = builder_.Fetch(window, builder_.Size(access.strides.back()), BitsOf(dtype),
                                        form, math_.TileOf(is_valid), math_.TileOf(shift));
  return math_.FromStored(fetched, dtype);
}

}  // namespace opkiln::ascend
