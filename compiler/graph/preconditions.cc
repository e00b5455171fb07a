#include "compiler/graph/preconditions.h"

#include <algorithm>
#include <cstdlib>
#include <set>

#include "compiler/graph/dimensions.h"
#include "compiler/graph/extent_arithmetic.h"
#include "compiler/graph/limits.h"
#include "compiler/graph/spelling.h"

namespace opkiln {
namespace {

// A dynamic extent must be at least `least`.
void RequireAtLeast(const Extent& extent, int64_t least, const char* reason,
                    std::set<Precondition>& all) {
  if (!extent.is_static()) all.insert({extent, least, kMaxElements, reason});
}

void AddForOperator(const Graph& graph, const Node& node, std::set<Precondition>& all) {
  const Attributes& attributes = node.attributes;
  const auto extent_of = [&](NodeId operand) {
    return graph.nodes[operand].type.shape[attributes.axes[0]];
  };
  if (node.op == Op::kUnfold)
    RequireAtLeast(extent_of(node.operands[0]), attributes.length.value(),
                   "a window of that length slides along it", all);
  if (node.op != Op::kConcat) return;
  std::vector<Extent> parts = {attributes.length * -1};
  for (const NodeId operand : node.operands) parts.push_back(extent_of(operand));
  const Extent excess = Sum(parts);
  if (excess != 0)
    all.insert({excess.factor() < 0 ? 0 - excess : excess, 0, 0,
                "the parts of a concat add up to its length"});
}

void AddForDerivedDimensions(Node node, std::set<Precondition>& all) {
  ForEachExtent(node, [&](const Extent& extent) {
    ForEachSymbol(extent, [&](const Symbol& symbol) {
      if (IsDifference(symbol) && &extent != &node.attributes.start)
        all.insert({Extent(symbol), 0, kMaxElements, "a size cannot be negative"});
      if (const Derivation* derivation = symbol.derivation();
          derivation != nullptr && derivation->kind == Derivation::Kind::kQuotient)
        RequireAtLeast(derivation->operands[1], 1, "it divides a size", all);
    });
  });
}

}  // namespace

absl::Status CheckPrecondition(const Precondition& precondition, int64_t value) {
  const auto& [extent, least, most, reason] = precondition;
  if (value >= least && value <= most) return absl::OkStatus();
  return Invalid(extent.is_static() ? "an extent" : extent.ToString(), " is ", value,
                 ", but must be at ", value < least ? "least " : "most ",
                 value < least ? least : most, ", since ", reason);
}

std::vector<Precondition> PreconditionsOnShapes(const Graph& graph) {
  if (DimensionsOf(graph).empty()) return {};
  std::set<Precondition> of_operators(graph.preconditions.begin(), graph.preconditions.end());
  std::set<Precondition> of_extents;
  for (const Node& node : graph.nodes) {
    AddForOperator(graph, node, of_operators);
    AddForDerivedDimensions(node, of_extents);
  }
  // An operator's reason says more, so a launch checks it first.
  std::vector<Precondition> all(of_operators.begin(), of_operators.end());
  all.insert(all.end(), of_extents.begin(), of_extents.end());
  return all;
}

std::vector<Precondition> LaunchPreconditions(const Graph& graph) {
  std::set<Precondition> limits;
  for (const Node& node : graph.nodes) {
    const Attributes& attributes = node.attributes;
    const Extent count = node.op == Op::kSize ? attributes.length : ElementCount(node.type.shape);
    RequireAtLeast(count, 0, "a tensor has at most 2^40 elements", limits);
    if (node.op == Op::kWindow && !attributes.length.is_static()) {
      limits.insert({attributes.length, 0, kMaxElements / std::abs(attributes.step) + 1,
                     "a window's steps span at most 2^40 elements"});
    }
  }
  std::vector<Precondition> all = PreconditionsOnShapes(graph);
  all.insert(all.end(), limits.begin(), limits.end());
  return all;
}

KnownBounds::KnownBounds(const Graph& graph) {
  for (const auto& [extent, least, most, reason] : PreconditionsOnShapes(graph)) {
    NoteNeverNegative(extent - least);
    if (most < kMaxElements) NoteNeverNegative(most - extent);
  }
}

void KnownBounds::NoteNeverNegative(const Extent& extent) {
  if (IsTooComplex(extent)) return;
  const int64_t constant = ConstantTerm(extent);
  int64_t& least = least_.try_emplace(extent - constant, -constant).first->second;
  least = std::max(least, -constant);
}

bool KnownBounds::IsNeverNegative(const Extent& extent) const {
  if (opkiln::IsNeverNegative(extent)) return true;
  const int64_t constant = ConstantTerm(extent);
  const auto known = least_.find(extent - constant);
  return !IsTooComplex(extent) && known != least_.end() && known->second + constant >= 0;
}

bool KnownBounds::IsInside(const Attributes& window, const Extent& source) const {
  return std::ranges::all_of(WindowMargins(source, window.start, window.length, window.step),
                             [&](const Extent& margin) { return IsNeverNegative(margin); });
}

std::vector<Extent> WindowMargins(const Extent& source, const Extent& start, const Extent& length,
                                  int64_t step) {
  const Extent last = start + BoundedProduct(length - 1, step);
  return {step > 0 ? start : last, source - 1 - (step > 0 ? last : start)};
}

}  // namespace opkiln
