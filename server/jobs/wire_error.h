// Errors as they travel between processes.

#ifndef OPKILN_SERVER_JOBS_WIRE_ERROR_H_
#define OPKILN_SERVER_JOBS_WIRE_ERROR_H_

#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "opkiln/v1/service.pb.h"

namespace opkiln {

// Escapes bytes that are not UTF-8, which protobuf demands, and cuts the result after `max_bytes`.
std::string ToValidText(std::string_view bytes, size_t max_bytes);

// The message may quote a client's bytes, so it is made valid text that is
// short enough for gRPC's trailers.
v1::Error ToWire(const absl::Status& error);

// Never OK.
absl::Status FromWire(const v1::Error& error);

}  // namespace opkiln

#endif  // OPKILN_SERVER_JOBS_WIRE_ERROR_H_
