#ifndef OPKILN_TESTS_COMPILER_BACKENDS_ASCEND_SIMULATED_CHIP_H_
#define OPKILN_TESTS_COMPILER_BACKENDS_ASCEND_SIMULATED_CHIP_H_

#include <cstdint>
#include <vector>

#include "abi/artifact.h"
#include "client/runtime/ascend/simulator.h"
#include "tests/compiler/harness/machine.h"

namespace opkiln::testing {

absl::StatusOr<abi::Artifact> CompileForAscend(const Graph& graph, std::vector<int64_t> tile = {});

// On random inputs. The graph must be static.
runtime::Result<runtime::ascend::Usage> SimulateOnce(const Graph& graph,
                                                     const abi::Artifact& artifact);

Machine SimulatedAscend(const std::vector<int64_t>& tile = {});

}  // namespace opkiln::testing

#endif  // OPKILN_TESTS_COMPILER_BACKENDS_ASCEND_SIMULATED_CHIP_H_
