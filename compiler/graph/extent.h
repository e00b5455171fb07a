// Numbers of elements, of which some are known only at launch.

#ifndef OPKILN_COMPILER_GRAPH_EXTENT_H_
#define OPKILN_COMPILER_GRAPH_EXTENT_H_

#include <compare>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

namespace opkiln {

struct Derivation;

// A size that gets its value at launch. Either the request names it, or it is derived from others
// (see extent_arithmetic.h), and then its name spells the derivation.
class Symbol {
 public:
  explicit Symbol(std::string name) : name_(std::move(name)) {}
  explicit Symbol(std::shared_ptr<const Derivation> derivation)
      : derivation_(std::move(derivation)) {}

  const std::string& name() const;
  // Null for a named dimension.
  const Derivation* derivation() const { return derivation_.get(); }

  bool operator==(const Symbol& other) const { return name() == other.name(); }
  std::strong_ordering operator<=>(const Symbol& other) const { return name() <=> other.name(); }

  template <typename H>
  friend H AbslHashValue(H state, const Symbol& symbol) {
    return H::combine(std::move(state), symbol.name());
  }

 private:
  std::string name_;
  std::shared_ptr<const Derivation> derivation_;
};

// A whole number times any dimensions, as 768, `batch` or 12*batch*(sequence-1). Products are all
// that reshapes and strides need, so what divides what can be decided without the values.
class Extent {
 public:
  Extent(int64_t number = 0) : factor_(number) {}  // NOLINT(google-explicit-constructor)
  explicit Extent(Symbol dimension) : factor_(1), dimensions_({std::move(dimension)}) {}
  static Extent Dimension(std::string name) { return Extent(Symbol(std::move(name))); }

  bool is_static() const { return dimensions_.empty(); }
  // Requires `is_static()`.
  int64_t value() const;
  int64_t factor() const { return factor_; }
  // Sorted, with repeats.
  std::span<const Symbol> dimensions() const { return dimensions_; }
  // The name, if this is one named dimension and nothing more.
  const std::string* AsDimension() const;

  // Whether `multiple` is this times an Extent. Zero divides nothing.
  bool Divides(const Extent& multiple) const;
  Extent& operator*=(const Extent& other);
  friend Extent operator*(Extent a, const Extent& b) { return a *= b; }
  // Requires `b.Divides(a)`.
  friend Extent operator/(const Extent& a, const Extent& b);

  bool operator==(const Extent&) const = default;
  // There is no `<`, since only a launch can compare dynamic extents. See also IsLikelyLess.
  bool IsAtMost(int64_t limit) const { return is_static() && factor_ <= limit; }
  bool MayExceed(int64_t limit) const { return !IsAtMost(limit); }

  // For ordered containers. Cache keys depend on this order.
  using SortKey = std::tuple<size_t, std::vector<Symbol>, int64_t>;
  SortKey sort_key() const { return {dimensions_.size(), dimensions_, factor_}; }

  std::string ToString() const;

  template <typename Sink>
  friend void AbslStringify(Sink& sink, const Extent& extent) {
    sink.Append(extent.ToString());
  }
  template <typename H>
  friend H AbslHashValue(H state, const Extent& extent) {
    return H::combine(std::move(state), extent.factor_, extent.dimensions_);
  }

 private:
  int64_t factor_;
  std::vector<Symbol> dimensions_;  // None beside a factor of zero.
};

struct Derivation {
  enum class Kind : uint8_t { kSum, kQuotient, kMin };

  Kind kind = Kind::kSum;
  // A sum's terms, none of which has a sum among its dimensions. Otherwise two, never negative.
  std::vector<Extent> operands;
  std::string name;   // As a factor of a product, such as "(n-1)" or "min(a,b)".
  size_t leaves = 0;  // The names and numbers in it.
};

inline const std::string& Symbol::name() const { return derivation_ ? derivation_->name : name_; }

// Guesses that a dimension is larger than any number, and breaks ties by name. The guess is right
// where one extent divides the other. Anywhere else, it may decide speed but never a result.
bool IsLikelyLess(const Extent& a, const Extent& b);
inline Extent LikelyMin(const Extent& a, const Extent& b) { return IsLikelyLess(b, a) ? b : a; }
inline Extent LikelyMax(const Extent& a, const Extent& b) { return IsLikelyLess(a, b) ? b : a; }

using Shape = std::vector<Extent>;

Extent ElementCount(const Shape& shape);
bool IsStatic(const Shape& shape);
// Of row-major storage, in elements.
Shape DenseStrides(const Shape& shape);

// Requires a static shape.
std::vector<int64_t> Sizes(const Shape& shape);
inline Shape ShapeOf(std::span<const int64_t> sizes) { return {sizes.begin(), sizes.end()}; }

}  // namespace opkiln

#endif  // OPKILN_COMPILER_GRAPH_EXTENT_H_
