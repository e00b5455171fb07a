#ifndef OPKILN_COMPILER_BACKENDS_CUDA_BLOCK_H_
#define OPKILN_COMPILER_BACKENDS_CUDA_BLOCK_H_

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "absl/functional/function_ref.h"
#include "compiler/backends/cuda/schedule.h"
#include "compiler/loop/builder.h"
#include "compiler/loop/evaluator.h"
#include "compiler/plan/step_builder.h"

namespace opkiln::cuda {

// A thread's and its block's numbers in one dimension of the schedule.
struct GridIndex {
  const Dimension* dimension = nullptr;
  loop::Value thread = 0;
  loop::Value block = 0;
  int spacing = 1;  // Between the indices in the block of threads that are neighbours here.
};

// A value that the threads of a dimension are to reduce.
struct Partial {
  loop::Value value = 0;
  Combiner combiner = Combiner::kSum;
};

// A value joined over the threads before this one in a dimension, and over all of them.
struct Prefix {
  loop::Value before = 0;
  loop::Value total = 0;
};

// Where a thread stands in the grid, and how it talks to the others of its block.
class Block {
 public:
  Block(StepBuilder& builder, const Schedule& schedule);

  const GridIndex& along() const { return along_; }
  const GridIndex& across() const { return across_; }
  int64_t shared_bytes() const { return shared_bytes_; }

  // Whether this block applies a scatter's update to `offset`. Nothing if it applies them all.
  std::optional<loop::Value> Owns(loop::Value offset);

  // Leaves in each partial the result over all threads that differ only in `place`: by shuffles
  // within a warp, then through shared memory. The order is fixed. All threads must get here.
  void AllReduce(const GridIndex& place, std::span<Partial> partials);

  // Scans each partial over the threads along the schedule. All threads must get here.
  std::vector<Prefix> ScanAlong(std::span<const Partial> partials);

  // For a schedule with a shared tile: this block with its threads' numbers exchanged, so that a
  // warp lies along. `transposed` is the schedule with its threads and copies exchanged.
  Block Transposed(const Schedule& transposed) const;
  // Takes the copies that this thread has in the transposed block, and gives those that it has in
  // this one. All threads must get here.
  loop::Copies TransposeBack(const loop::Copies& values);

  void Barrier();
  // Lets shared memory be used again, as the next trip of a loop will.
  void ReleaseShared();

 private:
  // Is given a partial's number, and for some of the warps their numbers and their values. The
  // other warps' are with other threads of this warp, `readers` in all.
  using WarpsReader = absl::FunctionRef<void(size_t partial, const loop::Copies& warps,
                                             const loop::Copies& values, int readers)>;

  // Waits for the block to be done with what is in use, if there is no room beside it.
  loop::Value TakeShared(DType dtype, int64_t bytes);
  loop::Value Exchange(loop::Value value, int bit);
  loop::Value ReduceInWarp(const GridIndex& place, Partial partial, int threads);
  void ShareAmongWarps(const GridIndex& place, std::span<const Partial> partials, WarpsReader read);
  loop::Value WarpOf(const GridIndex& place);

  loop::Builder& builder_;
  int owners_;
  GridIndex along_;
  GridIndex across_;
  int64_t shared_in_use_ = 0;
  int64_t shared_bytes_ = 0;
};

}  // namespace opkiln::cuda

#endif  // OPKILN_COMPILER_BACKENDS_CUDA_BLOCK_H_
