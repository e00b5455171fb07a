// The kernel IR: a graph after fusion. It says which values meet in which pass over memory, and is
// the last form that all targets share.

#ifndef OPKILN_COMPILER_FUSION_KERNEL_H_
#define OPKILN_COMPILER_FUSION_KERNEL_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "abi/dtype.h"
#include "compiler/fusion/formulas.h"
#include "compiler/scalar/expr.h"

namespace opkiln {

// Bit i stands for axis i of a kernel. Static axes have at least two elements, so the limits on a
// tensor leave enough bits.
using AxisSet = uint64_t;

constexpr AxisSet AxisBit(int axis) { return AxisSet{1} << axis; }
constexpr bool Contains(AxisSet set, int axis) { return (set & AxisBit(axis)) != 0; }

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

  Extent bytes() const { return elements * ByteWidth(dtype); }
  bool is_scratch() const { return !argument && !table; }
};

// The element at `offset` plus the sum of index times stride, over the kernel's axes.
struct Access {
  BufferId buffer = 0;
  Shape strides;
  int64_t offset = 0;
  bool is_indirect = false;  // Its expression has operands.
  bool is_shifted = false;   // The second of those is not just 0.

  AxisSet varying_axes() const;
};

AxisSet VaryingAxes(const Shape& strides);

// The integer `base` plus the sum of index times stride.
struct Counter {
  Shape strides;
  Extent base;
};

// Makes a store combine its value into the element `offset` further on, where `is_valid`. Neither
// varies along an axis that the store does. The other axes are visited in order, by one task.
struct Scatter {
  Combiner combiner = Combiner::kSum;
  ExprId offset = 0;
  ExprId is_valid = 0;
};

struct Store {
  Access access;
  ExprId value = 0;
  // With a combiner, the values are reduced over the axes whose stride is zero. Without, those axes
  // are the row or none.
  std::optional<Combiner> combiner;
  std::optional<Scatter> scatter;
};

// One pass over a domain. All combining stores reduce the same axes. If there is a row as well, it
// is the innermost axes, and they reduce all the others. A kernel that scatters does nothing else.
struct Kernel {
  Shape extents;  // Outermost first. A single element is {1}.
  // The axes of every Expr::Kind::kReduce and kScan. One task sweeps a whole row, as often as it
  // needs, so the results are there for the row's own elements to use.
  AxisSet row = 0;
  ExprPool exprs;
  std::vector<Access> loads;
  std::vector<Counter> counters;
  std::vector<Store> stores;
  std::string reason;  // Why this is a kernel of its own.
  // The shape of the tensor that it covers, if the policy asked for its axes to be kept apart.
  std::optional<Shape> shape;
  bool may_split = true;  // Whether several tasks may share one result of a combining store.

  int rank() const { return static_cast<int>(extents.size()); }
  AxisSet all_axes() const { return AxisBit(rank()) - 1; }
  Extent ElementsIn(AxisSet axes) const;
  // The axes that the combining stores reduce.
  AxisSet combined_axes() const;
  bool scatters() const { return stores.front().scatter.has_value(); }
  // Whether neighbouring updates may go to one element, or far apart.
  bool ScattersOneByOne() const { return scatters() && stores.front().access.strides.back() != 1; }
  bool scans() const;
  // The axes that one task must cover alone.
  AxisSet UnsplitAxes() const;
};

struct Program {
  std::vector<Buffer> buffers;
  std::vector<Kernel> kernels;  // In an order in which they can run.
  int64_t largest_domain = 0;   // An estimate of the most elements that a kernel covers.

  // Mutable, since asking for a size may add a formula and changes nothing else.
  mutable Formulas formulas;

  BufferId AddBuffer(Buffer buffer);
  // What a kernel's loads and stores touch, each element counted once.
  Extent BytesMoved(const Kernel& kernel) const;
  // For a kernel without reductions: the axis along which the largest operand that the innermost
  // axis strides over is contiguous. With `may_be_padded`, loads that have a condition count too.
  std::optional<int> TransposedAxis(const Kernel& kernel, bool may_be_padded = false) const;
};

std::string PrintProgram(const Program& program);

}  // namespace opkiln

#endif  // OPKILN_COMPILER_FUSION_KERNEL_H_
