// What a back end makes of a kernel.

#ifndef OPKILN_COMPILER_PLAN_STEP_H_
#define OPKILN_COMPILER_PLAN_STEP_H_

#include <cstdint>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "compiler/fusion/kernel.h"
#include "compiler/loop/builder.h"
#include "compiler/loop/loop_ir.h"

namespace opkiln {

struct LoweredStep {
  loop::Function function;
  // The function numbers its buffers by first use, so equal kernels over other buffers share code.
  std::vector<BufferId> buffers;
  std::vector<BufferId> written;
  int64_t task_count = 1;
  int64_t task_cost = 1;
  int64_t thread_scratch_bytes = 0;
  std::string schedule;  // For people.

  // The pointer to a buffer, which is added to `buffers` if it is new.
  loop::Value PointerTo(loop::Builder& builder, const Program& program, BufferId buffer);
};

// Says that this many tasks each reduce a share of the combined axes. If they are several, the
// kernel's combining stores change to scratch buffers, with part p's results at p times their
// number.
using SplitInto = absl::FunctionRef<void(int64_t parts)>;

// Lowers each kernel in turn with `lower`, which must first call its SplitInto. A split kernel is
// followed by one that joins the parts in a fixed order, and which may be split in its turn.
std::vector<LoweredStep> LowerEachKernel(
    Program& program, absl::FunctionRef<LoweredStep(const Kernel&, SplitInto)> lower);

}  // namespace opkiln

#endif  // OPKILN_COMPILER_PLAN_STEP_H_
