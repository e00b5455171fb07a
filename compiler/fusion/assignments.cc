#include "compiler/fusion/assignments.h"

#include <algorithm>
#include <iterator>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "compiler/fusion/footprint.h"
#include "compiler/fusion/index_map.h"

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

// As in x = x.
void DropCopyOntoItself(Kernel& kernel, const StagedAssignment& assignment) {
  std::erase_if(kernel.stores, [&](const Store& store) {
    const Expr& value = kernel.exprs[store.value];
    return kernel.stores.size() == 1 && store.access.buffer == assignment.new_contents &&
           value.kind == Expr::Kind::kLoad &&
           kernel.loads[value.position].buffer == assignment.old_contents;
  });
}

Kernel StridedCopyKernel(const Program& program, const StagedAssignment& assignment, BufferId to) {
  Kernel kernel = CopyKernel(program, assignment.new_contents, to);
  const IndexMap map = IndexMap::Strided(assignment.shape, assignment.strides);
  const Extent count = ElementCount(assignment.shape);
  kernel.extents = ExtentsOf(map.boundaries(), count);
  kernel.loads[0].strides = IndexMap::Identity(count).StridesAlong(kernel.extents);
  const Shape& strides = kernel.stores[0].access.strides = map.StridesAlong(kernel.extents);
  kernel.kind = ScatterKernel{
      .offset = kernel.exprs.Add({.kind = Expr::Kind::kConstant, .dtype = DType::kI64}),
      .is_valid =
          kernel.exprs.Add({.kind = Expr::Kind::kConstant, .dtype = DType::kBool, .bits = 1}),
      .update_axes = kernel.all_axes() & ~VaryingAxes(strides),
      .indices = ScatterKernel::Indices::kNone};
  kernel.reason = absl::StrCat(program.buffers[to].name, " has strides");
  return kernel;
}

// Moves the scatter into `updated` after all that read `base`, and drops the copy before it.
// Changes nothing and returns false if one of those readers needs the scatter's result.
bool ScatterInPlace(Program& program, BufferId base, BufferId updated) {
  std::vector<Kernel>& kernels = program.kernels;
  const auto reads_base = [&](const Kernel& kernel) {
    return std::ranges::count(kernel.loads, base, &Access::buffer) > 0;
  };
  const auto writes_updated = [&](const Kernel& kernel) {
    return !kernel.stores.empty() && kernel.stores.front().access.buffer == updated;
  };
  const auto copy = std::ranges::find_if(kernels, writes_updated);
  const auto scatter = std::find_if(copy + 1, kernels.end(), writes_updated);
  const auto end =
      std::max(std::find_if(kernels.rbegin(), kernels.rend(), reads_base).base(), scatter + 1);

  Footprint footprint(program);
  std::vector<bool> is_delayed;
  for (auto kernel = scatter; kernel != end; ++kernel) {
    is_delayed.push_back(kernel == scatter || footprint.Precedes(*kernel));
    if (!is_delayed.back()) continue;
    if (reads_base(*kernel)) return false;
    footprint.Add(*kernel);
  }

  std::vector<Kernel> reordered;
  for (const bool wanted : {false, true}) {
    for (int i = 0; i < std::ssize(is_delayed); ++i) {
      if (is_delayed[i] == wanted) reordered.push_back(std::move(scatter[i]));
    }
  }
  std::ranges::move(reordered, scatter);
  kernels.erase(copy);
  return true;
}

Buffer InPlaceOf(const Program& program, BufferId old_contents) {
  Buffer buffer = program.buffers[old_contents];
  buffer.overwrites_input = true;
  return buffer;
}

}  // namespace

Kernel CopyKernel(const Program& program, BufferId from, BufferId to) {
  const Buffer& buffer = program.buffers[from];
  const Extent stride = buffer.elements.MayExceed(1) ? 1 : 0;
  Kernel kernel{.extents = {buffer.elements},
                .loads = {{from, {stride}}},
                .reason = absl::StrCat("the old contents of ", program.buffers[to].name,
                                       " are read until now")};
  const ExprId value = kernel.exprs.Add({.kind = Expr::Kind::kLoad, .dtype = buffer.dtype});
  kernel.stores = {{{to, {stride}}, value}};
  return kernel;
}

void PlaceAssignments(Program& program, std::span<const StagedAssignment> assignments) {
  std::vector<StagedAssignment> left;
  for (StagedAssignment assignment : assignments) {
    for (const BufferId updated : assignment.updated) {
      if (!ScatterInPlace(program, assignment.old_contents, updated)) break;
      program.buffers[updated] = InPlaceOf(program, assignment.old_contents);
      assignment.old_contents = updated;
    }
    if (assignment.old_contents != assignment.new_contents) left.push_back(std::move(assignment));
  }

  const Lifetimes lifetimes = FindLifetimes(program);
  for (const StagedAssignment& assignment : left) {
    Buffer in_place = InPlaceOf(program, assignment.old_contents);
    const int writer = lifetimes.writer[assignment.new_contents];
    if (assignment.strides.empty() && writer >= 0 &&
        lifetimes.last_reader[assignment.old_contents] <= writer &&
        ReadsOnlyWhatItWrites(program.kernels[writer], assignment)) {
      program.buffers[assignment.new_contents] = std::move(in_place);
      DropCopyOntoItself(program.kernels[writer], assignment);
      continue;
    }
    const BufferId to = program.AddBuffer(std::move(in_place));
    program.kernels.push_back(assignment.strides.empty()
                                  ? CopyKernel(program, assignment.new_contents, to)
                                  : StridedCopyKernel(program, assignment, to));
  }
  std::erase_if(program.kernels, [](const Kernel& kernel) { return kernel.stores.empty(); });
}

}  // namespace opkiln
