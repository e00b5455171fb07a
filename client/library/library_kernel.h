#ifndef OPKILN_CLIENT_LIBRARY_LIBRARY_KERNEL_H_
#define OPKILN_CLIENT_LIBRARY_LIBRARY_KERNEL_H_

#include <cstddef>
#include <span>
#include <string_view>

#include "client/library/c_types.h"
#include "client/library/payload.h"
#include "client/runtime/kernel.h"

namespace opkiln::library {

// The kernel that was appended to this library. Thread-safe.
class LibraryKernel {
 public:
  // Loads it on first use.
  static const LibraryKernel& Get();

  std::string_view name() const { return header_.function; }
  std::span<const PayloadArgument> arguments() const { return arguments_; }

  // Null for an argument that the kernel ignores, and if this machine cannot run the kernel.
  const abi::Argument* Declaration(size_t position) const;

  // Takes a tensor for each of `arguments()`. Without a runner, it uses a pool of its own.
  runtime::Status Launch(const OpkilnTensor* tensors, runtime::TaskRunner* runner) const;

 private:
  explicit LibraryKernel(std::string_view payload);

  const PayloadHeader& header_;
  std::span<const PayloadArgument> arguments_;
  runtime::Result<runtime::Kernel> kernel_;
};

}  // namespace opkiln::library

#endif  // OPKILN_CLIENT_LIBRARY_LIBRARY_KERNEL_H_
