// Names generated code for Linux's perf, which reads /tmp/perf-PID.map.

#ifndef OPKILN_CLIENT_RUNTIME_PERF_MAP_H_
#define OPKILN_CLIENT_RUNTIME_PERF_MAP_H_

#include <string_view>

#include "client/runtime/code_image.h"

namespace opkiln::runtime {

// Does nothing unless $OPKILN_PERF_MAP is 1. A failure only leaves the code without a name.
// Thread-safe.
void AddToPerfMap(const CodeImage& code, std::string_view name);

}  // namespace opkiln::runtime

#endif  // OPKILN_CLIENT_RUNTIME_PERF_MAP_H_
