#ifndef OPKILN_COMPILER_INTERPRETER_TENSOR_H_
#define OPKILN_COMPILER_INTERPRETER_TENSOR_H_

#include <cstddef>
#include <vector>

#include "compiler/graph/graph.h"

namespace opkiln {

// A kernel's argument, with a static shape.
struct Tensor {
  TensorType type;
  std::vector<std::byte> bytes;
  Shape strides;  // In elements. None if it is dense and row-major.

  // How many elements `bytes` must hold.
  int64_t size() const {
    const int64_t count = ElementCount(type.shape).value();
    if (strides.empty() || count == 0) return count;
    int64_t last = 0;
    for (size_t axis = 0; axis < strides.size(); ++axis)
      last += (type.shape[axis].value() - 1) * strides[axis].value();
    return last + 1;
  }
  bool operator==(const Tensor&) const = default;
};

}  // namespace opkiln

#endif  // OPKILN_COMPILER_INTERPRETER_TENSOR_H_
