#include "compiler/passes/simplify.h"

#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/log/check.h"
#include "compiler/graph/infer.h"
#include "compiler/graph/prune.h"
#include "compiler/passes/rewrite.h"
#include "compiler/passes/simplify_rules.h"

namespace opkiln {
namespace {

class Simplifier final : public RuleContext {
 public:
  Simplifier(std::span<const SimplifyRule> rules, bool has_f64)
      : rules_(rules), has_f64_(has_f64) {}

  Graph Run(const Graph& graph) {
    return Rewrite(graph, builder_, [this](Node node) { return Emit(std::move(node)); });
  }

  const Node& node(NodeId id) const override { return builder_.node(id); }

  bool has_f64() const override { return has_f64_; }

  NodeId Emit(Node node) override {
    node.type = InferType(node, builder_.graph().nodes).value();
    for (const SimplifyRule& rule : rules_) {
      if (const std::optional<NodeId> replacement = rule.apply(*this, node)) {
        CHECK(builder_.type(*replacement) == node.type) << rule.name << " changed a type";
        return *replacement;
      }
    }
    const auto [entry, is_new] = emitted_.try_emplace(KeyOf(node));
    if (is_new) entry->second = builder_.Add(std::move(node));
    return entry->second;
  }

 private:
  std::span<const SimplifyRule> rules_;
  bool has_f64_;
  GraphBuilder builder_;
  absl::flat_hash_map<NodeKey, NodeId> emitted_;
};

}  // namespace

Graph SimplifyWith(const Graph& graph, std::span<const SimplifyRule> rules) {
  return Simplifier(rules, /*has_f64=*/true).Run(graph);
}

Graph Simplify(const Graph& graph) { return SimplifyWith(graph, SimplifyRules()); }

Graph SimplifyWithoutF64(const Graph& graph) {
  return Simplifier(SimplifyRules(), /*has_f64=*/false).Run(graph);
}

}  // namespace opkiln
