#include "compiler/import/import.h"

#include <algorithm>
#include <optional>
#include <string>

#include "absl/strings/ascii.h"
#include "absl/strings/strip.h"
#include "base/status_macros.h"
#include "base/utf16.h"
#include "compiler/graph/limits.h"
#include "compiler/graph/spelling.h"
#include "compiler/graph/text.h"
#include "compiler/import/bounded_parse.h"
#include "compiler/import/graph_proto.h"
#include "compiler/import/mindspore/graph_kernel.h"
#include "compiler/import/mindspore/request.h"
#include "google/protobuf/util/json_util.h"
#include "utf8_validity.h"

namespace opkiln {
namespace {

// No text has one, and every valid Graph message does: the tag of an output or an assignment's
// value.
bool IsControlByte(char c) { return absl::ascii_iscntrl(c) && !absl::ascii_isspace(c); }

absl::StatusOr<Graph> ImportBinary(std::string_view bytes, ExpansionLimits limits) {
  v1::Graph message;
  OPKILN_RETURN_IF_ERROR(ParseBounded(bytes, message));
  return FromProto(message, limits);
}

absl::StatusOr<Graph> ImportJson(std::string_view text, GraphFormat format,
                                 ExpansionLimits limits) {
  // This also checks the syntax and the nesting of a Graph message.
  OPKILN_ASSIGN_OR_RETURN(const std::optional<graph_kernel::Request> request,
                          graph_kernel::ReadRequest(text));
  if (request && format != GraphFormat::kGraphJson) return graph_kernel::Translate(*request);
  if (format == GraphFormat::kGraphKernel) return Invalid("a graph-kernel request needs 'op_desc'");
  v1::Graph message;
  if (const absl::Status status = google::protobuf::util::JsonStringToMessage(text, &message);
      !status.ok()) {
    return Invalid("not a Graph message: ", status.message());
  }
  return FromProto(message, limits);
}

absl::StatusOr<Graph> Import(std::string_view bytes, GraphFormat format, ExpansionLimits limits) {
  if (bytes.size() > kMaxRequestBytes) {
    return Invalid("the request's ", bytes.size(), " bytes are over the limit of ",
                   kMaxRequestBytes >> 20, " MiB");
  }
  if (format == GraphFormat::kGraphBinary) return ImportBinary(bytes, limits);
  if (IsUtf16(bytes)) return Invalid("the request is in UTF-16; save it as UTF-8");
  if (const auto control = std::ranges::find_if(bytes, IsControlByte);
      format == GraphFormat::kDetect && control != bytes.end()) {
    absl::StatusOr<Graph> graph = ImportBinary(bytes, limits);
    if (graph.ok()) return graph;
    return Invalid(graph.status().message(), " (read as binary, since byte ",
                   control - bytes.begin(), " is a control character)");
  }
  absl::ConsumePrefix(&bytes, "\xEF\xBB\xBF");
  const std::string_view content = absl::StripLeadingAsciiWhitespace(bytes);
  if (content.empty()) return Invalid("the request is empty");
  const bool is_json = format == GraphFormat::kDetect ? content[0] == '{' || content[0] == '['
                                                      : format != GraphFormat::kText;
  return is_json ? ImportJson(bytes, format, limits) : ParseGraph(bytes, limits);
}

}  // namespace

absl::StatusOr<Graph> ImportGraph(std::string_view bytes, GraphFormat format,
                                  ExpansionLimits limits) {
  absl::StatusOr<Graph> graph = Import(bytes, format, limits);
  if (graph.ok()) return graph;
  // The JSON parsers quote the request as it is, at any length.
  constexpr size_t kMaxMessageBytes = 1000;
  std::string message(graph.status().message().substr(0, kMaxMessageBytes));
  std::ranges::replace_if(message, absl::ascii_iscntrl, '?');
  for (size_t valid = 0; (valid = utf8_range::SpanStructurallyValid(message)) < message.size();)
    message[valid] = '?';
  return absl::InvalidArgumentError(message);
}

}  // namespace opkiln
