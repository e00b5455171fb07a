#ifndef OPKILN_COMPILER_KERNEL_FORMULAS_H_
#define OPKILN_COMPILER_KERNEL_FORMULAS_H_

#include <map>
#include <string>
#include <vector>

#include "abi/artifact.h"
#include "compiler/graph/graph.h"

namespace opkiln {

// Arithmetic on extents. What cannot be worked out now becomes a formula for the launch to
// evaluate, and a new dimension that stands for its value. So a schedule is chosen by the same code
// whether its shapes are static or not. Nothing here is negative.
class Formulas {
 public:
  Formulas() = default;
  // With the graph's dimensions, as its inputs give them.
  explicit Formulas(const Graph& graph);

  Extent Add(const Extent& a, const Extent& b);
  // Gives 0 if b is the larger.
  Extent Subtract(const Extent& a, const Extent& b) { return Apply(Op::kSubtract, a, b); }
  Extent FloorDiv(const Extent& a, const Extent& b);
  Extent CeilDiv(const Extent& a, const Extent& b);
  Extent Min(const Extent& a, const Extent& b) { return Apply(Op::kMin, a, b); }
  Extent Max(const Extent& a, const Extent& b) { return Apply(Op::kMax, a, b); }

  // The threads of a launch on a CPU.
  Extent Threads() { return Named(Intern({Op::kThreads})); }

  // Conditions are 1 where they hold, and 0 elsewhere.
  Extent IsZero(const Extent& a) { return Subtract(1, a); }
  Extent IsAtMost(const Extent& a, int64_t limit) { return Min(Subtract(limit + 1, a), 1); }
  Extent Not(const Extent& condition) { return IsZero(condition); }
  Extent AndNot(const Extent& a, const Extent& b) { return Subtract(a, b); }

  // The value if every dimension were of a usual size, for choices that cannot wait for the launch.
  int64_t Estimate(const Extent& extent) const;

  abi::Size Encode(const Extent& extent);
  const std::vector<abi::Formula>& list() const { return list_; }

 private:
  using Op = abi::Formula::Op;

  Extent Apply(Op op, const Extent& a, const Extent& b);
  abi::Size EncodeDimension(const Symbol& dimension);
  Extent Named(abi::Size formula);
  abi::Size Intern(const abi::Formula& formula);

  std::vector<abi::Formula> list_;
  std::vector<int64_t> estimates_;  // By formula.
  std::map<abi::Formula, abi::Size> interned_;
  std::map<std::string, abi::Size> dimensions_;
};

}  // namespace opkiln

#endif  // OPKILN_COMPILER_KERNEL_FORMULAS_H_
