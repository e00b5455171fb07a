// The CPU's schedules for convolutions, past the ends of their tiles and blocks.

#include <array>
#include <random>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/substitute.h"
#include "tests/compiler/kernels/machine_test.h"

namespace opkiln::testing {
namespace {

struct Layer {
  std::string dtype = "f32";
  std::string batch = "2";
  int inputs = 1;
  int outputs = 1;
  int groups = 1;
  std::vector<int> sizes;
  std::vector<int> taps;
  std::vector<int> strides = std::vector<int>(sizes.size(), 1);
  std::vector<int> padding = std::vector<int>(sizes.size(), 1);
  std::vector<int> dilations = std::vector<int>(sizes.size(), 1);
  bool has_channels_last = true;

  // The convolution and both gradients.
  std::string Text() const {
    std::vector<int> results;
    std::vector<int> left_over;
    for (size_t i = 0; i < sizes.size(); ++i) {
      const int room = sizes[i] + 2 * padding[i] - (taps[i] - 1) * dilations[i] - 1;
      results.push_back(room / strides[i] + 1);
      left_over.push_back(room % strides[i]);
    }
    const auto list = [](const std::vector<int>& numbers) { return absl::StrJoin(numbers, ", "); };
    const auto type = [&](std::string_view first, int channels, const std::vector<int>& rest) {
      return absl::Substitute(has_channels_last ? "$0[$1, $3, $2]" : "$0[$1, $2, $3]", dtype, first,
                              channels, list(rest));
    };
    const std::string settings =
        absl::Substitute("strides=[$0], padding=[$1], dilations=[$2], groups=$3, channels_last=$4",
                         list(strides), list(padding), list(dilations), groups, has_channels_last);
    return absl::Substitute(R"(input x: $0; input w: $1; input dy: $2
                               output y = maximum(conv(x, w, $3), 0)
                               output dx = conv_transpose(dy, w, output_padding=[$4], $3)
                               output dw = conv_weight_grad(x, dy, [$5], $3))",
                            type(batch, inputs, sizes),
                            type(absl::StrCat(outputs), inputs / groups, taps),
                            type(batch, outputs, results), settings, list(left_over), list(taps));
  }
};

Layer DepthwiseLayer(int channels, std::vector<int> sizes, std::vector<int> taps) {
  return {.inputs = channels,
          .outputs = channels,
          .groups = channels,
          .sizes = std::move(sizes),
          .taps = std::move(taps)};
}

class ConvolutionSchedulesTest : public MachineTest {};

TEST_P(ConvolutionSchedulesTest, SeveralBlocksOnEveryAxis) {
  Check(Layer{.inputs = 67, .outputs = 83, .sizes = {25, 23}, .taps = {3, 3}}.Text());
  Check(Layer{.batch = "3",
              .inputs = 3,
              .outputs = 20,
              .sizes = {61, 59},
              .taps = {7, 7},
              .strides = {2, 2},
              .padding = {3, 3},
              .has_channels_last = false}
            .Text());
}

TEST_P(ConvolutionSchedulesTest, EachPatternOfADepthwiseLine) {
  Check(DepthwiseLayer(37, {5, 61}, {3, 7}).Text());
  Check(DepthwiseLayer(3, {2500}, {31}).Text());
  Check(DepthwiseLayer(16, {12, 12}, {9, 9}).Text());
  Check(DepthwiseLayer(20, {80}, {70}).Text());
  Layer strided = DepthwiseLayer(24, {9, 47}, {3, 5});
  strided.strides = {2, 2};
  Check(strided.Text());
}

TEST_P(ConvolutionSchedulesTest, TheBatchMayBeDynamic) {
  for (const int groups : {1, 18}) {
    for (const int stride : {1, 2}) {
      const Layer layer = {.batch = "b",
                           .inputs = 18,
                           .outputs = 18,
                           .groups = groups,
                           .sizes = {7, 9},
                           .taps = {3, 3},
                           .strides = {stride, stride}};
      CheckAt("input unused: f32[n]\n" + layer.Text(), {{0, 0}, {1, 0}, {37, 0}});
    }
  }
}

TEST_P(ConvolutionSchedulesTest, SeededLayers) {
  constexpr std::array kDTypes = {"f32", "f32", "bf16", "f16", "f64"};
  std::mt19937 random(1);
  const auto number = [&](int least, int most) {
    return least + static_cast<int>(random() % (most - least + 1));
  };
  for (int i = 0; i < 90; ++i) {
    Layer layer = {.dtype = kDTypes[random() % kDTypes.size()],
                   .batch = absl::StrCat(number(1, 3)),
                   .has_channels_last = i % 2 == 0};
    const bool is_depthwise = i % 3 == 0;
    layer.groups = is_depthwise ? number(2, 40) : number(1, i % 3 == 1 ? 1 : 3);
    layer.inputs = layer.groups * (is_depthwise ? 1 : number(1, 9));
    layer.outputs = layer.groups * (is_depthwise ? 1 : number(1, 19));
    const int rank = number(1, 3);
    for (int axis = 0; axis < rank; ++axis) {
      layer.taps.push_back(number(1, rank == 3 ? 3 : 5));
      layer.strides.push_back(number(1, 3));
      layer.padding.push_back(number(0, 3));
      layer.dilations.push_back(number(0, 3) == 0 ? 2 : 1);
      const int span = (layer.taps.back() - 1) * layer.dilations.back() + 1;
      layer.sizes.push_back(std::max(span - 2 * layer.padding.back(), 1) +
                            number(0, 30 / rank / rank));
    }
    Check(layer.Text());
  }
}

TEST_P(ConvolutionSchedulesTest, LayersWithTheirNeighbours) {
  Check(
      R"(input x: f32[2, 18, 9, 9]; input a: f32[18, 18, 3, 3]; input b: f32[18, 1, 3, 3]; input c: f32[18, 18, 1, 1]; input bias: f32[18, 1, 1]
           first = conv(x, a, padding=1)
           output mean = reduce_mean(first, [0, 2, 3], true)
           second = gelu(conv(relu(first - mean), b, padding=1, groups=18) + bias)
           output y = conv(pad(second, [1, 0], [0, 1], axes=[2, 3]), c, strides=2)
           assign x = x + second)");
  Check("input x: f32[2, 30, 20]; output y = reduce_mean(unfold(x, 1, length=5, step=2), [2])");
}

INSTANTIATE_TEST_SUITE_P(Cpu, ConvolutionSchedulesTest, ::testing::ValuesIn(CpuMachines()),
                         ::testing::PrintToStringParamName());

}  // namespace

}  // namespace opkiln::testing
