#include "tests/compiler/harness/random_graph.h"

#include <algorithm>
#include <array>
#include <numeric>
#include <optional>
#include <random>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "compiler/graph/builder.h"
#include "compiler/graph/extent_arithmetic.h"
#include "compiler/graph/limits.h"
#include "compiler/graph/number.h"
#include "compiler/ops/apply.h"
#include "compiler/ops/layout.h"
#include "compiler/ops/value.h"

namespace opkiln::testing {
namespace {

constexpr int64_t kMaxElements = 150000;
constexpr auto kDimensionValues =
    std::to_array<int64_t>({0, 1, 2, 3, 7, 8, 15, 16, 17, 33, 64, 70});

// With each dimension as large as it gets.
int64_t Largest(const Extent& extent) {
  int64_t size = extent.factor();
  for (size_t i = 0; i < extent.dimensions().size(); ++i) size *= kDimensionValues.back();
  return size;
}

bool IsTooLarge(const Shape& shape) {
  double count = 1;
  for (const Extent& extent : shape) count *= static_cast<double>(Largest(extent));
  return count > kMaxElements || shape.size() > kMaxRank;
}

class Generator {
 public:
  explicit Generator(uint64_t seed)
      : random_(seed), is_dynamic_(OneIn(3)), has_products_(seed % 4 == 3) {}

  Graph Generate() && {
    NewInput({OneIn(2) ? DType::kF32 : AnyDType(), AnyShape()});
    const size_t steps = 1 + Below(OneIn(10) ? 60 : 14);
    for (size_t step = 0; step < steps; ++step) values_.push_back(Step(RecentValue()));

    b_.AddOutput("last", values_.back());
    for (size_t i = Below(4); i > 0; --i) b_.AddOutput(absl::StrCat("out", i), OneOf(values_));
    for (const NodeId input : std::vector(b_.graph().inputs)) {
      const NodeId value = OneOf(values_);
      const bool is_dense = b_.node(input).attributes.strides.empty();
      if (is_dense && b_.type(value) == b_.type(input) && OneIn(2)) b_.Assign(input, value);
    }
    return std::move(b_).Build().value();
  }

 private:
  // The standard distributions differ between libraries; this does not.
  size_t Below(size_t limit) { return random_() % limit; }
  bool OneIn(size_t n) { return Below(n) == 0; }

  template <typename T>
  T OneOf(const std::vector<T>& choices) {
    return choices[Below(choices.size())];
  }

  template <typename T>
  void Shuffle(std::vector<T>& items) {
    for (size_t i = items.size(); i > 1; --i) std::swap(items[i - 1], items[Below(i)]);
  }

  DType AnyDType() { return kDTypes[Below(kDTypes.size())].dtype; }

  int64_t AnyExtent() {
    if (OneIn(150)) return 0;
    if (OneIn(8)) return OneOf<int64_t>({96, 127, 128, 130, 256, 600, 1024, 2051, 9000, 40001});
    return OneOf<int64_t>({1, 2, 3, 4, 5, 6, 7, 8, 9, 12, 15, 16, 17, 24, 31, 32, 33, 63, 64, 65});
  }

  Shape AnyShape() {
    Shape shape;
    for (size_t rank = OneOf<size_t>({0, 1, 2, 2, 2, 2, 3, 3, 3, 4, 4, 6}); rank > 0; --rank) {
      shape.push_back(is_dynamic_ && !OneIn(3)
                          ? Extent::Dimension(OneOf<std::string>({"p", "q", "r"}))
                          : AnyExtent());
      if (IsTooLarge(shape)) shape.back() = 1;
    }
    Shuffle(shape);
    return shape;
  }

  NodeId NewInput(TensorType type) {
    Shape strides = OneIn(8) ? AnyStrides(type.shape) : Shape();
    const NodeId input =
        b_.Input(absl::StrCat("in", b_.graph().inputs.size()), std::move(type), std::move(strides));
    return values_.emplace_back(input);
  }

  // Of a larger tensor with its axes in another order. Some may be broadcast.
  Shape AnyStrides(const Shape& shape) {
    std::vector<int> order(shape.size());
    std::iota(order.begin(), order.end(), 0);
    Shuffle(order);
    Shape strides(shape.size());
    Extent next = OneIn(4) ? 2 : 1;
    for (const int axis : order) {
      strides[axis] = OneIn(6) ? 0 : next;
      next *= shape[axis].is_static() && OneIn(3) ? shape[axis].value() + 1 : shape[axis];
    }
    return strides;
  }

  NodeId RecentValue() { return OneIn(4) ? OneOf(values_) : values_.back(); }

  static bool Broadcasts(const Shape& a, const Shape& b) {
    Shape joint;
    for (size_t back = 1; back <= std::max(a.size(), b.size()); ++back) {
      const Extent x = back <= a.size() ? a[a.size() - back] : 1;
      const Extent y = back <= b.size() ? b[b.size() - back] : 1;
      if (x != y && x != 1 && y != 1) return false;
      joint.push_back(LikelyMax(x, y));
    }
    return !IsTooLarge(joint);
  }

  // An operand of x's dtype that broadcasts with it.
  NodeId Partner(NodeId x) {
    TensorType type = b_.type(x);
    if (OneIn(6)) return b_.Literal(type.dtype, OneOf<double>({0, 0.5, 1, 2, 3}));
    for (int attempt = 0; attempt < 3; ++attempt) {
      const NodeId other = OneOf(values_);
      if (other == x || !Broadcasts(type.shape, b_.type(other).shape)) continue;
      return b_.type(other).dtype == type.dtype ? other : b_.Cast(other, type.dtype);
    }
    for (Extent& extent : type.shape) extent = OneIn(3) ? 1 : extent;
    return NewInput(type);
  }

  NodeId Step(NodeId x) {
    if (has_products_ && OneIn(3)) return Multiply(x);
    if (!b_.type(x).shape.empty() && OneIn(4))
      return StepAlong(x, static_cast<int>(Below(b_.type(x).shape.size())));
    switch (Below(14)) {
      case 0:
        return b_.Cast(x, OneIn(2) ? DType::kF32 : AnyDType());
      case 1:
        return Reshape(x);
      case 2:
        return Transpose(x);
      case 3:
        return Broadcast(x);
      case 4:
      case 5:
        return Reduce(x, OneIn(2));
      case 6:
      case 7:
        return Binary(x, Reduce(x, /*keep_dims=*/true));
      case 8:
        return Choose(x);
      case 9:
      case 10:
        return Unary(x);
      default:
        return Binary(x, Partner(x));
    }
  }

  // By a new input, or by an earlier value that fits.
  NodeId Multiply(NodeId x) {
    const TensorType type = b_.type(x);
    if (type.shape.empty() || type.dtype == DType::kBool) return x;
    const bool transposes = type.shape.size() > 1 && OneIn(3);
    const Extent depth = type.shape[type.shape.size() - (transposes ? 2 : 1)];
    Shape other = OneIn(3) ? type.shape : Shape();
    other.resize(std::max<size_t>(other.size(), 2) - 2);
    other.insert(other.end(),
                 {is_dynamic_ && OneIn(3) ? Extent::Dimension("q") : AnyExtent(), depth});
    const Extent across = type.shape.size() > 1 ? ElementCount(type.shape) : 1;
    if (IsTooLarge(other) || Largest(across) * Largest(other[other.size() - 2]) > 8 * kMaxElements)
      return x;
    const bool is_depth_last = OneIn(2);
    if (!is_depth_last) std::swap(other[other.size() - 2], other.back());
    NodeId y = OneOf(values_);
    if (b_.type(y) != TensorType{type.dtype, other}) y = NewInput({type.dtype, other});
    if (OneIn(4)) y = Unary(y);
    GraphBuilder trial = b_;
    const NamedLiterals flags = {{"transpose_a", transposes}, {"transpose_b", is_depth_last}};
    if (IsTooLarge(trial.type(ApplyOperator(trial, "matmul", {x, y}, flags)).shape)) return x;
    return ApplyOperator(b_, "matmul", {x, y}, flags);
  }

  NodeId StepAlong(NodeId x, int axis) {
    const DType dtype = b_.type(x).dtype;
    const bool is_number = dtype != DType::kBool;
    switch (Below(10)) {
      case 0:
        return is_number ? b_.Apply(OneIn(4) ? Op::kCumProd : Op::kCumSum, {x}, {.axis = axis}) : x;
      case 1:
        return Gather(x, axis);
      case 2:
        return is_number ? Scatter(x, axis) : x;
      case 3:
        return Binary(x, b_.Cast(Counts(b_.type(x).shape, axis), dtype));
      case 4:
        return OneIn(2) ? b_.Apply(Op::kBarrier, {b_.Cast(x, dtype)})
                        : Binary(x, Table(b_.type(x), axis));
      case 5:
      case 6:
        return Relayout(x);
      default:
        return OneIn(3) ? Splice(x, axis) : Window(x, axis);
    }
  }

  NodeId Counts(Shape shape, int axis) {
    if (OneIn(4)) return b_.Size(shape[axis]);
    for (int other = 0; other < std::ssize(shape); ++other) {
      if (other != axis && OneIn(2)) shape[other] = 1;
    }
    return b_.Iota(shape, OneIn(2) ? DType::kI32 : DType::kI64);
  }

  NodeId Table(const TensorType& like, int axis) {
    Shape shape(like.shape.size(), 1);
    if (like.shape[axis].IsAtMost(199)) shape[axis] = like.shape[axis];
    std::vector<Scalar> values(shape[axis].value());
    for (Scalar& value : values) value = ScalarOf(like.dtype, static_cast<double>(Below(9)));
    return b_.Table({like.dtype, shape}, values);
  }

  // A slice, a flip or padding, or some of each.
  NodeId Window(NodeId x, int axis) {
    Shape shape = b_.type(x).shape;
    const int64_t extent = Largest(shape[axis]);
    const auto step = OneOf<int64_t>({1, 1, 1, 1, 2, 3, -1});
    const int64_t start = step < 0 ? extent - 1 : OneOf<int64_t>({0, 0, 1, -1, -5, extent / 2});
    if (!OneIn(3))
      shape[axis] = OneOf<int64_t>(
          {1, extent / 2, extent - std::min<int64_t>(extent, 1), extent + 3, 2 * extent});
    return IsTooLarge(shape) ? x : b_.Window(x, axis, start, shape[axis], step);
  }

  // Cuts an axis into parts, changes some and joins them again, perhaps in another order.
  NodeId Splice(NodeId x, int axis) {
    const Extent extent = b_.type(x).shape[axis];
    std::vector<NodeId> parts;
    Extent start = 0;
    for (size_t left = OneOf<size_t>({1, 2, 2, 5}); left-- > 0;) {
      const Extent rest = extent - start;
      const Extent length = parts.empty() && OneIn(2)
                                ? FloorDiv(rest, 2)
                                : Minimum(rest, static_cast<int64_t>(Below(20)));
      const NodeId part = ops::Narrow({b_, x}, axis, start, length).id();
      parts.push_back(OneIn(2) ? Unary(part) : part);
      start = start + length;
    }
    parts.push_back(ops::Narrow({b_, x}, axis, start, extent - start).id());
    if (OneIn(3)) Shuffle(parts);
    return b_.Apply(Op::kConcat, parts, {.axis = axis, .length = extent});
  }

  // Random inputs are in range.
  std::optional<NodeId> Indices(Shape& picked, int axis) {
    if (picked[axis] == 0 || !picked[axis].is_static()) return std::nullopt;
    Shape shape(Below(3));
    for (Extent& extent : shape) extent = OneIn(3) ? OneOf(picked) : AnyExtent();
    picked.insert(picked.erase(picked.begin() + axis), shape.begin(), shape.end());
    if (IsTooLarge(picked) || IsTooLarge(shape)) return std::nullopt;
    return b_.Input(absl::StrCat("in", b_.graph().inputs.size()),
                    {OneOf<DType>({DType::kI32, DType::kI64, DType::kU8}), shape});
  }

  NodeId Gather(NodeId x, int axis) {
    Shape picked = b_.type(x).shape;
    const std::optional<NodeId> indices = Indices(picked, axis);
    return indices ? b_.Apply(Op::kGather, {x, *indices}, {.axis = axis}) : x;
  }

  NodeId Scatter(NodeId x, int axis) {
    TensorType updates = b_.type(x);
    const std::optional<NodeId> indices = Indices(updates.shape, axis);
    if (!indices) return x;
    const Op op = OneOf<Op>({Op::kScatterSum, Op::kScatterSum, Op::kScatterProd, Op::kScatterMax,
                             Op::kScatterMin, Op::kScatterAssign});
    return b_.Apply(op, {x, *indices, Unary(NewInput(updates))}, {.axis = axis});
  }

  // Joins x with an input in some layout, or packs it, or both.
  NodeId Relayout(NodeId x) {
    const TensorType type = b_.type(x);
    const auto layout = OneIn(2) ? Layout::kFractalNZ : static_cast<Layout>(Below(10));
    const absl::StatusOr<Shape> stored = StoredShape(type, layout);
    if (!stored.ok() || IsTooLarge(*stored)) return x;
    const size_t way = Below(3);
    if (way != 0) x = Binary(x, Unpack(b_, NewInput({type.dtype, *stored}), layout, type.shape));
    return way == 1 ? x : Pack(b_, x, layout);
  }

  NodeId Unary(NodeId x) {
    const DType dtype = b_.type(x).dtype;
    if (dtype == DType::kBool) return b_.Apply(Op::kLogicalNot, {x});
    if (!IsFloat(dtype)) return b_.Apply(OneIn(2) ? Op::kNeg : Op::kAbs, {x});
    if (OneIn(4)) {
      const Op op = OneOf<Op>({Op::kSin, Op::kCos, Op::kTan, Op::kErf, Op::kExp2, Op::kExpm1,
                               Op::kLog1p, Op::kFloor, Op::kRoundEven});
      return b_.Apply(op, {b_.Apply(Op::kTanh, {x})});
    }
    if (OneIn(3)) {
      const char* name = OneOf<const char*>({"log", "sqrt", "rsqrt", "reciprocal"});
      return ApplyOperator(b_, name, {b_.Apply(Op::kAbs, {x})});
    }
    return b_.Apply(OneOf<Op>({Op::kNeg, Op::kExp, Op::kExp, Op::kTanh, Op::kTanh, Op::kAcos}),
                    {x});
  }

  NodeId Binary(NodeId x, NodeId y) {
    const DType dtype = b_.type(x).dtype;
    if (OneIn(2)) std::swap(x, y);
    if (dtype == DType::kBool) {
      return b_.Apply(OneOf<Op>({Op::kLogicalAnd, Op::kLogicalOr, Op::kNotEqual}), {x, y});
    }
    if (IsInteger(dtype) && OneIn(4)) {
      return b_.Apply(
          OneOf<Op>({Op::kBitAnd, Op::kBitOr, Op::kBitXor, Op::kShiftLeft, Op::kShiftRight}),
          {x, y});
    }
    if (IsFloat(dtype) && OneIn(30)) return b_.Apply(Op::kPow, {b_.Apply(Op::kAbs, {x}), y});
    const Op op = OneOf<Op>({Op::kAdd, Op::kAdd, Op::kSub, Op::kSub, Op::kMul, Op::kMul, Op::kDiv,
                             Op::kMaximum, Op::kMinimum});
    if (op == Op::kDiv && !IsFloat(dtype)) {
      const NodeId is_zero = b_.Apply(Op::kEqual, {y, b_.Literal(dtype, 0)});
      y = b_.Apply(Op::kSelect, {is_zero, b_.Literal(dtype, 3), y});
    }
    return b_.Apply(op, {x, y});
  }

  NodeId Choose(NodeId x) {
    const NodeId y = Partner(x);
    const Op op = b_.type(x).dtype == DType::kBool
                      ? Op::kEqual
                      : OneOf<Op>({Op::kLess, Op::kLessEqual, Op::kGreater, Op::kGreaterEqual,
                                   Op::kNotEqual});
    const NodeId condition = b_.Apply(op, {x, y});
    return OneIn(3) ? condition : b_.Apply(Op::kSelect, {condition, Unary(x), y});
  }

  NodeId Reduce(NodeId x, bool keep_dims) {
    const TensorType type = b_.type(x);
    const int rank = static_cast<int>(type.shape.size());
    std::vector<int> axes;
    const bool only_last = OneIn(3);
    for (int axis = 0; axis < rank; ++axis) {
      if (only_last ? axis == rank - 1 : OneIn(2)) axes.push_back(axis);
    }
    if (type.dtype == DType::kBool) {
      return b_.Reduce(OneIn(2) ? Op::kReduceMin : Op::kReduceMax, x, axes, keep_dims);
    }
    const char* sum = IsFloat(type.dtype) && OneIn(2) ? "reduce_mean" : "reduce_sum";
    const char* name =
        OneIn(12) ? "reduce_prod" : OneOf<const char*>({sum, sum, "reduce_max", "reduce_min"});
    return ApplyOperator(b_, name, {x},
                         {{"axes", Shape(axes.begin(), axes.end())}, {"keep_dims", keep_dims}});
  }

  // Deals the prime factors out again, which often cuts across the old axes.
  NodeId Reshape(NodeId x) {
    const Extent count = ElementCount(b_.type(x).shape);
    int64_t rest = count.factor();
    Shape shape(1 + Below(4), 1);
    for (const Symbol& dimension : count.dimensions())
      shape[Below(shape.size())] *= Extent(dimension);
    for (int64_t factor = 2; factor * factor <= rest; ++factor) {
      for (; rest % factor == 0; rest /= factor) shape[Below(shape.size())] *= factor;
    }
    shape[Below(shape.size())] *= rest;
    return b_.Reshape(x, shape);
  }

  NodeId Transpose(NodeId x) {
    std::vector<int> axes(b_.type(x).shape.size());
    std::iota(axes.begin(), axes.end(), 0);
    Shuffle(axes);
    return b_.Transpose(x, axes);
  }

  NodeId Broadcast(NodeId x) {
    Shape shape = b_.type(x).shape;
    if (shape.size() < 4) shape.insert(shape.begin(), 1);
    for (Extent& extent : shape) {
      if (extent != 1) continue;
      extent = std::max<int64_t>(AnyExtent(), 1);
      if (IsTooLarge(shape) || ElementCount(shape) == 0) extent = 1;
    }
    return b_.Broadcast(x, shape);
  }

  std::mt19937_64 random_;
  bool is_dynamic_;
  bool has_products_;
  GraphBuilder b_;
  std::vector<NodeId> values_;
};

}  // namespace

Graph RandomGraph(uint64_t seed) { return Generator(seed).Generate(); }

std::vector<DimensionValues> RandomDimensions(const Graph& graph, uint64_t seed) {
  std::mt19937_64 random(seed);
  const std::vector<std::string> names = DimensionsOf(graph);
  std::vector<DimensionValues> sets(names.empty() ? 1 : 4);
  for (DimensionValues& values : sets) {
    for (const std::string& name : names)
      values[name] = kDimensionValues[random() % kDimensionValues.size()];
  }
  return sets;
}

}  // namespace opkiln::testing
