#include "compiler/import/bounded_parse.h"

#include <cstdint>

#include "absl/strings/str_cat.h"
#include "compiler/graph/limits.h"
#include "google/protobuf/descriptor.h"
#include "google/protobuf/io/coded_stream.h"
#include "google/protobuf/wire_format_lite.h"

namespace opkiln {
namespace {

using google::protobuf::Descriptor;
using Wire = google::protobuf::internal::WireFormatLite;

// Stops where the bytes are malformed, as the parser will. No message of ours contains itself.
size_t CountParts(std::string_view bytes, const Descriptor& type) {
  google::protobuf::io::CodedInputStream input(reinterpret_cast<const uint8_t*>(bytes.data()),
                                               static_cast<int>(bytes.size()));
  size_t parts = 0;
  for (uint32_t tag = 0; parts <= kMaxMessageParts && (tag = input.ReadTag()) != 0;) {
    const auto* field = type.FindFieldByNumber(Wire::GetTagFieldNumber(tag));
    const int start = input.CurrentPosition();
    if (Wire::GetTagWireType(tag) != Wire::WIRETYPE_LENGTH_DELIMITED) {
      if (!Wire::SkipField(&input, tag)) break;
      // An unknown group is kept with all that it holds.
      if (field == nullptr) parts += input.CurrentPosition() - start;
      continue;
    }
    int size = 0;
    if (!input.ReadVarintSizeAsInt(&size)) break;
    const std::string_view content = bytes.substr(input.CurrentPosition(), size);
    ++parts;
    if (field != nullptr && field->message_type() != nullptr)
      parts += CountParts(content, *field->message_type());
    if (!input.Skip(size)) break;
  }
  return parts;
}

}  // namespace

absl::Status ParseBounded(std::string_view bytes, google::protobuf::Message& message) {
  const Descriptor& type = *message.GetDescriptor();
  if (bytes.size() > 2 * kMaxMessageParts && CountParts(bytes, type) > kMaxMessageParts) {
    return absl::InvalidArgumentError(absl::StrCat("the ", type.name(), " is over the limit of ",
                                                   kMaxMessageParts,
                                                   " messages, strings and lists"));
  }
  if (message.ParseFromString(bytes)) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrCat("the bytes are not a ", type.name(), " message"));
}

}  // namespace opkiln
