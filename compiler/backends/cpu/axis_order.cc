#include "compiler/backends/cpu/axis_order.h"

#include <algorithm>
#include <numeric>
#include <vector>

#include "compiler/kernel/stages.h"

namespace opkiln::cpu {
namespace {

bool OnlyReduces(const Program& program, const Kernel& kernel) {
  const AxisSet reduced = kernel.row() != 0 ? kernel.row() : kernel.split_axes();
  const auto is_reduced = [&](const Store& store) {
    return (store.access.varying_axes() & reduced) == 0;
  };
  return reduced != 0 && !kernel.shape && !kernel.Is<ContractionKernel>() && !kernel.scans() &&
         std::ranges::all_of(kernel.stores, is_reduced) &&
         PlanStages(program, kernel).stages.size() == 1;
}

void Permute(Kernel& kernel, const std::vector<int>& order) {
  const auto permute = [&](Shape& by_axis) {
    const Shape old = by_axis;
    for (size_t axis = 0; axis < order.size(); ++axis) by_axis[axis] = old[order[axis]];
  };
  permute(kernel.extents);
  for (Access& load : kernel.loads) permute(load.strides);
  for (Iota& iota : kernel.iotas) permute(iota.strides);
  for (Store& store : kernel.stores) permute(store.access.strides);
  const auto permuted = [&](AxisSet old) {
    AxisSet axes = 0;
    for (int axis = 0; axis < kernel.rank(); ++axis) {
      if (Contains(old, order[axis])) axes |= AxisBit(axis);
    }
    return axes;
  };
  if (auto* rows = std::get_if<RowKernel>(&kernel.kind))
    *rows = {permuted(rows->row), permuted(rows->split)};
  if (auto* reduction = std::get_if<ReductionKernel>(&kernel.kind))
    reduction->axes = permuted(reduction->axes);
}

}  // namespace

void FollowLargestOperand(const Program& program, Kernel& kernel) {
  if (kernel.loads.empty() || !OnlyReduces(program, kernel)) return;
  const Access& largest = *std::ranges::max_element(kernel.loads, {}, [&](const Access& load) {
    return program.formulas.Estimate(kernel.ElementsIn(load.varying_axes()));
  });
  if (largest.is_shifted || largest.varying_axes() != kernel.all_axes() ||
      largest.strides.back() == 1)
    return;
  std::vector<int> order(kernel.rank());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(
      order, [&](int a, int b) { return IsLikelyLess(largest.strides[b], largest.strides[a]); });
  // A vector of results must be neighbours too.
  const auto suits = [&](const Store& store) {
    return store.access.strides[order.back()].IsAtMost(1);
  };
  if (largest.strides[order.back()] == 1 && std::ranges::all_of(kernel.stores, suits))
    Permute(kernel, order);
}

}  // namespace opkiln::cpu
