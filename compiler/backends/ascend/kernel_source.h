#ifndef OPKILN_COMPILER_BACKENDS_ASCEND_KERNEL_SOURCE_H_
#define OPKILN_COMPILER_BACKENDS_ASCEND_KERNEL_SOURCE_H_

#include <span>
#include <string>

#include "abi/artifact.h"

namespace opkiln::ascend {

// One kernel and its tables, in terms of the prelude. `bindings` are those of any of its steps.
std::string PrintKernel(const abi::tile::Function& function,
                        std::span<const abi::Binding> bindings);

}  // namespace opkiln::ascend

#endif  // OPKILN_COMPILER_BACKENDS_ASCEND_KERNEL_SOURCE_H_
