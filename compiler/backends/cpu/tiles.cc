#include "compiler/backends/cpu/tiles.h"

#include <algorithm>
#include <bit>
#include <ranges>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "compiler/kernel/stages.h"
#include "compiler/plan/imposed_tile.h"

namespace opkiln::cpu {
namespace {

// The most values that one task adds, one after another, into a sum in memory. It bounds both the
// rounding error and the share of traffic that partial sums take.
constexpr int64_t kMaxChain = 128;
constexpr int64_t kMinChain = 32;
constexpr int64_t kWantedTasks = 64;

// Past this many instructions for an element, tiles shrink, so that small tensors still spread.
constexpr int64_t kLightWork = 64;
constexpr int64_t kTransposeTile = 64;
constexpr int64_t kBlockedTile = 32;
// Each task of a scatter reads all the indices, so it should have a few cache lines to itself.
constexpr int64_t kScatterTasks = 8;
constexpr int64_t kMinScatterTile = 64;

class Tiler {
 public:
  Tiler(Program& program, const Kernel& kernel, const Schedule& schedule)
      : f_(program.formulas),
        kernel_(kernel),
        schedule_(schedule),
        whole_(kernel.serial_axes() |
               (schedule.segments().empty() ? 0 : AxisBit(schedule.vector_axis))) {}

  Shape ForScatter() {
    Shape tile = kernel_.extents;
    // Tasks that differ along an axis outside the updates share neither indices nor cache lines.
    const AxisSet outer = AxisBit(std::countr_zero(whole_ | AxisBit(kernel_.rank()))) - 1;
    const Extent columns = kernel_.ElementsIn(~whole_ & ~outer);
    const Extent rows = kernel_.ElementsIn(outer);
    Extent budget = rows.IsAtMost(kScatterTasks - 1)
                        ? f_.Max(f_.FloorDiv(rows * columns, kScatterTasks), kMinScatterTile)
                        : columns * f_.Max(f_.FloorDiv(rows, kWantedTasks), 1);
    for (const int axis : std::views::reverse(schedule_.order)) {
      if (Contains(whole_, axis)) continue;
      tile[axis] = TileOf(axis, budget);
      budget = f_.FloorDiv(budget, tile[axis]);
    }
    return tile;
  }

  // Tiles grow from the innermost loop out, until a task has an L1 cache's worth of f32 elements:
  // enough to hide its set-up, and small enough to balance.
  Shape ForCaches(const Target& target) {
    const int inner = kernel_.rank() - 1;
    const int64_t grain =
        target.l1_bytes / 4 / std::clamp<int64_t>(WorkPerElement(kernel_) / kLightWork, 1, 8);
    const AxisSet split = kernel_.split_axes();
    const AxisSet in_memory = split & ~schedule_.reduced_axes;
    Extent chain_left = kMaxChain;
    if (in_memory != 0 && kernel_.ElementsIn(kernel_.all_axes()).MayExceed(target.l2_bytes)) {
      chain_left = f_.Min(
          f_.Max(f_.FloorDiv(kernel_.ElementsIn(in_memory), kWantedTasks), kMinChain), kMaxChain);
    }
    const bool reduces_columns =
        schedule_.reduced_axes != 0 && !Contains(schedule_.reduced_axes, inner);

    int64_t room = grain;
    // Sums in memory must stay in L1 beside the rows that stream past them.
    if (in_memory != 0) room = target.l1_bytes / 16;
    // The first squares of a tile are not prefetched, so there should be many more.
    if (schedule_.transposes() && schedule_.prefetches && kernel_.row() == 0) room = 4 * grain;

    Shape tiles = kernel_.extents;
    Extent elements = reduces_columns ? schedule_.StepOf(inner) : 1;
    for (const int axis : std::views::reverse(schedule_.order)) {
      Extent& tile = tiles[axis];
      if (Contains(whole_, axis)) {
        elements *= tile;
        continue;
      }
      if (Contains(in_memory, axis)) {
        tile = TileOf(axis, chain_left);
        chain_left = f_.FloorDiv(chain_left, tile);
      } else if (Contains(split, axis)) {
        tile = TileOf(axis, f_.FloorDiv(4 * grain, elements));
      } else if (axis == inner && reduces_columns) {
        elements = elements / schedule_.StepOf(inner);
        tile = TileOf(axis, f_.FloorDiv(grain, elements));
      } else if (axis == schedule_.blocked_axis) {
        tile = TileOf(axis, kBlockedTile);
      } else if (axis == inner && schedule_.transposes() && !schedule_.blocked_axis) {
        const int across = schedule_.vector_axis + schedule_.unroll_axis - inner;
        tile = TileOf(axis, f_.Max(kTransposeTile, f_.FloorDiv(grain, kernel_.extents[across])));
      } else {
        tile = TileOf(axis, f_.FloorDiv(room, elements));
      }
      elements *= tile;
    }
    return tiles;
  }

 private:
  // As much of the axis as fits `limit`, in whole steps and in tiles of about equal size.
  Extent TileOf(int axis, const Extent& limit) {
    const Extent& extent = kernel_.extents[axis];
    const int64_t step = schedule_.StepOf(axis);
    if (extent.IsAtMost(step)) return extent;
    const Extent even = f_.CeilDiv(extent, f_.CeilDiv(extent, f_.Max(limit, 1)));
    const Extent tile = f_.Max(f_.CeilDiv(even, step), 1) * step;
    return tile.is_static() ? LikelyMin(extent, tile) : tile;
  }

  Formulas& f_;
  const Kernel& kernel_;
  const Schedule& schedule_;
  const AxisSet whole_;
};

}  // namespace

Shape ChooseTile(Program& program, const Kernel& kernel, const Target& target,
                 const Schedule& schedule) {
  Tiler tiler(program, kernel, schedule);
  return kernel.scatters() && kernel.serial_axes() != 0 ? tiler.ForScatter()
                                                        : tiler.ForCaches(target);
}

absl::Status ImposeTile(const Kernel& kernel, const Target& target, Schedule& schedule) {
  OPKILN_ASSIGN_OR_RETURN(const std::vector<AxisTile> tiles, TileByAxis(kernel, target.tile));
  schedule.tile = kernel.extents;
  for (int axis = kernel.rank(); axis-- > 0;) {
    const auto [extent, origin] = tiles[axis];
    if (extent == kernel.extents[axis] || Contains(kernel.serial_axes(), axis)) continue;
    if (axis == schedule.vector_axis && extent % schedule.lanes != 0) {
      return RefuseTile(kernel, target.tile, origin,
                        absl::StrCat("is neither the whole axis nor a multiple of the ",
                                     schedule.lanes, " lanes of a vector on ", target.name));
    }
    schedule.tile[axis] = extent;
    while (extent % schedule.StepOf(axis) != 0) --schedule.unroll;
  }
  return absl::OkStatus();
}

}  // namespace opkiln::cpu
