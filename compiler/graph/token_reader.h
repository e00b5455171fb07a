#ifndef OPKILN_COMPILER_GRAPH_TOKEN_READER_H_
#define OPKILN_COMPILER_GRAPH_TOKEN_READER_H_

#include <string>
#include <string_view>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "compiler/graph/lexer.h"

namespace opkiln {

// A parser's place in the text, which it does not own. Errors give the line and column.
class TokenReader {
 public:
  explicit TokenReader(std::string_view text) : lexer_(text) { Advance(); }

  const Token& token() const { return token_; }
  Token Peek() const { return Lexer(lexer_).Next(); }
  Token Advance() { return std::exchange(token_, lexer_.Next()); }

  bool AtStatementEnd() const;
  bool Accept(std::string_view symbol);
  // A word is a keyword only before a token of kind `next`, so it can be a tensor's name too.
  bool AcceptKeyword(std::string_view word, Token::Kind next);
  absl::Status Expect(std::string_view symbol);
  absl::StatusOr<Token> Take(Token::Kind kind, std::string_view what);

  // The name that the current statement defines, for messages.
  void set_subject(std::string subject) { subject_ = std::move(subject); }

  absl::Status Expected(std::string_view what) const;
  absl::Status At(const Token& token, const absl::Status& status) const;
  template <typename T>
  absl::StatusOr<T> At(const Token& token, absl::StatusOr<T> result) const {
    if (!result.ok()) return At(token, result.status());
    return result;
  }

 private:
  Lexer lexer_;
  Token token_;
  std::string subject_;
};

}  // namespace opkiln

#endif  // OPKILN_COMPILER_GRAPH_TOKEN_READER_H_
