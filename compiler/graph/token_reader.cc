#include "compiler/graph/token_reader.h"

#include "absl/strings/match.h"
#include "compiler/graph/spelling.h"

namespace opkiln {

bool TokenReader::AtStatementEnd() const {
  return token_.kind == Token::Kind::kEndOfStatement || token_.kind == Token::Kind::kEndOfText;
}

bool TokenReader::Accept(std::string_view symbol) {
  if (!token_.Is(symbol)) return false;
  Advance();
  return true;
}

bool TokenReader::AcceptKeyword(std::string_view word, Token::Kind next) {
  if (!absl::EqualsIgnoreCase(token_.text, word) || Peek().kind != next) return false;
  Advance();
  return true;
}

absl::Status TokenReader::Expect(std::string_view symbol) {
  return Accept(symbol) ? absl::OkStatus() : Expected(Quoted(symbol));
}

absl::StatusOr<Token> TokenReader::Take(Token::Kind kind, std::string_view what) {
  if (token_.kind != kind) return Expected(what);
  return Advance();
}

absl::Status TokenReader::Expected(std::string_view what) const {
  const std::string found = token_.text.empty() ? "the end of the line" : Quoted(token_.text);
  return At(token_, Invalid("expected ", what, ", but found ", found));
}

absl::Status TokenReader::At(const Token& token, const absl::Status& status) const {
  if (status.ok()) return status;
  return Within(absl::StrCat("line ", token.line, ", column ", token.column,
                             subject_.empty() ? "" : absl::StrCat(", in ", Quoted(subject_))),
                status);
}

}  // namespace opkiln
