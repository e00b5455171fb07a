#ifndef OPKILN_COMPILER_INTERPRETER_TENSOR_H_
#define OPKILN_COMPILER_INTERPRETER_TENSOR_H_

#include <cstddef>
#include <vector>

#include "compiler/graph/graph.h"

namespace opkiln {

// Dense and row-major, with a static shape.
struct Tensor {
  TensorType type;
  std::vector<std::byte> bytes;

  int64_t size() const { return ElementCount(type.shape).value(); }
  bool operator==(const Tensor&) const = default;
};

}  // namespace opkiln

#endif  // OPKILN_COMPILER_INTERPRETER_TENSOR_H_
