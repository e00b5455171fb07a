#include "python/relay/local_calls.h"

#include <cstddef>
#include <utility>

#include "absl/strings/numbers.h"
#include "base/status_macros.h"
#include "client/library/writer.h"
#include "compiler/graph/spelling.h"
#include "compiler/graph/text.h"
#include "python/relay/gradient_calls.h"

namespace opkiln::relay {
namespace {

using Strings = std::vector<std::string>;

absl::StatusOr<Strings> InferTypes(const Strings& call) {
  OPKILN_ASSIGN_OR_RETURN(const auto types, ParseTypes(call.at(1)));
  Strings answer = {""};
  for (const auto& [name, type] : types) answer.insert(answer.end(), {name, FormatType(type)});
  return answer;
}

absl::StatusOr<Strings> WriteLibrary(const Strings& call) {
  std::vector<library::Argument> arguments;
  for (size_t i = 3; i < call.size(); i += 2) {
    arguments.push_back({call[i]});
    if (size_t slot = 0; absl::SimpleAtoi(call.at(i + 1), &slot)) arguments.back().slot = slot;
  }
  OPKILN_ASSIGN_OR_RETURN(std::string bytes,
                          library::MakeLibrary(call.at(1), call.at(2), arguments));
  return Strings{"", std::move(bytes)};
}

absl::StatusOr<Strings> Answer(const Strings& call) {
  if (call.front() == "types") return InferTypes(call);
  if (call.front() == "grad") return AnswerGrad(call);
  if (call.front() == "operator") return AnswerOperator(call);
  return WriteLibrary(call);
}

}  // namespace

Strings AnswerLocally(const Strings& call) {
  absl::StatusOr<Strings> answer = Answer(call);
  return answer.ok() ? *std::move(answer) : Strings{std::string(answer.status().message())};
}

}  // namespace opkiln::relay
