// MatMul, BatchMatMul and Conv2D.

#include <algorithm>
#include <array>
#include <numeric>

#include "absl/strings/match.h"
#include "compiler/graph/spelling.h"
#include "compiler/import/mindspore/ops.h"
#include "compiler/ops/layout.h"

namespace opkiln::graph_kernel {
namespace {

using ops::Value;
using Result = absl::StatusOr<Value>;

constexpr int64_t kFractalColumns = 16;

// The op's own attribute counts first, since a tensor's label may be stale.
absl::StatusOr<bool> IsFractal(const Call& call, size_t position) {
  const std::string format = call.desc.TextOr(position == 0 ? "left_format" : "right_format", "");
  if (absl::EqualsIgnoreCase(format, "FRACTAL_NZ")) return true;
  if (absl::StartsWithIgnoreCase(format, "FRACTAL") || absl::StrContainsIgnoreCase(format, "C0"))
    return Invalid("takes plain matrices or FRACTAL_NZ, not ", Quoted(format));
  if (!format.empty()) return false;
  return call.desc.operands[position].fractal_nz ||
         (absl::EqualsIgnoreCase(call.desc.TextOr("pri_format", ""), "FRACTAL_NZ") &&
          call.operands[position].rank() >= 4);
}

// A request does not give the logical shape, so the padding, which is zero, takes part.
Result FromFractals(Value x) {
  const int first = x.rank() - 4;
  if (first < 0) return Invalid(FormatShape(x.shape()), " is no shape of FRACTAL_NZ");
  Shape logical = ops::Part(x.shape(), 0, first);
  logical.push_back(x.extent(first + 1) * x.extent(first + 2));
  logical.push_back(x.extent(first) * x.extent(first + 3));
  return Value(x.builder(), Unpack(x.builder(), x.id(), Layout::kFractalNZ, logical));
}

absl::StatusOr<int64_t> PanelWidth(std::string_view feature) {
  if (feature == "neon" || feature == "sse") return 12;
  if (feature == "avx" || feature == "avx2") return 24;
  if (feature == "avx512") return 48;
  return Invalid(
      "'pack_b' needs the 'feature' of 'target_info' to be neon, sse, avx, avx2 or avx512, not ",
      Quoted(feature));
}

// The [K, N] matrix whose panels of columns follow each other in `x`, with a narrower one last.
Result FromPanels(const Call& call, Value x) {
  OPKILN_ASSIGN_OR_RETURN(const int64_t width, PanelWidth(call.desc.cpu_feature));
  if (x.rank() != 2) return Invalid("'pack_b' needs a matrix, not ", FormatShape(x.shape()));
  const bool is_transposed = call.desc.Flag("transpose_b");
  const int64_t depth = x.StaticExtent(is_transposed ? 1 : 0);
  const int64_t columns = x.StaticExtent(is_transposed ? 0 : 1);
  const int64_t whole = columns / width * width;
  const Value flat = Reshape(x, {depth * columns});
  const Value panels = Reshape(Window(flat, 0, 0, depth * whole), {whole / width, depth, width});
  const Value first = Reshape(Transpose(panels, {1, 0, 2}), {depth, whole});
  if (whole == columns) return first;
  const Value last = Window(flat, 0, depth * whole, depth * (columns - whole));
  return call.Apply("concat", {first, Reshape(last, {depth, columns - whole})}, {{"axis", 1}});
}

// Of the matrices as `matmul` takes them, so that unknown extents which must agree are one.
void MeetExtents(const Call& call, Value a, Value b, bool transposes_a, bool transposes_b) {
  if (a.rank() < 2 || b.rank() < 2) return;
  const Extent depth_of_a = a.extent(a.rank() - (transposes_a ? 2 : 1));
  const Extent depth_of_b = b.extent(b.rank() - (transposes_b ? 1 : 2));
  // Unknown numbers of fractals meet too.
  const int64_t unit = std::max<int64_t>(std::gcd(depth_of_a.factor(), depth_of_b.factor()), 1);
  call.dimensions.Meet(depth_of_a / unit, depth_of_b / unit);
  for (int back = 3; back <= std::min(a.rank(), b.rank()); ++back) {
    const Extent ours = a.extent(a.rank() - back);
    const Extent theirs = b.extent(b.rank() - back);
    if (ours != 1 && theirs != 1) call.dimensions.Meet(ours, theirs);
  }
}

Result MultiplyMatrices(const Call& call) {
  const size_t count = call.operands.size();
  if (count < 2 || count > 3) return Invalid("takes 2 or 3 operands, not ", count);
  std::array factors = {call.operands[0], call.operands[1]};
  for (size_t i = 0; i < factors.size(); ++i) {
    OPKILN_ASSIGN_OR_RETURN(const bool is_fractal, IsFractal(call, i));
    if (!is_fractal) continue;
    OPKILN_ASSIGN_OR_RETURN(factors[i], FromFractals(factors[i]));
  }
  auto& [a, b] = factors;
  const bool transposes_a =
      call.desc.Flag("transpose_a") || call.desc.Flag("transpose_x1") || call.desc.Flag("adj_x1");
  bool transposes_b =
      call.desc.Flag("transpose_b") || call.desc.Flag("transpose_x2") || call.desc.Flag("adj_x2");
  if (call.desc.Flag("pack_b")) {
    OPKILN_ASSIGN_OR_RETURN(b, FromPanels(call, b));
    transposes_b = false;
  }
  MeetExtents(call, a, b, transposes_a, transposes_b);
  const DType wide = ArithmeticType(call.result.dtype);
  Value product = call.Apply("matmul", {call.dimensions.Current(a), call.dimensions.Current(b)},
                             {{"transpose_a", transposes_a},
                              {"transpose_b", transposes_b},
                              {"dtype", std::string(DTypeName(wide))}});
  const bool is_fractal = std::ssize(call.result.shape) == product.rank() + 2;
  if (count == 3) {
    Value bias = Cast(call.operands[2], wide);
    const Extent columns = product.extent(product.rank() - 1);
    const bool lacks_padding = is_fractal && bias.rank() == 1 && bias.extent(0) != 1 &&
                               columns.is_static() && bias.extent(0).IsAtMost(columns.value()) &&
                               bias.extent(0).MayExceed(columns.value() - kFractalColumns);
    if (lacks_padding) bias = Window(bias, 0, 0, columns);
    if (bias.extent(bias.rank() - 1) != 1)
      call.dimensions.Meet(bias.extent(bias.rank() - 1), columns);
    product = call.dimensions.Current(product) + call.dimensions.Current(bias);
  }
  product = Cast(product, call.result.dtype);
  return is_fractal ? Value(call.builder, Pack(call.builder, product.id(), Layout::kFractalNZ))
                    : product;
}

// The last two numbers of an attribute are for the height and the width.
absl::StatusOr<std::vector<int64_t>> HeightAndWidth(const Call& call, std::string_view name) {
  if (!call.desc.attributes.contains(name)) return std::vector<int64_t>{1};
  OPKILN_ASSIGN_OR_RETURN(std::vector<int64_t> numbers, call.Integers(name));
  if (numbers.size() > 2) numbers.erase(numbers.begin(), numbers.end() - 2);
  return numbers;
}

// The image is NHWC and the filter OHWI, whatever the attribute `format` says. `pad_list` has the
// padding that `pad_mode` comes to: top, bottom, left and right.
Result Conv2D(const Call& call) {
  OPKILN_ASSIGN_OR_RETURN(const std::vector<int64_t> strides, HeightAndWidth(call, "stride"));
  OPKILN_ASSIGN_OR_RETURN(const std::vector<int64_t> dilations, HeightAndWidth(call, "dilation"));
  OPKILN_ASSIGN_OR_RETURN(const std::vector<int64_t> padding, call.Integers("pad_list"));
  if (padding.size() != 4)
    return Invalid("its 'pad_list' must be 4 integers, not ", padding.size());
  int64_t groups = 1;
  for (const std::string_view name : {"group", "groups"}) {
    if (groups != 1 || !call.desc.attributes.contains(name)) continue;
    OPKILN_ASSIGN_OR_RETURN(groups, call.Integer(name));
  }
  return call.Apply("conv", {call.operands[0], call.operands[1]},
                    {{"strides", strides},
                     {"dilations", dilations},
                     {"padding", std::vector{padding[0], padding[2]}},
                     {"padding_after", std::vector{padding[1], padding[3]}},
                     {"groups", groups},
                     {"channels_last", true},
                     {"dtype", std::string(DTypeName(call.result.dtype))}});
}

constexpr auto kProductRules = std::to_array<OpRule>({
    {"BatchMatMul", OpRule::kVariadic, MultiplyMatrices},
    {"Conv2D", 2, Conv2D},
    {"MatMul", OpRule::kVariadic, MultiplyMatrices},
});

}  // namespace

std::span<const OpRule> ProductRules() { return kProductRules; }

}  // namespace opkiln::graph_kernel
