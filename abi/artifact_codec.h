// Artifacts as bytes. docs/formats.md gives the layout.

#ifndef OPKILN_ABI_ARTIFACT_CODEC_H_
#define OPKILN_ABI_ARTIFACT_CODEC_H_

#include <cstdint>
#include <string>
#include <string_view>
#include <variant>

#include "abi/artifact.h"

namespace opkiln::abi {

inline constexpr uint32_t kFormatVersion = 1;

// Equal artifacts give equal bytes.
std::string EncodeArtifact(const Artifact& artifact);

struct DecodeError {
  std::string message;
};

// Takes any bytes. In the artifact that it returns, enumerators are known, sizes fit an int64_t,
// bindings are in range and steps are in wave order. The ABI version and the code are the loader's
// to check.
std::variant<Artifact, DecodeError> DecodeArtifact(std::string_view bytes);

}  // namespace opkiln::abi

#endif  // OPKILN_ABI_ARTIFACT_CODEC_H_
