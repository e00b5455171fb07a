#include "client/batch.h"

#include <utility>
#include <vector>

#include "base/status_macros.h"
#include "client/messages.h"

namespace opkiln::client {
namespace {

// Enough to keep every worker busy, and few enough to finish within one timeout.
constexpr size_t kMaxBatchItems = 256;
// So few bytes cannot pass the limit on the parts of a message. A larger request goes alone.
constexpr size_t kMaxBatchBytes = size_t{2} << 20;
// The most that a batch adds to each of its requests: a tag and a length.
constexpr size_t kBatchItemOverhead = 8;

// As many of a batch's requests as go into one message.
class BatchPart {
 public:
  bool empty() const { return unanswered_.empty(); }
  bool HasRoomFor(size_t bytes) const {
    return empty() || (unanswered_.size() < kMaxBatchItems && bytes_ + bytes <= kMaxBatchBytes);
  }
  void Add(size_t index, v1::CompileRequest request, size_t bytes) {
    unanswered_.push_back({.index = index, .request = std::move(request)});
    bytes_ += bytes;
  }

  absl::Status Send(RetryingConnection& connection, ReplyCallback on_reply, absl::Time deadline) {
    return connection.Call(
        [&](Connection::Stubs& stubs, grpc::ClientContext& context) {
          return SendUnanswered(connection, stubs, context, on_reply);
        },
        deadline);
  }

 private:
  struct Item {
    size_t index = 0;
    v1::CompileRequest request;
    bool answered = false;
  };

  grpc::Status SendUnanswered(RetryingConnection& connection, Connection::Stubs& stubs,
                              grpc::ClientContext& context, ReplyCallback on_reply) {
    v1::CompileBatchRequest batch;
    for (const Item& item : unanswered_) *batch.add_requests() = item.request;
    grpc::Status item_failure(grpc::StatusCode::INTERNAL, "the server left requests unanswered");
    const auto stream = stubs.compiler.CompileBatch(&context, batch);
    for (v1::CompileBatchResponse reply; stream->Read(&reply);) {
      connection.MarkReached();
      if (reply.index() >= unanswered_.size()) continue;
      Item& item = unanswered_[reply.index()];
      absl::StatusOr<v1::CompileResponse> result = ResultOf(reply);
      if (IsRetryable(result.status())) {
        item_failure = {static_cast<grpc::StatusCode>(reply.error().code()),
                        reply.error().message()};
      } else if (!std::exchange(item.answered, true)) {
        on_reply(item.index, item.request, std::move(result));
      }
    }
    std::erase_if(unanswered_, [](const Item& item) { return item.answered; });
    const grpc::Status status = stream->Finish();
    if (empty()) return grpc::Status::OK;
    return status.ok() ? item_failure : status;
  }

  static absl::StatusOr<v1::CompileResponse> ResultOf(v1::CompileBatchResponse& reply) {
    if (reply.has_response()) return std::move(*reply.mutable_response());
    const auto code = static_cast<absl::StatusCode>(reply.error().code());
    return absl::Status(code == absl::StatusCode::kOk ? absl::StatusCode::kUnknown : code,
                        reply.error().message());
  }

  std::vector<Item> unanswered_;
  size_t bytes_ = 0;
};

}  // namespace

absl::Status SendBatch(RetryingConnection& connection, size_t count, RequestFactory make_request,
                       ReplyCallback on_reply, absl::Time deadline) {
  BatchPart part;
  for (size_t i = 0; i < count; ++i) {
    v1::CompileRequest request = make_request(i);
    const size_t bytes = request.ByteSizeLong() + kBatchItemOverhead;
    if (const absl::Status size = CheckSize(bytes); !size.ok()) {
      on_reply(i, request, size);
      continue;
    }
    if (!part.HasRoomFor(bytes)) {
      OPKILN_RETURN_IF_ERROR(part.Send(connection, on_reply, deadline));
      part = {};
    }
    part.Add(i, std::move(request), bytes);
  }
  return part.empty() ? absl::OkStatus() : part.Send(connection, on_reply, deadline);
}

}  // namespace opkiln::client
