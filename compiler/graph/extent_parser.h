#ifndef OPKILN_COMPILER_GRAPH_EXTENT_PARSER_H_
#define OPKILN_COMPILER_GRAPH_EXTENT_PARSER_H_

#include <string_view>

#include "absl/status/statusor.h"
#include "compiler/graph/extent.h"

namespace opkiln {

// Reads a whole number or a formula, as "-1", "12*heads", "(n+1)//2" or "min(n,8)".
absl::StatusOr<Extent> ParseExtent(std::string_view text);

// One step of such a formula. `operation` is "+", "-", "*", "/", "//", "min" or "max", and "/" must
// divide exactly.
absl::StatusOr<Extent> CombineExtents(std::string_view operation, const Extent& a, const Extent& b);

}  // namespace opkiln

#endif  // OPKILN_COMPILER_GRAPH_EXTENT_PARSER_H_
