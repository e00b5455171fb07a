// Schedules kernels for CPUs and lowers them to vector loops. A task is a tile.

#ifndef OPKILN_COMPILER_BACKENDS_CPU_BACKEND_H_
#define OPKILN_COMPILER_BACKENDS_CPU_BACKEND_H_

#include <memory>

#include "compiler/backends/backend.h"

namespace opkiln::cpu {

std::unique_ptr<Backend> NewBackend(const Target& target);

}  // namespace opkiln::cpu

#endif  // OPKILN_COMPILER_BACKENDS_CPU_BACKEND_H_
