#include "compiler/import/mindspore/graph_kernel.h"

#include <algorithm>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/match.h"
#include "base/status_macros.h"
#include "compiler/graph/builder.h"
#include "compiler/graph/limits.h"
#include "compiler/graph/number.h"
#include "compiler/graph/prune.h"
#include "compiler/graph/spelling.h"
#include "compiler/import/mindspore/ops.h"

namespace opkiln::graph_kernel {
namespace {

using ops::Value;

// One to learn and one to build. More are needed only where an op fails for want of what later ones
// would show.
constexpr int kMaxReadings = 4;

std::string DescribeOp(const OpDesc& op, size_t position) {
  if (op.results.empty()) return absl::StrCat("op ", position, " (", Quoted(op.name), ")");
  return absl::StrCat("node ", Quoted(op.results[0].name), " (", Quoted(op.name), ")");
}

absl::Status CheckOperandCount(const OpDesc& op, size_t count, size_t parameters) {
  if (op.operands.size() == count || op.operands.size() == count + parameters) {
    return absl::OkStatus();
  }
  return Invalid("takes ", count, parameters == 0 ? "" : absl::StrCat(" or ", count + parameters),
                 count + parameters == 1 ? " operand" : " operands", ", not ", op.operands.size());
}

// Inside, a scalar has shape [1]; only arguments keep the [] that a request may declare.
class Translator {
 public:
  explicit Translator(Dimensions& dimensions) : dimensions_(dimensions) {}

  absl::StatusOr<Graph> Run(const Request& request) && {
    for (const TensorDesc& input : dimensions_.inputs()) {
      OPKILN_RETURN_IF_ERROR(Within("input_desc", AddInput(input)));
    }
    for (size_t i = 0; i < request.ops.size(); ++i) {
      if (const absl::Status status = AddOp(request.ops[i]); !status.ok()) {
        return Within(DescribeOp(request.ops[i], i), status);
      }
    }
    for (const TensorDesc& output : request.outputs) {
      OPKILN_RETURN_IF_ERROR(Within("output_desc", AddOutput(output)));
    }
    return std::move(builder_).Build();
  }

 private:
  absl::Status BuilderStatus() const {
    if (builder_.graph().nodes.size() <= kMaxExpandedNodes) return builder_.status();
    return Invalid("the graph expands past the limit of ", kMaxExpandedNodes, " primitives");
  }

  bool Agree(const TensorType& declared, Value value) {
    return declared.dtype == value.dtype() && dimensions_.Agree(declared.shape, value.shape());
  }

  std::string FormatTypeOf(Value value) const { return FormatType(builder_.type(value.id())); }

  absl::Status AddInput(const TensorDesc& tensor) {
    if (inputs_.contains(tensor.name)) return Read(tensor).status();
    const NodeId input = builder_.Input(
        tensor.name, {tensor.type.dtype, tensor.has_rank_zero ? Shape() : tensor.type.shape});
    inputs_[tensor.name] = input;
    values_[tensor.name] = Reshape(Value(builder_, input), tensor.type.shape).id();
    return BuilderStatus();
  }

  absl::Status AddOutput(const TensorDesc& tensor) {
    if (not_outputs_.contains(tensor.name)) return absl::OkStatus();
    OPKILN_ASSIGN_OR_RETURN(const Value value, Read(tensor));
    if (const auto input = inputs_.find(tensor.name); input != inputs_.end()) {
      builder_.AddOutput(tensor.name, input->second);
    } else {
      builder_.AddOutput(tensor.name, (tensor.has_rank_zero ? Reshape(value, {}) : value).id());
    }
    not_outputs_.insert(tensor.name);
    return BuilderStatus();
  }

  NodeId ReadLiteral(const TensorDesc& tensor) {
    Node node = {.op = Op::kConstant, .type = tensor.type};
    Scalar& value = node.attributes.value;
    value = tensor.values.empty() ? ScalarOf(tensor.type.dtype, 0) : tensor.values[0];
    const auto differs = [&](const Scalar& v) { return ScalarBits(v) != ScalarBits(value); };
    if (std::ranges::any_of(tensor.values, differs) ||
        (tensor.values.empty() && ElementCount(tensor.type.shape) != 0)) {
      return builder_.Table(tensor.type, tensor.values);
    }
    const auto [entry, is_new] = literals_.try_emplace(LabelOf(node));
    if (is_new) entry->second = builder_.Add(std::move(node));
    return entry->second;
  }

  absl::StatusOr<Value> Read(const TensorDesc& tensor) {
    if (tensor.is_literal) {
      const NodeId literal = ReadLiteral(tensor);
      OPKILN_RETURN_IF_ERROR(BuilderStatus());
      return Value(builder_, literal);
    }
    const auto entry = values_.find(tensor.name);
    if (entry == values_.end()) {
      return Invalid(Quoted(tensor.name),
                     " is not defined before this use; ops must be in order and form no cycle");
    }
    const Value value(builder_, entry->second);
    if (!Agree(tensor.type, value)) {
      return Invalid(Quoted(tensor.name), " is declared here as ", FormatType(tensor.type),
                     ", but is ", FormatTypeOf(value));
    }
    return dimensions_.Current(value);
  }

  absl::Status AddOp(const OpDesc& op) {
    const bool assigns = absl::EqualsIgnoreCase(op.name, "Assign");
    const bool passes = absl::EqualsIgnoreCase(op.name, "InplaceAssign");
    const OpRule* rule = nullptr;
    if (!assigns && !passes) {
      OPKILN_ASSIGN_OR_RETURN(rule, FindOpRule(op.name));
    }
    if (op.results.empty() ||
        (op.results.size() > 1 && (rule == nullptr || !rule->has_many_results))) {
      return Invalid("must have 1 result, not ", op.results.size());
    }
    if (rule != nullptr) return Compute(op, *rule);
    OPKILN_ASSIGN_OR_RETURN(const Value value, Assign(op, passes));
    // MindSpore's optimisers declare a result that nothing reads as [1].
    const TensorDesc& result = op.results[0];
    const bool is_unread = not_outputs_.contains(result.name) && result.type.shape == Shape{1};
    if (is_unread && value.shape() != Shape{1}) return absl::OkStatus();
    return Define(result, value);
  }

  absl::Status Define(const TensorDesc& result, Value value) {
    if (value.rank() == 0) value = Reshape(value, {1});
    OPKILN_RETURN_IF_ERROR(BuilderStatus());
    if (!Agree(result.type, value)) {
      return Invalid("declared as ", FormatType(result.type), ", but the result is ",
                     FormatTypeOf(value));
    }
    if (!values_.try_emplace(result.name, value.id()).second) return Invalid("is defined twice");
    builder_.SuggestName(value.id(), result.name);
    return absl::OkStatus();
  }

  absl::Status Compute(const OpDesc& op, const OpRule& rule) {
    const size_t count = rule.operands == OpRule::kVariadic
                             ? std::max<size_t>(op.operands.size(), 1)
                             : rule.operands;
    OPKILN_RETURN_IF_ERROR(CheckOperandCount(op, count, rule.parameters));
    const size_t leading = count - rule.data_after_parameters;
    const auto parameters = std::span(op.operands).subspan(leading, op.operands.size() - count);
    std::vector<Value> operands;
    for (size_t i = 0; i < count; ++i) {
      OPKILN_ASSIGN_OR_RETURN(const Value operand,
                              Read(op.operands[i < leading ? i : i + parameters.size()]));
      operands.push_back(operand);
    }
    for (size_t i = 0; i < op.results.size(); ++i) {
      const TensorType& declared = op.results[i].type;
      const absl::StatusOr<Value> value =
          rule.translate({builder_,
                          dimensions_,
                          op,
                          operands,
                          parameters,
                          rule.op,
                          i,
                          {declared.dtype, dimensions_.Resolved(declared.shape)}});
      // The builder's error came first, and may have caused the other.
      OPKILN_RETURN_IF_ERROR(BuilderStatus());
      OPKILN_RETURN_IF_ERROR(value.status());
      OPKILN_RETURN_IF_ERROR(Define(op.results[i], *value));
    }
    return absl::OkStatus();
  }

  // Assign(target, source) has the value of its source, InplaceAssign(target, source, pass) that of
  // `pass`. Later reads of the target see the source.
  absl::StatusOr<Value> Assign(const OpDesc& op, bool passes) {
    OPKILN_RETURN_IF_ERROR(CheckOperandCount(op, passes ? 3 : 2, /*parameters=*/0));
    const TensorDesc& target = op.operands[0];
    const auto input = inputs_.find(target.name);
    if (input == inputs_.end() || target.is_literal) {
      return Invalid("assigns to ", Quoted(target.name), ", which is not an input of the kernel");
    }
    OPKILN_ASSIGN_OR_RETURN(const Value old, Read(target));
    OPKILN_ASSIGN_OR_RETURN(const Value source, Read(op.operands[1]));
    OPKILN_ASSIGN_OR_RETURN(const Value value, Read(op.operands.back()));
    if (!Agree({old.dtype(), old.shape()}, source)) {
      return Invalid(Quoted(target.name), " is ", FormatTypeOf(old), " and cannot be assigned ",
                     FormatTypeOf(source));
    }
    // In a draft, the input's own node may have an outdated shape.
    if (!dimensions_.has_learned()) {
      builder_.Assign(input->second, Reshape(source, Value(builder_, input->second).shape()).id());
    }
    values_[target.name] = source.id();
    not_outputs_.insert(target.name);
    if (!passes || op.Flag("fake_output")) not_outputs_.insert(op.results[0].name);
    return value;
  }

  Dimensions& dimensions_;
  GraphBuilder builder_;
  absl::flat_hash_map<std::string, NodeId> inputs_;
  absl::flat_hash_map<std::string, NodeId> values_;  // What a read of each name sees now.
  absl::flat_hash_map<NodeLabel, NodeId> literals_;
  // Fake outputs, and tensors that are results already.
  absl::flat_hash_set<std::string> not_outputs_;
};

}  // namespace

absl::StatusOr<Graph> Translate(const Request& request) {
  if (const size_t count = request.inputs.size() + request.ops.size(); count > kMaxNodes) {
    return Invalid(count, " inputs and ops are over the limit of ", kMaxNodes, " nodes");
  }
  Dimensions dimensions(request.inputs);
  for (int reading = 0; reading < kMaxReadings; ++reading) {
    absl::StatusOr<Graph> graph = Translator(dimensions).Run(request);
    if (!dimensions.has_learned()) return graph;
    dimensions.Restart();
  }
  return Invalid("the unknown extents do not settle; name them in 'symbolic_shape'");
}

}  // namespace opkiln::graph_kernel
