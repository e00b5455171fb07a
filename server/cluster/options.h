#ifndef OPKILN_SERVER_CLUSTER_OPTIONS_H_
#define OPKILN_SERVER_CLUSTER_OPTIONS_H_

#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace opkiln::cluster {

struct QueueOptions {
  std::string host;
  int port = 6379;
  std::string database;
  std::string user;
  std::string password;
  bool uses_tls = false;
  std::string tls_ca;  // These three are paths.
  std::string tls_cert;
  std::string tls_key;
  std::string secret;     // The cluster's own, which Valkey never sees.
  std::string assembler;  // The version of ptxas. Each version has its own streams.
};

// From a URL, and the files that the OPKILN_QUEUE_* variables name.
absl::StatusOr<QueueOptions> ResolveQueue(std::string_view url, std::string_view assembler);

}  // namespace opkiln::cluster

#endif  // OPKILN_SERVER_CLUSTER_OPTIONS_H_
