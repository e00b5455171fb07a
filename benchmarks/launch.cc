// Times launches of a tiny kernel, beside a call through a function pointer that does the same
// work. Prints a JSON object of nanoseconds per call.

#include <algorithm>
#include <array>
#include <chrono>
#include <iostream>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "base/status_macros.h"
#include "client/client.h"
#include "client/runtime/thread_pool.h"

namespace opkiln {
namespace {

constexpr int kRows = 4;
constexpr int kColumns = 16;
constexpr int kElements = kRows * kColumns;
constexpr int kCallsPerBatch = 10'000;
constexpr int kBatches = 101;

using Values = std::array<float, kElements>;
using Times = std::vector<std::pair<std::string, double>>;

// The same for every way of calling. A sum is right only if a call has run since `Clear`.
struct Operands {
  Operands() {
    for (int i = 0; i < kElements; ++i) {
      a[i] = static_cast<float>(i);
      b[i] = 0.5F;
    }
  }

  void Clear() { sum = {}; }
  bool HasSum() const {
    return std::ranges::equal(sum, a, {}, {}, [](float x) { return x + 0.5F; });
  }

  alignas(64) Values a{};
  alignas(64) Values b{};
  alignas(64) Values sum{};
};

// Vectorised for this CPU, as the kernel is.
[[gnu::target_clones("avx512f", "avx2", "default")]] void Add(const float* __restrict a,
                                                              const float* __restrict b,
                                                              float* __restrict sum) {
  for (int i = 0; i < kElements; ++i) sum[i] = a[i] + b[i];
}

// Records the median over batches of `call`, which says whether it succeeded.
absl::Status Measure(std::string name, Operands& operands, Times& times, const auto& call) {
  operands.Clear();
  bool succeeded = true;
  std::array<double, kBatches> batches{};
  for (double& nanoseconds : batches) {
    const auto start = std::chrono::steady_clock::now();
    for (int i = 0; i < kCallsPerBatch; ++i) succeeded &= call();
    const std::chrono::duration<double, std::nano> time = std::chrono::steady_clock::now() - start;
    nanoseconds = time.count() / kCallsPerBatch;
  }
  if (!succeeded || !operands.HasSum()) return absl::InternalError(name + ": no sum was computed");
  std::ranges::sort(batches);
  times.emplace_back(std::move(name), batches[kBatches / 2]);
  return absl::OkStatus();
}

absl::Status MeasureKernel(const std::string& kind, const std::string& rows, Operands& operands,
                           Times& times) {
  const client::GraphSource source(
      absl::StrFormat("input a, b: f32[%s, %d]; output sum = a + b", rows, kColumns));
  OPKILN_ASSIGN_OR_RETURN(const auto compiled, client::Client().Compile(source));
  OPKILN_ASSIGN_OR_RETURN(const auto kernel, client::Kernel::Load(compiled));
  const auto bare = runtime::Kernel::Load(compiled.artifact);
  if (!bare.ok()) return client::ToAbslStatus(bare.status());

  const std::array<int64_t, 2> shape = {kRows, kColumns};
  const std::array<runtime::TensorRef, 3> tensors = {{{operands.a.data(), DType::kF32, shape},
                                                      {operands.b.data(), DType::kF32, shape},
                                                      {operands.sum.data(), DType::kF32, shape}}};
  std::array<runtime::TensorRef, 3> by_slot;
  for (size_t i = 0; i < tensors.size(); ++i) by_slot[compiled.parameters[i].slot] = tensors[i];

  runtime::ThreadPool pool;
  for (runtime::TaskRunner* runner : std::array<runtime::TaskRunner*, 2>{nullptr, &pool}) {
    const std::string how = ", " + kind + (runner == nullptr ? "" : ", with a pool");
    OPKILN_RETURN_IF_ERROR(Measure("runtime::Kernel" + how, operands, times,
                                   [&] { return bare->Launch(by_slot, runner).ok(); }));
    OPKILN_RETURN_IF_ERROR(Measure("client::Kernel" + how, operands, times,
                                   [&] { return kernel.Launch(tensors, runner).ok(); }));
  }
  return absl::OkStatus();
}

absl::Status MeasureAll(Times& times) {
  Operands operands;
  auto* volatile function = &Add;
  OPKILN_RETURN_IF_ERROR(Measure("function pointer", operands, times, [&] {
    function(operands.a.data(), operands.b.data(), operands.sum.data());
    return true;
  }));
  OPKILN_RETURN_IF_ERROR(MeasureKernel("static", std::to_string(kRows), operands, times));
  return MeasureKernel("dynamic", "rows", operands, times);
}

}  // namespace
}  // namespace opkiln

int main() {
  opkiln::Times times;
  if (const absl::Status status = opkiln::MeasureAll(times); !status.ok()) {
    std::cerr << status << '\n';
    return 1;
  }
  const auto format = [](std::string* out, const auto& time) {
    absl::StrAppendFormat(out, R"("%s": %.2f)", time.first, time.second);
  };
  std::cout << '{' << absl::StrJoin(times, ", ", format) << "}\n";
}
