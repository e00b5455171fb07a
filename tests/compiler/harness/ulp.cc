#include "tests/compiler/harness/ulp.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>
#include <vector>

#include "absl/strings/substitute.h"
#include "compiler/graph/text.h"

namespace opkiln::testing {
namespace {

template <typename T, typename Bits, typename Reference>
WorstError Sweep(const Machine& machine, std::string_view name, Reference reference, DType dtype,
                 uint64_t stride) {
  const uint64_t count = std::numeric_limits<Bits>::max() / stride + 1;
  const uint64_t batch = std::min<uint64_t>(count, 1 << 20);
  const Graph graph = ParseGraph(absl::Substitute("input x: $0[$1]\noutput y = $2(x)",
                                                  DTypeName(dtype), batch, name))
                          .value();
  const Runner run = machine.compile(graph).value();
  std::vector<Tensor> inputs = {
      {graph.nodes[graph.inputs[0]].type, std::vector<std::byte>(batch * sizeof(T))}};
  std::vector<T> x(batch);
  std::vector<T> y(batch);
  WorstError worst;
  for (uint64_t first = 0; first < count; first += batch) {
    for (uint64_t i = 0; i < batch; ++i)
      x[i] = std::bit_cast<T>(static_cast<Bits>((first + i) * stride));
    std::memcpy(inputs[0].bytes.data(), x.data(), batch * sizeof(T));
    std::memcpy(y.data(), run(inputs).value()[0].bytes.data(), batch * sizeof(T));
    for (uint64_t i = 0; i < batch; ++i) {
      const double ulps = UlpError(y[i], reference(x[i]));
      if (ulps > worst.ulps) worst = {ulps, x[i]};
    }
  }
  return worst;
}

}  // namespace

std::span<const ElementaryFunction> ElementaryFunctions() {
  static constexpr auto kFunctions = std::to_array<ElementaryFunction>({{"exp", ::exp, ::expl},
                                                                        {"log", ::log, ::logl},
                                                                        {"tanh", ::tanh, ::tanhl},
                                                                        {"acos", ::acos, ::acosl}});
  return kFunctions;
}

template <typename T>
double UlpError(T got, long double exact) {
  using Limits = std::numeric_limits<T>;
  constexpr double kWrong = std::numeric_limits<double>::infinity();
  if (std::isnan(got) || std::isnan(exact))
    return std::isnan(got) == std::isnan(exact) ? 0 : kWrong;
  if (std::signbit(got) != std::signbit(exact)) return kWrong;
  const auto rounded = static_cast<T>(exact);
  if (std::isinf(got) || std::isinf(rounded)) return got == rounded ? 0 : kWrong;
  const int exponent = std::max(std::ilogb(rounded), Limits::min_exponent - 1);
  return static_cast<double>(std::scalbn(std::abs(got - exact), Limits::digits - 1 - exponent));
}

template double UlpError(float, long double);
template double UlpError(double, long double);

WorstError SweepF32(const Machine& machine, const ElementaryFunction& function, uint64_t stride) {
  return Sweep<float, uint32_t>(machine, function.name, function.for_f32, DType::kF32, stride);
}

WorstError SweepF64(const Machine& machine, const ElementaryFunction& function, uint64_t stride) {
  return Sweep<double, uint64_t>(machine, function.name, function.for_f64, DType::kF64, stride);
}

}  // namespace opkiln::testing
