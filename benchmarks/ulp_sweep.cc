// Prints the worst error of elementary functions over all 2^32 f32 arguments, and over about 2^26
// f64 arguments. Its arguments name the functions; with none, it sweeps them all.

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstdio>
#include <span>
#include <string_view>
#include <vector>

#include "abi/artifact_codec.h"
#include "absl/log/check.h"
#include "absl/strings/str_format.h"
#include "client/runtime/kernel.h"
#include "compiler/compile.h"
#include "tests/compiler/harness/ulp.h"

namespace opkiln::testing {
namespace {

// A prime near 2^38, so that the low bits vary too.
constexpr uint64_t kF64Stride = 274877906951;

// Launches straight on the sweep's buffers: a Machine's copies and checks cost more than the
// kernel.
template <typename T>
WorstError SweepOnHost(const ElementaryFunction& function, DType dtype, uint64_t stride) {
  const Target target =
      FindTarget(__builtin_cpu_supports("x86-64-v4") ? "x86-64-v4" : "x86-64-v3").value();
  const Compilation compiled = Compile(SweepGraph(function, dtype), target).value();
  const auto kernel = runtime::Kernel::Load(abi::EncodeArtifact(compiled.artifact));
  CHECK(kernel.ok()) << kernel.status().message();
  const std::array<int64_t, 1> shape = {kSweepBatch};
  const BatchRunner<T> run = [&](std::span<T> arguments, std::span<T> results) {
    const std::vector<runtime::TensorRef> refs = {{arguments.data(), dtype, shape},
                                                  {results.data(), dtype, shape}};
    const runtime::Status status = kernel->Launch(refs, nullptr);
    CHECK(status.ok()) << status.message();
  };
  return Sweep(run, function, stride);
}

int Main(std::span<char*> names) {
  const std::span<const ElementaryFunction> all = ElementaryFunctions();
  std::vector<ElementaryFunction> chosen;
  for (const std::string_view name : names) {
    const auto function = std::ranges::find(all, name, &ElementaryFunction::name);
    if (function == all.end()) {
      absl::FPrintF(stderr, "unknown function '%s'; the functions are:", name);
      for (const ElementaryFunction& known : all) absl::FPrintF(stderr, " %s", known.name);
      absl::FPrintF(stderr, "\n");
      return 2;
    }
    chosen.push_back(*function);
  }
  if (names.empty()) chosen.assign(all.begin(), all.end());
  for (const ElementaryFunction& function : chosen) {
    const WorstError f32 = SweepOnHost<float>(function, DType::kF32, 1);
    const WorstError f64 = SweepOnHost<double>(function, DType::kF64, kF64Stride);
    absl::PrintF("%-7s f32 %.2f ULP at %a, f64 %.2f ULP at %a\n", function.name, f32.ulps,
                 f32.argument, f64.ulps, f64.argument);
    std::fflush(stdout);
  }
  return 0;
}

}  // namespace
}  // namespace opkiln::testing

int main(int argc, char** argv) { return opkiln::testing::Main(std::span(argv, argc).subspan(1)); }
