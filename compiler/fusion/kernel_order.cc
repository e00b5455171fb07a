#include "compiler/fusion/kernel_order.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>
#include <vector>

namespace opkiln {
namespace {

// By kernel: those that must run before it.
std::vector<std::set<int>> FindPredecessors(const Program& program) {
  std::map<int, int> last_writer;
  std::map<int, std::vector<int>> readers;
  std::vector<std::set<int>> predecessors(program.kernels.size());
  for (int k = 0; k < std::ssize(program.kernels); ++k) {
    const auto follow_writer = [&](int memory) {
      if (last_writer.contains(memory)) predecessors[k].insert(last_writer[memory]);
    };
    for (const Access& load : program.kernels[k].loads) {
      follow_writer(program.MemoryOf(load.buffer));
      readers[program.MemoryOf(load.buffer)].push_back(k);
    }
    for (const Store& store : program.kernels[k].stores) {
      const int memory = program.MemoryOf(store.access.buffer);
      follow_writer(memory);
      for (const int reader : std::exchange(readers[memory], {})) predecessors[k].insert(reader);
      last_writer[memory] = k;
    }
    predecessors[k].erase(k);
  }
  return predecessors;
}

class KernelOrder {
 public:
  explicit KernelOrder(const Program& program)
      : waits_for_(FindPredecessors(program)),
        successors_(waits_for_.size()),
        has_run_(waits_for_.size()) {
    for (int k = 0; k < std::ssize(waits_for_); ++k) {
      for (const int predecessor : waits_for_[k]) successors_[predecessor].push_back(k);
    }
  }

  std::vector<int> Find() && {
    for (int k = 0; k < std::ssize(waits_for_); ++k) {
      if (successors_[k].empty()) RunWithPredecessors(k);
    }
    return std::move(order_);
  }

 private:
  // The latest predecessor goes first. It has the longest chain before it.
  void RunWithPredecessors(int goal) {
    std::vector<int> pending = {goal};
    while (!pending.empty()) {
      const int k = pending.back();
      if (!waits_for_[k].empty()) {
        pending.push_back(*waits_for_[k].rbegin());
        continue;
      }
      pending.pop_back();
      if (!has_run_[k]) Run(k);
    }
  }

  void Run(int k) {
    has_run_[k] = true;
    order_.push_back(k);
    for (const int successor : successors_[k]) {
      waits_for_[successor].erase(k);
      if (waits_for_[successor].empty() && successors_[successor].empty()) Run(successor);
    }
  }

  std::vector<std::set<int>> waits_for_;
  std::vector<std::vector<int>> successors_;
  std::vector<bool> has_run_;
  std::vector<int> order_;
};

}  // namespace

void OrderForShortLifetimes(Program& program) {
  const auto multiplies = [](const Kernel& kernel) {
    return kernel.Is<ContractionKernel>() || kernel.Is<AttentionKernel>();
  };
  if (std::ranges::none_of(program.kernels, multiplies)) return;
  std::vector<Kernel> kernels;
  for (const int k : KernelOrder(program).Find()) kernels.push_back(std::move(program.kernels[k]));
  program.kernels = std::move(kernels);
}

}  // namespace opkiln
