#include "compiler/plan/imposed_tile.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "compiler/graph/spelling.h"

namespace opkiln {

absl::Status CheckTile(const Program& program, std::span<const int64_t> tile) {
  if (std::ranges::any_of(tile, [](int64_t extent) { return extent < 1; }))
    return Invalid("each extent of the tile ", FormatShape(ShapeOf(tile)), " must be at least 1");
  if (!tile.empty() &&
      std::ranges::none_of(program.kernels, [](const Kernel& k) { return k.shape.has_value(); })) {
    return Invalid("the tile ", FormatShape(ShapeOf(tile)), " has rank ", tile.size(),
                   ", but no kernel of this graph runs over the axes of a tensor of that rank");
  }
  return absl::OkStatus();
}

absl::StatusOr<std::vector<AxisTile>> TileByAxis(const Kernel& kernel,
                                                 std::span<const int64_t> tile) {
  const Shape& shape = kernel.shape.value();
  std::vector<AxisTile> tiles(kernel.rank());
  int axis = kernel.rank();
  for (size_t origin = shape.size(); origin-- > 0;) {
    int64_t left = tile[origin];
    for (Extent rest = shape[origin]; rest != 1;) {
      const Extent& extent = kernel.extents[--axis];
      rest = rest / extent;
      if (extent.MayExceed(left)) {
        tiles[axis] = {std::exchange(left, 1), origin};
        continue;
      }
      if (rest != 1 && !extent.Divides(left)) {
        return RefuseTile(kernel, tile, origin,
                          absl::StrCat("is not a multiple of ", extent,
                                       ", at which the graph divides that axis"));
      }
      tiles[axis] = {extent.value(), origin};
      left /= extent.value();
    }
  }
  return tiles;
}

absl::Status RefuseTile(const Kernel& kernel, std::span<const int64_t> tile, size_t origin,
                        std::string_view reason) {
  return Invalid("the tile ", FormatShape(ShapeOf(tile)), " does not fit axis ", origin, " of ",
                 FormatShape(kernel.shape.value()), ": ", tile[origin], " ", reason);
}

}  // namespace opkiln
