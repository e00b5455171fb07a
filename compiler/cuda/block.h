#ifndef OPKILN_COMPILER_CUDA_BLOCK_H_
#define OPKILN_COMPILER_CUDA_BLOCK_H_

#include <cstdint>
#include <span>

#include "compiler/cuda/schedule.h"
#include "compiler/loop/builder.h"
#include "compiler/plan/step_builder.h"

namespace opkiln::cuda {

// A thread's and its block's numbers in one dimension of the schedule.
struct Place {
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

// Where a thread stands in the grid, and how it talks to the others of its block.
class Block {
 public:
  Block(StepBuilder& builder, const Schedule& schedule);

  const Place& along() const { return along_; }
  const Place& across() const { return across_; }
  int64_t shared_bytes() const { return shared_bytes_; }

  // Leaves in each partial the result over all threads that differ only in `place`: by shuffles
  // within a warp, then through shared memory. The order is fixed. All threads must get here.
  void AllReduce(const Place& place, std::span<Partial> partials);

  void Barrier();

 private:
  loop::Value ReduceInWarp(Partial partial, int first_bit, int end_bit);
  void ReduceAcrossWarps(const Place& place, const Place& other, std::span<Partial> partials,
                         std::span<const loop::Value> slots);

  loop::Builder& builder_;
  Place along_;
  Place across_;
  int64_t shared_in_use_ = 0;
  int64_t shared_bytes_ = 0;
};

}  // namespace opkiln::cuda

#endif  // OPKILN_COMPILER_CUDA_BLOCK_H_
