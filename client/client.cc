#include "client/client.h"

#include <optional>
#include <utility>

#include "absl/strings/ascii.h"
#include "base/status_macros.h"
#include "client/batch.h"
#include "client/link.h"
#include "client/messages.h"

namespace opkiln::client {

namespace {

using Stubs = Connection::Stubs;

// What this machine has of a request.
struct Lookup {
  std::optional<absl::StatusOr<CompiledKernel>> answer;  // If there is one, no server is asked.
  std::optional<CompiledKernel> stale;
};

Lookup LookUp(Link& link, const v1::CompileRequest& request, bool offline) {
  if (std::optional<v1::CompileResponse> response = link.bundle()->Find(request))
    return {.answer = ToCompiledKernel(request, *std::move(response))};
  std::optional<LocalCache::Entry> entry = (*link.local_cache())->Find(request);
  if (entry && (entry->is_fresh || offline)) return {.answer = std::move(entry->kernel)};
  if (entry) return {.stale = std::move(entry->kernel)};
  if (offline)
    return {.answer = absl::UnavailableError("the kernel is not in the node-local cache")};
  return {};
}

// Keeps a server's kernel. A stale one is better than none, unless the server refuses the graph.
absl::StatusOr<CompiledKernel> Conclude(Link& link, const v1::CompileRequest& request,
                                        absl::StatusOr<v1::CompileResponse> response,
                                        std::optional<CompiledKernel> stale) {
  absl::StatusOr<CompiledKernel> kernel =
      response.ok() ? ToCompiledKernel(request, *std::move(response)) : response.status();
  if (kernel.ok()) {
    (*link.local_cache())->Keep(request, *kernel);
  } else if (stale && !absl::IsInvalidArgument(kernel.status())) {
    return *std::move(stale);
  }
  return kernel;
}

}  // namespace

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
  OPKILN_RETURN_IF_ERROR(link_->local_cache().status());
  Lookup lookup = LookUp(*link_, request, options.offline);
  if (lookup.answer) return *std::move(lookup.answer);
  absl::StatusOr<v1::CompileResponse> response = v1::CompileResponse();
  const absl::Status status = link_->Call(
      [&](Stubs& stubs, grpc::ClientContext& context) {
        return stubs.compiler.Compile(&context, request, &*response);
      },
      options.deadline);
  if (!status.ok()) response = status;
  return Conclude(*link_, request, std::move(response), std::move(lookup.stale));
}

absl::StatusOr<Kernel> Client::Load(const GraphSource& source) const {
  OPKILN_ASSIGN_OR_RETURN(const CompiledKernel compiled, Compile(source));
  return Kernel::Load(compiled);
}

absl::Status Client::CompileBatch(absl::Span<const GraphSource> sources,
                                  const CompileOptions& options, BatchCallback callback) const {
  OPKILN_ASSIGN_OR_RETURN(const std::string target, ResolveTarget(options.target));
  OPKILN_RETURN_IF_ERROR(link_->bundle().status());
  OPKILN_RETURN_IF_ERROR(link_->local_cache().status());
  struct Wanted {
    size_t index = 0;
    std::optional<CompiledKernel> stale;
    bool is_answered = false;
  };
  std::vector<Wanted> wanted;
  for (size_t i = 0; i < sources.size(); ++i) {
    Lookup lookup = LookUp(*link_, RequestFor(sources[i], target, options), options.offline);
    if (lookup.answer) {
      callback(i, *std::move(lookup.answer));
    } else {
      wanted.push_back({.index = i, .stale = std::move(lookup.stale)});
    }
  }
  absl::Status status = SendBatch(
      *link_, wanted.size(),
      [&](size_t i) { return RequestFor(sources[wanted[i].index], target, options); },
      [&](size_t i, const v1::CompileRequest& request,
          absl::StatusOr<v1::CompileResponse> response) {
        Wanted& item = wanted[i];
        item.is_answered = true;
        callback(item.index, Conclude(*link_, request, std::move(response), std::move(item.stale)));
      },
      options.deadline);
  bool is_complete = true;
  for (Wanted& item : wanted) {
    if (item.is_answered) continue;
    if (item.stale) {
      callback(item.index, *std::move(item.stale));
    } else {
      is_complete = false;
    }
  }
  return is_complete ? absl::OkStatus() : status;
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

absl::Status Client::bundle_status() const { return link_->bundle().status(); }

absl::Status Client::local_cache_status() const {
  const auto& cache = link_->local_cache();
  return cache.ok() ? (*cache)->status() : absl::OkStatus();
}

}  // namespace opkiln::client
