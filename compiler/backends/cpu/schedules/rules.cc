#include "compiler/backends/cpu/schedules/rules.h"

#include <algorithm>
#include <bit>
#include <numeric>

#include "compiler/kernel/stages.h"

namespace opkiln::cpu {
namespace {

// Unrolling stops near this many instructions in a body: LLVM's time goes with their number. Half
// as many leave a GELU waiting on its own chain of operations, and 15% to 25% slower.
constexpr int64_t kUnrollBudget = 200;

// Whether a kernel is so small a part of the launch that its speed is not worth any code.
bool IsMinor(const Program& program, const Kernel& kernel) {
  constexpr int64_t kMinorShare = 32;
  return program.formulas.Estimate(kernel.ElementsIn(kernel.all_axes())) <
         program.largest_domain / kMinorShare;
}

// Indices, counts and a few steps in f64 may take two registers. So may 64-bit integers in memory,
// beside much work on floats.
int FullLanes(const Kernel& kernel, const Target& target) {
  constexpr int kManyFloats = 12;
  int widest_float = 1;
  int widest_integer = 1;
  int floats = 0;
  int doubles = 0;
  const auto note_access = [&](DType dtype) {
    int& widest = IsFloat(dtype) ? widest_float : widest_integer;
    widest = std::max(widest, ByteWidth(dtype));
  };
  for (ExprId id = 0; id < kernel.exprs.size(); ++id) {
    const Expr& expr = kernel.exprs[id];
    if (expr.kind == Expr::Kind::kLoad && kernel.loads[expr.position].strides.back() != 0)
      note_access(expr.dtype);
    floats += IsFloat(expr.dtype) ? 1 : 0;
    doubles += expr.dtype == DType::kF64 ? 1 : 0;
    if (IsFloat(expr.dtype))
      widest_float = std::max(widest_float, std::min(ByteWidth(expr.dtype), 4));
  }
  if (4 * doubles > floats) widest_float = 8;
  for (const Store& store : kernel.stores) {
    if (store.access.strides.back() != 0 || kernel.row() == 0)
      note_access(kernel.exprs[store.value].dtype);
  }
  if (floats >= kManyFloats) widest_integer = std::min(widest_integer, 4);
  return std::min(kMaxLanes, target.vector_bytes / std::max(widest_float, widest_integer));
}

}  // namespace

KernelFacts::KernelFacts(const Program& program, const Kernel& kernel, const Target& target)
    : program(program),
      kernel(kernel),
      inner(kernel.rank() - 1),
      work(WorkPerElement(kernel)),
      full_lanes(FullLanes(kernel, target)) {}

int KernelFacts::LanesAlong(int axis) const {
  return static_cast<int>(std::min<uint64_t>(full_lanes, std::bit_ceil<uint64_t>(Length(axis))));
}

int KernelFacts::Unroll(int64_t vectors) const {
  if (IsMinor(program, kernel)) return 1;
  const int64_t affordable = std::clamp<int64_t>(kUnrollBudget / work, 1, kMaxUnroll);
  return static_cast<int>(
      std::clamp<int64_t>(vectors, 1, static_cast<int64_t>(std::bit_floor<uint64_t>(affordable))));
}

AxisSet KernelFacts::SplitRunFrom(int axis) const {
  AxisSet run = 0;
  for (; axis >= 0 && Contains(kernel.split_axes(), axis); --axis) run |= AxisBit(axis);
  return run;
}

std::vector<int> KernelFacts::Order(AxisSet innermost) const {
  std::vector<int> order(kernel.rank());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_partition(order, [&](int axis) { return !Contains(innermost, axis); });
  return order;
}

}  // namespace opkiln::cpu
