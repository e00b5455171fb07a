#ifndef OPKILN_COMPILER_BACKENDS_CPU_ATTENTION_SOFTMAX_H_
#define OPKILN_COMPILER_BACKENDS_CPU_ATTENTION_SOFTMAX_H_

#include <map>
#include <optional>

#include "compiler/backends/cpu/accumulator.h"
#include "compiler/backends/cpu/attention/block.h"
#include "compiler/kernel/stages.h"

namespace opkiln::cpu {

// The passes over the rows of a block, between an attention kernel's products.
class BlockSoftmax {
 public:
  // The references must outlive it. `queries` are those of a matrix.
  BlockSoftmax(StepBuilder& builder, Program& program, const Kernel& kernel,
               const Schedule& schedule, Extent queries, const BlockValues& values);

  // From the first key to the last for which `mask` holds in some row of the block, in whole
  // vectors.
  IndexRange UnmaskedKeys(const QueryBlock& block, ExprId mask);
  // Those that `Run` reads for a block: its keys in whole steps.
  IndexRange KeysRead(const QueryBlock& block);

  // Leaves zeros after each row that it writes to the block's values.
  void Run(const QueryBlock& block);

 private:
  void ForEachRow(const QueryBlock& block, absl::FunctionRef<void(const Point&)> body);
  void Cover(IndexRange keys, const Point& row, absl::FunctionRef<void(const Point&)> body);
  void RunStage(const Stage& stage, const Point& row, IndexRange keys);
  void EmitBody(const Stage& stage, const Point& point, std::span<Accumulator> accumulators);
  void EmitStores(std::span<const Store* const> stores, const Point& point,
                  loop::Evaluator& evaluator);
  loop::Evaluator EvaluatorAt(const Point& point);
  std::optional<loop::Copies> LookUp(const Point& point, ExprId id);

  // In a row of the thread's scratch.
  loop::Value RowOf(BufferId buffer) { return values_.at(buffer).At(b_, row_, b_.Index(0)); }
  loop::Copies LoadVectors(loop::Value row, const Point& point);
  void StoreVectors(loop::Value row, const Point& point, const loop::Copies& values);

  StepBuilder& b_;
  Program& program_;
  const Kernel& kernel_;
  const Schedule& schedule_;
  const Extent queries_;
  const BlockValues& values_;
  const StagePlan plan_;
  const int key_axis_;
  std::map<ExprId, loop::Value> kept_rows_;
  // Of the current row: its place in the block, and what earlier stages have kept and reduced.
  loop::Value row_ = 0;
  std::map<ExprId, loop::Value> readable_;
  std::map<ExprId, loop::Copies> finished_;
};

}  // namespace opkiln::cpu

#endif  // OPKILN_COMPILER_BACKENDS_CPU_ATTENTION_SOFTMAX_H_
