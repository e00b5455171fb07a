// What a back end makes of a kernel.

#ifndef OPKILN_COMPILER_PLAN_STEP_H_
#define OPKILN_COMPILER_PLAN_STEP_H_

#include <string>
#include <variant>
#include <vector>

#include "abi/tile_program.h"
#include "compiler/kernel/kernel.h"
#include "compiler/loop/loop_ir.h"

namespace opkiln {

// A buffer's address, or a size that only the launch knows.
using StepParameter = std::variant<BufferId, Extent>;

// A back end uses one of these for all its steps.
using StepFunction = std::variant<loop::Function, abi::tile::Function>;

struct Step {
  StepFunction function;
  // The function numbers these by first use, so equal kernels over other buffers share code.
  std::vector<StepParameter> parameters;
  std::vector<BufferId> written;
  Extent task_count = 1;
  Extent task_cost = 1;
  Extent thread_scratch_bytes;
  // It has a task for each thread, so other tasks in its wave would only upset the balance.
  bool runs_alone = false;
  // It need not wait for the steps that wrote its results' buffers before it.
  bool writes_independently = false;
  std::string schedule;  // For people.
};

struct NamedFunction {
  std::string symbol;
  StepFunction function;
};

}  // namespace opkiln

#endif  // OPKILN_COMPILER_PLAN_STEP_H_
