// Memory access at one point of a GPU thread's work.

#ifndef OPKILN_COMPILER_BACKENDS_CUDA_POINT_H_
#define OPKILN_COMPILER_BACKENDS_CUDA_POINT_H_

#include <optional>
#include <span>
#include <vector>

#include "compiler/backends/cuda/block.h"
#include "compiler/backends/cuda/schedule.h"
#include "compiler/kernel/kernel.h"
#include "compiler/loop/builder.h"
#include "compiler/loop/evaluator.h"

namespace opkiln::cuda {

// A condition, or nothing if it always holds.
using Guard = std::optional<loop::Value>;

Guard Both(loop::Builder& builder, Guard a, Guard b);

// The vectors that a thread's unrolled copies cover in one trip. A copy past the end reads the last
// position instead, so loads need no branch; it stores nothing, and must be left out of reductions.
class Point {
 public:
  Point(StepBuilder& builder, Program& program, const Kernel& kernel, const Schedule& schedule,
        const Block& block, loop::Value along_trip, loop::Value across_trip);

  size_t copies() const { return schedule_.copies(); }
  Guard InsideAlong(size_t copy) const { return along_[copy % along_.size()].is_inside; }
  Guard InsideAcross(size_t copy) const { return across_[copy % across_.size()].is_inside; }
  Guard Inside(size_t copy) const { return Both(builder_, InsideAlong(copy), InsideAcross(copy)); }

  Position PositionOf(const Shape& strides, size_t copy) const;

  loop::Copies MakeIota(DType dtype, const Iota& iota) const;
  // As StepBuilder::Read, for all copies. `is_read_only` holds for the whole step.
  loop::Copies Read(const Access& access, std::span<const loop::Copies* const> operands,
                    bool is_read_only) const;
  // Of one copy. The caller guards it.
  void Store(loop::Value base, const Access& access, size_t copy, loop::Value value) const;

 private:
  // In a dimension: `index` plus `offset`, which can often go into an instruction's own offset.
  struct CopyIndex {
    loop::Value index = 0;
    int64_t offset = 0;
    Guard is_inside;
  };

  std::vector<CopyIndex> CopyIndicesIn(const GridIndex& place, loop::Value trip,
                                       bool adjacent) const;
  void AddTerms(Position& position, const Dimension& dimension, const CopyIndex& at,
                const Shape& strides) const;
  // Whether vectors along `axis` start on multiples of their size.
  bool IsAlignedAlong(const Access& access, int axis) const;
  bool IsTransposed(const Access& access) const;
  loop::Copies ReadTransposed(const Access& access, bool is_read_only) const;

  StepBuilder& builder_;
  Program& program_;
  const Kernel& kernel_;
  const Schedule& schedule_;
  std::vector<CopyIndex> along_;
  std::vector<CopyIndex> across_;
};

}  // namespace opkiln::cuda

#endif  // OPKILN_COMPILER_BACKENDS_CUDA_POINT_H_
