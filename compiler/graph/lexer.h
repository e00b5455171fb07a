// The tokens of the text form.

#ifndef OPKILN_COMPILER_GRAPH_LEXER_H_
#define OPKILN_COMPILER_GRAPH_LEXER_H_

#include <cstddef>
#include <string>
#include <string_view>

namespace opkiln {

struct Token {
  enum class Kind {
    kName,     // Plain, or in double quotes.
    kLiteral,  // A number without its sign, nan, inf, true or false.
    kSymbol,   // Also any byte that starts no other token.
    kEndOfStatement,
    kEndOfText,
  };

  Kind kind = Kind::kEndOfText;
  std::string_view text;
  int line = 1;
  int column = 1;

  bool Is(std::string_view symbol) const { return kind == Kind::kSymbol && text == symbol; }
  std::string Name() const;  // Without quotes and escapes.
};

// Reads tokens from text that it does not own. Copy it to look ahead.
class Lexer {
 public:
  explicit Lexer(std::string_view text) : text_(text) {}

  // A line break or ';' ends a statement, except that a line may break inside brackets.
  Token Next();

 private:
  void SkipBlanks();
  void SkipLineBreak();

  std::string_view text_;
  size_t position_ = 0;
  size_t line_start_ = 0;
  int line_ = 1;
  int open_brackets_ = 0;
};

// Whether `name` can be written without quotes.
bool IsPlainName(std::string_view name);

// The token whose `Name()` is `name`.
std::string SpellName(std::string_view name);

}  // namespace opkiln

#endif  // OPKILN_COMPILER_GRAPH_LEXER_H_
