// Measures the errors of the elementary functions against the C library at a higher precision.

#ifndef OPKILN_TESTS_COMPILER_HARNESS_ULP_H_
#define OPKILN_TESTS_COMPILER_HARNESS_ULP_H_

#include <cstdint>
#include <functional>
#include <span>
#include <string_view>
#include <type_traits>

#include "tests/compiler/harness/machine.h"

namespace opkiln::testing {

// The type in which results of type T are judged.
template <typename T>
using Wider = std::conditional_t<std::is_same_v<T, float>, double, long double>;

struct ElementaryFunction {
  std::string_view name;
  double (*for_f32)(double);
  long double (*for_f64)(long double);
  int parity = 0;  // If not zero, f(-x) is exactly parity f(x), which saves half of the references.
};

std::span<const ElementaryFunction> ElementaryFunctions();

// In units of T's last place. Infinite if a NaN, an overflow or the sign of a zero is wrong.
template <typename T>
double UlpError(T got, Wider<T> exact);

struct WorstError {
  double ulps = 0;
  double argument = 0;
};

// A sweep hands over this many arguments at a time.
inline constexpr size_t kSweepBatch = 1 << 15;

// The function, of one batch of arguments.
Graph SweepGraph(const ElementaryFunction& function, DType dtype);

// Runs a SweepGraph.
template <typename T>
using BatchRunner = std::function<void(std::span<T> arguments, std::span<T> results)>;

// Over every `stride`th bit pattern of a magnitude, with both signs. T is float or double.
template <typename T>
WorstError Sweep(const BatchRunner<T>& run, const ElementaryFunction& function, uint64_t stride);
template <typename T>
WorstError Sweep(const Machine& machine, const ElementaryFunction& function, uint64_t stride);

}  // namespace opkiln::testing

#endif  // OPKILN_TESTS_COMPILER_HARNESS_ULP_H_
