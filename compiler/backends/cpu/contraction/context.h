// What the parts of a contraction's lowering share.

#ifndef OPKILN_COMPILER_BACKENDS_CPU_CONTRACTION_CONTEXT_H_
#define OPKILN_COMPILER_BACKENDS_CPU_CONTRACTION_CONTEXT_H_

#include <span>
#include <vector>

#include "absl/functional/function_ref.h"
#include "compiler/backends/cpu/contraction/schedule.h"
#include "compiler/backends/cpu/point.h"
#include "compiler/backends/cpu/ranges.h"
#include "compiler/loop/evaluator.h"
#include "compiler/plan/step_builder.h"

namespace opkiln::cpu {

// A contraction, while its step is being built.
class ContractionContext {
 public:
  ContractionContext(StepBuilder& builder, Program& program, const Kernel& kernel,
                     const ContractionSchedule& schedule);

  Program& program;
  const Kernel& kernel;
  const ContractionSchedule& schedule;
  const int m;  // The axes.
  const int n;
  const int k;
  const ExprId sum;
  const ExprId left;
  const ExprId right;
  const DType accumulator;
  StepBuilder& builder;
  std::vector<loop::Value> batch;  // The current matrix's index on each batch axis.

  loop::Value Add(loop::Value a, loop::Value b) { return builder.Binary(ScalarOp::kAdd, a, b); }
  loop::Value Sub(loop::Value a, loop::Value b) { return builder.Binary(ScalarOp::kSub, a, b); }
  loop::Value DivideUp(loop::Value a, loop::Value b);
  loop::Value Length(IndexRange range) { return Sub(range.end, range.begin); }

  IndexRange Whole(int axis) { return {builder.Index(0), builder.Size(kernel.extents[axis])}; }

  // Sets `batch` from a matrix's row-major position.
  void MoveToMatrix(loop::Value matrix);

  // Runs once even if K is empty, since the result must still be written.
  void ForEachDepthBlock(absl::FunctionRef<void(IndexRange)> body);
  bool has_depth_blocks() const { return kernel.extents[k].MayExceed(schedule.block_depth); }

  // A pointer to that many elements of the thread's scratch.
  loop::Value Allocate(DType dtype, const Extent& elements) {
    return builder.AllocateThreadScratch(program.formulas, dtype, elements);
  }

  // `sums` plus the products of `a` and `b`, which hold the schedule's factors or pairs of them.
  loop::Value MultiplyAdd(loop::Value sums, loop::Value a, loop::Value b);

  // An operand at a point, as whole vectors of the schedule's factors, one for each copy.
  loop::Copies Prologue(const Point& point, ExprId operand, int lanes);
  // The same with zero in the idle lanes, as vectors along K need.
  loop::Copies PaddedPrologue(const Point& point, ExprId operand, int lanes);
  // Computes and stores the results at a point whose vectors lie along N.
  void Epilogue(const Point& point, loop::Copies sums);

  // A pointer to an access's element at the given indices of two axes, in the current matrix.
  loop::Value ElementOf(const Access& access, int outer_axis, loop::Value outer, int inner_axis,
                        loop::Value inner);
};

// Loops over the current matrix in vectors along one axis, with copies of the body along another.
class Traversal {
 public:
  using Body = absl::FunctionRef<void(const Point& point)>;

  struct Vectors {
    int axis = 0;
    int lanes = 1;
    int unroll_axis = 0;
    int unroll = 1;
  };

  // `axes` are M, N and K in the order of their loops.
  Traversal(ContractionContext& context, std::array<int, 3> axes, const Vectors& vectors);
  Traversal(const Traversal&) = delete;
  Traversal& operator=(const Traversal&) = delete;

  Point Origin() const;

  // As CoverRange.
  void Cover(int axis, IndexRange range, const Point& outside, Body body, int step = 0) const;

 private:
  ContractionContext& context_;
  Schedule schedule_;
};

}  // namespace opkiln::cpu

#endif  // OPKILN_COMPILER_BACKENDS_CPU_CONTRACTION_CONTEXT_H_
