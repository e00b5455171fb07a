#include "compiler/fusion/fuse.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "compiler/fusion/assignments.h"
#include "compiler/fusion/attention_kernels.h"
#include "compiler/fusion/grouping.h"
#include "compiler/fusion/inlining.h"
#include "compiler/fusion/kernel_builder.h"
#include "compiler/fusion/kernel_order.h"
#include "compiler/graph/number.h"
#include "compiler/graph/op_table.h"
#include "compiler/graph/patterns.h"
#include "compiler/interpreter/element.h"
#include "compiler/scalar/lower_op.h"

namespace opkiln {
namespace {

Buffer BufferFor(const Node& node, std::string name, std::optional<int> argument = std::nullopt) {
  return {std::move(name), MemoryDType(node.type.dtype), ElementCount(node.type.shape), argument};
}

Buffer InputBuffer(const Node& node, int slot, Formulas& formulas) {
  Buffer buffer = BufferFor(node, node.name, slot);
  const Shape& strides = node.attributes.strides;
  if (strides.empty() || buffer.elements == 0) return buffer;
  buffer.elements = 1;
  for (size_t axis = 0; axis < strides.size(); ++axis) {
    buffer.elements =
        formulas.Add(buffer.elements, formulas.Subtract(node.type.shape[axis], 1) * strides[axis]);
  }
  return buffer;
}

Buffer TableBuffer(const Node& node, std::string name) {
  Buffer buffer = BufferFor(node, std::move(name));
  std::string& bytes = buffer.table.emplace(buffer.bytes().value(), '\0');
  const DType dtype = node.type.dtype;
  for (int64_t i = 0; i < buffer.elements.value(); ++i) {
    StoreElement(dtype, Element::Of(ScalarFromBits(dtype, node.attributes.elements[i])),
                 reinterpret_cast<std::byte*>(bytes.data()), i);
  }
  return buffer;
}

// By node: whether it is a scatter whose base's kernel writes to the scatter's buffers too. An
// update in place, and a scatter into the result of one, start from a copy instead.
std::vector<bool> SharesWithBase(const Graph& graph, const std::vector<bool>& is_update) {
  std::vector<bool> shares(graph.nodes.size());
  for (size_t id = 0; id < graph.nodes.size(); ++id) {
    const Node& node = graph.nodes[id];
    shares[id] = IsScatter(node.op) && !is_update[id] && !is_update[node.operands[0]] &&
                 graph.nodes[node.operands[0]].op != Op::kEmpty;
  }
  return shares;
}

void ShareDestinationsWithBases(const Graph& graph, const std::vector<bool>& shares,
                                std::vector<NodeBuffers>& node_buffers) {
  for (size_t id = graph.nodes.size(); id-- > 0;) {
    if (!shares[id]) continue;
    std::vector<BufferId>& base = node_buffers[graph.nodes[id].operands[0]].destinations;
    base.insert(base.end(), node_buffers[id].destinations.begin(),
                node_buffers[id].destinations.end());
  }
}

// Gives each update in place one buffer, which no other result shares.
std::vector<BufferId> BuffersOfUpdates(const Graph& graph, const Assignment& assignment,
                                       Program& program, std::vector<NodeBuffers>& node_buffers,
                                       std::vector<bool>& is_update) {
  std::vector<BufferId> buffers;
  for (const NodeId update : UpdatesInPlace(graph, assignment)) {
    buffers.push_back(program.AddBuffer(
        BufferFor(graph.nodes[update], absl::StrCat(graph.nodes[assignment.input].name, "'"))));
    node_buffers[update] = {buffers.back(), {buffers.back()}};
    is_update[update] = true;
  }
  return buffers;
}

// Gives a scratch buffer to each leaf that some other kernel reads and that is no result.
void AllocateScratch(const Inlining& inlining, std::span<const Group> groups, Program& program,
                     std::vector<NodeBuffers>& node_buffers) {
  const Graph& graph = inlining.graph();
  std::vector<const Group*> producer(graph.nodes.size(), nullptr);
  for (const Group& group : groups) {
    for (const Member& member : group.members) {
      const IndexMap domain =
          member.role == Member::Role::kValue ? member.map : IndexMap::Identity(group.elements);
      for (const auto& [id, map] : inlining.FusedProducers({member.node, domain})) {
        if (producer[id] == nullptr || producer[id] == &group) continue;
        NodeBuffers& buffers = node_buffers[id];
        if (buffers.destinations.empty()) {
          buffers.destinations.push_back(program.AddBuffer(
              BufferFor(graph.nodes[id], absl::StrCat("scratch", program.buffers.size()))));
        }
        buffers.source = buffers.destinations.front();
      }
      if (inlining.IsComputedLeaf(member.node)) {
        producer[member.node] = &group;
      }
    }
  }
}

std::vector<BufferId> ScoreBuffers(const Inlining& inlining,
                                   std::span<const NodeBuffers> node_buffers) {
  std::vector<BufferId> scores;
  for (NodeId id = 0; id < std::ssize(node_buffers); ++id) {
    if (inlining.attention().RoleOf(id) == AttentionRole::kScores)
      scores.push_back(node_buffers[id].source);
  }
  return scores;
}

}  // namespace

Program Fuse(const Graph& graph, const FusionPolicy& policy) {
  Program program = {.formulas = Formulas(graph)};
  std::vector<NodeBuffers> node_buffers(graph.nodes.size());
  int slot = 0;
  for (const NodeId id : graph.inputs) {
    node_buffers[id].source =
        program.AddBuffer(InputBuffer(graph.nodes[id], slot++, program.formulas));
  }
  for (size_t id = 0; id < graph.nodes.size(); ++id) {
    if (graph.nodes[id].op != Op::kTable) continue;
    node_buffers[id].source = program.AddBuffer(
        TableBuffer(graph.nodes[id], absl::StrCat("table", program.buffers.size())));
  }
  std::vector<bool> is_update(graph.nodes.size());
  std::vector<std::vector<BufferId>> updated;
  for (const Assignment& assignment : graph.assignments)
    updated.push_back(BuffersOfUpdates(graph, assignment, program, node_buffers, is_update));

  std::vector<NodeId> results;
  std::vector<Kernel> copies_of_updates;
  const auto add_result = [&](NodeId value, const Buffer& buffer) {
    const NodeId result = WithoutReshapes(graph, value);
    const BufferId id = program.AddBuffer(buffer);
    if (is_update[result]) {
      copies_of_updates.push_back(CopyKernel(program, node_buffers[result].source, id));
    } else {
      results.push_back(result);
      node_buffers[result].destinations.push_back(id);
    }
    return id;
  };
  for (const Output& output : graph.outputs) {
    const Buffer buffer = BufferFor(graph.nodes[output.value], output.name, slot++);
    if (buffer.elements != 0) add_result(output.value, buffer);
  }
  std::vector<StagedAssignment> staged;
  for (size_t i = 0; i < graph.assignments.size(); ++i) {
    const auto [input, value] = graph.assignments[i];
    const Node& node = graph.nodes[input];
    const Buffer buffer = BufferFor(node, absl::StrCat(node.name, "'"));
    if (buffer.elements == 0) continue;
    staged.push_back({node_buffers[input].source,
                      updated[i].empty() ? add_result(value, buffer) : updated[i].back(),
                      updated[i], node.type.shape, node.attributes.strides});
  }

  const Inlining inlining(graph, policy);
  const std::vector<bool> shares = SharesWithBase(graph, is_update);
  const std::vector<Group> groups = FormGroups(inlining, results, shares, policy);
  AllocateScratch(inlining, groups, program, node_buffers);
  ShareDestinationsWithBases(graph, shares, node_buffers);
  for (const Group& group : groups) {
    const NodeId first = group.members.front().node;
    if (IsScatter(graph.nodes[first].op) && !shares[first]) {
      const NodeId base = WithoutReshapes(graph, graph.nodes[first].operands[0]);
      for (const BufferId id : node_buffers[first].destinations) {
        if (graph.nodes[base].op != Op::kEmpty)
          program.kernels.push_back(CopyKernel(program, node_buffers[base].source, id));
      }
    }
    program.kernels.push_back(BuildKernel(inlining, group, node_buffers, policy));

    if (program.kernels.back().Is<ContractionKernel>()) continue;
    program.largest_domain =
        std::max(program.largest_domain, program.formulas.Estimate(group.elements));
  }
  program.kernels.insert(program.kernels.end(), copies_of_updates.begin(), copies_of_updates.end());
  PlaceAssignments(program, staged);
  FormAttentionKernels(program, ScoreBuffers(inlining, node_buffers));
  OrderForShortLifetimes(program);
  return program;
}

}  // namespace opkiln
