#include "compiler/fusion/grouping.h"

#include <algorithm>
#include <functional>
#include <ranges>
#include <set>
#include <string_view>
#include <tuple>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "compiler/fusion/contraction.h"
#include "compiler/fusion/leaf_depths.h"
#include "compiler/graph/op_table.h"
#include "compiler/scalar/lower_op.h"

namespace opkiln {
namespace {

using Role = Member::Role;

// A group stops growing here: past it, the code spills and the prefetchers lose their streams.
constexpr size_t kMaxGroupSize = 256;
constexpr size_t kMaxMembers = 32;

// Only the latest readers of a leaf are candidates, so that grouping stays linear.
constexpr size_t kRecentReaders = 4;

// Whether a reduction with this map takes exactly the innermost axes, or exactly the outermost.
bool ReducesInner(const IndexMap& map) {
  return map.digits().size() == 2 && map.digits()[0].stride == 0;
}
bool ReducesOuter(const IndexMap& map) {
  return map.digits().size() == 2 && map.digits()[1].stride == 0;
}

// Whether neighbours in memory lie along an axis other than the innermost.
bool IsTransposed(const IndexMap& map) {
  return std::ranges::any_of(map.digits() | std::views::drop(1),
                             [](const IndexMap::Digit& digit) { return digit.stride == 1; });
}

class Grouper {
 public:
  Grouper(const Inlining& inlining, const std::vector<bool>& shares_with_base,
          const FusionPolicy& policy)
      : inlining_(inlining),
        shares_with_base_(shares_with_base),
        graph_(inlining.graph()),
        policy_(policy),
        producer_(graph_.nodes.size(), kNoGroup),
        readers_(graph_.nodes.size()),
        is_placed_(graph_.nodes.size(), false) {}

  void Place(NodeId id) {
    if (is_placed_[id]) return;
    is_placed_[id] = true;
    if (shares_with_base_[id]) Place(graph_.nodes[id].operands[0]);
    const std::vector<NodeUse> producers =
        inlining_.FusedProducers({id, IndexMap::Identity(DomainSize(id))});
    const std::vector<Member> ways = WaysToCompute(id, producers);
    std::string reason;
    for (const int index : Candidates(id, producers)) {
      for (const Member& way : ways) {
        const std::string_view refusal = TryJoin(index, way);
        if (refusal.empty()) return;
        if (reason.empty()) reason = absl::StrCat("apart from kernel ", index, ", since ", refusal);
      }
    }
    if (reason.empty()) reason = "shares no data with an earlier kernel";
    groups_.push_back({.group = {.elements = DomainSize(id), .reason = std::move(reason)}});
    Commit(static_cast<int>(groups_.size()) - 1, ways.front(), producers,
           inlining_.BoundariesToCompute(id));
  }

  std::vector<Group> TakeGroups() {
    std::vector<Group> groups;
    groups.reserve(groups_.size());
    for (OpenGroup& open : groups_) groups.push_back(std::move(open.group));
    return groups;
  }

  Extent DomainSize(NodeId id) const { return ElementCount(DomainOf(graph_, id)); }

 private:
  static constexpr int kNoGroup = -1;

  struct OpenGroup {
    Group group;
    AxisBoundaries boundaries;
    std::optional<IndexMap> row_map;
    std::optional<IndexMap> split_map;
    std::optional<ContractionDomain> contraction;
    absl::flat_hash_set<NodeUse> contents;
    absl::flat_hash_set<NodeUse> values;         // The members of that role.
    absl::flat_hash_set<NodeId> row_reductions;  // A contraction is one too, along K.
    absl::flat_hash_set<NodeId> scans;
    std::string_view why_closed;
    bool is_in_attention = false;
  };

  Extent Size(NodeId id) const { return ElementCount(graph_.nodes[id].type.shape); }

  // Whether the producers reads whole tensors, all stored with another axis innermost than its own.
  bool IsStoredTransposed(NodeId id, std::span<const NodeUse> producers) const {
    bool has_whole_tensor = false;
    for (const auto& [leaf, map] : producers) {
      if (leaf == id || !inlining_.IsLeaf(leaf) || Size(leaf) != DomainSize(id)) continue;
      if (!IsTransposed(map)) return false;
      has_whole_tensor = true;
    }
    return has_whole_tensor;
  }

  // The better way first.
  std::vector<Member> WaysToCompute(NodeId id, std::span<const NodeUse> producers) const {
    const Node& node = graph_.nodes[id];
    if (IsScatter(node.op)) return {{id, Role::kScatter, IndexMap::Identity(DomainSize(id))}};
    if (node.op == Op::kContract)
      return {{id, Role::kContraction, ContractionDomain(graph_, node).ResultMap()}};
    if (!CombinerIn(node.op)) return {{id, Role::kValue, IndexMap::Identity(Size(id))}};

    const IndexMap map = ReductionMap(graph_, node);
    if (InfoOf(node.op).kind == OpKind::kScan) return {{id, Role::kScan, map}};
    if (inlining_.attention().IsBetweenProducts(id)) return {{id, Role::kRowReduction, map}};
    const Extent rows = Size(id);
    const Extent length = DomainSize(id) / rows;
    const bool is_strided = map.digits().front().stride != 0 || IsStoredTransposed(id, producers);
    const bool has_many_rows = !IsLikelyLess(rows, policy_.many_rows);
    const int64_t limit = is_strided      ? policy_.max_strided_row
                          : has_many_rows ? policy_.max_row
                                          : policy_.max_lone_row;
    // Many rows of a length that only the launch knows are most likely short enough.
    const bool is_likely_short = !length.is_static() && !is_strided && has_many_rows;
    if (length.MayExceed(limit) && !is_likely_short) return {{id, Role::kSplitReduction, map}};
    return {{id, Role::kRowReduction, map}, {id, Role::kSplitReduction, map}};
  }

  // The groups with which `id` would share traffic, latest first.
  std::set<int, std::greater<>> Candidates(NodeId id, std::span<const NodeUse> producers) const {
    std::set<int, std::greater<>> candidates;
    for (const auto& [leaf, map] : producers) {
      if (producer_[leaf] != kNoGroup) candidates.insert(producer_[leaf]);
      if (IsLikelyLess(Size(leaf), DomainSize(id))) continue;
      for (const int reader :
           std::views::reverse(readers_[leaf]) | std::views::take(kRecentReaders)) {
        candidates.insert(reader);
      }
    }
    return candidates;
  }

  bool CanShareKernel(const IndexMap& row, const IndexMap& reduction) const {
    if (!ReducesInner(row)) return false;
    const Extent& length = row.digits()[0].extent;
    const Extent longest = policy_.allows_dynamic_columns ? length.factor() : length;
    return longest.IsAtMost(policy_.max_row_with_columns) && ReducesOuter(reduction) &&
           reduction.digits()[0].extent == length;
  }

  bool ReductionFits(const OpenGroup& open, const Member& member) const {
    const bool scans = member.role == Role::kScan || !open.scans.empty();
    if (scans && (member.role == Role::kSplitReduction || open.split_map)) return false;
    if (member.role != Role::kSplitReduction) {
      return open.row_map.value_or(member.map) == member.map &&
             (!open.split_map || CanShareKernel(member.map, *open.split_map));
    }
    return open.split_map.value_or(member.map) == member.map &&
           (!open.row_map || CanShareKernel(*open.row_map, member.map));
  }

  // Whether all the whole tensors that a producers shares with a group are met at other positions.
  // One kernel would then save no traffic, and could follow only one of the two orders.
  bool OnlySharesReordered(int index, std::span<const NodeUse> producers) const {
    const OpenGroup& open = groups_[index];
    bool is_reordered = false;
    for (const NodeUse& use : producers) {
      const std::vector<int>& readers = readers_[use.first];
      if (Size(use.first) != open.group.elements ||
          std::ranges::find(std::views::reverse(readers), index) == readers.rend())
        continue;
      if (open.contents.contains(use)) return false;
      is_reordered = true;
    }
    return is_reordered;
  }

  // Nothing against it if the group has no contraction.
  std::string_view WhyNotInEpilogue(const OpenGroup& open, const Member& member) const {
    if (!open.contraction) return {};
    const NodeId id = member.node;
    if (member.role != Role::kValue || DomainSize(id) == open.group.elements)
      return "only elementwise work follows a matrix product";
    const auto is_strided = [&](const NodeUse& use) {
      return inlining_.IsLeaf(use.first) && use.second.digits().size() > 1 &&
             use.second.digits().front().stride.MayExceed(1);
    };
    if (std::ranges::any_of(inlining_.FusedProducers({id, IndexMap::Identity(Size(id))}),
                            is_strided))
      return "it reads across the rows of a matrix product";
    return {};
  }

  // From a kernel's rows to the elements of a value that is computed from them. After a matrix
  // product, the value may have its rows in another order, as merged heads do.
  IndexMap PerRowMap(const OpenGroup& open, NodeId id) const {
    if (!open.contraction) return *open.row_map;
    for (const auto& [leaf, map] : inlining_.FusedProducers({id, IndexMap::Identity(Size(id))})) {
      if (leaf != open.group.members.front().node) continue;
      const std::optional<IndexMap> inverse = map.Inverse();
      if (!inverse || !open.row_map->BoundariesFor(inverse->boundaries())) break;
      return open.row_map->Then(*inverse);
    }
    return *open.row_map;
  }

  // The parts of an attention kernel take only what leaves them independent by blocks of queries.
  std::string_view WhyNotInAttention(const OpenGroup& open, const Member& member,
                                     std::span<const NodeUse> producers) const {
    if (!open.is_in_attention) return {};
    const AttentionPatterns& attention = inlining_.attention();
    const NodeId first = open.group.members.front().node;
    const auto is_other_part = [&](const NodeUse& use) {
      const AttentionRole role = attention.RoleOf(use.first);
      return use.first != first && role != AttentionRole::kNone && role != AttentionRole::kPerRow;
    };
    const bool fits = open.contraction ? attention.RoleOf(first) == AttentionRole::kProduct &&
                                             std::ranges::none_of(producers, is_other_part)
                                       : attention.IsBetweenProducts(member.node);
    return fits ? "" : "that one is a part of attention";
  }

  // Joins the group, or says why not.
  std::string_view TryJoin(int index, Member member) {
    const OpenGroup& open = groups_[index];
    if (!open.why_closed.empty()) return open.why_closed;
    if (member.role == Role::kScatter) return "it scatters";
    if (member.role == Role::kContraction) return "it is a matrix product";
    if (const std::string_view refusal = WhyNotInEpilogue(open, member); !refusal.empty())
      return refusal;
    const Extent& elements = open.group.elements;
    IndexMap domain = IndexMap::Identity(elements);
    if (DomainSize(member.node) != elements) {
      const bool is_per_row = member.role == Role::kValue && !open.row_reductions.empty() &&
                              Size(member.node) == Size(*open.row_reductions.begin());
      if (!is_per_row) return "their domains differ in size";
      domain = member.map = PerRowMap(open, member.node);
    }
    if (member.role != Role::kValue && !ReductionFits(open, member)) {
      return "they reduce different axes";
    }
    std::optional<AxisBoundaries> boundaries =
        domain.BoundariesFor(inlining_.BoundariesToCompute(member.node));
    if (boundaries) boundaries = MergeBoundaries(open.boundaries, *boundaries);
    if (!boundaries || (open.contraction && !open.contraction->KeepsMatricesWhole(*boundaries)))
      return "they divide their elements into different axes";

    const std::vector<NodeUse> producers = inlining_.FusedProducers({member.node, domain});
    if (const std::string_view refusal = WhyNotInAttention(open, member, producers);
        !refusal.empty())
      return refusal;
    size_t size = open.contents.size();
    bool uses_group = false;
    for (const NodeUse& use : producers) {
      size += open.contents.contains(use) ? 0 : 1;
      const NodeId leaf = use.first;
      if (producer_[leaf] < index) continue;
      if (producer_[leaf] > index) return "it needs the result of a later kernel";
      if (inlining_.IsStoredForLater(leaf)) {
        if (!open.values.contains(use)) return "it needs other elements of a stored value";
        uses_group = true;
        continue;
      }
      if (!inlining_.WhyStored(leaf).empty()) return inlining_.WhyStored(leaf);
      uses_group = true;
      if (open.scans.contains(leaf)) {
        if (use.second != IndexMap::Identity(elements)) return "it needs other elements of a scan";
        continue;
      }
      if (!open.row_reductions.contains(leaf)) return "it needs a reduction that spans tasks";
      if (use.second != open.row_map) return "it needs the results of other rows";
    }
    if (graph_.nodes[member.node].op == Op::kBarrier && !uses_group)
      return inlining_.WhyStored(member.node);
    if (open.contraction && !uses_group) return "it does not use the matrix product";
    if (!uses_group && OnlySharesReordered(index, producers))
      return "they read their data in different orders";
    if (size > kMaxGroupSize || open.group.members.size() == kMaxMembers) return "that one is full";
    Commit(index, member, producers, *std::move(boundaries));
    return {};
  }

  void Commit(int index, const Member& member, std::span<const NodeUse> producers,
              AxisBoundaries boundaries) {
    OpenGroup& open = groups_[index];
    open.group.members.push_back(member);
    open.is_in_attention |= inlining_.attention().RoleOf(member.node) != AttentionRole::kNone;
    open.boundaries = std::move(boundaries);
    open.contents.insert(producers.begin(), producers.end());
    if (member.role == Role::kValue) open.values.emplace(member.node, member.map);
    if (member.role == Role::kSplitReduction) open.split_map = member.map;
    if (member.role == Role::kContraction)
      open.contraction.emplace(graph_, graph_.nodes[member.node]);
    if (member.role == Role::kRowReduction || member.role == Role::kScan ||
        member.role == Role::kContraction) {
      open.row_map = member.map;
      (member.role == Role::kScan ? open.scans : open.row_reductions).insert(member.node);
    }
    if (member.role == Role::kScatter) open.why_closed = "that one scatters";
    if (graph_.nodes[member.node].op == Op::kBarrier)
      open.why_closed = inlining_.WhyStored(member.node);
    for (const auto& [id, map] : producers) {
      std::vector<int>& readers = readers_[id];
      if (inlining_.IsLeaf(id) && (readers.empty() || readers.back() != index)) {
        readers.push_back(index);
      }
    }
    if (inlining_.IsComputedLeaf(member.node)) {
      producer_[member.node] = index;
    }
  }

  const Inlining& inlining_;
  const std::vector<bool>& shares_with_base_;
  const Graph& graph_;
  const FusionPolicy& policy_;
  std::vector<OpenGroup> groups_;
  std::vector<int> producer_;              // By node: the group that computes a leaf.
  std::vector<std::vector<int>> readers_;  // By node: the groups that read a leaf.
  std::vector<bool> is_placed_;
};

}  // namespace

std::vector<Group> FormGroups(const Inlining& inlining, std::span<const NodeId> results,
                              const std::vector<bool>& shares_with_base,
                              const FusionPolicy& policy) {
  const Graph& graph = inlining.graph();
  Grouper grouper(inlining, shares_with_base, policy);

  // A node can join only a group that comes after all it reads, so small preparations go first.
  std::set<std::tuple<int, Extent::SortKey, NodeId>> leaves;
  const std::vector<int> depths = LeafDepths(inlining);
  for (NodeId id = 0; id < std::ssize(graph.nodes); ++id) {
    if (inlining.IsComputedLeaf(id))
      leaves.emplace(depths[id], grouper.DomainSize(id).sort_key(), id);
  }
  for (const auto& [depth, size, id] : leaves) grouper.Place(id);

  // Nothing waits for the other results. The widest go first, so that the rest find their operands
  // in a group already.
  std::set<std::pair<int64_t, NodeId>> others;
  for (const NodeId id : results) {
    if (inlining.IsComputedLeaf(id)) continue;
    others.emplace(
        -std::ssize(inlining.FusedProducers({id, IndexMap::Identity(grouper.DomainSize(id))})), id);
  }
  for (const auto& [width, id] : others) grouper.Place(id);
  return grouper.TakeGroups();
}

}  // namespace opkiln
