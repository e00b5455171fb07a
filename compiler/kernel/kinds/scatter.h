#ifndef OPKILN_COMPILER_KERNEL_KINDS_SCATTER_H_
#define OPKILN_COMPILER_KERNEL_KINDS_SCATTER_H_

#include <cstdint>
#include <optional>

#include "compiler/kernel/axes.h"
#include "compiler/scalar/expr.h"

namespace opkiln {

// Each store combines its value into the element `offset` further on, where `is_valid`. The stores
// do not vary along `update_axes`.
struct ScatterKernel {
  // What `offset` and `is_valid` vary along.
  enum class Indices : uint8_t {
    kPerSlice,   // The update axes.
    kPerUpdate,  // Any axis.
    kNone,       // Nothing, and each element has one update at most.
  };

  std::optional<Combiner> combiner;  // Without one, the value replaces the element.
  ExprId offset = 0;
  ExprId is_valid = 0;
  AxisSet update_axes = 0;  // One task visits them in order, so results repeat without atomics.

  Indices indices = Indices::kPerSlice;
  // Whether all that came before it in its buffers is other such kernels, on other elements.
  bool is_independent = false;

  AxisRoles roles() const { return {.serial = update_axes}; }
};

}  // namespace opkiln

#endif  // OPKILN_COMPILER_KERNEL_KINDS_SCATTER_H_
