#ifndef OPKILN_COMPILER_INTERPRETER_CURSOR_H_
#define OPKILN_COMPILER_INTERPRETER_CURSOR_H_

#include <cstdint>
#include <vector>

#include "compiler/graph/extent.h"

namespace opkiln {

using Strides = std::vector<int64_t>;

inline Strides RowMajor(const Shape& shape) { return Sizes(DenseStrides(shape)); }
// The strides with which a value of `shape` is read when it is broadcast to `rank` axes.
Strides StretchedStrides(const Shape& shape, const Strides& strides, size_t rank);

// Visits the offsets of a strided value in row-major order, and starts over after the last.
class Cursor {
 public:
  Cursor(const Shape& shape, const Strides& strides);

  int64_t Next() {
    const int64_t current = offset_;
    for (Axis& axis : axes_) {
      offset_ += axis.stride;
      if (++axis.index < axis.extent) break;
      offset_ -= axis.stride * axis.extent;
      axis.index = 0;
    }
    return current;
  }

 private:
  struct Axis {
    int64_t extent;
    int64_t stride;
    int64_t index = 0;
  };

  std::vector<Axis> axes_;  // Innermost first.
  int64_t offset_ = 0;
};

}  // namespace opkiln

#endif  // OPKILN_COMPILER_INTERPRETER_CURSOR_H_
