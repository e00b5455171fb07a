#ifndef OPKILN_COMPILER_BACKENDS_REGISTRY_H_
#define OPKILN_COMPILER_BACKENDS_REGISTRY_H_

#include <memory>

#include "compiler/backends/backend.h"

namespace opkiln {

// The target must come from FindTarget, and outlive the result.
std::unique_ptr<Backend> NewBackend(const Target& target);

}  // namespace opkiln

#endif  // OPKILN_COMPILER_BACKENDS_REGISTRY_H_
