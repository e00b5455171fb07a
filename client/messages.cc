#include "client/messages.h"

#include <algorithm>
#include <utility>

#include "abi/artifact.h"
#include "abi/dtype.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "base/sha256.h"
#include "base/status_macros.h"
#include "client/runtime/cpu_features.h"

namespace opkiln::client {
namespace {

absl::StatusOr<Parameter> ToParameter(const v1::TensorSlot& tensor, abi::Access access) {
  const auto* info = std::ranges::find(kDTypes, tensor.dtype(), &DTypeInfo::name);
  if (info == kDTypes.end()) {
    return absl::FailedPreconditionError(
        absl::StrCat("this client is too old for the dtype '", tensor.dtype(), "'"));
  }
  return Parameter{.name = tensor.name(),
                   .argument = {.dtype = info->dtype,
                                .shape = {tensor.shape().begin(), tensor.shape().end()},
                                .access = tensor.assigned() ? abi::Access::kReadWrite : access},
                   .slot = tensor.slot()};
}

}  // namespace

absl::StatusOr<std::string> ResolveTarget(std::string_view name) {
  std::string lower = absl::AsciiStrToLower(absl::StripAsciiWhitespace(name));
  if (lower != "host") return lower;
  return ToStatusOr(runtime::HostTarget());
}

v1::CompileRequest RequestFor(const GraphSource& source, const std::string& target,
                              const CompileOptions& options) {
  v1::CompileRequest request;
  if (source.graph() != nullptr) {
    *request.mutable_graph() = *source.graph();
  } else {
    request.mutable_file()->set_contents(source.contents());
  }
  request.mutable_target()->set_name(target);
  request.mutable_target()->mutable_tile()->Assign(options.tile.begin(), options.tile.end());
  request.set_bypass_cache(options.bypass_cache);
  request.set_omit_artifact(options.omit_artifact);
  request.set_cache_only(options.cache_only);
  request.set_priority(options.warm_up ? v1::PRIORITY_WARM_UP : v1::PRIORITY_WAITING);
  if (!options.omit_artifact) request.add_abi_versions(abi::kAbiVersion);
  return request;
}

absl::Status CheckSize(size_t message_bytes) {
  if (message_bytes <= kMaxMessageBytes) return absl::OkStatus();
  return absl::ResourceExhaustedError(absl::StrCat(
      "the request has ", message_bytes, " bytes; the limit is ", kMaxMessageBytes >> 20, " MiB"));
}

absl::Status CheckDigest(std::string_view artifact, std::string_view digest) {
  if (Sha256Hex(artifact) == digest) return absl::OkStatus();
  return absl::DataLossError(
      absl::StrCat("the server sent an artifact that does not match the digest ", digest));
}

absl::StatusOr<CompiledKernel> ToCompiledKernel(const v1::CompileRequest& request,
                                                v1::CompileResponse response) {
  CompiledKernel kernel{.key = response.key(),
                        .digest = response.digest(),
                        .target = request.target().name(),
                        .cache_hit = response.cache_hit(),
                        .merged = response.merged(),
                        .artifact_size = response.artifact_size()};
  if (!request.omit_artifact()) {
    OPKILN_RETURN_IF_ERROR(CheckDigest(response.artifact(), response.digest()));
    kernel.artifact = std::move(*response.mutable_artifact());
  }
  for (const v1::TensorSlot& input : response.inputs()) {
    OPKILN_ASSIGN_OR_RETURN(kernel.parameters.emplace_back(),
                            ToParameter(input, abi::Access::kRead));
  }
  for (const v1::TensorSlot& output : response.outputs()) {
    OPKILN_ASSIGN_OR_RETURN(kernel.parameters.emplace_back(),
                            ToParameter(output, abi::Access::kWrite));
  }
  return kernel;
}

}  // namespace opkiln::client
