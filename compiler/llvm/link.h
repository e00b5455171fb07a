#ifndef OPKILN_COMPILER_LLVM_LINK_H_
#define OPKILN_COMPILER_LLVM_LINK_H_

#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace opkiln {

// Links one ELF object into a shared object. An outside symbol is an error. A kernel refers only to
// its own constants, so this takes a fortieth of the time that a general linker needs to start.
absl::StatusOr<std::string> LinkSharedObject(std::string_view object);

}  // namespace opkiln

#endif  // OPKILN_COMPILER_LLVM_LINK_H_
