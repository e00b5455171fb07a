// What the runtimes of all devices share.

#ifndef OPKILN_CLIENT_RUNTIME_ARTIFACT_H_
#define OPKILN_CLIENT_RUNTIME_ARTIFACT_H_

#include <algorithm>
#include <bit>
#include <span>
#include <string_view>

#include "abi/artifact.h"
#include "abi/device.h"
#include "client/runtime/signature.h"
#include "client/runtime/status.h"

namespace opkiln::runtime {

// Decodes an artifact, and refuses one of another ABI version.
Result<abi::Artifact> ReadArtifact(std::string_view bytes);

// The device that runs a target's code. kUnsupported if this release does not know the target.
Result<abi::Device> FindDevice(std::string_view target);

// The error for a step that did not end with kOk.
Status StepFailure(abi::StepStatus status);

// What a step is passed for a binding. `scratch` is followed by abi::kIdleReadBytes spare bytes,
// which also stand in for a tensor that has no elements, and so perhaps no address.
inline void* ParameterFor(const abi::Binding& binding, std::span<const TensorRef> tensors,
                          const FormulaValues& values, std::byte* scratch) {
  const int64_t position = abi::ValueOf(binding.position, values);
  if (binding.kind == abi::Binding::Kind::kScratch) return scratch + position;
  if (binding.kind == abi::Binding::Kind::kNumber) return std::bit_cast<void*>(position);
  const TensorRef& tensor = tensors[position];
  return values.empty() || std::ranges::count(tensor.shape, 0) == 0 ? tensor.data : scratch;
}

}  // namespace opkiln::runtime

#endif  // OPKILN_CLIENT_RUNTIME_ARTIFACT_H_
