#ifndef OPKILN_SERVER_TLS_H_
#define OPKILN_SERVER_TLS_H_

#include <grpcpp/security/server_credentials.h>

#include <memory>

#include "absl/status/statusor.h"
#include "server/tls_files.h"

namespace opkiln {

// Reads the files again each minute, so a renewed certificate needs no restart.
absl::StatusOr<std::shared_ptr<grpc::ServerCredentials>> ServerCredentialsFor(const TlsFiles& tls);

}  // namespace opkiln

#endif  // OPKILN_SERVER_TLS_H_
