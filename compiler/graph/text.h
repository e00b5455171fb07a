// The text form of a graph. docs/text-form.md gives the syntax.

#ifndef OPKILN_COMPILER_GRAPH_TEXT_H_
#define OPKILN_COMPILER_GRAPH_TEXT_H_

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "compiler/graph/graph.h"
#include "compiler/graph/limits.h"

namespace opkiln {

inline constexpr int kTextFormVersion = 1;

// Returns a verified graph, or INVALID_ARGUMENT with the line and column.
absl::StatusOr<Graph> ParseGraph(std::string_view text,
                                 ExpansionLimits limits = ExpansionLimits::kFull);

// The same, with other dtypes for the first inputs than the text declares.
absl::StatusOr<Graph> ParseGraphWithDTypes(std::string_view text, std::vector<DType> dtypes);

// The same for what `PrintGraph` wrote of an imported graph, to which only the limits on expanded
// graphs apply.
absl::StatusOr<Graph> ParseExpandedGraph(std::string_view text);

// The type of each tensor that some statements name. They need not make a whole graph.
absl::StatusOr<std::map<std::string, TensorType>> ParseTypes(std::string_view text);

// One line per node of a verified graph, inputs first. `ParseGraph` reads it back with the same
// arguments, nodes and constants; only nodes without a name of their own are given one.
std::string PrintGraph(const Graph& graph);

// The distinct names that `PrintGraph` gives the nodes. One that equals an output's name belongs to
// that output's value.
std::vector<std::string> NameNodes(const Graph& graph);

}  // namespace opkiln

#endif  // OPKILN_COMPILER_GRAPH_TEXT_H_
