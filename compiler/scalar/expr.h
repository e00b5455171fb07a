// The value of one element, as a graph of scalar operations.

#ifndef OPKILN_COMPILER_SCALAR_EXPR_H_
#define OPKILN_COMPILER_SCALAR_EXPR_H_

#include <cstdint>
#include <utility>
#include <vector>

#include "abi/dtype.h"
#include "absl/container/flat_hash_map.h"
#include "absl/container/inlined_vector.h"
#include "compiler/scalar/scalar_op.h"

namespace opkiln {

using ExprId = int32_t;

struct Expr {
  enum class Kind : uint8_t {
    kConstant,
    // Has no operands, or two: whether to read at all, and an offset in elements to add.
    kLoad,
    kIota,
    kScalar,
    kReduce,    // Of its operand, over the kernel's row.
    kScan,      // Likewise, up to and including this element.
    kContract,  // The sum over the row of its operands' products, each converted to its own dtype.
    // Its first operand. The launch fails with a division by zero where the second is true.
    kCheckDivisor,
    kCheckIndex,  // Likewise, with an index out of range.
  };

  Kind kind = Kind::kConstant;
  DType dtype = DType::kF32;
  absl::InlinedVector<ExprId, 3> operands;
  ScalarOp op = ScalarOp::kAdd;        // kScalar.
  Combiner combiner = Combiner::kSum;  // kReduce and kScan.
  int position = 0;                    // kLoad and kIota: in the kernel's list of those.
  uint64_t bits = 0;                   // kConstant.

  bool operator==(const Expr&) const = default;

  template <typename H>
  friend H AbslHashValue(H state, const Expr& e) {
    return H::combine(std::move(state), e.kind, e.dtype, e.operands, e.op, e.combiner, e.position,
                      e.bits);
  }
};

// What a back end's arithmetic offers. Formulas are written around what it lacks.
struct MathFeatures {
  bool has_scale = false;  // ScalarOp::kScale. Results are the same either way.
  bool has_fma = true;
  bool has_f64 = true;
  bool has_exp_and_log = false;  // ScalarOp::kExp and kLog.
};

// Holds each distinct expression once. Operands have lower ids than their users.
class ExprPool {
 public:
  ExprPool() = default;
  explicit ExprPool(MathFeatures features) : features_(features) {}

  const MathFeatures& features() const { return features_; }

  ExprId Add(const Expr& expr) {
    const auto [entry, is_new] = ids_.try_emplace(expr, size());
    if (is_new) exprs_.push_back(expr);
    return entry->second;
  }

  const Expr& operator[](ExprId id) const { return exprs_[id]; }
  ExprId size() const { return static_cast<ExprId>(exprs_.size()); }

 private:
  MathFeatures features_;
  std::vector<Expr> exprs_;
  absl::flat_hash_map<Expr, ExprId> ids_;
};

}  // namespace opkiln

#endif  // OPKILN_COMPILER_SCALAR_EXPR_H_
