// Where in a kernel's domain a core is, and how it reaches memory from there.

#ifndef OPKILN_COMPILER_BACKENDS_ASCEND_CURSOR_H_
#define OPKILN_COMPILER_BACKENDS_ASCEND_CURSOR_H_

#include <optional>
#include <span>
#include <vector>

#include "absl/functional/function_ref.h"
#include "compiler/backends/ascend/arithmetic.h"
#include "compiler/backends/ascend/schedule.h"

namespace opkiln::ascend {

class Cursor {
 public:
  // The references must outlive this.
  Cursor(Arithmetic& arithmetic, const Program& program, const Kernel& kernel,
         const Schedule& schedule);

  // Builds `body` inside the loops over this core's tiles along `axes`. Rows go innermost, so what
  // belongs to the columns is loaded once.
  void Walk(AxisSet axes, absl::FunctionRef<void()> body);
  // How often that runs its body, or more.
  Extent TripsIn(AxisSet axes) const;

  // Of the current tile, for a value that varies along these axes.
  Form FormOf(AxisSet axes) const;
  // This core's position among those that differ only along these axes.
  Number PieceIn(AxisSet axes);

  Value MakeIota(DType dtype, const Iota& iota);
  Window WindowOf(const Access& access);
  // `operands` are those of the load's expression.
  Value Load(const Access& access, DType dtype, std::span<const Value> operands);
  // A window that is moved and guarded by values which are the same in the whole tile.
  Window Moved(Window window, const Value& is_valid, const Value& shift);

 private:
  struct Axis {
    Number piece;
    Number begin;
    Number end;
    Number index;
    Side side;
  };

  void Enter(int axis, Number index);
  void WalkInOrder(std::span<const int> axes, absl::FunctionRef<void()> body);
  Number Offset(const Shape& strides, Number base);
  Number RowStride(const Shape& strides);
  Number ScalarOf(const Value& x);

  Arithmetic& math_;
  Builder& builder_;
  const Program& program_;
  const Kernel& kernel_;
  const Schedule& schedule_;
  std::vector<Axis> axes_;
};

}  // namespace opkiln::ascend

#endif  // OPKILN_COMPILER_BACKENDS_ASCEND_CURSOR_H_
