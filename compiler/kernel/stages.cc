#include "compiler/kernel/stages.h"

#include <algorithm>

namespace opkiln {
namespace {

// Keeping costs a store and a load, and the cache lines under them.
constexpr int kMaxRecomputeCost = 5;

int Cost(const Expr& expr) {
  if (expr.kind == Expr::Kind::kConstant) return 0;
  if (expr.kind == Expr::Kind::kScan) return 10;
  if (expr.kind != Expr::Kind::kScalar) return 1;
  if (expr.op == ScalarOp::kBitcast) return 0;
  const bool is_slow =
      expr.op == ScalarOp::kDiv || expr.op == ScalarOp::kDivBounded || expr.op == ScalarOp::kSqrt;
  return is_slow ? 6 : 1;
}

// Walks each stage's expressions in turn, and keeps the expensive ones that come up a second time.
class KeepPlanner {
 public:
  KeepPlanner(const Kernel& kernel, StagePlan& plan)
      : kernel_(kernel), plan_(plan), facts_(kernel.exprs.size()) {}

  void Visit(ExprId id, int stage) {
    const Expr& expr = kernel_.exprs[id];
    Facts& facts = facts_[id];
    if ((plan_.varying_axes[id] & kernel_.row()) == 0 || facts.last_stage == stage) return;
    if (facts.last_stage >= 0 && facts.cost > kMaxRecomputeCost && expr.dtype != DType::kBool) {
      plan_.stages[facts.last_stage].kept.push_back(id);
      facts.is_kept = true;
    }
    facts.last_stage = stage;
    facts.cost = Cost(expr);
    plan_.stages[stage].work += facts.is_kept ? 1 : facts.cost;
    if (facts.is_kept) {
      facts.cost = 1;
      return;
    }
    for (const ExprId operand : expr.operands) {
      Visit(operand, stage);
      facts.cost = std::min(facts.cost + facts_[operand].cost, kMaxRecomputeCost + 1);
    }
  }

 private:
  struct Facts {
    int last_stage = -1;
    int cost = 0;  // Of computing it again, saturated.
    bool is_kept = false;
  };

  const Kernel& kernel_;
  StagePlan& plan_;
  std::vector<Facts> facts_;
};

}  // namespace

StagePlan PlanStages(const Program& program, const Kernel& kernel) {
  StagePlan plan;
  const auto stage = [&](size_t index) -> Stage& {
    plan.stages.resize(std::max(plan.stages.size(), index + 1));
    return plan.stages[index];
  };

  std::vector<size_t> ready(kernel.exprs.size(), 0);  // The first stage that can use it.
  plan.varying_axes.resize(kernel.exprs.size(), 0);
  for (ExprId id = 0; id < kernel.exprs.size(); ++id) {
    const Expr& expr = kernel.exprs[id];
    AxisSet& varying = plan.varying_axes[id];
    for (const ExprId operand : expr.operands) {
      ready[id] = std::max(ready[id], ready[operand]);
      varying |= plan.varying_axes[operand];
    }
    if (expr.kind == Expr::Kind::kLoad) varying |= kernel.loads[expr.position].varying_axes();
    if (expr.kind == Expr::Kind::kIota) varying = VaryingAxes(kernel.iotas[expr.position].strides);
    if (expr.kind == Expr::Kind::kScan) varying |= kernel.row();
    if (expr.kind == Expr::Kind::kReduce) {
      stage(ready[id]++).reductions.push_back(id);
      varying = kernel.all_axes() & ~kernel.row();
    }
  }

  std::vector<const Store*> overwrites;
  for (const Store& store : kernel.stores) {
    if (kernel.row() != 0 && (store.access.varying_axes() & kernel.row()) == 0) {
      plan.row_stores.push_back(&store);
      continue;
    }
    Stage& earliest = stage(ready[store.value]);
    const Buffer& buffer = program.buffers[store.access.buffer];
    (buffer.overwrites_input || buffer.is_local ? overwrites : earliest.stores).push_back(&store);
  }
  // Any stage may still read an input's old contents, or the scores that a local value replaces.
  for (const Store* store : overwrites) plan.stages.back().stores.push_back(store);

  KeepPlanner keeps(kernel, plan);
  for (int index = 0; index < std::ssize(plan.stages); ++index) {
    const Stage& current = plan.stages[index];
    for (const ExprId id : current.reductions) keeps.Visit(kernel.exprs[id].operands[0], index);
    for (const Store* store : current.stores) keeps.Visit(store->value, index);
  }
  return plan;
}

int64_t WorkPerElement(const Kernel& kernel) {
  int64_t work = std::ssize(kernel.stores);
  for (ExprId id = 0; id < kernel.exprs.size(); ++id) work += Cost(kernel.exprs[id]);
  return work;
}

}  // namespace opkiln
