// The rules for a caller's tile that hold on every target.

#ifndef OPKILN_COMPILER_PLAN_IMPOSED_TILE_H_
#define OPKILN_COMPILER_PLAN_IMPOSED_TILE_H_

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "compiler/kernel/kernel.h"

namespace opkiln {

// That its extents are positive, and that it applies to some kernel. An empty one passes.
absl::Status CheckTile(const Program& program, std::span<const int64_t> tile);

struct AxisTile {
  int64_t extent = 1;  // At most that of the kernel's axis.
  size_t origin = 0;   // The caller's axis.
};

// By axis of a kernel that has a `shape`. A view may have divided one of that shape's axes into
// several of the kernel's.
absl::StatusOr<std::vector<AxisTile>> TileByAxis(const Kernel& kernel,
                                                 std::span<const int64_t> tile);

// "The tile does not fit axis `origin`", with that extent of the tile and then `reason`.
absl::Status RefuseTile(const Kernel& kernel, std::span<const int64_t> tile, size_t origin,
                        std::string_view reason);

}  // namespace opkiln

#endif  // OPKILN_COMPILER_PLAN_IMPOSED_TILE_H_
