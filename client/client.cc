#include "client/client.h"

#include <optional>
#include <utility>

#include "absl/strings/ascii.h"
#include "base/status_macros.h"
#include "client/batch.h"
#include "client/link.h"
#include "client/messages.h"

namespace opkiln::client {

using Stubs = Connection::Stubs;

Client::Client(ClientOptions options) : link_(std::make_unique<Link>(std::move(options))) {}
Client::Client(Client&&) noexcept = default;
Client& Client::operator=(Client&&) noexcept = default;
Client::~Client() = default;

absl::StatusOr<CompiledKernel> Client::Compile(const GraphSource& source,
                                               const CompileOptions& options) const {
  OPKILN_ASSIGN_OR_RETURN(const std::string target, ResolveTarget(options.target));
  const v1::CompileRequest request = RequestFor(source, target, options);
  OPKILN_RETURN_IF_ERROR(CheckSize(request.ByteSizeLong()));
  OPKILN_RETURN_IF_ERROR(link_->bundle().status());
  std::optional<v1::CompileResponse> response = link_->bundle()->Find(request);
  if (!response) {
    OPKILN_RETURN_IF_ERROR(link_->Call([&](Stubs& stubs, grpc::ClientContext& context) {
      return stubs.compiler.Compile(&context, request, &response.emplace());
    }));
  }
  return ToCompiledKernel(request, *std::move(response));
}

absl::StatusOr<Kernel> Client::Load(const GraphSource& source) const {
  OPKILN_ASSIGN_OR_RETURN(const CompiledKernel compiled, Compile(source));
  return Kernel::Load(compiled);
}

absl::Status Client::CompileBatch(absl::Span<const GraphSource> sources,
                                  const CompileOptions& options, BatchCallback callback) const {
  OPKILN_ASSIGN_OR_RETURN(const std::string target, ResolveTarget(options.target));
  OPKILN_RETURN_IF_ERROR(link_->bundle().status());
  std::vector<size_t> wanted;
  for (size_t i = 0; i < sources.size(); ++i) {
    const v1::CompileRequest request = RequestFor(sources[i], target, options);
    if (std::optional<v1::CompileResponse> response = link_->bundle()->Find(request)) {
      callback(i, ToCompiledKernel(request, *std::move(response)));
    } else {
      wanted.push_back(i);
    }
  }
  return SendBatch(
      *link_, wanted.size(),
      [&](size_t i) { return RequestFor(sources[wanted[i]], target, options); },
      [&](size_t i, const v1::CompileRequest& request,
          absl::StatusOr<v1::CompileResponse> response) {
        callback(wanted[i], response.ok() ? ToCompiledKernel(request, *std::move(response))
                                          : response.status());
      });
}

absl::StatusOr<std::string> Client::Fetch(std::string_view digest) const {
  v1::FetchRequest request;
  request.set_digest(absl::AsciiStrToLower(digest));
  v1::FetchResponse response;
  OPKILN_RETURN_IF_ERROR(link_->Call([&](Stubs& stubs, grpc::ClientContext& context) {
    return stubs.compiler.Fetch(&context, request, &response);
  }));
  OPKILN_RETURN_IF_ERROR(CheckDigest(response.artifact(), request.digest()));
  return std::move(*response.mutable_artifact());
}

absl::StatusOr<Explanation> Client::Explain(const GraphSource& source, std::string_view target,
                                            absl::Span<const int64_t> tile) const {
  return Explain(source, target, tile, /*key_only=*/false);
}

absl::StatusOr<Explanation> Client::ExplainKey(const GraphSource& source, std::string_view target,
                                               absl::Span<const int64_t> tile) const {
  return Explain(source, target, tile, /*key_only=*/true);
}

absl::StatusOr<Explanation> Client::Explain(const GraphSource& source, std::string_view target,
                                            absl::Span<const int64_t> tile, bool key_only) const {
  Explanation explanation;
  OPKILN_ASSIGN_OR_RETURN(explanation.target, ResolveTarget(target));
  const v1::CompileRequest parts =
      RequestFor(source, explanation.target, {.tile = {tile.begin(), tile.end()}});
  v1::ExplainRequest request;
  if (parts.has_graph()) *request.mutable_graph() = parts.graph();
  if (parts.has_file()) *request.mutable_file() = parts.file();
  *request.mutable_target() = parts.target();
  request.set_key_only(key_only);
  OPKILN_RETURN_IF_ERROR(CheckSize(request.ByteSizeLong()));
  v1::ExplainResponse response;
  OPKILN_RETURN_IF_ERROR(link_->Call([&](Stubs& stubs, grpc::ClientContext& context) {
    return stubs.compiler.Explain(&context, request, &response);
  }));
  explanation.key = response.key();
  explanation.graph = response.graph();
  for (const v1::Stage& stage : response.stages()) {
    explanation.stages.push_back({stage.name(), absl::Seconds(stage.seconds()), stage.text()});
  }
  return explanation;
}

absl::StatusOr<v1::ListOpsResponse> Client::ListOps() const {
  v1::ListOpsResponse response;
  OPKILN_RETURN_IF_ERROR(link_->Call([&](Stubs& stubs, grpc::ClientContext& context) {
    return stubs.compiler.ListOps(&context, {}, &response);
  }));
  return response;
}

absl::StatusOr<v1::GetStatusResponse> Client::GetStatus() const {
  v1::GetStatusResponse response;
  OPKILN_RETURN_IF_ERROR(link_->Call([&](Stubs& stubs, grpc::ClientContext& context) {
    return stubs.compiler.GetStatus(&context, {}, &response);
  }));
  return response;
}

absl::Status Client::StopServer() const { return link_->StopServer(); }

}  // namespace opkiln::client
