#include "server/jobs/wire_error.h"

#include <utf8_validity.h>

#include <string>

#include "absl/strings/escaping.h"

namespace opkiln {
namespace {

// Percent-encoding can triple it, and gRPC clients start to refuse trailers at 8 KiB.
constexpr size_t kMaxMessageBytes = 2000;

}  // namespace

v1::Error ToWire(const absl::Status& error) {
  std::string message(error.message());
  if (!utf8_range::IsStructurallyValid(message)) message = absl::CHexEscape(message);
  if (message.size() > kMaxMessageBytes) {
    message.resize(kMaxMessageBytes);
    message.resize(utf8_range::SpanStructurallyValid(message));
    message += "...";
  }
  v1::Error wire;
  wire.set_code(error.raw_code());
  wire.set_message(message);
  return wire;
}

absl::Status FromWire(const v1::Error& error) {
  const auto code = static_cast<absl::StatusCode>(error.code());
  return {code == absl::StatusCode::kOk ? absl::StatusCode::kUnknown : code, error.message()};
}

}  // namespace opkiln
