// The loops of a contraction whose vectors lie along K.

#include <optional>
#include <vector>

#include "base/arithmetic.h"
#include "compiler/backends/cpu/contraction/lower.h"
#include "compiler/backends/cpu/contraction/packing.h"
#include "compiler/backends/cpu/contraction/shares.h"
#include "compiler/backends/cpu/contraction/sums.h"

namespace opkiln::cpu {
namespace {

using loop::Copies;
using loop::Value;

//   pack all rows of the left operand, unless they are very long
//   for each few columns:          which are read from memory once, from end to end
//     for each block of K:         which stays in L1
//       for each few rows:         one register tile
class DotProducts {
 public:
  DotProducts(Program& program, const Kernel& kernel, const ContractionSchedule& schedule)
      : b_(program),
        c_(b_, program, kernel, schedule),
        schedule_(schedule),
        factor_lanes_(schedule.lanes * schedule.depth_step()),
        sums_(c_, schedule.block_rows),
        lane_sums_(c_.Allocate(c_.accumulator,
                               schedule.block_rows * schedule.tile_columns * schedule.lanes)),
        tiles_(c_, {c_.m, c_.n, c_.k}, {c_.k, factor_lanes_, c_.n, schedule.tile_columns}) {
    if (schedule.left != ContractionSchedule::Route::kDirect)
      left_.emplace(c_, schedule.block_rows, kernel.extents[c_.k]);
  }

  Step Run() && {
    Shares shares(c_, /*max_columns=*/std::nullopt);
    shares.ForEachBlock([&](IndexRange /*rows*/, IndexRange columns) {
      const IndexRange rows = c_.Whole(c_.m);
      if (left_) left_->Pack(rows, c_.Whole(c_.k));
      ForEachPiece(b_, columns, schedule_.block_columns, [&](IndexRange block) {
        sums_.MoveTo(rows.begin, block.begin);
        tiles_.Cover(c_.n, block, tiles_.Origin(), [&](const Point& point) { EmitColumns(point); });
        sums_.Finish(rows, block);
      });
    });
    return shares.FinishStep();
  }

 private:
  loop::Memory LaneSum(int64_t row, int64_t column) const {
    return {.offset = (row * schedule_.tile_columns + column) * schedule_.lanes,
            .active_lanes = schedule_.lanes};
  }

  Value LaneSumsOf(Value row) { return b_.Advance(lane_sums_, row, LaneSum(1, 0).offset); }

  void EmitColumns(const Point& point) {
    const IndexRange rows = c_.Whole(c_.m);
    c_.ForEachDepthBlock([&](IndexRange depth) {
      const auto emit_tile = [&](const Point& inside) { EmitTile(inside, depth); };
      tiles_.Cover(c_.m, rows, point, emit_tile, schedule_.tile_rows);
    });
    b_.Loop(rows.begin, rows.end, 1, [&](Value row) {
      for (int column = 0; column < point.count(c_.n); ++column) {
        const Value lanes = b_.Load(LaneSumsOf(row), schedule_.lanes, LaneSum(0, column));
        b_.Store(sums_.At(row, point.index(c_.n)), b_.ReduceLanes(ScalarOp::kAdd, lanes),
                 {.offset = column});
      }
    });
  }

  void EmitTile(const Point& point, IndexRange depth) {
    const int64_t rows = point.count(c_.m);
    const int64_t columns = point.count(c_.n);
    std::vector<Value> tile(rows * columns);
    for (Value& variable : tile)
      variable = b_.Variable(b_.Constant({c_.accumulator, schedule_.lanes}, 0));
    tiles_.Cover(c_.k, depth, point, [&](const Point& inside) {
      Prefetch(inside);
      Copies lefts;
      for (int row = 0; row < rows; ++row) lefts.push_back(ReadLeft(inside, row));
      // One column at a time, so that only one of them takes a register.
      for (int column = 0; column < columns; ++column) {
        const Point single =
            inside.Inside(c_.n, b_.WithNumber(ScalarOp::kAdd, inside.index(c_.n), column), 1);
        const Value right = c_.PaddedPrologue(single, c_.right, factor_lanes_).front();
        for (int row = 0; row < rows; ++row) {
          const Value variable = tile[row * columns + column];
          b_.Set(variable, c_.MultiplyAdd(b_.Get(variable), lefts[row], right));
        }
      }
    });
    const Value kept = LaneSumsOf(point.index(c_.m));
    if (c_.has_depth_blocks()) {
      b_.If(b_.Binary(ScalarOp::kLess, b_.Index(0), depth.begin), [&] {
        for (int i = 0; i < rows * columns; ++i) {
          const Value earlier = b_.Load(kept, schedule_.lanes, LaneSum(i / columns, i % columns));
          b_.Set(tile[i], c_.Add(b_.Get(tile[i]), earlier));
        }
      });
    }
    for (int i = 0; i < rows * columns; ++i)
      b_.Store(kept, b_.Get(tile[i]), LaneSum(i / columns, i % columns));
  }

  Value ReadLeft(const Point& point, int row) {
    if (!left_) {
      const Value index = b_.WithNumber(ScalarOp::kAdd, point.index(c_.m), row);
      return c_.PaddedPrologue(point.Inside(c_.m, index, 1), c_.left, factor_lanes_).front();
    }
    const Value first = left_->At(point.index(c_.m), point.index(c_.k));
    return b_.Load(b_.Moved(first, b_.Index(row), left_->pitch()), factor_lanes_,
                   {.active_lanes = factor_lanes_});
  }

  // The tiles of these columns share out the prefetches for the next ones.
  void Prefetch(const Point& point) {
    const Access* load = LargestLoad(c_.program, c_.kernel, c_.right);
    if (!schedule_.prefetches || load == nullptr || load->is_indirect) return;
    const Extent& rows = c_.kernel.extents[c_.m];
    const int64_t tiles = rows.is_static() ? CeilDiv(rows.value(), schedule_.tile_rows) : 1;
    const auto share = CeilDiv(schedule_.tile_columns, tiles);
    Value first = b_.WithNumber(ScalarOp::kAdd, point.index(c_.n), schedule_.tile_columns);
    if (tiles > 1) {
      const Value tile = b_.WithNumber(ScalarOp::kDiv, point.index(c_.m), schedule_.tile_rows);
      first =
          c_.Add(first, b_.WithNumber(ScalarOp::kMin, b_.WithNumber(ScalarOp::kMul, tile, share),
                                      schedule_.tile_columns - share));
    }
    point.Inside(c_.n, first, share).Prefetch(*load, c_.k, 0);
  }

  StepBuilder b_;
  ContractionContext c_;
  const ContractionSchedule& schedule_;
  const int factor_lanes_;
  SumBlock sums_;
  const Value lane_sums_;  // A vector for each row and each column of a tile.
  const Traversal tiles_;
  std::optional<PackedRows> left_;
};

}  // namespace

Step LowerDotProducts(Program& program, const Kernel& kernel, const ContractionSchedule& schedule) {
  return DotProducts(program, kernel, schedule).Run();
}

}  // namespace opkiln::cpu
