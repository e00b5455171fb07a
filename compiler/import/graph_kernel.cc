#include "compiler/import/graph_kernel.h"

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
#include "compiler/import/graph_kernel_ops.h"

namespace opkiln::graph_kernel {
namespace {

std::string DescribeOp(const OpDesc& op, size_t position) {
  if (op.results.empty()) return absl::StrCat("op ", position, " (", Quoted(op.name), ")");
  return absl::StrCat("node ", Quoted(op.results[0].name), " (", Quoted(op.name), ")");
}

absl::Status CheckOperandCount(const OpDesc& op, size_t count, bool parameter) {
  if (op.operands.size() == count || (parameter && op.operands.size() == count + 1)) {
    return absl::OkStatus();
  }
  return Invalid("takes ", count, count == 1 ? " operand" : " operands", ", not ",
                 op.operands.size());
}

// Inside, a scalar has shape [1]; only arguments keep the [] that a request may declare.
class Translator {
 public:
  absl::StatusOr<Graph> Run(const Request& request) && {
    for (const TensorDesc& input : request.inputs) {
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
  NodeId Reshaped(NodeId id, const Shape& shape) {
    return builder_.type(id).shape == shape ? id : builder_.Reshape(id, shape);
  }

  absl::Status BuilderStatus() const {
    if (builder_.graph().nodes.size() <= kMaxNodes) return builder_.status();
    return Invalid("the graph is over the limit of ", kMaxNodes, " nodes");
  }

  absl::Status AddInput(const TensorDesc& tensor) {
    if (inputs_.contains(tensor.name)) return Read(tensor).status();
    const NodeId input = builder_.Input(tensor.name, {tensor.type.dtype, tensor.declared_shape});
    inputs_[tensor.name] = input;
    values_[tensor.name] = Reshaped(input, tensor.type.shape);
    return BuilderStatus();
  }

  absl::Status AddOutput(const TensorDesc& tensor) {
    if (not_outputs_.contains(tensor.name)) return absl::OkStatus();
    OPKILN_ASSIGN_OR_RETURN(const NodeId value, Read(tensor));
    const auto input = inputs_.find(tensor.name);
    builder_.AddOutput(tensor.name, input != inputs_.end()
                                        ? input->second
                                        : Reshaped(value, tensor.declared_shape));
    not_outputs_.insert(tensor.name);
    return BuilderStatus();
  }

  absl::StatusOr<NodeId> ReadLiteral(const TensorDesc& tensor) {
    Node node = {.op = Op::kConstant, .type = tensor.type};
    Scalar& value = node.attributes.value;
    value = tensor.values.empty() ? ScalarOf(tensor.type.dtype, 0) : tensor.values[0];
    const auto differs = [&](const Scalar& v) { return ScalarBits(v) != ScalarBits(value); };
    if (std::ranges::any_of(tensor.values, differs) ||
        (tensor.values.empty() && ElementCount(tensor.type.shape) != 0)) {
      return Invalid("the literal ", Quoted(tensor.name), " must have one value for all elements");
    }
    const auto [entry, is_new] = literals_.try_emplace(LabelOf(node));
    if (is_new) entry->second = builder_.Add(std::move(node));
    return entry->second;
  }

  absl::StatusOr<NodeId> Read(const TensorDesc& tensor) {
    if (tensor.is_literal) return ReadLiteral(tensor);
    const auto value = values_.find(tensor.name);
    if (value == values_.end()) {
      return Invalid(Quoted(tensor.name),
                     " is not defined before this use; ops must be in order and form no cycle");
    }
    if (builder_.type(value->second) != tensor.type) {
      return Invalid(Quoted(tensor.name), " is declared here as ", FormatType(tensor.type),
                     ", but is ", FormatType(builder_.type(value->second)));
    }
    return value->second;
  }

  absl::Status AddOp(const OpDesc& op) {
    const bool assigns = absl::EqualsIgnoreCase(op.name, "Assign");
    const bool passes = absl::EqualsIgnoreCase(op.name, "InplaceAssign");
    const OpRule* rule = nullptr;
    if (!assigns && !passes) {
      OPKILN_ASSIGN_OR_RETURN(rule, FindOpRule(op.name));
    }
    if (op.results.size() != 1) return Invalid("must have 1 result, not ", op.results.size());
    OPKILN_ASSIGN_OR_RETURN(NodeId value,
                            rule != nullptr ? Compute(op, *rule) : Assign(op, passes));
    if (builder_.type(value).shape.empty()) value = builder_.Reshape(value, {1});
    OPKILN_RETURN_IF_ERROR(BuilderStatus());
    const TensorDesc& result = op.results[0];
    if (builder_.type(value) != result.type) {
      return Invalid("declared as ", FormatType(result.type), ", but the result is ",
                     FormatType(builder_.type(value)));
    }
    if (!values_.try_emplace(result.name, value).second) return Invalid("is defined twice");
    builder_.SuggestName(value, result.name);
    return absl::OkStatus();
  }

  absl::StatusOr<NodeId> Compute(const OpDesc& op, const OpRule& rule) {
    const size_t count = rule.operands == OpRule::kVariadic
                             ? std::max<size_t>(op.operands.size(), 1)
                             : rule.operands;
    OPKILN_RETURN_IF_ERROR(CheckOperandCount(op, count, rule.parameter));
    std::vector<NodeId> operands(count);
    for (size_t i = 0; i < count; ++i) {
      OPKILN_ASSIGN_OR_RETURN(operands[i], Read(op.operands[i]));
    }
    return rule.translate({builder_, op, operands, rule.op});
  }

  // Assign(target, source) has the value of its source, InplaceAssign(target, source, pass) that of
  // `pass`. Later reads of the target see the source.
  absl::StatusOr<NodeId> Assign(const OpDesc& op, bool passes) {
    OPKILN_RETURN_IF_ERROR(CheckOperandCount(op, passes ? 3 : 2, /*parameter=*/false));
    const TensorDesc& target = op.operands[0];
    const auto input = inputs_.find(target.name);
    if (input == inputs_.end() || target.is_literal) {
      return Invalid("assigns to ", Quoted(target.name), ", which is not an input of the kernel");
    }
    OPKILN_RETURN_IF_ERROR(Read(target).status());
    OPKILN_ASSIGN_OR_RETURN(const NodeId source, Read(op.operands[1]));
    OPKILN_ASSIGN_OR_RETURN(const NodeId value, Read(op.operands.back()));
    if (builder_.type(source) != target.type) {
      return Invalid(Quoted(target.name), " is ", FormatType(target.type),
                     " and cannot be assigned ", FormatType(builder_.type(source)));
    }
    builder_.Assign(input->second, Reshaped(source, builder_.type(input->second).shape));
    values_[target.name] = source;
    not_outputs_.insert(target.name);
    if (!passes || op.Flag("fake_output")) not_outputs_.insert(op.results[0].name);
    return value;
  }

  GraphBuilder builder_;
  absl::flat_hash_map<std::string, NodeId> inputs_;
  absl::flat_hash_map<std::string, NodeId> values_;  // What a read of each name sees now.
  absl::flat_hash_map<NodeLabel, NodeId> literals_;
  // Fake outputs, and tensors that are results already.
  absl::flat_hash_set<std::string> not_outputs_;
};

}  // namespace

absl::StatusOr<Graph> Translate(const Request& request) { return Translator().Run(request); }

}  // namespace opkiln::graph_kernel
