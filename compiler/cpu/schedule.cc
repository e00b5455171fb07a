#include "compiler/cpu/schedule.h"

#include <algorithm>
#include <bit>
#include <numeric>
#include <optional>
#include <ranges>

#include "absl/strings/str_cat.h"
#include "base/arithmetic.h"
#include "compiler/fusion/stages.h"

namespace opkiln::cpu {
namespace {

// Unrolling stops near this many instructions in a body: LLVM's time goes with their number.
constexpr int64_t kUnrollBudget = 100;
constexpr int kMaxUnroll = 4;
// A transposed body is unrolled by its row length, whatever the budget above.
constexpr int64_t kTransposedBudget = 1200;
constexpr int kMaxLanes = 16;
constexpr int64_t kMaxShortRow = 16;

// The most values that one task adds, one after another, into a sum in memory. It bounds both the
// rounding error and the share of traffic that partial sums take.
constexpr int64_t kMaxChain = 128;
constexpr int64_t kMinChain = 32;
constexpr int64_t kWantedTasks = 64;

constexpr int64_t kTransposeTile = 64;

class Scheduler {
 public:
  Scheduler(const Program& program, const Kernel& kernel, const Target& target)
      : program_(program),
        kernel_(kernel),
        target_(target),
        work_(WorkPerElement(kernel)),
        inner_(kernel.rank() - 1),
        combined_(kernel.combined_axes()) {}

  Schedule Choose() && {
    schedule_.order.resize(kernel_.rank());
    std::iota(schedule_.order.begin(), schedule_.order.end(), 0);
    if (HasShortRows()) {
      schedule_.sweep = kernel_.row;
      Transposed(inner_ - 1, inner_, kernel_.extents[inner_]);
    } else if (const std::optional<int> axis = program_.TransposedAxis(kernel_);
               axis && FullLanes() * work_ <= kTransposedBudget) {
      Transposed(inner_, *axis, std::min<int64_t>(kernel_.extents[*axis], LanesAlong(inner_)));
      MoveInside(AxisBit(*axis));
      MoveInside(AxisBit(inner_));
    } else {
      AlongInnermost();
    }
    ChooseTiles();
    schedule_.streams_stores = target_.has_streaming_stores &&
                               program_.BytesMoved(kernel_) > target_.last_level_bytes &&
                               schedule_.order.back() == inner_ &&
                               schedule_.vector_axis == inner_ && schedule_.unroll_axis == inner_;
    return std::move(schedule_);
  }

 private:
  // One register of the widest type.
  int FullLanes() const {
    int widest = 1;
    for (ExprId id = 0; id < kernel_.exprs.size(); ++id) {
      widest = std::max(widest, ByteWidth(kernel_.exprs[id].dtype));
    }
    return std::min(kMaxLanes, target_.vector_bytes / widest);
  }

  int LanesAlong(int axis) const {
    return static_cast<int>(
        std::min<uint64_t>(FullLanes(), std::bit_ceil<uint64_t>(kernel_.extents[axis])));
  }

  // Rows this short waste lanes, and reducing across lanes would cost more than the rows do.
  bool HasShortRows() const {
    if (inner_ == 0 || combined_ != 0 || (kernel_.row & ~AxisBit(inner_)) != 0) return false;
    const int64_t length = kernel_.extents[inner_];
    const int64_t limit = kernel_.row != 0 ? kMaxShortRow : FullLanes() / 2 - 1;
    return length <= limit && length * work_ <= kTransposedBudget &&
           kernel_.extents[inner_ - 1] >= FullLanes();
  }

  void Transposed(int vector_axis, int unroll_axis, int64_t unroll) {
    schedule_.vector_axis = vector_axis;
    schedule_.lanes = LanesAlong(vector_axis);
    schedule_.unroll_axis = unroll_axis;
    schedule_.unroll = static_cast<int>(unroll);
  }

  void AlongInnermost() {
    schedule_.vector_axis = schedule_.unroll_axis = inner_;
    schedule_.lanes = LanesAlong(inner_);
    const int64_t vectors = CeilDiv(kernel_.extents[inner_], schedule_.lanes);
    const int64_t affordable = std::clamp<int64_t>(kUnrollBudget / work_, 1, kMaxUnroll);
    schedule_.unroll =
        static_cast<int>(std::min<uint64_t>(vectors, std::bit_floor<uint64_t>(affordable)));

    if (kernel_.row != 0) {
      schedule_.sweep = kernel_.row;
    } else if (Contains(combined_, inner_)) {
      schedule_.sweep = CombinedRunFrom(inner_);
    } else if (combined_ != 0 && vectors <= kMaxUnroll) {
      schedule_.sweep = CombinedRunFrom(inner_ - 1);
      schedule_.unroll = static_cast<int>(vectors);
    }
    MoveInside(schedule_.sweep);
  }

  AxisSet CombinedRunFrom(int axis) const {
    AxisSet run = 0;
    for (; axis >= 0 && Contains(combined_, axis); --axis) run |= AxisBit(axis);
    return run;
  }

  void MoveInside(AxisSet axes) {
    std::ranges::stable_partition(schedule_.order, [&](int axis) { return !Contains(axes, axis); });
  }

  // As much of the axis as fits `limit`, in whole steps and in tiles of about equal size.
  int64_t TileOf(int axis, int64_t limit) const {
    const int64_t extent = kernel_.extents[axis];
    const int64_t even = CeilDiv(extent, CeilDiv(extent, std::max<int64_t>(limit, 1)));
    return std::min(extent, RoundUp(even, schedule_.StepOf(axis)));
  }

  // Tiles grow from the innermost loop out, until a task has an L1 cache's worth of f32 elements:
  // enough to hide its set-up, and small enough to balance. They never depend on the thread count.
  void ChooseTiles() {
    const int64_t grain = target_.l1_bytes / 4;
    const AxisSet in_memory = combined_ & ~schedule_.sweep;
    const int64_t chain_total = kernel_.ElementsIn(in_memory);
    const bool is_small = kernel_.ElementsIn(kernel_.all_axes()) <= target_.l2_bytes;
    int64_t chain_left =
        is_small ? kMaxChain : std::clamp(chain_total / kWantedTasks, kMinChain, kMaxChain);
    const bool is_transpose = schedule_.unroll_axis != inner_;
    const bool sweeps_across = schedule_.sweep != 0 && !Contains(schedule_.sweep, inner_);

    schedule_.tile = kernel_.extents;
    int64_t elements = sweeps_across ? schedule_.StepOf(inner_) : 1;
    for (const int axis : std::views::reverse(schedule_.order)) {
      int64_t& tile = schedule_.tile[axis];
      if (Contains(in_memory, axis)) {
        tile = TileOf(axis, chain_left);
        chain_left /= tile;
      } else if (Contains(combined_, axis)) {
        tile = TileOf(axis, 4 * grain / elements);
      } else if (axis == inner_ && sweeps_across) {
        elements /= schedule_.StepOf(inner_);
        tile = TileOf(axis, grain / elements);
      } else if (axis == inner_ && is_transpose) {
        tile =
            TileOf(axis, std::max(kTransposeTile, grain / kernel_.extents[schedule_.unroll_axis]));
      } else if (!Contains(kernel_.row, axis)) {
        // Sums in memory must stay in L1 beside the rows that stream past them.
        tile = TileOf(axis, (in_memory != 0 ? grain / 4 : grain) / elements);
      }
      elements *= tile;
    }
  }

  const Program& program_;
  const Kernel& kernel_;
  const Target& target_;
  const int64_t work_;
  const int inner_;
  const AxisSet combined_;
  Schedule schedule_;
};

}  // namespace

Schedule ChooseSchedule(const Program& program, const Kernel& kernel, const Target& target) {
  return Scheduler(program, kernel, target).Choose();
}

int64_t TileCount(const Kernel& kernel, const Schedule& schedule, AxisSet axes) {
  int64_t count = 1;
  for (int axis = 0; axis < kernel.rank(); ++axis) {
    if (Contains(axes, axis)) count *= CeilDiv(kernel.extents[axis], schedule.tile[axis]);
  }
  return count;
}

std::string Print(const Kernel& kernel, const Schedule& schedule) {
  std::string out = absl::StrCat(TileCount(kernel, schedule, kernel.all_axes()), " tasks",
                                 schedule.streams_stores ? ", streaming stores" : "", "\n");
  for (const int axis : schedule.order) {
    absl::StrAppend(&out, "  i", axis, ": tile ", schedule.tile[axis], " of ",
                    kernel.extents[axis]);
    if (axis == schedule.vector_axis) absl::StrAppend(&out, ", ", schedule.lanes, " lanes");
    if (axis == schedule.unroll_axis) absl::StrAppend(&out, ", unroll ", schedule.unroll);
    absl::StrAppend(&out, Contains(schedule.sweep, axis) ? ", reduced in registers\n" : "\n");
  }
  return out;
}

}  // namespace opkiln::cpu
