#ifndef OPKILN_BASE_SYSTEM_ROOTS_H_
#define OPKILN_BASE_SYSTEM_ROOTS_H_

#include <string>

#include "absl/status/statusor.h"

namespace opkiln {

// The PEM file of the authorities that this system trusts, or $SSL_CERT_FILE. The libraries' own
// defaults are paths of the machine that built them.
absl::StatusOr<std::string> SystemRootsPath();

}  // namespace opkiln

#endif  // OPKILN_BASE_SYSTEM_ROOTS_H_
