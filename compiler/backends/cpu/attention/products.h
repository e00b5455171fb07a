// The matrix products in an attention kernel.

#ifndef OPKILN_COMPILER_BACKENDS_CPU_ATTENTION_PRODUCTS_H_
#define OPKILN_COMPILER_BACKENDS_CPU_ATTENTION_PRODUCTS_H_

#include <optional>

#include "compiler/backends/cpu/attention/block.h"
#include "compiler/backends/cpu/contraction/lookahead.h"
#include "compiler/backends/cpu/contraction/packing.h"
#include "compiler/backends/cpu/contraction/sums.h"

namespace opkiln::cpu {

// All operands and sums are in the thread's scratch, with room for whole tiles. So no tile needs
// code for a tail.
class BlockProduct {
 public:
  enum class Role : uint8_t {
    kScores,       // [queries, head] by [head, keys].
    kOverKeys,     // [queries, keys] by [keys, head].
    kOverQueries,  // [keys, queries] by [queries, head], summed over all blocks.
  };

  BlockProduct(StepBuilder& builder, Program& program, const Kernel& kernel,
               const ContractionSchedule& schedule, Role role, int64_t block_rows);
  BlockProduct(const BlockProduct&) = delete;
  BlockProduct& operator=(const BlockProduct&) = delete;

  void StartMatrix(loop::Value matrix);
  // `scores` is the result for the first role, and the left operand for the others.
  void Multiply(const QueryBlock& block, const ScratchMatrix& scores);
  void FinishMatrix();

 private:
  void ComputeScores(const QueryBlock& block, const ScratchMatrix& scores);
  void SumOverKeys(const QueryBlock& block, const ScratchMatrix& scores);
  void SumOverQueries(const QueryBlock& block, const ScratchMatrix& scores);

  // With an element for each step along a row, which may be a pair.
  ScratchMatrix BySteps(ScratchMatrix rows);
  ScratchMatrix PairRows(const QueryBlock& block, const ScratchMatrix& scores);
  Extent WholeTiles(int axis);

  // Rows are counted in `left` and `sums`, and the depth in `left` and the packed panels.
  void MultiplyTiles(const ScratchMatrix& left, IndexRange rows, IndexRange columns,
                     IndexRange depth, const ScratchMatrix& sums);
  void MultiplyTile(const ScratchMatrix& left, loop::Value panel, loop::Value steps,
                    const ScratchMatrix& sums);

  ContractionContext c_;
  StepBuilder& b_;
  const Role role_;
  const int64_t block_rows_;
  PackedPanels right_;
  std::optional<PackedRows> left_;
  std::optional<SumBlock> sums_;
  std::optional<ScratchMatrix> pairs_;
};

}  // namespace opkiln::cpu

#endif  // OPKILN_COMPILER_BACKENDS_CPU_ATTENTION_PRODUCTS_H_
