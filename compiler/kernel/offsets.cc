#include "compiler/kernel/offsets.h"

#include <algorithm>
#include <map>
#include <utility>

#include "compiler/graph/number.h"

namespace opkiln {
namespace {

using Column = std::vector<int64_t>;

// Division and comparison are of unsigned values only, as indexing makes them.
std::optional<int64_t> ApplyToIndices(ScalarOp op, bool is_signed, uint64_t a, uint64_t b) {
  if (op == ScalarOp::kConvert) return a;
  if (op == ScalarOp::kAdd) return a + b;
  if (op == ScalarOp::kMul) return a * b;
  if (is_signed) return std::nullopt;
  if (op == ScalarOp::kLess) return a < b;
  if (op == ScalarOp::kDiv && b != 0) return a / b;
  if (op == ScalarOp::kRem && b != 0) return a % b;
  return std::nullopt;
}

class Tabulator {
 public:
  Tabulator(const Kernel& kernel, std::span<const int64_t> indices, int axis, int64_t count)
      : kernel_(kernel), indices_(indices), axis_(axis), count_(count) {}

  const std::optional<Column>& ValuesOf(ExprId id) {
    if (const auto known = columns_.find(id); known != columns_.end()) return known->second;
    const Expr& expr = kernel_.exprs[id];
    std::optional<Column> column = IsFloat(expr.dtype) ? std::nullopt : Compute(expr);
    if (column && IsInteger(expr.dtype)) {
      for (int64_t& value : *column) value = WrapTo(expr.dtype, value);
    }
    return columns_[id] = std::move(column);
  }

 private:
  std::optional<Column> Compute(const Expr& expr) {
    if (expr.kind == Expr::Kind::kConstant) return Column(count_, static_cast<int64_t>(expr.bits));
    if (expr.kind == Expr::Kind::kIota) return Count(kernel_.iotas[expr.position]);
    if (expr.kind != Expr::Kind::kScalar) return std::nullopt;
    std::optional<Column> column = ValuesOf(expr.operands.front());
    const std::optional<Column>& second = ValuesOf(expr.operands.back());
    if (!column || !second) return std::nullopt;
    const bool is_signed = IsSigned(kernel_.exprs[expr.operands.front()].dtype);
    for (int64_t i = 0; i < count_; ++i) {
      const std::optional<int64_t> value =
          ApplyToIndices(expr.op, is_signed, (*column)[i], (*second)[i]);
      if (!value) return std::nullopt;
      (*column)[i] = *value;
    }
    return column;
  }

  std::optional<Column> Count(const Iota& iota) const {
    if (!IsStatic(iota.strides) || !iota.base.is_static()) return std::nullopt;
    int64_t first = iota.base.value();
    for (int axis = 0; axis < kernel_.rank(); ++axis)
      first += axis == axis_ ? 0 : indices_[axis] * iota.strides[axis].value();
    Column column(count_);
    for (int64_t i = 0; i < count_; ++i) column[i] = first + i * iota.strides[axis_].value();
    return column;
  }

  const Kernel& kernel_;
  std::span<const int64_t> indices_;
  int axis_;
  int64_t count_;
  std::map<ExprId, std::optional<Column>> columns_;
};

}  // namespace

bool IsSeparable(const Kernel& kernel, std::span<const AxisSet> varying_axes, ExprId id,
                 AxisSet first, AxisSet second) {
  std::vector<bool> is_sum(id + 1);
  const auto is_uniform = [&](ExprId operand) {
    return (varying_axes[operand] & (first | second)) == 0;
  };
  for (ExprId part = 0; part <= id; ++part) {
    const Expr& expr = kernel.exprs[part];
    const bool is_linear =
        expr.kind == Expr::Kind::kScalar &&
        (expr.op == ScalarOp::kAdd ||
         (expr.op == ScalarOp::kMul && std::ranges::any_of(expr.operands, is_uniform)));
    is_sum[part] = (varying_axes[part] & first) == 0 || (varying_axes[part] & second) == 0 ||
                   (is_linear && std::ranges::all_of(expr.operands, [&](ExprId operand) -> bool {
                      return is_sum[operand];
                    }));
  }
  return is_sum.back();
}

std::optional<std::vector<int64_t>> Tabulate(const Kernel& kernel, ExprId id,
                                             std::span<const int64_t> indices, int axis,
                                             int64_t count) {
  return Tabulator(kernel, indices, axis, count).ValuesOf(id);
}

}  // namespace opkiln
