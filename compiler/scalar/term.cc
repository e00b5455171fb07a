#include "compiler/scalar/term.h"

namespace opkiln {

Term Term::Number(double value) const {
  return Bits(IsFloat(dtype()) ? FloatBits(dtype(), value)
                               : IntegerBits(dtype(), static_cast<int64_t>(value)));
}

Term Term::Bits(uint64_t bits) const {
  return {*pool_, pool_->Add({.kind = Expr::Kind::kConstant, .dtype = dtype(), .bits = bits})};
}

Term Apply(ScalarOp op, DType dtype, std::initializer_list<Term> operands) {
  Expr expr{.kind = Expr::Kind::kScalar, .dtype = dtype, .op = op};
  for (const Term& operand : operands) expr.operands.push_back(operand.id());
  ExprPool& pool = operands.begin()->pool();
  return {pool, pool.Add(expr)};
}

}  // namespace opkiln
