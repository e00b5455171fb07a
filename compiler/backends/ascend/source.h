#ifndef OPKILN_COMPILER_BACKENDS_ASCEND_SOURCE_H_
#define OPKILN_COMPILER_BACKENDS_ASCEND_SOURCE_H_

#include <string>

#include "abi/artifact.h"

namespace opkiln::ascend {

// C++ for the PTO tile library: a kernel for each function of the artifact's tile program, with a
// statement for each instruction, and the host's functions that launch them.
std::string PrintSource(const abi::Artifact& artifact);

}  // namespace opkiln::ascend

#endif  // OPKILN_COMPILER_BACKENDS_ASCEND_SOURCE_H_
