#include "server/cluster/signing.h"

#include <openssl/crypto.h>
#include <openssl/hmac.h>
#include <openssl/sha.h>

#include "absl/log/check.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"

namespace opkiln::cluster {
namespace {

std::string Mac(std::string_view type, std::string_view body, std::string_view secret) {
  const std::string text = absl::StrCat(type, "\n", body);
  std::string mac(SHA256_DIGEST_LENGTH, '\0');
  CHECK(HMAC(EVP_sha256(), secret.data(), static_cast<int>(secret.size()),
             reinterpret_cast<const unsigned char*>(text.data()), text.size(),
             reinterpret_cast<unsigned char*>(mac.data()), nullptr) != nullptr);
  return mac;
}

}  // namespace

std::string Sign(const google::protobuf::Message& message, std::string_view secret) {
  const std::string body = message.SerializeAsString();
  return Mac(message.GetTypeName(), body, secret) + body;
}

std::string NameOfSecret(std::string_view secret) {
  return absl::BytesToHexString(Mac("secret", "", secret).substr(0, 8));
}

bool ParseSigned(std::string_view signed_bytes, std::string_view secret,
                 google::protobuf::Message& message) {
  if (signed_bytes.size() < SHA256_DIGEST_LENGTH) return false;
  const std::string_view body = signed_bytes.substr(SHA256_DIGEST_LENGTH);
  const std::string mac = Mac(message.GetTypeName(), body, secret);
  return CRYPTO_memcmp(mac.data(), signed_bytes.data(), mac.size()) == 0 &&
         message.ParseFromString(body);
}

}  // namespace opkiln::cluster
