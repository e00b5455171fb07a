#ifndef OPKILN_COMPILER_BACKENDS_ASCEND_CORES_H_
#define OPKILN_COMPILER_BACKENDS_ASCEND_CORES_H_

#include <cstdint>
#include <span>

#include "compiler/backends/ascend/schedule.h"

namespace opkiln::ascend {

// Sets the schedule's shares, as multiples of `steps`, for at most `cores` cores. No two of them
// write within one block of memory. A kernel gets fewer cores where more would mostly repeat each
// other's loads.
Schedule ShareAmongCores(Program& program, const Kernel& kernel, int cores,
                         std::span<const int64_t> steps);

}  // namespace opkiln::ascend

#endif  // OPKILN_COMPILER_BACKENDS_ASCEND_CORES_H_
