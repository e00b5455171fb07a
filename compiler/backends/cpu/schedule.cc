#include "compiler/backends/cpu/schedule.h"

#include <utility>

#include "absl/strings/str_cat.h"

namespace opkiln::cpu {

std::vector<int> Schedule::PackedOffsets(const Shape& strides) const {
  std::vector<int> offsets = {0};
  for (int axis = vector_axis; axis < std::ssize(strides); ++axis) {
    for (const int outer : std::exchange(offsets, {})) {
      for (int64_t index = 0; index < WidthOf(axis); ++index)
        offsets.push_back(outer + static_cast<int>(index * strides[axis].value()));
    }
  }
  return offsets;
}

Extent TileCount(Formulas& formulas, const Kernel& kernel, const Schedule& schedule, AxisSet axes) {
  Extent count = 1;
  for (int axis = 0; axis < kernel.rank(); ++axis) {
    if (!Contains(axes, axis) || schedule.tile[axis] == kernel.extents[axis]) continue;
    count *= formulas.CeilDiv(kernel.extents[axis], schedule.tile[axis]);
  }
  return count;
}

std::string Print(const Kernel& kernel, const Schedule& schedule) {
  std::string out =
      absl::StrCat(std::visit([](const auto& kind) { return kind.kName; }, schedule.kind),
                   schedule.prefetches ? ", prefetching" : "",
                   schedule.streams_above ? ", streaming stores" : "", "\n");
  for (const int axis : schedule.order) {
    absl::StrAppend(&out, "  i", axis, ": tile ", schedule.tile[axis], " of ",
                    kernel.extents[axis]);
    if (axis == schedule.vector_axis) absl::StrAppend(&out, ", ", schedule.lanes, " lanes");
    if (axis == schedule.vector_axis && !schedule.segments().empty())
      absl::StrAppend(&out, ", ", schedule.segments().size(), " segments");
    if (Contains(schedule.overlapped, axis)) absl::StrAppend(&out, ", last step overlaps");
    if (axis == schedule.unroll_axis) absl::StrAppend(&out, ", unroll ", schedule.unroll);
    absl::StrAppend(&out,
                    Contains(schedule.reduced_axes, axis) ? ", reduced in registers\n" : "\n");
  }
  return out;
}

}  // namespace opkiln::cpu
