// A kernel as a shared library, and its C header. docs/libraries.md describes both.

#ifndef OPKILN_CLIENT_LIBRARY_WRITER_H_
#define OPKILN_CLIENT_LIBRARY_WRITER_H_

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "client/kernel.h"

namespace opkiln::library {

// One of the tensors that the library's functions take.
struct Argument {
  std::string name;
  std::optional<size_t> slot;  // In the artifact. None if the kernel ignores the tensor.
};

// INVALID_ARGUMENT if `function` is no C name, or the artifact is for another kind of machine than
// this program. Every slot must have an argument.
absl::StatusOr<std::string> MakeLibrary(std::string_view artifact, std::string_view function,
                                        std::span<const Argument> arguments);

// For the library whose arguments are the kernel's parameters.
std::string MakeHeader(const client::CompiledKernel& kernel, std::string_view function);

}  // namespace opkiln::library

#endif  // OPKILN_CLIENT_LIBRARY_WRITER_H_
