#include "client/runtime/artifact.h"

#include <string>
#include <utility>
#include <variant>

#include "abi/artifact_codec.h"

namespace opkiln::runtime {

Result<abi::Artifact> ReadArtifact(std::string_view bytes) {
  auto decoded = abi::DecodeArtifact(bytes);
  if (const auto* error = std::get_if<abi::DecodeError>(&decoded)) {
    return Status(StatusCode::kBadArtifact, error->message);
  }
  auto& artifact = std::get<abi::Artifact>(decoded);
  if (artifact.abi_version != abi::kAbiVersion) {
    return Status(StatusCode::kUnsupported,
                  "the artifact has ABI version " + std::to_string(artifact.abi_version) +
                      ", but this runtime loads version " + std::to_string(abi::kAbiVersion));
  }
  return std::move(artifact);
}

Result<abi::Device> FindDevice(std::string_view target) {
  if (const auto device = abi::DeviceOf(target)) return *device;
  std::string message =
      "this release has no runtime for the target '" + std::string(target) + "'; it runs";
  for (const auto& [name, device] : abi::kTargetDevices) message.append(" ").append(name);
  return Status(StatusCode::kUnsupported, std::move(message));
}

Status StepFailure(abi::StepStatus status) {
  if (status == abi::StepStatus::kDivisionByZero)
    return {StatusCode::kKernelFailed, "integer division by zero"};
  if (status == abi::StepStatus::kIndexOutOfRange)
    return {StatusCode::kKernelFailed, "index out of range"};
  return {StatusCode::kKernelFailed,
          "the kernel failed with status " + std::to_string(static_cast<int>(status))};
}

}  // namespace opkiln::runtime
