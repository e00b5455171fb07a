// Convolutions: their arguments. compiler/ops/convolve.h has their expansions.

#include <algorithm>
#include <array>

#include "compiler/graph/patterns.h"
#include "compiler/graph/spelling.h"
#include "compiler/ops/convolve.h"
#include "compiler/ops/families.h"

namespace opkiln::ops {
namespace {

using enum DTypeClass;

constexpr int kMaxConvolvedAxes = 3;
// Of a stride, a dilation, a padding or an extent. A product of two then stays within 2^62.
constexpr int64_t kMaxConvolvedExtent = int64_t{1} << 30;

// Checks a call's arguments, and gives its tensors with their channels last.
class ConvolutionCall {
 public:
  explicit ConvolutionCall(const Call& call) : c_(call), rank_(call["x"].rank()) {
    c_.RequireRank("x", 3, kMaxConvolvedAxes + 2);
    convolution_.groups = c_.IntWithin("groups", 1, kMaxConvolvedExtent);
    if (!c_.ok()) return;
    convolution_.axes.resize(rank_ - 2);
    Read("strides", 1, &ConvolutionAxis::stride);
    Read("dilations", 1, &ConvolutionAxis::dilation);
    Read("padding", 0, &ConvolutionAxis::padding);
  }

  const Convolution& convolution() const { return convolution_; }

  // Takes the extents between its first axis and its channels as `field`.
  Value Operand(std::string_view name, int64_t ConvolutionAxis::* field) {
    if (!c_.RequireRank(name, rank_, rank_)) return c_.Failed();
    Value x = RoundedFactor(c_[name]);
    if (!c_.Bool("channels_last")) x = Transpose(x, ChannelsLastOrder(rank_));
    for (int i = 0; i < rank_ - 2; ++i) {
      const Extent extent = x.extent(i + 1);
      if (c_.Require(extent.IsAtMost(kMaxConvolvedExtent) && extent != 0, "the convolved axes of ",
                     name, " must be static and from 1 to 2^30, but its shape is ",
                     FormatShape(c_[name].shape())))
        convolution_.axes[i].*field = extent.value();
    }
    return x;
  }

  // One number stands for all axes.
  void Read(std::string_view name, int64_t least, int64_t ConvolutionAxis::* field) {
    const std::vector<int64_t> numbers = PerAxis(name, least);
    for (size_t i = 0; i < numbers.size(); ++i) convolution_.axes[i].*field = numbers[i];
  }

  // With `checks`, the outputs are known, and must be those that the other extents give.
  void FindOutputs(bool checks) {
    const std::vector<int64_t> after = PerAxis(PaddingAfter(), 0);
    for (size_t i = 0; i < after.size(); ++i) {
      ConvolutionAxis& axis = convolution_.axes[i];
      const int64_t padded = axis.padding + axis.inputs + after[i];
      if (!c_.Require(axis.tap_span() <= padded, "the filter spans ", axis.tap_span(),
                      " positions, but the padded input has only ", padded))
        return;
      const int64_t outputs = (padded - axis.tap_span()) / axis.stride + 1;
      c_.Require(!checks || outputs == axis.outputs, "the convolution gives ", outputs,
                 " positions along an axis, but dy has ", axis.outputs);
      axis.outputs = outputs;
    }
  }

  void FindInputs() {
    const std::vector<int64_t> after = PerAxis(PaddingAfter(), 0);
    const std::vector<int64_t> extra = PerAxis("output_padding", 0);
    for (size_t i = 0; c_.ok() && i < after.size(); ++i) {
      ConvolutionAxis& axis = convolution_.axes[i];
      axis.inputs =
          (axis.outputs - 1) * axis.stride + axis.tap_span() + extra[i] - axis.padding - after[i];
      c_.Require(axis.inputs >= 1 && axis.inputs <= kMaxConvolvedExtent,
                 "an axis of the result must have from 1 to 2^30 positions, not ", axis.inputs);
    }
  }

  void RequireGroupsIn(const Extent& channels) const {
    c_.Require(channels != 0 && Extent(convolution_.groups).Divides(channels), channels,
               " channels cannot be divided into ", convolution_.groups, " groups");
  }

  // The result's gradient, as an operand for the gradients of x and w.
  Value Gradient(Value g) const {
    g = RoundedFactor(Cast(g, c_["x"].dtype()));
    return c_.Bool("channels_last") ? g : Transpose(g, ChannelsLastOrder(rank_));
  }

  Value InCallersOrder(Value x) const {
    return c_.Bool("channels_last") ? x
                                    : Transpose(x, ChannelsLastOrder(rank_, /*is_inverse=*/true));
  }

  Value Result(Value x) const {
    return Cast(InCallersOrder(x), c_.Has("dtype") ? c_.Get<DType>("dtype") : c_["x"].dtype());
  }

 private:
  std::string_view PaddingAfter() const {
    return c_.Has("padding_after") ? "padding_after" : "padding";
  }

  // Empty after an error.
  std::vector<int64_t> PerAxis(std::string_view name, int64_t least) const {
    std::vector<int64_t> numbers = c_.Ints(name);
    const size_t count = convolution_.axes.size();
    if (numbers.size() == 1) numbers.assign(count, int64_t{numbers[0]});
    const auto fits = [&](int64_t n) { return n >= least && n <= kMaxConvolvedExtent; };
    c_.Require(numbers.size() == count && std::ranges::all_of(numbers, fits), name,
               " must be one number or ", count, ", from ", least, " to 2^30, not ",
               FormatShape(ShapeOf(c_.Ints(name))));
    return c_.ok() ? numbers : std::vector<int64_t>();
  }

  const Call& c_;
  const int rank_;
  Convolution convolution_;
};

Extent LastExtent(Value x) { return x.extent(x.rank() - 1); }

Results Conv(const Call& c) {
  ConvolutionCall call(c);
  const Value x = call.Operand("x", &ConvolutionAxis::inputs);
  const Value w = call.Operand("w", &ConvolutionAxis::taps);
  call.FindOutputs(/*checks=*/false);
  call.RequireGroupsIn(LastExtent(x));
  call.RequireGroupsIn(w.extent(0));
  const int64_t groups = call.convolution().groups;
  if (!c.Require(LastExtent(w) * groups == LastExtent(x), "x has ", LastExtent(x),
                 " channels, but w takes ", LastExtent(w) * groups))
    return c.Failed();
  return call.Result(Convolve(call.convolution(), x, w));
}

Results ConvTranspose(const Call& c) {
  ConvolutionCall call(c);
  const Value x = call.Operand("x", &ConvolutionAxis::outputs);
  const Value w = call.Operand("w", &ConvolutionAxis::taps);
  call.FindInputs();
  call.RequireGroupsIn(LastExtent(x));
  call.RequireGroupsIn(LastExtent(w) * call.convolution().groups);
  if (!c.Require(w.extent(0) == LastExtent(x), "x has ", LastExtent(x), " channels, but w takes ",
                 w.extent(0)))
    return c.Failed();
  return call.Result(InputGradient(call.convolution(), x, w));
}

Results ConvWeightGrad(const Call& c) {
  ConvolutionCall call(c);
  const Value x = call.Operand("x", &ConvolutionAxis::inputs);
  const Value dy = call.Operand("dy", &ConvolutionAxis::outputs);
  call.Read("kernel_size", 1, &ConvolutionAxis::taps);
  call.FindOutputs(/*checks=*/true);
  call.RequireGroupsIn(LastExtent(x));
  call.RequireGroupsIn(LastExtent(dy));
  if (!c.Require(x.extent(0) == dy.extent(0), "x has a batch of ", x.extent(0), ", but dy of ",
                 dy.extent(0)))
    return c.Failed();
  return call.Result(FilterGradient(call.convolution(), x, dy));
}

Value ConvGradient(const Call& c, const Adjoint& a) {
  ConvolutionCall call(c);
  const Value x = call.Operand("x", &ConvolutionAxis::inputs);
  const Value w = call.Operand("w", &ConvolutionAxis::taps);
  call.FindOutputs(/*checks=*/false);
  const Value g = call.Gradient(a.g);
  if (!c.ok()) return c.Failed();
  return call.InCallersOrder(a.operand == "x" ? InputGradient(call.convolution(), g, w)
                                              : FilterGradient(call.convolution(), x, g));
}

Value ConvTransposeGradient(const Call& c, const Adjoint& a) {
  ConvolutionCall call(c);
  const Value x = call.Operand("x", &ConvolutionAxis::outputs);
  const Value w = call.Operand("w", &ConvolutionAxis::taps);
  call.FindInputs();
  const Value g = call.Gradient(a.g);
  if (!c.ok()) return c.Failed();
  return call.InCallersOrder(a.operand == "x" ? Convolve(call.convolution(), g, w)
                                              : FilterGradient(call.convolution(), g, x));
}

constexpr auto kConvolutionRows = std::to_array<Row>({
    {"conv(x, w, strides: ints = 1, padding: ints = 0, dilations: ints = 1, groups: int = 1, "
     "padding_after?: ints, channels_last: bool = false, dtype?: dtype)",
     kFloat, Conv,
     "The [convolution](convolutions.md) of `[batch, channels, positions...]` with "
     "`[outputs, channels / groups, taps...]`, over one to three axes. With `channels_last`, the "
     "second axis of every tensor comes last.",
     "input x: f32[2, 3, 6, 6]; input w: f32[4, 3, 3, 3]; output y = conv(x, w, strides=2, "
     "padding=1)",
     ConvGradient},
    {"conv_transpose(x, w, strides: ints = 1, padding: ints = 0, dilations: ints = 1, "
     "groups: int = 1, padding_after?: ints, output_padding: ints = 0, "
     "channels_last: bool = false, dtype?: dtype)",
     kFloat, ConvTranspose,
     "The gradient of `conv`'s x, given that of its result. `output_padding` lengthens the result.",
     "input x: f32[2, 4, 3]; input w: f32[4, 3, 3]; output y = conv_transpose(x, w, strides=2)",
     ConvTransposeGradient},
    {"conv_weight_grad(x, dy, kernel_size: ints, strides: ints = 1, padding: ints = 0, "
     "dilations: ints = 1, groups: int = 1, padding_after?: ints, channels_last: bool = false, "
     "dtype?: dtype)",
     kFloat, ConvWeightGrad, "The gradient of `conv`'s w.",
     "input x: f32[2, 3, 6]; input dy: f32[2, 4, 4]; output y = conv_weight_grad(x, dy, 3)"},
});

}  // namespace

std::span<const Row> ConvolutionRows() { return kConvolutionRows; }

}  // namespace opkiln::ops
