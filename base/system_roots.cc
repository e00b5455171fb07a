#include "base/system_roots.h"

#include <unistd.h>

#include <cstdlib>

namespace opkiln {

absl::StatusOr<std::string> SystemRootsPath() {
  if (const char* named = std::getenv("SSL_CERT_FILE"); named != nullptr && *named != '\0')
    return named;
  for (const char* path : {"/etc/ssl/certs/ca-certificates.crt",  // Debian, Ubuntu and Arch
                           "/etc/pki/tls/certs/ca-bundle.crt",    // RHEL
                           "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",  // Fedora
                           "/etc/ssl/ca-bundle.pem"}) {                          // SUSE
    if (access(path, R_OK) == 0) return path;
  }
  return absl::FailedPreconditionError(
      "this system has no trusted authorities; install ca-certificates, or name an authority");
}

}  // namespace opkiln
