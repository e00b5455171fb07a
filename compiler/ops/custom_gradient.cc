#include "compiler/ops/custom_gradient.h"

#include <algorithm>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "base/status_macros.h"
#include "compiler/graph/infer.h"
#include "compiler/graph/spelling.h"

namespace opkiln {
namespace {

// One expansion of a backward operator, on stand-ins for the gradients. Each reverse pass copies
// it.
struct BackwardBody {
  std::vector<NodeId> operands;
  std::vector<NodeId> stand_ins;  // By result. Negative for one that is no float.
  std::vector<NodeId> gradients;  // By operand, likewise.
  NodeId first_node = 0;
  NodeId end_node = 0;
  size_t first_rule = 0;
  size_t end_rule = 0;

  std::vector<NodeId> operator()(GraphBuilder& builder, const GradientRule& use,
                                 const std::vector<NodeId>& seeds,
                                 const std::vector<bool>& /*is_wanted*/) const {
    absl::flat_hash_map<NodeId, NodeId> copies = {{-1, -1}};
    for (size_t i = 0; i < operands.size(); ++i) copies[operands[i]] = use.operands[i];
    for (size_t i = 0; i < stand_ins.size(); ++i) {
      if (stand_ins[i] < 0) continue;
      const ops::Value like(builder, stand_ins[i]);
      copies[like.id()] = seeds[i] < 0 ? ops::Full(like, like.shape(), 0).id()
                                       : ops::Cast({builder, seeds[i]}, like.dtype()).id();
    }
    const auto copied = [&](std::vector<NodeId> ids) {
      for (NodeId& id : ids) id = copies.at(id);
      return ids;
    };
    for (NodeId id = first_node; id < end_node; ++id) {
      Node node = builder.node(id);
      node.operands = copied(std::move(node.operands));
      copies[id] = builder.Add(std::move(node));
    }
    for (size_t i = first_rule; i < end_rule; ++i) {
      const GradientRule& rule = builder.graph().gradient_rules[i];
      builder.AddGradientRule({copied(rule.operands), copied(rule.results), rule.apply});
    }
    return copied(gradients);
  }
};

// After the gradients come the operands, and then the attributes that both operators have.
void AddOwnArguments(const ops::Call& call, const Signature& backward,
                     OperatorArguments& arguments) {
  for (const Parameter& parameter : call.signature().parameters) {
    const ops::Binding& binding = call.binding(parameter.name);
    if (parameter.is_operand()) {
      arguments.operands.push_back(binding.nodes.empty() ? Operand() : Operand(binding.nodes));
    } else if (binding.literal && backward.Find(parameter.name).ok()) {
      arguments.named.emplace_back(parameter.name, *binding.literal);
    }
  }
}

absl::Status MatchGradients(const GraphBuilder& builder, const std::vector<NodeId>& given,
                            BackwardBody& body) {
  const auto is_float = [&](NodeId id) { return IsFloat(builder.type(id).dtype); };
  if (const auto floats = std::ranges::count_if(body.operands, is_float);
      floats != std::ssize(given))
    return Invalid("needs a result for each of ", floats, " float operands, but has ",
                   given.size());
  auto next = given.begin();
  for (const NodeId operand : body.operands) {
    body.gradients.push_back(is_float(operand) ? *next++ : -1);
    const NodeId gradient = body.gradients.back();
    if (gradient < 0) continue;
    const Shape& shape = builder.type(gradient).shape;
    if (is_float(gradient) && BroadcastShapes(builder.type(operand).shape, shape) == shape)
      continue;
    return Invalid("gives ", FormatType(builder.type(gradient)),
                   " as the gradient of an operand of ", FormatType(builder.type(operand)));
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::vector<NodeId>> WithBackward(
    const ops::Call& call, const std::vector<NodeId>& results, const Signature& backward,
    absl::FunctionRef<absl::StatusOr<std::vector<NodeId>>(const OperatorArguments&)> apply) {
  GraphBuilder& builder = call.builder();
  const auto view = [&](NodeId id) { return builder.Reshape(id, builder.type(id).shape); };
  BackwardBody body;
  OperatorArguments arguments;
  // A stand-in is a view, since some expansions look at the value of a constant.
  for (const NodeId result : results) {
    const TensorType type = builder.type(result);
    body.stand_ins.push_back(IsFloat(type.dtype) ? view(builder.Constant(type, 0.0)) : -1);
    if (IsFloat(type.dtype)) arguments.operands.emplace_back(body.stand_ins.back());
  }
  AddOwnArguments(call, backward, arguments);
  for (const ops::Value& operand : call.Operands()) body.operands.push_back(operand.id());

  body.first_node = static_cast<NodeId>(builder.graph().nodes.size());
  body.first_rule = builder.graph().gradient_rules.size();
  OPKILN_ASSIGN_OR_RETURN(const std::vector<NodeId> gradients, apply(arguments));
  body.end_node = static_cast<NodeId>(builder.graph().nodes.size());
  body.end_rule = builder.graph().gradient_rules.size();
  OPKILN_RETURN_IF_ERROR(Within(backward.name, MatchGradients(builder, gradients, body)));

  std::vector<NodeId> copies;
  copies.reserve(results.size());
  for (const NodeId result : results) copies.push_back(view(result));
  builder.AddGradientRule({body.operands, copies, body});
  return copies;
}

}  // namespace opkiln
