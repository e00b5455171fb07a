// What each call does, independent of gRPC.

#ifndef OPKILN_SERVER_RPC_HANDLERS_H_
#define OPKILN_SERVER_RPC_HANDLERS_H_

#include <functional>
#include <string>
#include <utility>

#include "absl/functional/any_invocable.h"
#include "absl/status/statusor.h"
#include "base/clock.h"
#include "cache/disk_cache.h"
#include "cache/store.h"
#include "opkiln/v1/service.pb.h"
#include "server/jobs/executor.h"
#include "server/jobs/kernel_provider.h"
#include "server/jobs/prepare.h"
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

// Thread-safe. No method waits for a worker, but importing a large graph takes its time.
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
    Executor& executor;
    KernelProvider& kernels;
    Metrics& metrics;
    Lifetime& lifetime;
    const Clock& clock;
  };

  explicit Handlers(Parts parts) : parts_(std::move(parts)) {}

  void Compile(const v1::CompileRequest& request, Caller<v1::CompileResponse> caller) const;
  void Explain(const v1::ExplainRequest& request, Caller<v1::ExplainResponse> caller) const;
  absl::StatusOr<v1::FetchResponse> Fetch(const v1::FetchRequest& request) const;
  v1::GetStatusResponse GetStatus() const;
  absl::StatusOr<v1::ShutdownResponse> Shutdown(const v1::ShutdownRequest& request) const;

 private:
  void RecordOutcome(const PreparedJob& prepared, const Origin& origin, const Kernel& kernel,
                     bool merged) const;

  const Parts parts_;
  const absl::Time started_at_ = parts_.clock.Now();
};

}  // namespace opkiln

#endif  // OPKILN_SERVER_RPC_HANDLERS_H_
