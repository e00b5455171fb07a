// Activations and normalisations.

#include <array>
#include <cmath>
#include <numbers>

#include "compiler/ops/apply.h"
#include "compiler/ops/families.h"

namespace opkiln::ops {
namespace {

using enum DTypeClass;

// The exponential never overflows, and a tiny result keeps its relative accuracy.
Value Logistic(Value x) {
  const Value small = Exp(-Abs(x));
  return Select(x < 0, small, 1) / (1 + small);
}

Results Sigmoid(const Call& c) { return Logistic(c["x"]); }
Results Relu(const Call& c) { return Max(c["x"], 0); }

Results Silu(const Call& c) {
  const Value x = Widen(c["x"]);
  return Cast(x * Library("sigmoid", x), c["x"].dtype());
}

Value SigmoidGradient(const Call& /*call*/, const Adjoint& a) {
  return a.g * (Widen(a.y) * (1 - Widen(a.y)));
}

Value ReluGradient(const Call& c, const Adjoint& a) { return Select(c["x"] <= 0, 0, a.g); }

Results Gelu(const Call& c) {
  const Value x = Widen(c["x"]);
  if (c.Word("approximate") == "none") {
    return Cast(0.5 * x * (1 + Unary(Op::kErf, x * (std::numbers::sqrt2 / 2))), c["x"].dtype());
  }
  // (1 + tanh u) / 2 is the logistic function of 2u, which does not cancel.
  constexpr double kLinear = 2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  constexpr double kCubic = 0.044715 * kLinear;
  return Cast(x * Library("sigmoid", x * (kLinear + kCubic * (x * x))), c["x"].dtype());
}

std::vector<int> NormalizedAxes(const Call& c) {
  const int rank = c["x"].rank();
  return c.Has("axes") || rank == 0 ? c.Axes("axes", rank) : std::vector{rank - 1};
}

Value BelowPeak(Value x, const std::vector<int>& axes) {
  return x - Reduce(Op::kReduceMax, x, axes, /*keep_dims=*/true);
}

Results Softmax(const Call& c) {
  const std::vector<int> axes = NormalizedAxes(c);
  const Value weight = Exp(BelowPeak(c["x"], axes));
  return weight / Reduce(Op::kReduceSum, weight, axes, /*keep_dims=*/true);
}

Results LogSoftmax(const Call& c) {
  const std::vector<int> axes = NormalizedAxes(c);
  const Value shifted = BelowPeak(c["x"], axes);
  return shifted - Log(Reduce(Op::kReduceSum, Exp(shifted), axes, /*keep_dims=*/true));
}

Value SoftmaxGradient(const Call& c, const Adjoint& a) {
  const Value y = Widen(a.y);
  return y * (a.g - Reduce(Op::kReduceSum, a.g * y, NormalizedAxes(c), /*keep_dims=*/true));
}

Value LogSoftmaxGradient(const Call& c, const Adjoint& a) {
  return a.g - Exp(Widen(a.y)) * Reduce(Op::kReduceSum, a.g, NormalizedAxes(c), /*keep_dims=*/true);
}

// x over its root mean square, times the scale.
Value Normalized(const Call& c, Value x) {
  const double epsilon = c.Float("epsilon");
  c.Require(std::isfinite(epsilon) && epsilon >= 0,
            "epsilon must be a finite float that is not negative, not ", epsilon);
  const Value power = Mean(x * x, NormalizedAxes(c), /*keep_dims=*/true);
  return x * (1 / Sqrt(power + epsilon)) * Widen(c["scale"]);
}

Value LikeInput(const Call& c, Value y) {
  c.Require(y.shape() == c["x"].shape(), "the other operands must broadcast to x's shape ",
            FormatShape(c["x"].shape()), ", but stretch it to ", FormatShape(y.shape()));
  return Cast(y, c["x"].dtype());
}

// The variance is a second pass, over the deviations, so that it does not cancel.
Results LayerNorm(const Call& c) {
  const Value x = Widen(c["x"]);
  const Value deviation = x - Mean(x, NormalizedAxes(c), /*keep_dims=*/true);
  return LikeInput(c, Normalized(c, deviation) + Widen(c["bias"]));
}

Results RmsNorm(const Call& c) { return LikeInput(c, Normalized(c, Widen(c["x"]))); }

constexpr auto kNetworkRows = std::to_array<Row>({
    {"relu(x)", kNumber, Relu, "`maximum(x, 0)`.", "", ReluGradient},
    {"sigmoid(x)", kFloat, Sigmoid, "`1 / (1 + e^-x)`.", "", SigmoidGradient},
    {"silu(x)", kFloat, Silu, "`x * sigmoid(x)`."},
    {"gelu(x, approximate: word in [none, tanh] = none)", kFloat, Gelu,
     "`x * (1 + erf(x / sqrt 2)) / 2`, or its form with `tanh`.",
     "input x: f32[4]; output y = gelu(x, approximate=tanh)"},
    {"softmax(x, axes?: ints)", kFloat, Softmax,
     "`exp(x - max) / sum`. This and the next three take the last axis by default.", "",
     SoftmaxGradient},
    {"log_softmax(x, axes?: ints)", kFloat, LogSoftmax, "`x - max - ln(sum(exp(x - max)))`.", "",
     LogSoftmaxGradient},
    {"layer_norm(x, scale: wide = 1, bias: wide = 0, axes?: ints, epsilon: float = 1e-5)", kFloat,
     LayerNorm, "`(x - mean) / sqrt(variance + epsilon) * scale + bias`, with the biased variance.",
     "input x: f32[2, 8]; input g, b: f32[8]; output y = layer_norm(x, g, b)"},
    {"rms_norm(x, scale: wide = 1, axes?: ints, epsilon: float = 1e-6)", kFloat, RmsNorm,
     "`x / sqrt(mean(x^2) + epsilon) * scale`.",
     "input x: f32[2, 8]; input g: f32[8]; output y = rms_norm(x, g)"},
});

}  // namespace

std::span<const Row> NetworkRows() { return kNetworkRows; }

Value Library(std::string_view name, Value x) {
  return {x.builder(), ApplyOperator(x.builder(), name, {x.id()})};
}

}  // namespace opkiln::ops
