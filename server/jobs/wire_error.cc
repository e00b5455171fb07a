#include "server/jobs/wire_error.h"

#include <utf8_validity.h>

#include <string>

#include "absl/strings/escaping.h"

namespace opkiln {
namespace {

// Percent-encoding can triple it, and gRPC clients start to refuse trailers at 8 KiB.
constexpr size_t kMaxMessageBytes = 2000;

}  // namespace

std::string ToValidText(std::string_view bytes, size_t max_bytes) {
  std::string text =
      utf8_range::IsStructurallyValid(bytes) ? std::string(bytes) : absl::CHexEscape(bytes);
  if (text.size() <= max_bytes) return text;
  text.resize(max_bytes);
  text.resize(utf8_range::SpanStructurallyValid(text));
  return text + "...";
}

v1::Error ToWire(const absl::Status& error) {
  v1::Error wire;
  wire.set_code(error.raw_code());
  wire.set_message(ToValidText(error.message(), kMaxMessageBytes));
  return wire;
}

absl::Status FromWire(const v1::Error& error) {
  const auto code = static_cast<absl::StatusCode>(error.code());
  return {code == absl::StatusCode::kOk ? absl::StatusCode::kUnknown : code, error.message()};
}

}  // namespace opkiln
