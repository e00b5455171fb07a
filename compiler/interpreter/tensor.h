#ifndef OPKILN_COMPILER_INTERPRETER_TENSOR_H_
#define OPKILN_COMPILER_INTERPRETER_TENSOR_H_

#include <cstddef>
#include <vector>

#include "compiler/graph/graph.h"

namespace opkiln {

// Dense and row-major, as a kernel's argument is.
struct Tensor {
  TensorType type;
  std::vector<std::byte> bytes;

  bool operator==(const Tensor&) const = default;
};

}  // namespace opkiln

#endif  // OPKILN_COMPILER_INTERPRETER_TENSOR_H_
