#include "tests/compiler/harness/random_graph.h"

#include <algorithm>
#include <numeric>
#include <random>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "compiler/graph/builder.h"
#include "compiler/ops/apply.h"

namespace opkiln::testing {
namespace {

constexpr int64_t kMaxElements = 150000;

class Generator {
 public:
  explicit Generator(uint64_t seed) : random_(seed) {}

  Graph Generate() && {
    NewInput({OneIn(2) ? DType::kF32 : AnyDType(), AnyShape()});
    const size_t steps = 1 + Below(OneIn(10) ? 60 : 14);
    for (size_t step = 0; step < steps; ++step) values_.push_back(Step(RecentValue()));

    b_.AddOutput("last", values_.back());
    for (size_t i = Below(4); i > 0; --i) b_.AddOutput(absl::StrCat("out", i), OneOf(values_));
    for (const NodeId input : std::vector(b_.graph().inputs)) {
      const NodeId value = OneOf(values_);
      if (b_.type(value) == b_.type(input) && OneIn(2)) b_.Assign(input, value);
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
      shape.push_back(AnyExtent());
      if (ElementCount(shape) > kMaxElements) shape.back() = 1;
    }
    Shuffle(shape);
    return shape;
  }

  NodeId NewInput(TensorType type) {
    return values_.emplace_back(b_.Input(absl::StrCat("in", values_.size()), std::move(type)));
  }

  NodeId RecentValue() { return OneIn(4) ? OneOf(values_) : values_.back(); }

  static bool Broadcasts(const Shape& a, const Shape& b) {
    int64_t count = 1;
    for (size_t back = 1; back <= std::max(a.size(), b.size()); ++back) {
      const int64_t x = back <= a.size() ? a[a.size() - back].value() : 1;
      const int64_t y = back <= b.size() ? b[b.size() - back].value() : 1;
      if (x != y && x != 1 && y != 1) return false;
      count *= std::max(x, y);
    }
    return count <= kMaxElements;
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

  NodeId Unary(NodeId x) {
    const DType dtype = b_.type(x).dtype;
    if (dtype == DType::kBool) return b_.Apply(Op::kLogicalNot, {x});
    if (!IsFloat(dtype)) return b_.Apply(OneIn(2) ? Op::kNeg : Op::kAbs, {x});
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
    int64_t rest = ElementCount(b_.type(x).shape).value();
    Shape shape(1 + Below(4), 1);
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
      if (ElementCount(shape) > kMaxElements || ElementCount(shape) == 0) extent = 1;
    }
    return b_.Broadcast(x, shape);
  }

  std::mt19937_64 random_;
  GraphBuilder b_;
  std::vector<NodeId> values_;
};

}  // namespace

Graph RandomGraph(uint64_t seed) { return Generator(seed).Generate(); }

}  // namespace opkiln::testing
