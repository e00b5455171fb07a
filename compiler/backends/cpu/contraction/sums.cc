#include "compiler/backends/cpu/contraction/sums.h"

#include <numeric>

namespace opkiln::cpu {

using loop::Value;

Extent OddPitch(Formulas& formulas, const Extent& elements, int64_t lanes) {
  return formulas.Add(formulas.FloorDiv(formulas.CeilDiv(elements, lanes), 2) * 2, 1) * lanes;
}

SumBlock::SumBlock(ContractionContext& context, const Extent& max_rows, const Extent& max_columns)
    : c_(context),
      pitch_(OddPitch(context.program.formulas, max_columns, context.schedule.lanes)),
      memory_(context.Allocate(context.accumulator, pitch_ * max_rows)) {}

void SumBlock::MoveTo(Value first_row, Value first_column) {
  first_row_ = first_row;
  first_column_ = first_column;
}

Value SumBlock::At(Value row, Value column) {
  return c_.builder.Advance(c_.builder.Moved(memory_, c_.Sub(row, first_row_), pitch_),
                            c_.Sub(column, first_column_), 1);
}

void SumBlock::Clear(IndexRange rows) {
  StepBuilder& b = c_.builder;
  const int lanes = c_.schedule.lanes;
  const Value first = At(rows.begin, first_column_);
  b.Loop(b.Index(0), b.WithSize(ScalarOp::kMul, c_.Length(rows), pitch_), lanes, [&](Value index) {
    b.Store(b.Advance(first, index, 1), b.Constant({c_.accumulator, lanes}, 0),
            {.active_lanes = lanes});
  });
}

void SumBlock::Finish(IndexRange rows, IndexRange columns) {
  StepBuilder& b = c_.builder;
  const int lanes = c_.schedule.lanes;
  const auto finish = [&](const Point& point) {
    loop::Copies sums;
    for (int64_t copy = 0; copy < static_cast<int64_t>(point.copies()); ++copy) {
      sums.push_back(b.Load(At(point.index(c_.m), point.index(c_.n)), lanes,
                            {.offset = copy * lanes, .active_lanes = lanes}));
    }
    c_.Epilogue(point, sums);
  };
  // Only outer products cut the columns at whole vectors. Their tile's copies hide latencies.
  const bool is_aligned = c_.schedule.form == ContractionSchedule::Form::kOuterProducts;
  const int vectors = c_.schedule.tile_columns / lanes;
  const int unroll = !is_aligned ? 1 : vectors <= 4 ? vectors : std::gcd(vectors, 4);
  const Traversal walk(c_, {c_.k, c_.m, c_.n}, {c_.n, lanes, c_.n, unroll});
  b.Loop(rows.begin, rows.end, 1, [&](Value row) {
    const Point point = walk.Origin().Inside(c_.m, row, 1);
    if (is_aligned || c_.kernel.extents[c_.n] == 1) {
      walk.Cover(c_.n, columns, point, finish);
      return;
    }
    b.Loop(columns.begin, columns.end, lanes,
           [&](Value column) { finish(point.InsideUpTo(column, columns.end)); });
  });
}

}  // namespace opkiln::cpu
