// What the CPU under this process can run.

#ifndef OPKILN_CLIENT_RUNTIME_CPU_FEATURES_H_
#define OPKILN_CLIENT_RUNTIME_CPU_FEATURES_H_

#include <string>
#include <string_view>

#include "client/runtime/status.h"

namespace opkiln::runtime {

// Whether both the CPU and the operating system support a feature, named as LLVM does. False for a
// name that no target uses.
bool CpuSupports(std::string_view feature);

// The best named target that this CPU can run: what "host" stands for.
Result<std::string> HostTarget();

}  // namespace opkiln::runtime

#endif  // OPKILN_CLIENT_RUNTIME_CPU_FEATURES_H_
