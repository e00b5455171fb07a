// Prints the worst error of each elementary function over all 2^32 f32 arguments, and over about
// 2^26 f64 arguments. Takes a few minutes per function.

#include "absl/strings/str_format.h"
#include "tests/compiler/harness/ulp.h"

int main() {
  namespace testing = opkiln::testing;
  const testing::Machine machine = testing::CpuMachines().front();
  for (const testing::ElementaryFunction& function : testing::ElementaryFunctions()) {
    const testing::WorstError f32 = testing::SweepF32(machine, function, 1);
    const testing::WorstError f64 = testing::SweepF64(machine, function, 274877906951);
    absl::PrintF("%-5s f32 %.2f ULP at %a, f64 %.2f ULP at %a\n", function.name, f32.ulps,
                 f32.argument, f64.ulps, f64.argument);
  }
}
