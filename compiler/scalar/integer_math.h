// The integer operators that are more than one ScalarOp. compiler/graph/op.h gives their meanings.

#ifndef OPKILN_COMPILER_SCALAR_INTEGER_MATH_H_
#define OPKILN_COMPILER_SCALAR_INTEGER_MATH_H_

#include "compiler/scalar/term.h"

namespace opkiln {

Term Quotient(Term a, Term b);
Term Remainder(Term a, Term b);
Term ShiftLeft(Term x, Term amount);
Term ShiftRight(Term x, Term amount);
Term Philox(Term key, Term counter);

}  // namespace opkiln

#endif  // OPKILN_COMPILER_SCALAR_INTEGER_MATH_H_
