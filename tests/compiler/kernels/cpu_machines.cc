#include "tests/compiler/kernels/machine_test.h"

namespace opkiln::testing {

INSTANTIATE_TEST_SUITE_P(Cpu, MachineTest, ::testing::ValuesIn(CpuMachines()),
                         ::testing::PrintToStringParamName());

}  // namespace opkiln::testing
