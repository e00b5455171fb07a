#include "compiler/ops/custom.h"

#include <algorithm>
#include <array>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "base/status_macros.h"
#include "compiler/graph/extent_parser.h"
#include "compiler/ops/call.h"

namespace opkiln {
namespace {

constexpr size_t kMaxRows = 256;

// Fusion looks at the body, so only the first of these changes anything.
constexpr auto kFusionClasses = std::to_array<std::string_view>(
    {"OPAQUE", "ELEMWISE", "BROADCAST", "COMMREDUCE", "SEGMENT", "CONVOLUTION", "DYNAMIC"});

using Rows = std::vector<const FormRow*>;

std::string FormatForms(const std::vector<TensorForm>& forms) {
  return absl::StrJoin(forms, ", ", [](std::string* out, const TensorForm& form) {
    absl::StrAppend(out, DTypeName(form.dtype));
    if (form.layout) absl::StrAppend(out, " as ", LayoutName(*form.layout));
  });
}

std::string FormatRows(const Rows& rows) {
  return absl::StrJoin(rows, "; ", [](std::string* out, const FormRow* row) {
    absl::StrAppend(out, FormatForms(row->inputs), " -> ", FormatForms(row->outputs));
  });
}

bool Fits(const TensorForm& form, ops::Value x, const LayoutChoices& layouts) {
  const auto choices = layouts.find(x.id());
  return form.dtype == x.dtype() && (!form.layout || choices == layouts.end() ||
                                     std::ranges::count(choices->second, *form.layout) != 0);
}

absl::StatusOr<Rows> RowsForOperands(const CustomOperator& op, const ops::Call& call,
                                     const LayoutChoices& layouts) {
  Rows all;
  for (const FormRow& row : op.rows) all.push_back(&row);
  Rows rows = all;
  std::vector<TensorForm> given;
  size_t position = 0;
  for (const Parameter& parameter : op.signature.parameters) {
    if (!parameter.is_operand()) continue;
    for (const NodeId node : call.binding(parameter.name).nodes) {
      const ops::Value x(call.builder(), node);
      std::erase_if(rows,
                    [&](const FormRow* row) { return !Fits(row->inputs[position], x, layouts); });
      given.push_back({x.dtype()});
      if (layouts.contains(node)) given.back().layout = layouts.at(node).front();
    }
    ++position;
  }
  if (!rows.empty() || all.empty()) return rows;
  return Invalid("takes no operands of ", FormatForms(given), "; its rows are ", FormatRows(all));
}

absl::Status NoteResults(const Rows& candidates, const std::vector<ops::Value>& results,
                         LayoutChoices& layouts) {
  if (candidates.empty()) return absl::OkStatus();
  Rows rows = candidates;
  std::vector<TensorForm> given;
  for (size_t i = 0; i < results.size(); ++i) {
    given.push_back({results[i].dtype()});
    std::erase_if(rows,
                  [&](const FormRow* row) { return row->outputs[i].dtype != given[i].dtype; });
  }
  if (rows.empty()) {
    return Invalid("the body gives ", FormatForms(given),
                   ", but must give what a row says: ", FormatRows(candidates));
  }
  for (size_t i = 0; i < results.size(); ++i) {
    std::vector<Layout> choices;
    for (const FormRow* row : rows) {
      if (const std::optional<Layout> layout = row->outputs[i].layout) choices.push_back(*layout);
    }
    if (choices.size() == rows.size()) layouts[results[i].id()] = std::move(choices);
  }
  return absl::OkStatus();
}

absl::Status BindPattern(const Parameter& parameter, const Shape& shape, Scope& scope) {
  if (!parameter.pattern) return absl::OkStatus();
  Shape wanted = *parameter.pattern;
  for (size_t axis = 0; axis < std::min(shape.size(), wanted.size()); ++axis) {
    const std::string* name = wanted[axis].AsDimension();
    if (name == nullptr) continue;
    const Operand& bound = scope.try_emplace(*name, Literal(shape[axis])).first->second;
    OPKILN_ASSIGN_OR_RETURN(wanted[axis], ParseExtent(std::get<Literal>(bound).text()));
  }
  if (wanted == shape) return absl::OkStatus();
  return Invalid(parameter.name, " must have shape ", FormatShape(*parameter.pattern),
                 wanted == *parameter.pattern ? "" : ", here " + FormatShape(wanted), ", not ",
                 FormatShape(shape));
}

// What an OPAQUE operator reads or gives is in memory, so a half value is rounded.
NodeId Stored(GraphBuilder& builder, NodeId id) {
  const Op op = builder.node(id).op;
  if (op == Op::kInput || op == Op::kConstant || op == Op::kTable || op == Op::kBarrier) return id;
  const DType dtype = builder.type(id).dtype;
  return builder.Apply(Op::kBarrier, {IsHalf(dtype) ? builder.Cast(id, dtype) : id});
}

absl::StatusOr<Scope> ScopeOf(const CustomOperator& op, const ops::Call& call) {
  GraphBuilder& builder = call.builder();
  Scope scope;
  for (const Parameter& parameter : op.signature.parameters) {
    const ops::Binding& binding = call.binding(parameter.name);
    std::vector<NodeId> nodes = binding.nodes;
    for (NodeId& node : nodes) {
      OPKILN_RETURN_IF_ERROR(BindPattern(parameter, builder.type(node).shape, scope));
      if (op.opaque) node = Stored(builder, node);
    }
    Operand& value = scope[parameter.name];
    if (nodes.size() > 1) value = nodes;
    if (nodes.size() == 1) value = nodes[0];
    if (nodes.empty() && binding.literal) value = *binding.literal;
  }
  return scope;
}

// Each level of nested operators adds its place to a message, and the cause comes last.
absl::Status Shortened(const absl::Status& status) {
  constexpr size_t kKept = 600;
  const std::string_view message = status.message();
  if (message.size() <= kKept) return status;
  return Invalid("...", message.substr(message.size() - kKept));
}

absl::Status CheckPatterns(const Signature& signature) {
  for (const Parameter& parameter : signature.parameters) {
    for (const Extent& extent : parameter.pattern.value_or(Shape())) {
      const std::string* name = extent.AsDimension();
      if (name == nullptr ? extent.is_static() : !signature.Find(*name).ok()) continue;
      return Invalid("the extent ", extent, " of ", parameter.name,
                     " must be a number, or a name that no parameter has");
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<bool> IsOpaque(std::string_view fusion) {
  for (const std::string_view known : kFusionClasses) {
    if (absl::EqualsIgnoreCase(fusion, known)) return known == kFusionClasses[0];
  }
  return Invalid("unknown fusion class ", Quoted(fusion), "; the classes are ",
                 absl::StrJoin(kFusionClasses, ", "));
}

absl::Status CheckDefinition(const CustomOperator& op) {
  const Signature& signature = op.signature;
  OPKILN_RETURN_IF_ERROR(CheckSignature(signature));
  OPKILN_RETURN_IF_ERROR(CheckPatterns(signature));
  if (signature.variadic_results) return Invalid("each result needs a name of its own");
  if (op.rows.size() > kMaxRows) return Invalid("the rows are over the limit of ", kMaxRows);
  const size_t operands = std::ranges::count_if(signature.parameters, &Parameter::is_operand);
  for (const FormRow& row : op.rows) {
    if (row.inputs.size() == operands && row.outputs.size() == signature.results.size()) continue;
    return Invalid("a row needs dtypes for ", operands, " inputs and ", signature.results.size(),
                   " outputs, not for ", row.inputs.size(), " and ", row.outputs.size());
  }
  return absl::OkStatus();
}

absl::StatusOr<std::vector<NodeId>> ExpandCustom(const CustomOperator& op, const ops::Call& call,
                                                 LayoutChoices& layouts) {
  GraphBuilder& builder = call.builder();
  OPKILN_ASSIGN_OR_RETURN(const Rows rows, RowsForOperands(op, call, layouts));
  OPKILN_ASSIGN_OR_RETURN(Scope scope, ScopeOf(op, call));
  absl::StatusOr<std::vector<NodeId>> nodes = op.body(std::move(scope));
  if (!nodes.ok()) return Shortened(nodes.status());
  std::vector<ops::Value> results;
  for (size_t i = 0; i < nodes->size(); ++i) {
    NodeId& node = (*nodes)[i];
    if (op.opaque) node = Stored(builder, node);
    // A result may be an operand or another result, and needs a node of its own to have a layout.
    if (std::ranges::any_of(
            rows, [&](const FormRow* row) { return row->outputs[i].layout.has_value(); })) {
      node = builder.Reshape(node, builder.type(node).shape);
    }
    results.emplace_back(builder, node);
  }
  OPKILN_RETURN_IF_ERROR(builder.status());
  OPKILN_RETURN_IF_ERROR(NoteResults(rows, results, layouts));
  return nodes;
}

}  // namespace opkiln
