#include "client/client.h"

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "abi/artifact.h"
#include "abi/dtype.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/synchronization/mutex.h"
#include "absl/time/clock.h"
#include "base/sha256.h"
#include "base/status_macros.h"
#include "client/connection.h"
#include "client/runtime/cpu_features.h"
#include "client/user_server.h"

namespace opkiln::client {
namespace {

using Stub = Connection::Stub;

// Enough to keep every worker busy, and few enough to finish within one timeout.
constexpr size_t kMaxBatchItems = 256;
// The most that a batch adds to each of its requests: a tag and a length.
constexpr size_t kBatchItemOverhead = 8;

absl::StatusOr<std::string> ResolveTarget(std::string_view name) {
  std::string lower = absl::AsciiStrToLower(absl::StripAsciiWhitespace(name));
  if (lower != "host") return lower;
  runtime::Result<std::string> host = runtime::HostTarget();
  if (!host.ok()) return ToAbslStatus(host.status());
  return *std::move(host);
}

template <typename Request>
Request RequestFor(const GraphSource& source, const std::string& target,
                   absl::Span<const int64_t> tile) {
  Request request;
  if (source.graph() != nullptr) {
    *request.mutable_graph() = *source.graph();
  } else {
    request.mutable_file()->set_contents(source.contents());
  }
  request.mutable_target()->set_name(target);
  request.mutable_target()->mutable_tile()->Assign(tile.begin(), tile.end());
  return request;
}

v1::CompileRequest CompileRequestFor(const GraphSource& source, const std::string& target,
                                     const CompileOptions& options) {
  auto request = RequestFor<v1::CompileRequest>(source, target, options.tile);
  request.set_bypass_cache(options.bypass_cache);
  request.set_omit_artifact(options.omit_artifact);
  if (!options.omit_artifact) request.add_abi_versions(abi::kAbiVersion);
  return request;
}

absl::Status CheckSize(size_t bytes) {
  if (bytes <= kMaxMessageBytes) return absl::OkStatus();
  return absl::ResourceExhaustedError(absl::StrCat(
      "the request has ", bytes, " bytes; the limit is ", kMaxMessageBytes >> 20, " MiB"));
}

absl::Status CheckDigest(std::string_view artifact, std::string_view digest) {
  if (Sha256Hex(artifact) == digest) return absl::OkStatus();
  return absl::DataLossError(
      absl::StrCat("the server sent an artifact that does not match the digest ", digest));
}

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

// As many of a batch's requests as go into one message.
class BatchPart {
 public:
  bool empty() const { return unanswered_.empty(); }
  bool HasRoomFor(size_t bytes) const {
    return unanswered_.size() < kMaxBatchItems && bytes_ + bytes <= kMaxMessageBytes;
  }
  void Add(size_t index, v1::CompileRequest request, size_t bytes) {
    unanswered_.push_back({.index = index, .request = std::move(request)});
    bytes_ += bytes;
  }

  // Sends the requests that have no answer yet, so it may be called again after a failure.
  grpc::Status Send(Stub& stub, grpc::ClientContext& context, Client::BatchCallback callback) {
    v1::CompileBatchRequest batch;
    for (const Item& item : unanswered_) *batch.add_requests() = item.request;
    const auto stream = stub.CompileBatch(&context, batch);
    for (v1::CompileBatchResponse reply; stream->Read(&reply);) {
      if (reply.index() >= unanswered_.size()) continue;
      Item& item = unanswered_[reply.index()];
      if (!std::exchange(item.answered, true)) callback(item.index, ResultOf(item, reply));
    }
    std::erase_if(unanswered_, [](const Item& item) { return item.answered; });
    grpc::Status status = stream->Finish();
    if (empty()) return grpc::Status::OK;
    if (status.ok()) return {grpc::StatusCode::INTERNAL, "the server left requests unanswered"};
    return status;
  }

 private:
  struct Item {
    size_t index = 0;
    v1::CompileRequest request;
    bool answered = false;
  };

  static absl::StatusOr<CompiledKernel> ResultOf(const Item& item,
                                                 v1::CompileBatchResponse& reply) {
    if (reply.has_response()) {
      return ToCompiledKernel(item.request, std::move(*reply.mutable_response()));
    }
    const auto code = static_cast<absl::StatusCode>(reply.error().code());
    return absl::Status(code == absl::StatusCode::kOk ? absl::StatusCode::kUnknown : code,
                        reply.error().message());
  }

  std::vector<Item> unanswered_;
  size_t bytes_ = 0;
};

}  // namespace

// The way to the server: a fixed address, or whichever per-user server runs at the time.
class Client::Link {
 public:
  explicit Link(ClientOptions options) : options_(std::move(options)) {
    if (options_.address.empty()) {
      options_.address =
          absl::StripAsciiWhitespace(absl::NullSafeStringView(std::getenv("OPKILN_SERVER")));
    }
  }

  // `rpc` may run twice: a per-user server can leave at any time, for being idle or out of date.
  absl::Status Call(Connection::Rpc rpc) {
    const absl::Time deadline = absl::Now() + options_.timeout;
    OPKILN_ASSIGN_OR_RETURN(auto connection, Connect(deadline, /*broken=*/nullptr));
    absl::Status status = connection->Call(deadline, rpc);
    const bool has_left = absl::IsUnavailable(status) || absl::IsCancelled(status);
    if (!has_left || !options_.address.empty()) return status;
    OPKILN_ASSIGN_OR_RETURN(connection, Connect(deadline, connection.get()));
    return connection->Call(deadline, rpc);
  }

  absl::Status StopServer() {
    const absl::Time deadline = absl::Now() + options_.timeout;
    if (options_.address.empty()) return StopUserServer(options_, deadline);
    OPKILN_ASSIGN_OR_RETURN(const auto connection, Connect(deadline, /*broken=*/nullptr));
    OPKILN_ASSIGN_OR_RETURN(const v1::GetStatusResponse status, connection->GetStatus(deadline));
    return connection->Shutdown(status.fingerprint(), deadline);
  }

 private:
  absl::StatusOr<std::shared_ptr<const Connection>> Connect(absl::Time deadline,
                                                            const Connection* broken) {
    const absl::MutexLock lock(mutex_);
    if (connection_ != nullptr && connection_.get() != broken) return connection_;
    if (options_.address.empty()) {
      OPKILN_ASSIGN_OR_RETURN(Connection fresh, ConnectToUserServer(options_, deadline));
      connection_ = std::make_shared<Connection>(std::move(fresh));
    } else {
      connection_ =
          std::make_shared<Connection>(options_.address, "the server at " + options_.address);
    }
    return connection_;
  }

  ClientOptions options_;
  absl::Mutex mutex_;
  std::shared_ptr<const Connection> connection_ ABSL_GUARDED_BY(mutex_);
};

Client::Client(ClientOptions options) : link_(std::make_unique<Link>(std::move(options))) {}
Client::Client(Client&&) noexcept = default;
Client& Client::operator=(Client&&) noexcept = default;
Client::~Client() = default;

absl::StatusOr<CompiledKernel> Client::Compile(const GraphSource& source,
                                               const CompileOptions& options) const {
  OPKILN_ASSIGN_OR_RETURN(const std::string target, ResolveTarget(options.target));
  const v1::CompileRequest request = CompileRequestFor(source, target, options);
  OPKILN_RETURN_IF_ERROR(CheckSize(request.ByteSizeLong()));
  v1::CompileResponse response;
  OPKILN_RETURN_IF_ERROR(link_->Call([&](Stub& stub, grpc::ClientContext& context) {
    return stub.Compile(&context, request, &response);
  }));
  return ToCompiledKernel(request, std::move(response));
}

absl::StatusOr<Kernel> Client::Load(const GraphSource& source) const {
  OPKILN_ASSIGN_OR_RETURN(const CompiledKernel compiled, Compile(source));
  return Kernel::Load(compiled);
}

absl::Status Client::CompileBatch(absl::Span<const GraphSource> sources,
                                  const CompileOptions& options, BatchCallback callback) const {
  OPKILN_ASSIGN_OR_RETURN(const std::string target, ResolveTarget(options.target));
  BatchPart part;
  const auto send = [&](Stub& stub, grpc::ClientContext& context) {
    return part.Send(stub, context, callback);
  };
  for (size_t i = 0; i < sources.size(); ++i) {
    v1::CompileRequest request = CompileRequestFor(sources[i], target, options);
    const size_t bytes = request.ByteSizeLong() + kBatchItemOverhead;
    if (const absl::Status size = CheckSize(bytes); !size.ok()) {
      callback(i, size);
      continue;
    }
    if (!part.HasRoomFor(bytes)) {
      OPKILN_RETURN_IF_ERROR(link_->Call(send));
      part = {};
    }
    part.Add(i, std::move(request), bytes);
  }
  return part.empty() ? absl::OkStatus() : link_->Call(send);
}

absl::StatusOr<std::string> Client::Fetch(std::string_view digest) const {
  v1::FetchRequest request;
  request.set_digest(absl::AsciiStrToLower(digest));
  v1::FetchResponse response;
  OPKILN_RETURN_IF_ERROR(link_->Call([&](Stub& stub, grpc::ClientContext& context) {
    return stub.Fetch(&context, request, &response);
  }));
  OPKILN_RETURN_IF_ERROR(CheckDigest(response.artifact(), request.digest()));
  return std::move(*response.mutable_artifact());
}

absl::StatusOr<Explanation> Client::Explain(const GraphSource& source, std::string_view target,
                                            absl::Span<const int64_t> tile) const {
  Explanation explanation;
  OPKILN_ASSIGN_OR_RETURN(explanation.target, ResolveTarget(target));
  const auto request = RequestFor<v1::ExplainRequest>(source, explanation.target, tile);
  OPKILN_RETURN_IF_ERROR(CheckSize(request.ByteSizeLong()));
  v1::ExplainResponse response;
  OPKILN_RETURN_IF_ERROR(link_->Call([&](Stub& stub, grpc::ClientContext& context) {
    return stub.Explain(&context, request, &response);
  }));
  explanation.key = response.key();
  for (const v1::Stage& stage : response.stages()) {
    explanation.stages.push_back({stage.name(), absl::Seconds(stage.seconds()), stage.text()});
  }
  return explanation;
}

absl::StatusOr<v1::ListOpsResponse> Client::ListOps() const {
  v1::ListOpsResponse response;
  OPKILN_RETURN_IF_ERROR(link_->Call([&](Stub& stub, grpc::ClientContext& context) {
    return stub.ListOps(&context, {}, &response);
  }));
  return response;
}

absl::StatusOr<v1::GetStatusResponse> Client::GetStatus() const {
  v1::GetStatusResponse response;
  OPKILN_RETURN_IF_ERROR(link_->Call([&](Stub& stub, grpc::ClientContext& context) {
    return stub.GetStatus(&context, {}, &response);
  }));
  return response;
}

absl::Status Client::StopServer() const { return link_->StopServer(); }

}  // namespace opkiln::client
