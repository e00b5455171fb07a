// Memory access at one point of a CPU loop nest.

#ifndef OPKILN_COMPILER_BACKENDS_CPU_POINT_H_
#define OPKILN_COMPILER_BACKENDS_CPU_POINT_H_

#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "compiler/backends/cpu/schedule.h"
#include "compiler/plan/step_builder.h"

namespace opkiln::cpu {

// The block of elements that one trip through a body covers: a whole step of each open loop, or
// what is left of the axis in a tail. An axis whose loop is not open counts as one element.
class Point {
 public:
  Point(StepBuilder& builder, const Schedule& schedule);

  // The point inside the loop of `axis`, covering `count` elements from `index`.
  Point Inside(int axis, loop::Value index, int64_t count) const;
  // The point inside the loop of the vector axis, covering one vector from `index`, but not `end`.
  Point InsideUpTo(loop::Value index, loop::Value end) const;

  loop::Value index(int axis) const { return indices_[axis]; }
  int64_t count(int axis) const { return counts_[axis]; }
  size_t copies() const;
  // Which lanes hold elements, unless all do.
  std::optional<loop::Value> MaskOf(size_t copy) const;

  // Strides are by axis.
  Position PositionOf(const Shape& strides, size_t copy) const;
  // In its buffer, of the first element that a load expression reads here. A computed part of the
  // offset must be the same in all lanes.
  loop::Value OffsetOf(const Kernel& kernel, const Expr& load) const;

  // Evaluates the kernel's expressions here, so it must not outlive this point. `lookup` is as in
  // the evaluator's context, and `scan` emits a scan of its operand.
  using ScanEmitter = std::function<loop::Copies(ExprId, const loop::Copies& operand)>;
  loop::Evaluator NewEvaluator(const Kernel& kernel,
                               std::function<std::optional<loop::Copies>(ExprId)> lookup,
                               ScanEmitter scan = nullptr) const;

  // From memory that the step writes too. Its lanes are neighbours, or all the same.
  loop::Value Load(loop::Value base, const Shape& strides, size_t copy) const;
  void Store(loop::Value base, const Shape& strides, const loop::Copies& values,
             bool is_streaming = false) const;
  // Asks for the cache lines that an access will touch `distance` indices further along `axis`.
  void Prefetch(const Access& access, int axis, int64_t distance) const;

 private:
  loop::Copies MakeIota(DType dtype, const Iota& iota) const;
  // As StepBuilder::Read, for all copies.
  loop::Copies Read(const Kernel& kernel, const Access& access,
                    std::span<const loop::Copies* const> operands) const;
  int ActiveLanes(size_t copy) const;
  // Whether the copies, not the lanes, are what is contiguous.
  bool IsTransposed(const Shape& strides) const;
  // One lane of the copies from `first_copy` on, as a vector.
  Position RowOfBlock(const Shape& strides, int lane, int first_copy) const;
  // Whether a transposed block is one run of memory, and of few enough vectors to pick lanes from.
  bool IsInterleaved(const Shape& strides) const;
  Position VectorOfRun(const Shape& strides, int vector) const;
  size_t DistinctCopies(const Shape& strides) const;

  // Where the active lanes lie, if they are to be picked from a few whole vectors.
  std::vector<int> NearOffsets(const Shape& strides, const Position& position) const;
  loop::Value ReadNear(const Access& access, Position position,
                       const std::vector<int>& offsets) const;
  // Whether a load with operands reads all of a row or nothing of it, and may read the start of its
  // buffer in that row's place.
  bool IsWholeRow(const Kernel& kernel, const Access& access,
                  std::span<const loop::Copies* const> operands) const;
  loop::Copies ReadWholeRow(const Access& access, loop::Value is_valid, loop::Value shift) const;
  loop::Copies ReadInterleaved(const Access& access) const;
  loop::Copies ReadTransposed(const Access& access,
                              std::span<const loop::Copies* const> operands) const;

  StepBuilder* builder_;
  const Schedule* schedule_;
  std::vector<loop::Value> indices_;
  std::vector<int64_t> counts_;
  std::optional<loop::Value> mask_;  // In a tail whose length only the launch knows.
};

}  // namespace opkiln::cpu

#endif  // OPKILN_COMPILER_BACKENDS_CPU_POINT_H_
