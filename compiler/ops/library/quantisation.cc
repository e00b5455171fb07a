// Quantisation-aware training, and the batch-norm folding that goes with it.

#include <array>
#include <cmath>

#include "compiler/graph/limits.h"
#include "compiler/ops/families.h"

namespace opkiln::ops {
namespace {

using enum DTypeClass;

Value RoundHalfUp(Value x) { return Unary(Op::kFloor, x + 0.5); }

// A vector with one value for each channel of x, widened and shaped to broadcast with x.
Value PerChannel(const Call& c, std::string_view name, int axis) {
  const Value x = c["x"];
  const Value vector = c[name];
  if (vector.rank() != 0 || x.extent(axis) != 1) c.RequireShape(name, {x.extent(axis)});
  return Reshape(Widen(vector), Replaced(Shape(x.rank(), 1), axis, {x.extent(axis)}));
}

// A dense weight of shape [Co, Ci] may be held as [1, Co, Ci, 1], with its channel axis still 0.
int RangeAxis(const Call& c) {
  const Value x = c["x"];
  const int axis = c.Axis("channel_axis", x.rank());
  const Extent length = c["min"].extent(0);
  return axis == 0 && x.rank() > 1 && length != x.extent(0) && length == x.extent(1) ? 1 : axis;
}

std::vector<int> OtherAxes(Value x, int axis) {
  std::vector<int> axes = AllAxes(x.rank());
  std::erase(axes, axis);
  return axes;
}

struct Levels {
  Value least;
  Value most;
  Value step;
};

Levels NudgedLevels(const Call& c, Value lo, Value hi) {
  const bool is_narrow = c.Bool("narrow_range");
  const double q0 = is_narrow ? 1 : 0;
  const double q1 =
      std::ldexp(1.0, static_cast<int>(c.IntWithin("num_bits", is_narrow ? 2 : 1, 32))) - 1;
  if (c.Bool("symmetric")) {
    hi = Max(-lo, hi);
    lo = -hi;
  }
  const Value step = (hi - lo) / (q1 - q0);
  // A symmetric range's zero point is known. Computed, it would hang on the rounding of a half.
  const Value zero = c.Bool("symmetric") ? Full(step, {}, std::floor((q0 + q1) / 2 + 0.5))
                                         : RoundHalfUp(Clamp(q0 - lo / step, q0, q1));
  return {(q0 - zero) * step, (q1 - zero) * step, step};
}

Levels LayerLevels(const Call& c) {
  return NudgedLevels(c, Widen(c.Single("min")), Widen(c.Single("max")));
}

Levels ChannelLevels(const Call& c) {
  const int axis = RangeAxis(c);
  return NudgedLevels(c, PerChannel(c, "min", axis), PerChannel(c, "max", axis));
}

template <Levels (*levels)(const Call&)>
Results FakeQuant(const Call& c) {
  const auto [least, most, step] = levels(c);
  const Value level = RoundHalfUp((Clamp(Widen(c["x"]), least, most) - least) / step);
  return Cast(level * step + least, c["x"].dtype());
}

// Straight through the rounding. The range is tracked, not learned.
template <Levels (*levels)(const Call&)>
Value FakeQuantGradient(const Call& c, const Adjoint& a) {
  if (a.operand != "x") return c.Failed();
  const Levels range = levels(c);
  const Value x = Widen(c["x"]);
  return Select((x >= range.least) & (x <= range.most), a.g, 0);
}

Results Track(const Call& c, Value lo, Value hi, const std::vector<int>& axes) {
  const Value x = Widen(c["x"]);
  const double decay = c.Bool("ema") ? c.Float("ema_decay") : 0;
  const auto blend = [&](Value old, Op extreme) {
    const Value next = decay * old + (1 - decay) * Reduce(extreme, x, axes, /*keep_dims=*/true);
    return Reshape(next, {ElementCount(next.shape())});
  };
  return {Cast(Min(blend(lo, Op::kReduceMin), 0), c["min"].dtype()),
          Cast(Max(blend(hi, Op::kReduceMax), 0), c["max"].dtype())};
}

Results TrackPerLayer(const Call& c) {
  return Track(c, Widen(c.Single("min")), Widen(c.Single("max")), AllAxes(c["x"].rank()));
}

Results TrackPerChannel(const Call& c) {
  const int axis = RangeAxis(c);
  return Track(c, PerChannel(c, "min", axis), PerChannel(c, "max", axis), OtherAxes(c["x"], axis));
}

Results LearnedScale(const Call& c) {
  const Value alpha = Widen(c.Single("alpha"));
  const Value levels = Widen(c.Single("quant_max"));
  const Value unit = Clamp(Widen(c["x"]) / alpha, c.Bool("neg_trunc") ? 0 : -1, 1);
  return Cast(RoundHalfUp(unit * levels) / levels * alpha, c["x"].dtype());
}

// Straight through the rounding, as in learned step size quantisation.
Value LearnedScaleGradient(const Call& c, const Adjoint& a) {
  if (a.operand == "quant_max") return c.Failed();
  const Value alpha = Widen(c.Single("alpha"));
  const Value unit = Widen(c["x"]) / alpha;
  const Value is_inside = (unit >= (c.Bool("neg_trunc") ? 0 : -1)) & (unit <= 1);
  if (a.operand == "x") return Select(is_inside, a.g, 0);
  const Value terms = a.g * (Widen(a.y) / alpha - Select(is_inside, unit, 0));
  return Reshape(SumTo(terms, {}), c["alpha"].shape());
}

Results LearnedScaleGrad(const Call& c) {
  const Value x = c["dout_alpha"];
  return Reduce(Op::kReduceSum, x, OtherAxes(x, c.Axis("channel_axis", x.rank())));
}

Results CorrectionMul(const Call& c) {
  const int axis = c.Axis("channel", c["x"].rank());
  const Value ratio = PerChannel(c, "batch_std", axis) / PerChannel(c, "running_std", axis);
  return Cast(Widen(c["x"]) * ratio, c["x"].dtype());
}

Results CorrectionMulGrad(const Call& c) {
  const Value x = c["x"];
  const int axis = c.Axis("channel", x.rank());
  c.RequireShape("dout", x.shape());
  const Value dout = Widen(c["dout"]);
  const Value running = PerChannel(c, "running_std", axis);
  return {Cast(dout * (PerChannel(c, "batch_std", axis) / running), x.dtype()),
          Cast(dout * Widen(x) / running, x.dtype())};
}

Results BatchNormFold2(const Call& c) {
  c.RequireRank("x", 2, kMaxRank);
  const auto channel = [&](std::string_view name) { return PerChannel(c, name, 1); };
  const Value spread = channel("batch_std");
  const Value shift = channel("beta") - channel("batch_mean") / spread * channel("gamma");
  return Cast(Widen(c["x"]) * (channel("running_std") / spread) + shift, c["x"].dtype());
}

Results BatchNormFoldGrad(const Call& c) {
  c.RequireRank("x", 2, kMaxRank);
  const auto channel = [&](std::string_view name) { return PerChannel(c, name, 1); };
  const Value x = Widen(c["x"]);
  const Value count = SizeOf(c.builder(), CountOver(x, OtherAxes(x, 1)), x.dtype());
  const Value spread = (x - channel("batch_mean")) * channel("d_batch_std") / channel("batch_std");
  return Cast((spread + channel("d_batch_mean")) / count, c["x"].dtype());
}

constexpr auto kQuantisationRows = std::to_array<Row>({
    {"fake_quant_per_layer(x, min: wide, max: wide, num_bits: int = 8, narrow_range: bool = false, "
     "symmetric: bool = false)",
     kFloat, FakeQuant<LayerLevels>,
     "Rounds x, halves up, to the nearest of `2^num_bits` levels (one fewer if narrow) over "
     "[min, max], nudged so that 0 is a level. A symmetric range's zero point is exactly "
     "`2^(num_bits - 1)`. num_bits is at most 32. An empty range gives NaN.",
     "input x: f32[2, 3]; output y = fake_quant_per_layer(x, -1, 1, num_bits=4)",
     FakeQuantGradient<LayerLevels>},
    {"fake_quant_perchannel(x, min: wide, max: wide, num_bits: int = 8, "
     "narrow_range: bool = false, symmetric: bool = false, channel_axis: int = 1)",
     kFloat, FakeQuant<ChannelLevels>,
     "The same with a range for each channel. Channel axis 0 means 1 if the vectors fit only that.",
     "input x: f32[4, 2]; output y = fake_quant_perchannel(x, [-1, 0], [1, 6])",
     FakeQuantGradient<ChannelLevels>},
    {"minmax_update_perlayer(x, min: wide, max: wide, ema: bool = false, "
     "ema_decay: float = 0.999) -> min_up, max_up",
     kFloat, TrackPerLayer,
     "`min(0, d * min + (1 - d) * min(x))` and the like for max, of shape `[1]` and in the dtypes "
     "of min and max. d is `ema_decay` under `ema`, else 0.",
     "input x: f32[2, 3]; input lo, hi: f32[1]; output a, b = minmax_update_perlayer(x, lo, hi)"},
    {"minmax_update_perchannel(x, min: wide, max: wide, ema: bool = false, "
     "ema_decay: float = 0.999, channel_axis: int = 1) -> min_up, max_up",
     kFloat, TrackPerChannel,
     "The same for each channel, whose axis is found as in `fake_quant_perchannel`.",
     "input x: f32[2, 3]; input lo, hi: f32[3]; "
     "output a, b = minmax_update_perchannel(x, lo, hi, ema=true)"},
    {"fake_learned_scale_quant_perlayer(x, alpha: wide, quant_max: wide, neg_trunc: bool = false)",
     kFloat, LearnedScale,
     "`floor(clip(x / alpha, m, 1) * quant_max + 1/2) / quant_max * alpha`, where m is 0 under "
     "`neg_trunc`, else -1.",
     "input x: f32[2, 3]; input a: f32[1]; output y = fake_learned_scale_quant_perlayer(x, a, "
     "127)",
     LearnedScaleGradient},
    {"fake_learned_scale_quant_perchannel_grad_d_reduce(dout_alpha, channel_axis: int = 1)", kFloat,
     LearnedScaleGrad, "The sum over every axis but the channel's."},
    {"correction_mul(x, batch_std, running_std, channel: int = 1)", kFloat, CorrectionMul,
     "`x * (batch_std / running_std)`, with vectors along the axis `channel`.",
     "input x: f32[2, 3]; input b, r: f32[3]; output y = correction_mul(x, b, r)"},
    {"correction_mul_grad(dout, x, batch_std: wide, running_std: wide, channel: int = 1) "
     "-> dx, mul_dx",
     kFloat, CorrectionMulGrad,
     "`dout * (batch_std / running_std)` and `dout * x / running_std`, both of x's shape.",
     "input d, x: f32[2, 3, 2, 2]; input b, r: f32[3]; "
     "output dx, m = correction_mul_grad(d, x, b, r)"},
    {"batchnorm_fold2(x, beta, gamma, batch_std, batch_mean, running_std)", kFloat, BatchNormFold2,
     "`x * (running_std / batch_std) + (beta - batch_mean / batch_std * gamma)`, with vectors "
     "along axis 1.",
     "input x: f32[2, 3, 2, 2]; input b, g, s, m, r: f32[3]; "
     "output y = batchnorm_fold2(x, b, g, s, m, r)"},
    {"batchnorm_fold_grad(d_batch_mean: wide, d_batch_std: wide, x, batch_mean: wide, "
     "batch_std: wide, epsilon: float = 1e-5, is_training: bool = true, freeze_bn: int = 0)",
     kFloat, BatchNormFoldGrad,
     "`((x - batch_mean) * d_batch_std / batch_std + d_batch_mean) / M`, with vectors along axis "
     "1. M is the product of x's other extents, at any rank. The attributes have no effect.",
     "input x: f16[2, 3, 2, 2]; input dm, ds, m, s: f32[3]; "
     "output y = batchnorm_fold_grad(dm, ds, x, m, s)"},
});

}  // namespace

std::span<const Row> QuantisationRows() { return kQuantisationRows; }

}  // namespace opkiln::ops
