// The kernel IR: a graph after fusion. It says which values meet in which pass over memory, and is
// the last form that all targets share.

#ifndef OPKILN_COMPILER_KERNEL_KERNEL_H_
#define OPKILN_COMPILER_KERNEL_KERNEL_H_

#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "abi/dtype.h"
#include "compiler/kernel/formulas.h"
#include "compiler/kernel/kinds/attention.h"
#include "compiler/kernel/kinds/contraction.h"
#include "compiler/kernel/kinds/map.h"
#include "compiler/kernel/kinds/reduction.h"
#include "compiler/kernel/kinds/row.h"
#include "compiler/kernel/kinds/scatter.h"
#include "compiler/scalar/expr.h"

namespace opkiln {

using BufferId = int32_t;

// An array that one kernel writes. Only scatters change it after that.
struct Buffer {
  std::string name;  // For people only.
  DType dtype = DType::kF32;
  Extent elements;
  std::optional<int> argument;       // The slot it lives in.
  std::optional<std::string> table;  // Its bytes, if they are part of the code.
  // It shares its slot with the buffer of an input's old contents. A kernel that reads those too
  // reads the same element that it writes, and must do so first.
  bool overwrites_input = false;
  bool is_local = false;  // To an attention kernel, which holds only a few of its rows at a time.

  Extent bytes() const { return elements * ByteWidth(dtype); }
  bool is_scratch() const { return !argument && !table && !is_local; }
};

// The element at `offset` plus the sum of index times stride, over the kernel's axes.
struct Access {
  BufferId buffer = 0;
  Shape strides;
  Extent offset;             // If it is dynamic, never negative.
  bool is_indirect = false;  // Its expression has operands.
  bool is_shifted = false;   // The second of those is not just 0.

  AxisSet varying_axes() const;
};

AxisSet VaryingAxes(const Shape& strides);

// The integer `base` plus the sum of index times stride.
struct Iota {
  Shape strides;
  Extent base;
};

struct Store {
  Access access;
  ExprId value = 0;
  // With a combiner, the values are reduced over the axes whose stride is zero. Without, those axes
  // are the row or none.
  std::optional<Combiner> combiner;
};

using KernelKind = std::variant<MapKernel, RowKernel, ReductionKernel, ScatterKernel,
                                ContractionKernel, AttentionKernel>;

// One pass over a domain.
struct Kernel {
  KernelKind kind;
  Shape extents;  // Outermost first. A single element is {1}.
  ExprPool exprs;
  std::vector<Access> loads;
  std::vector<Iota> iotas;
  std::vector<Store> stores;
  std::string reason;  // Why this is a kernel of its own.
  // The shape of the tensor that it covers, if the policy asked for its axes to be kept apart.
  std::optional<Shape> shape;

  int rank() const { return static_cast<int>(extents.size()); }
  AxisSet all_axes() const { return AxisBit(rank()) - 1; }
  Extent ElementsIn(AxisSet axes) const;

  template <typename Kind>
  bool Is() const {
    return std::holds_alternative<Kind>(kind);
  }
  AxisRoles roles() const {
    return std::visit([](const auto& alternative) { return alternative.roles(); }, kind);
  }
  AxisSet row() const { return roles().row; }
  AxisSet split_axes() const { return roles().split; }
  AxisSet serial_axes() const { return roles().serial; }
  bool scatters() const { return Is<ScatterKernel>(); }
  bool ScattersBy(ScatterKernel::Indices indices) const {
    return scatters() && std::get<ScatterKernel>(kind).indices == indices;
  }
  // Whether neighbouring updates may go to one element, or far apart.
  bool ScattersOneByOne() const {
    return ScattersBy(ScatterKernel::Indices::kPerUpdate) ||
           (scatters() && stores.front().access.strides.back() != 1);
  }
  bool scans() const;
  // Of a contraction: the load that its left operand is, if it is nothing more.
  const Access* PlainLeftOperand() const;
};

struct Program {
  std::vector<Buffer> buffers;
  std::vector<Kernel> kernels;  // In an order in which they can run.
  // An estimate of the most elements that a kernel other than a contraction covers.
  int64_t largest_domain = 0;
  // They become part of the artifact, so what may add one takes the program as non-const.
  Formulas formulas;

  BufferId AddBuffer(Buffer buffer);
  // Equal for buffers that share their memory, as an assigned input's old and new contents do.
  int MemoryOf(BufferId id) const { return buffers[id].argument ? ~*buffers[id].argument : id; }
  // What a kernel's loads and stores touch, each element counted once.
  Extent BytesMoved(const Kernel& kernel);
  // For a map: the axis along which the largest operand that the innermost
  // axis strides over is contiguous. With `may_be_padded`, loads that have a condition count too.
  std::optional<int> TransposedAxis(const Kernel& kernel, bool may_be_padded = false) const;
};

std::string PrintProgram(const Program& program);

}  // namespace opkiln

#endif  // OPKILN_COMPILER_KERNEL_KERNEL_H_
