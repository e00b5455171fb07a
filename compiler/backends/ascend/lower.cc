#include "compiler/backends/ascend/lower.h"

#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "abi/artifact.h"
#include "absl/log/log.h"
#include "compiler/backends/ascend/accumulator.h"
#include "compiler/backends/ascend/cursor.h"
#include "compiler/kernel/stages.h"

namespace opkiln::ascend {
namespace {

using Precision = Accumulator::Precision;

// A sum of more tiles than this keeps what rounding loses.
constexpr int64_t kMaxPlainTrips = 16;

class Lowering {
 public:
  Lowering(const Program& program, const Kernel& kernel, const Schedule& schedule,
           Extent part_pitch)
      : kernel_(kernel),
        plan_(PlanStages(program, kernel)),
        part_pitch_(std::move(part_pitch)),
        builder_(program, schedule.is_double_buffered),
        math_(builder_),
        cursor_(math_, program, kernel, schedule),
        values_(kernel.exprs.size()) {}

  Draft Run() && {
    const AxisSet serial = kernel_.scatters() ? kernel_.serial_axes() : kernel_.split_axes();
    Walk(kernel_.all_axes() & ~serial & ~kernel_.row(), [&] {
      for (const Store& store : kernel_.stores) {
        if (store.combiner)
          split_reductions_.emplace(&store, NewSum(*store.combiner, store.value, serial));
      }
      Walk(serial, [&] { kernel_.scatters() ? EmitScatter() : EmitRow(); });
      for (auto& [store, sum] : split_reductions_) {
        Window window = cursor_.WindowOf(store->access);
        const Number part = builder_.Compute(Operator::kMultiply, cursor_.PieceIn(serial),
                                             builder_.Size(part_pitch_));
        window.offset = builder_.Compute(Operator::kAdd, window.offset, part);
        Write(*store, window, sum.Result());
      }
    });
    return std::move(builder_).Finish();
  }

 private:
  // Afterwards, forgets the values of the loops that have ended.
  void Walk(AxisSet axes, absl::FunctionRef<void()> body) {
    cursor_.Walk(axes, body);
    for (std::optional<Value>& value : values_) {
      if (value && math_.DepthOf(*value) > builder_.depth()) value.reset();
    }
  }

  Accumulator NewSum(Combiner combiner, ExprId id, AxisSet axes) {
    const bool is_long =
        combiner == Combiner::kSum && cursor_.TripsIn(axes).MayExceed(kMaxPlainTrips);
    return {math_, combiner, kernel_.exprs[id].dtype, cursor_.FormOf(~axes),
            is_long ? Precision::kPrecise : Precision::kPlain};
  }

  // Over the part of `axes` that the current tile covers.
  Value ReduceTile(Combiner combiner, ExprId id, AxisSet axes) {
    Value x = Evaluate(id);
    Form reduced = cursor_.FormOf(axes);
    if (reduced == Form()) return x;
    x = {x.dtype, math_.TileOf(x, Joined(math_.FormOf(x), reduced))};
    for (const Direction direction : {Direction::kDownColumns, Direction::kAlongRows}) {
      if (!reduced.along(direction).is_single()) x = math_.Reduce(combiner, x, direction);
    }
    return x;
  }

  // Where a row is one tile there is no loop here, so each stage finds the values of the earlier
  // ones. A longer row is loaded again.
  void EmitRow() {
    for (const Stage& stage : plan_.stages) {
      std::vector<Accumulator> sums;
      sums.reserve(stage.reductions.size());
      for (const ExprId id : stage.reductions)
        sums.push_back(NewSum(kernel_.exprs[id].combiner, id, kernel_.row()));
      scans_.clear();
      for (ExprId id = 0; id < kernel_.exprs.size(); ++id) {
        const Expr& expr = kernel_.exprs[id];
        if (expr.kind != Expr::Kind::kScan) continue;
        scans_.try_emplace(id, math_, expr.combiner, expr.dtype, cursor_.FormOf(~kernel_.row()),
                           Precision::kPrecise);
      }
      Walk(kernel_.row(), [&] { EmitStage(stage, sums); });
      for (size_t i = 0; i < sums.size(); ++i) values_[stage.reductions[i]] = sums[i].Result();
    }
    for (const Store* store : plan_.row_stores)
      Write(*store, cursor_.WindowOf(store->access), Evaluate(store->value));
  }

  void EmitStage(const Stage& stage, std::span<Accumulator> sums) {
    for (size_t i = 0; i < sums.size(); ++i) {
      const Expr& reduction = kernel_.exprs[stage.reductions[i]];
      sums[i].Add(ReduceTile(reduction.combiner, reduction.operands[0], kernel_.row()));
    }
    for (const Store* store : stage.stores) {
      if (store->combiner) {
        split_reductions_.at(store).Add(
            ReduceTile(*store->combiner, store->value, kernel_.split_axes()));
      } else {
        Write(*store, cursor_.WindowOf(store->access), Evaluate(store->value));
      }
    }
  }

  // Each update loads its destination, joins it and stores it, before the next one starts.
  void EmitScatter() {
    const auto& scatter = std::get<ScatterKernel>(kernel_.kind);
    for (const Store& store : kernel_.stores) {
      const Value update = Evaluate(store.value);
      const Window window =
          cursor_.Moved(cursor_.WindowOf(store.access), math_.Here(Evaluate(scatter.is_valid)),
                        Evaluate(scatter.offset));
      if (!scatter.combiner) {
        Write(store, window, update);
        continue;
      }
      const Form form = cursor_.FormOf(store.access.varying_axes());
      const Value old = math_.FromStored(builder_.Load(window, update.dtype, form), update.dtype);
      Write(store, window, math_.Apply(OrderedCombiningOp(*scatter.combiner), old, update));
    }
  }

  void Write(const Store& store, const Window& window, const Value& value) {
    builder_.Store(window, math_.ToStored(value, cursor_.FormOf(store.access.varying_axes())));
  }

  Value Evaluate(ExprId id) {
    if (!values_[id]) values_[id] = Compute(id);
    return values_[id].value();
  }

  Value Compute(ExprId id) {
    const Expr& expr = kernel_.exprs[id];
    std::vector<Value> operands;
    for (const ExprId operand : expr.operands) operands.push_back(Evaluate(operand));
    switch (expr.kind) {
      case Expr::Kind::kConstant:
        return {.dtype = expr.dtype, .bits = expr.bits};
      case Expr::Kind::kLoad:
        return cursor_.Load(kernel_.loads[expr.position], expr.dtype, operands);
      case Expr::Kind::kIota:
        return cursor_.MakeIota(expr.dtype, kernel_.iotas[expr.position]);
      case Expr::Kind::kScan: {
        const bool is_along = Contains(kernel_.row(), kernel_.rank() - 1);
        return scans_.at(id).Scan(operands[0], cursor_.FormOf(kernel_.all_axes()),
                                  is_along ? Direction::kAlongRows : Direction::kDownColumns);
      }
      case Expr::Kind::kCheckDivisor:
        return Checked(operands, abi::StepStatus::kDivisionByZero);
      case Expr::Kind::kCheckIndex:
        return Checked(operands, abi::StepStatus::kIndexOutOfRange);
      case Expr::Kind::kScalar:
        return math_.Apply(expr.op, expr.dtype, operands);
      case Expr::Kind::kReduce:
      case Expr::Kind::kContract:  // The back end's features rule it out.
        break;
    }
    LOG(FATAL) << "a reduction is used before its pass has ended";
  }

  // In the current loop, since one with no trips must not fail.
  Value Checked(std::span<const Value> operands, abi::StepStatus status) {
    const Value& fails = operands[1];
    if (!fails.is_constant() || fails.bits != 0)
      builder_.Append({Opcode::kFail, {math_.TileOf(fails)}, {ModeOf(status)}});
    return operands[0];
  }

  const Kernel& kernel_;
  const StagePlan plan_;
  const Extent part_pitch_;
  Builder builder_;
  Arithmetic math_;
  Cursor cursor_;
  std::vector<std::optional<Value>> values_;  // By expression.
  std::map<const Store*, Accumulator> split_reductions_;
  std::map<ExprId, Accumulator> scans_;
};

}  // namespace

Draft Lower(const Program& program, const Kernel& kernel, const Schedule& schedule,
            const Extent& part_pitch) {
  return Lowering(program, kernel, schedule, part_pitch).Run();
}

}  // namespace opkiln::ascend
