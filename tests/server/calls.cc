#include "tests/server/calls.h"

#include <grpcpp/create_channel.h>
#include <grpcpp/generic/generic_stub.h>
#include <grpcpp/security/credentials.h>

#include "absl/strings/str_cat.h"
#include "opkiln/v1/service.grpc.pb.h"

namespace opkiln {
namespace {

struct Context : grpc::ClientContext {
  explicit Context(absl::Duration timeout = kTestPatience) {
    grpc::ClientContext::set_deadline(absl::ToChronoTime(absl::Now() + timeout));
  }
};

template <typename Response>
absl::StatusOr<Response> Outcome(const grpc::Status& status, const Response& response) {
  if (status.ok()) return response;
  return absl::Status(static_cast<absl::StatusCode>(status.error_code()), status.error_message());
}

}  // namespace

v1::CompileRequest RequestFor(std::string_view file, std::string_view target) {
  v1::CompileRequest request;
  request.mutable_file()->set_contents(file);
  request.mutable_target()->set_name(target);
  return request;
}

std::string NumberedGraph(int n) {
  return absl::StrCat("input x: f32[", n + 1, "]\noutput y = x * x\n");
}

struct Calls::Stubs {
  std::unique_ptr<v1::Compiler::Stub> compiler;
  grpc::GenericStub generic;
};

Calls::Calls(const std::string& address) {
  grpc::ChannelArguments arguments;
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  const auto channel =
      grpc::CreateCustomChannel(address, grpc::InsecureChannelCredentials(), arguments);
  stubs_ = std::make_unique<Stubs>(v1::Compiler::NewStub(channel), grpc::GenericStub(channel));
}

Calls::~Calls() = default;

Calls::Compiled Calls::Compile(const v1::CompileRequest& request, absl::Duration timeout) const {
  return StartCompile(request, timeout).get();
}

std::future<Calls::Compiled> Calls::StartCompile(const v1::CompileRequest& request,
                                                 absl::Duration timeout) const {
  struct Call {
    Call(absl::Duration timeout, v1::CompileRequest request)
        : context(timeout), request(std::move(request)) {}

    Context context;
    v1::CompileRequest request;
    v1::CompileResponse response;
    std::promise<Compiled> outcome;
  };
  const auto call = std::make_shared<Call>(timeout, request);
  std::future<Compiled> outcome = call->outcome.get_future();
  stubs_->compiler->async()->Compile(&call->context, &call->request, &call->response,
                                     [call](const grpc::Status& status) {
                                       call->outcome.set_value(Outcome(status, call->response));
                                     });
  return outcome;
}

absl::StatusOr<std::vector<v1::CompileBatchResponse>> Calls::CompileBatch(
    const std::vector<v1::CompileRequest>& requests, absl::Duration timeout) const {
  v1::CompileBatchRequest batch;
  batch.mutable_requests()->Assign(requests.begin(), requests.end());
  Context context(timeout);
  const auto stream = stubs_->compiler->CompileBatch(&context, batch);
  std::vector<v1::CompileBatchResponse> replies;
  for (v1::CompileBatchResponse reply; stream->Read(&reply);) replies.push_back(reply);
  return Outcome(stream->Finish(), replies);
}

absl::StatusOr<v1::FetchResponse> Calls::Fetch(const std::string& digest) const {
  v1::FetchRequest request;
  request.set_digest(digest);
  Context context;
  v1::FetchResponse response;
  return Outcome(stubs_->compiler->Fetch(&context, request, &response), response);
}

absl::StatusOr<v1::ExplainResponse> Calls::Explain(std::string_view file) const {
  const v1::CompileRequest source = RequestFor(file);
  v1::ExplainRequest request;
  *request.mutable_file() = source.file();
  *request.mutable_target() = source.target();
  Context context;
  v1::ExplainResponse response;
  return Outcome(stubs_->compiler->Explain(&context, request, &response), response);
}

v1::GetStatusResponse Calls::Status() const {
  Context context;
  v1::GetStatusResponse response;
  return Outcome(stubs_->compiler->GetStatus(&context, {}, &response), response).value();
}

absl::Status Calls::Shutdown(const std::string& fingerprint) const {
  v1::ShutdownRequest request;
  request.set_fingerprint(fingerprint);
  Context context;
  v1::ShutdownResponse response;
  return Outcome(stubs_->compiler->Shutdown(&context, request, &response), response).status();
}

absl::StatusOr<std::string> Calls::Raw(const std::string& method,
                                       const std::string& request) const {
  grpc::Slice slice(request);
  const grpc::ByteBuffer sent(&slice, 1);
  grpc::ByteBuffer received;
  Context context;
  std::promise<grpc::Status> done;
  stubs_->generic.UnaryCall(&context, method, {}, &sent, &received,
                            [&](const grpc::Status& status) { done.set_value(status); });
  grpc::Status status = done.get_future().get();
  if (status.ok()) status = received.DumpToSingleSlice(&slice);
  return Outcome(status, std::string(slice.begin(), slice.end()));
}

}  // namespace opkiln
