// Memory access at one point of a CPU loop nest.

#ifndef OPKILN_COMPILER_CPU_POINT_H_
#define OPKILN_COMPILER_CPU_POINT_H_

#include <cstdint>
#include <span>
#include <vector>

#include "compiler/cpu/schedule.h"
#include "compiler/loop/builder.h"
#include "compiler/loop/evaluator.h"

namespace opkiln::cpu {

// The block of elements that one trip through a body covers: a whole step of each open loop, or
// what is left of the axis in a tail. An axis whose loop is not open counts as one element.
class Point {
 public:
  Point(loop::Builder& builder, const Schedule& schedule);

  // The point inside the loop of `axis`, covering `count` elements from `index`.
  Point Inside(int axis, loop::Value index, int64_t count) const;

  loop::Value index(int axis) const { return indices_[axis]; }
  size_t copies() const;
  int ActiveLanes(size_t copy) const;

  // `base` moved to this point. Strides are by axis.
  loop::Value Locate(loop::Value base, std::span<const int64_t> strides) const;
  loop::Memory MemoryOf(std::span<const int64_t> strides, size_t copy) const;

  // From memory that the step has not written. What is the same in all lanes is a scalar.
  loop::Copies Load(loop::Value base, std::span<const int64_t> strides) const;
  void Store(loop::Value base, std::span<const int64_t> strides, const loop::Copies& values,
             bool is_streaming = false) const;

 private:
  // Whether the copies, not the lanes, are what is contiguous.
  bool IsTransposed(std::span<const int64_t> strides) const;
  loop::Memory RowOfBlock(std::span<const int64_t> strides, int lane, int first_copy) const;
  size_t DistinctCopies(std::span<const int64_t> strides) const;

  loop::Builder* builder_;
  const Schedule* schedule_;
  std::vector<loop::Value> indices_;
  std::vector<int64_t> counts_;
};

}  // namespace opkiln::cpu

#endif  // OPKILN_COMPILER_CPU_POINT_H_
