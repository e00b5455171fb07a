// Elementary functions of f32 and f64, without branches, tables or calls, for every target.
// docs/performance.md gives their errors.

#ifndef OPKILN_COMPILER_SCALAR_ELEMENTARY_H_
#define OPKILN_COMPILER_SCALAR_ELEMENTARY_H_

#include "compiler/scalar/term.h"

namespace opkiln {

Term Exp(Term x);
Term Log(Term x);
Term Tanh(Term x);
Term Acos(Term x);
Term Pow(Term x, Term y);

}  // namespace opkiln

#endif  // OPKILN_COMPILER_SCALAR_ELEMENTARY_H_
