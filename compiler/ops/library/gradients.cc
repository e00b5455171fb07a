// Gradients.

#include <array>
#include <limits>

#include "base/arithmetic.h"
#include "compiler/graph/infer.h"
#include "compiler/graph/spelling.h"
#include "compiler/ops/families.h"
#include "compiler/ops/reverse_pass.h"

namespace opkiln::ops {
namespace {

using enum DTypeClass;

constexpr int64_t kLanes = 16;

Results LeakyReluGrad(const Call& c) {
  const Value g = Widen(c["g"]);
  return Cast(Select(c["x"] > 0, g, c.Float("negative_slope") * g), c["g"].dtype());
}

Results NllLossGrad(const Call& c) {
  const Value x = c["x"];
  if (!c.RequireRank("x", 1, 2)) return c.Failed();
  const Extent rows = x.rank() == 1 ? 1 : x.extent(0);
  const Extent classes = x.extent(x.rank() - 1);
  const auto column = [&](std::string_view name, const Extent& length) {
    if (c[name].rank() != 0 || length != 1) c.RequireShape(name, {length});
    return Reshape(c[name], {length, 1});
  };
  c.RequireShape("weight", {classes});
  const Value target = column("target", rows);
  const Value total = c.Single("total_weight");
  Value g = column("y_grad", c.Word("reduction") == "none" ? rows : 1);
  if (c.Word("reduction") == "mean") g = g / total;
  // The gather has checked the target, so no cast changes it.
  const Value position = Positions(c.builder(), {classes}, 0, IndexType(classes));
  const Value is_target = Equal(Cast(target, position.dtype()), position);
  return Reshape(Select(is_target, -Gather(c["weight"], target, 0) * g, 0), x.shape());
}

// Pooling along the height or the width.
struct Pooling {
  int64_t extent = 1;
  int64_t window = 1;
  int64_t stride = 1;
  int64_t pad = 0;
  int64_t dilation = 1;
  int64_t outputs = 1;
};

// Entry `axis` of an attribute of the form (1, h, w, 1).
int64_t Spatial(const Call& c, std::string_view name, int axis, int64_t least) {
  constexpr int64_t kMost = std::numeric_limits<int32_t>::max();
  const std::vector<int64_t>& list = c.Ints(name);
  const auto is_end = [&](int64_t n) { return n == 1 || n == least; };
  const bool fits = list.size() == 4 && is_end(list[0]) && is_end(list[3]) && list[axis] >= least &&
                    list[axis] <= kMost;
  c.Require(fits, name, " must be [1, h, w, 1] with h and w from ", least, " to ", kMost, ", not ",
            FormatShape(ShapeOf(list)));
  return fits ? list[axis] : 1;
}

Pooling PoolingAlong(const Call& c, int axis) {
  Pooling p = {c["x"].StaticExtent(axis + 1), Spatial(c, "ksize", axis, 1),
               Spatial(c, "strides", axis, 1), Spatial(c, "pads", axis, 0),
               Spatial(c, "dilation", axis, 1)};
  const int64_t reach = p.dilation * (p.window - 1) + 1;
  const int64_t room = p.extent + 2 * p.pad - reach + (c.Bool("ceil_mode") ? p.stride - 1 : 0);
  if (!c.Require(room >= 0, "a window that spans ", reach, " does not fit the padded extent ",
                 p.extent + 2 * p.pad)) {
    return {};
  }
  p.outputs = room / p.stride + 1;
  if (p.pad > 0 && (p.outputs - 1) * p.stride >= p.extent + p.pad) --p.outputs;
  return p;
}

Results MaxPoolGrad(const Call& c) {
  const Value x = c["x"];
  const Extent batch = x.extent(0);
  const Extent blocks = x.extent(1);
  c.RequireShape("x", {batch, blocks, x.extent(2), x.extent(3), kLanes});
  const Pooling h = PoolingAlong(c, 1);
  const Pooling w = PoolingAlong(c, 2);
  const int64_t taps = h.window * w.window;
  c.Require(taps <= 255, "the window may have 255 elements, not ", taps);
  c.Require(c["argmax"].dtype() == DType::kU16, "argmax must be u16, not ",
            DTypeName(c["argmax"].dtype()));
  if (!c.RequireShape("grad", {batch, blocks, h.outputs, w.outputs, kLanes})) return c.Failed();
  const int64_t outputs = h.outputs * w.outputs;
  const int64_t mask_rows = CeilDiv(outputs, kLanes) + 1;
  c.RequireShape("argmax", {batch, blocks, taps, mask_rows, kLanes});
  if (ElementCount(x.shape()) == 0) return Full(x, x.shape(), 0);

  const Shape grid = {h.window, w.window, h.outputs, w.outputs};
  const auto along = [&](const Pooling& p, int axis) {
    return Positions(c.builder(), grid, axis + 2, DType::kI64) * p.stride +
           Positions(c.builder(), grid, axis, DType::kI64) * p.dilation - p.pad;
  };
  const Value row = along(h, 0);
  const Value column = along(w, 1);
  const Value is_inside = (row >= 0) & (row < h.extent) & (column >= 0) & (column < w.extent);
  const Value pixel = Reshape(Select(is_inside, row * w.extent + column, 0), {taps, outputs});

  const Value planes = Reshape(c["argmax"], {batch, blocks, taps, mask_rows * kLanes, 1});
  const Value words = Cast(Window(planes, 3, 0, outputs), DType::kI32);
  const Value bit = BitAnd(words >> Positions(c.builder(), {kLanes}, 0, DType::kI32), 1);
  const Value updates = Select(NotEqual(bit, 0) & Reshape(is_inside, {taps, outputs, 1}),
                               Reshape(c["grad"], {batch, blocks, 1, outputs, kLanes}), 0);
  const Value zeros = Full(x, {batch, blocks, h.extent * w.extent, kLanes}, 0);
  return Reshape(Scatter(Op::kScatterSum, zeros, pixel, updates, 2), x.shape());
}

Results Grad(const Call& c) {
  const std::vector<Value> operands = c.Operands();
  for (const Value& x : operands) {
    const std::string name = c.builder().node(x.id()).name;
    c.Require(IsFloat(x.dtype()), name.empty() ? "an operand" : Quoted(name), " is ",
              DTypeName(x.dtype()), ", and only floats have gradients");
  }
  const Shape shape = c["y"].shape();
  c.Require(BroadcastShapes(c["dy"].shape(), shape) == shape, "dy must broadcast to y's shape ",
            FormatShape(shape), ", but is ", FormatShape(c["dy"].shape()));
  return Gradients({{c["y"], c["dy"]}}, {operands.begin() + 2, operands.end()});
}

Results StopGradient(const Call& c) {
  const NodeId copy = c.builder().Reshape(c["x"].id(), c["x"].shape());
  c.builder().AddGradientRule({.results = {copy}});
  return Value(c.builder(), copy);
}

constexpr auto kGradientRows = std::to_array<Row>({
    {"grad(y: tensor, dy: tensor, *xs: tensor) -> *gradients", kAny, Grad,
     "The [gradient](gradients.md) of each of xs, given the gradient dy of y. dy broadcasts, so 1 "
     "stands for the sum of y.",
     "input x, w: f32[4]; output dx, dw = grad(tanh(x * w), 1, x, w)"},
    {"stop_gradient(x)", kAny, StopGradient, "x, with a gradient of zero."},
    {"leaky_relu_grad(g, x, negative_slope: float = 0)", kFloat, LeakyReluGrad,
     "g where `x > 0`, else `negative_slope * g`."},
    {"nll_loss_grad(x, y_grad, target: index, weight, total_weight, "
     "reduction: word in [none, sum, mean] = mean)",
     kFloat, NllLossGrad,
     "Zeros of x's shape, `[N, C]` or `[C]`, but for `-weight[t] * y_grad` at each row's target t. "
     "`mean` divides by `total_weight`, so a zero there gives an infinity or NaN. A target out of "
     "range fails the launch.",
     "input x: f32[4, 3]; input g, n: f32[1]; input t: i32[4]; input w: f32[3]; "
     "output y = nll_loss_grad(x, g, t, w, n)"},
    {"max_pool_grad_with_argmax(x, grad, argmax: index, ksize: ints, strides: ints, pads: ints, "
     "dilation: ints = [1, 1, 1, 1], ceil_mode: bool = false, "
     "index_type: dtype in [i32, i64] = i32)",
     kNumber, MaxPoolGrad,
     "The adjoint of max pooling, on the stored shape `[N, C1, H, W, 16]` with H and W static. "
     "argmax is a u16 mask "
     "`[N, C1, kh * kw, ceil(Ho * Wo / 16) + 1, 16]` with a word for each tap and output, whose "
     "lowest bit is lane 0. Each set bit adds that lane of grad at its tap, if that is in the "
     "image.",
     "input x: f16[1, 1, 4, 4, 16]; input g: f16[1, 1, 2, 2, 16]; input m: u16[1, 1, 4, 2, 16]; "
     "output y = max_pool_grad_with_argmax(x, g, m, [1, 2, 2, 1], [1, 2, 2, 1], [1, 0, 0, 1])"},
});

}  // namespace

std::span<const Row> GradientRows() { return kGradientRows; }

}  // namespace opkiln::ops
