#include "compiler/backends/cpu/attention/products.h"

#include <vector>

namespace opkiln::cpu {
namespace {

using loop::Copies;
using loop::Value;

// Operands are packed in whole vectors of any factor.
constexpr int64_t kPackedDepthUnit = 32;
// A panel of the values then stays in L1.
constexpr int64_t kKeysPerSum = kShortestContractionBlock;

}  // namespace

BlockProduct::BlockProduct(StepBuilder& builder, Program& program, const Kernel& kernel,
                           const ContractionSchedule& schedule, Role role, int64_t block_rows)
    : c_(builder, program, kernel, schedule),
      b_(builder),
      role_(role),
      block_rows_(block_rows),
      right_(c_,
             program.formulas.CeilDiv(
                 role == Role::kOverQueries ? block_rows : kernel.extents[c_.k], kPackedDepthUnit) *
                 kPackedDepthUnit,
             WholeTiles(c_.n)) {
  if (role == Role::kScores) left_.emplace(c_, block_rows, kernel.extents[c_.k]);
  if (role == Role::kOverKeys) sums_.emplace(c_, block_rows, WholeTiles(c_.n));
  if (role != Role::kOverQueries) return;
  // The last strip may begin at any key.
  const Extent keys = program.formulas.Add(kernel.extents[c_.m], schedule.tile_rows);
  sums_.emplace(c_, keys, WholeTiles(c_.n));
  if (schedule.depth_step() == 1) return;
  const Extent pitch = OddPitch(program.formulas, keys, schedule.lanes);
  pairs_ = {c_.Allocate(DType::kU32, pitch * (block_rows / 2)), 1, pitch};
}

Extent BlockProduct::WholeTiles(int axis) {
  return c_.program.formulas.CeilDiv(c_.kernel.extents[axis], c_.schedule.tile_columns) *
         c_.schedule.tile_columns;
}

void BlockProduct::StartMatrix(Value matrix) {
  c_.MoveToMatrix(matrix);
  if (role_ == Role::kOverQueries) {
    sums_->MoveTo(b_.Index(0), b_.Index(0));
    sums_->Clear(c_.Whole(c_.m));
  } else {
    right_.Pack(c_.Whole(c_.n), c_.Whole(c_.k));
  }
}

void BlockProduct::FinishMatrix() {
  if (role_ == Role::kOverQueries) sums_->Finish(c_.Whole(c_.m), c_.Whole(c_.n));
}

void BlockProduct::Multiply(const QueryBlock& block, const ScratchMatrix& scores) {
  switch (role_) {
    case Role::kScores:
      ComputeScores(block, scores);
      break;
    case Role::kOverKeys:
      SumOverKeys(block, scores);
      break;
    case Role::kOverQueries:
      SumOverQueries(block, scores);
      break;
  }
}

void BlockProduct::ComputeScores(const QueryBlock& block, const ScratchMatrix& scores) {
  const IndexRange depth = c_.Whole(c_.k);
  left_->Pack(block.queries, depth);
  const Value first = c_.Sub(
      block.keys.begin, b_.WithNumber(ScalarOp::kRem, block.keys.begin, c_.schedule.tile_columns));
  MultiplyTiles(BySteps({left_->At(block.queries.begin, depth.begin), left_->pitch()}),
                {b_.Index(0), c_.Length(block.queries)}, {first, block.keys.end}, depth, scores);
}

void BlockProduct::SumOverKeys(const QueryBlock& block, const ScratchMatrix& scores) {
  const Value zero = b_.Index(0);
  sums_->MoveTo(block.queries.begin, zero);
  sums_->Clear(block.queries);
  ForEachPiece(b_, block.keys, kKeysPerSum * c_.schedule.depth_step(), [&](IndexRange keys) {
    MultiplyTiles(BySteps(scores), {zero, c_.Length(block.queries)}, c_.Whole(c_.n), keys,
                  {sums_->At(block.queries.begin, zero), sums_->pitch()});
  });
  sums_->Finish(block.queries, c_.Whole(c_.n));
}

void BlockProduct::SumOverQueries(const QueryBlock& block, const ScratchMatrix& scores) {
  const Value zero = b_.Index(0);
  right_.Pack(c_.Whole(c_.n), block.queries);
  const ScratchMatrix transposed =
      pairs_ ? PairRows(block, scores) : ScratchMatrix{scores.pointer, 1, scores.row_stride};
  MultiplyTiles(transposed, block.keys, c_.Whole(c_.n), {zero, c_.Length(block.queries)},
                {sums_->At(zero, zero), sums_->pitch()});
}

ScratchMatrix BlockProduct::BySteps(ScratchMatrix rows) {
  if (c_.schedule.depth_step() == 1) return rows;
  return {b_.Pure({.opcode = loop::Opcode::kPointerCast,
                   .type = {DType::kU32},
                   .operands = {rows.pointer}}),
          rows.row_stride / 2};
}

ScratchMatrix BlockProduct::PairRows(const QueryBlock& block, const ScratchMatrix& scores) {
  using enum ScalarOp;
  const int lanes = c_.schedule.lanes;
  const loop::Memory vector = {.active_lanes = lanes};
  const Value rows = c_.Length(block.queries);
  const Value end = b_.WithNumber(kAdd, block.keys.end, c_.schedule.tile_rows - 1);
  b_.Loop(b_.Index(0), rows, 2, [&](Value row) {
    const Value next = b_.WithNumber(kAdd, row, 1);
    const Value keeps =
        b_.Select(b_.Binary(kLess, next, rows), b_.Constant({DType::kU32}, 0xffffffff),
                  b_.Constant({DType::kU32}, 0xffff));
    b_.Loop(block.keys.begin, end, lanes, [&](Value key) {
      const Value first = b_.Load(scores.At(b_, row, key), lanes, vector);
      const Value pairs = Pairs(b_, first, b_.Load(scores.At(b_, next, key), lanes, vector));
      b_.Store(b_.Advance(pairs_->At(b_, b_.Index(0), b_.WithNumber(kDiv, row, 2)), key, 1),
               b_.Binary(kAnd, pairs, keeps), vector);
    });
  });
  return *pairs_;
}

void BlockProduct::MultiplyTiles(const ScratchMatrix& left, IndexRange rows, IndexRange columns,
                                 IndexRange depth, const ScratchMatrix& sums) {
  const ContractionSchedule& schedule = c_.schedule;
  const Value first_step = b_.WithNumber(ScalarOp::kDiv, depth.begin, schedule.depth_step());
  const Value steps = c_.DivideUp(c_.Length(depth), b_.Index(schedule.depth_step()));
  b_.Loop(columns.begin, columns.end, schedule.tile_columns, [&](Value column) {
    const Value panel = b_.Advance(right_.At(column), first_step, schedule.tile_columns);
    b_.Loop(rows.begin, rows.end, schedule.tile_rows, [&](Value row) {
      MultiplyTile({left.At(b_, row, first_step), left.row_stride, left.column_stride}, panel,
                   steps, {sums.At(b_, row, column), sums.row_stride});
    });
  });
}

void BlockProduct::MultiplyTile(const ScratchMatrix& left, Value panel, Value steps,
                                const ScratchMatrix& sums) {
  const ContractionSchedule& schedule = c_.schedule;
  const int lanes = schedule.lanes;
  const int64_t vectors = schedule.tile_columns / lanes;
  // A static stride goes into the instruction, so that all rows share one register.
  const auto place = [&](const ScratchMatrix& matrix, int64_t row) {
    const Extent& stride = matrix.row_stride;
    return stride.is_static()
               ? std::pair(matrix.pointer, row * stride.value())
               : std::pair(b_.Moved(matrix.pointer, b_.Index(row), stride), int64_t{0});
  };
  std::vector<Copies> tile(schedule.tile_rows);
  for (Copies& row : tile) {
    for (int64_t copy = 0; copy < vectors; ++copy)
      row.push_back(b_.Variable(b_.Constant({c_.accumulator, lanes}, 0)));
  }
  const Value left_offset = b_.Variable(b_.Index(0));
  b_.Loop(b_.Index(0), b_.WithNumber(ScalarOp::kMul, steps, schedule.tile_columns),
          schedule.tile_columns, [&](Value index) {
            Copies rights;
            for (int64_t copy = 0; copy < vectors; ++copy)
              rights.push_back(b_.Load(b_.Advance(panel, index, 1), lanes,
                                       {.offset = copy * lanes, .active_lanes = lanes}));
            const Value step = b_.Get(left_offset);
            for (int64_t row = 0; row < schedule.tile_rows; ++row) {
              const auto [pointer, offset] = place(left, row);
              const Value factor =
                  b_.Splat(b_.Load(b_.Advance(pointer, step, 1), 1, {.offset = offset}), lanes);
              for (int64_t copy = 0; copy < vectors; ++copy)
                b_.Set(tile[row][copy],
                       c_.MultiplyAdd(b_.Get(tile[row][copy]), factor, rights[copy]));
            }
            b_.Set(left_offset, b_.WithSize(ScalarOp::kAdd, step, left.column_stride));
          });
  for (int64_t row = 0; row < schedule.tile_rows; ++row) {
    const auto [pointer, offset] = place(sums, row);
    for (int64_t copy = 0; copy < vectors; ++copy) {
      const loop::Memory memory = {.offset = offset + copy * lanes, .active_lanes = lanes};
      const Value sum = b_.Get(tile[row][copy]);
      b_.Store(pointer, role_ == Role::kScores ? sum : c_.Add(sum, b_.Load(pointer, lanes, memory)),
               memory);
    }
  }
}

}  // namespace opkiln::cpu
