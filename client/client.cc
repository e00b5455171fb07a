#include "client/client.h"

#include <cstdlib>
#include <optional>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/time/clock.h"
#include "base/status_macros.h"
#include "client/batch.h"
#include "client/local_kernels.h"
#include "client/messages.h"
#include "client/retrying_connection.h"
#include "client/user_server.h"

namespace opkiln::client {
namespace {

using Stub = v1::Compiler::Stub;

ClientOptions WithEnvironment(ClientOptions options) {
  Credentials& credentials = options.credentials;
  for (const auto& [setting, variable] :
       {std::pair(&options.address, "OPKILN_SERVER"), std::pair(&options.bundle, "OPKILN_BUNDLE"),
        std::pair(&credentials.tls_ca, "OPKILN_TLS_CA"),
        std::pair(&credentials.tls_cert, "OPKILN_TLS_CERT"),
        std::pair(&credentials.tls_key, "OPKILN_TLS_KEY"),
        std::pair(&credentials.token_file, "OPKILN_TOKEN_FILE")}) {
    if (setting->empty())
      *setting = absl::StripAsciiWhitespace(absl::NullSafeStringView(std::getenv(variable)));
  }
  return options;
}

}  // namespace

Client::Client(ClientOptions options)
    : connection_(std::make_unique<RetryingConnection>(WithEnvironment(std::move(options)))),
      local_(std::make_unique<LocalKernels>()) {}
Client::Client(Client&&) noexcept = default;
Client& Client::operator=(Client&&) noexcept = default;
Client::~Client() = default;

absl::StatusOr<CompiledKernel> Client::Compile(const GraphSource& source,
                                               const CompileOptions& options) const {
  OPKILN_ASSIGN_OR_RETURN(const std::string target, ResolveTarget(options.target));
  const v1::CompileRequest request = RequestFor(source, target, options);
  OPKILN_RETURN_IF_ERROR(CheckSize(request.ByteSizeLong()));
  OPKILN_RETURN_IF_ERROR(local().status());
  auto lookup = local_->Find(request, options.offline);
  if (lookup.answer) return *std::move(lookup.answer);
  auto response = connection_->Call(&Stub::Compile, request, options.deadline);
  return local_->Update(request, std::move(response), std::move(lookup.fallback));
}

absl::StatusOr<Kernel> Client::Load(const GraphSource& source) const {
  OPKILN_ASSIGN_OR_RETURN(const CompiledKernel compiled, Compile(source));
  return Kernel::Load(compiled);
}

absl::Status Client::CompileBatch(absl::Span<const GraphSource> sources,
                                  const CompileOptions& options, BatchCallback callback) const {
  OPKILN_ASSIGN_OR_RETURN(const std::string target, ResolveTarget(options.target));
  OPKILN_RETURN_IF_ERROR(local().status());
  struct Pending {
    size_t index = 0;
    std::optional<CompiledKernel> fallback;
    bool is_answered = false;
  };
  std::vector<Pending> pending;
  for (size_t i = 0; i < sources.size(); ++i) {
    auto lookup = local_->Find(RequestFor(sources[i], target, options), options.offline);
    if (lookup.answer) {
      callback(i, *std::move(lookup.answer));
    } else {
      pending.push_back({.index = i, .fallback = std::move(lookup.fallback)});
    }
  }
  absl::Status status = SendBatch(
      *connection_, pending.size(),
      [&](size_t i) { return RequestFor(sources[pending[i].index], target, options); },
      [&](size_t i, const v1::CompileRequest& request,
          absl::StatusOr<v1::CompileResponse> response) {
        Pending& item = pending[i];
        item.is_answered = true;
        callback(item.index,
                 local_->Update(request, std::move(response), std::move(item.fallback)));
      },
      options.deadline);
  bool is_complete = true;
  for (Pending& item : pending) {
    if (item.is_answered) continue;
    absl::StatusOr<CompiledKernel> kernel = local_->Update(
        RequestFor(sources[item.index], target, options), status, std::move(item.fallback));
    is_complete = is_complete && kernel.ok();
    if (kernel.ok() || options.answers_all) callback(item.index, std::move(kernel));
  }
  return is_complete ? absl::OkStatus() : status;
}

absl::StatusOr<std::string> Client::Fetch(std::string_view digest) const {
  v1::FetchRequest request;
  request.set_digest(absl::AsciiStrToLower(digest));
  OPKILN_ASSIGN_OR_RETURN(auto response, connection_->Call(&Stub::Fetch, request));
  OPKILN_RETURN_IF_ERROR(CheckDigest(response.artifact(), request.digest()));
  return std::move(*response.mutable_artifact());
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
  OPKILN_ASSIGN_OR_RETURN(const auto response, connection_->Call(&Stub::Explain, request));
  explanation.key = response.key();
  explanation.graph = response.graph();
  for (const v1::Stage& stage : response.stages()) {
    explanation.stages.push_back({stage.name(), absl::Seconds(stage.seconds()), stage.text()});
  }
  return explanation;
}

absl::StatusOr<std::string> Client::Differentiate(const GraphSource& source,
                                                  absl::Span<const std::string> inputs) const {
  const v1::CompileRequest parts = RequestFor(source, /*target=*/"", {});
  v1::DifferentiateRequest request;
  if (parts.has_graph()) *request.mutable_graph() = parts.graph();
  if (parts.has_file()) *request.mutable_file() = parts.file();
  request.mutable_inputs()->Assign(inputs.begin(), inputs.end());
  OPKILN_RETURN_IF_ERROR(CheckSize(request.ByteSizeLong()));
  OPKILN_ASSIGN_OR_RETURN(const auto response, connection_->Call(&Stub::Differentiate, request));
  return response.graph();
}

absl::StatusOr<v1::ListOpsResponse> Client::ListOps() const {
  return connection_->Call(&Stub::ListOps, v1::ListOpsRequest());
}

absl::StatusOr<v1::GetStatusResponse> Client::GetStatus() const {
  return connection_->Call(&Stub::GetStatus, v1::GetStatusRequest());
}

absl::StatusOr<v1::ListJobsResponse> Client::ListJobs() const {
  const ClientOptions& options = connection_->options();
  if (options.address.empty()) return connection_->Call(&Stub::ListJobs, v1::ListJobsRequest());
  OPKILN_ASSIGN_OR_RETURN(const Connection first,
                          Connection::ToFirstOf(options.address, options.credentials));
  v1::ListJobsResponse jobs;
  OPKILN_RETURN_IF_ERROR(first.Call(absl::Now() + options.timeout, [&](auto& stubs, auto& context) {
    return stubs.compiler.ListJobs(&context, {}, &jobs);
  }));
  return jobs;
}

absl::StatusOr<std::string> Client::StartServer() const {
  const ClientOptions& options = connection_->options();
  OPKILN_ASSIGN_OR_RETURN(const std::string socket,
                          StartUserServer(options, absl::Now() + options.timeout));
  return "unix:" + socket;
}

absl::Status Client::StopServer() const { return connection_->StopServer(); }

absl::Status Client::bundle_status() const { return local().bundle_status(); }

std::vector<std::string> Client::RecordedShapes() const {
  const BundleIndex* const index = local().bundle();
  if (index == nullptr) return {};
  return {index->bundle().shapes().begin(), index->bundle().shapes().end()};
}

absl::Status Client::local_cache_status() const {
  return local().cache() != nullptr ? local().cache()->status() : absl::OkStatus();
}

LocalKernels& Client::local() const { return local_->Open(connection_->options()); }

}  // namespace opkiln::client
