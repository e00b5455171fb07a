#include "python/relay/gradient_calls.h"

#include <span>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "base/status_macros.h"
#include "compiler/graph/canonical.h"
#include "compiler/graph/prune.h"
#include "compiler/graph/spelling.h"
#include "compiler/graph/text.h"
#include "compiler/import/import.h"
#include "compiler/ops/backward.h"

namespace opkiln::relay {
namespace {

std::vector<int> Positions(const std::string& text) {
  std::vector<int> positions;
  for (const std::string_view word : absl::StrSplit(text, ' ', absl::SkipEmpty())) {
    if (int position = 0; absl::SimpleAtoi(word, &position)) positions.push_back(position);
  }
  return positions;
}

absl::StatusOr<Graph> ImportWithDTypes(const std::string& bytes, const std::string& names) {
  if (names.empty()) return ImportGraph(bytes);
  std::vector<DType> dtypes;
  for (const std::string_view name : absl::StrSplit(names, ' ')) {
    OPKILN_ASSIGN_OR_RETURN(dtypes.emplace_back(), ParseDType(name));
  }
  return ParseGraphWithDTypes(bytes, std::move(dtypes));
}

void AppendCanonical(const Graph& graph, std::vector<std::string>& answer) {
  CanonicalGraph canonical = Canonicalize(graph);
  answer.insert(answer.end(),
                {std::move(canonical.bytes), absl::StrJoin(canonical.input_slots, " "),
                 absl::StrJoin(canonical.output_slots, " ")});
}

}  // namespace

absl::StatusOr<std::vector<std::string>> AnswerGrad(const std::vector<std::string>& call) {
  OPKILN_ASSIGN_OR_RETURN(Graph graph, ImportGraph(call.at(1)));
  for (const std::string& step : std::span(call).subspan(2)) {
    const std::vector<std::string> names = absl::StrSplit(step, '\0', absl::SkipEmpty());
    OPKILN_ASSIGN_OR_RETURN(const std::vector<int> positions, DifferentiatedInputs(graph, names));
    OPKILN_ASSIGN_OR_RETURN(graph, Backward(graph, positions));
  }
  return std::vector<std::string>{"", PrintGraph(Prune(graph))};
}

absl::StatusOr<std::vector<std::string>> AnswerOperator(const std::vector<std::string>& call) {
  OPKILN_ASSIGN_OR_RETURN(Graph graph, ImportWithDTypes(call.at(1), call.at(2)));
  if (!graph.assignments.empty()) {
    return Invalid("an operator cannot assign to ",
                   Quoted(graph.nodes[graph.assignments[0].input].name),
                   "; make the value an output");
  }
  for (const std::string& step : std::span(call).subspan(4)) {
    OPKILN_ASSIGN_OR_RETURN(graph, Backward(graph, Positions(step)));
  }
  std::vector<std::string> answer = {"", ""};
  if (call.at(3).empty()) {
    AppendCanonical(graph, answer);
    return answer;
  }
  OPKILN_ASSIGN_OR_RETURN(const ForwardAndBackward pair, SplitBackward(graph, Positions(call[3])));
  answer[1] = absl::StrJoin(pair.saved, " ");
  AppendCanonical(pair.forward, answer);
  AppendCanonical(pair.backward, answer);
  return answer;
}

}  // namespace opkiln::relay
