#ifndef OPKILN_COMPILER_LLVM_LINK_H_
#define OPKILN_COMPILER_LLVM_LINK_H_

#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace opkiln {

// Links one ELF object into a shared object, in this process and in memory. An outside symbol is an
// error. Not thread-safe.
absl::StatusOr<std::string> LinkSharedObject(std::string_view object);

}  // namespace opkiln

#endif  // OPKILN_COMPILER_LLVM_LINK_H_
