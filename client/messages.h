// Between the client's own types and the service's messages.

#ifndef OPKILN_CLIENT_MESSAGES_H_
#define OPKILN_CLIENT_MESSAGES_H_

#include <cstddef>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "client/client.h"
#include "opkiln/v1/service.pb.h"

namespace opkiln::client {

// Never "host".
absl::StatusOr<std::string> ResolveTarget(std::string_view name);

// `target` is resolved, and takes the place of that of `options`.
v1::CompileRequest RequestFor(const GraphSource& source, const std::string& target,
                              const CompileOptions& options);

absl::Status CheckSize(size_t message_bytes);
absl::Status CheckDigest(std::string_view artifact, std::string_view digest);

absl::StatusOr<CompiledKernel> ToCompiledKernel(const v1::CompileRequest& request,
                                                v1::CompileResponse response);

}  // namespace opkiln::client

#endif  // OPKILN_CLIENT_MESSAGES_H_
