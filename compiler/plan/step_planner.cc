#include "compiler/plan/step_planner.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"

namespace opkiln {
namespace {

// Sends the kernel's reductions to scratch buffers. Returns the kernel that joins the parts.
Kernel SplitReductions(Program& program, Kernel& kernel, const Extent& parts,
                       const SplitPolicy& policy) {
  const Extent results = kernel.ElementsIn(~kernel.split_axes());
  const Extent pitch = PartPitch(program, kernel, policy);
  // Splitting a dynamic number of parts again would never end.
  const bool may_split = policy.may_split_joins && parts.is_static();
  Kernel join{.kind = ReductionKernel{AxisBit(0), may_split},
              .extents = {parts, results},
              .reason = "joins the parts of split reductions"};
  Shape part_strides = {pitch, 1};
  Shape result_strides = {0, 1};
  if (results == 1) {
    join.extents.pop_back();
    part_strides.pop_back();
    result_strides.pop_back();
  }
  for (Store& store : kernel.stores) {
    if (!store.combiner) continue;
    const Buffer whole = program.buffers[store.access.buffer];
    const BufferId partial =
        program.AddBuffer({absl::StrCat(whole.name, ".parts"), whole.dtype, parts * pitch});
    const ExprId part = join.exprs.Add({.kind = Expr::Kind::kLoad,
                                        .dtype = whole.dtype,
                                        .position = static_cast<int>(join.loads.size())});
    join.loads.push_back({partial, part_strides});
    join.stores.push_back({{store.access.buffer, result_strides}, part, store.combiner});
    store.access.buffer = partial;
  }
  return join;
}

}  // namespace

Extent PartPitch(Program& program, const Kernel& kernel, const SplitPolicy& policy) {
  int64_t elements = 1;
  for (const Store& store : kernel.stores) {
    if (!store.combiner) continue;
    const int width = ByteWidth(program.buffers[store.access.buffer].dtype);
    elements = std::max(elements, policy.part_alignment / width);
  }
  return program.formulas.CeilDiv(kernel.ElementsIn(~kernel.split_axes()), elements) * elements;
}

absl::StatusOr<std::optional<std::vector<Step>>> PlanSteps(Program& program,
                                                           const SplitPolicy& policy,
                                                           KernelLowering lower) {
  std::vector<Step> steps;
  for (const Kernel& fused : program.kernels) {
    for (std::optional<Kernel> next = fused; next;) {
      Kernel kernel = *std::exchange(next, std::nullopt);
      const auto split_into = [&](const Extent& parts) {
        if (parts != 1) next = SplitReductions(program, kernel, parts, policy);
      };
      OPKILN_ASSIGN_OR_RETURN(std::vector<Step> alternatives, lower(kernel, split_into));
      if (alternatives.empty()) return std::nullopt;
      for (Step& step : alternatives) {
        for (const Store& store : kernel.stores) step.written.push_back(store.access.buffer);
        steps.push_back(std::move(step));
      }
    }
  }
  return steps;
}

}  // namespace opkiln
