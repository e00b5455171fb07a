#ifndef OPKILN_COMPILER_IMPORT_BOUNDED_PARSE_H_
#define OPKILN_COMPILER_IMPORT_BOUNDED_PARSE_H_

#include <string_view>

#include "absl/status/status.h"
#include "google/protobuf/message.h"

namespace opkiln {

// Parses a binary message, unless it has more than kMaxMessageParts. Errors are INVALID_ARGUMENT.
absl::Status ParseBounded(std::string_view bytes, google::protobuf::Message& message);

}  // namespace opkiln

#endif  // OPKILN_COMPILER_IMPORT_BOUNDED_PARSE_H_
