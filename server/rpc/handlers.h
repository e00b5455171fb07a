// What each call does, independent of gRPC.

#ifndef OPKILN_SERVER_RPC_HANDLERS_H_
#define OPKILN_SERVER_RPC_HANDLERS_H_

#include <functional>
#include <memory>
#include <string>
#include <utility>

#include "absl/functional/any_invocable.h"
#include "absl/status/statusor.h"
#include "base/clock.h"
#include "cache/disk_cache.h"
#include "cache/store.h"
#include "opkiln/v1/service.pb.h"
#include "server/auth/token_file.h"
#include "server/jobs/executor.h"
#include "server/jobs/job_table.h"
#include "server/jobs/kernel_provider.h"
#include "server/jobs/preparer.h"
#include "server/pins/pins.h"
#include "server/rpc/lifetime.h"
#include "server/telemetry/metrics.h"

namespace opkiln {

// Someone who waits for a response. `is_cancelled` is valid until `reply` is called, which happens
// once, on any thread, perhaps at once.
template <typename Response>
struct Caller {
  Origin origin;
  std::function<bool()> is_cancelled;
  absl::AnyInvocable<void(absl::StatusOr<Response>)> reply;
  absl::Time arrival;
};

// Thread-safe. No method waits for a worker or an import. A request must live until its reply.
class Handlers {
 public:
  // The references must outlive the handlers.
  struct Parts {
    Toolchain toolchain;
    std::string cache_directory;
    bool per_user = false;  // Whether clients may shut the server down.
    Preparer& preparer;
    Store& store;
    DiskCache& disk;
    const Pins& pins;
    JobTable& jobs;
    const TokenFile* tokens = nullptr;
    Executor& executor;
    KernelProvider& kernels;
    Metrics& metrics;
    Lifetime& lifetime;
    const Clock& clock;
  };

  explicit Handlers(Parts parts) : parts_(std::move(parts)) {}

  void Compile(const v1::CompileRequest& request, Caller<v1::CompileResponse> caller) const;
  void Explain(const v1::ExplainRequest& request, Caller<v1::ExplainResponse> caller) const;
  void Differentiate(const v1::DifferentiateRequest& request,
                     Caller<v1::DifferentiateResponse> caller) const;
  absl::StatusOr<v1::FetchResponse> Fetch(const v1::FetchRequest& request) const;
  v1::GetStatusResponse GetStatus() const;
  JobTable& jobs() const { return parts_.jobs; }
  absl::StatusOr<v1::ShutdownResponse> Shutdown(const v1::ShutdownRequest& request) const;

 private:
  void Serve(const v1::CompileRequest& request, const std::shared_ptr<const PreparedJob>& prepared,
             Caller<v1::CompileResponse> caller) const;
  void Serve(const v1::ExplainRequest& request, const std::shared_ptr<const PreparedJob>& prepared,
             Caller<v1::ExplainResponse> caller) const;
  template <typename Request, typename Response>
  void PrepareAndServe(const Request& request, Caller<Response> caller) const;
  void RecordOutcome(const PreparedJob& prepared, const Origin& origin, const Kernel& kernel,
                     bool merged) const;

  const Parts parts_;
  const absl::Time started_at_ = parts_.clock.Now();
};

}  // namespace opkiln

#endif  // OPKILN_SERVER_RPC_HANDLERS_H_
