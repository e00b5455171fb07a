#ifndef OPKILN_CLI_HOST_TENSOR_H_
#define OPKILN_CLI_HOST_TENSOR_H_

#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include "abi/artifact.h"
#include "absl/status/statusor.h"
#include "client/kernel.h"
#include "client/runtime/buffer.h"

namespace opkiln::cli {

// One of a request's tensors, in the CPU's memory.
struct HostTensor {
  std::string name;
  abi::Argument argument;  // Its shape and strides are numbers.
  runtime::Buffer buffer;

  bool is_input() const { return argument.access != abi::Access::kWrite; }
  bool is_result() const { return argument.access != abi::Access::kRead; }
  std::span<std::byte> bytes() const { return {buffer.data(), buffer.size()}; }
  runtime::TensorRef ref() const {
    return {buffer.data(), argument.dtype, argument.shape, argument.strides};
  }
};

// One tensor for each parameter, in that order. Inputs are uninitialised. Outputs
// have every bit set, a NaN in any float type, which maps their pages and shows up an element that
// the kernel failed to write.
absl::StatusOr<std::vector<HostTensor>> AllocateTensors(
    std::span<const client::Parameter> parameters);

}  // namespace opkiln::cli

#endif  // OPKILN_CLI_HOST_TENSOR_H_
