#include "compiler/plan/step.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"

namespace opkiln {

Kernel SplitCombinations(Program& program, Kernel& kernel, const Extent& parts,
                         const Extent& pitch) {
  const Extent results = kernel.ElementsIn(~kernel.combined_axes());
  Kernel join{.extents = {parts, results},
              .reason = "joins the parts of split reductions",
              // Or there would be no end to it.
              .may_split = parts.is_static()};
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

absl::StatusOr<std::vector<LoweredStep>> LowerEachKernel(
    Program& program,
    absl::FunctionRef<absl::StatusOr<LoweredStep>(const Kernel&, SplitInto)> lower) {
  std::vector<LoweredStep> steps;
  for (const Kernel& fused : program.kernels) {
    for (std::optional<Kernel> next = fused; next;) {
      Kernel kernel = *std::exchange(next, std::nullopt);
      const auto split_into = [&](const Extent& parts) {
        if (parts != 1)
          next =
              SplitCombinations(program, kernel, parts, kernel.ElementsIn(~kernel.combined_axes()));
      };
      OPKILN_ASSIGN_OR_RETURN(LoweredStep step, lower(kernel, split_into));
      for (const Store& store : kernel.stores) step.written.push_back(store.access.buffer);
      steps.push_back(std::move(step));
    }
  }
  return steps;
}

}  // namespace opkiln
