#ifndef OPKILN_CLIENT_BATCH_H_
#define OPKILN_CLIENT_BATCH_H_

#include <cstddef>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "client/retrying_connection.h"
#include "opkiln/v1/service.pb.h"

namespace opkiln::client {

using RequestFactory = absl::FunctionRef<v1::CompileRequest(size_t index)>;
using ReplyCallback = absl::FunctionRef<void(size_t index, const v1::CompileRequest& request,
                                             absl::StatusOr<v1::CompileResponse> response)>;

// Sends `count` requests in parts that fit a message, as Client::CompileBatch describes. An item
// that fails with a retryable error is sent again.
absl::Status SendBatch(RetryingConnection& connection, size_t count, RequestFactory make_request,
                       ReplyCallback on_reply, absl::Time deadline = absl::InfiniteFuture());

}  // namespace opkiln::client

#endif  // OPKILN_CLIENT_BATCH_H_
