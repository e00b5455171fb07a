#include "compiler/cpu/schedule.h"

#include <algorithm>
#include <bit>
#include <numeric>
#include <optional>
#include <ranges>
#include <span>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/arithmetic.h"
#include "base/status_macros.h"
#include "compiler/cpu/stores.h"
#include "compiler/cpu/tiles.h"
#include "compiler/fusion/stages.h"

namespace opkiln::cpu {
namespace {

// Unrolling stops near this many instructions in a body: LLVM's time goes with their number. Half
// as many leave a GELU waiting on its own chain of operations, and 15% to 25% slower.
constexpr int64_t kUnrollBudget = 200;
constexpr int kMaxUnroll = 4;
// A body that is repeated for each row of a square, or for each segment, may reach this many.
constexpr int64_t kMaxBodyWork = 1200;
// Less than this is likely to wait in the cores' own caches.
constexpr int64_t kMinBytesToPrefetch = 4 << 20;
constexpr int64_t kMaxSegmentedRow = 1 << 16;
constexpr int kMaxLanes = 16;
constexpr int64_t kMaxShortRow = 16;

// Whether a kernel is so small a part of the launch that its speed is not worth any code.
bool IsMinor(const Program& program, const Kernel& kernel) {
  constexpr int64_t kMinorShare = 32;
  return program.formulas.Estimate(kernel.ElementsIn(kernel.all_axes())) <
         program.largest_domain / kMinorShare;
}

// Whether this is a map that only ever moves forward in memory, as a core expects by itself.
bool ReadsInOrder(const Kernel& kernel, const Schedule& schedule) {
  const auto is_in_order = [](const Access& load) {
    auto moving =
        load.strides | std::views::filter([](const Extent& stride) { return stride != 0; });
    return std::ranges::is_sorted(std::views::reverse(moving), IsLikelyLess);
  };
  return kernel.row == 0 && kernel.combined_axes() == 0 && !schedule.is_transposed &&
         std::ranges::all_of(kernel.loads, is_in_order);
}

// The axes whose last step may cover elements again. That must change nothing and waste little.
AxisSet OverlappedAxes(const Program& program, const Kernel& kernel, const Schedule& schedule) {
  constexpr int64_t kMinStepsToOverlap = 8;
  const auto accumulates = [&](const Store& store) {
    return store.combiner || store.scatter || program.buffers[store.access.buffer].overwrites_input;
  };
  if (kernel.shape || !schedule.segments.empty() || std::ranges::any_of(kernel.stores, accumulates))
    return 0;
  AxisSet axes = 0;
  for (const int axis : {schedule.vector_axis, schedule.unroll_axis}) {
    const Extent& extent = kernel.extents[axis];
    const int64_t step = schedule.StepOf(axis);
    const bool must_stay_aligned = schedule.streams_above && axis == schedule.vector_axis;
    if (extent.is_static() && extent.value() % step != 0 && !Contains(schedule.sweep, axis) &&
        !must_stay_aligned &&
        extent.value() > (schedule.is_transposed ? step : kMinStepsToOverlap * step)) {
      axes |= AxisBit(axis);
    }
  }
  return axes;
}

class Scheduler {
 public:
  Scheduler(const Program& program, const Kernel& kernel, const Target& target)
      : program_(program),
        kernel_(kernel),
        target_(target),
        work_(WorkPerElement(kernel)),
        is_minor_(IsMinor(program, kernel)),
        inner_(kernel.rank() - 1),
        combined_(kernel.combined_axes()),
        full_lanes_(FullLanes()) {}

  Schedule Choose() && {
    schedule_.order.resize(kernel_.rank());
    std::iota(schedule_.order.begin(), schedule_.order.end(), 0);
    if (kernel_.shape || kernel_.scatters()) {
      AlongInnermost();
      return std::move(schedule_);
    }
    if (Packed() || Transpose() || ShortRows()) return std::move(schedule_);
    AlongInnermost();
    if (kernel_.row == 0 && combined_ == 0 && kernel_.extents[inner_].IsAtMost(kMaxSegmentedRow))
      schedule_.segments = FindSegments(kernel_, kMaxBodyWork / (work_ * schedule_.unroll));
    return std::move(schedule_);
  }

 private:
  int64_t Length(int axis) const { return program_.formulas.Estimate(kernel_.extents[axis]); }

  // One register of the widest data. Indices, counts and a few steps in f64 may take two.
  int FullLanes() const {
    int widest = 1;
    int floats = 0;
    int doubles = 0;
    for (ExprId id = 0; id < kernel_.exprs.size(); ++id) {
      const Expr& expr = kernel_.exprs[id];
      if (expr.kind == Expr::Kind::kLoad && kernel_.loads[expr.position].strides.back() != 0)
        widest = std::max(widest, ByteWidth(expr.dtype));
      floats += IsFloat(expr.dtype) ? 1 : 0;
      doubles += expr.dtype == DType::kF64 ? 1 : 0;
      if (IsFloat(expr.dtype)) widest = std::max(widest, std::min(ByteWidth(expr.dtype), 4));
    }
    if (4 * doubles > floats) widest = 8;
    for (const Store& store : kernel_.stores) {
      if (store.access.strides.back() != 0 || kernel_.row == 0)
        widest = std::max(widest, ByteWidth(kernel_.exprs[store.value].dtype));
    }
    return std::min(kMaxLanes, target_.vector_bytes / widest);
  }

  int LanesAlong(int axis) const {
    return static_cast<int>(std::min<uint64_t>(full_lanes_, std::bit_ceil<uint64_t>(Length(axis))));
  }

  // How many of `vectors` one trip should take.
  int Unroll(int64_t vectors) const {
    if (is_minor_) return 1;
    const int64_t affordable = std::clamp<int64_t>(kUnrollBudget / work_, 1, kMaxUnroll);
    return static_cast<int>(std::clamp<int64_t>(
        vectors, 1, static_cast<int64_t>(std::bit_floor<uint64_t>(affordable))));
  }

  // Each of these three makes its kind of schedule, or returns false and changes nothing.

  bool Packed() {
    Schedule packed = schedule_;
    packed.lanes = full_lanes_;
    packed.vector_axis = inner_;
    while (packed.vector_axis > 0 &&
           kernel_.extents[packed.vector_axis].IsAtMost(packed.lanes / packed.LanesPerIndex())) {
      packed.packed.insert(packed.packed.begin(),
                           static_cast<int>(kernel_.extents[packed.vector_axis--].value()));
    }
    const int axis = packed.unroll_axis = packed.vector_axis;
    const AxisSet in_vector = kernel_.all_axes() & ~(AxisBit(axis) - 1);
    const bool fills_more_lanes =
        packed.packed.size() > 1 || (!packed.packed.empty() && packed.WidthOf(axis) > 1);
    // A reduction must take all lanes, and no sweep may follow it.
    const AxisSet reduced = kernel_.row != 0 ? kernel_.row : combined_;
    if (!fills_more_lanes || (reduced != 0 && (in_vector & ~reduced) != 0) || kernel_.scans() ||
        PlanStages(program_, kernel_).stages.size() > 1 || !AllAreCompact(packed)) {
      return false;
    }
    packed.unroll = Unroll(CeilDiv(Length(axis), packed.WidthOf(axis)));
    packed.sweep = kernel_.row != 0 ? kernel_.row : CombinedRunFrom(inner_);
    schedule_ = std::move(packed);
    MoveInside(schedule_.sweep);
    return true;
  }

  // Whether one load and a shuffle serve each operand of a packed vector.
  bool AllAreCompact(const Schedule& packed) const {
    const auto inside = [&](const Shape& strides) {
      return std::span(strides).subspan(packed.vector_axis);
    };
    const auto is_compact = [&](const Access& load) {
      if (load.is_indirect) return false;
      const int64_t limit = int64_t{2} * packed.lanes;
      return std::ranges::all_of(inside(load.strides),
                                 [&](const Extent& stride) { return stride.IsAtMost(limit); }) &&
             std::ranges::max(packed.PackedOffsets(load.strides)) < limit;
    };
    const auto is_uniform = [&](const Counter& counter) {
      return VaryingAxes(counter.strides) < AxisBit(packed.vector_axis);
    };
    return std::ranges::all_of(kernel_.loads, is_compact) &&
           std::ranges::all_of(kernel_.counters, is_uniform);
  }

  // Lanes run along whichever of the two contiguous axes leaves fewer squares to turn.
  bool Transpose() {
    const std::optional<int> other = program_.TransposedAxis(kernel_, /*may_be_padded=*/true);
    if (!other || full_lanes_ * work_ > kMaxBodyWork) return false;
    const auto turns = [&](int vector_axis) {
      return std::ranges::count_if(
                 kernel_.loads,
                 [&](const Access& load) { return load.strides[vector_axis].MayExceed(1); }) +
             (vector_axis == inner_ ? 0 : std::ssize(kernel_.stores));
    };
    int vector_axis = inner_;
    int unroll_axis = *other;
    const int64_t shorter = std::min(Length(inner_), Length(*other));
    if (shorter < full_lanes_ ? Length(inner_) < Length(*other) : turns(*other) < turns(inner_))
      std::swap(vector_axis, unroll_axis);
    Transposed(vector_axis, unroll_axis,
               std::min<int64_t>(Length(unroll_axis), LanesAlong(vector_axis)));
    MoveInside(AxisBit(*other));
    MoveInside(AxisBit(inner_));
    return true;
  }

  // Rows this short waste lanes, and reducing across lanes would cost more than the rows do.
  bool ShortRows() {
    if (inner_ == 0 || combined_ != 0 || (kernel_.row & ~AxisBit(inner_)) != 0) return false;
    const Extent& length = kernel_.extents[inner_];
    const int64_t limit = kernel_.row != 0 ? kMaxShortRow : full_lanes_ / 2 - 1;
    if (length.MayExceed(limit) || length.value() * work_ > kMaxBodyWork ||
        kernel_.extents[inner_ - 1].IsAtMost(full_lanes_ - 1))
      return false;
    schedule_.sweep = kernel_.row;
    Transposed(inner_ - 1, inner_, length.value());
    return true;
  }

  void Transposed(int vector_axis, int unroll_axis, int64_t unroll) {
    schedule_.is_transposed = true;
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
    schedule_.unroll = Unroll(vectors);

    if (kernel_.row != 0) {
      schedule_.sweep = kernel_.row;
    } else if (Contains(combined_, inner_)) {
      schedule_.sweep = CombinedRunFrom(inner_);
    } else if (!kernel_.may_split) {
      schedule_.sweep = combined_;
    } else if (combined_ != 0 && kernel_.extents[inner_].IsAtMost(kMaxUnroll * schedule_.lanes)) {
      schedule_.sweep = CombinedRunFrom(inner_ - 1);
      schedule_.unroll = static_cast<int>(vectors);
    } else if (combined_ != 0 && Contains(combined_, inner_ - 1) && !kernel_.shape &&
               std::ranges::all_of(kernel_.stores,
                                   [](const Store& store) { return store.combiner.has_value(); })) {
      // Several rows share one visit to the sums.
      schedule_.unroll_axis = inner_ - 1;
      schedule_.unroll = Unroll(Length(inner_ - 1));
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
  const bool is_minor_;
  const int inner_;
  const AxisSet combined_;
  const int full_lanes_;
  Schedule schedule_;
};

}  // namespace

absl::StatusOr<Schedule> ChooseSchedule(const Program& program, const Kernel& kernel,
                                        const Target& target) {
  Schedule schedule = Scheduler(program, kernel, target).Choose();
  const auto can_stream = [&](const Store& store) {
    return CanStream(program, kernel, schedule, store);
  };
  if (target.has_streaming_stores &&
      program.BytesMoved(kernel).MayExceed(target.last_level_bytes) &&
      std::ranges::any_of(kernel.stores, can_stream)) {
    schedule.streams_above = target.last_level_bytes;
  }
  schedule.prefetches = !ReadsInOrder(kernel, schedule) &&
                        program.formulas.Estimate(program.BytesMoved(kernel)) > kMinBytesToPrefetch;
  schedule.overlapped = OverlappedAxes(program, kernel, schedule);
  if (kernel.shape) {
    OPKILN_RETURN_IF_ERROR(ImposeTile(kernel, target, schedule));
  } else {
    schedule.tile = ChooseTile(program, kernel, target, schedule);
  }
  return schedule;
}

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
                                 schedule.prefetches ? ", prefetching" : "",
                                 schedule.streams_above ? ", streaming stores" : "", "\n");
  for (const int axis : schedule.order) {
    absl::StrAppend(&out, "  i", axis, ": tile ", schedule.tile[axis], " of ",
                    kernel.extents[axis]);
    if (axis == schedule.vector_axis) absl::StrAppend(&out, ", ", schedule.lanes, " lanes");
    if (axis > schedule.vector_axis && !schedule.packed.empty()) absl::StrAppend(&out, ", packed");
    if (axis == schedule.vector_axis && !schedule.segments.empty())
      absl::StrAppend(&out, ", ", schedule.segments.size(), " segments");
    if (Contains(schedule.overlapped, axis)) absl::StrAppend(&out, ", last step overlaps");
    if (axis == schedule.unroll_axis) absl::StrAppend(&out, ", unroll ", schedule.unroll);
    absl::StrAppend(&out, Contains(schedule.sweep, axis) ? ", reduced in registers\n" : "\n");
  }
  return out;
}

}  // namespace opkiln::cpu
