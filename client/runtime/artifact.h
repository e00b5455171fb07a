// What the runtimes of all devices share.

#ifndef OPKILN_CLIENT_RUNTIME_ARTIFACT_H_
#define OPKILN_CLIENT_RUNTIME_ARTIFACT_H_

#include <string_view>

#include "abi/artifact.h"
#include "client/runtime/status.h"

namespace opkiln::runtime {

// Decodes an artifact, and refuses one of another ABI version.
Result<abi::Artifact> ReadArtifact(std::string_view bytes);

// The error for a step that did not end with kOk.
Status StepFailure(abi::StepStatus status);

}  // namespace opkiln::runtime

#endif  // OPKILN_CLIENT_RUNTIME_ARTIFACT_H_
