#include "compiler/graph/extent_arithmetic.h"

#include <algorithm>
#include <cstdlib>
#include <iterator>
#include <map>
#include <memory>
#include <numeric>
#include <string_view>
#include <utility>

#include "absl/numeric/int128.h"
#include "absl/strings/str_cat.h"
#include "compiler/graph/limits.h"

namespace opkiln {
namespace {

using Monomial = std::vector<Symbol>;
using Polynomial = std::map<Monomial, int64_t>;  // No coefficient is 0.

// As much as a launch's formulas can hold.
constexpr int64_t kMaxCoefficient = int64_t{1} << 56;
constexpr std::string_view kTooComplexName = "<too complex>";

Extent TooComplex() { return Extent::Dimension(std::string(kTooComplexName)); }

Extent ProductOf(int64_t coefficient, const Monomial& monomial) {
  Extent product = coefficient;
  for (const Symbol& symbol : monomial) product *= Extent(symbol);
  return product;
}

bool IsDerivedBy(const Symbol& symbol, Derivation::Kind kind) {
  return symbol.derivation() != nullptr && symbol.derivation()->kind == kind;
}

// Returns whether the result is within the limits.
bool AddTerm(Polynomial& sum, const Monomial& monomial, absl::int128 coefficient) {
  coefficient += sum[monomial];
  if (coefficient > kMaxCoefficient || coefficient < -kMaxCoefficient) return false;
  sum[monomial] = static_cast<int64_t>(coefficient);
  if (coefficient == 0) sum.erase(monomial);
  return sum.size() <= kMaxExtentLeaves;
}

std::optional<Polynomial> MultiplyOut(const Extent& extent) {
  Polynomial product;
  if (IsTooComplex(extent) || !AddTerm(product, {}, extent.factor())) return std::nullopt;
  for (const Symbol& symbol : extent.dimensions()) {
    const std::vector<Extent> terms = IsDerivedBy(symbol, Derivation::Kind::kSum)
                                          ? symbol.derivation()->operands
                                          : std::vector{Extent(symbol)};
    for (const auto& [monomial, coefficient] : std::exchange(product, {})) {
      for (const Extent& term : terms) {
        Monomial merged;
        std::merge(monomial.begin(), monomial.end(), term.dimensions().begin(),
                   term.dimensions().end(), std::back_inserter(merged));
        if (!AddTerm(product, merged, absl::int128(coefficient) * term.factor()))
          return std::nullopt;
      }
    }
  }
  return product;
}

// As an operand of `*` or the left one of `//`, which keeps a lone derived dimension's brackets.
std::string SpellProduct(const Extent& extent) {
  if (extent.factor() == 1 && extent.dimensions().size() == 1) return extent.dimensions()[0].name();
  return extent.ToString();
}

std::string Spell(Derivation::Kind kind, const std::vector<Extent>& operands) {
  if (kind == Derivation::Kind::kMin)
    return absl::StrCat("min(", operands[0], ",", operands[1], ")");
  if (kind == Derivation::Kind::kQuotient) {
    const Extent& divisor = operands[1];
    const bool is_one_word = divisor.is_static() || divisor.AsDimension() != nullptr;
    return absl::StrCat("(", SpellProduct(operands[0]), "//",
                        is_one_word ? divisor.ToString() : absl::StrCat("(", divisor, ")"), ")");
  }
  std::string text;
  for (const Extent& term : operands) {
    const bool is_negative = term.factor() < 0;
    absl::StrAppend(&text,
                    is_negative    ? "-"
                    : text.empty() ? ""
                                   : "+",
                    is_negative ? term * -1 : term);
  }
  return absl::StrCat("(", text, ")");
}

Extent Derive(Derivation::Kind kind, std::vector<Extent> operands) {
  size_t leaves = 0;
  for (const Extent& operand : operands) {
    const auto is_named = [](const Symbol& symbol) { return symbol.derivation() == nullptr; };
    leaves += std::max<size_t>(
        LeavesOf(operand) + std::ranges::count_if(operand.dimensions(), is_named), 1);
    if (IsTooComplex(operand) || leaves > kMaxExtentLeaves) return TooComplex();
  }
  std::string name = Spell(kind, operands);
  return Extent(Symbol(std::make_shared<Derivation>(
      Derivation{kind, std::move(operands), std::move(name), leaves})));
}

Extent Factored(const Polynomial& sum) {
  if (sum.empty()) return 0;
  Monomial shared = sum.begin()->first;
  int64_t divisor = 0;
  bool has_positive = false;
  for (const auto& [monomial, coefficient] : sum) {
    const Monomial before = std::exchange(shared, {});
    std::set_intersection(before.begin(), before.end(), monomial.begin(), monomial.end(),
                          std::back_inserter(shared));
    divisor = std::gcd(divisor, coefficient);
    has_positive |= coefficient > 0;
  }
  Extent factor = ProductOf(has_positive ? divisor : -divisor, shared);
  if (sum.size() == 1) return factor;

  std::vector<Extent> terms;
  for (const auto& [monomial, coefficient] : sum)
    terms.push_back(ProductOf(coefficient, monomial) / factor);
  std::ranges::sort(terms, {}, [](const Extent& term) {
    return std::tuple(term.factor() < 0, term.is_static(), term.sort_key());
  });
  return factor * Derive(Derivation::Kind::kSum, std::move(terms));
}

int64_t DivideDown(int64_t a, int64_t divisor) { return a / divisor - (a % divisor < 0 ? 1 : 0); }

// Of a dividend whose coefficients are from 1 to `divisor` - 1.
Extent QuotientOfRemainder(Polynomial rest, int64_t divisor) {
  int64_t constant = rest[{}];
  rest.erase(Monomial());
  if (rest.empty()) return 0;
  int64_t common = divisor;
  for (const auto& [monomial, coefficient] : rest) common = std::gcd(common, coefficient);
  for (auto& [monomial, coefficient] : rest) coefficient /= common;
  constant /= common;
  divisor /= common;

  // (x//a + c)//b is (x + a*c)//(a*b), which keeps a chain of strided windows short.
  const Extent varying = Factored(rest);
  const Symbol& first = varying.dimensions()[0];
  if (varying == Extent(first) && IsDerivedBy(first, Derivation::Kind::kQuotient)) {
    const std::vector<Extent>& inner = first.derivation()->operands;
    if (inner[1].IsAtMost(kMaxElements / divisor))
      return FloorDiv(inner[0] + inner[1] * constant, inner[1] * divisor);
  }
  return Derive(Derivation::Kind::kQuotient, {varying + constant, divisor});
}

}  // namespace

bool IsTooComplex(const Extent& extent) {
  return std::ranges::any_of(extent.dimensions(),
                             [](const Symbol& symbol) { return symbol.name() == kTooComplexName; });
}

size_t LeavesOf(const Extent& extent) {
  size_t leaves = 0;
  for (const Symbol& symbol : extent.dimensions()) {
    if (symbol.derivation() != nullptr) leaves += symbol.derivation()->leaves;
  }
  return leaves;
}

Extent BoundedProduct(const Extent& a, const Extent& b) {
  const absl::int128 factor = absl::int128(a.factor()) * b.factor();
  return factor > kMaxCoefficient || factor < -kMaxCoefficient ? TooComplex() : a * b;
}

Extent Sum(std::span<const Extent> extents) {
  // A product of sums stays one if nothing is added to it.
  const auto is_present = [](const Extent& extent) { return extent != 0; };
  if (std::ranges::count_if(extents, is_present) == 1) {
    const Extent& only = *std::ranges::find_if(extents, is_present);
    if (only.factor() > 0) return only;
  }
  Polynomial sum;
  for (const Extent& extent : extents) {
    const std::optional<Polynomial> terms = MultiplyOut(extent);
    if (!terms) return TooComplex();
    for (const auto& [monomial, coefficient] : *terms) {
      if (!AddTerm(sum, monomial, coefficient)) return TooComplex();
    }
  }
  return Factored(sum);
}

Extent operator+(const Extent& a, const Extent& b) {
  // Most are static, and those take no allocation.
  const auto is_small = [](const Extent& n) {
    return n.IsAtMost(kMaxCoefficient) && n.value() >= -kMaxCoefficient;
  };
  return is_small(a) && is_small(b) ? a.value() + b.value() : Sum(std::vector{a, b});
}

Extent operator-(const Extent& a, const Extent& b) { return a + BoundedProduct(b, -1); }

Extent FloorDiv(const Extent& a, const Extent& b) {
  if (b.Divides(a)) return a / b;
  if (!b.is_static()) return Derive(Derivation::Kind::kQuotient, {a, b});
  const std::optional<Polynomial> terms = MultiplyOut(a);
  if (!terms) return TooComplex();
  Polynomial whole;
  Polynomial rest;
  for (const auto& [monomial, coefficient] : *terms) {
    const int64_t quotient = DivideDown(coefficient, b.value());
    AddTerm(whole, monomial, quotient);
    AddTerm(rest, monomial, coefficient - quotient * b.value());
  }
  return Factored(whole) + QuotientOfRemainder(std::move(rest), b.value());
}

Extent Minimum(const Extent& a, const Extent& b) {
  const auto [above, below] = SplitBySign(a - b);
  if (above == 0) return a;
  if (below == 0) return b;
  return b - below +
         Derive(Derivation::Kind::kMin, {LikelyMax(above, below), LikelyMin(above, below)});
}

Extent Maximum(const Extent& a, const Extent& b) {
  const Extent least = Minimum(a, b);
  if (least == a || least == b) return least == a ? b : a;
  return a + b - least;
}

SignedParts SplitBySign(const Extent& extent) {
  if (IsNeverNegative(extent)) return {extent, 0};
  const std::optional<Polynomial> terms = MultiplyOut(extent);
  if (!terms) return {TooComplex(), TooComplex()};
  Polynomial positive;
  Polynomial negative;
  for (const auto& [monomial, coefficient] : *terms)
    (coefficient > 0 ? positive : negative)[monomial] = std::abs(coefficient);
  return {Factored(positive), Factored(negative)};
}

bool IsNeverNegative(const Extent& extent) {
  return extent.factor() >= 0 && !IsTooComplex(extent) &&
         std::ranges::none_of(extent.dimensions(), IsDifference);
}

bool IsDifference(const Symbol& dimension) {
  return IsDerivedBy(dimension, Derivation::Kind::kSum) &&
         dimension.derivation()->operands.back().factor() < 0;
}

int64_t ConstantTerm(const Extent& extent) {
  const std::optional<Polynomial> terms = MultiplyOut(extent);
  return terms && terms->contains({}) ? terms->at({}) : 0;
}

void ForEachSymbol(const Extent& extent, absl::FunctionRef<void(const Symbol&)> visit) {
  for (const Symbol& symbol : extent.dimensions()) {
    visit(symbol);
    if (symbol.derivation() == nullptr) continue;
    for (const Extent& operand : symbol.derivation()->operands) ForEachSymbol(operand, visit);
  }
}

Extent Substitute(const Extent& extent, absl::FunctionRef<Extent(const std::string&)> value_of) {
  Extent product = extent.factor();
  for (const Symbol& symbol : extent.dimensions()) {
    const Derivation* const derivation = symbol.derivation();
    if (derivation == nullptr) {
      product = BoundedProduct(product, value_of(symbol.name()));
      continue;
    }
    std::vector<Extent> operands;
    for (const Extent& operand : derivation->operands)
      operands.push_back(Substitute(operand, value_of));
    if (derivation->kind == Derivation::Kind::kSum) {
      product = BoundedProduct(product, Sum(operands));
    } else if (derivation->kind == Derivation::Kind::kMin) {
      product = BoundedProduct(product, Minimum(operands[0], operands[1]));
    } else {
      product = BoundedProduct(product, CanDivide(operands[0], operands[1])
                                            ? FloorDiv(operands[0], operands[1])
                                            : TooComplex());
    }
  }
  return product;
}

bool CanDivide(const Extent& a, const Extent& b) {
  return b.is_static() ? b.value() > 0 : b.Divides(a) || (IsNeverNegative(a) && IsNeverNegative(b));
}

}  // namespace opkiln
