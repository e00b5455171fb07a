#include "compiler/backends/cpu/windows/schedule.h"

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/arithmetic.h"
#include "compiler/kernel/offsets.h"
#include "compiler/kernel/stages.h"

namespace opkiln::cpu {
namespace {

// These bound the code, and the time to tabulate a line.
constexpr int64_t kMaxLineTaps = 64;
constexpr int64_t kMaxLineTerms = 1 << 20;
constexpr int64_t kMaxUnrolledWork = 12'000;
constexpr size_t kMaxBlockRuns = 8;
// No more blocks add to one sum in sequence, which bounds its error.
constexpr int64_t kMaxBlocksPerSum = 128;
constexpr int64_t kWindowTasks = 16;
constexpr int64_t kMinWindowBytesToPrefetch = 2 << 20;

// The operand of the kernel's only sum, if it has just one and nothing else varies along its axes.
std::optional<ExprId> OnlySummand(const Kernel& kernel, const StagePlan& plan) {
  if (plan.stages.size() != 1 || kernel.scans()) return std::nullopt;
  const Stage& stage = plan.stages.front();
  if (stage.reductions.size() == 1 && stage.stores.empty()) {
    const Expr& sum = kernel.exprs[stage.reductions.front()];
    return sum.combiner == Combiner::kSum ? std::optional(sum.operands[0]) : std::nullopt;
  }
  if (kernel.row() != 0 || kernel.stores.size() != 1 ||
      kernel.stores.front().combiner != Combiner::kSum)
    return std::nullopt;
  return kernel.stores.front().value;
}

// Strips each `select(condition, x, 0)` from a value, and collects the conditions.
ExprId StripConditions(const Kernel& kernel, ExprId id, std::vector<ExprId>& conditions) {
  const auto is_constant = [&](ExprId value, uint64_t bits) {
    return kernel.exprs[value].kind == Expr::Kind::kConstant && kernel.exprs[value].bits == bits;
  };
  for (;;) {
    const Expr& expr = kernel.exprs[id];
    if (expr.kind != Expr::Kind::kScalar || expr.op != ScalarOp::kSelect ||
        !is_constant(expr.operands[2], 0))
      return id;
    const ExprId condition = StripConditions(kernel, expr.operands[0], conditions);
    if (!is_constant(condition, 1)) conditions.push_back(condition);
    id = expr.operands[1];
  }
}

class WindowRules {
 public:
  WindowRules(Program& program, const Kernel& kernel, const Target& target)
      : program_(program),
        kernel_(kernel),
        target_(target),
        plan_(PlanStages(program, kernel)),
        channels_(kernel.rank() - 1) {}

  std::optional<WindowSchedule> Choose() && {
    const std::optional<ExprId> summand = OnlySummand(kernel_, plan_);
    if (!summand || !IsFloat(kernel_.exprs[*summand].dtype)) return std::nullopt;
    s_.term = StripConditions(kernel_, *summand, conditions_);
    if (!FindLoads() || !FindAxes()) return std::nullopt;
    if (!TabulateLine()) {
      // The last taps may not be along the line.
      if (!s_.tap_axis) return std::nullopt;
      s_.outer_tap_axes.push_back(*std::exchange(s_.tap_axis, std::nullopt));
      if (!TabulateLine()) return std::nullopt;
    }
    if (!ChooseBlocks()) return std::nullopt;
    ChooseTasks();
    return std::move(s_);
  }

 private:
  bool IsImplied(ExprId id) const {
    const Expr& expr = kernel_.exprs[id];
    if (expr.kind == Expr::Kind::kConstant) return expr.bits != 0;
    if (std::ranges::count(conditions_, id) > 0) return true;
    return expr.kind == Expr::Kind::kScalar && expr.op == ScalarOp::kAnd &&
           IsImplied(expr.operands[0]) && IsImplied(expr.operands[1]);
  }

  // They must read whole vectors of channels, and be safe wherever the conditions hold. The first
  // is the image, which is read more than once.
  bool FindLoads() {
    std::vector<bool> is_needed(s_.term + 1);
    is_needed.back() = true;
    for (ExprId id = s_.term; id >= 0; --id) {
      const Expr& expr = kernel_.exprs[id];
      if (!is_needed[id] || std::ranges::count(conditions_, id) > 0) continue;
      work_ += expr.kind == Expr::Kind::kScalar && expr.op != ScalarOp::kSelect ? 1 : 0;
      if (expr.kind == Expr::Kind::kCheckIndex || expr.kind == Expr::Kind::kCheckDivisor)
        return false;
      if (expr.kind != Expr::Kind::kLoad) {
        for (const ExprId operand : expr.operands) is_needed[operand] = true;
        continue;
      }
      const Access& load = kernel_.loads[expr.position];
      if (load.strides.back().MayExceed(1)) return false;
      if (load.is_indirect && (!IsImplied(expr.operands[0]) ||
                               Contains(plan_.varying_axes[expr.operands[1]], channels_)))
        return false;
      s_.loads.push_back(id);
    }
    const Formulas& f = program_.formulas;
    const auto image = std::ranges::find_if(s_.loads, [&](ExprId id) {
      const Buffer& buffer = program_.buffers[AccessOf(id).buffer];
      return plan_.varying_axes[id] == kernel_.all_axes() &&
             f.Estimate(kernel_.ElementsIn(kernel_.all_axes())) > f.Estimate(buffer.elements);
    });
    if (image == s_.loads.end()) return false;
    std::iter_swap(s_.loads.begin(), image);
    return true;
  }

  const Access& AccessOf(ExprId load) const { return kernel_.loads[kernel_.exprs[load].position]; }

  // Positions come before taps.
  bool FindAxes() {
    const AxisSet summed = kernel_.row() | kernel_.split_axes();
    if (Contains(summed, channels_) || !kernel_.extents[channels_].is_static()) return false;
    s_.sums_positions = Contains(summed, 0);
    for (int axis = 0; axis < channels_; ++axis)
      (Contains(summed, axis) == s_.sums_positions ? s_.position_axes : s_.outer_tap_axes)
          .push_back(axis);
    const auto is_static = [&](int axis) { return kernel_.extents[axis].is_static(); };
    if (s_.outer_tap_axes.empty() || !std::ranges::all_of(s_.outer_tap_axes, is_static) ||
        !is_static(s_.position_axes.back()))
      return false;
    // An empty launch would have no task to write the sums.
    if (s_.sums_positions && kernel_.row() != 0 &&
        !std::ranges::all_of(s_.position_axes, is_static))
      return false;
    if (kernel_.extents[s_.outer_tap_axes.back()].IsAtMost(kMaxLineTaps)) {
      s_.tap_axis = s_.outer_tap_axes.back();
      s_.outer_tap_axes.pop_back();
    }
    const int width = ByteWidth(kernel_.exprs[s_.term].dtype);
    s_.lanes = static_cast<int>(std::bit_floor<uint64_t>(
        std::min<int64_t>(target_.vector_bytes / width, kernel_.extents[channels_].value())));
    return true;
  }

  int64_t Positions() const { return kernel_.extents[s_.position_axes.back()].value(); }
  int64_t Taps() const { return s_.tap_axis ? kernel_.extents[*s_.tap_axis].value() : 1; }

  // Finds which terms of a line count, and where they read.
  bool TabulateLine() {
    const AxisSet line =
        AxisBit(s_.position_axes.back()) | (s_.tap_axis ? AxisBit(*s_.tap_axis) : 0);
    s_.line_conditions.clear();
    s_.outer_conditions.clear();
    for (const ExprId id : conditions_) {
      const AxisSet varying = plan_.varying_axes[id];
      if (Contains(varying, channels_) || ((varying & line) != 0 && (varying & ~line) != 0))
        return false;
      ((varying & line) != 0 ? s_.line_conditions : s_.outer_conditions).push_back(id);
    }
    const auto separates = [&](ExprId id) {
      return !AccessOf(id).is_shifted ||
             IsSeparable(kernel_, plan_.varying_axes, kernel_.exprs[id].operands[1], line, ~line);
    };
    if (Positions() * Taps() > kMaxLineTerms || !std::ranges::all_of(s_.loads, separates))
      return false;
    by_tap_.assign(Taps(), {});
    for (int64_t tap = 0; tap < Taps(); ++tap) {
      if (!TabulateTap(tap)) return false;
    }
    return true;
  }

  bool TabulateTap(int64_t tap) {
    const int along = s_.position_axes.back();
    std::vector<int64_t> indices(kernel_.rank());
    if (s_.tap_axis) indices[*s_.tap_axis] = tap;
    const auto tabulate = [&](ExprId id) {
      return Tabulate(kernel_, id, indices, along, Positions());
    };
    TapTable& table = by_tap_[tap];
    table.counts.assign(Positions(), true);
    for (const ExprId id : s_.line_conditions) {
      const std::optional<std::vector<int64_t>> holds = tabulate(id);
      if (!holds) return false;
      for (int64_t i = 0; i < Positions(); ++i)
        table.counts[i] = table.counts[i] && (*holds)[i] != 0;
    }
    for (const ExprId id : s_.loads) {
      const Access& load = AccessOf(id);
      const Shape strides = {load.strides[along], s_.tap_axis ? load.strides[*s_.tap_axis] : 0};
      std::optional<std::vector<int64_t>> offsets = load.is_shifted
                                                        ? tabulate(kernel_.exprs[id].operands[1])
                                                        : std::vector<int64_t>(Positions());
      if (!offsets || !IsStatic(strides)) return false;
      for (int64_t i = 0; i < Positions(); ++i)
        (*offsets)[i] = Wrapped(id, static_cast<uint64_t>((*offsets)[i]) + i * strides[0].value() +
                                        tap * strides[1].value());
      table.offsets.push_back(*std::move(offsets));
    }
    return true;
  }

  // The part of an offset that is not along the line may be anything here, so differences must wrap
  // as its expression does.
  int64_t Wrapped(ExprId load, uint64_t offset) const {
    const bool is_narrow = AccessOf(load).is_shifted &&
                           ByteWidth(kernel_.exprs[kernel_.exprs[load].operands[1]].dtype) == 4;
    return is_narrow ? static_cast<int32_t>(offset) : static_cast<int64_t>(offset);
  }

  BlockRun BlockAt(int64_t block, int positions) const {
    const int64_t first = block * positions;
    BlockRun run = {block, block + 1,
                    static_cast<int>(std::min<int64_t>(positions, Positions() - first))};
    for (int position = 0; position < run.positions; ++position) {
      for (int tap = 0; tap < Taps(); ++tap) {
        if (!by_tap_[tap].counts[first + position]) continue;
        WindowTerm& term = run.terms.emplace_back(WindowTerm{position, tap});
        const WindowTerm& origin = run.terms.front();
        for (size_t load = 0; load < s_.loads.size(); ++load) {
          const auto offset = static_cast<uint64_t>(by_tap_[tap].offsets[load][first + position]);
          term.offsets.push_back(Wrapped(
              s_.loads[load], offset - by_tap_[origin.tap].offsets[load][first + origin.position]));
        }
      }
    }
    return run;
  }

  // Empty if there would be too much code.
  std::vector<BlockRun> RunsOf(int positions) const {
    std::vector<BlockRun> runs;
    int64_t terms = 0;
    for (int64_t block = 0; block * positions < Positions(); ++block) {
      BlockRun run = BlockAt(block, positions);
      if (!runs.empty() && runs.back().positions == run.positions &&
          runs.back().terms == run.terms) {
        ++runs.back().end;
        continue;
      }
      terms += std::ssize(run.terms);
      if (runs.size() == kMaxBlockRuns || terms * work_ > kMaxUnrolledWork) return {};
      runs.push_back(std::move(run));
    }
    return runs;
  }

  // The registers hold a vector for each position, and one for each tap that is in use.
  bool ChooseBlocks() {
    constexpr int64_t kMaxPositions = 14;
    const int64_t registers = target_.vector_registers - 2;
    const int64_t most = std::min(std::max(registers - Taps(), registers / 2), kMaxPositions);
    for (int64_t blocks = CeilDiv(Positions(), most), positions = CeilDiv(Positions(), blocks);
         positions > 0; --positions) {
      s_.runs = RunsOf(static_cast<int>(positions));
      s_.block_positions = static_cast<int>(positions);
      if (!s_.runs.empty()) break;
    }
    return !s_.runs.empty();
  }

  void ChooseTasks() {
    Formulas& f = program_.formulas;
    Extent lines = 1;
    for (const int axis : s_.position_axes)
      lines *= axis == s_.position_axes.back() ? 1 : kernel_.extents[axis];
    s_.blocks = lines * s_.runs.back().end;
    s_.blocks_per_task =
        s_.sums_positions
            ? f.Min(f.Max(f.CeilDiv(s_.blocks, kWindowTasks), kWindowTasks / 2), kMaxBlocksPerSum)
            : s_.runs.back().end;
    if (!s_.sums_positions && s_.blocks_per_task.MayExceed(kWindowTasks))
      s_.blocks_per_task = kWindowTasks;
    if (s_.sums_positions && kernel_.row() != 0) s_.blocks_per_task = s_.blocks;
    s_.tasks = f.CeilDiv(s_.blocks, s_.blocks_per_task);
    if (s_.sums_positions) s_.tasks = f.Max(s_.tasks, 1);
    if (target_.has_streaming_stores &&
        program_.BytesMoved(kernel_).MayExceed(target_.last_level_bytes))
      s_.streams_above = target_.last_level_bytes;
    s_.prefetches = f.Estimate(program_.buffers[AccessOf(s_.loads.front()).buffer].bytes()) >=
                    kMinWindowBytesToPrefetch;
  }

  // By position along the line.
  struct TapTable {
    std::vector<bool> counts;
    std::vector<std::vector<int64_t>> offsets;  // By load.
  };

  Program& program_;
  const Kernel& kernel_;
  const Target& target_;
  const StagePlan plan_;
  const int channels_;
  WindowSchedule s_;
  std::vector<ExprId> conditions_;
  int64_t work_ = 0;  // The instructions of one term.
  std::vector<TapTable> by_tap_;
};

}  // namespace

std::optional<WindowSchedule> ChooseWindowSchedule(Program& program, const Kernel& kernel,
                                                   const Target& target) {
  const bool sums = kernel.Is<RowKernel>() || kernel.Is<ReductionKernel>();
  if (!sums || kernel.shape || kernel.rank() < 3) return std::nullopt;
  return WindowRules(program, kernel, target).Choose();
}

std::string Print(const WindowSchedule& schedule) {
  return absl::StrCat(schedule.tasks, " tasks, windows summed over their ",
                      schedule.sums_positions ? "positions" : "taps",
                      schedule.prefetches ? ", prefetching" : "", "\n  ", schedule.lanes,
                      " lanes, blocks of ", schedule.block_positions, " positions, ",
                      schedule.runs.size(), " patterns of padding\n");
}

}  // namespace opkiln::cpu
