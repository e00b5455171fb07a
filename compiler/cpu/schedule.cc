#include "compiler/cpu/schedule.h"

#include <algorithm>
#include <bit>
#include <numeric>
#include <optional>
#include <ranges>

#include "absl/strings/str_cat.h"
#include "base/arithmetic.h"
#include "base/status_macros.h"
#include "compiler/cpu/tiles.h"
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
    const bool is_free = !kernel_.shape && !kernel_.scatters();
    const std::optional<int> transposed = program_.TransposedAxis(kernel_);
    if (is_free && HasShortRows()) {
      schedule_.sweep = kernel_.row;
      Transposed(inner_ - 1, inner_, kernel_.extents[inner_].value());
    } else if (is_free && transposed && FullLanes() * work_ <= kTransposedBudget) {
      Transposed(inner_, *transposed, std::min<int64_t>(Length(*transposed), LanesAlong(inner_)));
      MoveInside(AxisBit(*transposed));
      MoveInside(AxisBit(inner_));
    } else {
      AlongInnermost();
    }
    if (target_.has_streaming_stores && !kernel_.scatters() && schedule_.order.back() == inner_ &&
        schedule_.vector_axis == inner_ && schedule_.unroll_axis == inner_ &&
        program_.BytesMoved(kernel_) > target_.last_level_bytes) {
      schedule_.streams_above = target_.last_level_bytes;
    }
    return std::move(schedule_);
  }

 private:
  int64_t Length(int axis) const { return program_.formulas.Estimate(kernel_.extents[axis]); }

  // One register of the widest data. Indices and counts may take two.
  int FullLanes() const {
    int widest = 1;
    for (ExprId id = 0; id < kernel_.exprs.size(); ++id) {
      const Expr& expr = kernel_.exprs[id];
      const bool is_data =
          expr.kind == Expr::Kind::kLoad && kernel_.loads[expr.position].strides.back() != 0;
      if (is_data || IsFloat(expr.dtype)) widest = std::max(widest, ByteWidth(expr.dtype));
    }
    for (const Store& store : kernel_.stores)
      widest = std::max(widest, ByteWidth(kernel_.exprs[store.value].dtype));
    return std::min(kMaxLanes, target_.vector_bytes / widest);
  }

  int LanesAlong(int axis) const {
    return static_cast<int>(std::min<uint64_t>(FullLanes(), std::bit_ceil<uint64_t>(Length(axis))));
  }

  // Rows this short waste lanes, and reducing across lanes would cost more than the rows do.
  bool HasShortRows() const {
    if (inner_ == 0 || combined_ != 0 || (kernel_.row & ~AxisBit(inner_)) != 0) return false;
    const Extent& length = kernel_.extents[inner_];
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
    if (kernel_.ScattersOneByOne()) {
      schedule_.lanes = 1;
      return;
    }
    const int64_t vectors = std::max<int64_t>(CeilDiv(Length(inner_), schedule_.lanes), 1);
    const int64_t affordable = std::clamp<int64_t>(kUnrollBudget / work_, 1, kMaxUnroll);
    schedule_.unroll =
        static_cast<int>(std::min<uint64_t>(vectors, std::bit_floor<uint64_t>(affordable)));

    if (kernel_.row != 0) {
      schedule_.sweep = kernel_.row;
    } else if (Contains(combined_, inner_)) {
      schedule_.sweep = CombinedRunFrom(inner_);
    } else if (!kernel_.may_split) {
      schedule_.sweep = combined_;
    } else if (combined_ != 0 && kernel_.extents[inner_] <= kMaxUnroll * schedule_.lanes) {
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

  const Program& program_;
  const Kernel& kernel_;
  const Target& target_;
  const int64_t work_;
  const int inner_;
  const AxisSet combined_;
  Schedule schedule_;
};

}  // namespace

absl::StatusOr<Schedule> ChooseSchedule(const Program& program, const Kernel& kernel,
                                        const Target& target) {
  Schedule schedule = Scheduler(program, kernel, target).Choose();
  if (kernel.shape) {
    OPKILN_RETURN_IF_ERROR(ImposeTile(kernel, target, schedule));
  } else {
    schedule.tile = ChooseTile(program, kernel, target, schedule);
  }
  return schedule;
}

Extent TileCount(const Program& program, const Kernel& kernel, const Schedule& schedule,
                 AxisSet axes) {
  Extent count = 1;
  for (int axis = 0; axis < kernel.rank(); ++axis) {
    if (!Contains(axes, axis) || schedule.tile[axis] == kernel.extents[axis]) continue;
    count *= program.formulas.CeilDiv(kernel.extents[axis], schedule.tile[axis]);
  }
  return count;
}

std::string Print(const Program& program, const Kernel& kernel, const Schedule& schedule) {
  std::string out = absl::StrCat(TileCount(program, kernel, schedule, kernel.all_axes()), " tasks",
                                 schedule.streams_above ? ", streaming stores" : "", "\n");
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
