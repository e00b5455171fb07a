#ifndef OPKILN_SERVER_AUTH_TLS_H_
#define OPKILN_SERVER_AUTH_TLS_H_

#include <memory>
#include <string>

#include "absl/status/statusor.h"

namespace grpc {
class ServerCredentials;
}  // namespace grpc

namespace opkiln {

// Paths of PEM files. Without a certificate there is no TLS.
struct TlsFiles {
  std::string certificate;
  std::string key;
  std::string client_ca;  // If set, every client must show a certificate that it has signed.
};

// Reads the files again each minute, so a renewed certificate needs no restart.
absl::StatusOr<std::shared_ptr<grpc::ServerCredentials>> ServerCredentialsFor(const TlsFiles& tls);

}  // namespace opkiln

#endif  // OPKILN_SERVER_AUTH_TLS_H_
