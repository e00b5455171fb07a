#ifndef OPKILN_CLIENT_BATCH_H_
#define OPKILN_CLIENT_BATCH_H_

#include <cstddef>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "client/link.h"
#include "opkiln/v1/service.pb.h"

namespace opkiln::client {

using RequestMaker = absl::FunctionRef<v1::CompileRequest(size_t index)>;
using ReplyTaker = absl::FunctionRef<void(size_t index, const v1::CompileRequest& request,
                                          absl::StatusOr<v1::CompileResponse> response)>;

// Sends `count` requests in parts that fit a message, as Client::CompileBatch describes. An item
// that fails for a passing reason is sent again.
absl::Status SendBatch(Link& link, size_t count, RequestMaker make, ReplyTaker take,
                       absl::Time deadline = absl::InfiniteFuture());

}  // namespace opkiln::client

#endif  // OPKILN_CLIENT_BATCH_H_
