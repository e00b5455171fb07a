// What the writer appends to the stub. Both come from one build, so this has no version.

#ifndef OPKILN_CLIENT_LIBRARY_PAYLOAD_H_
#define OPKILN_CLIENT_LIBRARY_PAYLOAD_H_

#include <cstddef>
#include <cstdint>

// The start of each exported name. The writer puts a name of at most this length in its place.
#define OPKILN_PLACEHOLDER "opkiln_placeholder_" OPKILN_PADDING OPKILN_PADDING OPKILN_PADDING "_"
#define OPKILN_PADDING "012345678901234567890123456789012345678901234567890123456789"

namespace opkiln::library {

inline constexpr int32_t kNoSlot = -1;
inline constexpr size_t kNameBytes = 256;

// The library's last segment is this, then a PayloadArgument for each argument, then the artifact.
struct PayloadHeader {
  char function[kNameBytes];  // NOLINT(modernize-avoid-c-arrays)
  uint64_t argument_count;
};

struct PayloadArgument {
  char name[kNameBytes];  // NOLINT(modernize-avoid-c-arrays)
  int32_t slot;
};

}  // namespace opkiln::library

#endif  // OPKILN_CLIENT_LIBRARY_PAYLOAD_H_
