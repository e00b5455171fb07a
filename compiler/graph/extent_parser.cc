#include "compiler/graph/extent_parser.h"

#include <cmath>
#include <cstdint>
#include <cstdlib>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "compiler/graph/extent_arithmetic.h"
#include "compiler/graph/lexer.h"
#include "compiler/graph/limits.h"
#include "compiler/graph/spelling.h"

namespace opkiln {
namespace {

class ExtentParser {
 public:
  explicit ExtentParser(std::string_view text) : text_(text), lexer_(text), token_(lexer_.Next()) {}

  absl::StatusOr<Extent> Whole() && {
    OPKILN_ASSIGN_OR_RETURN(Extent extent, Terms());
    if (token_.kind != Token::Kind::kEndOfText) return NoExtent();
    return extent;
  }

 private:
  absl::Status NoExtent() const {
    return Invalid(Quoted(text_),
                   " is neither a whole number nor a dimension, which is a plain name",
                   " of at most ", kMaxDimensionBytes, " bytes, nor a formula of those");
  }

  Token Advance() { return std::exchange(token_, lexer_.Next()); }

  bool Accept(std::string_view symbol) {
    if (!token_.Is(symbol)) return false;
    Advance();
    return true;
  }

  absl::StatusOr<Extent> Terms() {
    OPKILN_ASSIGN_OR_RETURN(Extent sum, Factors());
    while (token_.Is("+") || token_.Is("-")) {
      const std::string_view operation = Advance().text;
      OPKILN_ASSIGN_OR_RETURN(const Extent term, Factors());
      OPKILN_ASSIGN_OR_RETURN(sum, CombineExtents(operation, sum, term));
    }
    return sum;
  }

  absl::StatusOr<Extent> Factors() {
    OPKILN_ASSIGN_OR_RETURN(Extent product, Primary());
    while (token_.Is("*") || token_.Is("/") || token_.Is("//")) {
      const std::string_view operation = Advance().text;
      OPKILN_ASSIGN_OR_RETURN(const Extent factor, Primary());
      OPKILN_ASSIGN_OR_RETURN(product, CombineExtents(operation, product, factor));
    }
    return product;
  }

  // Up to and including `end`.
  absl::StatusOr<Extent> Enclosed(std::string_view end) {
    if (++depth_ > kMaxNesting)
      return Invalid("nesting is over the limit of ", kMaxNesting, " levels");
    OPKILN_ASSIGN_OR_RETURN(Extent extent, Terms());
    --depth_;
    if (!Accept(end)) return NoExtent();
    return extent;
  }

  absl::StatusOr<Extent> Primary() {
    Accept("+");
    const bool is_negated = Accept("-");
    OPKILN_ASSIGN_OR_RETURN(const Extent extent, Unsigned());
    return is_negated ? CombineExtents("-", 0, extent) : extent;
  }

  absl::StatusOr<Extent> Unsigned() {
    if (Accept("(")) return Enclosed(")");
    const std::string_view word = Advance().text;
    if ((word == "min" || word == "max") && Accept("(")) {
      OPKILN_ASSIGN_OR_RETURN(const Extent a, Enclosed(","));
      OPKILN_ASSIGN_OR_RETURN(const Extent b, Enclosed(")"));
      return CombineExtents(word, a, b);
    }
    if (IsPlainName(word) && word.size() <= kMaxDimensionBytes)
      return Extent::Dimension(std::string(word));
    const absl::StatusOr<Scalar> number = ParseScalar(word, DType::kI64);
    if (!number.ok()) return NoExtent();
    if (std::get<int64_t>(*number) > kMaxElements)
      return Invalid("the extent ", Quoted(text_), " is over the limit of 2^40 elements");
    return std::get<int64_t>(*number);
  }

  std::string_view text_;
  Lexer lexer_;
  Token token_;
  int depth_ = 0;
};

absl::StatusOr<Extent> CombineUnchecked(std::string_view operation, const Extent& a,
                                        const Extent& b) {
  if (operation == "+") return a + b;
  if (operation == "-") return a - b;
  if (operation == "*") return BoundedProduct(a, b);
  if (operation == "min") return Minimum(a, b);
  if (operation == "max") return Maximum(a, b);
  if (operation == "/") {
    if (b.Divides(a)) return a / b;
    return Invalid(Quoted(b.ToString()), " does not divide ", Quoted(a.ToString()),
                   " exactly; round down with '//', or for a value cast first, as in f32(batch)");
  }
  if (CanDivide(a, b)) return FloorDiv(a, b);
  return Invalid(Quoted(a.ToString()), " cannot be divided by ", Quoted(b.ToString()),
                 "; the divisor must be a positive number, or else neither may have a difference");
}

}  // namespace

absl::StatusOr<Extent> ParseExtent(std::string_view text) { return ExtentParser(text).Whole(); }

absl::StatusOr<Extent> CombineExtents(std::string_view operation, const Extent& a,
                                      const Extent& b) {
  OPKILN_ASSIGN_OR_RETURN(Extent result, CombineUnchecked(operation, a, b));
  const auto step = [&] { return Quoted(absl::StrCat(a, " ", operation, " ", b)); };
  const double product = static_cast<double>(a.factor()) * static_cast<double>(b.factor());
  if (std::abs(operation == "*" ? product : static_cast<double>(result.factor())) > kMaxElements)
    return Invalid("the extent ", step(), " is over the limit of 2^40 elements");
  if (result.dimensions().size() > kMaxDegree)
    return Invalid(step(), " multiplies more than ", kMaxDegree, " dimensions");
  if (IsTooComplex(result) || LeavesOf(result) > kMaxExtentLeaves)
    return Invalid(step(), " is over the limit of ", kMaxExtentLeaves, " names and numbers");
  return result;
}

}  // namespace opkiln
