#include "bundle/request_outline.h"

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"

namespace opkiln {
namespace {

using Counts = std::map<std::string, int>;
using Statements = std::vector<std::string>;

constexpr size_t kMaxQuotedBytes = 120;
constexpr size_t kMaxNamedOperators = 5;

void CountOperators(std::string_view statement, Counts& counts) {
  size_t word = 0;
  int brackets = 0;  // Arithmetic inside them is on extents.
  for (size_t i = 0; i < statement.size(); ++i) {
    const char c = statement[i];
    if (absl::ascii_isalnum(c) || c == '_') continue;
    brackets += static_cast<int>(c == '[') - static_cast<int>(c == ']');
    const bool is_infix = absl::StrContains("+-*/", c) && statement.substr(i + 1).starts_with(' ');
    if (brackets == 0 && c == '(' && i > word)
      ++counts[std::string(statement.substr(word, i - word))];
    if (brackets == 0 && is_infix) ++counts[std::string(1, c)];
    word = i + 1;
  }
}

Counts Surplus(const Counts& counts, const Counts& over) {
  Counts surplus;
  for (const auto& [name, count] : counts) {
    const auto other = over.find(name);
    const int more = count - (other == over.end() ? 0 : other->second);
    if (more > 0) surplus[name] = more;
  }
  return surplus;
}

double Total(const Counts& counts) {
  double total = 0;
  for (const auto& [name, count] : counts) total += count;
  return total;
}

std::string Named(const Counts& counts) {
  std::vector<std::string_view> names;
  for (const auto& [name, count] : counts) names.push_back(name);
  if (names.size() > kMaxNamedOperators) {
    names.resize(kMaxNamedOperators);
    names.emplace_back("others");
  }
  return names.empty() ? "none" : absl::StrJoin(names, ", ");
}

// From 0 to 1.
double UnequalShare(const Statements& a, const Statements& b) {
  double unequal = std::abs(static_cast<double>(std::ssize(a) - std::ssize(b)));
  for (size_t i = 0; i < std::min(a.size(), b.size()); ++i) unequal += a[i] == b[i] ? 0 : 1;
  return unequal / static_cast<double>(std::max({a.size(), b.size(), size_t{1}}));
}

// The first that differ. One is empty if its list has ended.
std::pair<std::string, std::string> FirstChange(const Statements& old, const Statements& current) {
  const auto [was, is] = std::ranges::mismatch(old, current);
  return {was == old.end() ? "" : *was, is == current.end() ? "" : *is};
}

std::string QuotedStatement(std::string_view statement) {
  if (statement.empty()) return "nothing";
  return absl::StrCat("`", absl::CHexEscape(statement.substr(0, kMaxQuotedBytes)),
                      statement.size() > kMaxQuotedBytes ? "...`" : "`");
}

std::string_view DTypeOf(std::string_view input) {
  input = input.substr(0, input.find('['));
  return absl::StripAsciiWhitespace(input.substr(input.rfind(':') + 1));
}

}  // namespace

RequestOutline::RequestOutline(std::string_view text) {
  for (std::string_view statement : absl::StrSplit(text, absl::ByAnyChar("\n;"))) {
    statement = absl::StripAsciiWhitespace(statement.substr(0, statement.find('#')));
    if (statement.empty()) continue;
    (statement.starts_with("input ") ? inputs_ : others_).emplace_back(statement);
    CountOperators(statement, operators_);
  }
}

double RequestOutline::DistanceTo(const RequestOutline& other) const {
  const double changed =
      Total(Surplus(operators_, other.operators_)) + Total(Surplus(other.operators_, operators_));
  const double changed_share = changed / std::max(Total(operators_) + Total(other.operators_), 1.0);
  // The operators count most, since a change of size alters nearly every other statement.
  return changed_share +
         (UnequalShare(inputs_, other.inputs_) + UnequalShare(others_, other.others_)) / 100;
}

std::string RequestOutline::DifferenceFrom(const RequestOutline& old) const {
  if (operators_ != old.operators_) {
    return absl::StrCat("operator: added ", Named(Surplus(operators_, old.operators_)),
                        "; removed ", Named(Surplus(old.operators_, operators_)));
  }
  const bool has_equal_inputs = inputs_ == old.inputs_;
  const auto [was, is] =
      has_equal_inputs ? FirstChange(old.others_, others_) : FirstChange(old.inputs_, inputs_);
  if (was == is) return "comments or white space";
  std::string_view kind = "statement";
  if (!has_equal_inputs) kind = DTypeOf(was) == DTypeOf(is) ? "shape" : "dtype";
  if (!has_equal_inputs && (was.empty() || is.empty())) kind = "inputs";
  return absl::StrCat(kind, ": ", QuotedStatement(was), " became ", QuotedStatement(is));
}

}  // namespace opkiln
