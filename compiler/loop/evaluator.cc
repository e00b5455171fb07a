#include "compiler/loop/evaluator.h"

#include <algorithm>

namespace opkiln::loop {

const Copies& Evaluator::Evaluate(ExprId id) {
  if (const auto known = values_.find(id); known != values_.end()) return known->second;
  std::optional<Copies> at_hand = context_.lookup(id);
  Copies copies = at_hand ? *std::move(at_hand) : Compute(id);
  return values_.emplace(id, std::move(copies)).first->second;
}

void Evaluator::Report(abi::StepStatus status, const Copies& fails) {
  for (size_t copy = 0; copy < context_.copies; ++copy) {
    const Value failed =
        builder_.Binary(ScalarOp::kAnd, CopyOf(fails, copy), context_.active_mask(copy));
    builder_.Report(failed, static_cast<int64_t>(status));
  }
}

Copies Evaluator::Compute(ExprId id) {
  const Expr& expr = exprs_[id];
  if (expr.kind == Expr::Kind::kConstant) return {builder_.Constant({expr.dtype}, expr.bits)};

  absl::InlinedVector<const Copies*, 3> operands;
  size_t count = 1;
  for (const ExprId operand : expr.operands) {
    operands.push_back(&Evaluate(operand));
    count = std::max(count, operands.back()->size());
  }
  if (expr.kind == Expr::Kind::kCheckDivisor || expr.kind == Expr::Kind::kCheckIndex) {
    Report(expr.kind == Expr::Kind::kCheckIndex ? abi::StepStatus::kIndexOutOfRange
                                                : abi::StepStatus::kDivisionByZero,
           *operands[1]);
    return *operands[0];
  }
  if (expr.kind != Expr::Kind::kScalar) return context_.emit(id, operands);

  Copies results;
  for (size_t copy = 0; copy < count; ++copy) {
    absl::InlinedVector<Value, 3> values;
    for (const Copies* operand : operands) values.push_back(CopyOf(*operand, copy));
    results.push_back(builder_.Apply(expr.op, expr.dtype, values));
  }
  return results;
}

Value CombineAll(Builder& builder, Combiner combiner, Copies values) {
  for (size_t gap = 1; gap < values.size(); gap *= 2) {
    for (size_t i = 0; i + gap < values.size(); i += 2 * gap) {
      values[i] = builder.Binary(CombiningOp(combiner), values[i], values[i + gap]);
    }
  }
  return values.front();
}

}  // namespace opkiln::loop
