// The kernel IR: a graph after fusion. It says which values meet in which pass over memory, and is
// the last form that all targets share.

#ifndef OPKILN_COMPILER_FUSION_KERNEL_H_
#define OPKILN_COMPILER_FUSION_KERNEL_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "abi/dtype.h"
#include "compiler/scalar/expr.h"

namespace opkiln {

// Bit i stands for axis i of a kernel. Axes have at least two elements, so 2^40 elements fit.
using AxisSet = uint64_t;

constexpr AxisSet AxisBit(int axis) { return AxisSet{1} << axis; }
constexpr bool Contains(AxisSet set, int axis) { return (set & AxisBit(axis)) != 0; }

using BufferId = int32_t;

// A dense array that at most one kernel writes.
struct Buffer {
  std::string name;  // For people only.
  DType dtype = DType::kF32;
  int64_t elements = 0;
  std::optional<int> argument;  // The slot it lives in; scratch memory if none.
  // It shares its slot with the buffer of an input's old contents. A kernel that reads those too
  // reads the same element that it writes, and must do so first.
  bool overwrites_input = false;

  int64_t bytes() const { return elements * ByteWidth(dtype); }
};

// The element at the sum of index times stride, over the kernel's axes.
struct Access {
  BufferId buffer = 0;
  std::vector<int64_t> strides;

  AxisSet varying_axes() const;
};

struct Store {
  Access access;
  ExprId value = 0;
  // With a combiner, the values are reduced over the axes whose stride is zero. Without, those axes
  // are the row or none.
  std::optional<Combiner> combiner;
};

// One pass over a domain. All combining stores reduce the same axes. If there is a row as well, it
// is the innermost axes, and they reduce all the others.
struct Kernel {
  std::vector<int64_t> extents;  // Outermost first. A single element is {1}.
  // The axes of every Expr::Kind::kReduce. One task sweeps a whole row, as often as it needs, so
  // the results are there for the row's own elements to use.
  AxisSet row = 0;
  ExprPool exprs;
  std::vector<Access> loads;
  std::vector<Store> stores;
  std::string reason;  // Why this is a kernel of its own.

  int rank() const { return static_cast<int>(extents.size()); }
  AxisSet all_axes() const { return AxisBit(rank()) - 1; }
  int64_t ElementsIn(AxisSet axes) const;
  // The axes that the combining stores reduce.
  AxisSet combined_axes() const;
};

struct Program {
  std::vector<Buffer> buffers;
  std::vector<Kernel> kernels;  // In an order in which they can run.

  BufferId AddBuffer(Buffer buffer);
  // What a kernel's loads and stores touch, each element counted once.
  int64_t BytesMoved(const Kernel& kernel) const;
  // For a kernel without reductions: the axis along which most of the bytes that the innermost axis
  // strides over are contiguous.
  std::optional<int> TransposedAxis(const Kernel& kernel) const;
};

std::string PrintProgram(const Program& program);

}  // namespace opkiln

#endif  // OPKILN_COMPILER_FUSION_KERNEL_H_
