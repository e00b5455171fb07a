#include "compiler/backends/cuda/lower.h"

#include <algorithm>
#include <bit>
#include <limits>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "compiler/backends/cuda/block.h"
#include "compiler/backends/cuda/point.h"
#include "compiler/kernel/stages.h"
#include "compiler/loop/evaluator.h"

namespace opkiln::cuda {
namespace {

using loop::Copies;
using loop::Value;

// 64-bit arithmetic takes two instructions and two registers.
DType IndexType(const Kernel& kernel, const Schedule& schedule) {
  const auto is_static = [](const Access& access) {
    return access.offset.is_static() && IsStatic(access.strides);
  };
  const auto has_static_base = [](const Iota& iota) { return iota.base.is_static(); };
  if (!std::ranges::all_of(kernel.loads, is_static) ||
      !std::ranges::all_of(kernel.stores, is_static, &Store::access) ||
      !std::ranges::all_of(kernel.iotas, has_static_base))
    return DType::kU64;
  const auto fits_32_bits = [](const Dimension& dimension) {
    return (dimension.blocks * dimension.per_block()).IsAtMost(std::numeric_limits<int32_t>::max());
  };
  return fits_32_bits(schedule.along) && fits_32_bits(schedule.across) ? DType::kU32 : DType::kU64;
}

class Lowering {
 public:
  Lowering(Program& program, const Kernel& kernel, const Schedule& schedule)
      : program_(program),
        kernel_(kernel),
        schedule_(schedule),
        plan_(PlanStages(program, kernel)),
        builder_(program, IndexType(kernel, schedule)),
        block_(builder_, schedule),
        zero_(builder_.Index(0)) {}

  Step Run() && {
    // Beside a row, each copy has columns of its own.
    const size_t sums = kernel_.row() != 0 ? schedule_.copies() : 1;
    for (const Store& store : kernel_.stores) {
      if (!store.combiner) continue;
      SplitReduction& reduction = split_reductions_.emplace_back(&store);
      for (size_t i = 0; i < sums; ++i)
        reduction.sums.push_back(NewSum(store.value, *store.combiner));
    }
    if (kernel_.scatters()) {
      builder_.Loop(zero_, builder_.Size(schedule_.along.trips), 1,
                    [&](Value trip) { EmitScatter(trip); });
    } else {
      builder_.Loop(zero_, builder_.Size(schedule_.across.trips), 1,
                    [&](Value trip) { EmitRow(trip); });
    }
    if (!split_reductions_.empty()) StoreSplitReductions();

    Step step = std::move(builder_).FinishStep();
    auto& function = std::get<loop::Function>(step.function);
    function.block_threads = schedule_.threads();
    function.shared_bytes = block_.shared_bytes();
    step.task_count = schedule_.blocks();
    step.schedule = Print(schedule_);
    return step;
  }

 private:
  // A store with a combiner, and the variables in which this thread gathers its share.
  struct SplitReduction {
    const Store* store;
    Copies sums;
  };

  Point PointAt(Value along_trip, Value across_trip) {
    return {builder_, program_, kernel_, schedule_, block_, along_trip, across_trip};
  }

  Value Identity(DType dtype, Combiner combiner) {
    return builder_.Constant({dtype, schedule_.lanes}, IdentityBits(combiner, dtype));
  }

  Value NewSum(ExprId value, Combiner combiner) {
    return builder_.Variable(Identity(kernel_.exprs[value].dtype, combiner));
  }

  // Whole vectors, with the identity in copies past the end.
  Copies Masked(const Point& point, Combiner combiner, const Copies& values) {
    Copies inside;
    for (size_t copy = 0; copy < point.copies(); ++copy) {
      Value value = builder_.Splat(loop::CopyOf(values, copy), schedule_.lanes);
      if (const Guard guard = point.Inside(copy)) {
        value = builder_.Select(*guard, value, Identity(builder_.TypeOf(value).dtype, combiner));
      }
      inside.push_back(value);
    }
    return inside;
  }

  // Adds the copies to one sum, or each to its own.
  void Accumulate(const Point& point, const Copies& sums, Combiner combiner, const Copies& values) {
    Copies inside = Masked(point, combiner, values);
    if (sums.size() == 1) inside = {loop::CombineAll(builder_, combiner, inside)};
    for (size_t i = 0; i < sums.size(); ++i) {
      builder_.Set(sums[i],
                   builder_.Binary(CombiningOp(combiner), inside[i], builder_.Get(sums[i])));
    }
  }

  // This thread's share of a reduction along the schedule.
  Partial ShareAlong(Value sum, Combiner combiner) {
    const Value value = builder_.Get(sum);
    return {
        schedule_.along_is_innermost ? builder_.ReduceLanes(CombiningOp(combiner), value) : value,
        combiner};
  }

  // With one trip along, the builder finds each stage the values of the earlier ones, so the row
  // stays in registers. A longer row is read again, from the L2 cache.
  void EmitRow(Value across_trip) {
    if (schedule_.along.trips == 1) StartLoads(PointAt(zero_, across_trip));
    if (schedule_.Is<SharedTranspose>()) ReadThroughTiles();
    const bool scans_in_loop = kernel_.scans() && schedule_.along.trips != 1;
    for (const Stage& stage : plan_.stages) {
      for (ExprId id = 0; id < kernel_.exprs.size(); ++id) {
        const Expr& expr = kernel_.exprs[id];
        if (expr.kind != Expr::Kind::kScan) continue;
        carries_[id] = builder_.Variable(
            builder_.Constant({expr.dtype, schedule_.along_is_innermost ? 1 : schedule_.lanes},
                              IdentityBits(expr.combiner, expr.dtype)));
      }
      Copies sums;
      for (const ExprId id : stage.reductions)
        sums.push_back(NewSum(id, kernel_.exprs[id].combiner));
      if (scans_in_loop) block_.ReleaseShared();
      builder_.Loop(zero_, builder_.Size(schedule_.along.trips), 1, [&](Value trip) {
        EmitBody(PointAt(trip, across_trip), stage, sums);
        if (scans_in_loop) block_.ReleaseShared();
      });

      std::vector<Partial> partials;
      for (size_t i = 0; i < sums.size(); ++i) {
        partials.push_back(ShareAlong(sums[i], kernel_.exprs[stage.reductions[i]].combiner));
      }
      block_.AllReduce(block_.along(), partials);
      for (size_t i = 0; i < sums.size(); ++i) finished_[stage.reductions[i]] = {partials[i].value};
    }
    StoreRowValues(PointAt(zero_, across_trip));
    if (schedule_.across.trips != 1) block_.ReleaseShared();
  }

  // The assembler moves no load above a barrier or a shuffle, so what comes from memory is asked
  // for before any stage, to wait for it once.
  void StartLoads(const Point& point) {
    for (const Access& load : kernel_.loads) {
      if (load.varying_axes() == kernel_.all_axes() && !load.is_indirect && !NeedsTile(load))
        Read(point, load, {});
    }
  }

  bool NeedsTile(const Access& load) const {
    return schedule_.Is<SharedTranspose>() && !load.is_indirect &&
           load.strides.back().MayExceed(1) &&
           load.strides[std::countr_zero(schedule_.along.axes)] == 1;
  }

  // A warp reads each transposed operand in the direction in which it is contiguous.
  void ReadThroughTiles() {
    Schedule transposed = schedule_;
    std::swap(transposed.along.threads, transposed.across.threads);
    std::swap(transposed.along.copies, transposed.across.copies);
    const Point point(builder_, program_, kernel_, transposed, block_.Transposed(transposed), zero_,
                      zero_);
    std::vector<std::pair<ExprId, Copies>> operands;
    for (ExprId id = 0; id < kernel_.exprs.size(); ++id) {
      const Expr& expr = kernel_.exprs[id];
      if (expr.kind == Expr::Kind::kLoad && NeedsTile(kernel_.loads[expr.position]))
        operands.emplace_back(id, Read(point, kernel_.loads[expr.position], {}));
    }
    for (const auto& [id, values] : operands) finished_[id] = block_.TransposeBack(values);
  }

  void EmitBody(const Point& point, const Stage& stage, const Copies& sums) {
    loop::Evaluator evaluator = EvaluatorAt(point);
    for (size_t i = 0; i < sums.size(); ++i) {
      const Expr& reduction = kernel_.exprs[stage.reductions[i]];
      Accumulate(point, {sums[i]}, reduction.combiner, evaluator.Evaluate(reduction.operands[0]));
    }
    // All values first: a store may overwrite an input that another value reads.
    std::vector<const Store*> plain_stores;
    for (const Store* store : stage.stores) {
      const Copies& values = evaluator.Evaluate(store->value);
      if (store->combiner) {
        const SplitReduction& reduction =
            *std::ranges::find(split_reductions_, store, &SplitReduction::store);
        Accumulate(point, reduction.sums, *store->combiner, values);
      } else {
        plain_stores.push_back(store);
      }
    }
    for (size_t copy = 0; copy < point.copies() && !plain_stores.empty(); ++copy) {
      Guarded(point.Inside(copy), [&] { EmitStores(point, evaluator, plain_stores, copy); });
    }
  }

  void EmitStores(const Point& point, loop::Evaluator& evaluator,
                  std::span<const Store* const> stores, size_t copy) {
    for (const Store* store : stores) {
      point.Store(BaseOf(store->access), store->access, copy,
                  loop::CopyOf(evaluator.Evaluate(store->value), copy));
    }
  }

  // Looks at several indices at once, and at an update only if this block owns its destination.
  void EmitScatter(Value trip) {
    const auto& scatter = std::get<ScatterKernel>(kernel_.kind);
    const Point point = PointAt(trip, zero_);
    loop::Evaluator indices = EvaluatorAt(point);
    const Copies& offsets = indices.Evaluate(scatter.offset);
    Schedule one_by_one = schedule_;
    one_by_one.along.trips = std::exchange(one_by_one.along.copies, 1) * schedule_.along.trips;
    const Block block(builder_, one_by_one);
    const Value first = builder_.WithNumber(ScalarOp::kMul, trip, schedule_.along.copies);
    for (size_t copy = 0; copy < point.copies(); ++copy) {
      // Read inside the branch, so that nothing which depends on it is hoisted out.
      const Value position = builder_.Variable(builder_.WithNumber(ScalarOp::kAdd, first, copy));
      Guarded(Both(builder_, point.Inside(copy), block_.Owns(loop::CopyOf(offsets, copy))), [&] {
        const Point update(builder_, program_, kernel_, one_by_one, block, builder_.Get(position),
                           zero_);
        loop::Evaluator evaluator = EvaluatorAt(update);
        for (const Store& store : kernel_.stores)
          builder_.ScatterInto(scatter, store, update.PositionOf(store.access.strides, 0),
                               evaluator, 0);
      });
    }
  }

  void StoreRowValues(const Point& point) {
    if (plan_.row_stores.empty()) return;
    loop::Evaluator evaluator = EvaluatorAt(point);
    bool overwrites_input = false;
    for (const Store* store : plan_.row_stores) {
      evaluator.Evaluate(store->value);
      overwrites_input |= program_.buffers[store->access.buffer].overwrites_input;
    }
    // The row's other threads may not have read the old value yet.
    if (overwrites_input) block_.Barrier();
    Guarded(Both(builder_, IsFirst(block_.along()), point.InsideAcross(0)),
            [&] { EmitStores(point, evaluator, plan_.row_stores, 0); });
  }

  void StoreSplitReductions() {
    const bool is_across = kernel_.row() != 0;
    const GridIndex& place = is_across ? block_.across() : block_.along();
    const Point point = PointAt(zero_, zero_);
    const Extent results = kernel_.ElementsIn(~kernel_.split_axes());
    std::vector<Partial> partials;
    for (const auto& [store, sums] : split_reductions_) {
      const Combiner combiner = store->combiner.value();
      for (const Value sum : sums) {
        partials.push_back(is_across ? Partial{builder_.Get(sum), combiner}
                                     : ShareAlong(sum, combiner));
      }
    }
    block_.AllReduce(place, partials);
    auto partial = partials.begin();
    for (const SplitReduction& reduction : split_reductions_) {
      const Access& access = reduction.store->access;
      const Value base = builder_.Moved(BaseOf(access), place.block, results);
      for (size_t copy = 0; copy < reduction.sums.size(); ++copy, ++partial) {
        const Guard is_inside = is_across ? point.InsideAlong(copy) : point.InsideAcross(copy);
        Guarded(Both(builder_, IsFirst(place), is_inside),
                [&] { point.Store(base, access, copy, partial->value); });
      }
    }
  }

  Guard IsFirst(const GridIndex& place) {
    if (place.dimension->threads == 1) return std::nullopt;
    return builder_.WithNumber(ScalarOp::kEqual, place.thread, 0);
  }

  void Guarded(Guard guard, absl::FunctionRef<void()> body) {
    if (guard) {
      builder_.If(*guard, body);
    } else {
      body();
    }
  }

  loop::Evaluator EvaluatorAt(const Point& point) {
    const auto active_mask = [this, &point](size_t copy) {
      return point.Inside(copy).value_or(builder_.Constant({DType::kBool}, 1));
    };
    return {
        builder_,
        kernel_.exprs,
        {.lookup = [this](ExprId id) { return LookUp(id); },
         .emit = [this, &point](ExprId id, auto operands) { return EmitAt(point, id, operands); },
         .active_mask = active_mask,
         .copies = point.copies()}};
  }

  std::optional<Copies> LookUp(ExprId id) {
    const auto found = finished_.find(id);
    return found == finished_.end() ? std::nullopt : std::optional(found->second);
  }

  Copies EmitAt(const Point& point, ExprId id, std::span<const Copies* const> operands) {
    const Expr& expr = kernel_.exprs[id];
    if (expr.kind == Expr::Kind::kIota)
      return point.MakeIota(expr.dtype, kernel_.iotas[expr.position]);
    if (expr.kind == Expr::Kind::kLoad) return Read(point, kernel_.loads[expr.position], operands);
    const Copies scanned =
        Scan(carries_.at(id), expr.combiner, Masked(point, expr.combiner, *operands[0]));
    if (schedule_.along.trips == 1) finished_[id] = scanned;
    return scanned;
  }

  // Over a vector's lanes, then the threads, then the copies. The carry spans the trips.
  Copies Scan(Value carry, Combiner combiner, Copies values) {
    const ScalarOp op = CombiningOp(combiner);
    std::vector<Partial> totals;
    for (Value& value : values) {
      totals.push_back({value, combiner});
      if (!schedule_.along_is_innermost || schedule_.lanes == 1) continue;
      value = builder_.ScanLanes(op, value, Identity(builder_.TypeOf(value).dtype, combiner));
      totals.back().value = builder_.Shuffle(value, value, {schedule_.lanes - 1});
    }
    Value so_far = builder_.Get(carry);
    for (size_t copy = 0; const auto [before, total] : block_.ScanAlong(totals)) {
      values[copy] = builder_.Binary(op, builder_.Binary(op, so_far, before), values[copy]);
      so_far = builder_.Binary(op, so_far, total);
      ++copy;
    }
    builder_.Set(carry, so_far);
    return values;
  }

  Copies Read(const Point& point, const Access& load, std::span<const Copies* const> operands) {
    const std::optional<int> slot = program_.buffers[load.buffer].argument;
    const bool is_written = slot && std::ranges::any_of(kernel_.stores, [&](const Store& store) {
                              return program_.buffers[store.access.buffer].argument == slot;
                            });
    return point.Read(load, operands, !is_written);
  }

  Value BaseOf(const Access& access) { return builder_.PointerTo(access.buffer); }

  Program& program_;
  const Kernel& kernel_;
  const Schedule& schedule_;
  const StagePlan plan_;

  StepBuilder builder_;
  Block block_;
  const Value zero_;
  std::vector<SplitReduction> split_reductions_;
  // The current row's reductions, its scans if it is held in registers, and what tiles have
  // transposed.
  absl::flat_hash_map<ExprId, Copies> finished_;
  absl::flat_hash_map<ExprId, Value> carries_;  // The variables of its scans.
};

}  // namespace

Step Lower(Program& program, const Kernel& kernel, const Schedule& schedule) {
  return Lowering(program, kernel, schedule).Run();
}

}  // namespace opkiln::cuda
