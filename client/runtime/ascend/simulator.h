// Runs artifacts for Ascend chips on this CPU, and checks them against the chip's rules.

#ifndef OPKILN_CLIENT_RUNTIME_ASCEND_SIMULATOR_H_
#define OPKILN_CLIENT_RUNTIME_ASCEND_SIMULATOR_H_

#include <cstdint>
#include <span>

#include "abi/artifact.h"
#include "client/runtime/signature.h"
#include "client/runtime/status.h"

namespace opkiln::runtime::ascend {

struct Usage {
  // Between global memory and the cores, over all steps.
  uint64_t bytes_loaded = 0;
  uint64_t bytes_stored = 0;
  // The most that any step takes.
  uint64_t buffer_bytes = 0;
  uint64_t cores = 0;
  uint64_t workspace_bytes = 0;
};

// Executes the tile program on one tensor per argument, on the calling thread. A program that
// breaks a rule gives kBadArtifact, with the step, the core, the instruction and the rule;
// docs/ascend.md lists them. After any error, written tensors hold unspecified values. Thread-safe.
Result<Usage> Simulate(const abi::Artifact& artifact, std::span<const TensorRef> tensors);

}  // namespace opkiln::runtime::ascend

#endif  // OPKILN_CLIENT_RUNTIME_ASCEND_SIMULATOR_H_
