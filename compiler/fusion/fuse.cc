#include "compiler/fusion/fuse.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "compiler/fusion/assignments.h"
#include "compiler/fusion/grouping.h"
#include "compiler/fusion/inlining.h"
#include "compiler/fusion/kernel_builder.h"
#include "compiler/graph/number.h"
#include "compiler/graph/op_table.h"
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

// A scatter starts from its base, so whoever computes that writes it to the scatter's buffers too.
void ShareDestinationsWithBases(const Graph& graph, std::vector<NodeBuffers>& node_buffers) {
  for (size_t id = graph.nodes.size(); id-- > 0;) {
    if (!IsScatter(graph.nodes[id].op)) continue;
    std::vector<BufferId>& base = node_buffers[graph.nodes[id].operands[0]].destinations;
    base.insert(base.end(), node_buffers[id].destinations.begin(),
                node_buffers[id].destinations.end());
  }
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
      if (inlining.IsLeaf(member.node) && !IsGiven(graph.nodes[member.node].op)) {
        producer[member.node] = &group;
      }
    }
  }
}

}  // namespace

Program Fuse(const Graph& graph, const FusionPolicy& policy) {
  Program program = {.formulas = Formulas(graph)};
  std::vector<NodeBuffers> node_buffers(graph.nodes.size());
  std::vector<NodeId> results;
  const auto add_result = [&](NodeId value, const Buffer& buffer) {
    results.push_back(WithoutReshapes(graph, value));
    node_buffers[results.back()].destinations.push_back(program.AddBuffer(buffer));
    return node_buffers[results.back()].destinations.back();
  };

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
  for (const Output& output : graph.outputs) {
    const Buffer buffer = BufferFor(graph.nodes[output.value], output.name, slot++);
    if (buffer.elements != 0) add_result(output.value, buffer);
  }
  std::vector<StagedAssignment> staged;
  for (const auto [input, value] : graph.assignments) {
    const Buffer buffer = BufferFor(graph.nodes[input], absl::StrCat(graph.nodes[input].name, "'"));
    if (buffer.elements != 0)
      staged.push_back({node_buffers[input].source, add_result(value, buffer)});
  }

  const Inlining inlining(graph, policy);
  const std::vector<Group> groups = FormGroups(inlining, results, policy);
  AllocateScratch(inlining, groups, program, node_buffers);
  ShareDestinationsWithBases(graph, node_buffers);
  for (const Group& group : groups) {
    program.kernels.push_back(BuildKernel(inlining, group, node_buffers, policy));
    if (program.kernels.back().Is<ContractionKernel>()) continue;
    program.largest_domain =
        std::max(program.largest_domain, program.formulas.Estimate(group.elements));
  }
  PlaceAssignments(program, staged);
  return program;
}

}  // namespace opkiln
