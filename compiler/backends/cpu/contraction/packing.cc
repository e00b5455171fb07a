#include "compiler/backends/cpu/contraction/packing.h"

#include <array>
#include <optional>

#include "compiler/loop/transpose.h"

namespace opkiln::cpu {
namespace {

using loop::Copies;
using loop::Value;
using Route = ContractionSchedule::Route;

// Several rows at once keep more cache misses in flight.
constexpr int kRowsReadTogether = 4;

DType PanelDType(const ContractionSchedule& schedule) {
  return schedule.depth_step() == 2 ? DType::kU32 : schedule.factor;
}

// The extra vector keeps the rows in different sets of L1.
Extent RowPitch(ContractionContext& c, const Extent& depth) {
  const int lanes = c.schedule.lanes * c.schedule.depth_step();
  return c.program.formulas.Add(c.program.formulas.CeilDiv(depth, lanes), 1) * lanes;
}

// A range of one axis, which is covered `step` indices at a time.
struct Sweep {
  int axis = 0;
  IndexRange range;
  int step = 1;
};

// Calls `visit` with each rectangle of an operand's factors, in the order of its memory. A
// rectangle is a vector for each of a few lines. What lies past the end of either axis is zero.
void ForEachRectangle(ContractionContext& c, ExprId operand, const Sweep& vectors,
                      const Sweep& lines,
                      absl::FunctionRef<void(const Point& corner, Copies values)> visit) {
  using enum ScalarOp;
  StepBuilder& b = c.builder;
  const int axis = lines.axis;
  const int other = c.m + c.n + c.k - axis - vectors.axis;
  const Traversal walk(c, {other, axis, vectors.axis},
                       {vectors.axis, vectors.step, axis, lines.step});
  const Value zero = b.Constant({c.schedule.factor, vectors.step}, 0);
  const auto read_known = [&](const Point& outside) {
    walk.Cover(vectors.axis, vectors.range, outside, [&](const Point& point) {
      Copies values = c.PaddedPrologue(point, operand, vectors.step);
      values.resize(lines.step, zero);
      visit(point, values);
    });
  };
  if (c.kernel.extents[axis].is_static() || lines.step == 1) {
    walk.Cover(axis, lines.range, walk.Origin(), read_known);
    return;
  }
  const Value end = lines.range.end;
  const Value tail = b.WithNumber(kAnd, end, -lines.step);
  b.Loop(lines.range.begin, tail, lines.step,
         [&](Value first) { read_known(walk.Origin().Inside(axis, first, lines.step)); });
  b.Loop(tail, end, lines.step, [&](Value first) {
    walk.Cover(vectors.axis, vectors.range, walk.Origin().Inside(axis, first, 1),
               [&](const Point& point) {
                 Copies values;
                 for (int line = 0; line < lines.step; ++line) {
                   const Value index = b.WithNumber(kAdd, first, line);
                   const Point inside =
                       point.Inside(axis, b.Binary(kMin, index, b.WithNumber(kSub, end, 1)), 1);
                   const Value value = c.PaddedPrologue(inside, operand, vectors.step).front();
                   values.push_back(b.Select(b.Binary(kLess, index, end), value, zero));
                 }
                 visit(point, values);
               });
  });
}

Value Reinterpreted(StepBuilder& b, Value vector, DType dtype) {
  const auto [from, lanes] = b.TypeOf(vector);
  if (from == dtype) return vector;
  return b.Pure({.opcode = loop::Opcode::kScalar,
                 .type = {dtype, lanes * ByteWidth(from) / ByteWidth(dtype)},
                 .operands = {vector},
                 .op = ScalarOp::kBitcast});
}

// Of lines that follow each other along K: a vector for each step, so one for two if they go in
// pairs.
std::vector<Value> ByStep(ContractionContext& c, const Copies& lines) {
  if (c.schedule.depth_step() == 1) return {lines.begin(), lines.end()};
  StepBuilder& b = c.builder;
  std::vector<Value> pairs;
  for (size_t line = 0; line < lines.size(); line += 2)
    pairs.push_back(Pairs(b, lines[line], lines[line + 1]));
  return pairs;
}

}  // namespace

Value Pairs(StepBuilder& b, Value first, Value second) {
  const auto widened = [&](Value line) {
    return b.Convert(Reinterpreted(b, line, DType::kU16), DType::kU32);
  };
  const Value high = b.Binary(ScalarOp::kShiftLeft, widened(second), b.Constant({DType::kU32}, 16));
  return b.Binary(ScalarOp::kOr, widened(first), high);
}

PackedRows::PackedRows(ContractionContext& context, int64_t max_rows, const Extent& max_depth)
    : c_(context),
      pitch_(RowPitch(context, max_depth)),
      memory_(context.Allocate(context.schedule.factor, pitch_ * max_rows)) {}

Value PackedRows::At(Value row, Value k) {
  return c_.builder.Advance(c_.builder.Moved(memory_, c_.Sub(row, first_row_), pitch_),
                            c_.Sub(k, first_k_), 1);
}

void PackedRows::Pack(IndexRange rows, IndexRange depth) {
  first_row_ = rows.begin;
  first_k_ = depth.begin;
  StepBuilder& b = c_.builder;
  const int lanes = c_.schedule.lanes;
  const int factors = lanes * c_.schedule.depth_step();
  const auto store = [&](const Point& corner, int row, Value vector) {
    b.Store(b.Moved(At(corner.index(c_.m), corner.index(c_.k)), b.Index(row), pitch_),
            Reinterpreted(b, vector, c_.schedule.factor), {.active_lanes = factors});
  };
  if (c_.schedule.left != Route::kTransposed) {
    ForEachRectangle(c_, c_.left, /*vectors=*/{c_.k, depth, factors}, /*lines=*/{c_.m, rows, 1},
                     [&](const Point& corner, const Copies& lines) { store(corner, 0, lines[0]); });
    return;
  }
  ForEachRectangle(c_, c_.left, /*vectors=*/{c_.m, rows, lanes}, /*lines=*/{c_.k, depth, factors},
                   [&](const Point& corner, const Copies& lines) {
                     const std::vector<Value> by_row = loop::Transpose(b, ByStep(c_, lines));
                     for (int row = 0; row < lanes; ++row) store(corner, row, by_row[row]);
                   });
}

PackedPanels::PackedPanels(ContractionContext& context, const Extent& max_depth,
                           const Extent& max_columns)
    : c_(context),
      steps_(max_depth / context.schedule.depth_step()),
      memory_(context.Allocate(PanelDType(context.schedule), steps_ * max_columns)) {}

Value PackedPanels::At(Value column) {
  StepBuilder& b = c_.builder;
  const int64_t width = c_.schedule.tile_columns;
  const Value inside = c_.Sub(column, first_column_);
  const Value panel = b.WithNumber(ScalarOp::kDiv, inside, width);
  return b.Moved(b.Advance(memory_, inside, 1), panel,
                 c_.program.formulas.Subtract(steps_, 1) * width);
}

void PackedPanels::Pack(IndexRange columns, IndexRange depth) {
  first_column_ = columns.begin;
  StepBuilder& b = c_.builder;
  const int lanes = c_.schedule.lanes;
  const int depth_step = c_.schedule.depth_step();
  const int64_t width = c_.schedule.tile_columns;
  const auto store = [&](const Point& corner, const std::vector<Value>& steps) {
    const Value first =
        b.WithNumber(ScalarOp::kDiv, c_.Sub(corner.index(c_.k), depth.begin), depth_step);
    const Value pointer = b.Advance(At(corner.index(c_.n)), first, width);
    for (int64_t step = 0; step < std::ssize(steps); ++step)
      b.Store(pointer, steps[step], {.offset = step * width, .active_lanes = lanes});
  };
  if (c_.schedule.right != Route::kTransposed) {
    ForEachRectangle(
        c_, c_.right, /*vectors=*/{c_.n, columns, lanes},
        /*lines=*/{c_.k, depth, kRowsReadTogether},
        [&](const Point& corner, const Copies& lines) { store(corner, ByStep(c_, lines)); });
    return;
  }
  ForEachRectangle(c_, c_.right, /*vectors=*/{c_.k, depth, lanes * depth_step},
                   /*lines=*/{c_.n, columns, lanes}, [&](const Point& corner, Copies lines) {
                     for (Value& line : lines)
                       line = Reinterpreted(b, line, PanelDType(c_.schedule));
                     store(corner, loop::Transpose(b, {lines.begin(), lines.end()}));
                   });
}

}  // namespace opkiln::cpu
