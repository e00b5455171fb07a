#include "compiler/plan/step.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "absl/strings/str_cat.h"

namespace opkiln {
namespace {

// Returns the kernel that joins the parts.
Kernel SplitCombinations(Program& program, Kernel& kernel, int64_t parts) {
  const int64_t results = kernel.ElementsIn(~kernel.combined_axes());
  Kernel join{.extents = {parts, results}, .reason = "joins the parts of split reductions"};
  std::vector<int64_t> part_strides = {results, 1};
  std::vector<int64_t> result_strides = {0, 1};
  if (results == 1) {
    join.extents.pop_back();
    part_strides.pop_back();
    result_strides.pop_back();
  }
  for (Store& store : kernel.stores) {
    if (!store.combiner) continue;
    const Buffer whole = program.buffers[store.access.buffer];
    const BufferId partial =
        program.AddBuffer({absl::StrCat(whole.name, ".parts"), whole.dtype, parts * results});
    const ExprId part = join.exprs.Add({.kind = Expr::Kind::kLoad,
                                        .dtype = whole.dtype,
                                        .load = static_cast<int>(join.loads.size())});
    join.loads.push_back({partial, part_strides});
    join.stores.push_back({{store.access.buffer, result_strides}, part, store.combiner});
    store.access.buffer = partial;
  }
  return join;
}

}  // namespace

loop::Value LoweredStep::PointerTo(loop::Builder& builder, const Program& program,
                                   BufferId buffer) {
  const int64_t position = std::ranges::find(buffers, buffer) - buffers.begin();
  if (position == std::ssize(buffers)) buffers.push_back(buffer);
  return builder.Pure({.opcode = loop::Opcode::kBuffer,
                       .type = {program.buffers[buffer].dtype},
                       .number = position});
}

std::vector<LoweredStep> LowerEachKernel(
    Program& program, absl::FunctionRef<LoweredStep(const Kernel&, SplitInto)> lower) {
  std::vector<LoweredStep> steps;
  for (const Kernel& fused : program.kernels) {
    for (std::optional<Kernel> next = fused; next;) {
      Kernel kernel = *std::exchange(next, std::nullopt);
      LoweredStep step = lower(kernel, [&](int64_t parts) {
        if (parts > 1) next = SplitCombinations(program, kernel, parts);
      });
      for (const Store& store : kernel.stores) step.written.push_back(store.access.buffer);
      steps.push_back(std::move(step));
    }
  }
  return steps;
}

}  // namespace opkiln
