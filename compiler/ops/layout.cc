#include "compiler/ops/layout.h"

#include <array>
#include <ranges>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "base/arithmetic.h"
#include "base/status_macros.h"
#include "compiler/graph/infer.h"
#include "compiler/graph/spelling.h"
#include "compiler/ops/value.h"

namespace opkiln {
namespace {

constexpr auto kNames =
    std::to_array<std::string_view>({"ND", "NCHW", "NHWC", "HWCN", "NDHWC", "NC1HWC0", "NDC1HWC0",
                                     "FRACTAL_Z", "FRACTAL_Z_C04", "FRACTAL_NZ"});

constexpr int64_t kRows = 16;  // Of a fractal.
constexpr int64_t kC04Channels = 4;

// The way from a logical shape to a stored one, in steps that can each be undone.
class Route {
 public:
  explicit Route(Shape logical) : shape_(std::move(logical)), status_(CheckShape(shape_)) {}

  const Shape& shape() const { return shape_; }
  const absl::Status& status() const { return status_; }

  void Permute(const std::vector<int>& axes) {
    if (!status_.ok()) return;
    Shape to;
    for (const int axis : axes) to.push_back(shape_[axis]);
    Add(Op::kTranspose, std::move(to), axes);
  }

  void Regroup(Shape to) { Add(Op::kReshape, std::move(to)); }

  // Joins the axes from `first` up to `last`.
  void Merge(int first, int last) {
    if (!status_.ok()) return;
    Shape to = shape_;
    to.erase(to.begin() + first + 1, to.begin() + last);
    to[first] = ElementCount(ops::Part(shape_, first, last));
    Regroup(std::move(to));
  }

  void PadTo(int axis, const Extent& length) {
    Add(Op::kWindow, ops::Replaced(shape_, axis, {length}), {axis});
  }

  // Pads an axis to whole blocks, and splits it into the block and the place within it.
  void Block(int axis, int64_t size) {
    if (!status_.ok()) return;
    Extent length = shape_[axis];
    if (length.is_static()) length = CeilDiv(length.value(), size) * size;
    if (!Extent(size).Divides(length)) {
      status_ = Invalid("the extent ", length, " is cut into blocks of ", size,
                        ", so it must be static or a multiple of ", size);
      return;
    }
    PadTo(axis, length);
    Regroup(ops::Replaced(shape_, axis, {length / size, size}));
  }

  ops::Value Forward(ops::Value x) const {
    for (const Step& step : steps_) x = Take(x, step.op, step.to, step.axes);
    return x;
  }

  ops::Value Backward(ops::Value x) const {
    for (const Step& step : std::views::reverse(steps_)) {
      std::vector<int> axes = step.axes;
      for (int i = 0; step.op == Op::kTranspose && i < std::ssize(axes); ++i)
        axes[step.axes[i]] = i;
      x = Take(x, step.op, step.from, axes);
    }
    return x;
  }

 private:
  struct Step {
    Op op;
    Shape from;
    Shape to;
    std::vector<int> axes;
  };

  static ops::Value Take(ops::Value x, Op op, const Shape& to, const std::vector<int>& axes) {
    if (op == Op::kTranspose) return Transpose(x, axes);
    return op == Op::kReshape ? Reshape(x, to) : Window(x, axes[0], 0, to[axes[0]]);
  }

  void Add(Op op, Shape to, std::vector<int> axes = {}) {
    status_.Update(CheckShape(to));
    if (!status_.ok()) return;
    steps_.push_back({op, shape_, to, std::move(axes)});
    shape_ = std::move(to);
  }

  Shape shape_;
  absl::Status status_;
  std::vector<Step> steps_;
};

// [..., M, K] to [..., K / lanes, M / 16, 16, lanes].
void ToFractals(Route& route, int64_t lanes) {
  if (route.shape().size() == 1) route.Regroup({1, route.shape()[0]});
  const int row = static_cast<int>(route.shape().size()) - 2;
  route.Block(row + 1, lanes);
  route.Block(row, kRows);
  std::vector<int> axes = ops::AllAxes(row);
  axes.insert(axes.end(), {row + 2, row, row + 1, row + 3});
  route.Permute(axes);
}

absl::Status CheckFits(const TensorType& type, Layout layout) {
  const size_t rank = type.shape.size();
  switch (layout) {
    case Layout::kND:
      return absl::OkStatus();
    case Layout::kFractalNZ:
      return rank >= 1 && rank <= 6 ? absl::OkStatus() : Invalid("it needs rank 1 to 6");
    case Layout::kNDHWC:
    case Layout::kNDC1HWC0:
      return rank == 5 ? absl::OkStatus() : Invalid("it needs the logical shape [N, C, D, H, W]");
    case Layout::kNC1HWC0:
      if (rank == 1 || rank == 4) return absl::OkStatus();
      return Invalid("it needs the logical shape [N, C, H, W], or [C]");
    case Layout::kNCHW:
    case Layout::kNHWC:
    case Layout::kHWCN:
    case Layout::kFractalZ:
    case Layout::kFractalZC04:
      if (rank != 4) return Invalid("it needs the logical shape [N, C, H, W]");
  }
  if (layout == Layout::kFractalZC04 &&
      (type.shape[1].MayExceed(kC04Channels) || ByteWidth(type.dtype) == 1)) {
    return Invalid("it needs a static C of at most 4, and a dtype of two bytes or more");
  }
  return absl::OkStatus();
}

Route RouteOf(const TensorType& type, Layout layout) {
  const int64_t lanes = ByteWidth(type.dtype) == 1 ? 32 : 16;
  Route route(type.shape);
  switch (layout) {
    case Layout::kND:
    case Layout::kNCHW:
      break;
    case Layout::kNHWC:
      route.Permute({0, 2, 3, 1});
      break;
    case Layout::kHWCN:
      route.Permute({2, 3, 1, 0});
      break;
    case Layout::kNDHWC:
      route.Permute({0, 2, 3, 4, 1});
      break;
    case Layout::kNC1HWC0:
      if (type.shape.size() == 1) route.Regroup({1, type.shape[0], 1, 1});
      route.Block(1, lanes);
      route.Permute({0, 1, 3, 4, 2});
      break;
    case Layout::kNDC1HWC0:
      route.Block(1, lanes);
      route.Permute({0, 3, 1, 4, 5, 2});
      break;
    case Layout::kFractalZ:
      route.Block(1, lanes);
      route.Block(0, kRows);
      route.Permute({2, 4, 5, 0, 1, 3});
      route.Merge(0, 3);
      break;
    case Layout::kFractalZC04:
      route.PadTo(1, kC04Channels);
      route.Permute({0, 2, 3, 1});
      route.Merge(1, 4);
      ToFractals(route, lanes);
      break;
    case Layout::kFractalNZ:
      ToFractals(route, lanes);
      break;
  }
  return route;
}

absl::StatusOr<Route> CheckedRoute(const TensorType& type, Layout layout) {
  OPKILN_RETURN_IF_ERROR(CheckShape(type.shape));
  absl::Status status = CheckFits(type, layout);
  if (status.ok()) {
    Route route = RouteOf(type, layout);
    if (route.status().ok()) return route;
    status = route.status();
  }
  return Within(absl::StrCat(FormatType(type), " cannot be stored as ", LayoutName(layout)),
                status);
}

}  // namespace

std::string_view LayoutName(Layout layout) { return kNames.at(static_cast<size_t>(layout)); }

absl::StatusOr<Layout> ParseLayout(std::string_view name) {
  for (size_t i = 0; i < kNames.size(); ++i) {
    if (absl::EqualsIgnoreCase(name, kNames[i])) return static_cast<Layout>(i);
  }
  return Invalid("unknown layout ", Quoted(name), "; the layouts are ",
                 absl::StrJoin(kNames, ", "));
}

absl::StatusOr<Shape> StoredShape(const TensorType& logical, Layout layout) {
  OPKILN_ASSIGN_OR_RETURN(const Route route, CheckedRoute(logical, layout));
  return route.shape();
}

NodeId Pack(GraphBuilder& builder, NodeId logical, Layout layout) {
  const absl::StatusOr<Route> route = CheckedRoute(builder.type(logical), layout);
  builder.Refuse(route.status());
  return route.ok() ? route->Forward({builder, logical}).id() : logical;
}

NodeId Unpack(GraphBuilder& builder, NodeId stored, Layout layout, const Shape& logical) {
  const TensorType type = builder.type(stored);
  const absl::StatusOr<Route> route = CheckedRoute({type.dtype, logical}, layout);
  builder.Refuse(route.status());
  if (!route.ok()) return stored;
  if (route->shape() != type.shape) {
    builder.Refuse(Invalid(LayoutName(layout), " stores ", FormatShape(logical), " as ",
                           FormatShape(route->shape()), ", not ", FormatShape(type.shape)));
  }
  return route->Backward({builder, stored}).id();
}

}  // namespace opkiln
