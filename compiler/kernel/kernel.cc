#include "compiler/kernel/kernel.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace opkiln {
namespace {

std::string PrintSum(const Shape& strides, const Extent& base) {
  std::vector<std::string> terms;
  if (base != 0) terms.push_back(base.ToString());
  for (size_t axis = 0; axis < strides.size(); ++axis) {
    if (strides[axis] == 1) terms.push_back(absl::StrCat("i", axis));
    if (strides[axis].MayExceed(1)) terms.push_back(absl::StrCat(strides[axis], "*i", axis));
  }
  return terms.empty() ? "0" : absl::StrJoin(terms, " + ");
}

std::string PrintAccess(const Program& program, const Access& access, std::string_view more = "") {
  return absl::StrCat(program.buffers[access.buffer].name, "[",
                      PrintSum(access.strides, access.offset), more, "]");
}

std::string PrintUse(const Kernel& kernel, ExprId id) {
  const Expr& expr = kernel.exprs[id];
  return expr.kind == Expr::Kind::kConstant ? FormatBits(expr.dtype, expr.bits)
                                            : absl::StrCat("%", id);
}

std::string PrintIndirect(const Program& program, const Kernel& kernel, const Access& access,
                          ExprId is_valid, ExprId offset) {
  return PrintAccess(
      program, access,
      absl::StrCat(" + ", PrintUse(kernel, offset), " if ", PrintUse(kernel, is_valid)));
}

std::string PrintDefinition(const Program& program, const Kernel& kernel, const Expr& expr) {
  if (expr.kind == Expr::Kind::kLoad) {
    const Access& load = kernel.loads[expr.position];
    return load.is_indirect
               ? PrintIndirect(program, kernel, load, expr.operands[0], expr.operands[1])
               : PrintAccess(program, load);
  }
  if (expr.kind == Expr::Kind::kIota) {
    return PrintSum(kernel.iotas[expr.position].strides, kernel.iotas[expr.position].base);
  }
  const std::string_view combining = ScalarOpName(CombiningOp(expr.combiner));
  std::string name(ScalarOpName(expr.op));
  if (expr.kind == Expr::Kind::kCheckDivisor) name = "check_divisor";
  if (expr.kind == Expr::Kind::kCheckIndex) name = "check_index";
  if (expr.kind == Expr::Kind::kReduce) name = absl::StrCat("row_", combining);
  if (expr.kind == Expr::Kind::kContract) name = "contract";
  if (expr.kind == Expr::Kind::kScan) name = absl::StrCat("running_", combining);
  const auto use = [&](std::string* out, ExprId id) { *out += PrintUse(kernel, id); };
  return absl::StrCat(name, "(", absl::StrJoin(expr.operands, ", ", use), ")");
}

void PrintKernel(const Program& program, const Kernel& kernel, std::string& out) {
  for (int axis = 0; axis < kernel.rank(); ++axis) {
    absl::StrAppend(&out, axis == 0 ? " over " : ", ", Contains(kernel.row(), axis) ? "row " : "",
                    "i", axis, " < ", kernel.extents[axis]);
  }
  absl::StrAppend(&out, ": ", kernel.reason, "\n");
  if (const auto* const attention = std::get_if<AttentionKernel>(&kernel.kind)) {
    for (const auto* parts : {&attention->scores, &attention->softmax, &attention->products}) {
      for (const Kernel& part : *parts) {
        out += " part";
        PrintKernel(program, part, out);
      }
    }
    return;
  }
  for (ExprId id = 0; id < kernel.exprs.size(); ++id) {
    const Expr& expr = kernel.exprs[id];
    if (expr.kind == Expr::Kind::kConstant) continue;
    absl::StrAppend(&out, "  %", id, ": ", DTypeName(expr.dtype), " = ",
                    PrintDefinition(program, kernel, expr), "\n");
  }
  const auto* const scatter = std::get_if<ScatterKernel>(&kernel.kind);
  for (const Store& store : kernel.stores) {
    const std::optional<Combiner> combiner = scatter ? scatter->combiner : store.combiner;
    absl::StrAppend(
        &out, "  ",
        scatter ? PrintIndirect(program, kernel, store.access, scatter->is_valid, scatter->offset)
                : PrintAccess(program, store.access),
        " ", combiner ? ScalarOpName(CombiningOp(*combiner)) : "", "= ",
        PrintUse(kernel, store.value), "\n");
  }
}

}  // namespace

AxisSet Access::varying_axes() const { return VaryingAxes(strides); }

AxisSet VaryingAxes(const Shape& strides) {
  AxisSet axes = 0;
  for (size_t axis = 0; axis < strides.size(); ++axis) {
    if (strides[axis] != 0) axes |= AxisBit(static_cast<int>(axis));
  }
  return axes;
}

bool Kernel::scans() const {
  for (ExprId id = 0; id < exprs.size(); ++id) {
    if (exprs[id].kind == Expr::Kind::kScan) return true;
  }
  return false;
}

const Access* Kernel::PlainLeftOperand() const {
  const Expr& left = exprs[exprs[std::get<ContractionKernel>(kind).sum].operands[0]];
  if (left.kind != Expr::Kind::kLoad || loads[left.position].is_indirect) return nullptr;
  return &loads[left.position];
}

Extent Kernel::ElementsIn(AxisSet axes) const {
  Extent count = 1;
  for (int axis = 0; axis < rank(); ++axis) {
    if (Contains(axes, axis)) count *= extents[axis];
  }
  return count;
}

BufferId Program::AddBuffer(Buffer buffer) {
  buffers.push_back(std::move(buffer));
  return static_cast<BufferId>(buffers.size()) - 1;
}

Extent Program::BytesMoved(const Kernel& kernel) {
  Extent bytes = 0;
  const auto add = [&](const Access& access, bool is_indirect) {
    Extent elements = kernel.ElementsIn(is_indirect ? kernel.all_axes() : access.varying_axes());
    // Windows that overlap read each element several times.
    if (!kernel.scatters()) elements = LikelyMin(elements, buffers[access.buffer].elements);
    bytes = formulas.Add(bytes, elements * ByteWidth(buffers[access.buffer].dtype));
  };
  for (const Access& load : kernel.loads) add(load, load.is_indirect);
  for (const Store& store : kernel.stores) add(store.access, kernel.scatters());
  return bytes;
}

std::optional<int> Program::TransposedAxis(const Kernel& kernel, bool may_be_padded) const {
  if (!kernel.Is<MapKernel>()) return std::nullopt;
  std::vector<int64_t> bytes(kernel.rank(), 0);
  for (const Access& load : kernel.loads) {
    if (load.strides.back().IsAtMost(1) || (may_be_padded ? load.is_shifted : load.is_indirect))
      continue;
    for (int axis = 0; axis < kernel.rank(); ++axis) {
      if (load.strides[axis] == 1)
        bytes[axis] = std::max(bytes[axis], formulas.Estimate(buffers[load.buffer].bytes()));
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
