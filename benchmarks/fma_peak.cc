// Prints the median f32 GFLOPS of all cores when they do nothing but FMAs: `fma_peak AVX2` or
// `AVX512`.

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdio>
#include <string_view>

#include "client/runtime/thread_pool.h"

namespace {

using opkiln::runtime::ThreadPool;

// Enough independent sums to cover the instruction's latency, and few enough for AVX2's registers.
constexpr int kSums = 12;
constexpr int64_t kSteps = 1'500'000;
constexpr int kRounds = 21;

// In assembly, so that the compiler can neither drop the work nor spill it.
#define OPKILN_FMAS(r)                                                                        \
  asm volatile(                                                                               \
      "vzeroall\n1:\n.irp sum, 0,1,2,3,4,5,6,7,8,9,10,11\n"                                   \
      "vfmadd231ps %%" r "14, %%" r "15, %%" r                                                \
      "\\sum\n.endr\ndec %0\njnz 1b\n"                                                        \
      "vzeroupper"                                                                            \
      : "+r"(steps)                                                                           \
      :                                                                                       \
      : "cc", "xmm0", "xmm1", "xmm2", "xmm3", "xmm4", "xmm5", "xmm6", "xmm7", "xmm8", "xmm9", \
        "xmm10", "xmm11", "xmm12", "xmm13", "xmm14", "xmm15")

void RunAvx2(int64_t steps) { OPKILN_FMAS("ymm"); }
void RunAvx512(int64_t steps) { OPKILN_FMAS("zmm"); }

class Fmas : public opkiln::runtime::Work {
 public:
  explicit Fmas(bool is_wide) : is_wide_(is_wide) {}

  void Run(int64_t begin, int64_t end) noexcept override {
    (is_wide_ ? RunAvx512 : RunAvx2)((end - begin) * kSteps);
  }

 private:
  bool is_wide_;
};

}  // namespace

int main(int argc, char** argv) {
  const bool is_wide = argc > 1 && std::string_view(argv[1]) == "AVX512";
  const double flops_per_thread = 2.0 * (is_wide ? 16 : 8) * kSums * kSteps;
  ThreadPool pool;
  Fmas work(is_wide);
  std::array<double, kRounds> rates = {};
  for (double& rate : rates) {
    const auto start = std::chrono::steady_clock::now();
    pool.ParallelFor(pool.threads(), work);
    const std::chrono::duration<double, std::nano> time = std::chrono::steady_clock::now() - start;
    rate = flops_per_thread * pool.threads() / time.count();
  }
  std::ranges::sort(rates);
  std::printf("%.1f\n", rates[kRounds / 2]);
}
