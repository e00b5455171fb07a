#include "server/auth/tls.h"

#include <grpcpp/security/server_credentials.h>
#include <grpcpp/security/tls_certificate_provider.h>
#include <grpcpp/security/tls_credentials_options.h>
#include <openssl/pem.h>
#include <openssl/x509.h>

#include <string>

#include "absl/strings/str_cat.h"
#include "base/file.h"
#include "base/owned.h"
#include "base/status_macros.h"
#include "server/auth/plain_credentials.h"

namespace opkiln {
namespace {

constexpr unsigned kCertificateRefreshSeconds = 60;

// gRPC would start all the same, and fail every handshake.
bool KeyFitsCertificate(const TlsFiles& tls) {
  const Owned<BIO, BIO_free> certificate_file(BIO_new_file(tls.certificate.c_str(), "r"));
  const Owned<BIO, BIO_free> key_file(BIO_new_file(tls.key.c_str(), "r"));
  if (!certificate_file || !key_file) return false;
  const Owned<X509, X509_free> certificate(
      PEM_read_bio_X509(certificate_file.get(), nullptr, nullptr, nullptr));
  const Owned<EVP_PKEY, EVP_PKEY_free> key(
      PEM_read_bio_PrivateKey(key_file.get(), nullptr, nullptr, nullptr));
  return certificate && key && X509_check_private_key(certificate.get(), key.get()) == 1;
}

}  // namespace

absl::StatusOr<std::shared_ptr<grpc::ServerCredentials>> ServerCredentialsFor(const TlsFiles& tls) {
  if (tls.certificate.empty()) return PlainServerCredentials();
  // gRPC would wait silently for an unreadable or empty file to be filled.
  for (const std::string& path : {tls.certificate, tls.key, tls.client_ca}) {
    if (path.empty()) continue;
    OPKILN_ASSIGN_OR_RETURN(const std::string start, ReadFile(path, 1));
    if (start.empty()) return absl::InvalidArgumentError(path + " is empty");
  }
  const auto files = std::make_shared<grpc::experimental::FileWatcherCertificateProvider>(
      tls.key, tls.certificate, tls.client_ca, kCertificateRefreshSeconds);
  if (const absl::Status valid = files->ValidateCredentials(); !valid.ok()) {
    return absl::InvalidArgumentError(absl::StrCat("the TLS files are not PEM: ", valid.message()));
  }
  if (!KeyFitsCertificate(tls))
    return absl::InvalidArgumentError(
        absl::StrCat(tls.key, " does not belong to ", tls.certificate));
  grpc::experimental::TlsServerCredentialsOptions options(files);
  options.watch_identity_key_cert_pairs();
  if (!tls.client_ca.empty()) {
    options.watch_root_certs();
    options.set_cert_request_type(GRPC_SSL_REQUEST_AND_REQUIRE_CLIENT_CERTIFICATE_AND_VERIFY);
  }
  return grpc::experimental::TlsServerCredentials(options);
}

}  // namespace opkiln
