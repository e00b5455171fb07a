#include "compiler/graph/extent.h"

#include <algorithm>
#include <iterator>

#include "absl/log/check.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace opkiln {

int64_t Extent::value() const {
  CHECK(is_static()) << ToString();
  return factor_;
}

const std::string* Extent::AsDimension() const {
  if (factor_ != 1 || dimensions_.size() != 1 || dimensions_[0].derivation() != nullptr)
    return nullptr;
  return &dimensions_[0].name();
}

bool Extent::Divides(const Extent& multiple) const {
  if (factor_ == 0) return false;
  return multiple == 0 || (multiple.factor_ % factor_ == 0 &&
                           std::ranges::includes(multiple.dimensions_, dimensions_));
}

Extent& Extent::operator*=(const Extent& other) {
  factor_ *= other.factor_;
  std::vector<Symbol> merged;
  if (factor_ != 0) std::ranges::merge(dimensions_, other.dimensions_, std::back_inserter(merged));
  dimensions_ = std::move(merged);
  return *this;
}

Extent operator/(const Extent& a, const Extent& b) {
  CHECK(b.Divides(a)) << a.ToString() << " / " << b.ToString();
  Extent quotient = a.factor_ / b.factor_;
  std::ranges::set_difference(a.dimensions_, b.dimensions_,
                              std::back_inserter(quotient.dimensions_));
  return quotient;
}

bool IsLikelyLess(const Extent& a, const Extent& b) {
  if (a.is_static() && b.is_static()) return a.value() < b.value();
  return a.sort_key() < b.sort_key();
}

std::string Extent::ToString() const {
  if (is_static()) return absl::StrCat(factor_);
  const std::string& first = dimensions_[0].name();
  if (factor_ == 1 && dimensions_.size() == 1 && first.starts_with('('))
    return first.substr(1, first.size() - 2);
  const auto append_name = [](std::string* out, const Symbol& symbol) { *out += symbol.name(); };
  return absl::StrCat(factor_ == 1 ? "" : absl::StrCat(factor_, "*"),
                      absl::StrJoin(dimensions_, "*", append_name));
}

Extent ElementCount(const Shape& shape) {
  Extent count = 1;
  for (const Extent& extent : shape) count *= extent;
  return count;
}

bool IsStatic(const Shape& shape) { return std::ranges::all_of(shape, &Extent::is_static); }

Shape DenseStrides(const Shape& shape) {
  Shape strides(shape.size(), 1);
  for (size_t axis = shape.size(); axis-- > 1;) strides[axis - 1] = strides[axis] * shape[axis];
  return strides;
}

std::vector<int64_t> Sizes(const Shape& shape) {
  std::vector<int64_t> sizes;
  for (const Extent& extent : shape) sizes.push_back(extent.value());
  return sizes;
}

}  // namespace opkiln
