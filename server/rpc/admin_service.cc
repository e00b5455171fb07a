#include "server/rpc/admin_service.h"

#include <algorithm>
#include <utility>
#include <variant>

#include "abi/artifact_codec.h"
#include "absl/functional/function_ref.h"
#include "base/sha256.h"
#include "base/status_macros.h"
#include "bundle/bundle_file.h"
#include "compiler/import/bounded_parse.h"
#include "opkiln/v1/admin.grpc.pb.h"

namespace opkiln {
namespace {

// Each call is a stream to the server, so that its message is read only once the caller is
// admitted.
class AdminService final
    : public v1::Admin::WithStreamedUnaryMethod_Verify<
          v1::Admin::WithStreamedUnaryMethod_Purge<v1::Admin::WithStreamedUnaryMethod_Unpin<
              v1::Admin::WithStreamedUnaryMethod_Import<v1::Admin::Service>>>> {
 public:
  using Context = grpc::ServerContext;
  template <typename Request, typename Response>
  using Unary = grpc::ServerUnaryStreamer<Request, Response>;

  explicit AdminService(AdminParts parts) : parts_(std::move(parts)) {}

  grpc::Status StreamedVerify(Context* context,
                              Unary<v1::VerifyRequest, v1::VerifyResponse>* call) override {
    return ServeUnary(*context, *call, "verify", "",
                      [&](const Origin& /*origin*/, const v1::VerifyRequest& /*request*/,
                          v1::VerifyResponse& response) -> absl::Status {
                        OPKILN_ASSIGN_OR_RETURN(
                            const Verification found,
                            parts_.disk.Verify([context] { return context->IsCancelled(); }));
                        for (const std::string& label : parts_.pins.VerifyFiles())
                          response.add_damaged_pins(label);
                        parts_.pins.CheckSoon();
                        response.set_checked(found.checked);
                        response.set_damaged(found.damaged + response.damaged_pins_size());
                        response.set_repaired(found.repaired);
                        return absl::OkStatus();
                      });
  }

  grpc::Status StreamedPurge(Context* context,
                             Unary<v1::PurgeRequest, v1::PurgeResponse>* call) override {
    return ServeUnary(*context, *call, "purge", "",
                      [&](const Origin& /*origin*/, const v1::PurgeRequest& /*request*/,
                          v1::PurgeResponse& response) {
                        const auto purge = [&] {
                          const absl::StatusOr<uint64_t> removed = parts_.purge();
                          response.set_removed(removed.value_or(0));
                          return removed.status();
                        };
                        return parts_.admin_log != nullptr ? parts_.admin_log->RecordPurge(purge)
                                                           : purge();
                      });
  }

  grpc::Status Pin(Context* context, grpc::ServerReader<v1::PinRequest>* reader,
                   v1::PinnedSet* response) override {
    std::string label;
    return Serve(*context, "pin", label, [&](const Origin& origin) -> absl::Status {
      v1::Bundle requests;
      uint64_t bytes = 0;
      for (v1::PinRequest message; reader->Read(&message);) {
        if (bytes > 0 && message.label() != label)
          return absl::InvalidArgumentError("the messages name different labels");
        bytes += message.ByteSizeLong() + 1;
        if (bytes > std::min(parts_.pins.max_bytes(), kMaxSetBytes)) {
          return absl::FailedPreconditionError(
              "a set's requests may take only half of --cache-size, and at most 1 GiB");
        }
        label = message.label();
        *requests.add_entries()->mutable_request() = StoredForm(message.request());
      }
      const auto is_cancelled = [context] { return context->IsCancelled(); };
      // Read() does not tell a broken stream from a complete one.
      if (is_cancelled()) return absl::CancelledError("the caller has left");
      return ChangePin(label, [&]() -> absl::Status {
        OPKILN_ASSIGN_OR_RETURN(*response, parts_.pins.Pin(label, requests, origin, is_cancelled));
        return absl::OkStatus();
      });
    });
  }

  grpc::Status StreamedUnpin(Context* context,
                             Unary<v1::UnpinRequest, v1::UnpinResponse>* call) override {
    std::string label;
    return ServeUnary(*context, *call, "unpin", label,
                      [&](const Origin& /*origin*/, const v1::UnpinRequest& request,
                          v1::UnpinResponse& /*response*/) {
                        label = request.label();
                        return ChangePin(label, [&] { return parts_.pins.Unpin(label); });
                      });
  }

  grpc::Status StreamedImport(Context* context,
                              Unary<v1::ImportRequest, v1::ImportResponse>* call) override {
    std::string key;
    return ServeUnary(
        *context, *call, "import", key,
        [&](const Origin& origin, const v1::ImportRequest& request,
            v1::ImportResponse& response) -> absl::Status {
          v1::Bundle::Entry entry;
          OPKILN_RETURN_IF_ERROR(ParseBounded(request.entry(), entry));
          OPKILN_ASSIGN_OR_RETURN(const PreparedJob job,
                                  Prepare(entry.request(), parts_.toolchain));
          key = job.key;
          if (parts_.disk.Get(job.key).ok()) {
            response.set_outcome(v1::ImportResponse::OUTCOME_CACHED);
            return absl::OkStatus();
          }
          if (job.key == entry.response().key()) {
            response.set_outcome(v1::ImportResponse::OUTCOME_IMPORTED);
            return Accept(job.key,
                          {.digest = entry.response().digest(), .bytes = request.artifact()});
          }
          response.set_outcome(v1::ImportResponse::OUTCOME_REBUILT);
          return parts_.rebuilder
              .EnsureStored({&job, 1}, origin, [context] { return context->IsCancelled(); })[0]
              .status();
        });
  }

 private:
  static constexpr uint64_t kMaxSetBytes = uint64_t{1} << 30;

  absl::Status ChangePin(const std::string& label, cluster::AdminLog::AdminAction change) const {
    return parts_.admin_log != nullptr ? parts_.admin_log->RecordPin(label, change) : change();
  }

  absl::Status Accept(const std::string& key, const Blob& given) {
    if (Sha256Hex(given.bytes) != given.digest)
      return absl::InvalidArgumentError("the artifact does not match its digest");
    if (!std::holds_alternative<abi::Artifact>(abi::DecodeArtifact(given.bytes)))
      return absl::InvalidArgumentError("the artifact is malformed");
    return parts_.store.Put(key, given);
  }

  // `subject` is read after `work`, which may fill it in.
  grpc::Status Serve(Context& context, std::string_view action, const std::string& subject,
                     absl::FunctionRef<absl::Status(const Origin&)> work) {
    Origin origin;
    absl::Status status = parts_.gate.Admit(context, Role::kAdmin, origin);
    parts_.lifetime.CallStarted();
    if (status.ok()) status = work(origin);
    parts_.lifetime.CallEnded();
    Gate::Audit(context, origin, action, subject, status);
    return parts_.gate.FinishCall(context, origin, status);
  }

  template <typename Request, typename Response, typename Work>
  grpc::Status ServeUnary(Context& context, Unary<Request, Response>& call, std::string_view action,
                          const std::string& subject, Work work) {
    return Serve(context, action, subject, [&](const Origin& origin) -> absl::Status {
      Request request;
      Response response;
      if (!call.Read(&request)) return absl::InvalidArgumentError("the request is malformed");
      OPKILN_RETURN_IF_ERROR(work(origin, request, response));
      call.Write(response);
      return absl::OkStatus();
    });
  }

  const AdminParts parts_;
};

}  // namespace

std::shared_ptr<grpc::Service> NewAdminService(AdminParts parts) {
  return std::make_shared<AdminService>(std::move(parts));
}

}  // namespace opkiln
