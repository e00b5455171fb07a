// A MindSpore graph-kernel request as plain data, and how to read one from JSON.

#ifndef OPKILN_COMPILER_IMPORT_MINDSPORE_REQUEST_H_
#define OPKILN_COMPILER_IMPORT_MINDSPORE_REQUEST_H_

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "compiler/graph/graph.h"

namespace opkiln::graph_kernel {

inline constexpr int64_t kUnknownExtent = -1;

struct TensorDesc {
  std::string name;
  TensorType type;             // An extent is a number, a name or kUnknownExtent.
  bool has_rank_zero = false;  // Whether its shape, [1], is spelt [].
  bool fractal_nz = false;
  bool is_literal = false;
  std::vector<Scalar> values;  // A literal's, in its dtype.
};

struct OpDesc {
  std::string name;
  std::vector<TensorDesc> operands;
  std::vector<TensorDesc> results;
  // Those that are bools, integers or lists of integers.
  std::map<std::string, std::vector<int64_t>, std::less<>> attributes;
  // Those that are one word or number, as they are spelt.
  std::map<std::string, std::string, std::less<>> texts;
  std::string cpu_feature;  // Of the request's `target_info`, such as "avx512".

  int64_t IntegerOr(std::string_view attribute, int64_t fallback) const;
  bool Flag(std::string_view attribute) const { return IntegerOr(attribute, 0) == 1; }
  std::string TextOr(std::string_view attribute, std::string_view fallback) const;
};

struct Request {
  std::vector<TensorDesc> inputs;
  std::vector<TensorDesc> outputs;
  std::vector<OpDesc> ops;
};

// Returns nothing for a JSON object with none of a request's keys. Malformed JSON, nesting past the
// limit, unknown ranks and unsupported dtypes are INVALID_ARGUMENT.
absl::StatusOr<std::optional<Request>> ReadRequest(std::string_view text);

}  // namespace opkiln::graph_kernel

#endif  // OPKILN_COMPILER_IMPORT_MINDSPORE_REQUEST_H_
