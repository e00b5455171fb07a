#include "compiler/interpreter/cursor.h"

namespace opkiln {

Strides StretchedStrides(const Shape& shape, const Strides& strides, size_t rank) {
  Strides stretched(rank - shape.size());
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    stretched.push_back(shape[axis] == 1 ? 0 : strides[axis]);
  }
  return stretched;
}

Cursor::Cursor(const Shape& shape, const Strides& strides) {
  for (size_t axis = shape.size(); axis-- > 0;) {
    if (shape[axis] == 1) continue;
    if (!axes_.empty() && axes_.back().extent * axes_.back().stride == strides[axis]) {
      axes_.back().extent *= shape[axis].value();
    } else {
      axes_.push_back({shape[axis].value(), strides[axis]});
    }
  }
}

}  // namespace opkiln
