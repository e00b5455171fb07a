// Which memory a kernel asks for ahead of its use.
//
// A core's own prefetcher follows only long runs, and only while the program reads them. It rests
// during the later passes over a row, and starts afresh at each new row of a tile.

#ifndef OPKILN_COMPILER_BACKENDS_CPU_PREFETCH_H_
#define OPKILN_COMPILER_BACKENDS_CPU_PREFETCH_H_

#include <cstdint>
#include <vector>

#include "compiler/backends/cpu/schedule.h"
#include "compiler/kernel/stages.h"

namespace opkiln::cpu {

struct Prefetch {
  const Access* access = nullptr;  // Into the kernel.
  int axis = 0;
  int64_t distance = 0;  // In indices of that axis.
};

std::vector<Prefetch> PlanPrefetches(const Program& program, const Kernel& kernel,
                                     const Schedule& schedule, const StagePlan& stages);

}  // namespace opkiln::cpu

#endif  // OPKILN_COMPILER_BACKENDS_CPU_PREFETCH_H_
