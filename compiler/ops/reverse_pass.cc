#include "compiler/ops/reverse_pass.h"

#include <algorithm>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "compiler/graph/limits.h"
#include "compiler/graph/number.h"
#include "compiler/graph/spelling.h"
#include "compiler/ops/primitive_gradients.h"

namespace opkiln::ops {
namespace {

class ReversePass {
 public:
  // Looks only at the nodes from `first` to `last`.
  ReversePass(GraphBuilder& builder, NodeId first, NodeId last)
      : builder_(builder), first_(first), last_(last) {
    const std::vector<GradientRule>& rules = builder.graph().gradient_rules;
    builder.CountVisits(std::max(last - first, 0) + rules.size());
    // An operator's rule is added after those of the operators within it, and so replaces them.
    for (size_t i = 0; i < rules.size(); ++i) {
      for (const NodeId result : rules[i].results) rule_of_[result] = i;
    }
  }

  void FindDependents(const std::vector<Value>& sources) {
    for (const Value& source : sources) dependents_.insert(source.id());
    const auto depends = [&](NodeId operand) { return dependents_.contains(operand); };
    for (NodeId id = first_; id <= last_; ++id) {
      const auto rule = rule_of_.find(id);
      const std::vector<NodeId>& operands =
          rule == rule_of_.end() ? builder_.node(id).operands
                                 : builder_.graph().gradient_rules[rule->second].operands;
      if (IsFloat(builder_.type(id).dtype) && std::ranges::any_of(operands, depends))
        dependents_.insert(id);
    }
  }

  void Accumulate(Value x, Value gradient) {
    if (!gradient.present() || !dependents_.contains(x.id())) return;
    gradient = Cast(SumTo(gradient, x.shape()), ArithmeticType(x.dtype()));
    const auto [entry, is_first] = gradients_.try_emplace(x.id(), gradient.id());
    if (!is_first) entry->second = (At(entry->second) + gradient).id();
  }

  void Run() {
    absl::flat_hash_set<size_t> applied;
    for (NodeId id = last_; id >= first_ && builder_.status().ok(); --id) {
      if (!gradients_.contains(id)) continue;
      if (const auto rule = rule_of_.find(id); rule == rule_of_.end()) {
        ThroughPrimitive(id);
      } else if (applied.insert(rule->second).second) {
        Through(builder_.graph().gradient_rules[rule->second]);
      }
      if (builder_.graph().nodes.size() > kMaxExpandedNodes)
        builder_.Refuse(Invalid("the gradients take more than ", kMaxExpandedNodes, " primitives"));
    }
  }

  // Not present if it is zero.
  Value GradientOf(NodeId id) const {
    const auto found = gradients_.find(id);
    return At(found == gradients_.end() ? -1 : found->second);
  }

 private:
  Value At(NodeId id) const { return {builder_, id}; }

  void ThroughPrimitive(NodeId id) {
    const Node node = builder_.node(id);
    const auto is_wanted = [&](size_t position) {
      return dependents_.contains(node.operands[position]);
    };
    const auto give = [&](size_t position, Value gradient) {
      Accumulate(At(node.operands[position]), gradient);
    };
    PrimitiveGradients(node, At(id), GradientOf(id), is_wanted, give);
  }

  // By value, since a rule may add others to the graph.
  void Through(const GradientRule rule) {  // NOLINT(performance-unnecessary-value-param)
    std::vector<NodeId> of_results;
    std::vector<bool> is_wanted;
    for (const NodeId result : rule.results) of_results.push_back(GradientOf(result).id());
    for (const NodeId operand : rule.operands) is_wanted.push_back(dependents_.contains(operand));
    if (std::ranges::count(is_wanted, true) == 0) return;
    const std::vector<NodeId> of_operands = rule.apply(builder_, rule, of_results, is_wanted);
    for (size_t i = 0; i < of_operands.size(); ++i)
      Accumulate(At(rule.operands[i]), At(of_operands[i]));
  }

  GraphBuilder& builder_;
  const NodeId first_;
  const NodeId last_;
  absl::flat_hash_map<NodeId, size_t> rule_of_;
  absl::flat_hash_set<NodeId> dependents_;  // The sources, and the floats made from them.
  absl::flat_hash_map<NodeId, NodeId> gradients_;
};

}  // namespace

std::vector<Value> Gradients(const std::vector<Seed>& seeds, const std::vector<Value>& sources) {
  if (sources.empty() || !sources[0].builder().status().ok()) return sources;
  NodeId last = -1;
  for (const Seed& seed : seeds) last = std::max(last, seed.result.id());
  ReversePass pass(sources[0].builder(), std::ranges::min(sources, {}, &Value::id).id(), last);
  pass.FindDependents(sources);
  for (const auto& [result, gradient] : seeds)
    pass.Accumulate(result, Broadcast(gradient, result.shape()));
  pass.Run();
  std::vector<Value> gradients;
  for (const Value& source : sources) {
    const Value gradient = pass.GradientOf(source.id());
    gradients.push_back(gradient.present() ? Cast(gradient, source.dtype())
                                           : Full(source, source.shape(), 0));
  }
  return gradients;
}

}  // namespace opkiln::ops
