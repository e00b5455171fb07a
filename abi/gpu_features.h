// What a GPU artifact may require beside its architecture.

#ifndef OPKILN_ABI_GPU_FEATURES_H_
#define OPKILN_ABI_GPU_FEATURES_H_

#include <string_view>

namespace opkiln::abi {

// Each kernel waits for the one before it in the stream, so it may start before that one has ended.
inline constexpr std::string_view kGpuEarlyStart = "griddepcontrol";

}  // namespace opkiln::abi

#endif  // OPKILN_ABI_GPU_FEATURES_H_
