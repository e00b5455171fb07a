#include "compiler/backends/cpu/attention/lower.h"

#include <algorithm>
#include <deque>
#include <utility>

#include "absl/strings/str_cat.h"
#include "compiler/backends/cpu/attention/products.h"
#include "compiler/backends/cpu/attention/softmax.h"
#include "compiler/backends/cpu/contraction/shares.h"

namespace opkiln::cpu {
namespace {

using loop::Opcode;
using loop::Value;

//   for each matrix:                 pack its keys and values
//     for each block of queries:
//       find the keys that are not masked, and compute their scores
//       pass over each row, a stage at a time
//       multiply the results by the values, or add to the gradients of the keys and values
class AttentionLowering {
 public:
  AttentionLowering(Program& program, const Kernel& kernel, const AttentionSchedule& schedule)
      : program_(program),
        parts_(std::get<AttentionKernel>(kernel.kind)),
        schedule_(schedule),
        matrices_(kernel.extents[0]),
        queries_(kernel.extents[1]),
        keys_(kernel.extents[2]),
        b_(program),
        softmax_(b_, program, parts_.softmax.front(), schedule.softmax, queries_, values_) {
    using Role = BlockProduct::Role;
    for (size_t i = 0; i < parts_.scores.size(); ++i)
      products_.emplace_back(b_, program, parts_.scores[i], schedule.scores[i], Role::kScores,
                             schedule.block_rows);
    for (size_t i = 0; i < parts_.products.size(); ++i) {
      const Kernel& part = parts_.products[i];
      products_.emplace_back(b_, program, part, schedule.products[i],
                             SumsOverQueries(part) ? Role::kOverQueries : Role::kOverKeys,
                             schedule.block_rows);
    }
    AllocateValues();
  }

  // Each task takes an equal run of units. A unit is a block of queries, or a whole matrix where
  // its blocks add to the same sums.
  Step Run() && {
    using enum ScalarOp;
    Formulas& f = program_.formulas;
    const bool takes_matrices = std::ranges::any_of(parts_.products, SumsOverQueries);
    const Extent units_per_matrix = takes_matrices ? 1 : f.CeilDiv(queries_, schedule_.block_rows);
    const Extent units = matrices_ * units_per_matrix;
    const Extent nanoseconds = Nanoseconds();
    const Extent tasks =
        f.Min(f.Min(f.Max(f.CeilDiv(nanoseconds, kMinTaskNanoseconds), 1), units), f.Threads());

    const auto first_unit = [&](Opcode task) {
      return b_.WithSize(kDiv, b_.WithSize(kMul, b_.Pure({.opcode = task}), units), tasks);
    };
    const IndexRange mine = {first_unit(Opcode::kTaskBegin), first_unit(Opcode::kTaskEnd)};
    const Value last_matrix = b_.WithSize(kDiv, b_.WithNumber(kSub, mine.end, 1), units_per_matrix);
    b_.Loop(
        b_.WithSize(kDiv, mine.begin, units_per_matrix), b_.WithNumber(kAdd, last_matrix, 1), 1,
        [&](Value matrix) {
          const auto query_of = [&](Value unit) {
            const Value block = b_.WithNumber(
                kMax, b_.Binary(kSub, unit, b_.WithSize(kMul, matrix, units_per_matrix)), 0);
            return b_.WithSize(kMin, b_.WithNumber(kMul, block, schedule_.block_rows), queries_);
          };
          EmitMatrix(matrix, takes_matrices ? IndexRange{b_.Index(0), b_.Size(queries_)}
                                            : IndexRange{query_of(mine.begin), query_of(mine.end)});
        });

    Step step = std::move(b_).FinishStep();
    step.task_count = tasks;
    step.task_cost = f.CeilDiv(nanoseconds, tasks);
    step.runs_alone = tasks != 1;
    step.schedule =
        absl::StrCat(step.runs_alone ? "a task for each thread, " : "1 task, ", Print(schedule_));
    return step;
  }

 private:
  Extent Nanoseconds() {
    Formulas& f = program_.formulas;
    Extent products;
    for (const auto* parts : {&parts_.scores, &parts_.products}) {
      for (const Kernel& part : *parts) {
        const Extent per_matrix = part.ElementsIn(~(AxisBit(part.rank() - 3) - 1));
        products = f.Add(products, f.CeilDiv(per_matrix, kVectorProductsPerNanosecond *
                                                             schedule_.softmax.lanes));
      }
    }
    return products * matrices_;
  }

  // What the softmax stores takes the place of scores, where their dtypes allow.
  void AllocateValues() {
    Formulas& f = program_.formulas;
    int overhang = 2 * schedule_.softmax.lanes + kZerosAfterRow;
    for (const ContractionSchedule& scores : schedule_.scores)
      overhang = std::max(overhang, scores.tile_columns);
    const auto allocate = [&](DType dtype) -> ScratchMatrix {
      const Extent pitch = OddPitch(f, f.Add(keys_, overhang), kCacheLine / ByteWidth(dtype));
      return {b_.AllocateThreadScratch(f, dtype, pitch * schedule_.block_rows), pitch};
    };
    const DType accumulator = program_.buffers[ResultOf(parts_.scores.front())].dtype;
    std::vector<ScratchMatrix> replaceable;
    for (const Kernel& part : parts_.scores)
      replaceable.push_back(values_[ResultOf(part)] = allocate(accumulator));
    for (size_t i = 0; i < parts_.products.size(); ++i) {
      const BufferId buffer = parts_.products[i].PlainLeftOperand()->buffer;
      const DType factor = schedule_.products[i].factor;
      if (values_.contains(buffer)) continue;
      if (factor != accumulator || replaceable.empty() || !program_.buffers[buffer].is_local) {
        values_[buffer] = allocate(factor);
        continue;
      }
      values_[buffer] = replaceable.back();
      replaceable.pop_back();
    }
  }

  static BufferId ResultOf(const Kernel& scores) { return scores.stores.front().access.buffer; }

  void EmitMatrix(Value matrix, IndexRange queries) {
    for (BlockProduct& product : products_) product.StartMatrix(matrix);
    ForEachPiece(b_, queries, schedule_.block_rows, [&](IndexRange rows) {
      QueryBlock block = {matrix, rows, {b_.Index(0), b_.Size(keys_)}};
      if (schedule_.mask) block.keys = softmax_.UnmaskedKeys(block, *schedule_.mask);
      auto product = products_.begin();
      for (const Kernel& part : parts_.scores)
        (product++)->Multiply({matrix, rows, softmax_.KeysRead(block)}, values_.at(ResultOf(part)));
      softmax_.Run(block);
      for (const Kernel& part : parts_.products)
        (product++)->Multiply(block, values_.at(part.PlainLeftOperand()->buffer));
    });
    for (BlockProduct& product : products_) product.FinishMatrix();
  }

  Program& program_;
  const AttentionKernel& parts_;
  const AttentionSchedule& schedule_;
  const Extent matrices_;
  const Extent queries_;
  const Extent keys_;
  StepBuilder b_;
  BlockValues values_;
  BlockSoftmax softmax_;
  std::deque<BlockProduct> products_;  // Those of the scores first.
};

}  // namespace

Step LowerAttention(Program& program, const Kernel& kernel, const AttentionSchedule& schedule) {
  return AttentionLowering(program, kernel, schedule).Run();
}

}  // namespace opkiln::cpu
