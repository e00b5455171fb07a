// The loops of a contraction whose vectors lie along N.

#include <numeric>
#include <optional>
#include <vector>

#include "base/arithmetic.h"
#include "compiler/backends/cpu/contraction/indexed_rows.h"
#include "compiler/backends/cpu/contraction/lookahead.h"
#include "compiler/backends/cpu/contraction/lower.h"
#include "compiler/backends/cpu/contraction/packing.h"
#include "compiler/backends/cpu/contraction/shares.h"
#include "compiler/backends/cpu/contraction/sums.h"

namespace opkiln::cpu {
namespace {

using loop::Copies;
using loop::Opcode;
using loop::Value;
using Route = ContractionSchedule::Route;

constexpr size_t kMaxUnrolledTile = 8;  // In vectors.
constexpr int64_t kMaxUnroll = 4;

//   for each block of columns, of rows and of K:  pack the right operand, for L2
//     for each group of rows:                     pack the left operand
//       for each strip of rows:                   which stays in L1
//         for each panel:                         one register tile
class OuterProducts {
 public:
  OuterProducts(Program& program, const Kernel& kernel, const ContractionSchedule& schedule)
      : b_(program),
        c_(b_, program, kernel, schedule),
        schedule_(schedule),
        sums_(c_, c_.has_depth_blocks() ? schedule.block_rows : schedule.tile_rows),
        tiles_(c_, {c_.m, c_.n, c_.k},
               {c_.n, schedule.lanes, c_.n, schedule.tile_columns / schedule.lanes}),
        left_ahead_(c_, c_.left, c_.m),
        right_ahead_(c_, c_.right, c_.n) {
    if (schedule.left == Route::kIndexed) {
      indexed_.emplace(c_);
    } else if (schedule.left != Route::kDirect) {
      left_.emplace(c_, schedule.group_rows, schedule.block_depth);
    }
    if (schedule.right != Route::kDirect)
      right_.emplace(c_, schedule.block_depth, schedule.block_columns);
    if (schedule.total_depth) totals_.emplace(c_, schedule.block_rows);
  }

  Step Run() && {
    Shares shares(c_, schedule_.block_columns);
    shares.ForEachBlock([&](IndexRange rows, IndexRange columns) {
      columns_ = columns;
      if (c_.has_depth_blocks()) {
        ForEachPiece(b_, rows, schedule_.block_rows, [&](IndexRange block) { EmitBlock(block); });
      } else {
        EmitBlock(rows);
      }
    });
    return shares.FinishStep();
  }

 private:
  // By row, a variable for each vector.
  using Tile = std::vector<Copies>;

  void EmitBlock(IndexRange rows) {
    sums_.MoveTo(rows.begin, columns_.begin);
    if (totals_) totals_->MoveTo(rows.begin, columns_.begin);
    c_.ForEachDepthBlock([&](IndexRange depth) {
      depth_ = depth;
      if (right_) right_->Pack(columns_, depth);
      if (indexed_) indexed_->MoveToDepth(depth);
      const Lookahead::Block next_block = NextBlock();
      right_ahead_.Start(next_block, PrefetchesIn(rows));
      ForEachPiece(b_, rows, schedule_.group_rows, [&](IndexRange group) {
        if (left_) left_->Pack(group, depth);
        left_ahead_.Start(NextGroup(rows, group, next_block), PrefetchesIn(group));
        if (schedule_.group_rows == schedule_.tile_rows) {
          EmitStrip(group);
        } else {
          ForEachPiece(b_, group, schedule_.tile_rows, [&](IndexRange strip) { EmitStrip(strip); });
        }
      });
    });
  }

  Value IsLastBlock() { return b_.Binary(ScalarOp::kEqual, depth_.end, c_.Whole(c_.k).end); }

  void IfLastBlock(absl::FunctionRef<void()> body) {
    if (c_.has_depth_blocks()) {
      b_.If(IsLastBlock(), body);
    } else {
      body();
    }
  }

  void EmitStrip(IndexRange strip) {
    if (!c_.has_depth_blocks()) sums_.MoveTo(strip.begin, columns_.begin);
    const auto emit_panels = [&](const Point& outside) {
      if (indexed_) indexed_->MoveToRows(outside.index(c_.m), outside.count(c_.m));
      tiles_.Cover(c_.n, columns_, outside, [&](const Point& point) { EmitTile(point); });
    };
    tiles_.Cover(c_.m, strip, tiles_.Origin(), emit_panels, schedule_.tile_rows);
    if (!schedule_.finishes_in_registers) IfLastBlock([&] { sums_.Finish(strip, columns_); });
  }

  bool Prefetches() const { return schedule_.prefetches && right_; }

  void EmitTile(const Point& point) {
    if (Prefetches()) PrefetchResults(point);
    Tile tile(point.count(c_.m));
    for (Copies& row : tile) {
      for (size_t copy = 0; copy < point.copies(); ++copy)
        row.push_back(b_.Variable(b_.Constant({c_.accumulator, schedule_.lanes}, 0)));
    }
    // A counter of its own takes one addition a step, where scaling the index would take two.
    const Value panel_offset = b_.Variable(b_.Index(0));
    const IndexRange all_steps = {b_.Index(0), Steps()};
    if (Prefetches()) {
      ForEachPiece(b_, all_steps, StepsPerPrefetch(), [&](IndexRange steps) {
        left_ahead_.Advance();
        right_ahead_.Advance();
        if (indexed_) indexed_->Prefetch(steps.begin);
        EmitSteps(point, tile, steps, panel_offset);
      });
    } else {
      EmitSteps(point, tile, all_steps, panel_offset);
    }
    FinishTile(point, tile);
  }

  void EmitSteps(const Point& point, const Tile& tile, IndexRange steps, Value panel_offset) {
    // Only a small tile notices the loop's own instructions, and has registers to spare.
    const bool unrolls = right_ && tile.size() * tile.front().size() <= kMaxUnrolledTile;
    const Extent all_steps =
        c_.program.formulas.CeilDiv(c_.kernel.extents[c_.k], schedule_.depth_step());
    const int64_t unroll = unrolls ? std::gcd(all_steps.factor(), kMaxUnroll) : 1;
    b_.Loop(steps.begin, steps.end, unroll, [&](Value index) {
      const Value offset = b_.Get(panel_offset);
      for (int ahead = 0; ahead < unroll; ++ahead) {
        const Copies rights = right_ ? ReadPanel(point, offset, ahead) : ReadRight(point, index);
        AddProducts(point, tile, rights, index, ahead);
      }
      b_.Set(panel_offset, b_.WithNumber(ScalarOp::kAdd, offset, unroll * schedule_.tile_columns));
    });
  }

  void AddProducts(const Point& point, const Tile& tile, const Copies& rights, Value index,
                   int ahead) {
    const Value offset =
        indexed_ ? indexed_->OffsetAt(b_.WithNumber(ScalarOp::kAdd, index, ahead)) : index;
    for (int row = 0; row < std::ssize(tile); ++row) {
      const Value element =
          indexed_ ? indexed_->Read(row, offset) : ReadLeft(point, row, index, ahead);
      const Value left = b_.Splat(element, schedule_.lanes);
      for (size_t copy = 0; copy < rights.size(); ++copy)
        b_.Set(tile[row][copy], c_.MultiplyAdd(b_.Get(tile[row][copy]), left, rights[copy]));
    }
  }

  Value ReadLeft(const Point& point, int row, Value index, int ahead) {
    Value pointer = 0;
    Extent pitch;
    if (left_) {
      pointer = left_->At(point.index(c_.m), depth_.begin);
      pitch = left_->pitch();
    } else {
      const Access& load = c_.kernel.loads[c_.kernel.exprs[c_.left].position];
      pointer = c_.ElementOf(load, c_.k, depth_.begin, c_.m, point.index(c_.m));
      pitch = load.strides[c_.m];
    }
    // A static pitch goes into the instruction, so that all rows share one register.
    const bool is_in_offset =
        pitch.is_static() && Extent(schedule_.depth_step()).Divides(pitch * row);
    if (!is_in_offset) pointer = b_.Moved(pointer, b_.Index(row), pitch);
    if (schedule_.depth_step() == 2)
      pointer =
          b_.Pure({.opcode = Opcode::kPointerCast, .type = {DType::kU32}, .operands = {pointer}});
    const int64_t offset = is_in_offset ? pitch.value() * row / schedule_.depth_step() : 0;
    return b_.Load(b_.Advance(pointer, index, 1), 1, {.offset = offset + ahead});
  }

  Copies ReadRight(const Point& point, Value index) {
    const Point inside = point.Inside(c_.k, c_.Add(depth_.begin, index), 1);
    const Access* largest = LargestLoad(c_.program, c_.kernel, c_.right);
    if (schedule_.prefetches && largest != nullptr)
      inside.Prefetch(*largest, c_.k, schedule_.block_depth);
    return c_.Prologue(inside, c_.right, schedule_.lanes);
  }

  Copies ReadPanel(const Point& point, Value offset, int ahead) {
    const int lanes = schedule_.lanes;
    const Value pointer = b_.Advance(right_->At(point.index(c_.n)), offset, 1);
    Copies vectors;
    for (int64_t copy = 0; copy < static_cast<int64_t>(point.copies()); ++copy) {
      vectors.push_back(b_.Load(pointer, lanes,
                                {.offset = int64_t{ahead} * schedule_.tile_columns + copy * lanes,
                                 .active_lanes = lanes}));
    }
    return vectors;
  }

  // Calls `visit` with each of a tile's variables, and its place among a block of sums.
  void ForEachSum(SumBlock& sums, const Point& point, const Tile& tile, auto visit) {
    const Value first = sums.At(point.index(c_.m), point.index(c_.n));
    for (int64_t row = 0; row < std::ssize(tile); ++row) {
      for (int64_t copy = 0; copy < std::ssize(tile[row]); ++copy) {
        visit(tile[row][copy], first,
              loop::Memory{.offset = row * sums.pitch().value() + copy * schedule_.lanes,
                           .active_lanes = schedule_.lanes});
      }
    }
  }

  void AddFrom(SumBlock& sums, const Point& point, const Tile& tile) {
    ForEachSum(sums, point, tile, [&](Value variable, Value pointer, loop::Memory memory) {
      b_.Set(variable, c_.Add(b_.Get(variable), b_.Load(pointer, schedule_.lanes, memory)));
    });
  }

  void StoreInto(SumBlock& sums, const Point& point, const Tile& tile) {
    ForEachSum(sums, point, tile, [&](Value variable, Value pointer, loop::Memory memory) {
      b_.Store(pointer, b_.Get(variable), memory);
    });
  }

  // Each block is summed from zero and then added, so the error does not grow with all of K.
  void AddEarlierBlocks(const Point& point, const Tile& tile) {
    using enum ScalarOp;
    if (!schedule_.total_depth) {
      b_.If(b_.Binary(kLess, b_.Index(0), depth_.begin), [&] { AddFrom(sums_, point, tile); });
      return;
    }
    const int64_t period = *schedule_.total_depth;
    const Value continues = b_.WithNumber(kNotEqual, b_.WithNumber(kRem, depth_.begin, period), 0);
    const Value ends_period = b_.WithNumber(kEqual, b_.WithNumber(kRem, depth_.end, period), 0);
    b_.If(continues, [&] { AddFrom(sums_, point, tile); });
    b_.If(b_.Binary(kOr, ends_period, IsLastBlock()), [&] {
      b_.If(b_.Binary(kLessEqual, b_.Index(period), depth_.begin),
            [&] { AddFrom(*totals_, point, tile); });
      StoreInto(*totals_, point, tile);
    });
  }

  void FinishTile(const Point& point, const Tile& tile) {
    if (c_.has_depth_blocks()) AddEarlierBlocks(point, tile);
    if (!schedule_.finishes_in_registers) {
      StoreInto(sums_, point, tile);
      return;
    }
    if (c_.has_depth_blocks()) {
      b_.If(b_.Binary(ScalarOp::kLess, depth_.end, c_.Whole(c_.k).end),
            [&] { StoreInto(sums_, point, tile); });
    }
    IfLastBlock([&] {
      const Value first_row = b_.Pinned(point.index(c_.m));
      const Point pinned = point.Inside(c_.n, b_.Pinned(point.index(c_.n)), point.count(c_.n));
      for (int row = 0; row < std::ssize(tile); ++row) {
        Copies sums;
        for (const Value variable : tile[row]) sums.push_back(b_.Get(variable));
        c_.Epilogue(pinned.Inside(c_.m, b_.WithNumber(ScalarOp::kAdd, first_row, row), 1), sums);
      }
    });
  }

  // What the end of a tile touches arrives while the tile is summed.
  void PrefetchResults(const Point& point) {
    const Value first = point.index(c_.m);
    const auto for_each_row = [&](auto prefetch) {
      b_.Loop(first, b_.WithNumber(ScalarOp::kAdd, first, point.count(c_.m)), 1, prefetch);
    };
    if (c_.has_depth_blocks()) {
      for_each_row([&](Value row) {
        for (int64_t column = 0; column < point.count(c_.n);
             column += kCacheLine / ByteWidth(c_.accumulator))
          b_.Prefetch(sums_.At(row, point.index(c_.n)), column);
      });
    }
    IfLastBlock([&] {
      for_each_row([&](Value row) {
        const auto prefetch = [&](const Access& access) {
          if (!access.is_indirect && access.strides[c_.m] != 0 && access.strides[c_.n] == 1)
            point.Inside(c_.m, row, 1).Prefetch(access, c_.m, 0);
        };
        for (const Access& load : c_.kernel.loads) prefetch(load);
        for (const Store& store : c_.kernel.stores) prefetch(store.access);
      });
    });
  }

  Value Steps() { return c_.DivideUp(c_.Length(depth_), b_.Index(schedule_.depth_step())); }

  int64_t StepsPerPrefetch() const {
    const int vectors = schedule_.tile_rows * schedule_.tile_columns / schedule_.lanes;
    return vectors > 12 || indexed_ ? 16 : 32;
  }

  // How often the tiles of these rows prefetch, in the current block.
  Value PrefetchesIn(IndexRange rows) {
    const Value tiles =
        b_.Binary(ScalarOp::kMul, c_.DivideUp(c_.Length(rows), b_.Index(schedule_.tile_rows)),
                  c_.DivideUp(c_.Length(columns_), b_.Index(schedule_.tile_columns)));
    return b_.Binary(ScalarOp::kMul, tiles, c_.DivideUp(Steps(), b_.Index(StepsPerPrefetch())));
  }

  // The next block along K, or else the first of the next columns, or else of the next matrix.
  Lookahead::Block NextBlock() {
    const Value zero = b_.Index(0);
    const Value ends_depth = IsLastBlock();
    const Value ends_matrix = b_.Binary(
        ScalarOp::kAnd, ends_depth, b_.Binary(ScalarOp::kEqual, columns_.end, c_.Whole(c_.n).end));
    const Value k = b_.Select(ends_depth, zero, depth_.end);
    const Value column =
        b_.Select(ends_matrix, zero, b_.Select(ends_depth, columns_.end, columns_.begin));
    const auto up_to = [&](Value begin, Value length, int axis) -> IndexRange {
      return {begin, b_.Binary(ScalarOp::kMin, c_.Add(begin, length), c_.Whole(axis).end)};
    };
    return {b_.Convert(ends_matrix, DType::kI64), up_to(column, c_.Length(columns_), c_.n),
            up_to(k, b_.Index(schedule_.block_depth), c_.k)};
  }

  // The next group of these rows, or else their first one for the next block.
  Lookahead::Block NextGroup(IndexRange rows, IndexRange group,
                             const Lookahead::Block& next_block) {
    const Value is_last = b_.Binary(ScalarOp::kEqual, group.end, rows.end);
    const Value row = b_.Select(is_last, rows.begin, group.end);
    return {b_.Select(is_last, next_block.matrices_ahead, b_.Index(0)),
            {row, b_.WithNumber(ScalarOp::kAdd, row, schedule_.group_rows)},
            {b_.Select(is_last, next_block.depth.begin, depth_.begin),
             b_.Select(is_last, next_block.depth.end, depth_.end)}};
  }

  StepBuilder b_;
  ContractionContext c_;
  const ContractionSchedule& schedule_;
  SumBlock sums_;
  const Traversal tiles_;
  Lookahead left_ahead_;
  Lookahead right_ahead_;
  std::optional<PackedRows> left_;
  std::optional<IndexedRows> indexed_;
  std::optional<PackedPanels> right_;
  std::optional<SumBlock> totals_;
  // Of the current block.
  IndexRange columns_;
  IndexRange depth_;
};

}  // namespace

Step LowerOuterProducts(Program& program, const Kernel& kernel,
                        const ContractionSchedule& schedule) {
  return OuterProducts(program, kernel, schedule).Run();
}

}  // namespace opkiln::cpu
