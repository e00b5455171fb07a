// A MindSpore graph-kernel request as plain data, and how to read one from JSON.

#ifndef OPKILN_COMPILER_IMPORT_GRAPH_KERNEL_REQUEST_H_
#define OPKILN_COMPILER_IMPORT_GRAPH_KERNEL_REQUEST_H_

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "compiler/graph/graph.h"

namespace opkiln::graph_kernel {

// The request's own spelling of a scalar, [], is read as [1] except in `declared_shape`.
struct TensorDesc {
  std::string name;
  TensorType type;
  Shape declared_shape;
  bool fractal_nz = false;
  bool is_literal = false;
  std::vector<Scalar> values;  // A literal's, in its dtype.
};

struct OpDesc {
  std::string name;
  std::vector<TensorDesc> operands;
  std::vector<TensorDesc> results;
  // Those that are bools, integers or lists of integers; no other kind affects a value.
  std::map<std::string, std::vector<int64_t>, std::less<>> attributes;

  bool Flag(std::string_view attribute) const;  // False if absent.
};

struct Request {
  std::vector<TensorDesc> inputs;
  std::vector<TensorDesc> outputs;
  std::vector<OpDesc> ops;
};

// Returns nothing for a JSON object with none of a request's keys. Malformed JSON, nesting past the
// limit, dynamic dimensions and unsupported dtypes are INVALID_ARGUMENT.
absl::StatusOr<std::optional<Request>> ReadRequest(std::string_view text);

}  // namespace opkiln::graph_kernel

#endif  // OPKILN_COMPILER_IMPORT_GRAPH_KERNEL_REQUEST_H_
