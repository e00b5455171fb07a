#include "compiler/fusion/kernel.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace opkiln {
namespace {

std::string PrintAccess(const Program& program, const Access& access) {
  std::vector<std::string> terms;
  for (size_t axis = 0; axis < access.strides.size(); ++axis) {
    const int64_t stride = access.strides[axis];
    if (stride == 1) terms.push_back(absl::StrCat("i", axis));
    if (stride > 1) terms.push_back(absl::StrCat(stride, "*i", axis));
  }
  return absl::StrCat(program.buffers[access.buffer].name, "[",
                      terms.empty() ? "0" : absl::StrJoin(terms, " + "), "]");
}

std::string PrintUse(const Kernel& kernel, ExprId id) {
  const Expr& expr = kernel.exprs[id];
  return expr.kind == Expr::Kind::kConstant ? FormatBits(expr.dtype, expr.bits)
                                            : absl::StrCat("%", id);
}

std::string PrintDefinition(const Program& program, const Kernel& kernel, const Expr& expr) {
  if (expr.kind == Expr::Kind::kLoad) return PrintAccess(program, kernel.loads[expr.load]);
  std::string name(ScalarOpName(expr.op));
  if (expr.kind == Expr::Kind::kCheckDivisor) name = "check_divisor";
  if (expr.kind == Expr::Kind::kReduce) {
    name = absl::StrCat("row_", ScalarOpName(CombiningOp(expr.combiner)));
  }
  const auto use = [&](std::string* out, ExprId id) { *out += PrintUse(kernel, id); };
  return absl::StrCat(name, "(", absl::StrJoin(expr.operands, ", ", use), ")");
}

void PrintKernel(const Program& program, const Kernel& kernel, std::string& out) {
  for (int axis = 0; axis < kernel.rank(); ++axis) {
    absl::StrAppend(&out, axis == 0 ? " over " : ", ", Contains(kernel.row, axis) ? "row " : "",
                    "i", axis, " < ", kernel.extents[axis]);
  }
  absl::StrAppend(&out, ": ", kernel.reason, "\n");
  for (ExprId id = 0; id < kernel.exprs.size(); ++id) {
    const Expr& expr = kernel.exprs[id];
    if (expr.kind == Expr::Kind::kConstant) continue;
    absl::StrAppend(&out, "  %", id, ": ", DTypeName(expr.dtype), " = ",
                    PrintDefinition(program, kernel, expr), "\n");
  }
  for (const Store& store : kernel.stores) {
    absl::StrAppend(&out, "  ", PrintAccess(program, store.access), " ",
                    store.combiner ? ScalarOpName(CombiningOp(*store.combiner)) : "", "= ",
                    PrintUse(kernel, store.value), "\n");
  }
}

}  // namespace

AxisSet Access::varying_axes() const {
  AxisSet axes = 0;
  for (size_t axis = 0; axis < strides.size(); ++axis) {
    if (strides[axis] != 0) axes |= AxisBit(static_cast<int>(axis));
  }
  return axes;
}

int64_t Kernel::ElementsIn(AxisSet axes) const {
  int64_t count = 1;
  for (int axis = 0; axis < rank(); ++axis) {
    if (Contains(axes, axis)) count *= extents[axis];
  }
  return count;
}

AxisSet Kernel::combined_axes() const {
  for (const Store& store : stores) {
    if (store.combiner) return all_axes() & ~store.access.varying_axes();
  }
  return 0;
}

BufferId Program::AddBuffer(Buffer buffer) {
  buffers.push_back(std::move(buffer));
  return static_cast<BufferId>(buffers.size()) - 1;
}

int64_t Program::BytesMoved(const Kernel& kernel) const {
  int64_t bytes = 0;
  for (const Access& load : kernel.loads) bytes += buffers[load.buffer].bytes();
  for (const Store& store : kernel.stores) bytes += buffers[store.access.buffer].bytes();
  return bytes;
}

std::optional<int> Program::TransposedAxis(const Kernel& kernel) const {
  if ((kernel.row | kernel.combined_axes()) != 0) return std::nullopt;
  std::vector<int64_t> bytes(kernel.rank(), 0);
  for (const Access& load : kernel.loads) {
    if (load.strides.back() <= 1) continue;
    for (int axis = 0; axis < kernel.rank(); ++axis) {
      if (load.strides[axis] == 1) bytes[axis] += buffers[load.buffer].bytes();
    }
  }
  const auto most = std::ranges::max_element(bytes);
  if (*most == 0) return std::nullopt;
  return static_cast<int>(most - bytes.begin());
}

std::string PrintProgram(const Program& program) {
  std::string out;
  for (size_t k = 0; k < program.kernels.size(); ++k) {
    absl::StrAppend(&out, "kernel ", k);
    PrintKernel(program, program.kernels[k], out);
  }
  return out;
}

}  // namespace opkiln
