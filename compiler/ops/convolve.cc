#include "compiler/ops/convolve.h"

#include <algorithm>
#include <optional>
#include <span>
#include <utility>

#include "base/arithmetic.h"
#include "compiler/graph/number.h"
#include "compiler/graph/patterns.h"

namespace opkiln::ops {
namespace {

using Axes = std::span<const ConvolutionAxis>;

Shape ExtentsAlong(Axes axes, int64_t ConvolutionAxis::* extent) {
  Shape shape;
  for (const ConvolutionAxis& axis : axes) shape.emplace_back(axis.*extent);
  return shape;
}

Shape Framed(const Extent& first, Shape middle, const Extent& last) {
  middle.insert(middle.begin(), first);
  middle.push_back(last);
  return middle;
}

Extent Channels(Value x) { return x.extent(x.rank() - 1); }

// [first, a0, b0, a1, b1, ..., last] to [first, a0, a1, ..., b0, b1, ..., last].
std::vector<int> PairsApart(int pairs) {
  std::vector<int> order = {0};
  for (const int member : {1, 2}) {
    for (int pair = 0; pair < pairs; ++pair) order.push_back(2 * pair + member);
  }
  order.push_back(2 * pairs + 1);
  return order;
}

std::vector<int> PairsTogether(int pairs) {
  std::vector<int> order = {0};
  for (int pair = 1; pair <= pairs; ++pair) order.insert(order.end(), {pair, pair + pairs});
  order.push_back(2 * pairs + 1);
  return order;
}

// Exactly the positions that the taps read.
Value Padded(Value image, Axes axes) {
  for (int i = 0; i < std::ssize(axes); ++i) {
    const ConvolutionAxis& axis = axes[i];
    image = Window(image, i + 1, -axis.padding, (axis.outputs - 1) * axis.stride + axis.tap_span());
  }
  return image;
}

// [batch, outputs..., taps..., channels]. With `flips`, the taps are in reverse.
Value Patches(Value image, Axes axes, bool flips) {
  image = Padded(image, axes);
  for (int i = static_cast<int>(axes.size()); i-- > 0;) {
    const ConvolutionAxis& axis = axes[i];
    image = Unfold(image, i + 1, axis.tap_span(), axis.stride);
    if (axis.taps == 1) continue;
    image = flips ? Window(image, i + 2, axis.tap_span() - 1, axis.taps, -axis.dilation)
                  : Window(image, i + 2, 0, axis.taps, axis.dilation);
  }
  return Transpose(image, PairsApart(static_cast<int>(axes.size())));
}

// Puts `stride - 1` zeros after each position.
Value Spread(Value image, Axes axes) {
  for (int i = 0; i < std::ssize(axes); ++i) {
    if (axes[i].stride == 1) continue;
    const Shape shape = image.shape();
    const Extent length = image.extent(i + 1);
    image = Window(Reshape(image, Replaced(shape, i + 1, {length, 1})), i + 2, 0, axes[i].stride);
    image = Reshape(image, Replaced(shape, i + 1, {length * axes[i].stride}));
  }
  return image;
}

// The convolution, with flipped taps, that takes the spread output to the input's gradient.
std::vector<ConvolutionAxis> Reversed(Axes axes) {
  std::vector<ConvolutionAxis> reversed;
  for (const ConvolutionAxis& axis : axes) {
    reversed.push_back({.inputs = axis.outputs * axis.stride,
                        .outputs = axis.inputs,
                        .taps = axis.taps,
                        .dilation = axis.dilation,
                        .padding = axis.tap_span() - 1 - axis.padding});
  }
  return reversed;
}

// Where each channel has a filter of its own, there is no matrix product. Each term is selected, so
// that a kernel may skip those in the padding.
class Depthwise {
 public:
  Depthwise(Value image, Axes axes, Axes spread, bool flips)
      : axes_(axes),
        patches_(Patches(Spread(Widen(image), spread), axes, flips)),
        is_inside_(Patches(Spread(Everywhere(image), spread), axes, flips)) {}

  Value SumOverTaps(Value filter) const {
    std::vector<int> order = AllAxes(filter.rank());
    std::swap(order.front(), order.back());
    const Value by_tap = Barrier(Widen(Transpose(filter, order)));
    return Sum(by_tap, rank() + 1, rank());
  }

  Value SumOverPositions(Value output) const {
    const Shape ones(rank(), 1);
    const Shape taps = ExtentsAlong(axes_, &ConvolutionAxis::taps);
    Shape shape = output.shape();
    shape.insert(shape.end() - 1, ones.begin(), ones.end());
    const Value by_tap = Sum(Reshape(Widen(output), shape), 0, rank() + 1);
    return Reshape(Transpose(Reshape(by_tap, {ElementCount(taps), Channels(output)}), {1, 0}),
                   Framed(Channels(output), taps, 1));
  }

 private:
  static Value Everywhere(Value image) {
    const Shape shape = Framed(1, Part(image.shape(), 1, image.rank() - 1), 1);
    return {image.builder(), image.builder().Constant({DType::kBool, shape}, int64_t{1})};
  }

  int rank() const { return static_cast<int>(axes_.size()); }

  Value Sum(Value factor, int first_axis, int axis_count) const {
    std::vector<int> summed = AllAxes(axis_count);
    for (int& axis : summed) axis += first_axis;
    return Reduce(Op::kReduceSum, Select(is_inside_, patches_ * factor, 0), summed);
  }

  Axes axes_;
  Value patches_;
  Value is_inside_;
};

bool IsDepthwise(const Convolution& convolution, Value image, const Extent& other_channels) {
  return convolution.groups > 1 && Channels(image) == convolution.groups &&
         other_channels == convolution.groups;
}

bool IsPointwise(Axes axes) {
  return std::ranges::all_of(axes, [](const ConvolutionAxis& axis) { return axis.taps == 1; });
}

bool IsInput(Value x) {
  const GraphBuilder& b = x.builder();
  NodeId id = x.id();
  while (b.node(id).op == Op::kTranspose) id = b.node(id).operands[0];
  return b.node(id).op == Op::kInput;
}

// Whether it is an input with a plane for each of a few channels, as a picture has. Vectors of
// those channels would be nearly empty.
bool HasPlanes(Value image) {
  constexpr int64_t kFewChannels = 4;
  const GraphBuilder& b = image.builder();
  const Node* node = &b.node(image.id());
  if (node->op != Op::kTranspose || !Channels(image).IsAtMost(kFewChannels)) return false;
  do {
    node = &b.node(node->operands[0]);
  } while (node->op == Op::kCast);
  return node->op == Op::kInput && node->attributes.strides.empty();
}

// A matrix product reads the patches in place, so their source must be in memory, with its padding
// and in the accumulator's dtype. Changes the axes to those of that source.
Value StoreWithPadding(Value image, std::vector<ConvolutionAxis>& axes) {
  const auto is_padded = [](const ConvolutionAxis& axis) {
    return axis.padding > 0 ||
           (axis.outputs - 1) * axis.stride + axis.tap_span() - axis.padding > axis.inputs;
  };
  if (IsInput(image) && !IsHalf(image.dtype()) && std::ranges::none_of(axes, is_padded))
    return image;
  const bool keeps_planes = HasPlanes(image);
  image = Widen(Padded(image, axes));
  if (keeps_planes) {
    image =
        Transpose(Barrier(Transpose(image, ChannelsLastOrder(image.rank(), /*is_inverse=*/true))),
                  ChannelsLastOrder(image.rank()));
  } else {
    image = Barrier(image);
  }
  for (ConvolutionAxis& axis : axes) axis.padding = 0;
  return image;
}

// [groups, positions, taps * channels of a group].
Value ByGroup(Value x, const Extent& positions, const Extent& taps, int64_t groups) {
  const Extent channels = Channels(x) / groups;
  const Value grouped = Transpose(Reshape(x, {positions, taps, groups, channels}), {2, 0, 1, 3});
  return Reshape(grouped, {groups, positions, taps * channels});
}

Value StoredPatchMatrices(Value stored, Axes axes, int64_t groups, bool flips) {
  return ByGroup(Patches(stored, axes, flips),
                 stored.extent(0) * ElementCount(ExtentsAlong(axes, &ConvolutionAxis::outputs)),
                 ElementCount(ExtentsAlong(axes, &ConvolutionAxis::taps)), groups);
}

Value PatchMatrices(Value image, std::vector<ConvolutionAxis> axes, int64_t groups, bool flips) {
  if (!IsPointwise(axes)) {
    const Value stored = StoreWithPadding(image, axes);
    return StoredPatchMatrices(stored, axes, groups, flips);
  }
  for (int i = 0; i < std::ssize(axes); ++i)
    image = Window(image, i + 1, -axes[i].padding, axes[i].outputs, axes[i].stride);
  return ByGroup(image, ElementCount(Part(image.shape(), 0, image.rank() - 1)), 1, groups);
}

Value Multiply(Value left, Value right) {
  return Contract(left, Cast(right, left.dtype()), ArithmeticType(left.dtype()));
}

// From [groups, positions, columns * channels of a group].
Value JoinGroups(Value products, const Extent& columns, const Shape& shape) {
  const Extent channels = shape.back() / products.extent(0);
  const Value apart =
      Reshape(products, {products.extent(0), products.extent(1), columns, channels});
  return Reshape(Transpose(apart, {1, 2, 0, 3}), shape);
}

// A filter as [taps..., output channels, input channels of a group].
Value TapsFirst(Value filter) {
  std::vector<int> order = AllAxes(filter.rank());
  std::rotate(order.begin(), order.begin() + 1, order.end() - 1);
  return Transpose(filter, order);
}

// From [taps..., columns..., output channels, input channels of a group] to the right operands of
// an input's gradient.
Value FilterMatrices(Value by_tap, const Extent& taps, const Extent& columns, int64_t groups) {
  const Extent outputs = by_tap.extent(by_tap.rank() - 2) / groups;
  const Value apart = Reshape(by_tap, {taps, columns, groups, outputs, Channels(by_tap)});
  return Reshape(Transpose(apart, {2, 0, 3, 1, 4}),
                 {groups, taps * outputs, columns * Channels(by_tap)});
}

// The padded input's position `i * stride + r` is read by the taps `r + j * stride` of the outputs
// `i - j`. So each phase r is a convolution with a stride of 1, and phases with equally many taps
// are the columns of one matrix product.
struct Phases {
  int64_t first = 0;
  int64_t count = 0;
  int64_t taps = 0;
  // The values of i at which one of these phases lies in the input.
  int64_t begin = 0;
  int64_t end = 0;
};

std::vector<Phases> PhasesAlong(const ConvolutionAxis& axis) {
  const int64_t longer = axis.taps % axis.stride;
  const int64_t taps = axis.taps / axis.stride;
  std::vector<Phases> found = {{0, longer, taps + 1}, {longer, axis.stride - longer, taps}};
  for (Phases& phases : found) {
    const int64_t last = phases.first + phases.count - 1;
    phases.begin = CeilDiv(std::max<int64_t>(axis.padding - last, 0), axis.stride);
    phases.end =
        CeilDiv(std::max<int64_t>(axis.inputs + axis.padding - phases.first, 0), axis.stride);
  }
  std::erase_if(found, [](const Phases& phases) {
    return phases.count == 0 || phases.taps == 0 || phases.begin >= phases.end;
  });
  return found;
}

// Each way to pick one group of phases along every axis.
std::vector<std::vector<Phases>> PhaseCombinations(Axes axes) {
  std::vector<std::vector<Phases>> combinations = {{}};
  for (const ConvolutionAxis& axis : axes) {
    for (const std::vector<Phases>& start : std::exchange(combinations, {})) {
      for (const Phases& phases : PhasesAlong(axis)) {
        combinations.push_back(start);
        combinations.back().push_back(phases);
      }
    }
  }
  return combinations;
}

class StridedInputGradient {
 public:
  StridedInputGradient(const Convolution& convolution, Value output, Value filter)
      : axes_(convolution.axes),
        groups_(convolution.groups),
        rank_(static_cast<int>(axes_.size())),
        output_(output),
        by_tap_(IsPointwise(axes_) ? TapsFirst(filter) : Barrier(TapsFirst(filter))),
        channels_(Channels(filter) * groups_) {
    // One padded copy serves all phases.
    std::vector<ConvolutionAxis> reach;
    for (const ConvolutionAxis& axis : axes_) {
      int64_t begin = 0;
      int64_t end = axis.outputs;
      for (const Phases& phases : PhasesAlong(axis)) {
        begin = std::min(begin, phases.begin - phases.taps + 1);
        end = std::max(end, phases.end);
      }
      reach.push_back({.inputs = axis.outputs, .outputs = end - begin, .padding = -begin});
      stored_padding_.push_back(-begin);
    }
    output_ = IsPointwise(axes_) ? Padded(output, reach) : StoreWithPadding(output, reach);
  }

  Value Sum() const {
    std::optional<Value> sum;
    for (const std::vector<Phases>& phases : PhaseCombinations(axes_)) {
      const Value part = InPlaceAmongPhases(Product(phases), phases);
      sum = sum ? *sum + part : part;
    }
    const Shape shape =
        Framed(output_.extent(0), ExtentsAlong(axes_, &ConvolutionAxis::inputs), channels_);
    return sum ? *sum : Full(Widen(output_), shape, 0);
  }

 private:
  // [batch, i..., r..., channels].
  Value Product(std::span<const Phases> all) const {
    std::vector<ConvolutionAxis> axes;
    Shape columns;
    Value filter = Reshape(by_tap_, Framed(1, ExtentsAlong(axes_, &ConvolutionAxis::taps),
                                           by_tap_.extent(rank_) * Channels(by_tap_)));
    for (int i = 0; i < rank_; ++i) {
      const Phases& phases = all[i];
      axes.push_back({.outputs = phases.end - phases.begin,
                      .taps = phases.taps,
                      .padding = phases.taps - 1 - phases.begin - stored_padding_[i]});
      columns.emplace_back(phases.count);
      const int at = 2 * i + 1;
      filter = Window(filter, at, phases.first, (phases.taps - 1) * axes_[i].stride + phases.count);
      filter = Unfold(filter, at, phases.count, axes_[i].stride);
    }
    const Extent taps = ElementCount(ExtentsAlong(axes, &ConvolutionAxis::taps));
    filter = Reshape(Transpose(filter, PairsApart(rank_)),
                     {taps, ElementCount(columns), by_tap_.extent(rank_), Channels(by_tap_)});
    const Value left = IsPointwise(axes_)
                           ? PatchMatrices(output_, axes, groups_, /*flips=*/true)
                           : StoredPatchMatrices(output_, axes, groups_, /*flips=*/true);
    Shape shape = ExtentsAlong(axes, &ConvolutionAxis::outputs);
    shape.insert(shape.end(), columns.begin(), columns.end());
    return JoinGroups(Multiply(left, FilterMatrices(filter, taps, ElementCount(columns), groups_)),
                      ElementCount(columns), Framed(output_.extent(0), shape, channels_));
  }

  // With zeros for the other phases.
  Value InPlaceAmongPhases(Value product, std::span<const Phases> all) const {
    Value image = Transpose(product, PairsTogether(rank_));
    for (int i = 0; i < rank_; ++i) {
      const ConvolutionAxis& axis = axes_[i];
      image = Window(image, i + 2, -all[i].first, axis.stride);
      Shape merged = Replaced(image.shape(), i + 1, {});
      image = Reshape(image, Replaced(merged, i + 1, {image.extent(i + 1) * axis.stride}));
      image = Window(image, i + 1, axis.padding - all[i].begin * axis.stride, axis.inputs);
    }
    return image;
  }

  Axes axes_;
  int64_t groups_;
  int rank_;
  Value output_;
  Value by_tap_;
  Extent channels_;
  std::vector<int64_t> stored_padding_;
};

}  // namespace

Value Convolve(const Convolution& convolution, Value input, Value filter) {
  const auto& [axes, groups] = convolution;
  if (IsDepthwise(convolution, input, filter.extent(0)))
    return Depthwise(input, axes, /*spread=*/{}, /*flips=*/false).SumOverTaps(filter);
  const Value patches = PatchMatrices(input, axes, groups, /*flips=*/false);
  const Value rows = Reshape(filter, {groups, filter.extent(0) / groups, patches.extent(2)});
  return JoinGroups(
      Multiply(patches, Transpose(rows, {0, 2, 1})), 1,
      Framed(input.extent(0), ExtentsAlong(axes, &ConvolutionAxis::outputs), filter.extent(0)));
}

Value InputGradient(const Convolution& convolution, Value output, Value filter) {
  const auto& [axes, groups] = convolution;
  const Extent channels = Channels(filter) * groups;
  const std::vector<ConvolutionAxis> reversed = Reversed(axes);
  if (IsDepthwise(convolution, output, channels))
    return Depthwise(output, reversed, /*spread=*/axes, /*flips=*/true).SumOverTaps(filter);
  const auto has_stride = [](const ConvolutionAxis& axis) { return axis.stride > 1; };
  const auto has_dilation = [](const ConvolutionAxis& axis) { return axis.tap_span() > axis.taps; };
  if (std::ranges::any_of(axes, has_stride) && std::ranges::none_of(axes, has_dilation))
    return StridedInputGradient(convolution, output, filter).Sum();
  const Value patches = PatchMatrices(Spread(output, axes), reversed, groups, /*flips=*/true);
  const Extent taps = ElementCount(ExtentsAlong(axes, &ConvolutionAxis::taps));
  return JoinGroups(
      Multiply(patches, FilterMatrices(TapsFirst(filter), taps, 1, groups)), 1,
      Framed(output.extent(0), ExtentsAlong(axes, &ConvolutionAxis::inputs), channels));
}

Value FilterGradient(const Convolution& convolution, Value input, Value output) {
  const auto& [axes, groups] = convolution;
  if (IsDepthwise(convolution, input, Channels(output)))
    return Depthwise(input, axes, /*spread=*/{}, /*flips=*/false).SumOverPositions(output);
  const Value patches = PatchMatrices(input, axes, groups, /*flips=*/false);
  const Value products =
      Multiply(Transpose(patches, {0, 2, 1}), ByGroup(output, patches.extent(1), 1, groups));
  return Reshape(Transpose(products, {0, 2, 1}),
                 Framed(Channels(output), ExtentsAlong(axes, &ConvolutionAxis::taps),
                        Channels(input) / groups));
}

}  // namespace opkiln::ops
