#include "compiler/graph/lexer.h"

#include <algorithm>
#include <array>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"

namespace opkiln {
namespace {

bool IsLineBreak(char c) { return c == '\n' || c == '\r'; }
bool StartsWord(char c) { return absl::ascii_isalpha(c) || c == '_'; }
bool ContinuesWord(char c) { return absl::ascii_isalnum(c) || c == '_' || c == '.'; }

bool IsLiteralWord(std::string_view word) {
  constexpr std::array<std::string_view, 4> kWords = {"nan", "inf", "true", "false"};
  return std::ranges::any_of(kWords,
                             [&](auto known) { return absl::EqualsIgnoreCase(word, known); });
}

// Takes trailing letters too, so that "1.5f" is one bad number and not two tokens.
size_t NumberLength(std::string_view text) {
  size_t length = 1;
  for (; length < text.size(); ++length) {
    const bool exponent_sign = (text[length] == '-' || text[length] == '+') &&
                               absl::ascii_tolower(text[length - 1]) == 'e';
    if (!ContinuesWord(text[length]) && !exponent_sign) break;
  }
  return length;
}

// Zero if the line ends before the closing quote.
size_t QuotedLength(std::string_view text) {
  bool escaped = false;
  for (size_t i = 1; i < text.size() && !IsLineBreak(text[i]); ++i) {
    if (text[i] == '"' && !escaped) return i + 1;
    escaped = text[i] == '\\' && !escaped;
  }
  return 0;
}

// The token at the start of `text`, which is not empty.
std::pair<Token::Kind, size_t> Scan(std::string_view text) {
  using enum Token::Kind;
  const char first = text[0];
  if (first == ';') return {kEndOfStatement, 1};
  if (StartsWord(first)) {
    const size_t length = std::ranges::find_if_not(text, ContinuesWord) - text.begin();
    return {IsLiteralWord(text.substr(0, length)) ? kLiteral : kName, length};
  }
  if (absl::ascii_isdigit(first) || first == '.') return {kLiteral, NumberLength(text)};
  if (const size_t length = first == '"' ? QuotedLength(text) : 0; length != 0) {
    return {kName, length};
  }
  if (text.starts_with("//")) return {kSymbol, 2};
  return {kSymbol, absl::StrContains("<>=!", first) && text.substr(1).starts_with('=') ? 2 : 1};
}

}  // namespace

std::string Token::Name() const {
  if (!text.starts_with('"')) return std::string(text);
  return absl::StrReplaceAll(text.substr(1, text.size() - 2), {{"\\\\", "\\"}, {"\\\"", "\""}});
}

Token Lexer::Next() {
  SkipBlanks();
  Token token = {.line = line_, .column = static_cast<int>(position_ - line_start_) + 1};
  if (position_ == text_.size()) return token;
  if (IsLineBreak(text_[position_])) {
    SkipLineBreak();
    token.kind = Token::Kind::kEndOfStatement;
    return token;
  }
  const auto [kind, length] = Scan(text_.substr(position_));
  token.kind = kind;
  token.text = text_.substr(position_, length);
  position_ += length;
  if (token.Is("(") || token.Is("[")) ++open_brackets_;
  if (token.Is(")") || token.Is("]")) --open_brackets_;
  return token;
}

void Lexer::SkipBlanks() {
  while (position_ < text_.size()) {
    const char c = text_[position_];
    if (c == '#') {
      position_ = std::min(text_.find_first_of("\r\n", position_), text_.size());
    } else if (IsLineBreak(c)) {
      if (open_brackets_ <= 0) return;
      SkipLineBreak();
    } else if (absl::ascii_isspace(c)) {
      ++position_;
    } else {
      return;
    }
  }
}

void Lexer::SkipLineBreak() {
  position_ += text_.substr(position_).starts_with("\r\n") ? 2 : 1;
  line_start_ = position_;
  ++line_;
}

bool IsPlainName(std::string_view name) {
  return !name.empty() && StartsWord(name[0]) && std::ranges::all_of(name, ContinuesWord) &&
         !IsLiteralWord(name);
}

std::string SpellName(std::string_view name) {
  if (IsPlainName(name)) return std::string(name);
  return absl::StrCat("\"", absl::StrReplaceAll(name, {{"\\", "\\\\"}, {"\"", "\\\""}}), "\"");
}

}  // namespace opkiln
