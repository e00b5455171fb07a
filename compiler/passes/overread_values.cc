#include "compiler/passes/overread_values.h"

#include <algorithm>
#include <map>
#include <set>
#include <tuple>

#include "compiler/graph/prune.h"

namespace opkiln {
namespace {

// A value is stored if it would have more copies than the first, of more nodes in all than the
// second.
constexpr size_t kMaxCopies = 4;
constexpr size_t kMaxCopiedNodes = 120;

// A gather checks its index and loads lane by lane, which takes as much code as this many nodes.
constexpr size_t kGatherNodes = 12;

// Stands for the reads that lie between a stored value and something inlined into it.
using Path = size_t;
constexpr Path kDirect = 0;

// Gives one number to equal reads in equal order, since their copies of a value are the same nodes.
class Paths {
 public:
  Path Through(Path path, const Node& read) {
    const Attributes& a = read.attributes;
    const NodeId indices = read.op == Op::kGather ? read.operands[1] : -1;
    return numbers_
        .try_emplace(
            {path, read.op, indices, a.axes[0], a.start.sort_key(), a.step, a.length.sort_key()},
            numbers_.size() + 1)
        .first->second;
  }

 private:
  std::map<std::tuple<Path, Op, NodeId, int, Extent::SortKey, int64_t, Extent::SortKey>, Path>
      numbers_;
};

// By node: the nodes that compute it from memory, with a shared one counted for each user.
std::vector<size_t> CopySizes(const Graph& graph) {
  std::vector<size_t> sizes(graph.nodes.size());
  for (size_t id = 0; id < sizes.size(); ++id) {
    const Node& node = graph.nodes[id];
    if (IsInMemory(node.op) || node.op == Op::kConstant) continue;
    size_t size = node.op == Op::kGather ? kGatherNodes : 1;
    for (const NodeId operand : node.operands) size += sizes[operand];
    sizes[id] = std::min(size, kMaxCopiedNodes);
  }
  return sizes;
}

}  // namespace

bool IsInMemory(Op op) {
  const OpKind kind = InfoOf(op).kind;
  return op == Op::kInput || op == Op::kTable || IsScatter(op) || kind == OpKind::kReduction ||
         kind == OpKind::kScan || kind == OpKind::kContraction || kind == OpKind::kBarrier;
}

std::vector<bool> OverreadValues(const Graph& graph) {
  const std::vector<size_t> sizes = CopySizes(graph);
  std::vector<bool> is_overread(graph.nodes.size());
  std::vector<std::set<Path>> wanted(graph.nodes.size());
  for (const NodeId id : ResultsOf(graph)) wanted[id] = {kDirect};
  Paths paths;
  for (size_t id = graph.nodes.size(); id-- > 0;) {
    const Node& node = graph.nodes[id];
    std::set<Path> own = std::move(wanted[id]);
    // Views and windows cost only index arithmetic, so the work behind them is what to store.
    const bool is_work = InfoOf(node.op).kind == OpKind::kElementwise || node.op == Op::kGather;
    is_overread[id] =
        is_work && own.size() > kMaxCopies && own.size() * sizes[id] > kMaxCopiedNodes;
    if (is_overread[id] || IsInMemory(node.op)) own = {kDirect};
    for (size_t position = 0; position < node.operands.size(); ++position) {
      const NodeId operand = node.operands[position];
      // A gather's indices are wanted just where its result is.
      const bool is_moved = IsRead(node.op) && position == 0;
      for (const Path path : own) {
        if (wanted[operand].size() > kMaxCopiedNodes) break;  // More would decide nothing.
        wanted[operand].insert(is_moved ? paths.Through(path, node) : path);
      }
    }
  }
  return is_overread;
}

}  // namespace opkiln
