// Tiles kernels for Ascend's vector cores, and prints the tile program as C++. A task is a core.

#ifndef OPKILN_COMPILER_BACKENDS_ASCEND_BACKEND_H_
#define OPKILN_COMPILER_BACKENDS_ASCEND_BACKEND_H_

#include <memory>

#include "compiler/backends/backend.h"

namespace opkiln::ascend {

std::unique_ptr<Backend> NewBackend(const Target& target);

}  // namespace opkiln::ascend

#endif  // OPKILN_COMPILER_BACKENDS_ASCEND_BACKEND_H_
