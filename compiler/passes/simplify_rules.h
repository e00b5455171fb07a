// The identities that `Simplify` applies. Each keeps NaN, infinities and signed zeros.

#ifndef OPKILN_COMPILER_PASSES_SIMPLIFY_RULES_H_
#define OPKILN_COMPILER_PASSES_SIMPLIFY_RULES_H_

#include <optional>
#include <span>
#include <string_view>

#include "compiler/graph/graph.h"

namespace opkiln {

// The graph under construction, as a rule sees it.
class RuleContext {
 public:
  virtual ~RuleContext() = default;

  // The reference lasts until the next `Emit`.
  virtual const Node& node(NodeId id) const = 0;
  // Infers the type of `node`, simplifies it, and returns what stands for it.
  virtual NodeId Emit(Node node) = 0;
  // Whether a rule may compute in f64 what the graph does not.
  virtual bool has_f64() const = 0;
};

struct SimplifyRule {
  std::string_view name;
  // Returns a replacement of the same type, if the rule applies. The operands of `node` are
  // simplified already.
  std::optional<NodeId> (*apply)(RuleContext& context, const Node& node);
};

// In the order in which they are tried.
std::span<const SimplifyRule> SimplifyRules();

// `Simplify` with some of the rules, so that one can be tested alone.
Graph SimplifyWith(const Graph& graph, std::span<const SimplifyRule> rules);

}  // namespace opkiln

#endif  // OPKILN_COMPILER_PASSES_SIMPLIFY_RULES_H_
