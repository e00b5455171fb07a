#include "compiler/import/graph_proto.h"

#include <algorithm>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "base/status_macros.h"
#include "compiler/graph/builder.h"
#include "compiler/graph/limits.h"
#include "compiler/graph/op_table.h"
#include "compiler/graph/spelling.h"
#include "compiler/graph/text.h"

namespace opkiln {
namespace {

using NodeMessage = v1::Graph::Node;

absl::Status RefuseUnknownFields(const google::protobuf::Message& message) {
  const google::protobuf::Reflection& reflection = *message.GetReflection();
  if (const auto& unknown = reflection.GetUnknownFields(message); !unknown.empty()) {
    return Invalid(message.GetTypeName(), " has the unknown field ", unknown.field(0).number(),
                   "; the server may be older than the client");
  }
  std::vector<const google::protobuf::FieldDescriptor*> fields;
  reflection.ListFields(message, &fields);
  for (const google::protobuf::FieldDescriptor* field : fields) {
    if (field->message_type() == nullptr) continue;
    if (!field->is_repeated()) {
      OPKILN_RETURN_IF_ERROR(RefuseUnknownFields(reflection.GetMessage(message, field)));
      continue;
    }
    for (int i = 0; i < reflection.FieldSize(message, field); ++i) {
      OPKILN_RETURN_IF_ERROR(RefuseUnknownFields(reflection.GetRepeatedMessage(message, field, i)));
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<TensorType> ReadType(const v1::Graph::Type& type) {
  OPKILN_ASSIGN_OR_RETURN(const DType dtype, ParseDType(type.dtype()));
  return TensorType{dtype, {type.shape().begin(), type.shape().end()}};
}

absl::StatusOr<Scalar> ReadValue(const NodeMessage& node, DType dtype) {
  switch (node.value_case()) {
    case NodeMessage::kFloatValue:
      return ParseScalar(FormatScalar(node.float_value(), DType::kF64), dtype);
    case NodeMessage::kIntValue:
      return ParseScalar(absl::StrCat(node.int_value()), dtype);
    case NodeMessage::kUintValue:
      return ParseScalar(absl::StrCat(node.uint_value()), dtype);
    case NodeMessage::kBoolValue:
      return ParseScalar(node.bool_value() ? "true" : "false", dtype);
    case NodeMessage::VALUE_NOT_SET:
      break;
  }
  return Invalid("a constant needs a value");
}

Arguments ReadArguments(const NodeMessage& node, const OpInfo& info,
                        const std::optional<TensorType>& type) {
  Arguments arguments;
  if (node.has_axes())
    arguments.axes.emplace(node.axes().values().begin(), node.axes().values().end());
  if (node.has_keep_dims()) arguments.keep_dims = node.keep_dims();
  if (node.has_epsilon()) arguments.epsilon = node.epsilon();
  if (type && info.Takes(Attribute::kDType)) arguments.dtype = type->dtype;
  if (type && info.Takes(Attribute::kShape)) arguments.shape = type->shape;
  return arguments;
}

class Reader {
 public:
  explicit Reader(const v1::Graph& message) : message_(message) {}

  absl::StatusOr<Graph> Run() && {
    OPKILN_RETURN_IF_ERROR(DeclareNames());
    for (const NodeMessage& node : message_.nodes()) {
      OPKILN_RETURN_IF_ERROR(AddWithOperands(entries_.at(node.name())));
    }
    for (const v1::Graph::Output& output : message_.outputs()) {
      const auto value = Find(output.value().empty() ? output.name() : output.value());
      if (!value.ok())
        return Within(absl::StrCat("output ", Quoted(output.name())), value.status());
      builder_.AddOutput(output.name(), *(*value)->id);
    }
    for (const v1::Graph::Assignment& assignment : message_.assignments()) {
      OPKILN_RETURN_IF_ERROR(Within("assignment", Assign(assignment)));
    }
    return std::move(builder_).Build();
  }

 private:
  struct Entry {
    const NodeMessage* node = nullptr;
    std::optional<NodeId> id;
    int next_operand = 0;
    bool visited = false;
  };

  static absl::Status InNode(const NodeMessage& node, const absl::Status& status) {
    return status.ok() ? status : Within(absl::StrCat("node ", Quoted(node.name())), status);
  }

  absl::Status Declare(const std::string& name, Entry entry) {
    if (name.empty()) return Invalid("every input and node needs a name");
    if (entries_.try_emplace(name, entry).second) return absl::OkStatus();
    return Invalid(Quoted(name), " is defined twice");
  }

  absl::Status DeclareNames() {
    for (const v1::Graph::Input& input : message_.inputs()) {
      const absl::StatusOr<TensorType> type = ReadType(input.type());
      if (!type.ok()) return Within(absl::StrCat("input ", Quoted(input.name())), type.status());
      OPKILN_RETURN_IF_ERROR(Declare(input.name(), {.id = builder_.Input(input.name(), *type)}));
    }
    for (const NodeMessage& node : message_.nodes()) {
      OPKILN_RETURN_IF_ERROR(Declare(node.name(), {.node = &node}));
    }
    return builder_.status();
  }

  absl::StatusOr<Entry*> Find(std::string_view name) {
    const auto entry = entries_.find(name);
    if (entry == entries_.end()) return Invalid("no input or node is named ", Quoted(name));
    return &entry->second;
  }

  // Depth first, on a stack of its own, since a chain may be as long as the graph.
  absl::Status AddWithOperands(Entry& root) {
    std::vector<Entry*> path = {&root};
    while (!root.id) {
      Entry& entry = *path.back();
      entry.visited = true;
      if (entry.next_operand == entry.node->operands_size()) {
        const absl::StatusOr<NodeId> id = Add(*entry.node);
        OPKILN_RETURN_IF_ERROR(InNode(*entry.node, id.status()));
        entry.id = *id;
        path.pop_back();
        continue;
      }
      const absl::StatusOr<Entry*> operand = Find(entry.node->operands(entry.next_operand++));
      OPKILN_RETURN_IF_ERROR(InNode(*entry.node, operand.status()));
      if ((*operand)->id) continue;
      if ((*operand)->visited) {
        return InNode(*entry.node,
                      Invalid("is in a cycle: it needs ", Quoted((*operand)->node->name()),
                              ", which depends on it"));
      }
      path.push_back(*operand);
    }
    return absl::OkStatus();
  }

  absl::StatusOr<NodeId> AddConstant(const NodeMessage& node,
                                     const std::optional<TensorType>& type) {
    if (!type) return Invalid("a constant needs a type");
    if (node.operands_size() != 0 || node.has_axes() || node.has_keep_dims() ||
        node.has_epsilon()) {
      return Invalid("a constant has no operands or attributes");
    }
    OPKILN_ASSIGN_OR_RETURN(const Scalar value, ReadValue(node, type->dtype));
    return builder_.Constant(*type, value);
  }

  absl::StatusOr<NodeId> Apply(const NodeMessage& node, Op op,
                               const std::optional<TensorType>& type) {
    if (node.value_case() != NodeMessage::VALUE_NOT_SET)
      return Invalid("only a constant has a value");
    const OpInfo& info = InfoOf(op);
    if (!type && (info.Takes(Attribute::kDType) || info.Takes(Attribute::kShape))) {
      return Invalid(info.name, " needs a type");
    }
    std::vector<NodeId> operands;
    for (const std::string& operand : node.operands()) operands.push_back(*entries_.at(operand).id);
    return builder_.Apply(op, std::move(operands), ReadArguments(node, info, type));
  }

  absl::StatusOr<NodeId> Add(const NodeMessage& node) {
    OPKILN_ASSIGN_OR_RETURN(const Op op, ParseOp(node.op()));
    std::optional<TensorType> type;
    if (node.has_type()) {
      OPKILN_ASSIGN_OR_RETURN(type, ReadType(node.type()));
    }
    OPKILN_ASSIGN_OR_RETURN(const NodeId id,
                            op == Op::kConstant ? AddConstant(node, type) : Apply(node, op, type));
    OPKILN_RETURN_IF_ERROR(builder_.status());
    if (type && *type != builder_.type(id)) {
      return Invalid("declared as ", FormatType(*type), ", but the result is ",
                     FormatType(builder_.type(id)));
    }
    builder_.SuggestName(id, node.name());
    return id;
  }

  absl::Status Assign(const v1::Graph::Assignment& assignment) {
    OPKILN_ASSIGN_OR_RETURN(const Entry* input, Find(assignment.input()));
    OPKILN_ASSIGN_OR_RETURN(const Entry* value, Find(assignment.value()));
    if (!assigned_.insert(*input->id).second) {
      return Invalid(Quoted(assignment.input()), " is assigned twice");
    }
    builder_.Assign(*input->id, *value->id);
    return builder_.status();
  }

  const v1::Graph& message_;
  GraphBuilder builder_;
  absl::flat_hash_map<std::string_view, Entry> entries_;  // Fixed once the names are declared.
  absl::flat_hash_set<NodeId> assigned_;
};

void WriteType(const TensorType& type, v1::Graph::Type& message) {
  message.set_dtype(DTypeName(type.dtype));
  for (const Extent& extent : type.shape) message.add_shape(extent.value());
}

void WriteValue(const Scalar& value, DType dtype, NodeMessage& message) {
  if (IsFloat(dtype)) return message.set_float_value(std::get<double>(value));
  const int64_t integer = std::get<int64_t>(value);
  if (IsSigned(dtype)) return message.set_int_value(integer);
  if (IsUnsigned(dtype)) return message.set_uint_value(integer);
  message.set_bool_value(integer != 0);
}

void WriteNode(const Node& node, const std::vector<std::string>& names, NodeMessage& message) {
  message.set_op(InfoOf(node.op).name);
  for (const NodeId operand : node.operands) message.add_operands(names[operand]);
  WriteType(node.type, *message.mutable_type());
  if (node.op == Op::kConstant) WriteValue(node.attributes.value, node.type.dtype, message);
  const Arguments arguments = ArgumentsOf(node);
  if (const auto& axes = arguments.axes) {
    message.mutable_axes()->mutable_values()->Add(axes->begin(), axes->end());
  }
  if (arguments.keep_dims) message.set_keep_dims(*arguments.keep_dims);
  if (arguments.epsilon) message.set_epsilon(*arguments.epsilon);
}

}  // namespace

absl::StatusOr<Graph> FromProto(const v1::Graph& message) {
  if (const size_t nodes = message.inputs_size() + message.nodes_size(); nodes > kMaxNodes) {
    return Invalid(nodes, " nodes are over the limit of ", kMaxNodes);
  }
  if (const size_t outputs = message.outputs_size(); outputs > kMaxOutputs) {
    return Invalid(outputs, " outputs are over the limit of ", kMaxOutputs);
  }
  OPKILN_RETURN_IF_ERROR(RefuseUnknownFields(message));
  return Reader(message).Run();
}

v1::Graph ToProto(const Graph& graph) {
  const std::vector<std::string> names = NameNodes(graph);
  v1::Graph message;
  for (const NodeId id : graph.inputs) {
    v1::Graph::Input& input = *message.add_inputs();
    input.set_name(names[id]);
    WriteType(graph.nodes[id].type, *input.mutable_type());
  }
  for (size_t id = 0; id < graph.nodes.size(); ++id) {
    if (graph.nodes[id].op == Op::kInput) continue;
    NodeMessage& node = *message.add_nodes();
    node.set_name(names[id]);
    WriteNode(graph.nodes[id], names, node);
  }
  for (const auto& [name, value] : graph.outputs) {
    v1::Graph::Output& output = *message.add_outputs();
    output.set_name(name);
    if (names[value] != name) output.set_value(names[value]);
  }
  for (const auto& [input, value] : graph.assignments) {
    v1::Graph::Assignment& assignment = *message.add_assignments();
    assignment.set_input(names[input]);
    assignment.set_value(names[value]);
  }
  return message;
}

}  // namespace opkiln
