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

constexpr int kOdd = -1;
constexpr int kEven = 1;

template <typename T>
T Rsqrt(T x) {
  return 1 / std::sqrt(x);
}

template <typename T>
T Sigmoid(T x) {
  return 1 / (1 + std::exp(-x));
}

template <typename T>
Wider<T> Reference(const ElementaryFunction& function, T x) {
  if (std::isnan(x)) return x;
  if constexpr (std::is_same_v<T, float>) {
    return function.for_f32(x);
  } else {
    return function.for_f64(x);
  }
}

// The greatest power of two that is at most `magnitude`, which a double can hold.
template <typename T>
T BinadeOf(T magnitude) {
  constexpr uint64_t kExponentBits = uint64_t{0x7ff} << 52;
  const T power = std::bit_cast<double>(std::bit_cast<uint64_t>(static_cast<double>(magnitude)) &
                                        kExponentBits);
  return power > magnitude ? power / 2 : power;
}

}  // namespace

std::span<const ElementaryFunction> ElementaryFunctions() {
  static constexpr auto kFunctions = std::to_array<ElementaryFunction>({
      {"exp", ::exp, ::expl},
      {"exp2", ::exp2, ::exp2l},
      {"expm1", ::expm1, ::expm1l},
      {"log", ::log, ::logl},
      {"log1p", ::log1p, ::log1pl},
      {"tanh", ::tanh, ::tanhl, kOdd},
      {"erf", ::erf, ::erfl, kOdd},
      {"sin", ::sin, ::sinl, kOdd},
      {"cos", ::cos, ::cosl, kEven},
      {"tan", ::tan, ::tanl, kOdd},
      {"acos", ::acos, ::acosl},
      {"sqrt", ::sqrt, ::sqrtl},
      {"rsqrt", Rsqrt<double>, Rsqrt<long double>},
      {"sigmoid", Sigmoid<double>, Sigmoid<long double>},
  });
  return kFunctions;
}

template <typename T>
double UlpError(T got, Wider<T> exact) {
  using Limits = std::numeric_limits<T>;
  constexpr double kWrong = std::numeric_limits<double>::infinity();
  if (std::isnan(got) || std::isnan(exact))
    return std::isnan(got) == std::isnan(exact) ? 0 : kWrong;
  if (std::signbit(got) != std::signbit(exact)) return kWrong;
  const auto rounded = static_cast<T>(exact);
  if (std::isinf(got) || std::isinf(rounded)) return got == rounded ? 0 : kWrong;
  const Wider<T> binade = BinadeOf(std::max<Wider<T>>(std::abs(exact), Limits::min()));
  return static_cast<double>(std::abs(got - exact) / (binade * Limits::epsilon()));
}

Graph SweepGraph(const ElementaryFunction& function, DType dtype) {
  return ParseGraph(absl::Substitute("input x: $0[$1]\noutput y = $2(x)", DTypeName(dtype),
                                     kSweepBatch, function.name))
      .value();
}

template <typename T>
WorstError Sweep(const BatchRunner<T>& run, const ElementaryFunction& function, uint64_t stride) {
  using Bits = std::conditional_t<std::is_same_v<T, float>, int32_t, int64_t>;
  const uint64_t magnitudes = std::numeric_limits<Bits>::max() / stride + 1;
  std::vector<T> x(kSweepBatch);
  std::vector<T> y(kSweepBatch);
  WorstError worst;
  const auto judge = [&](size_t i, Wider<T> exact) {
    const double ulps = UlpError(y[i], exact);
    if (ulps > worst.ulps) worst = {ulps, x[i]};
  };
  for (uint64_t first = 0; first < magnitudes; first += kSweepBatch / 2) {
    for (size_t i = 0; i < kSweepBatch; i += 2) {
      x[i] = std::bit_cast<T>(static_cast<Bits>((first + i / 2) * stride));
      x[i + 1] = -x[i];
    }
    run(x, y);
    for (size_t i = 0; i < kSweepBatch; i += 2) {
      const Wider<T> exact = Reference(function, x[i]);
      judge(i, exact);
      judge(i + 1, function.parity != 0 ? function.parity * exact : Reference(function, x[i + 1]));
    }
  }
  return worst;
}

template <typename T>
WorstError Sweep(const Machine& machine, const ElementaryFunction& function, uint64_t stride) {
  const Graph graph = SweepGraph(function, std::is_same_v<T, float> ? DType::kF32 : DType::kF64);
  const Runner runner = machine.compile(graph).value();
  const BatchRunner<T> run = [&](std::span<T> arguments, std::span<T> results) {
    const std::span<const std::byte> bytes = std::as_bytes(arguments);
    const std::vector<Tensor> inputs = {
        {graph.nodes[graph.inputs[0]].type, {bytes.begin(), bytes.end()}}};
    std::memcpy(results.data(), runner(inputs).value()[0].bytes.data(), results.size_bytes());
  };
  return Sweep(run, function, stride);
}

template double UlpError(float, double);
template double UlpError(double, long double);
template WorstError Sweep(const BatchRunner<float>&, const ElementaryFunction&, uint64_t);
template WorstError Sweep(const BatchRunner<double>&, const ElementaryFunction&, uint64_t);
template WorstError Sweep<float>(const Machine&, const ElementaryFunction&, uint64_t);
template WorstError Sweep<double>(const Machine&, const ElementaryFunction&, uint64_t);

}  // namespace opkiln::testing
