#include "server/rpc/health_service.h"

#include <grpcpp/impl/proto_utils.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "google/protobuf/wrappers.pb.h"

namespace opkiln {
namespace {

constexpr std::string_view kCheckMethod = "/grpc.health.v1.Health/Check";
constexpr std::string_view kWatchMethod = "/grpc.health.v1.Health/Watch";
constexpr const char* kLiveService = "live";

// On the wire, a request is one string and a response is one number, as in these wrappers.
using HealthRequest = google::protobuf::StringValue;
using HealthResponse = google::protobuf::UInt32Value;

}  // namespace

class HealthService::Call final : public grpc::ServerGenericBidiReactor {
 public:
  Call(HealthService& service, const grpc::GenericCallbackServerContext& context)
      : service_(service), is_watch_(context.method() == kWatchMethod) {
    if (service.gate_.MayRead(context)) {
      StartRead(&request_);
    } else {
      Answer(is_watch_ ? kLiveService : "");
    }
  }

  // Requires the service's mutex.
  void SendIfChanged() {
    if (is_writing_ || sent_ == State()) return;
    is_writing_ = true;
    sent_ = State();
    StartWrite(Encode(State()));
  }

 private:
  enum class Health : uint8_t { kServing = 1, kNotServing = 2, kServiceUnknown = 3 };

  Health State() const {
    if (name_ != kLiveService && !name_.empty() && name_ != "opkiln.v1.Compiler")
      return Health::kServiceUnknown;
    const bool is_serving = !service_.is_closed_ && (service_.is_ready_ || name_ == kLiveService);
    return is_serving ? Health::kServing : Health::kNotServing;
  }

  const grpc::ByteBuffer* Encode(Health health) {
    HealthResponse response;
    response.set_value(static_cast<uint32_t>(health));
    const grpc::Slice bytes(response.SerializeAsString());
    response_ = grpc::ByteBuffer(&bytes, 1);
    return &response_;
  }

  void Answer(const std::string& name) {
    const absl::MutexLock lock(service_.mutex_);
    name_ = name;
    if (is_watch_ && !is_cancelled_) {
      service_.watchers_.insert(this);
      SendIfChanged();
    } else if (State() == Health::kServiceUnknown) {
      Finish({grpc::StatusCode::NOT_FOUND, "no such service"});
    } else {
      StartWriteAndFinish(Encode(State()), grpc::WriteOptions(), grpc::Status::OK);
    }
  }

  void OnReadDone(bool ok) override {
    HealthRequest request;
    if (ok && grpc::SerializationTraits<HealthRequest>::Deserialize(&request_, &request).ok())
      return Answer(request.value());
    Finish({grpc::StatusCode::INVALID_ARGUMENT, "the request is malformed"});
  }

  void OnWriteDone(bool /*ok*/) override {
    const absl::MutexLock lock(service_.mutex_);
    is_writing_ = false;
    if (service_.watchers_.contains(this)) SendIfChanged();
  }

  void OnCancel() override {
    const absl::MutexLock lock(service_.mutex_);
    is_cancelled_ = true;
    if (service_.watchers_.erase(this) > 0) Finish(grpc::Status::CANCELLED);
  }

  void OnDone() override { delete this; }  // gRPC's contract for a reactor.

  HealthService& service_;
  const bool is_watch_;
  grpc::ByteBuffer request_;
  grpc::ByteBuffer response_;
  std::string name_;
  std::optional<Health> sent_;
  bool is_writing_ = false;
  bool is_cancelled_ = false;
};

void HealthService::SetReady(bool is_ready) {
  const absl::MutexLock lock(mutex_);
  is_ready_ = is_ready;
  for (Call* watcher : watchers_) watcher->SendIfChanged();
}

void HealthService::Close() {
  const absl::MutexLock lock(mutex_);
  is_closed_ = true;
  for (Call* watcher : watchers_) watcher->SendIfChanged();
}

grpc::ServerGenericBidiReactor* HealthService::CreateReactor(
    grpc::GenericCallbackServerContext* context) {
  if (context->method() == kCheckMethod || context->method() == kWatchMethod)
    return new Call(*this, *context);
  return CallbackGenericService::CreateReactor(context);  // It answers UNIMPLEMENTED.
}

}  // namespace opkiln
