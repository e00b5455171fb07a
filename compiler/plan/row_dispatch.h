#ifndef OPKILN_COMPILER_PLAN_ROW_DISPATCH_H_
#define OPKILN_COMPILER_PLAN_ROW_DISPATCH_H_

#include <cstdint>
#include <utility>

#include "compiler/kernel/formulas.h"

namespace opkiln {

// Where only the launch knows a row's length, a kernel has one step for each class of lengths. This
// gives the condition under which each of them runs, such that a launch runs exactly one.
class RowDispatch {
 public:
  // A step that holds its row reads at least one element. So if the classes hold their rows, an
  // empty row is left to the rest.
  RowDispatch(Formulas& formulas, Extent length, bool classes_hold_rows)
      : formulas_(formulas),
        length_(std::move(length)),
        is_empty_(formulas.IsZero(length_)),
        classes_hold_rows_(classes_hold_rows),
        is_covered_(classes_hold_rows ? is_empty_ : 0) {}

  // For the lengths above the previous class's.
  Extent UpTo(int64_t longest) {
    const Extent fits = formulas_.IsAtMost(length_, longest);
    const Extent runs = formulas_.AndNot(fits, is_covered_);
    is_covered_ = fits;
    return runs;
  }

  // For every length that no class has taken.
  Extent Rest() {
    if (!classes_hold_rows_) return formulas_.Not(is_covered_);
    return formulas_.Not(formulas_.AndNot(is_covered_, is_empty_));
  }

 private:
  Formulas& formulas_;
  const Extent length_;
  const Extent is_empty_;
  const bool classes_hold_rows_;
  Extent is_covered_;
};

}  // namespace opkiln

#endif  // OPKILN_COMPILER_PLAN_ROW_DISPATCH_H_
