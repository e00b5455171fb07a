// Elementary functions of f32 and f64, without branches, tables or calls, for every target.
// docs/performance.md gives their errors.

#ifndef OPKILN_COMPILER_SCALAR_ELEMENTARY_H_
#define OPKILN_COMPILER_SCALAR_ELEMENTARY_H_

#include <optional>

#include "compiler/scalar/term.h"

namespace opkiln {

// exp(x + correction), for a correction far smaller than 1.
Term Exp(Term x, std::optional<Term> correction = std::nullopt);
Term Exp2(Term x);
Term Expm1(Term x);
Term Tanh(Term x);
Term Erf(Term x);

Term Log(Term x);
Term Log1p(Term x);
Term Pow(Term x, Term y);

Term Sin(Term x);
Term Cos(Term x);
Term Tan(Term x);
Term Acos(Term x);

}  // namespace opkiln

#endif  // OPKILN_COMPILER_SCALAR_ELEMENTARY_H_
