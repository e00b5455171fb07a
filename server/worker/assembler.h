// NVIDIA's ptxas, run as a child process.

#ifndef OPKILN_SERVER_WORKER_ASSEMBLER_H_
#define OPKILN_SERVER_WORKER_ASSEMBLER_H_

#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace opkiln {

// Such as "13.0.88". `ptxas` is a path, or a name on PATH. If it is empty, so is the version.
absl::StatusOr<std::string> AssemblerVersion(const std::string& ptxas);

struct Assembly {
  std::string cubin;
  std::string report;  // Each kernel's registers and spills.
};

absl::StatusOr<Assembly> Assemble(const std::string& ptxas, std::string_view ptx,
                                  std::string_view architecture);

}  // namespace opkiln

#endif  // OPKILN_SERVER_WORKER_ASSEMBLER_H_
