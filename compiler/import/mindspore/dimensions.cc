#include "compiler/import/mindspore/dimensions.h"

#include <algorithm>
#include <utility>

#include "absl/numeric/int128.h"
#include "absl/strings/str_cat.h"
#include "compiler/graph/extent_arithmetic.h"
#include "compiler/graph/limits.h"

namespace opkiln::graph_kernel {

Dimensions::Dimensions(std::vector<TensorDesc> inputs) : inputs_(std::move(inputs)) {
  for (const TensorDesc& input : inputs_) {
    for (const Extent& extent : input.type.shape) {
      if (const std::string* name = extent.AsDimension()) Declare(*name);
    }
  }
  symbols_ = dimensions_.size();
  for (TensorDesc& input : inputs_) {
    for (Extent& extent : input.type.shape) {
      if (extent == kUnknownExtent) extent = NextUnknown();
    }
  }
}

bool Dimensions::Declare(const std::string& name) {
  if (!positions_.try_emplace(name, dimensions_.size()).second) return false;
  dimensions_.push_back({Extent::Dimension(name), dimensions_.size()});
  return true;
}

Extent Dimensions::NextUnknown() {
  while (!Declare(absl::StrCat("d", next_number_))) ++next_number_;
  return dimensions_.back().value;
}

void Dimensions::Restart() {
  for (TensorDesc& input : inputs_) input.type.shape = Resolved(input.type.shape);
  const auto earlier = positions_;
  absl::erase_if(positions_, [&](const auto& entry) { return entry.second >= symbols_; });
  dimensions_.resize(symbols_);
  next_number_ = 0;
  absl::flat_hash_map<std::string, Extent> renamed;
  for (TensorDesc& input : inputs_) {
    for (Extent& extent : input.type.shape) {
      const std::string* name = extent.AsDimension();
      if (name == nullptr || earlier.at(*name) < symbols_) continue;
      const auto [entry, is_new] = renamed.try_emplace(*name);
      if (is_new) entry->second = NextUnknown();
      extent = entry->second;
    }
  }
  has_learned_ = false;
}

size_t Dimensions::Root(const std::string& name) {
  size_t i = positions_.at(name);
  while (dimensions_[i].parent != i) {
    dimensions_[i].parent = dimensions_[dimensions_[i].parent].parent;
    i = dimensions_[i].parent;
  }
  return i;
}

Extent Dimensions::Resolved(const Extent& extent) {
  bool is_known = true;
  const Extent resolved = Substitute(extent, [&](const std::string& name) {
    is_known &= positions_.contains(name);
    return is_known ? dimensions_[Root(name)].value : 1;
  });
  if (!is_known) return kUnknownExtent;
  // Saturates, so that the builder finds the excess.
  return IsTooComplex(resolved) ? kMaxElements + 1 : resolved;
}

Shape Dimensions::Resolved(const Shape& shape) {
  Shape resolved;
  for (const Extent& extent : shape) resolved.push_back(Resolved(extent));
  return resolved;
}

void Dimensions::Meet(const Extent& a, const Extent& b) {
  Extent open = Resolved(a);
  Extent other = Resolved(b);
  if (open == other || open == kUnknownExtent || other == kUnknownExtent) return;
  if (open.AsDimension() == nullptr) std::swap(open, other);
  if (open.AsDimension() == nullptr) return;
  const size_t root = Root(*open.AsDimension());
  if (other.is_static()) {
    dimensions_[root].value = other;
  } else if (const std::string* name = other.AsDimension()) {
    const size_t other_root = Root(*name);
    dimensions_[std::max(root, other_root)].parent = std::min(root, other_root);
  } else {
    return;
  }
  has_learned_ = true;
}

void Dimensions::Meet(const Shape& a, const Shape& b) {
  if (a.size() != b.size()) return;
  for (size_t axis = 0; axis < a.size(); ++axis) Meet(a[axis], b[axis]);
}

ops::Value Dimensions::Current(ops::Value x) {
  if (!has_learned_) return x;
  Shape shape = Resolved(x.shape());
  if (shape == x.shape()) return x;
  return {x.builder(), x.builder().Input("", {x.dtype(), std::move(shape)})};
}

bool Dimensions::Agree(const Shape& declared, const Shape& actual) {
  if (declared == actual) return true;
  Meet(declared, actual);
  return std::ranges::equal(
      Resolved(declared), Resolved(actual),
      [](const Extent& a, const Extent& b) { return a == kUnknownExtent || a == b; });
}

}  // namespace opkiln::graph_kernel
