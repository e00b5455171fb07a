#include "compiler/graph/builder.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "absl/base/no_destructor.h"
#include "base/status_macros.h"
#include "compiler/graph/dimensions.h"
#include "compiler/graph/extent_arithmetic.h"
#include "compiler/graph/infer.h"
#include "compiler/graph/limits.h"
#include "compiler/graph/number.h"
#include "compiler/graph/op_table.h"
#include "compiler/graph/preconditions.h"
#include "compiler/graph/spelling.h"
#include "compiler/graph/verify.h"

namespace opkiln {
namespace {

constexpr NodeId kNoNode = -1;

bool TakesAxes(const OpInfo& info) {
  return info.Takes(Attribute::kAxes) || info.Takes(Attribute::kPermutation);
}

absl::Status CheckPresence(const OpInfo& info, const Arguments& arguments) {
  struct Presence {
    Attribute attribute;
    bool given;
    bool required;
  };
  const Attribute axes =
      info.Takes(Attribute::kPermutation) ? Attribute::kPermutation : Attribute::kAxes;
  for (const auto& [attribute, given, required] : {
           Presence{axes, arguments.axes.has_value(), false},
           Presence{Attribute::kKeepDims, arguments.keep_dims.has_value(), false},
           Presence{Attribute::kDType, arguments.dtype.has_value(), true},
           Presence{Attribute::kShape, arguments.shape.has_value(), true},
           Presence{Attribute::kAxis, arguments.axis.has_value(), true},
           Presence{Attribute::kStart, arguments.start.has_value(), false},
           Presence{Attribute::kStep, arguments.step.has_value(), false},
           Presence{Attribute::kLength, arguments.length.has_value(), true},
       }) {
    if (given && !info.Takes(attribute)) {
      return Invalid("has no attribute '", AttributeName(attribute), "'");
    }
    if (!given && required && info.Takes(attribute)) {
      return Invalid("needs the attribute '", AttributeName(attribute), "'");
    }
  }
  return absl::OkStatus();
}

std::vector<int> DefaultAxes(OpKind kind, int rank) {
  std::vector<int> axes(rank);
  std::iota(axes.begin(), axes.end(), 0);
  if (kind == OpKind::kView) std::ranges::reverse(axes);
  return axes;
}

absl::StatusOr<std::vector<int>> ResolveAxes(const OpInfo& info, const Arguments& arguments,
                                             const Shape& shape) {
  const int rank = static_cast<int>(shape.size());
  if (!arguments.axes) return DefaultAxes(info.kind, rank);
  std::vector<int> axes;
  for (const int64_t axis : *arguments.axes) {
    if (axis < -rank || axis >= rank) {
      return Invalid("axis ", axis, " is out of range for shape ", FormatShape(shape));
    }
    const int resolved = static_cast<int>(axis < 0 ? axis + rank : axis);
    if (std::ranges::count(axes, resolved) != 0) {
      return Invalid("axes ", FormatShape(ShapeOf(*arguments.axes)), " name axis ", resolved,
                     " twice");
    }
    axes.push_back(resolved);
  }
  if (!info.Takes(Attribute::kPermutation)) std::ranges::sort(axes);
  return axes;
}

absl::StatusOr<Shape> ResolveOpenExtent(const Shape& requested, const Shape& from) {
  if (std::ranges::count(requested, -1) != 1) return requested;
  Shape shape = requested;
  Extent& open = *std::ranges::find(shape, -1);
  open = 1;
  OPKILN_RETURN_IF_ERROR(CheckShape(shape));
  const Extent known = ElementCount(shape);
  if (!known.Divides(ElementCount(from))) {
    return Invalid("no single extent makes ", FormatShape(requested), " hold the elements of ",
                   FormatShape(from));
  }
  open = ElementCount(from) / known;
  return shape;
}

absl::Status SetArguments(const Arguments& arguments, const Shape& operand, Node& node) {
  const OpInfo& info = InfoOf(node.op);
  if (info.kind == OpKind::kSource && info.attributes.empty())
    return Invalid("is not an operator that can be applied");
  OPKILN_RETURN_IF_ERROR(CheckPresence(info, arguments));
  if (TakesAxes(info)) {
    OPKILN_ASSIGN_OR_RETURN(node.attributes.axes, ResolveAxes(info, arguments, operand));
  }
  if (arguments.axis) {
    OPKILN_ASSIGN_OR_RETURN(node.attributes.axes,
                            ResolveAxes(info, {.axes = std::vector{*arguments.axis}}, operand));
  }
  node.attributes.start = arguments.start.value_or(0);
  node.attributes.step = arguments.step.value_or(1);
  node.attributes.length = arguments.length.value_or(0);
  node.attributes.keep_dims = arguments.keep_dims.value_or(false);
  if (arguments.dtype) node.type.dtype = *arguments.dtype;
  if (arguments.shape) node.type.shape = *arguments.shape;
  if (node.op == Op::kReshape) {
    OPKILN_ASSIGN_OR_RETURN(node.type.shape, ResolveOpenExtent(node.type.shape, operand));
  }
  return absl::OkStatus();
}

}  // namespace

Arguments ArgumentsOf(const Node& node) {
  const OpInfo& info = InfoOf(node.op);
  const Attributes& attributes = node.attributes;
  Arguments arguments;
  if (TakesAxes(info)) arguments.axes.emplace(attributes.axes.begin(), attributes.axes.end());
  if (info.Takes(Attribute::kKeepDims) && attributes.keep_dims) arguments.keep_dims = true;
  if (info.Takes(Attribute::kDType)) arguments.dtype = node.type.dtype;
  if (info.Takes(Attribute::kShape)) arguments.shape = node.type.shape;
  if (info.Takes(Attribute::kAxis)) arguments.axis = attributes.axes.front();
  if (info.Takes(Attribute::kStart)) arguments.start = attributes.start;
  if (info.Takes(Attribute::kStep) && attributes.step != 1) arguments.step = attributes.step;
  if (info.Takes(Attribute::kLength)) arguments.length = attributes.length;
  return arguments;
}

NodeId GraphBuilder::Input(std::string name, TensorType type, Shape strides) {
  return Add({.op = Op::kInput,
              .type = std::move(type),
              .attributes = {.strides = std::move(strides)},
              .name = std::move(name)});
}

NodeId GraphBuilder::Table(TensorType type, std::span<const Scalar> values) {
  Node node = {.op = Op::kTable, .type = std::move(type)};
  for (const Scalar& value : values) node.attributes.elements.push_back(ScalarBits(value));
  return Add(std::move(node));
}

NodeId GraphBuilder::Iota(Shape shape, DType dtype) {
  return Apply(Op::kIota, {}, {.dtype = dtype, .shape = std::move(shape)});
}

NodeId GraphBuilder::Size(Extent length) {
  return Apply(Op::kSize, {}, {.length = std::move(length)});
}

NodeId GraphBuilder::SignedSize(const Extent& number) {
  const auto [positive, negative] = SplitBySign(number);
  return negative == 0 ? Size(positive) : Apply(Op::kSub, {Size(positive), Size(negative)});
}

NodeId GraphBuilder::Window(NodeId x, int axis, Extent start, Extent length, int64_t step) {
  return Apply(
      Op::kWindow, {x},
      {.axis = axis, .start = std::move(start), .step = step, .length = std::move(length)});
}

NodeId GraphBuilder::Contract(NodeId a, NodeId b, DType accumulator) {
  return Apply(Op::kContract, {a, b}, {.dtype = accumulator});
}

NodeId GraphBuilder::Constant(TensorType type, Scalar value) {
  return Add({.op = Op::kConstant, .type = std::move(type), .attributes = {.value = value}});
}

NodeId GraphBuilder::Literal(DType dtype, double value) {
  return Constant({dtype, {}}, ScalarOf(dtype, value));
}

NodeId GraphBuilder::Apply(Op op, std::vector<NodeId> operands, const Arguments& arguments,
                           std::string name) {
  const Shape& first = type(operands.empty() ? kNoNode : operands[0]).shape;
  Node node = {.op = op, .operands = std::move(operands), .name = std::move(name)};
  const absl::Status status = SetArguments(arguments, first, node);
  return status.ok() ? Add(std::move(node)) : Fail(node, status);
}

NodeId GraphBuilder::Cast(NodeId x, DType dtype) { return Apply(Op::kCast, {x}, {.dtype = dtype}); }

NodeId GraphBuilder::CastByF32(NodeId x, DType dtype) {
  return Cast(IsHalf(type(x).dtype) ? Cast(x, DType::kF32) : x, dtype);
}

NodeId GraphBuilder::Broadcast(NodeId x, Shape shape) {
  return Apply(Op::kBroadcast, {x}, {.shape = std::move(shape)});
}

NodeId GraphBuilder::Reshape(NodeId x, Shape shape) {
  return Apply(Op::kReshape, {x}, {.shape = std::move(shape)});
}

NodeId GraphBuilder::Transpose(NodeId x, const std::vector<int>& axes) {
  return Apply(Op::kTranspose, {x}, {.axes = std::vector<int64_t>(axes.begin(), axes.end())});
}

NodeId GraphBuilder::Reduce(Op op, NodeId x, const std::vector<int>& axes, bool keep_dims) {
  return Apply(op, {x},
               {.axes = std::vector<int64_t>(axes.begin(), axes.end()), .keep_dims = keep_dims});
}

NodeId GraphBuilder::Add(Node node) {
  if (!status_.ok()) return kNoNode;
  absl::StatusOr<TensorType> type = InferType(node, graph_.nodes);
  if (!type.ok()) return Fail(node, type.status());
  node.type = *std::move(type);
  const auto id = static_cast<NodeId>(graph_.nodes.size());
  if (node.op == Op::kInput) graph_.inputs.push_back(id);
  graph_.nodes.push_back(std::move(node));
  assignment_of_.push_back(0);
  return id;
}

void GraphBuilder::SuggestName(NodeId id, std::string name) {
  if (status_.ok() && node(id).name.empty()) graph_.nodes.at(id).name = std::move(name);
}

void GraphBuilder::AddOutput(std::string name, NodeId value) {
  graph_.outputs.push_back({std::move(name), value});
}

void GraphBuilder::Assign(NodeId input, NodeId value) {
  if (!status_.ok()) return;
  if (node(input).op != Op::kInput) {
    Fail(node(input), Invalid("only an input can be assigned to"));
  } else if (type(input) != type(value)) {
    Fail(node(input), Invalid("is ", FormatType(type(input)), " and cannot be assigned ",
                              FormatType(type(value))));
  } else if (int& place = assignment_of_.at(input); place != 0) {
    graph_.assignments[place - 1].value = value;
  } else {
    graph_.assignments.push_back({input, value});
    place = static_cast<int>(graph_.assignments.size());
  }
}

void GraphBuilder::Require(Precondition precondition) {
  if (precondition.extent.is_static()) {
    Refuse(CheckPrecondition(precondition, precondition.extent.value()));
  } else if (const absl::Status fits = CheckShape({precondition.extent}); !fits.ok()) {
    Refuse(Within("a precondition", fits));
  } else {
    graph_.preconditions.push_back(std::move(precondition));
  }
}

void GraphBuilder::CountVisits(size_t nodes) {
  visits_ += nodes;
  if (visits_ > kMaxGradientVisits)
    Refuse(Invalid("the gradients pass over more than ", kMaxGradientVisits, " primitives in all"));
}

const Node& GraphBuilder::node(NodeId id) const {
  static const absl::NoDestructor<Node> kBlank;
  return id >= 0 && id < std::ssize(graph_.nodes) ? graph_.nodes[id] : *kBlank;
}

absl::StatusOr<Graph> GraphBuilder::Build() && {
  OPKILN_RETURN_IF_ERROR(status_);
  OPKILN_RETURN_IF_ERROR(Verify(graph_));
  return std::move(graph_);
}

NodeId GraphBuilder::Fail(const Node& node, const absl::Status& error) {
  status_.Update(Within(DescribeNode(node), error));
  return kNoNode;
}

}  // namespace opkiln
