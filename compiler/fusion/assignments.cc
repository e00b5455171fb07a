#include "compiler/fusion/assignments.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"

namespace opkiln {
namespace {

// By buffer: the last kernel that reads it, and the first that writes it, or -1.
struct Lifetimes {
  std::vector<int> last_reader;
  std::vector<int> writer;
};

Lifetimes FindLifetimes(const Program& program) {
  const std::vector<int> none(program.buffers.size(), -1);
  Lifetimes lifetimes{none, none};
  for (int k = 0; k < std::ssize(program.kernels); ++k) {
    for (const Access& load : program.kernels[k].loads) lifetimes.last_reader[load.buffer] = k;
    if (program.kernels[k].scatters()) continue;
    for (const Store& store : program.kernels[k].stores) lifetimes.writer[store.access.buffer] = k;
  }
  return lifetimes;
}

bool ReadsOnlyWhatItWrites(const Kernel& kernel, const StagedAssignment& assignment) {
  const Store& store = *std::ranges::find(kernel.stores, assignment.new_contents,
                                          [](const Store& s) { return s.access.buffer; });
  return std::ranges::all_of(kernel.loads, [&](const Access& load) {
    return load.buffer != assignment.old_contents ||
           (!store.combiner && !load.is_indirect && load.offset == 0 &&
            load.strides == store.access.strides);
  });
}

// Such a store is what starts a scatter into an input from that input's own contents.
void DropCopyOntoItself(Kernel& kernel, const StagedAssignment& assignment) {
  std::erase_if(kernel.stores, [&](const Store& store) {
    const Expr& value = kernel.exprs[store.value];
    return kernel.stores.size() == 1 && store.access.buffer == assignment.new_contents &&
           value.kind == Expr::Kind::kLoad &&
           kernel.loads[value.position].buffer == assignment.old_contents;
  });
}

Kernel CopyKernel(const Buffer& buffer, BufferId from, BufferId to) {
  const Extent stride = buffer.elements.MayExceed(1) ? 1 : 0;
  Kernel kernel{.extents = {buffer.elements},
                .loads = {{from, {stride}}},
                .reason = absl::StrCat("the old contents of ", buffer.name, " are read until now")};
  const ExprId value = kernel.exprs.Add({.kind = Expr::Kind::kLoad, .dtype = buffer.dtype});
  kernel.stores = {{{to, {stride}}, value}};
  return kernel;
}

}  // namespace

void PlaceAssignments(Program& program, std::span<const StagedAssignment> assignments) {
  const Lifetimes lifetimes = FindLifetimes(program);
  for (const StagedAssignment& assignment : assignments) {
    Buffer in_place = program.buffers[assignment.old_contents];
    in_place.overwrites_input = true;
    const int writer = lifetimes.writer[assignment.new_contents];
    if (lifetimes.last_reader[assignment.old_contents] <= writer &&
        ReadsOnlyWhatItWrites(program.kernels[writer], assignment)) {
      program.buffers[assignment.new_contents] = std::move(in_place);
      DropCopyOntoItself(program.kernels[writer], assignment);
    } else {
      const BufferId to = program.AddBuffer(in_place);
      program.kernels.push_back(CopyKernel(in_place, assignment.new_contents, to));
    }
  }
  std::erase_if(program.kernels, [](const Kernel& kernel) { return kernel.stores.empty(); });
}

}  // namespace opkiln
