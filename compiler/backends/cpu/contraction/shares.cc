#include "compiler/backends/cpu/contraction/shares.h"

#include "absl/strings/str_cat.h"

namespace opkiln::cpu {
namespace {

using loop::Opcode;
using loop::Value;

// Packing the right operand takes about as long as a dozen rows do, so with fewer rows than this
// for each task, tasks take different columns instead.
constexpr int64_t kRowsWorthPacking = 192;
// With this many matrices for each task, cutting only a few of them balances the tasks well enough.
constexpr int64_t kManyMatrices = 4;

}  // namespace

Shares::Shares(ContractionContext& context, std::optional<int64_t> max_columns) : c_(context) {
  Formulas& f = c_.program.formulas;
  const ContractionSchedule& schedule = c_.schedule;
  const Extent& rows = c_.kernel.extents[c_.m];
  const Extent& columns = c_.kernel.extents[c_.n];
  matrices_ = c_.kernel.ElementsIn(AxisBit(c_.m) - 1);
  groups_ = f.CeilDiv(rows, schedule.group_rows);
  panels_ = f.CeilDiv(columns, schedule.tile_columns);

  const Extent vectors = matrices_ * rows * f.CeilDiv(columns, schedule.lanes);
  const Extent products = f.CeilDiv(vectors, kVectorProductsPerNanosecond * schedule.depth_step()) *
                          c_.kernel.extents[c_.k];
  nanoseconds_ =
      f.Add(products, f.CeilDiv(c_.program.BytesMoved(c_.kernel), kCachedBytesPerNanosecond));
  tasks_ = f.Min(f.CeilDiv(nanoseconds_, kMinTaskNanoseconds), matrices_ * groups_ * panels_);
  if (tasks_.MayExceed(1)) tasks_ = f.Min(tasks_, f.Threads());
  if (panels_ == 1) return;

  const Extent tasks_per_matrix = f.Min(tasks_, f.CeilDiv(tasks_ * kManyMatrices, matrices_));
  const Extent tasks_along_columns =
      f.CeilDiv(tasks_per_matrix, f.CeilDiv(rows, kRowsWorthPacking));
  const Extent blocks_for_cache =
      max_columns ? f.CeilDiv(panels_, *max_columns / schedule.tile_columns) : 1;
  // As a multiple of those tasks, so that few blocks are packed by two of them.
  column_blocks_ =
      f.Min(panels_, tasks_along_columns * f.CeilDiv(blocks_for_cache, tasks_along_columns));
}

// Work is counted in units of one row group by one panel.
void Shares::ForEachBlock(absl::FunctionRef<void(IndexRange, IndexRange)> body) {
  using enum ScalarOp;
  StepBuilder& b = c_.builder;
  const auto scaled = [&](Value index, const Extent& times, const Extent& over) {
    return b.WithSize(kDiv, b.WithSize(kMul, index, times), over);
  };
  const auto indices = [&](IndexRange range, int64_t size, int axis) -> IndexRange {
    return {b.WithNumber(kMul, range.begin, size),
            b.WithSize(kMin, b.WithNumber(kMul, range.end, size), c_.kernel.extents[axis])};
  };
  const Extent matrix_units = groups_ * panels_;
  const IndexRange units = {
      scaled(b.Pure({.opcode = Opcode::kTaskBegin}), matrices_ * matrix_units, tasks_),
      scaled(b.Pure({.opcode = Opcode::kTaskEnd}), matrices_ * matrix_units, tasks_)};
  const auto run_matrix = [&](Value matrix) {
    c_.MoveToMatrix(matrix);
    b.Loop(b.Index(0), b.Size(column_blocks_), 1, [&](Value block) {
      const IndexRange panels = {scaled(block, panels_, column_blocks_),
                                 scaled(b.WithNumber(kAdd, block, 1), panels_, column_blocks_)};
      const Value width = c_.Sub(panels.end, panels.begin);
      const Value first_unit =
          b.WithSize(kMul, c_.Add(b.WithSize(kMul, matrix, panels_), panels.begin), groups_);
      const auto nearest_group = [&](Value unit) {
        const Value inside = b.WithNumber(kMax, c_.Sub(unit, first_unit), 0);
        return b.WithSize(kMin, b.Binary(kDiv, c_.Add(inside, b.WithNumber(kDiv, width, 2)), width),
                          groups_);
      };
      const IndexRange groups = {nearest_group(units.begin), nearest_group(units.end)};
      b.If(b.Binary(kLess, groups.begin, groups.end), [&] {
        body(indices(groups, c_.schedule.group_rows, c_.m),
             indices(panels, c_.schedule.tile_columns, c_.n));
      });
    });
  };
  if (matrices_ == 1) {
    run_matrix(b.Index(0));
    return;
  }
  const Value last = b.WithSize(kDiv, b.WithNumber(kSub, units.end, 1), matrix_units);
  b.Loop(b.WithSize(kDiv, units.begin, matrix_units), b.WithNumber(kAdd, last, 1), 1, run_matrix);
}

Step Shares::FinishStep() {
  Step step = std::move(c_.builder).FinishStep();
  step.task_count = tasks_ * c_.schedule.is_launched;
  step.task_cost = c_.program.formulas.CeilDiv(nanoseconds_, tasks_);
  step.runs_alone = tasks_ != 1;
  step.schedule =
      absl::StrCat(step.runs_alone ? "a task for each thread, " : "1 task, ", Print(c_.schedule));
  return step;
}

}  // namespace opkiln::cpu
