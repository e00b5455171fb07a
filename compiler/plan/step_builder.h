#ifndef OPKILN_COMPILER_PLAN_STEP_BUILDER_H_
#define OPKILN_COMPILER_PLAN_STEP_BUILDER_H_

#include <optional>
#include <span>
#include <utility>

#include "absl/container/inlined_vector.h"
#include "compiler/loop/builder.h"
#include "compiler/loop/evaluator.h"
#include "compiler/plan/step.h"

namespace opkiln {

// Where one vector of a loop body lies in a buffer or a count. Lane i is at `offset`, plus each
// index times its stride, plus i times `lane_stride`.
struct Position {
  absl::InlinedVector<std::pair<loop::Value, Extent>, 4> terms;  // Outermost loop first.
  int64_t offset = 0;
  Extent lane_stride;
  int lanes = 1;
  int active_lanes = 1;
  std::optional<loop::Value> mask;  // Which of those are active, if only the launch knows.
};

// What a back end knows about a load.
struct LoadHints {
  bool has_masks = false;  // Whether a masked load is no worse than one load per lane.
  bool is_aligned = false;
  bool is_read_only = false;
};

// Builds a step's function, with what all back ends need to reach a program's buffers and sizes.
class StepBuilder : public loop::Builder {
 public:
  explicit StepBuilder(const Program& program, DType index_dtype = DType::kI64)
      : Builder(index_dtype), program_(program) {}

  const Program& program() const { return program_; }

  loop::Value PointerTo(BufferId id);
  // As an index.
  loop::Value Size(const Extent& size);
  loop::Value WithSize(ScalarOp op, loop::Value index, const Extent& size) {
    return Binary(op, index, Size(size));
  }
  loop::Value Moved(loop::Value pointer, loop::Value index, const Extent& stride);
  // By the position's terms. Its offset can go into an instruction.
  loop::Value Moved(loop::Value pointer, const Position& position);
  // Adds count times stride.
  void Shift(Position& position, int64_t count, const Extent& stride);
  // Outside all loops.
  void AddOffset(Position& position, const Extent& offset);
  // Of a position whose lanes are a static stride apart.
  static loop::Memory MemoryAt(const Position& position);

  // `base` plus the position, as a scalar if it is the same in all lanes.
  loop::Value MakeIota(DType dtype, const Position& position, const Extent& base = 0);

  // One copy of a load expression, from memory that the step has not written. `operands` are the
  // expression's. What is the same in all lanes is a scalar.
  loop::Value Read(const Access& access, Position position,
                   std::span<const loop::Copies* const> operands, size_t copy,
                   const LoadHints& hints);

  // Applies one copy of a store of a scatter.
  void ScatterInto(const ScatterKernel& scatter, const opkiln::Store& store,
                   const Position& position, loop::Evaluator& evaluator, size_t copy);

  // A pointer to that many elements of the thread's scratch, on cache lines of their own.
  loop::Value AllocateThreadScratch(Formulas& formulas, DType dtype, const Extent& elements);

  // The step, with its function, parameters and thread scratch.
  Step FinishStep() &&;

 private:
  std::optional<loop::Value> ActiveMask(const Position& position);
  loop::Value ReadShifted(const Access& access, const Position& position, loop::Value is_valid,
                          loop::Value shift, const LoadHints& hints);
  loop::Value Gather(const Access& access, const Position& position,
                     std::optional<loop::Value> is_valid, std::optional<loop::Value> shift);

  const Program& program_;
  std::vector<StepParameter> parameters_;
  std::vector<BufferId> tables_;
  Extent scratch_lines_;
};

}  // namespace opkiln

#endif  // OPKILN_COMPILER_PLAN_STEP_BUILDER_H_
