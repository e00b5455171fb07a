#include "compiler/backends/cpu/lower.h"

#include <algorithm>
#include <bit>
#include <functional>
#include <map>
#include <ranges>
#include <utility>

#include "abi/artifact.h"
#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/functional/function_ref.h"
#include "base/arithmetic.h"
#include "compiler/backends/cpu/accumulator.h"
#include "compiler/backends/cpu/point.h"
#include "compiler/backends/cpu/prefetch.h"
#include "compiler/backends/cpu/scan.h"
#include "compiler/backends/cpu/stores.h"
#include "compiler/kernel/stages.h"
#include "compiler/loop/evaluator.h"

namespace opkiln::cpu {
namespace {

using loop::Copies;
using loop::Opcode;
using loop::Value;

// The trips of a pass after which its sums move into totals.
constexpr int64_t kBlockTrips = 64;

class Lowering {
 public:
  Lowering(Program& program, const Kernel& kernel, const Schedule& schedule)
      : program_(program),
        kernel_(kernel),
        schedule_(schedule),
        plan_(PlanStages(program, kernel)),
        prefetches_(PlanPrefetches(program, kernel, schedule, plan_)),
        reduction_level_(kernel.rank() - std::popcount(schedule.reduced_axes)),
        builder_(program),
        stores_(builder_, program, kernel, schedule),
        tile_begin_(kernel.rank()) {}

  Step Run() && {
    AllocateKeptRows();
    const Value begin = builder_.Pure({.opcode = Opcode::kTaskBegin});
    const Value end = builder_.Pure({.opcode = Opcode::kTaskEnd});
    builder_.Loop(begin, end, 1, [&](Value task) {
      LocateTile(task);
      EmitOuterLoops(0, Point(builder_, schedule_));
    });
    stores_.Finish();
    return std::move(builder_).FinishStep();
  }

 private:
  using Body = absl::FunctionRef<void(const Point&)>;

  // One stage in progress. The first accumulators are its reductions'; any others its stores'.
  struct RowPass {
    const Stage& stage;
    std::vector<Accumulator> accumulators;
  };

  Extent Trips(int axis) const {
    if (schedule_.IsOneVector(axis)) return 1;
    return program_.formulas.CeilDiv(schedule_.tile[axis], schedule_.StepOf(axis));
  }

  // A pass without loops needs none: the builder finds the earlier values.
  void AllocateKeptRows() {
    kept_strides_.assign(kernel_.rank(), 0);
    const int vector_axis = schedule_.vector_axis;
    Extent elements = 1;
    Extent trips = 1;
    if (!Contains(schedule_.reduced_axes, vector_axis)) elements = schedule_.StepOf(vector_axis);
    for (const int axis :
         schedule_.order | std::views::drop(reduction_level_) | std::views::reverse) {
      kept_strides_[axis] = elements;
      elements *= Trips(axis) * schedule_.StepOf(axis);
      trips *= Trips(axis);
    }
    for (Stage& stage : plan_.stages) {
      if (trips == 1) stage.kept.clear();
      for (const ExprId id : stage.kept)
        kept_rows_[id] =
            builder_.AllocateThreadScratch(program_.formulas, kernel_.exprs[id].dtype, elements);
    }
  }

  Value KeptPointer(const Point& point, ExprId id) {
    return builder_.Moved(kept_rows_.at(id), point.PositionOf(kept_strides_, 0));
  }

  loop::Memory KeptMemory(size_t copy) const {
    return {.offset = static_cast<int64_t>(copy) * schedule_.lanes,
            .active_lanes = schedule_.lanes};
  }

  // Tasks count through the tiles in the order of the loops.
  void LocateTile(Value task) {
    const AxisSet split = kernel_.split_axes();
    Extent parts_inside = 1;
    part_ = builder_.Index(0);
    for (const int axis : std::views::reverse(schedule_.order)) {
      const Extent tiles = TileCount(program_.formulas, kernel_, schedule_, AxisBit(axis));
      const Value tile = tiles != 1 && axis == schedule_.order.front()
                             ? task
                             : builder_.WithSize(ScalarOp::kRem, task, tiles);
      task = builder_.WithSize(ScalarOp::kDiv, task, tiles);
      tile_begin_[axis] = builder_.WithSize(ScalarOp::kMul, tile, schedule_.tile[axis]);
      if (!Contains(split, axis)) continue;
      part_ = builder_.Binary(ScalarOp::kAdd, part_,
                              builder_.WithSize(ScalarOp::kMul, tile, parts_inside));
      parts_inside *= tiles;
    }
  }

  // Where this task's tile ends, or `limit` if that is sooner.
  Value TileEnd(int axis, const Extent& limit) {
    const Extent& tile = schedule_.tile[axis];
    if (tile == kernel_.extents[axis]) return builder_.Size(limit);
    const Value end = builder_.WithSize(ScalarOp::kAdd, tile_begin_[axis], tile);
    const bool always_fits = limit == kernel_.extents[axis] && tile.Divides(limit);
    return always_fits ? end : builder_.WithSize(ScalarOp::kMin, end, limit);
  }

  // Whole steps, then the axis's tail if this tile has it. With `end_block`, calls that after each
  // `block_trips` whole steps.
  void EmitLoop(int axis, const Point& outside, Body body, int64_t block_trips = 0,
                const std::function<void()>& end_block = nullptr) {
    const Extent& extent = kernel_.extents[axis];
    if (schedule_.IsOneVector(axis))
      return body(outside.InsideUpTo(builder_.Index(0), builder_.Size(extent)));
    const int64_t step = schedule_.StepOf(axis);
    const bool overlaps = Contains(schedule_.overlapped, axis);
    const Extent whole = overlaps ? extent : program_.formulas.FloorDiv(extent, step) * step;
    const Value begin = tile_begin_[axis];
    const Value end = TileEnd(axis, whole);
    const auto trip = [&](Value index) {
      if (overlaps) index = builder_.WithNumber(ScalarOp::kMin, index, extent.value() - step);
      body(outside.Inside(axis, index, step));
    };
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
    if (extent.is_static()) {
      EmitKnownTail(axis, outside, body, whole.value());
    } else {
      EmitUnknownTail(axis, outside, body, end);
    }
  }

  void EmitKnownTail(int axis, const Point& outside, Body body, int64_t first) {
    const Extent& extent = kernel_.extents[axis];
    const auto tail = [&] {
      body(outside.Inside(axis, builder_.Index(first), extent.value() - first));
    };
    if (schedule_.tile[axis] == extent) {
      tail();
    } else {
      const Value end = builder_.WithSize(ScalarOp::kAdd, tile_begin_[axis], schedule_.tile[axis]);
      builder_.If(builder_.Binary(ScalarOp::kLess, builder_.Index(first), end), tail);
    }
  }

  // A vector at a time, under a mask. Where vectors are transposed or packed, an index at a time.
  void EmitUnknownTail(int axis, const Point& outside, Body body, Value first) {
    const Value end = TileEnd(axis, kernel_.extents[axis]);
    if (axis == schedule_.vector_axis && schedule_.lanes > 1 && !schedule_.transposes() &&
        schedule_.packed().empty()) {
      builder_.Loop(first, end, schedule_.lanes,
                    [&](Value index) { body(outside.InsideUpTo(index, end)); });
    } else {
      builder_.Loop(first, end, 1, [&](Value index) { body(outside.Inside(axis, index, 1)); });
    }
  }

  void EmitSegments(int axis, const Point& outside, Body body) {
    const int64_t step = schedule_.StepOf(axis);
    for (const Segment& segment : schedule_.segments()) {
      known_conditions_ = segment.known_conditions;
      const int64_t tail = (segment.end - segment.begin) % step;
      const Value whole_end = builder_.Index(segment.end - tail);
      builder_.Loop(builder_.Index(segment.begin), whole_end, step,
                    [&](Value index) { body(outside.Inside(axis, index, step)); });
      if (tail > 0) body(outside.Inside(axis, whole_end, tail));
    }
  }

  void EmitOuterLoops(int level, const Point& point) {
    if (level == reduction_level_) {
      EmitStages(point);
      return;
    }
    const int axis = schedule_.order[level];
    const auto inner = [&](const Point& inside) { EmitOuterLoops(level + 1, inside); };
    if (axis == schedule_.vector_axis && !schedule_.segments().empty()) {
      EmitSegments(axis, point, inner);
    } else {
      EmitLoop(axis, point, inner);
    }
  }

  bool CombinesInRegisters(const Store& store) const {
    return store.combiner && kernel_.row() == 0 && schedule_.reduced_axes != 0;
  }

  void EmitStages(const Point& point) {
    finished_.clear();
    readable_.clear();
    for (const Stage& stage : plan_.stages) {
      RowPass pass = {stage, {}};
      for (const ExprId id : stage.reductions) {
        const Expr& expr = kernel_.exprs[id];
        pass.accumulators.emplace_back(builder_, schedule_, point, expr.combiner, expr.dtype);
      }
      for (const Store* store : stage.stores) {
        if (!CombinesInRegisters(*store)) continue;
        pass.accumulators.emplace_back(builder_, schedule_, point, store->combiner.value(),
                                       kernel_.exprs[store->value].dtype);
      }
      StartScans(point);
      EmitReductionLoops(reduction_level_, point, pass);

      auto accumulator = pass.accumulators.begin();
      for (const ExprId id : stage.reductions) finished_[id] = (accumulator++)->Finish();
      for (const Store* store : stage.stores) {
        if (CombinesInRegisters(*store)) CombineInMemory(point, *store, (accumulator++)->Finish());
      }
      readable_.insert(stage.kept.begin(), stage.kept.end());
    }
    loop::Evaluator evaluator = EvaluatorAt(point);
    stores_.Emit(point, evaluator, plan_.row_stores);
  }

  // A stage that needs a scan that was not kept runs it again.
  void StartScans(const Point& point) {
    for (ExprId id = 0; id < kernel_.exprs.size(); ++id) {
      const Expr& expr = kernel_.exprs[id];
      if (expr.kind == Expr::Kind::kScan)
        scans_.insert_or_assign(id, Scan(builder_, schedule_, point, expr.combiner, expr.dtype));
    }
  }

  void EmitReductionLoops(int level, const Point& point, RowPass& pass) {
    if (level == kernel_.rank()) {
      EmitBody(point, pass);
      return;
    }
    const int axis = schedule_.order[level];
    const auto inner = [&](const Point& inside) { EmitReductionLoops(level + 1, inside, pass); };
    Extent trips_inside = 1;
    for (const int other : schedule_.order | std::views::drop(level + 1))
      trips_inside *= Trips(other);
    const bool is_block_level =
        trips_inside.IsAtMost(kBlockTrips) && (trips_inside * Trips(axis)).MayExceed(kBlockTrips);
    if (!is_block_level || std::ranges::none_of(pass.accumulators, &Accumulator::wants_blocks)) {
      EmitLoop(axis, point, inner);
      return;
    }
    EmitLoop(axis, point, inner, kBlockTrips / trips_inside.value(), [&] {
      for (Accumulator& accumulator : pass.accumulators) accumulator.EndBlock();
    });
  }

  void EmitBody(const Point& point, RowPass& pass) {
    // The longest stage leaves memory the most time.
    if (&pass.stage == &*std::ranges::max_element(plan_.stages, {}, &Stage::work)) {
      for (const auto& [access, axis, distance] : prefetches_)
        point.Prefetch(*access, axis, distance);
    }
    loop::Evaluator evaluator = EvaluatorAt(point);
    auto accumulator = pass.accumulators.begin();
    for (const ExprId id : pass.stage.reductions) {
      (accumulator++)->Add(point, evaluator.Evaluate(kernel_.exprs[id].operands[0]));
    }
    std::vector<const Store*> plain_stores;
    for (const Store* store : pass.stage.stores) {
      if (CombinesInRegisters(*store)) {
        (accumulator++)->Add(point, evaluator.Evaluate(store->value));
      } else if (store->combiner) {
        CombineInMemory(point, *store, evaluator.Evaluate(store->value));
      } else {
        plain_stores.push_back(store);
      }
    }
    for (const ExprId id : pass.stage.kept) {
      const Copies& values = evaluator.Evaluate(id);
      const Value pointer = KeptPointer(point, id);
      for (size_t copy = 0; copy < point.copies(); ++copy) {
        const Value vector = builder_.Splat(loop::CopyOf(values, copy), schedule_.lanes);
        builder_.Store(pointer, vector, KeptMemory(copy));
      }
    }
    stores_.Emit(point, evaluator, plain_stores);
  }

  loop::Evaluator EvaluatorAt(const Point& point) {
    const auto look_up = [this, &point](ExprId id) { return LookUp(point, id); };
    const auto scan = [this, &point](ExprId id, const Copies& operand) {
      return scans_.at(id).Next(point, operand);
    };
    return point.NewEvaluator(kernel_, look_up, scan);
  }

  std::optional<Copies> LookUp(const Point& point, ExprId id) {
    if (kernel_.exprs[id].kind == Expr::Kind::kReduce) return finished_.at(id);
    if (const auto answer = known_conditions_.find(id); answer != known_conditions_.end())
      return Copies{builder_.Constant({DType::kBool}, answer->second ? 1 : 0)};
    if (!readable_.contains(id)) return std::nullopt;
    Copies values;
    for (size_t copy = 0; copy < point.copies(); ++copy) {
      values.push_back(builder_.Load(KeptPointer(point, id), schedule_.lanes, KeptMemory(copy)));
    }
    return values;
  }

  // Adds to this task's part of a reduction. The task's first visit to an element starts it afresh.
  void CombineInMemory(const Point& point, const Store& store, Copies values) {
    const Shape& strides = store.access.strides;
    const AxisSet split = kernel_.split_axes();
    const Combiner combiner = store.combiner.value();
    values.resize(point.copies(), Value{values.front()});
    if (Contains(split, schedule_.unroll_axis))
      values = {loop::CombineAll(builder_, combiner, values)};
    const Value base =
        builder_.Moved(builder_.PointerTo(store.access.buffer), part_, kernel_.ElementsIn(~split));
    std::optional<Value> is_first;
    for (const int axis : schedule_.order | std::views::take(reduction_level_)) {
      if (!Contains(split, axis) || schedule_.tile[axis] == 1) continue;
      const Value at_start =
          builder_.Binary(ScalarOp::kEqual, point.index(axis), tile_begin_[axis]);
      is_first = is_first ? builder_.Binary(ScalarOp::kAnd, *is_first, at_start) : at_start;
    }
    if (is_first) {
      const DType dtype = kernel_.exprs[store.value].dtype;
      const Value identity = builder_.Constant({dtype}, IdentityBits(combiner, dtype));
      for (size_t copy = 0; copy < values.size(); ++copy) {
        const Value old = point.Load(base, strides, copy);
        values[copy] = builder_.Binary(CombiningOp(combiner), values[copy],
                                       builder_.Select(*is_first, identity, old));
      }
    }
    point.Store(base, strides, values);
  }

  Program& program_;
  const Kernel& kernel_;
  const Schedule& schedule_;
  StagePlan plan_;
  const std::vector<Prefetch> prefetches_;
  const int reduction_level_;  // The position in `order` of the first reduced axis.

  StepBuilder builder_;
  StoreEmitter stores_;
  std::vector<Value> tile_begin_;  // By axis.
  Value part_ = 0;                 // Which of a split reduction's parts this task computes.
  std::map<ExprId, bool> known_conditions_;  // Of the current segment.
  Shape kept_strides_;
  absl::flat_hash_map<ExprId, Value> kept_rows_;
  // Of the current row: what earlier stages have kept and reduced.
  absl::flat_hash_set<ExprId> readable_;
  absl::flat_hash_map<ExprId, Copies> finished_;
  absl::flat_hash_map<ExprId, Scan> scans_;
};

}  // namespace

Step Lower(Program& program, const Kernel& kernel, const Schedule& schedule) {
  return Lowering(program, kernel, schedule).Run();
}

}  // namespace opkiln::cpu
