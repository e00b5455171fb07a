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

// How an operand is read: `lines` vectors at a time, which lie along one axis and follow each other
// along another.
struct Reading {
  ExprId operand = 0;
  int vector_axis = 0;
  IndexRange along;
  int lanes = 1;
  int line_axis = 0;
  IndexRange across;
  int lines = 1;
};

// Calls `visit` with each such rectangle of factors, in the order of the operand's memory. What
// lies past the end of either axis is zero.
void ForEachRectangle(ContractionContext& c, const Reading& reading,
                      absl::FunctionRef<void(const Point& corner, Copies lines)> visit) {
  using enum ScalarOp;
  StepBuilder& b = c.builder;
  const int axis = reading.line_axis;
  const int other = c.m + c.n + c.k - axis - reading.vector_axis;
  const Traversal walk(c, {other, axis, reading.vector_axis},
                       {reading.vector_axis, reading.lanes, axis, reading.lines});
  const Value zero = b.Constant({c.schedule.factor, reading.lanes}, 0);
  const auto read_known = [&](const Point& outside) {
    walk.Cover(reading.vector_axis, reading.along, outside, [&](const Point& point) {
      Copies lines = c.PaddedPrologue(point, reading.operand, reading.lanes);
      lines.resize(reading.lines, zero);
      visit(point, lines);
    });
  };
  if (c.kernel.extents[axis].is_static() || reading.lines == 1) {
    walk.Cover(axis, reading.across, walk.Origin(), read_known);
    return;
  }
  const Value end = reading.across.end;
  const Value tail = b.WithNumber(kAnd, end, -reading.lines);
  b.Loop(reading.across.begin, tail, reading.lines,
         [&](Value first) { read_known(walk.Origin().Inside(axis, first, reading.lines)); });
  b.Loop(tail, end, reading.lines, [&](Value first) {
    walk.Cover(reading.vector_axis, reading.along, walk.Origin().Inside(axis, first, 1),
               [&](const Point& point) {
                 Copies lines;
                 for (int line = 0; line < reading.lines; ++line) {
                   const Value index = b.WithNumber(kAdd, first, line);
                   const Point inside =
                       point.Inside(axis, b.Binary(kMin, index, b.WithNumber(kSub, end, 1)), 1);
                   const Value value =
                       c.PaddedPrologue(inside, reading.operand, reading.lanes).front();
                   lines.push_back(b.Select(b.Binary(kLess, index, end), value, zero));
                 }
                 visit(point, lines);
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
  const auto widened = [&](Value line) {
    return b.Convert(Reinterpreted(b, line, DType::kU16), DType::kU32);
  };
  std::vector<Value> pairs;
  for (size_t line = 0; line < lines.size(); line += 2) {
    const Value high =
        b.Binary(ScalarOp::kShiftLeft, widened(lines[line + 1]), b.Constant({DType::kU32}, 16));
    pairs.push_back(b.Binary(ScalarOp::kOr, widened(lines[line]), high));
  }
  return pairs;
}

}  // namespace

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
    ForEachRectangle(c_, {c_.left, c_.k, depth, factors, c_.m, rows, 1},
                     [&](const Point& corner, Copies lines) { store(corner, 0, lines[0]); });
    return;
  }
  ForEachRectangle(c_, {c_.left, c_.m, rows, lanes, c_.k, depth, factors},
                   [&](const Point& corner, Copies lines) {
                     const std::vector<Value> by_row = loop::Transpose(b, ByStep(c_, lines));
                     for (int row = 0; row < lanes; ++row) store(corner, row, by_row[row]);
                   });
}

PackedPanels::PackedPanels(ContractionContext& context)
    : c_(context),
      steps_(context.schedule.block_depth / context.schedule.depth_step()),
      memory_(context.Allocate(PanelDType(context.schedule),
                               steps_ * context.schedule.block_columns)) {}

Value PackedPanels::At(Value column) {
  StepBuilder& b = c_.builder;
  const int64_t width = c_.schedule.tile_columns;
  const Value inside = c_.Sub(column, first_column_);
  const Value panel = b.WithNumber(ScalarOp::kDiv, inside, width);
  return b.Advance(b.Advance(memory_, inside, 1), panel, (steps_ - 1) * width);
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
    ForEachRectangle(c_, {c_.right, c_.n, columns, lanes, c_.k, depth, kRowsReadTogether},
                     [&](const Point& corner, Copies lines) { store(corner, ByStep(c_, lines)); });
    return;
  }
  ForEachRectangle(c_, {c_.right, c_.k, depth, lanes * depth_step, c_.n, columns, lanes},
                   [&](const Point& corner, Copies lines) {
                     for (Value& line : lines)
                       line = Reinterpreted(b, line, PanelDType(c_.schedule));
                     store(corner, loop::Transpose(b, {lines.begin(), lines.end()}));
                   });
}

}  // namespace opkiln::cpu
