#include "compiler/import/node_reader.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "base/status_macros.h"
#include "compiler/graph/extent_arithmetic.h"
#include "compiler/graph/extent_parser.h"
#include "compiler/graph/limits.h"
#include "compiler/graph/spelling.h"

namespace opkiln {
namespace {

using NodeMessage = v1::Graph::Node;
using ValueMessage = v1::Graph::Value;

absl::Status InNode(const NodeMessage& node, const absl::Status& status) {
  return status.ok() ? status : Within(absl::StrCat("node ", Quoted(node.name())), status);
}

absl::Status Undefined(std::string_view name) {
  return Invalid("no input or node is named ", Quoted(name));
}

std::vector<std::string_view> ResultNames(const NodeMessage& node) {
  if (node.results().empty()) return {node.name()};
  return {node.results().begin(), node.results().end()};
}

template <typename Numbers>
absl::StatusOr<Operand> ListOf(const Numbers& numbers) {
  if (std::cmp_greater(numbers.size(), kMaxTableElements)) {
    return Invalid("a list of ", numbers.size(), " is over the limit of ", kMaxTableElements);
  }
  std::vector<std::string> items;
  items.reserve(numbers.size());
  for (const auto& number : numbers) items.push_back(Literal(number).text());
  return Literal::List(std::move(items));
}

// Of a primitive, a node's type says what these two attributes would.
void TakeFromType(const Operator& op, const TensorType& type, OperatorArguments& arguments) {
  const auto primitive = std::ranges::find(AllOps(), op.signature.name, &OpInfo::name);
  if (primitive == AllOps().end()) return;
  const auto add = [&](Attribute attribute, const Literal& value) {
    const std::string_view name = AttributeName(attribute);
    const auto is_it = [&](const auto& given) { return absl::EqualsIgnoreCase(given.first, name); };
    if (primitive->Takes(attribute) && std::ranges::none_of(arguments.named, is_it)) {
      arguments.named.emplace_back(name, value);
    }
  };
  add(Attribute::kDType, type.dtype);
  add(Attribute::kShape, type.shape);
}

}  // namespace

absl::Status NodeReader::Add(const Nodes& nodes) {
  std::vector<Pending> pending;
  for (const NodeMessage& node : nodes) pending.push_back({&node});
  for (Pending& each : pending) OPKILN_RETURN_IF_ERROR(Declare(each));
  for (Pending& each : pending) OPKILN_RETURN_IF_ERROR(AddWithOperands(each));
  makers_.clear();
  return absl::OkStatus();
}

absl::StatusOr<NodeId> NodeReader::Tensor(std::string_view name) const {
  const auto entry = scope_.find(name);
  if (entry == scope_.end() || !std::holds_alternative<NodeId>(entry->second)) {
    return Undefined(name);
  }
  return std::get<NodeId>(entry->second);
}

absl::StatusOr<TensorType> NodeReader::ReadType(const v1::Graph::Type& type) const {
  OPKILN_ASSIGN_OR_RETURN(const DType dtype, ParseDType(type.dtype()));
  if (type.extents().empty()) return TensorType{dtype, {type.shape().begin(), type.shape().end()}};
  if (!type.shape().empty()) return Invalid("a type has either a shape or extents, not both");
  OPKILN_ASSIGN_OR_RETURN(const Literal extents, ReadExtents(type.extents()));
  OPKILN_ASSIGN_OR_RETURN(Shape shape, ParseShape(extents));
  return TensorType{dtype, std::move(shape)};
}

absl::StatusOr<Extent> NodeReader::InScope(const Extent& extent) const {
  const auto value_of = [&](const std::string& name) -> absl::StatusOr<Extent> {
    const auto entry = scope_.find(name);
    const Literal* value = entry == scope_.end() ? nullptr : std::get_if<Literal>(&entry->second);
    if (value == nullptr || value->is_list()) {
      return Invalid(Quoted(name), " is no attribute, and no extent of an input");
    }
    OPKILN_RETURN_IF_ERROR(request_.CountListBytes(value->text().size()));
    return ParseExtent(value->text());
  };
  absl::Status status;
  const Extent bound = Substitute(extent, [&](const std::string& name) {
    const absl::StatusOr<Extent> value = value_of(name);
    status.Update(value.status());
    return value.value_or(1);
  });
  OPKILN_RETURN_IF_ERROR(status);
  return CombineExtents("*", bound, 1);
}

absl::StatusOr<Literal> NodeReader::ReadExtents(
    const google::protobuf::RepeatedPtrField<std::string>& list) const {
  std::vector<std::string> items;
  for (const std::string& item : list) {
    OPKILN_RETURN_IF_ERROR(request_.CountListBytes(item.size()));
    items.push_back(item);
    if (!in_body_) continue;
    const absl::StatusOr<Extent> extent = ParseExtent(item);
    if (!extent.ok() || extent->is_static()) continue;
    OPKILN_ASSIGN_OR_RETURN(const Extent bound, InScope(*extent));
    items.back() = bound.ToString();
  }

  return Literal::List(std::move(items));
}

absl::StatusOr<Operand> NodeReader::ReadValue(const ValueMessage& value) const {
  switch (value.kind_case()) {
    case ValueMessage::kFloatValue:
      return Literal(value.float_value());
    case ValueMessage::kIntValue:
      return Literal(value.int_value());
    case ValueMessage::kBoolValue:
      return Literal(value.bool_value());
    case ValueMessage::kStringValue:
      return Literal(value.string_value());
    case ValueMessage::kInts:
      return ListOf(value.ints().values());
    case ValueMessage::kFloats:
      return ListOf(value.floats().values());
    case ValueMessage::kStrings:
      return ReadExtents(value.strings().values());
    case ValueMessage::kParameter:
      if (const auto entry = scope_.find(value.parameter()); in_body_ && entry != scope_.end()) {
        return entry->second;
      }
      return Invalid(Quoted(value.parameter()), " is no parameter of an operator around this node");
    case ValueMessage::KIND_NOT_SET:
      break;
  }
  return Invalid("a value is empty");
}

absl::Status NodeReader::Declare(Pending& pending) {
  for (const std::string_view name : ResultNames(*pending.node)) {
    if (name.empty()) return Invalid("every input and node needs a name");
    if (scope_.contains(name) || !makers_.try_emplace(name, &pending).second) {
      return Invalid(Quoted(name), " is defined twice");
    }
  }
  return absl::OkStatus();
}

// Depth first, on a stack of its own, since a chain may be as long as the graph.
absl::Status NodeReader::AddWithOperands(Pending& root) {
  std::vector<Pending*> path = {&root};
  while (!root.added) {
    Pending& last = *path.back();
    const NodeMessage& node = *last.node;
    last.visited = true;
    if (last.next_operand == node.operands_size()) {
      OPKILN_RETURN_IF_ERROR(InNode(node, AddNode(node)));
      last.added = true;
      path.pop_back();
      continue;
    }
    const std::string& operand = node.operands(last.next_operand++);
    if (operand.empty() || scope_.contains(operand)) continue;
    const auto maker = makers_.find(operand);
    if (maker == makers_.end()) return InNode(node, Undefined(operand));
    if (maker->second->visited) {
      return InNode(node,
                    Invalid("is in a cycle: it needs ", Quoted(operand), ", which depends on it"));
    }
    path.push_back(maker->second);
  }
  return absl::OkStatus();
}

absl::Status NodeReader::AddNode(const NodeMessage& node) {
  std::optional<TensorType> type;
  if (node.has_type()) {
    OPKILN_ASSIGN_OR_RETURN(type, ReadType(node.type()));
  }
  OPKILN_ASSIGN_OR_RETURN(
      const std::vector<NodeId> results,
      absl::EqualsIgnoreCase(node.op(), "constant") ? AddConstant(node, type) : Apply(node, type));
  const std::vector<std::string_view> names = ResultNames(node);
  if (names.size() != results.size()) {
    return Invalid(node.op(), " has ", results.size(), " results, so 'results' must name as many");
  }
  for (size_t i = 0; i < results.size(); ++i) {
    if (type && *type != request_.type(results[i])) {
      return Invalid("declared as ", FormatType(*type), ", but the result is ",
                     FormatType(request_.type(results[i])));
    }
    if (!in_body_) request_.SuggestName(results[i], std::string(names[i]));
    scope_[names[i]] = results[i];
  }
  return absl::OkStatus();
}

absl::StatusOr<std::vector<NodeId>> NodeReader::AddConstant(const NodeMessage& node,
                                                            const std::optional<TensorType>& type) {
  if (!type) return Invalid("a constant needs a type");
  OPKILN_ASSIGN_OR_RETURN(const OperatorArguments arguments, ReadArguments(node));
  if (!arguments.operands.empty() || !arguments.named.empty()) {
    return Invalid("a constant has no operands or attributes");
  }
  Operand value;
  if (node.has_float_value()) value = Literal(node.float_value());
  if (node.has_int_value()) value = Literal(node.int_value());
  if (node.has_uint_value()) value = Literal(node.uint_value());
  if (node.has_bool_value()) value = Literal(node.bool_value());
  if (node.has_elements()) {
    OPKILN_ASSIGN_OR_RETURN(value, ReadValue(node.elements()));
  }
  const Literal* literal = std::get_if<Literal>(&value);
  if (literal == nullptr) return Invalid("a constant needs a value");
  OPKILN_ASSIGN_OR_RETURN(const NodeId id, request_.Constant(*literal, *type));
  return std::vector{id};
}

absl::StatusOr<std::vector<NodeId>> NodeReader::Apply(const NodeMessage& node,
                                                      const std::optional<TensorType>& type) {
  OPKILN_ASSIGN_OR_RETURN(const Operator* op, request_.Find(node.op()));
  if (node.value_case() != NodeMessage::VALUE_NOT_SET)
    return Invalid("only a constant has a value");
  OPKILN_ASSIGN_OR_RETURN(OperatorArguments arguments, ReadArguments(node));
  if (type) TakeFromType(*op, *type, arguments);
  return request_.Apply(*op, arguments);
}

absl::StatusOr<OperatorArguments> NodeReader::ReadArguments(const NodeMessage& node) const {
  OperatorArguments arguments;
  const auto count = [&](const Operand& operand) {
    const auto* group = std::get_if<std::vector<NodeId>>(&operand);
    return request_.CountListBytes(group == nullptr ? 0 : group->size() * sizeof(NodeId));
  };
  for (const std::string& name : node.operands()) {
    arguments.operands.push_back(name.empty() ? Operand() : scope_.at(name));
    OPKILN_RETURN_IF_ERROR(count(arguments.operands.back()));
  }
  for (const auto& [name, message] : node.attributes()) {
    OPKILN_ASSIGN_OR_RETURN(Operand value, ReadValue(message));
    OPKILN_RETURN_IF_ERROR(count(value));
    arguments.named.emplace_back(name, std::move(value));
  }
  // A map has no order, and the same request should get the same error.
  std::ranges::sort(arguments.named, {}, [](const auto& entry) -> auto& { return entry.first; });
  if (node.has_axes()) {
    OPKILN_ASSIGN_OR_RETURN(Operand axes, ListOf(node.axes().values()));
    arguments.named.emplace_back("axes", std::move(axes));
  }
  if (node.has_keep_dims()) arguments.named.emplace_back("keep_dims", Literal(node.keep_dims()));
  if (node.has_epsilon()) arguments.named.emplace_back("epsilon", Literal(node.epsilon()));
  return arguments;
}

}  // namespace opkiln
