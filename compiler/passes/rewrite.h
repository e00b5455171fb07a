// The loop that every pass shares.

#ifndef OPKILN_COMPILER_PASSES_REWRITE_H_
#define OPKILN_COMPILER_PASSES_REWRITE_H_

#include <functional>

#include "compiler/graph/builder.h"
#include "compiler/graph/graph.h"

namespace opkiln {

// Rebuilds `graph` in an empty `builder` and prunes it. `replace` gets each node but the inputs,
// with its operands already replaced, and returns what stands for it. `store`, if given, returns
// what to write to a buffer of the given dtype for a result's replacement. Aborts if they build an
// ill-typed node.
Graph Rewrite(const Graph& graph, GraphBuilder& builder, const std::function<NodeId(Node)>& replace,
              const std::function<NodeId(NodeId, DType)>& store = nullptr);

// The same, but `replace` gets every node, the inputs first, and its id in `graph` as well.
Graph RewriteById(const Graph& graph, GraphBuilder& builder,
                  const std::function<NodeId(NodeId, Node)>& replace,
                  const std::function<NodeId(NodeId, DType)>& store = nullptr);

}  // namespace opkiln

#endif  // OPKILN_COMPILER_PASSES_REWRITE_H_
