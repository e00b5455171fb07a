// Lets formulas be written as formulas: arithmetic on Terms adds expressions to their pool.

#ifndef OPKILN_COMPILER_SCALAR_TERM_H_
#define OPKILN_COMPILER_SCALAR_TERM_H_

#include <cstdint>
#include <initializer_list>

#include "compiler/scalar/expr.h"

namespace opkiln {

// A handle: the pool must outlive it.
class Term {
 public:
  Term(ExprPool& pool, ExprId id) : pool_(&pool), id_(id) {}

  ExprPool& pool() const { return *pool_; }
  ExprId id() const { return id_; }
  DType dtype() const { return (*pool_)[id_].dtype; }

  // Constants of this term's dtype.
  Term Number(double value) const;
  Term Bits(uint64_t bits) const;

 private:
  ExprPool* pool_;
  ExprId id_;
};

// C++ leaves the order of evaluating operands open, so expression ids may differ between builds of
// the compiler, though never between runs of one build.
Term Apply(ScalarOp op, DType dtype, std::initializer_list<Term> operands);

inline Term Apply(ScalarOp op, Term a) { return Apply(op, a.dtype(), {a}); }
inline Term Apply(ScalarOp op, Term a, Term b) {
  return Apply(op, IsComparison(op) ? DType::kBool : a.dtype(), {a, b});
}

inline Term operator-(Term a) { return Apply(ScalarOp::kNeg, a); }
inline Term operator+(Term a, Term b) { return Apply(ScalarOp::kAdd, a, b); }
inline Term operator-(Term a, Term b) { return Apply(ScalarOp::kSub, a, b); }
inline Term operator*(Term a, Term b) { return Apply(ScalarOp::kMul, a, b); }
inline Term operator/(Term a, Term b) { return Apply(ScalarOp::kDiv, a, b); }
inline Term operator&(Term a, Term b) { return Apply(ScalarOp::kAnd, a, b); }
inline Term operator|(Term a, Term b) { return Apply(ScalarOp::kOr, a, b); }
inline Term operator^(Term a, Term b) { return Apply(ScalarOp::kXor, a, b); }
inline Term operator<<(Term a, int n) { return Apply(ScalarOp::kShiftLeft, a, a.Bits(n)); }
inline Term operator>>(Term a, int n) { return Apply(ScalarOp::kShiftRight, a, a.Bits(n)); }

inline Term Abs(Term a) { return Apply(ScalarOp::kAbs, a); }
inline Term Equal(Term a, Term b) { return Apply(ScalarOp::kEqual, a, b); }
inline Term NotEqual(Term a, Term b) { return Apply(ScalarOp::kNotEqual, a, b); }
inline Term Less(Term a, Term b) { return Apply(ScalarOp::kLess, a, b); }
inline Term LessEqual(Term a, Term b) { return Apply(ScalarOp::kLessEqual, a, b); }
inline Term IsNan(Term a) { return NotEqual(a, a); }
inline Term Not(Term a) { return Apply(ScalarOp::kXor, a, a.Bits(1)); }
// Rounds twice on a machine that has no such instruction.
inline Term Fma(Term a, Term b, Term c) {
  return a.pool().features().has_fma ? Apply(ScalarOp::kFma, a.dtype(), {a, b, c}) : a * b + c;
}
inline Term Select(Term condition, Term a, Term b) {
  return Apply(ScalarOp::kSelect, a.dtype(), {condition, a, b});
}
inline Term Convert(Term a, DType to) {
  return a.dtype() == to ? a : Apply(ScalarOp::kConvert, to, {a});
}
inline Term Bitcast(Term a, DType to) {
  return a.dtype() == to ? a : Apply(ScalarOp::kBitcast, to, {a});
}

}  // namespace opkiln

#endif  // OPKILN_COMPILER_SCALAR_TERM_H_
