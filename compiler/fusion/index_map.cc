#include "compiler/fusion/index_map.h"

#include <algorithm>
#include <iterator>
#include <ranges>

#include "absl/log/check.h"

namespace opkiln {

std::optional<AxisBoundaries> MergeBoundaries(const AxisBoundaries& a, const AxisBoundaries& b) {
  AxisBoundaries merged;
  std::ranges::set_union(a, b, std::back_inserter(merged), IsLikelyLess);
  const auto clash = std::ranges::adjacent_find(
      merged, [](const Extent& inner, const Extent& outer) { return !inner.Divides(outer); });
  if (clash != merged.end()) return std::nullopt;
  return merged;
}

Shape ExtentsOf(const AxisBoundaries& boundaries, const Extent& count) {
  Shape extents;
  Extent rest = count;
  for (const Extent& boundary : std::views::reverse(boundaries)) {
    extents.push_back(rest / boundary);
    rest = boundary;
  }
  extents.push_back(rest);
  return extents;
}

IndexMap IndexMap::Identity(const Extent& count) {
  IndexMap map;
  map.AppendOuter({count, 1});
  return map;
}

IndexMap IndexMap::Strided(const Shape& shape, const Shape& strides) {
  IndexMap map;
  for (size_t axis = shape.size(); axis-- > 0;) map.AppendOuter({shape[axis], strides[axis]});
  return map;
}

void IndexMap::AppendOuter(const Digit& digit) {
  if (digit.extent == 1) return;
  if (!digits_.empty() && digits_.back().extent * digits_.back().stride == digit.stride) {
    digits_.back().extent *= digit.extent;
  } else {
    digits_.push_back(digit);
  }
}

AxisBoundaries IndexMap::boundaries() const {
  AxisBoundaries boundaries;
  Extent inside = 1;
  for (const Digit& digit : digits_) {
    if (inside.MayExceed(1)) boundaries.push_back(inside);
    inside *= digit.extent;
  }
  return boundaries;
}

std::optional<AxisBoundaries> IndexMap::BoundariesFor(
    const AxisBoundaries& image_boundaries) const {
  AxisBoundaries boundaries;
  Extent inside = 1;
  for (const auto& [extent, stride] : digits_) {
    if (inside.MayExceed(1)) boundaries.push_back(inside);
    for (const Extent& boundary : image_boundaries) {
      if (!IsLikelyLess(stride, boundary) || !IsLikelyLess(boundary, stride * extent)) continue;
      if (!stride.Divides(boundary) || !boundary.Divides(stride * extent)) return std::nullopt;
      boundaries.push_back(inside * (boundary / stride));
    }
    inside *= extent;
  }
  return boundaries;
}

IndexMap IndexMap::Then(const IndexMap& next) const {
  IndexMap composed;
  for (const auto& [extent, stride] : digits_) {
    if (stride == 0) composed.AppendOuter({extent, 0});
    // This digit spans [stride, stride * extent) of the next map's domain: cut it at that map's
    // boundaries.
    Extent inside = 1;
    for (const Digit& digit : next.digits_) {
      const Extent low = LikelyMax(stride, inside);
      const Extent high = LikelyMin(stride * extent, inside * digit.extent);
      if (IsLikelyLess(low, high)) {
        CHECK(low.Divides(high) && inside.Divides(low)) << "the maps' boundaries clash";
        composed.AppendOuter({high / low, digit.stride * (low / inside)});
      }
      inside *= digit.extent;
    }
  }
  return composed;
}

std::optional<IndexMap> IndexMap::Inverse() const {
  IndexMap inverse;
  Extent reached = 1;
  for (size_t i = 0; i < digits_.size(); ++i) {
    const auto next = std::ranges::find(digits_, reached, &Digit::stride);
    if (next == digits_.end()) return std::nullopt;
    Extent inside = 1;
    for (const Digit& inner : std::span(digits_.begin(), next)) inside *= inner.extent;
    inverse.AppendOuter({next->extent, inside});
    reached *= next->extent;
  }
  return inverse;
}

Shape IndexMap::StridesAlong(const Shape& extents) const {
  Shape strides(extents.size(), 0);
  size_t axis = extents.size();
  for (const Digit& digit : digits_) {
    for (Extent covered = 1; IsLikelyLess(covered, digit.extent); covered *= extents[axis]) {
      --axis;
      if (extents[axis] != 1) strides[axis] = digit.stride * covered;
    }
  }
  return strides;
}

}  // namespace opkiln
