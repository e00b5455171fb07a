#include "compiler/fusion/index_map.h"

#include <algorithm>
#include <iterator>
#include <ranges>

#include "absl/log/check.h"

namespace opkiln {

std::optional<Seams> MergeSeams(const Seams& a, const Seams& b) {
  Seams merged;
  std::ranges::set_union(a, b, std::back_inserter(merged));
  const auto clash = std::ranges::adjacent_find(
      merged, [](int64_t inner, int64_t outer) { return outer % inner != 0; });
  if (clash != merged.end()) return std::nullopt;
  return merged;
}

std::vector<int64_t> ExtentsOf(const Seams& seams, int64_t count) {
  std::vector<int64_t> extents;
  for (const int64_t seam : std::views::reverse(seams)) {
    extents.push_back(count / seam);
    count = seam;
  }
  extents.push_back(count);
  return extents;
}

IndexMap IndexMap::Identity(int64_t count) {
  IndexMap map;
  map.AppendOuter({count, 1});
  return map;
}

IndexMap IndexMap::Strided(std::span<const int64_t> shape, std::span<const int64_t> strides) {
  IndexMap map;
  for (size_t axis = shape.size(); axis-- > 0;) map.AppendOuter({shape[axis], strides[axis]});
  return map;
}

void IndexMap::AppendOuter(Digit digit) {
  if (digit.extent == 1) return;
  if (!digits_.empty() && digits_.back().extent * digits_.back().stride == digit.stride) {
    digits_.back().extent *= digit.extent;
  } else {
    digits_.push_back(digit);
  }
}

Seams IndexMap::seams() const {
  Seams seams;
  int64_t inside = 1;
  for (const Digit& digit : digits_) {
    if (inside > 1) seams.push_back(inside);
    inside *= digit.extent;
  }
  return seams;
}

std::optional<Seams> IndexMap::SeamsFor(const Seams& image_seams) const {
  Seams seams;
  int64_t inside = 1;
  for (const auto [extent, stride] : digits_) {
    if (inside > 1) seams.push_back(inside);
    for (const int64_t seam : image_seams) {
      if (seam <= stride || seam >= stride * extent) continue;
      if (seam % stride != 0 || stride * extent % seam != 0) return std::nullopt;
      seams.push_back(inside * (seam / stride));
    }
    inside *= extent;
  }
  return seams;
}

IndexMap IndexMap::Then(const IndexMap& next) const {
  IndexMap composed;
  for (const auto [extent, stride] : digits_) {
    if (stride == 0) composed.AppendOuter({extent, 0});
    // This digit spans [stride, stride * extent) of the next map's domain: cut it at that map's
    // seams.
    int64_t inside = 1;
    for (const Digit& digit : next.digits_) {
      const int64_t low = std::max(stride, inside);
      const int64_t high = std::min(stride * extent, inside * digit.extent);
      if (low < high) {
        CHECK(high % low == 0 && low % inside == 0) << "the maps' seams clash";
        composed.AppendOuter({high / low, digit.stride * (low / inside)});
      }
      inside *= digit.extent;
    }
  }
  return composed;
}

std::vector<int64_t> IndexMap::StridesAlong(std::span<const int64_t> extents) const {
  std::vector<int64_t> strides(extents.size(), 0);
  size_t axis = extents.size();
  for (const Digit& digit : digits_) {
    for (int64_t covered = 1; covered < digit.extent; covered *= extents[axis]) {
      strides[--axis] = digit.stride * covered;
    }
  }
  return strides;
}

}  // namespace opkiln
