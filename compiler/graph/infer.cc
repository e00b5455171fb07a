#include "compiler/graph/infer.h"

#include <algorithm>
#include <cstdlib>
#include <functional>
#include <optional>

#include "base/status_macros.h"
#include "compiler/graph/extent_arithmetic.h"
#include "compiler/graph/limits.h"
#include "compiler/graph/number.h"
#include "compiler/graph/op_table.h"
#include "compiler/graph/spelling.h"

namespace opkiln {
namespace {

absl::Status CheckBroadcastsTo(const Shape& from, const Shape& to) {
  if (BroadcastShapes(from, to) == to) return absl::OkStatus();
  return Invalid("shape ", FormatShape(from), " does not broadcast to ", FormatShape(to));
}

DType DataType(const Node& node, std::span<const Node> earlier) {
  return earlier[node.operands[IsControlOperand(node.op, 0) ? 1 : 0]].type.dtype;
}

absl::Status CheckOperands(const Node& node, std::span<const Node> earlier) {
  const OpInfo& info = InfoOf(node.op);
  if (info.arity == kVariadic && node.operands.empty()) return Invalid("takes at least 1 operand");
  if (info.arity != kVariadic && std::ssize(node.operands) != info.arity) {
    return Invalid("takes ", info.arity, info.arity == 1 ? " operand" : " operands", ", not ",
                   node.operands.size());
  }
  for (const NodeId operand : node.operands) {
    if (operand < 0 || operand >= std::ssize(earlier)) {
      return Invalid("operand ", operand, " is not an earlier node");
    }
  }
  for (size_t position = 0; position < node.operands.size(); ++position) {
    const DType first = DataType(node, earlier);
    const DType dtype = earlier[node.operands[position]].type.dtype;
    if (IsControlOperand(node.op, position)) {
      if (node.op == Op::kSelect && dtype != DType::kBool) {
        return Invalid("the condition must be bool, not ", DTypeName(dtype));
      }
      if (node.op != Op::kSelect && !info.internal && !IsInteger(dtype)) {
        return Invalid("the indices must be integers, not ", DTypeName(dtype));
      }
      continue;
    }
    const bool may_differ = node.op == Op::kContract && IsInteger(dtype) && IsInteger(first);
    if (dtype != first && !may_differ) {
      return Invalid("operands must share one dtype, but are ", DTypeName(first), " and ",
                     DTypeName(dtype), "; cast one of them");
    }
    if (!info.Accepts(dtype)) {
      return Invalid("takes ", DTypeClassName(info.dtypes), ", not ", DTypeName(dtype));
    }
  }
  return absl::OkStatus();
}

std::string FormatAxes(const std::vector<int>& axes) {
  return FormatShape(Shape(axes.begin(), axes.end()));
}

absl::Status CheckAxes(const std::vector<int>& axes, const Shape& shape) {
  if (std::ranges::adjacent_find(axes, std::greater_equal()) != axes.end()) {
    return Invalid("axes ", FormatAxes(axes), " must be distinct and ascending");
  }
  if (!axes.empty() && (axes.front() < 0 || axes.back() >= std::ssize(shape))) {
    return Invalid("axes ", FormatAxes(axes), " are out of range for shape ", FormatShape(shape));
  }
  return absl::OkStatus();
}

absl::StatusOr<Shape> ElementwiseShape(const Node& node, std::span<const Node> earlier) {
  Shape shape;
  for (const NodeId operand : node.operands) {
    const Shape& next = earlier[operand].type.shape;
    std::optional<Shape> joint = BroadcastShapes(shape, next);
    if (!joint) {
      return Invalid("shapes ", FormatShape(shape), " and ", FormatShape(next),
                     " do not broadcast");
    }
    shape = *std::move(joint);
  }
  return shape;
}

absl::StatusOr<Shape> TransposedShape(const std::vector<int>& axes, const Shape& from) {
  std::vector<int> sorted = axes;
  std::ranges::sort(sorted);
  if (axes.size() != from.size() || !CheckAxes(sorted, from).ok()) {
    return Invalid("axes ", FormatAxes(axes), " are not a permutation of the axes of ",
                   FormatShape(from));
  }
  Shape shape;
  for (const int axis : axes) shape.push_back(from[axis]);
  return shape;
}

absl::StatusOr<Shape> ViewShape(const Node& node, const Shape& from) {
  if (node.op == Op::kTranspose) return TransposedShape(node.attributes.axes, from);
  const Shape& to = node.type.shape;
  OPKILN_RETURN_IF_ERROR(CheckShape(to));
  if (node.op == Op::kBroadcast) {
    OPKILN_RETURN_IF_ERROR(CheckBroadcastsTo(from, to));
  } else if (ElementCount(from) != ElementCount(to)) {
    return Invalid("shape ", FormatShape(from), " has ", ElementCount(from), " elements, but ",
                   FormatShape(to), " has ", ElementCount(to));
  }
  return to;
}

absl::StatusOr<Shape> ReducedShape(const Attributes& attributes, const Shape& from) {
  OPKILN_RETURN_IF_ERROR(CheckAxes(attributes.axes, from));
  Shape shape;
  for (int axis = 0; axis < std::ssize(from); ++axis) {
    if (!std::ranges::binary_search(attributes.axes, axis)) {
      shape.push_back(from[axis]);
    } else if (attributes.keep_dims) {
      shape.push_back(1);
    }
  }
  return shape;
}

absl::Status CheckOneAxis(const Node& node, const Shape& shape) {
  const std::vector<int>& axes = node.attributes.axes;
  if (axes.size() != 1) return Invalid("takes one axis, not ", FormatAxes(axes));
  return CheckAxes(axes, shape);
}

absl::StatusOr<Shape> WindowShape(const Attributes& attributes, Shape shape) {
  const auto is_moderate = [](int64_t n) { return n >= -kMaxElements && n <= kMaxElements; };
  if (attributes.step == 0 || !is_moderate(attributes.step) ||
      !is_moderate(attributes.start.factor())) {
    return Invalid(
        "the step must not be 0, and it and the start must be within 2^40, but they are ",
        attributes.step, " and ", attributes.start);
  }
  const auto [added, subtracted] = SplitBySign(attributes.start);
  for (const Extent& part : {added, subtracted})
    OPKILN_RETURN_IF_ERROR(Within("the start", CheckShape({part})));
  if (attributes.length.factor() - 1 > kMaxElements / std::abs(attributes.step)) {
    return Invalid(attributes.length, " steps of ", attributes.step,
                   " span more than 2^40 elements");
  }
  shape[attributes.axes[0]] = attributes.length;
  return shape;
}

absl::StatusOr<Shape> UnfoldedShape(const Attributes& attributes, Shape shape) {
  const int axis = attributes.axes[0];
  const Extent& length = attributes.length;
  if (!length.is_static()) return Invalid("the length must be static, not ", length);
  if (length.value() < 1 || shape[axis].IsAtMost(length.value() - 1))
    return Invalid("the length must be from 1 to ", shape[axis], ", not ", length);

  if (attributes.step < 1 || attributes.step > kMaxElements)
    return Invalid("the step must be from 1 to 2^40, not ", attributes.step);
  shape[axis] = FloorDiv(shape[axis] - length, attributes.step) + 1;
  shape.insert(shape.begin() + axis + 1, length);
  return shape;
}

absl::StatusOr<Shape> JoinedShape(const Node& node, std::span<const Node> earlier) {
  const int axis = node.attributes.axes[0];
  const Shape& first = earlier[node.operands[0]].type.shape;
  Shape shape = first;
  shape[axis] = node.attributes.length;
  OPKILN_RETURN_IF_ERROR(CheckShape(shape));
  Shape lengths;
  for (const NodeId operand : node.operands) {
    Shape part = earlier[operand].type.shape;
    if (part.size() == shape.size()) lengths.push_back(std::exchange(part[axis], shape[axis]));
    if (part == shape) continue;
    return Invalid("shapes ", FormatShape(first), " and ", FormatShape(earlier[operand].type.shape),
                   " must be equal but for axis ", axis);
  }
  Extent total = 0;
  for (const Extent& length : lengths) {
    total = total + length;
    OPKILN_RETURN_IF_ERROR(Within("the parts' lengths", CheckShape({total})));
  }
  // A launch checks what is dynamic.
  const Extent excess = total - shape[axis];
  if (IsTooComplex(excess)) return Within("the parts' lengths", CheckShape({excess}));
  if (excess.is_static() && excess != 0)
    return Invalid("the parts add up to ", total, ", not ", shape[axis]);
  return shape;
}

absl::StatusOr<Shape> IndexedShape(const Node& node, std::span<const Node> earlier) {
  if (node.op == Op::kFetch) return node.type.shape;
  const Shape& base = earlier[node.operands[0]].type.shape;
  if (node.op == Op::kPlace) return base;
  OPKILN_RETURN_IF_ERROR(CheckOneAxis(node, base));
  if (node.op == Op::kWindow) return WindowShape(node.attributes, base);
  if (node.op == Op::kUnfold) return UnfoldedShape(node.attributes, base);
  if (node.op == Op::kConcat) return JoinedShape(node, earlier);

  const Shape& indices = earlier[node.operands[1]].type.shape;
  Shape picked = base;
  picked.insert(picked.erase(picked.begin() + node.attributes.axes[0]), indices.begin(),
                indices.end());
  if (node.op == Op::kGather) return picked;
  if (HasIndexPerUpdate(node, earlier)) {
    picked = base;
    picked[node.attributes.axes[0]] = indices[node.attributes.axes[0]];
  }
  if (const Shape& updates = earlier[node.operands[2]].type.shape; updates != picked) {
    return Invalid("indices of shape ", FormatShape(indices), " into axis ",
                   node.attributes.axes[0], " of ", FormatShape(base), " need updates of shape ",
                   FormatShape(picked), ", not ", FormatShape(updates));
  }
  return base;
}

absl::Status CheckAccumulator(DType accumulator, DType operand) {
  if (IsFloat(accumulator) == IsFloat(operand) &&
      ByteWidth(accumulator) >= std::max(4, ByteWidth(operand))) {
    return absl::OkStatus();
  }
  return Invalid("products of ", DTypeName(operand), " cannot accumulate in ",
                 DTypeName(accumulator), "; that takes ",
                 IsFloat(operand) ? "a float" : "an integer", " of at least ",
                 8 * std::max(4, ByteWidth(operand)), " bits");
}

absl::StatusOr<Shape> ContractedShape(const Node& node, std::span<const Node> earlier) {
  for (const NodeId operand : node.operands)
    OPKILN_RETURN_IF_ERROR(CheckAccumulator(node.type.dtype, earlier[operand].type.dtype));
  const Shape& a = earlier[node.operands[0]].type.shape;
  const Shape& b = earlier[node.operands[1]].type.shape;
  if (a.size() < 2 || a.size() != b.size() || !std::equal(a.begin(), a.end() - 2, b.begin()) ||
      a.back() != b[b.size() - 2]) {
    return Invalid("needs the shapes [batch..., M, K] and [batch..., K, N], not ", FormatShape(a),
                   " and ", FormatShape(b));
  }
  Shape shape = a;
  shape.back() = b.back();
  return shape;
}

absl::Status CheckStrides(const Shape& shape, const Shape& strides) {
  if (strides.empty()) return absl::OkStatus();
  if (strides.size() != shape.size()) {
    return Invalid("shape ", FormatShape(shape), " needs ", shape.size(), " strides, not ",
                   FormatShape(strides));
  }
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (!CheckShape({shape[axis], strides[axis]}).ok()) {
      return Invalid("strides ", FormatShape(strides),
                     " must not be negative, or span more than 2^40 elements");
    }
  }
  return absl::OkStatus();
}

absl::Status CheckSource(const Node& node) {
  const auto& [dtype, shape] = node.type;
  const Attributes& attributes = node.attributes;
  OPKILN_RETURN_IF_ERROR(CheckShape(shape));
  if (node.op == Op::kInput) return CheckStrides(shape, attributes.strides);
  if (node.op == Op::kConstant && !Holds(dtype, attributes.value)) {
    return Invalid(FormatScalar(attributes.value, DType::kF64), " is not a value of ",
                   DTypeName(dtype));
  }
  if (node.op == Op::kTable && ElementCount(shape) != std::ssize(attributes.elements)) {
    return Invalid("shape ", FormatShape(shape), " needs ", ElementCount(shape), " values, not ",
                   attributes.elements.size());
  }
  if (node.op == Op::kIota && dtype != DType::kI32 && dtype != DType::kI64) {
    return Invalid("gives i32 or i64, not ", DTypeName(dtype));
  }
  return node.op == Op::kSize ? CheckShape({attributes.length}) : absl::OkStatus();
}

absl::StatusOr<Shape> InferShape(const Node& node, std::span<const Node> earlier) {
  switch (InfoOf(node.op).kind) {
    case OpKind::kSource:
      OPKILN_RETURN_IF_ERROR(CheckSource(node));
      return node.op == Op::kSize ? Shape() : node.type.shape;
    case OpKind::kScan:
      OPKILN_RETURN_IF_ERROR(CheckOneAxis(node, earlier[node.operands[0]].type.shape));
      [[fallthrough]];
    case OpKind::kBarrier:
      return earlier[node.operands[0]].type.shape;
    case OpKind::kIndexing:
      return IndexedShape(node, earlier);
    case OpKind::kContraction:
      return ContractedShape(node, earlier);
    case OpKind::kElementwise:
      return ElementwiseShape(node, earlier);
    case OpKind::kView:
      return ViewShape(node, earlier[node.operands[0]].type.shape);
    case OpKind::kReduction:
      return ReducedShape(node.attributes, earlier[node.operands[0]].type.shape);
  }
  return node.type.shape;
}

DType InferDType(const Node& node, std::span<const Node> earlier) {
  const OpInfo& info = InfoOf(node.op);
  if (node.op == Op::kSize) return DType::kI64;
  if (info.kind == OpKind::kSource || info.Takes(Attribute::kDType)) return node.type.dtype;
  return info.yields_bool ? DType::kBool : DataType(node, earlier);
}

}  // namespace

bool HasIndexPerUpdate(const Node& scatter, std::span<const Node> earlier) {
  const auto shape_of = [&](size_t position) -> const Shape& {
    return earlier[scatter.operands[position]].type.shape;
  };
  return scatter.op != Op::kPlace && shape_of(0).size() > 1 &&
         shape_of(1).size() == shape_of(0).size() && shape_of(1) == shape_of(2);
}

std::optional<Shape> BroadcastShapes(Shape a, Shape b) {
  if (a.size() < b.size()) a.swap(b);
  const size_t offset = a.size() - b.size();
  for (size_t i = 0; i < b.size(); ++i) {
    Extent& extent = a[offset + i];
    if (extent == 1) extent = b[i];
    if (b[i] != 1 && b[i] != extent) return std::nullopt;
  }
  return a;
}

absl::Status CheckShape(const Shape& shape) {
  if (shape.size() > kMaxRank) {
    return Invalid("rank ", shape.size(), " is over the limit of ", kMaxRank);
  }
  int64_t count = 1;
  size_t degree = 0;
  size_t leaves = 0;
  for (const Extent& whole : shape) {
    const int64_t extent = whole.factor();
    degree += whole.dimensions().size();
    if (degree > kMaxDegree)
      return Invalid("shape ", FormatShape(shape), " multiplies more than ", kMaxDegree,
                     " dimensions");
    leaves += LeavesOf(whole);
    if (leaves > kMaxExtentLeaves || IsTooComplex(whole))
      return Invalid("a shape's formulas are over the limit of ", kMaxExtentLeaves,
                     " names and numbers");
    if (extent < 0) return Invalid("shape ", FormatShape(shape), " has a negative extent");
    if (extent > kMaxElements / count) {
      return Invalid("shape ", FormatShape(shape), " is over the limit of 2^40 elements");
    }
    count *= std::max<int64_t>(extent, 1);
  }
  return absl::OkStatus();
}

absl::StatusOr<TensorType> InferType(const Node& node, std::span<const Node> earlier) {
  OPKILN_RETURN_IF_ERROR(CheckOperands(node, earlier));
  OPKILN_ASSIGN_OR_RETURN(Shape shape, InferShape(node, earlier));
  OPKILN_RETURN_IF_ERROR(CheckShape(shape));

  return TensorType{InferDType(node, earlier), std::move(shape)};
}

std::string DescribeNode(const Node& node) {
  const std::string_view op = InfoOf(node.op).name;
  if (node.name.empty()) return std::string(op);
  return absl::StrCat("node ", Quoted(node.name), " (", op, ")");
}

}  // namespace opkiln
