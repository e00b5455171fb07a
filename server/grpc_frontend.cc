#include "server/grpc_frontend.h"

#include <grpcpp/ext/proto_server_reflection_plugin.h>
#include <grpcpp/health_check_service_interface.h>
#include <grpcpp/security/server_credentials.h>
#include <grpcpp/server.h>
#include <grpcpp/server_builder.h>

#include <deque>
#include <functional>
#include <string>
#include <utility>

#include "absl/strings/str_replace.h"
#include "absl/synchronization/mutex.h"
#include "compiler/graph/limits.h"
#include "opkiln/v1/service.grpc.pb.h"
#include "server/operator_list.h"
#include "server/prepare.h"
#include "server/thread_pool.h"
#include "server/wire_error.h"

namespace opkiln {
namespace {

// Requests up to this size are imported on gRPC's own thread. That spares most of them a thread
// switch, and keeps them from queueing behind a batch or a large graph.
constexpr size_t kInlineRequestBytes = size_t{32} << 10;
// Above the request limit, so that most requests past it get our message and not gRPC's.
constexpr int kTransportLimitBytes = 2 * kMaxRequestBytes;

grpc::Status ToGrpc(const absl::Status& status) {
  if (status.ok()) return grpc::Status::OK;
  const v1::Error error = ToWire(status);
  return {static_cast<grpc::StatusCode>(error.code()), error.message()};
}

// Writes a batch's replies one at a time, as gRPC demands. It ends the call only when every item
// has reported, even if the client is gone, because the items read the call's request.
class BatchStream final : public grpc::ServerWriteReactor<v1::CompileBatchResponse> {
 public:
  BatchStream(int items, Lifetime& lifetime) : lifetime_(lifetime), unfinished_(items) {
    lifetime_.CallStarted();
  }

  void Report(int index, absl::StatusOr<v1::CompileResponse> response) {
    v1::CompileBatchResponse reply;
    reply.set_index(index);
    if (response.ok()) {
      *reply.mutable_response() = *std::move(response);
    } else {
      *reply.mutable_error() = ToWire(response.status());
    }
    absl::ReleasableMutexLock lock(mutex_);
    const v1::CompileBatchResponse& queued = unsent_.emplace_back(std::move(reply));
    const bool writer_is_idle = unsent_.size() == 1;
    lock.Release();
    if (writer_is_idle) StartWrite(&queued);
  }

  void End(const absl::Status& status) {
    lifetime_.CallEnded();
    Finish(ToGrpc(status));
  }

 private:
  // On a broken stream the remaining writes fail at once, so they need no path of their own.
  void OnWriteDone(bool /*ok*/) override {
    absl::ReleasableMutexLock lock(mutex_);
    unsent_.pop_front();
    const bool was_last = --unfinished_ == 0;
    const v1::CompileBatchResponse* next = unsent_.empty() ? nullptr : &unsent_.front();
    lock.Release();
    if (next != nullptr) StartWrite(next);
    if (was_last) End(absl::OkStatus());
  }

  void OnDone() override { delete this; }  // gRPC's contract for a reactor.

  Lifetime& lifetime_;
  absl::Mutex mutex_;
  std::deque<v1::CompileBatchResponse> unsent_ ABSL_GUARDED_BY(mutex_);  // The first is under way.
  int unfinished_ ABSL_GUARDED_BY(mutex_);
};

class CompilerService final : public v1::Compiler::CallbackService {
 public:
  using Context = grpc::CallbackServerContext;
  using Reactor = grpc::ServerUnaryReactor;

  CompilerService(int import_threads, const Handlers& handlers, Lifetime& lifetime)
      : handlers_(handlers), lifetime_(lifetime), importers_(import_threads) {}

  Reactor* Compile(Context* context, const v1::CompileRequest* request,
                   v1::CompileResponse* response) override {
    return Dispatch(&Handlers::Compile, context, *request, response);
  }

  Reactor* Explain(Context* context, const v1::ExplainRequest* request,
                   v1::ExplainResponse* response) override {
    return Dispatch(&Handlers::Explain, context, *request, response);
  }

  grpc::ServerWriteReactor<v1::CompileBatchResponse>* CompileBatch(
      Context* context, const v1::CompileBatchRequest* batch) override {
    auto* stream = new BatchStream(batch->requests_size(), lifetime_);
    if (const absl::Status status = CheckBatch(*batch); !status.ok() || batch->requests().empty()) {
      stream->End(status);
      return stream;
    }
    for (int i = 0; i < batch->requests_size(); ++i) {
      Caller<v1::CompileResponse> caller{.has_left = [context] { return context->IsCancelled(); },
                                         .reply = std::bind_front(&BatchStream::Report, stream, i)};
      importers_.Post([this, &request = batch->requests(i), caller = std::move(caller)]() mutable {
        handlers_.Compile(request, std::move(caller));
      });
    }
    return stream;
  }

  Reactor* Fetch(Context* context, const v1::FetchRequest* request,
                 v1::FetchResponse* response) override {
    return Answer(context, response, handlers_.Fetch(*request));
  }

  Reactor* ListOps(Context* context, const v1::ListOpsRequest* /*request*/,
                   v1::ListOpsResponse* response) override {
    return Answer(context, response, absl::StatusOr<v1::ListOpsResponse>(ListOperators()));
  }

  Reactor* GetStatus(Context* context, const v1::GetStatusRequest* /*request*/,
                     v1::GetStatusResponse* response) override {
    return Answer(context, response, absl::StatusOr<v1::GetStatusResponse>(handlers_.GetStatus()));
  }

  Reactor* Shutdown(Context* context, const v1::ShutdownRequest* request,
                    v1::ShutdownResponse* response) override {
    return Answer(context, response, handlers_.Shutdown(*request));
  }

 private:
  template <typename Response>
  Caller<Response> Open(Context* context, Reactor* reactor, Response* response) {
    lifetime_.CallStarted();
    return {.has_left = [context] { return context->IsCancelled(); },
            .reply =
                [this, reactor, response](absl::StatusOr<Response> result) {
                  const grpc::Status status = ToGrpc(result.status());
                  if (result.ok()) *response = *std::move(result);
                  lifetime_.CallEnded();
                  reactor->Finish(status);
                }};
  }

  template <typename Response>
  Reactor* Answer(Context* context, Response* response, absl::StatusOr<Response> result) {
    Reactor* reactor = context->DefaultReactor();
    Open(context, reactor, response).reply(std::move(result));
    return reactor;
  }

  template <typename Request, typename Response>
  Reactor* Dispatch(void (Handlers::*handler)(const Request&, Caller<Response>) const,
                    Context* context, const Request& request, Response* response) {
    Reactor* reactor = context->DefaultReactor();
    auto work = [this, handler, &request, caller = Open(context, reactor, response)]() mutable {
      (handlers_.*handler)(request, std::move(caller));
    };
    if (request.ByteSizeLong() <= kInlineRequestBytes) {
      work();
    } else {
      importers_.Post(std::move(work));
    }
    return reactor;
  }

  const Handlers& handlers_;
  Lifetime& lifetime_;
  ThreadPool importers_;
};

class Frontend final : public GrpcFrontend {
 public:
  Frontend(Address address, int import_threads, const Handlers& handlers, Lifetime& lifetime)
      : address_(std::move(address)), service_(import_threads, handlers, lifetime) {}

  absl::Status Listen() {
    grpc::EnableDefaultHealthCheckService(true);
    grpc::reflection::InitProtoReflectionServerBuilderPlugin();
    grpc::ServerBuilder builder;
    // gRPC percent-decodes the address, so a path's own percent signs need escaping.
    builder.AddListeningPort(absl::StrReplaceAll(address_.ToString(), {{"%", "%25"}}),
                             grpc::InsecureServerCredentials(), &address_.port);
    // Otherwise a second server on the same port would silently take half of the connections.
    builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
    builder.SetMaxReceiveMessageSize(kTransportLimitBytes);
    builder.RegisterService(&service_);
    const std::string wanted = address_.ToString();
    server_ = builder.BuildAndStart();
    if (server_ == nullptr) return absl::UnavailableError("cannot listen on " + wanted);
    server_->GetHealthCheckService()->SetServingStatus(v1::Compiler::service_full_name(), true);
    return absl::OkStatus();
  }

  const Address& address() const override { return address_; }

  void Drain(absl::Time deadline) override {
    server_->GetHealthCheckService()->Shutdown();
    server_->Shutdown(absl::ToChronoTime(deadline));
  }

 private:
  Address address_;
  CompilerService service_;
  std::unique_ptr<grpc::Server> server_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<GrpcFrontend>> GrpcFrontend::Start(const Address& address,
                                                                  int import_threads,
                                                                  const Handlers& handlers,
                                                                  Lifetime& lifetime) {
  auto frontend = std::make_unique<Frontend>(address, import_threads, handlers, lifetime);
  if (absl::Status status = frontend->Listen(); !status.ok()) return status;
  return frontend;
}

}  // namespace opkiln
