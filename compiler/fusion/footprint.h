#ifndef OPKILN_COMPILER_FUSION_FOOTPRINT_H_
#define OPKILN_COMPILER_FUSION_FOOTPRINT_H_

#include <algorithm>

#include "absl/container/flat_hash_set.h"
#include "compiler/kernel/kernel.h"

namespace opkiln {

// The memory that some kernels touch.
class Footprint {
 public:
  explicit Footprint(const Program& program) : program_(program) {}

  void Add(const Kernel& kernel) {
    for (const Access& load : kernel.loads) read_.insert(MemoryOf(load));
    for (const Store& store : kernel.stores) written_.insert(MemoryOf(store.access));
  }

  // Whether `later` must run after them.
  bool Precedes(const Kernel& later) const {
    const auto is_written = [&](const Access& access) {
      return written_.contains(MemoryOf(access));
    };
    const auto is_touched = [&](const Store& store) {
      return is_written(store.access) || read_.contains(MemoryOf(store.access));
    };
    return std::ranges::any_of(later.loads, is_written) ||
           std::ranges::any_of(later.stores, is_touched);
  }

 private:
  int MemoryOf(const Access& access) const { return program_.MemoryOf(access.buffer); }

  const Program& program_;
  absl::flat_hash_set<int> read_;
  absl::flat_hash_set<int> written_;
};

}  // namespace opkiln

#endif  // OPKILN_COMPILER_FUSION_FOOTPRINT_H_
