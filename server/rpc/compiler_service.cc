#include "server/rpc/compiler_service.h"

#include <algorithm>
#include <deque>
#include <functional>
#include <memory>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/synchronization/mutex.h"
#include "base/process.h"
#include "compiler/import/bounded_parse.h"
#include "opkiln/v1/service.grpc.pb.h"
#include "server/jobs/preparer.h"
#include "server/jobs/thread_pool.h"
#include "server/rpc/operator_list.h"

namespace opkiln {
namespace {

// The items of one batch that are under way or unsent. So a large batch does not fill the queue,
// and a client that reads slowly does not fill the memory.
constexpr int kBatchWindow = 128;

Priority PriorityOf(const v1::CompileRequest& request) {
  return request.priority() == v1::PRIORITY_WAITING ? Priority::kWaiting : Priority::kWarmUp;
}

Priority PriorityOf(const v1::ExplainRequest& /*request*/) { return Priority::kWaiting; }
Priority PriorityOf(const v1::DifferentiateRequest& /*request*/) { return Priority::kWaiting; }

absl::Status Parse(const grpc::ByteBuffer& wire, google::protobuf::Message& request) {
  grpc::Slice whole;
  if (!wire.TrySingleSlice(&whole).ok() && !wire.DumpToSingleSlice(&whole).ok())
    return absl::InvalidArgumentError("the call has no request");
  return ParseBounded({reinterpret_cast<const char*>(whole.begin()), whole.size()}, request);
}

template <typename Response>
void Deliver(Response response, Response& place) {
  place = std::move(response);
}

void Deliver(const google::protobuf::Message& response, grpc::ByteBuffer& place) {
  grpc::Slice whole(response.ByteSizeLong());
  response.SerializeWithCachedSizesToArray(const_cast<uint8_t*>(whole.begin()));
  place = grpc::ByteBuffer(&whole, 1);
}

struct Parts {
  // Reading and hashing take time in proportion to the size, and a long message gets none of it on
  // gRPC's thread, where it would hold up other calls.
  void RunHereIfShort(size_t bytes, const Origin& origin, absl::AnyInvocable<void()> work) {
    if (bytes <= kShortRequestBytes) return work();
    for_long_messages.Post(origin, std::move(work));
  }

  const Handlers& handlers;
  Gate& gate;
  Lifetime& lifetime;
  const Clock& clock;
  ThreadPool for_batch_items;
  ThreadPool for_long_messages;
  ThreadPool for_reports{1, YieldToShortTasks};
};

// Writes a batch's replies one at a time, as gRPC demands. It ends the call only when every item
// has reported, even if the client is gone, because the items read the call's request.
class BatchStream final : public grpc::ServerWriteReactor<grpc::ByteBuffer> {
 public:
  BatchStream(Parts& parts, grpc::CallbackServerContext& context, const grpc::ByteBuffer& wire)
      : parts_(parts), context_(context) {
    parts_.lifetime.CallStarted();
    if (const absl::Status status = parts_.gate.Admit(context, Role::kCompile, origin_);
        !status.ok()) {
      End(status);
      return;
    }
    parts_.RunHereIfShort(wire.Length(), origin_, [this, &wire] { Begin(wire); });
  }

 private:
  void Begin(const grpc::ByteBuffer& wire) {
    absl::Status status = Parse(wire, batch_);
    if (status.ok()) status = CheckBatch(batch_);
    if (!status.ok() || batch_.requests().empty()) return End(status);
    const int first = started_ = std::min(kBatchWindow, batch_.requests_size());
    unfinished_ = batch_.requests_size();
    for (int i = 0; i < first; ++i) Start(i);
  }

  Origin OriginOf(int index) const {
    return {PriorityOf(batch_.requests(index)), origin_.client,
            absl::StrCat(origin_.request_id, "/", index)};
  }

  void Start(int index) {
    Caller<v1::CompileResponse> caller{.origin = OriginOf(index),
                                       .is_cancelled = [this] { return context_.IsCancelled(); },
                                       .reply = std::bind_front(&BatchStream::Report, this, index),
                                       .arrival = parts_.clock.Now()};
    const bool is_short = batch_.requests(index).ByteSizeLong() <= kShortRequestBytes;
    ThreadPool& threads = is_short ? parts_.for_batch_items : parts_.for_long_messages;
    threads.Post(OriginOf(index), [this, index, caller = std::move(caller)]() mutable {
      parts_.handlers.Compile(batch_.requests(index), std::move(caller));
    });
  }

  void Report(int index, absl::StatusOr<v1::CompileResponse> response) {
    v1::CompileBatchResponse reply;
    reply.set_index(index);
    if (response.ok()) {
      *reply.mutable_response() = *std::move(response);
    } else {
      *reply.mutable_error() = parts_.gate.RecordFailure(OriginOf(index), response.status());
    }
    grpc::ByteBuffer wire;
    Deliver(reply, wire);
    absl::ReleasableMutexLock lock(mutex_);
    const grpc::ByteBuffer& queued = unsent_.emplace_back(wire);
    const bool writer_is_idle = unsent_.size() == 1;
    lock.Release();
    if (writer_is_idle) StartWrite(&queued);
  }

  void End(const absl::Status& status) {
    parts_.lifetime.CallEnded();
    Finish(parts_.gate.FinishCall(context_, origin_, status));
  }

  // On a broken stream the remaining writes fail at once, so they need no path of their own.
  void OnWriteDone(bool /*ok*/) override {
    absl::ReleasableMutexLock lock(mutex_);
    unsent_.pop_front();
    const bool was_last = --unfinished_ == 0;
    const int fresh = started_ < batch_.requests_size() ? started_++ : -1;
    const grpc::ByteBuffer* next = unsent_.empty() ? nullptr : &unsent_.front();
    lock.Release();
    if (fresh >= 0) Start(fresh);
    if (next != nullptr) StartWrite(next);
    if (was_last) End(absl::OkStatus());
  }

  void OnDone() override { delete this; }  // gRPC's contract for a reactor.

  Parts& parts_;
  grpc::CallbackServerContext& context_;
  v1::CompileBatchRequest batch_;
  Origin origin_;

  absl::Mutex mutex_;
  std::deque<grpc::ByteBuffer> unsent_ ABSL_GUARDED_BY(mutex_);  // The first is under way.
  int started_ ABSL_GUARDED_BY(mutex_) = 0;
  int unfinished_ ABSL_GUARDED_BY(mutex_) = 0;
};

// Calls that carry graphs come as bytes, and are parsed only within limits and once admitted.
using Api = v1::Compiler;
using SmallCalls = Api::WithCallbackMethod_Fetch<Api::WithCallbackMethod_ListOps<
    Api::WithCallbackMethod_GetStatus<Api::WithCallbackMethod_Shutdown<Api::Service>>>>;
using JobCalls = Api::WithRawCallbackMethod_ReportJob<Api::WithCallbackMethod_ListJobs<SmallCalls>>;
using GraphCalls =
    Api::WithRawCallbackMethod_Explain<Api::WithRawCallbackMethod_Differentiate<JobCalls>>;
using AllCalls =
    Api::WithRawCallbackMethod_Compile<Api::WithRawCallbackMethod_CompileBatch<GraphCalls>>;

class CompilerService final : public AllCalls {
 public:
  using Context = grpc::CallbackServerContext;
  using Reactor = grpc::ServerUnaryReactor;

  CompilerService(int threads, const Handlers& handlers, Gate& gate, Lifetime& lifetime,
                  const Clock& clock)
      : parts_{handlers,
               gate,
               lifetime,
               clock,
               ThreadPool(threads),
               ThreadPool(threads, YieldToShortTasks)} {}

  Reactor* Compile(Context* context, const grpc::ByteBuffer* request,
                   grpc::ByteBuffer* response) override {
    return Dispatch(&Handlers::Compile, context, *request, response);
  }

  Reactor* Explain(Context* context, const grpc::ByteBuffer* request,
                   grpc::ByteBuffer* response) override {
    return Dispatch(&Handlers::Explain, context, *request, response);
  }

  Reactor* Differentiate(Context* context, const grpc::ByteBuffer* request,
                         grpc::ByteBuffer* response) override {
    return Dispatch(&Handlers::Differentiate, context, *request, response);
  }

  grpc::ServerWriteReactor<grpc::ByteBuffer>* CompileBatch(Context* context,
                                                           const grpc::ByteBuffer* batch) override {
    return new BatchStream(parts_, *context, *batch);
  }

  Reactor* Fetch(Context* context, const v1::FetchRequest* request,
                 v1::FetchResponse* response) override {
    return Answer(context, response, [&] { return parts_.handlers.Fetch(*request); });
  }

  Reactor* ListOps(Context* context, const v1::ListOpsRequest* /*request*/,
                   v1::ListOpsResponse* response) override {
    return Answer(context, response, ListOperators);
  }

  Reactor* GetStatus(Context* context, const v1::GetStatusRequest* /*request*/,
                     v1::GetStatusResponse* response) override {
    return Answer(context, response, [&] { return parts_.handlers.GetStatus(); });
  }

  // A report does not keep an idle server from leaving.
  Reactor* ReportJob(Context* context, const grpc::ByteBuffer* wire,
                     grpc::ByteBuffer* response) override {
    Reactor* reactor = context->DefaultReactor();
    Origin origin;
    const absl::Status admitted = parts_.gate.Admit(*context, Role::kCompile, origin);
    parts_.for_reports.Post(origin, [=, this] {
      v1::ReportJobRequest report;
      absl::Status status = admitted.ok() ? Parse(*wire, report) : admitted;
      if (status.ok()) status = parts_.handlers.jobs().Add(origin.user, report);
      Deliver(v1::ReportJobResponse(), *response);
      reactor->Finish(parts_.gate.FinishCall(*context, origin, status));
    });
    return reactor;
  }

  Reactor* ListJobs(Context* context, const v1::ListJobsRequest* /*request*/,
                    v1::ListJobsResponse* response) override {
    return Answer(context, response, [&] { return parts_.handlers.jobs().List(); });
  }

  Reactor* Shutdown(Context* context, const v1::ShutdownRequest* request,
                    v1::ShutdownResponse* /*response*/) override {
    Origin origin;
    absl::Status status = parts_.gate.Admit(*context, Role::kAdmin, origin);
    if (status.ok()) status = parts_.handlers.Shutdown(*request).status();
    Gate::Audit(*context, origin, "shutdown", "", status);
    Reactor* reactor = context->DefaultReactor();
    reactor->Finish(parts_.gate.FinishCall(*context, origin, status));
    return reactor;
  }

 private:
  // Calls `serve` with a Caller if the gate admits the call.
  template <typename Response, typename Place, typename Serve>
  Reactor* Open(Context* context, Place* response, Serve serve) {
    Reactor* reactor = context->DefaultReactor();
    parts_.lifetime.CallStarted();
    Caller<Response> caller{.is_cancelled = [context] { return context->IsCancelled(); },
                            .arrival = parts_.clock.Now()};
    const absl::Status admitted = parts_.gate.Admit(*context, Role::kCompile, caller.origin);
    caller.reply = [this, context, reactor, response,
                    origin = caller.origin](absl::StatusOr<Response> result) {
      const grpc::Status status = parts_.gate.FinishCall(*context, origin, result.status());
      if (result.ok()) Deliver(*std::move(result), *response);
      parts_.lifetime.CallEnded();
      reactor->Finish(status);
    };
    if (admitted.ok()) {
      serve(std::move(caller));
    } else {
      caller.reply(admitted);
    }
    return reactor;
  }

  template <typename Response, typename Work>
  Reactor* Answer(Context* context, Response* response, Work work) {
    return Open<Response>(context, response,
                          [&](Caller<Response> caller) { caller.reply(work()); });
  }

  template <typename Request, typename Response>
  Reactor* Dispatch(void (Handlers::*handler)(const Request&, Caller<Response>) const,
                    Context* context, const grpc::ByteBuffer& wire, grpc::ByteBuffer* response) {
    return Open<Response>(context, response, [&](Caller<Response> caller) {
      const Origin origin = caller.origin;
      parts_.RunHereIfShort(
          wire.Length(), origin, [this, handler, &wire, caller = std::move(caller)]() mutable {
            const auto request = std::make_shared<Request>();
            if (const absl::Status parsed = Parse(wire, *request); !parsed.ok())
              return caller.reply(parsed);
            caller.origin.priority = PriorityOf(*request);
            // The reply keeps the request alive.
            caller.reply =
                [request, send = std::move(caller.reply)](absl::StatusOr<Response> result) mutable {
                  send(std::move(result));
                };
            (parts_.handlers.*handler)(*request, std::move(caller));
          });
    });
  }

  Parts parts_;
};

}  // namespace

std::shared_ptr<grpc::Service> NewCompilerService(int threads, const Handlers& handlers, Gate& gate,
                                                  Lifetime& lifetime, const Clock& clock) {
  return std::make_shared<CompilerService>(threads, handlers, gate, lifetime, clock);
}

}  // namespace opkiln
