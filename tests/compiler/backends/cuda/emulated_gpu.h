#ifndef OPKILN_TESTS_COMPILER_BACKENDS_CUDA_EMULATED_GPU_H_
#define OPKILN_TESTS_COMPILER_BACKENDS_CUDA_EMULATED_GPU_H_

#include <functional>

#include "compiler/loop/loop_ir.h"
#include "tests/compiler/harness/machine.h"

namespace opkiln::testing {

// Changes the first step's function before it runs.
using Sabotage = std::function<void(loop::Function&)>;

Machine EmulatedGpu(const Sabotage& sabotage = nullptr);

}  // namespace opkiln::testing

#endif  // OPKILN_TESTS_COMPILER_BACKENDS_CUDA_EMULATED_GPU_H_
