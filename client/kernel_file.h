// A kernel as a file of the node-local cache holds it. docs/client.md gives the format.

#ifndef OPKILN_CLIENT_KERNEL_FILE_H_
#define OPKILN_CLIENT_KERNEL_FILE_H_

#include <optional>
#include <string>
#include <string_view>

#include "client/kernel.h"

namespace opkiln::client {

struct KernelFile {
  CompiledKernel kernel;  // The file has no target.
  // The first release wrote neither of these.
  std::optional<std::string> name;         // That the file was written under.
  std::optional<std::string> fingerprint;  // Of the opkiln-server beside the client that wrote it.
};

std::string EncodeKernelFile(const KernelFile& file);

// Nothing if the bytes are damaged, or of an unknown version.
std::optional<KernelFile> DecodeKernelFile(std::string_view bytes);

// The file's line of JSON, with the kernel's key, digest and parameters.
std::string DescribeKernel(const CompiledKernel& kernel);

}  // namespace opkiln::client

#endif  // OPKILN_CLIENT_KERNEL_FILE_H_
