// Views as arithmetic on row-major positions.
//
// A kernel counts through the positions 0 to N-1 of its domain. An IndexMap sends each to a
// position in some tensor, so a reshape is the identity, and broadcasts and transposes compose into
// one map per load. The domain gets an axis boundary only where some map needs one, which merges
// axes that are contiguous in every operand without a pass to do so.

#ifndef OPKILN_COMPILER_FUSION_INDEX_MAP_H_
#define OPKILN_COMPILER_FUSION_INDEX_MAP_H_

#include <cstdint>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "compiler/graph/extent.h"

namespace opkiln {

// Axis boundaries, each given as the number of elements inside it: [4,5,6] has the boundaries 6
// and 30. Ascending, and each divides the next.
using AxisBoundaries = std::vector<Extent>;

// Nothing if no shape has both sets of boundaries, as for [4,6] and [6,4].
std::optional<AxisBoundaries> MergeBoundaries(const AxisBoundaries& a, const AxisBoundaries& b);

// The extents, outermost first, of `count` elements divided at `boundaries`.
Shape ExtentsOf(const AxisBoundaries& boundaries, const Extent& count);

class IndexMap {
 public:
  // One digit of a position, and how far a step in it moves the result.
  struct Digit {
    Extent extent = 1;
    Extent stride = 0;

    bool operator==(const Digit&) const = default;

    template <typename H>
    friend H AbslHashValue(H state, const Digit& digit) {
      return H::combine(std::move(state), digit.extent, digit.stride);
    }
  };

  static IndexMap Identity(const Extent& count);
  static IndexMap Strided(const Shape& shape, const Shape& strides);

  // Innermost first. None has extent 1, and no two neighbours could be one.
  std::span<const Digit> digits() const { return digits_; }

  AxisBoundaries boundaries() const;

  // The boundaries that the domain needs for this map to be followed by any map with the boundaries
  // `image_boundaries`. Nothing if they fall where no axis of the domain can be divided.
  std::optional<AxisBoundaries> BoundariesFor(const AxisBoundaries& image_boundaries) const;

  // This map, then `next`. BoundariesFor(next.boundaries()) must exist.
  IndexMap Then(const IndexMap& next) const;

  // If this map reaches each position of its image once.
  std::optional<IndexMap> Inverse() const;

  // The stride of each axis of a domain whose boundaries include this map's.
  Shape StridesAlong(const Shape& extents) const;

  bool operator==(const IndexMap&) const = default;

  template <typename H>
  friend H AbslHashValue(H state, const IndexMap& map) {
    return H::combine(std::move(state), map.digits_);
  }

 private:
  void AppendOuter(const Digit& digit);

  absl::InlinedVector<Digit, 3> digits_;
};

}  // namespace opkiln

#endif  // OPKILN_COMPILER_FUSION_INDEX_MAP_H_
