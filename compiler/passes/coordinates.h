// Arithmetic on the indices at which a tensor is read, for `LowerIndexing`.

#ifndef OPKILN_COMPILER_PASSES_COORDINATES_H_
#define OPKILN_COMPILER_PASSES_COORDINATES_H_

#include <optional>
#include <span>
#include <vector>

#include "compiler/graph/builder.h"

namespace opkiln {

// An index along one axis, for each element of a frame: `start`, plus the frame's indices times
// `steps`, plus `extra`. Only the last costs anything in a kernel, so as little as can be goes
// there. Nodes broadcast to the frame's shape.
struct Coordinate {
  Extent start;  // May be negative.
  Shape steps;   // By axis of the frame; never negative.
  std::optional<NodeId> extra;
  std::optional<NodeId> is_valid;  // Where this is false, the index may be anything.

  bool operator==(const Coordinate&) const = default;
  template <typename H>
  friend H AbslHashValue(H state, const Coordinate& c) {
    return H::combine(std::move(state), c.start, c.steps, c.extra, c.is_valid);
  }
};

// Which element of some tensor each element of a tensor of `shape` stands for.
struct Frame {
  Shape shape;
  std::vector<Coordinate> coordinates;  // By axis of the former.

  static Frame Identity(const Shape& shape);

  // The axis of the frame that `coordinate` follows one for one, if it covers all of `extent`.
  std::optional<int> AxisFollowed(const Coordinate& coordinate, const Extent& extent) const;

  bool operator==(const Frame&) const = default;
  template <typename H>
  friend H AbslHashValue(H state, const Frame& frame) {
    return H::combine(std::move(state), frame.shape, frame.coordinates);
  }
};

// Adds to a graph the nodes that coordinates need.
class CoordinateMath {
 public:
  // `dtype`, i32 or i64, holds every offset in the graph.
  CoordinateMath(GraphBuilder& builder, DType dtype) : b_(builder), dtype_(dtype) {}

  DType dtype() const { return dtype_; }
  NodeId Number(const Extent& number);
  NodeId Evaluate(const Coordinate& coordinate, const Shape& frame);
  // Whether `index`, of any integer type, is in [0, extent).
  NodeId InRange(NodeId index, const Extent& extent);
  std::optional<NodeId> Both(std::optional<NodeId> a, std::optional<NodeId> b);
  std::optional<NodeId> AllValid(const Frame& frame);

  // start + step * coordinate.
  Coordinate Stepped(Coordinate coordinate, const Extent& start, int64_t step, const Shape& frame);
  // The sum of coordinate times stride.
  Coordinate Flatten(std::span<const Coordinate> coordinates, const Shape& strides,
                     const Shape& frame);
  // The coordinates in `shape` of a row-major position.
  std::vector<Coordinate> Unflatten(const Coordinate& position, const Shape& shape,
                                    const Shape& frame);

 private:
  NodeId Times(NodeId value, const Extent& factor);
  void AddTo(std::optional<NodeId>& sum, NodeId term);
  // Adds `count` times `stride`.
  void Shift(Coordinate& coordinate, const Extent& count, const Extent& stride);

  GraphBuilder& b_;
  DType dtype_;
};

}  // namespace opkiln

#endif  // OPKILN_COMPILER_PASSES_COORDINATES_H_
