// Measures the errors of the elementary functions against the C library at a higher precision.

#ifndef OPKILN_TESTS_COMPILER_HARNESS_ULP_H_
#define OPKILN_TESTS_COMPILER_HARNESS_ULP_H_

#include <cstdint>
#include <span>
#include <string_view>

#include "tests/compiler/harness/machine.h"

namespace opkiln::testing {

struct ElementaryFunction {
  std::string_view name;
  double (*for_f32)(double);
  long double (*for_f64)(long double);
};

std::span<const ElementaryFunction> ElementaryFunctions();

// In units of T's last place. Infinite if a NaN, an overflow or the sign of a zero is wrong.
template <typename T>
double UlpError(T got, long double exact);

struct WorstError {
  double ulps = 0;
  double argument = 0;
};

// Over every `stride`th bit pattern of the type.
WorstError SweepF32(const Machine& machine, const ElementaryFunction& function, uint64_t stride);
WorstError SweepF64(const Machine& machine, const ElementaryFunction& function, uint64_t stride);

}  // namespace opkiln::testing

#endif  // OPKILN_TESTS_COMPILER_HARNESS_ULP_H_
