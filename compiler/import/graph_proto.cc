#include "compiler/import/graph_proto.h"

#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "base/status_macros.h"
#include "compiler/graph/builder.h"
#include "compiler/graph/limits.h"
#include "compiler/graph/number.h"
#include "compiler/graph/op_table.h"
#include "compiler/graph/spelling.h"
#include "compiler/graph/text.h"
#include "compiler/import/node_reader.h"

namespace opkiln {
namespace {

using NodeMessage = v1::Graph::Node;
using Definition = v1::Graph::Operator;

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

absl::StatusOr<Layout> ReadLayout(std::string_view name) {
  return name.empty() ? Layout::kND : ParseLayout(name);
}

absl::StatusOr<Shape> ReadShape(const google::protobuf::RepeatedPtrField<std::string>& extents) {
  return ParseShape(Literal::List({extents.begin(), extents.end()}));
}

absl::StatusOr<Parameter> ReadParameter(const Definition::Parameter& message, bool is_operand,
                                        const NodeReader& values) {
  Parameter parameter = {.name = message.name(),
                         .optional = message.optional(),
                         .variadic = message.variadic(),
                         .allowed = {message.allowed().begin(), message.allowed().end()}};
  if (!message.type().empty()) {
    OPKILN_ASSIGN_OR_RETURN(parameter.kind, ParseKind(message.type()));
  }
  if (parameter.is_operand() != is_operand) {
    return Invalid(Quoted(message.name()), " needs the type of an ",
                   is_operand ? "input" : "attribute", ", not ", Quoted(message.type()));
  }
  if (message.has_default_value()) {
    OPKILN_ASSIGN_OR_RETURN(const Operand value, values.ReadValue(message.default_value()));
    parameter.fallback = std::get<Literal>(value);
  }
  if (message.has_shape()) {
    OPKILN_ASSIGN_OR_RETURN(parameter.pattern, ReadShape(message.shape().values()));
  }
  return parameter;
}

absl::StatusOr<std::vector<TensorForm>> ReadForms(
    const google::protobuf::RepeatedPtrField<Definition::Form>& messages) {
  std::vector<TensorForm> forms;
  for (const Definition::Form& message : messages) {
    TensorForm& form = forms.emplace_back();
    OPKILN_ASSIGN_OR_RETURN(form.dtype, ParseDType(message.dtype()));
    if (message.layout().empty()) continue;
    OPKILN_ASSIGN_OR_RETURN(form.layout, ParseLayout(message.layout()));
  }
  return forms;
}

absl::StatusOr<CustomOperator> ReadOperator(const Definition& message, RequestBuilder& request) {
  CustomOperator op = {
      .signature = {.name = message.name(),
                    .results = {message.outputs().begin(), message.outputs().end()}},
      .backward = message.backward(),
      .body_bytes = message.ByteSizeLong()};
  const NodeReader values(request, {}, /*in_body=*/false);
  for (const auto* list : {&message.inputs(), &message.attributes()}) {
    for (const Definition::Parameter& parameter : *list) {
      OPKILN_ASSIGN_OR_RETURN(op.signature.parameters.emplace_back(),
                              ReadParameter(parameter, list == &message.inputs(), values));
    }
  }
  for (const Definition::Row& listed : message.rows()) {
    FormRow& row = op.rows.emplace_back();
    OPKILN_ASSIGN_OR_RETURN(row.inputs, ReadForms(listed.inputs()));
    OPKILN_ASSIGN_OR_RETURN(row.outputs, ReadForms(listed.outputs()));
  }
  if (!message.fusion().empty()) {
    OPKILN_ASSIGN_OR_RETURN(op.opaque, IsOpaque(message.fusion()));
  }
  op.body = [&message, &request](Scope parameters) -> absl::StatusOr<std::vector<NodeId>> {
    NodeReader body(request, std::move(parameters), /*in_body=*/true);
    OPKILN_RETURN_IF_ERROR(body.Add(message.body()));
    std::vector<NodeId> results;
    for (const std::string& name : message.outputs()) {
      OPKILN_ASSIGN_OR_RETURN(results.emplace_back(), body.Tensor(name));
    }
    return results;
  };
  return op;
}

absl::Status AddInput(const v1::Graph::Input& input, RequestBuilder& request, Scope& scope) {
  if (input.name().empty()) return Invalid("every input and node needs a name");
  OPKILN_ASSIGN_OR_RETURN(const TensorType type,
                          NodeReader(request, {}, /*in_body=*/false).ReadType(input.type()));
  OPKILN_ASSIGN_OR_RETURN(const Layout layout, ReadLayout(input.layout()));
  OPKILN_ASSIGN_OR_RETURN(Shape strides, ReadShape(input.strides()));
  OPKILN_ASSIGN_OR_RETURN(const NodeId id,
                          request.Input(input.name(), type, layout, std::move(strides)));
  if (scope.try_emplace(input.name(), id).second) return absl::OkStatus();
  return Invalid(Quoted(input.name()), " is defined twice");
}

absl::Status AddOutput(const v1::Graph::Output& output, const NodeReader& nodes,
                       RequestBuilder& request) {
  OPKILN_ASSIGN_OR_RETURN(const NodeId value,
                          nodes.Tensor(output.value().empty() ? output.name() : output.value()));
  OPKILN_ASSIGN_OR_RETURN(const Layout layout, ReadLayout(output.layout()));
  return request.Output(output.name(), value, layout);
}

absl::Status AddAssignments(const v1::Graph& message, const NodeReader& nodes,
                            RequestBuilder& request) {
  absl::flat_hash_set<std::string_view> assigned;
  for (const v1::Graph::Assignment& assignment : message.assignments()) {
    if (!assigned.insert(assignment.input()).second) {
      return Invalid(Quoted(assignment.input()), " is assigned twice");
    }
    OPKILN_ASSIGN_OR_RETURN(const NodeId value, nodes.Tensor(assignment.value()));
    OPKILN_RETURN_IF_ERROR(request.Assign(assignment.input(), value));
  }
  return absl::OkStatus();
}

absl::Status In(std::string_view kind, std::string_view name, const absl::Status& status) {
  return status.ok() ? status : Within(absl::StrCat(kind, " ", Quoted(name)), status);
}

absl::StatusOr<Graph> Read(const v1::Graph& message, ExpansionLimits limits) {
  RequestBuilder request(RequestBuilder::Source::kRequest, limits);
  for (const Definition& definition : message.operators()) {
    absl::StatusOr<CustomOperator> op = ReadOperator(definition, request);
    OPKILN_RETURN_IF_ERROR(In("operator", definition.name(), op.status()));
    OPKILN_RETURN_IF_ERROR(request.Define(*std::move(op)));
  }
  Scope inputs;
  for (const v1::Graph::Input& input : message.inputs()) {
    OPKILN_RETURN_IF_ERROR(In("input", input.name(), AddInput(input, request, inputs)));
  }
  NodeReader nodes(request, std::move(inputs), /*in_body=*/false);
  OPKILN_RETURN_IF_ERROR(nodes.Add(message.nodes()));
  for (const v1::Graph::Output& output : message.outputs()) {
    OPKILN_RETURN_IF_ERROR(In("output", output.name(), AddOutput(output, nodes, request)));
  }
  OPKILN_RETURN_IF_ERROR(Within("assignment", AddAssignments(message, nodes, request)));
  return std::move(request).Build();
}

void WriteType(const TensorType& type, v1::Graph::Type& message) {
  message.set_dtype(DTypeName(type.dtype));
  for (const Extent& extent : type.shape) {
    if (IsStatic(type.shape)) {
      message.add_shape(extent.value());
    } else {
      message.add_extents(extent.ToString());
    }
  }
}

void WriteTable(const Node& node, NodeMessage& message) {
  message.set_op(InfoOf(Op::kConstant).name);
  v1::Graph::Strings& elements = *message.mutable_elements()->mutable_strings();
  for (const uint64_t bits : node.attributes.elements) {
    elements.add_values(FormatScalar(ScalarFromBits(node.type.dtype, bits), node.type.dtype));
  }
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
  if (node.op == Op::kTable) WriteTable(node, message);
  const Arguments arguments = ArgumentsOf(node);
  if (const auto& axes = arguments.axes) {
    message.mutable_axes()->mutable_values()->Add(axes->begin(), axes->end());
  }
  if (arguments.keep_dims) message.set_keep_dims(*arguments.keep_dims);
  auto& attributes = *message.mutable_attributes();
  if (arguments.axis) attributes["axis"].set_int_value(*arguments.axis);
  if (arguments.start) attributes["start"].set_string_value(arguments.start->ToString());
  if (arguments.step) attributes["step"].set_int_value(*arguments.step);
  if (arguments.length) attributes["length"].set_string_value(arguments.length->ToString());
}

}  // namespace

absl::StatusOr<Graph> FromProto(const v1::Graph& message, ExpansionLimits limits) {
  if (const size_t nodes = message.inputs_size() + message.nodes_size(); nodes > kMaxNodes) {
    return Invalid(nodes, " nodes are over the limit of ", kMaxNodes);
  }
  if (const size_t outputs = message.outputs_size(); outputs > kMaxOutputs) {
    return Invalid(outputs, " outputs are over the limit of ", kMaxOutputs);
  }
  OPKILN_RETURN_IF_ERROR(RefuseUnknownFields(message));
  return Read(message, limits);
}

v1::Graph ToProto(const Graph& graph) {
  const std::vector<std::string> names = NameNodes(graph);
  v1::Graph message;
  for (const NodeId id : graph.inputs) {
    v1::Graph::Input& input = *message.add_inputs();
    input.set_name(names[id]);
    WriteType(graph.nodes[id].type, *input.mutable_type());
    for (const Extent& stride : graph.nodes[id].attributes.strides) {
      input.add_strides(stride.ToString());
    }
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
