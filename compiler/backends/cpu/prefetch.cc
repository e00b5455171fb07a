#include "compiler/backends/cpu/prefetch.h"

#include <algorithm>
#include <ranges>

#include "base/arithmetic.h"
#include "compiler/backends/cpu/stores.h"

namespace opkiln::cpu {
namespace {

// Of one stream. Anything from 1 to 8 KiB timed alike on the benchmark cases.
constexpr int64_t kBytesAhead = 4096;
// A loop is long enough to look ahead in if little of what is fetched lies past its end.
constexpr int64_t kMinRunBytes = 8 * kBytesAhead;

class Planner {
 public:
  Planner(const Program& program, const Kernel& kernel, const Schedule& schedule,
          const StagePlan& stages)
      : program_(program),
        kernel_(kernel),
        schedule_(schedule),
        revisited_(stages.stages.size() > 1 ? kernel.row() : 0) {}

  // Whether the access reads each of its lines once, and whole.
  bool IsStream(const Access& access) const {
    if (access.is_shifted || access.varying_axes() != kernel_.all_axes()) return false;
    const Shape& strides = access.strides;
    return strides[schedule_.vector_axis].IsAtMost(schedule_.LanesPerIndex()) ||
           (schedule_.transposes() && strides[schedule_.unroll_axis] == 1);
  }

  // Along the innermost loop that runs for long enough within a task.
  Prefetch LookAhead(const Access& access) const {
    int64_t bytes = ByteWidth(program_.buffers[access.buffer].dtype);  // Per index of `axis`.
    for (int level = kernel_.rank() - 1;; --level) {
      const int axis = schedule_.order[level];
      const int64_t tile = std::max<int64_t>(program_.formulas.Estimate(schedule_.tile[axis]), 1);
      const int64_t run =
          NextTaskGoesOn(level) ? program_.formulas.Estimate(kernel_.extents[axis]) : tile;
      const bool is_long =
          schedule_.transposes() ? level < kernel_.rank() - 1 : bytes * run >= kMinRunBytes;
      if (level == 0 || (is_long && !Contains(revisited_, axis)))
        return {&access, axis, RoundUp(CeilDiv(kBytesAhead, bytes), schedule_.StepOf(axis))};
      bytes *= tile;
    }
  }

 private:
  // A thread runs tasks in order, so a loop whose outer loops take one index goes on in the next.
  bool NextTaskGoesOn(int level) const {
    return std::ranges::all_of(schedule_.order | std::views::take(level),
                               [&](int axis) { return schedule_.tile[axis] == 1; });
  }

  const Program& program_;
  const Kernel& kernel_;
  const Schedule& schedule_;
  const AxisSet revisited_;
};

}  // namespace

std::vector<Prefetch> PlanPrefetches(const Program& program, const Kernel& kernel,
                                     const Schedule& schedule, const StagePlan& stages) {
  std::vector<Prefetch> prefetches;
  if (!schedule.prefetches) return prefetches;
  const Planner planner(program, kernel, schedule, stages);
  const auto add = [&](const Access& access) {
    if (planner.IsStream(access)) prefetches.push_back(planner.LookAhead(access));
  };
  for (const Access& load : kernel.loads) add(load);
  for (const Store& store : kernel.stores) {
    const bool streams = schedule.streams_above && CanStream(program, kernel, schedule, store);
    if (!streams && !program.buffers[store.access.buffer].overwrites_input) add(store.access);
  }
  return prefetches;
}

}  // namespace opkiln::cpu
