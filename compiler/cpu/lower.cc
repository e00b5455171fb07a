#include "compiler/cpu/lower.h"

#include <algorithm>
#include <bit>
#include <functional>
#include <ranges>
#include <utility>

#include "abi/artifact.h"
#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "base/arithmetic.h"
#include "compiler/cpu/accumulator.h"
#include "compiler/cpu/point.h"
#include "compiler/fusion/stages.h"
#include "compiler/loop/evaluator.h"

namespace opkiln::cpu {
namespace {

using loop::Copies;
using loop::Opcode;
using loop::Value;

// The trips of a sweep after which its sums move into totals.
constexpr int64_t kBlockTrips = 64;
constexpr int64_t kCacheLine = 64;

class Lowering {
 public:
  Lowering(const Program& program, const Kernel& kernel, const Schedule& schedule)
      : program_(program),
        kernel_(kernel),
        schedule_(schedule),
        plan_(PlanStages(program, kernel)),
        sweep_level_(kernel.rank() - std::popcount(schedule.sweep)),
        tile_begin_(kernel.rank()) {}

  LoweredStep Run() && {
    AllocateKeptRows();
    const Value begin = builder_.Pure({.opcode = Opcode::kTaskBegin});
    const Value end = builder_.Pure({.opcode = Opcode::kTaskEnd});
    builder_.Loop(begin, end, 1, [&](Value task) {
      LocateTile(task);
      EmitOuterLoops(0, Point(builder_, schedule_));
    });
    if (has_streamed_) builder_.Ordered({.opcode = Opcode::kStreamFence});
    step_.function = std::move(builder_).Finish();
    return std::move(step_);
  }

 private:
  using Body = absl::FunctionRef<void(const Point&)>;

  // One stage in progress. The first accumulators are its reductions'; any others its stores'.
  struct Sweep {
    const Stage& stage;
    std::vector<Accumulator> accumulators;
  };

  int64_t Trips(int axis) const { return CeilDiv(schedule_.tile[axis], schedule_.StepOf(axis)); }

  // A sweep without loops needs no memory: the builder finds the earlier stage's values.
  void AllocateKeptRows() {
    kept_strides_.assign(kernel_.rank(), 0);
    const int vector_axis = schedule_.vector_axis;
    int64_t elements = 1;
    int64_t trips = 1;
    if (!Contains(schedule_.sweep, vector_axis)) elements = schedule_.StepOf(vector_axis);
    for (const int axis : schedule_.order | std::views::drop(sweep_level_) | std::views::reverse) {
      kept_strides_[axis] = elements;
      elements *= Trips(axis) * schedule_.StepOf(axis);
      trips *= Trips(axis);
    }
    for (Stage& stage : plan_.stages) {
      if (trips == 1) stage.kept.clear();
      for (const ExprId id : stage.kept) {
        const DType dtype = kernel_.exprs[id].dtype;
        kept_rows_[id] = builder_.Pure({.opcode = Opcode::kThreadScratch,
                                        .type = {dtype},
                                        .number = step_.thread_scratch_bytes});
        step_.thread_scratch_bytes += RoundUp(elements * ByteWidth(dtype), abi::kScratchAlignment);
      }
    }
  }

  loop::Memory KeptMemory(size_t copy) const {
    return {.offset = static_cast<int64_t>(copy) * schedule_.lanes,
            .active_lanes = schedule_.lanes};
  }

  // Tasks count through the tiles in the order of the loops.
  void LocateTile(Value task) {
    const AxisSet combined = kernel_.combined_axes();
    int64_t tiles_inside = 1;
    int64_t parts_inside = 1;
    part_ = builder_.Index(0);
    for (const int axis : std::views::reverse(schedule_.order)) {
      const int64_t tiles = TileCount(kernel_, schedule_, AxisBit(axis));
      Value tile = builder_.WithNumber(ScalarOp::kDiv, task, tiles_inside);
      tiles_inside *= tiles;
      if (tiles == 1 || axis != schedule_.order.front()) {
        tile = builder_.WithNumber(ScalarOp::kRem, tile, tiles);
      }
      tile_begin_[axis] = builder_.WithNumber(ScalarOp::kMul, tile, schedule_.tile[axis]);
      if (!Contains(combined, axis)) continue;
      const Value offset = builder_.WithNumber(ScalarOp::kMul, tile, parts_inside);
      part_ = builder_.Binary(ScalarOp::kAdd, part_, offset);
      parts_inside *= tiles;
    }
  }

  // Where this task's tile ends, or `limit` if that is sooner.
  Value TileEnd(int axis, int64_t limit) {
    const int64_t tile = schedule_.tile[axis];
    if (tile == kernel_.extents[axis]) return builder_.Index(limit);
    const Value end = builder_.WithNumber(ScalarOp::kAdd, tile_begin_[axis], tile);
    const bool always_fits = limit == kernel_.extents[axis] && limit % tile == 0;
    return always_fits ? end : builder_.WithNumber(ScalarOp::kMin, end, limit);
  }

  // Whole steps, then the axis's tail if this tile has it. With `end_block`, calls that after each
  // `block_trips` whole steps.
  void EmitLoop(int axis, const Point& outside, Body body, int64_t block_trips = 0,
                const std::function<void()>& end_block = nullptr) {
    const int64_t extent = kernel_.extents[axis];
    const int64_t step = schedule_.StepOf(axis);
    const int64_t whole = extent / step * step;
    const Value begin = tile_begin_[axis];
    const Value end = TileEnd(axis, whole);
    const auto trip = [&](Value index) { body(outside.Inside(axis, index, step)); };
    if (end_block) {
      builder_.Loop(begin, end, block_trips * step, [&](Value block) {
        const Value next = builder_.WithNumber(ScalarOp::kAdd, block, block_trips * step);
        builder_.Loop(block, builder_.Binary(ScalarOp::kMin, next, end), step, trip);
        end_block();
      });
    } else if (schedule_.tile[axis] == step && whole == extent) {
      trip(begin);
    } else {
      builder_.Loop(begin, end, step, trip);
    }
    if (whole == extent) return;
    const auto tail = [&] { body(outside.Inside(axis, builder_.Index(whole), extent - whole)); };
    if (schedule_.tile[axis] == extent) {
      tail();
    } else {
      const int64_t last_tile = RoundUp(extent, schedule_.tile[axis]) - schedule_.tile[axis];
      builder_.If(builder_.WithNumber(ScalarOp::kEqual, begin, last_tile), tail);
    }
  }

  void EmitOuterLoops(int level, const Point& point) {
    if (level == sweep_level_) {
      EmitStages(point);
      return;
    }
    EmitLoop(schedule_.order[level], point,
             [&](const Point& inside) { EmitOuterLoops(level + 1, inside); });
  }

  bool CombinesInRegisters(const Store& store) const {
    return store.combiner && kernel_.row == 0 && schedule_.sweep != 0;
  }

  void EmitStages(const Point& point) {
    finished_.clear();
    readable_rows_.clear();
    for (const Stage& stage : plan_.stages) {
      Sweep sweep = {stage, {}};
      for (const ExprId id : stage.reductions) {
        const Expr& expr = kernel_.exprs[id];
        sweep.accumulators.emplace_back(builder_, schedule_, point, expr.combiner, expr.dtype);
      }
      for (const Store* store : stage.stores) {
        if (!CombinesInRegisters(*store)) continue;
        sweep.accumulators.emplace_back(builder_, schedule_, point, store->combiner.value(),
                                        kernel_.exprs[store->value].dtype);
      }
      EmitSweepLoops(sweep_level_, point, sweep);

      auto accumulator = sweep.accumulators.begin();
      for (const ExprId id : stage.reductions) finished_[id] = (accumulator++)->Finish();
      for (const Store* store : stage.stores) {
        if (CombinesInRegisters(*store)) CombineInMemory(point, *store, (accumulator++)->Finish());
      }
      for (const ExprId id : stage.kept) readable_rows_[id] = kept_rows_[id];
    }
    loop::Evaluator evaluator = EvaluatorAt(point);
    EmitStores(point, evaluator, plan_.row_stores);
  }

  void EmitSweepLoops(int level, const Point& point, Sweep& sweep) {
    if (level == kernel_.rank()) {
      EmitBody(point, sweep);
      return;
    }
    const int axis = schedule_.order[level];
    const auto inner = [&](const Point& inside) { EmitSweepLoops(level + 1, inside, sweep); };
    int64_t trips_inside = 1;
    for (const int other : schedule_.order | std::views::drop(level + 1))
      trips_inside *= Trips(other);
    const bool is_block_level =
        trips_inside <= kBlockTrips && trips_inside * Trips(axis) > kBlockTrips;
    if (!is_block_level || std::ranges::none_of(sweep.accumulators, &Accumulator::wants_blocks)) {
      EmitLoop(axis, point, inner);
      return;
    }
    EmitLoop(axis, point, inner, kBlockTrips / trips_inside, [&] {
      for (Accumulator& accumulator : sweep.accumulators) accumulator.EndBlock();
    });
  }

  void EmitBody(const Point& point, Sweep& sweep) {
    loop::Evaluator evaluator = EvaluatorAt(point);
    auto accumulator = sweep.accumulators.begin();
    for (const ExprId id : sweep.stage.reductions) {
      (accumulator++)->Add(point, evaluator.Evaluate(kernel_.exprs[id].operands[0]));
    }
    std::vector<const Store*> plain_stores;
    for (const Store* store : sweep.stage.stores) {
      if (CombinesInRegisters(*store)) {
        (accumulator++)->Add(point, evaluator.Evaluate(store->value));
      } else if (store->combiner) {
        CombineInMemory(point, *store, evaluator.Evaluate(store->value));
      } else {
        plain_stores.push_back(store);
      }
    }
    for (const ExprId id : sweep.stage.kept) {
      const Copies& values = evaluator.Evaluate(id);
      const Value pointer = point.Locate(kept_rows_[id], kept_strides_);
      for (size_t copy = 0; copy < point.copies(); ++copy) {
        const Value vector = builder_.Splat(loop::CopyOf(values, copy), schedule_.lanes);
        builder_.Store(pointer, vector, KeptMemory(copy));
      }
    }
    EmitStores(point, evaluator, plain_stores);
  }

  loop::Evaluator EvaluatorAt(const Point& point) {
    const auto active_mask = [this, &point](size_t copy) {
      const int lanes = schedule_.lanes;
      const int active = point.ActiveLanes(copy);
      return active == lanes ? builder_.Constant({DType::kBool}, 1)
                             : builder_.LaneMask(active, lanes);
    };
    return {builder_,
            kernel_.exprs,
            {.lookup = [this, &point](ExprId id) { return LookUp(point, id); },
             .active_mask = active_mask,
             .copies = point.copies()}};
  }

  std::optional<Copies> LookUp(const Point& point, ExprId id) {
    const Expr& expr = kernel_.exprs[id];
    if (expr.kind == Expr::Kind::kReduce) return finished_.at(id);
    if (expr.kind == Expr::Kind::kLoad) {
      const Access& load = kernel_.loads[expr.load];
      return point.Load(BaseOf(load), load.strides);
    }
    const auto row = readable_rows_.find(id);
    if (row == readable_rows_.end()) return std::nullopt;
    const Value pointer = point.Locate(row->second, kept_strides_);
    Copies values;
    for (size_t copy = 0; copy < point.copies(); ++copy) {
      values.push_back(builder_.Load(pointer, schedule_.lanes, KeptMemory(copy)));
    }
    return values;
  }

  Value BaseOf(const Access& access) { return step_.PointerTo(builder_, program_, access.buffer); }

  // Adds to this task's part of a reduction. The task's first visit to an element starts it afresh.
  void CombineInMemory(const Point& point, const Store& store, Copies values) {
    const std::vector<int64_t>& strides = store.access.strides;
    const AxisSet combined = kernel_.combined_axes();
    const Value base = builder_.Advance(BaseOf(store.access), part_, kernel_.ElementsIn(~combined));
    std::optional<Value> is_first;
    for (const int axis : schedule_.order | std::views::take(sweep_level_)) {
      if (!Contains(combined, axis) || schedule_.tile[axis] == 1) continue;
      const Value at_start =
          builder_.Binary(ScalarOp::kEqual, point.index(axis), tile_begin_[axis]);
      is_first = is_first ? builder_.Binary(ScalarOp::kAnd, *is_first, at_start) : at_start;
    }
    if (is_first) {
      const Combiner combiner = store.combiner.value();
      const DType dtype = kernel_.exprs[store.value].dtype;
      const Value identity = builder_.Constant({dtype}, IdentityBits(combiner, dtype));
      const int lanes = strides[schedule_.vector_axis] == 0 ? 1 : schedule_.lanes;
      values.resize(point.copies(), values.front());
      for (size_t copy = 0; copy < values.size(); ++copy) {
        const Value old =
            builder_.Load(point.Locate(base, strides), lanes, point.MemoryOf(strides, copy));
        values[copy] = builder_.Binary(CombiningOp(combiner), values[copy],
                                       builder_.Select(*is_first, identity, old));
      }
    }
    point.Store(base, strides, values);
  }

  // Whether all of the store's vectors are whole and aligned if its buffer starts on a cache line.
  bool CanStream(const Point& point, const Store& store) const {
    const Buffer& buffer = program_.buffers[store.access.buffer];
    const std::vector<int64_t>& strides = store.access.strides;
    // A line that was just read is in the cache already, and so is one that a later step wants.
    if (!schedule_.streams_stores || buffer.overwrites_input || !buffer.argument) return false;
    const int64_t row_bytes = kernel_.extents.back() * ByteWidth(buffer.dtype);
    return strides.back() == 1 && (kernel_.rank() == 1 || row_bytes % kCacheLine == 0) &&
           point.ActiveLanes(point.copies() - 1) == schedule_.lanes &&
           schedule_.lanes * ByteWidth(buffer.dtype) >= 16;
  }

  // All values first: a store may overwrite an input that another value reads.
  void EmitStores(const Point& point, loop::Evaluator& evaluator,
                  std::span<const Store* const> stores) {
    for (const Store* store : stores) evaluator.Evaluate(store->value);
    std::vector<const Store*> streamed;
    Value is_aligned = 0;
    for (const Store* store : stores) {
      const Value base = BaseOf(store->access);
      if (!CanStream(point, *store)) {
        point.Store(base, store->access.strides, evaluator.Evaluate(store->value));
        continue;
      }
      const Value test = builder_.Pure({.opcode = Opcode::kIsAligned,
                                        .type = {DType::kBool},
                                        .operands = {base},
                                        .number = kCacheLine});
      is_aligned = streamed.empty() ? test : builder_.Binary(ScalarOp::kAnd, is_aligned, test);
      streamed.push_back(store);
    }
    if (streamed.empty()) return;
    has_streamed_ = true;
    for (const bool is_streaming : {true, false}) {
      const Value wanted = builder_.Constant({DType::kBool}, is_streaming ? 1 : 0);
      builder_.If(builder_.Binary(ScalarOp::kEqual, is_aligned, wanted), [&] {
        for (const Store* store : streamed) {
          point.Store(BaseOf(store->access), store->access.strides,
                      evaluator.Evaluate(store->value), is_streaming);
        }
      });
    }
  }

  const Program& program_;
  const Kernel& kernel_;
  const Schedule& schedule_;
  StagePlan plan_;
  const int sweep_level_;  // The position in the order of the sweep's first loop.

  loop::Builder builder_;
  LoweredStep step_;
  std::vector<Value> tile_begin_;  // By axis.
  Value part_ = 0;                 // Which of a split reduction's parts this task computes.
  bool has_streamed_ = false;

  std::vector<int64_t> kept_strides_;
  absl::flat_hash_map<ExprId, Value> kept_rows_;
  // Of the current row: what earlier stages have kept and reduced.
  absl::flat_hash_map<ExprId, Value> readable_rows_;
  absl::flat_hash_map<ExprId, Copies> finished_;
};

}  // namespace

LoweredStep Lower(const Program& program, const Kernel& kernel, const Schedule& schedule) {
  return Lowering(program, kernel, schedule).Run();
}

}  // namespace opkiln::cpu
