// Scaled dot-product attention. Fusion keeps its scores out of memory: see
// graph/attention_pattern.h.

#include <array>
#include <cmath>
#include <limits>
#include <optional>

#include "compiler/graph/infer.h"
#include "compiler/graph/number.h"
#include "compiler/graph/patterns.h"
#include "compiler/graph/spelling.h"
#include "compiler/ops/families.h"

namespace opkiln::ops {
namespace {

using enum DTypeClass;

constexpr double kMinusInfinity = -std::numeric_limits<double>::infinity();
// With no more queries, the heads that share keys are the rows of one product, which reads them
// once.
constexpr int64_t kFewQueries = 16;

Value Swapped(Value x) { return x.rank() < 2 ? x : Transpose(x, LastTwoSwapped(x.rank())); }

Extent FromEnd(Value x, int place) { return x.extent(x.rank() - place); }

// The scores of one call, and the products around them. Everything that a masked score reaches is
// selected by one condition, which lets a kernel skip whole blocks of them.
class Scores {
 public:
  explicit Scores(const Call& call) : c_(call), capped_(call.Failed()), scores_(call.Failed()) {
    const Value q = c_["q"];
    const Value k = c_["k"];
    if (!c_.RequireRank("q", 2, 7) || !c_.RequireRank("k", q.rank(), q.rank())) return;
    shape_ = Replaced(q.shape(), q.rank() - 1, {FromEnd(k, 2)});
    const bool has_heads = q.rank() > 2 && FromEnd(k, 3).Divides(FromEnd(q, 3));
    if (has_heads) heads_per_key_ = FromEnd(q, 3) / FromEnd(k, 3);
    Shape wanted = Replaced(q.shape(), q.rank() - 2, {FromEnd(k, 2)});
    if (has_heads) wanted[q.rank() - 3] = FromEnd(k, 3);
    if (!c_.Require(k.shape() == wanted, "q of ", FormatShape(q.shape()), " needs k of ",
                    FormatShape(wanted), " or with a divisor of its heads, not ",
                    FormatShape(k.shape())))
      return;
    scores_ = Times(q, Swapped(k)) * Scale();
    if (const double cap = Cap(); cap > 0) {
      capped_ = Unary(Op::kTanh, scores_ * (1 / cap));
      scores_ = capped_ * cap;
    }
    ApplyMasks();
  }

  const Shape& shape() const { return shape_; }

  Value Scale() const {
    const Value like = Widen(c_["q"]);
    if (c_.Has("scale")) return Full(like, {}, c_.Float("scale"));
    const Extent depth = FromEnd(like, 1);
    if (!depth.is_static()) return 1 / Sqrt(Max(SizeOf(c_.builder(), depth, like.dtype()), 1));
    return Full(like, {}, 1 / std::sqrt(std::max(static_cast<double>(depth.value()), 1.0)));
  }

  // `x` where a score is not masked.
  Value Kept(Value x, double otherwise = 0) const {
    return keeps_ ? Select(*keeps_, x, otherwise) : x;
  }
  Value SumOfKept(Value x) const {
    return Reduce(Op::kReduceSum, Kept(x), {x.rank() - 1}, /*keep_dims=*/true);
  }
  Value Below(Value peak) const { return Exp(scores_ - peak); }

  // A row whose scores are all -inf has a peak of 0 and a total of 1, and so weights of 0.
  Value Peak() const {
    const Value peak = Reduce(Op::kReduceMax, Kept(scores_, kMinusInfinity), {scores_.rank() - 1},
                              /*keep_dims=*/true);
    return Select(Equal(peak, kMinusInfinity), 0, peak);
  }
  Value Total(Value exponentials) const {
    const Value total = SumOfKept(exponentials);
    return Select(Equal(total, 0), 1, total);
  }
  Value Softmax() const {
    const Value exponentials = Below(Peak());
    return exponentials * (1 / Total(exponentials));
  }

  Value AfterDropout(Value x) const {
    return c_["dropout"].present() ? x * Cast(PerScore("dropout"), x.dtype()) : x;
  }
  // The gradient of the scaled products, from that of the scores.
  Value BeforeCap(Value gradient) const {
    return capped_.present() ? gradient * (1 - capped_ * capped_) : gradient;
  }

  // [..., heads, queries, a] times [..., heads of keys, a, b].
  Value Times(Value per_query, Value per_key) const {
    const Value left = Grouped(Factor(per_query));
    const auto with_matrix = [&](Shape batch) {
      batch.resize(std::max(left.rank() - 2, 0), 1);
      batch.insert(batch.end(), {FromEnd(per_key, 2), FromEnd(per_key, 1)});
      return batch;
    };
    const Value shared =
        Reshape(Factor(per_key), with_matrix(Part(per_key.shape(), 0, per_key.rank() - 2)));
    const Value products =
        Contract(left, Broadcast(shared, with_matrix(left.shape())), ArithmeticType(left.dtype()));
    return Reshape(products,
                   Replaced(per_query.shape(), per_query.rank() - 1, {FromEnd(per_key, 1)}));
  }

  // The transposed scores times [..., heads, queries, a], summed over the heads that share keys.
  Value TransposedTimes(Value scores, Value per_query) const {
    const Value products =
        Contract(Swapped(Grouped(Factor(scores))), Grouped(Factor(per_query)), scores.dtype());
    if (products.rank() == scores.rank()) return products;
    return Reduce(Op::kReduceSum, products, {products.rank() - 3});
  }

 private:
  // Products of bf16 have instructions of their own. In f16, small weights would underflow.
  Value Factor(Value x) const {
    const DType dtype = c_["q"].dtype();
    if (dtype == DType::kBF16) return Value(x.builder(), x.builder().Cast(x.id(), dtype));
    return Widen(RoundedFactor(x));
  }

  double Cap() const {
    const double cap = c_.Float("softcap");
    c_.Require(std::isfinite(cap) && cap >= 0,
               "softcap must be a finite float that is not negative, not ", cap);
    return cap;
  }

  Value PerScore(std::string_view name) const {
    const Value x = c_[name];
    c_.Require(BroadcastShapes(x.shape(), shape_) == shape_, name,
               " must broadcast to the scores' shape ", FormatShape(shape_), ", but is ",
               FormatShape(x.shape()));
    return x;
  }

  void Keep(Value condition) { keeps_ = keeps_ ? *keeps_ & condition : condition; }

  void ApplyMasks() {
    if (c_["bias"].present()) {
      const Value bias = Widen(PerScore("bias"));
      scores_ = scores_ + bias;
      Keep(NotEqual(bias, kMinusInfinity));
    }
    if (c_["mask"].present()) Keep(PerScore("mask"));
    if (!c_.Bool("causal")) return;
    const int keys = scores_.rank() - 1;
    const auto positions = [&](int axis) {
      c_.builder().Require({scores_.extent(axis), 0, std::numeric_limits<int32_t>::max(),
                            "a causal mask counts positions in 32 bits"});
      return Positions(c_.builder(), shape_, axis, DType::kI32);
    };
    const Value query = positions(keys - 1);
    Keep(positions(keys) <= query);
  }

  // With the heads of the keys as the last batch axis, or as the last but one.
  Value Grouped(Value per_query) const {
    if (heads_per_key_ == 1) return per_query;
    const int heads = per_query.rank() - 3;
    const Extent queries = FromEnd(per_query, 2);
    const Shape rows = queries.IsAtMost(kFewQueries) ? Shape{heads_per_key_ * queries}
                                                     : Shape{heads_per_key_, queries};
    return Reshape(per_query, Replaced(Replaced(per_query.shape(), heads + 1, rows), heads,
                                       {FromEnd(c_["k"], 3)}));
  }

  const Call& c_;
  Shape shape_;
  Extent heads_per_key_ = 1;
  Value capped_;
  Value scores_;
  std::optional<Value> keeps_;
};

bool RequireValues(const Call& c) {
  const Value k = c["k"];
  return c.ok() && c.RequireShape("v", Replaced(k.shape(), k.rank() - 1, {FromEnd(c["v"], 1)}));
}

Results Attention(const Call& c) {
  const Scores scores(c);
  if (!RequireValues(c)) return c.Failed();
  // Dividing last saves a pass over the scores, and leaves the largest weight exact in bf16.
  const Value exponentials = scores.Below(scores.Peak());
  const Value sums = scores.Times(scores.Kept(scores.AfterDropout(exponentials)), c["v"]);
  return Cast(sums * (1 / scores.Total(exponentials)), c["q"].dtype());
}

Results AttentionLogSumExp(const Call& c) {
  const Scores scores(c);
  if (!c.ok()) return c.Failed();
  const Value peak = scores.Peak();
  return Reshape(peak + Log(scores.Total(scores.Below(peak))),
                 Part(scores.shape(), 0, peak.rank() - 1));
}

// Of q, k, v and the bias. The result y, if it is present, saves a pass over the scores.
Results OperandGradients(const Call& c, const Scores& scores, Value dy, Value weights, Value y) {
  const Value q = c["q"];
  const Value of_weights = scores.AfterDropout(scores.Times(dy, Swapped(c["v"])));
  const Value mean = y.present() ? Reduce(Op::kReduceSum, Widen(dy) * Widen(y), {q.rank() - 1},
                                          /*keep_dims=*/true)
                                 : scores.SumOfKept(weights * of_weights);
  const Value of_scores = weights * (of_weights - mean);
  const Value of_products = scores.Kept(scores.BeforeCap(of_scores));
  const Value bias = c["bias"].present() ? c["bias"] : Full(q, {}, 0);
  return {
      Cast(scores.Times(of_products, c["k"]) * scores.Scale(), q.dtype()),
      Cast(scores.TransposedTimes(of_products, q) * scores.Scale(), q.dtype()),
      Cast(scores.TransposedTimes(scores.Kept(scores.AfterDropout(weights)), dy), q.dtype()),
      c["bias"].present() ? Cast(SumTo(scores.Kept(of_scores), bias.shape()), bias.dtype()) : bias};
}

Results AttentionGrad(const Call& c) {
  const Scores scores(c);
  const Value q = c["q"];
  const Value dy = c["dy"];
  const Shape per_query = Part(q.shape(), 0, q.rank() - 1);
  const Shape result = Replaced(q.shape(), q.rank() - 1, {FromEnd(c["v"], 1)});
  const bool has_results = c["y"].present();
  c.Require(has_results == c["log_sum_exp"].present(),
            "takes y and log_sum_exp together, or neither");
  if (!RequireValues(c) || !c.RequireShape("dy", result) ||
      (has_results && !(c.RequireShape("y", result) && c.RequireShape("log_sum_exp", per_query))))
    return {c.Failed(), c.Failed(), c.Failed(), c.Failed()};

  const Shape per_row = Replaced(q.shape(), q.rank() - 1, {1});
  const Value weights =
      has_results ? scores.Below(Reshape(Widen(c["log_sum_exp"]), per_row)) : scores.Softmax();
  return OperandGradients(c, scores, dy, weights, c["y"]);
}

// The scores are computed again, so that they are never stored.
Value AttentionGradient(const Call& c, const Adjoint& a) {
  const Scores scores(c);
  const Value dy = Cast(a.g, c["q"].dtype());
  const Value weights = scores.Softmax();
  if (a.operand == "dropout") return scores.Kept(weights * scores.Times(dy, Swapped(c["v"])));
  constexpr std::array<std::string_view, 4> kOperands = {"q", "k", "v", "bias"};
  return OperandGradients(c, scores, dy, weights, c.Failed())
      .values[std::ranges::find(kOperands, a.operand) - kOperands.begin()];
}

constexpr auto kAttentionRows = std::to_array<Row>({
    {"attention(q, k, v, mask?: condition, bias?: wide, dropout?: tensor, causal: bool = false, "
     "scale?: float, softcap: float = 0)",
     kFloat, Attention,
     "`softmax(q @ k^T * scale + bias) * dropout @ v` over `[..., heads, length, size]`. "
     "[Attention](attention.md) describes the arguments.",
     "input q: f32[4, 5, 8]; input k, v: f32[2, 5, 8]; output y = attention(q, k, v, causal=true)",
     AttentionGradient},
    {"attention_log_sum_exp(q, k, mask?: condition, bias?: wide, causal: bool = false, "
     "scale?: float, softcap: float = 0)",
     kFloat, AttentionLogSumExp,
     "For each query, `ln(sum(exp(scores)))`, in f32 for half types. 0 if all its scores are "
     "masked.",
     "input q, k: f32[2, 5, 8]; output y = attention_log_sum_exp(q, k)"},
    {"attention_grad(q, k, v, dy, mask?: condition, bias?: wide, dropout?: tensor, y?: data, "
     "log_sum_exp?: wide, causal: bool = false, scale?: float, softcap: float = 0) -> dq, dk, dv, "
     "dbias",
     kFloat, AttentionGrad,
     "The gradients of `attention`. Given its result and `log_sum_exp`, it takes one pass over the "
     "scores.",
     "input q, k, v, dy: f32[2, 5, 8]; output dq, dk, dv, dbias = attention_grad(q, k, v, dy)"},
});

}  // namespace

std::span<const Row> AttentionRows() { return kAttentionRows; }

}  // namespace opkiln::ops
