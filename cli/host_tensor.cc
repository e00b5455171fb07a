#include "cli/host_tensor.h"

#include <sys/sysinfo.h>

#include <algorithm>
#include <utility>

#include "absl/strings/str_format.h"

namespace opkiln::cli {

absl::StatusOr<std::vector<HostTensor>> AllocateTensors(
    std::span<const client::Parameter> parameters) {
  const auto bytes_of = [](const abi::Argument& argument) {
    return runtime::ByteSize({nullptr, argument.dtype, argument.shape, argument.strides});
  };
  // Linux would grant more than it has, and then kill the process that touches it.
  struct sysinfo machine{};
  sysinfo(&machine);
  const double available =
      static_cast<double>(machine.totalram + machine.totalswap) * machine.mem_unit;
  double needed = 0;
  for (const client::Parameter& parameter : parameters) {
    needed += static_cast<double>(bytes_of(parameter.argument));
  }
  if (needed > available) {
    return absl::ResourceExhaustedError(
        absl::StrFormat("the tensors take %.1f GB, but this machine has %.1f GB of memory",
                        needed / 1e9, available / 1e9));
  }

  std::vector<HostTensor> tensors;
  for (const client::Parameter& parameter : parameters) {
    auto buffer = runtime::Buffer::Allocate(bytes_of(parameter.argument));
    if (!buffer.ok()) return client::ToAbslStatus(buffer.status());
    tensors.push_back({parameter.name, parameter.argument, *std::move(buffer)});
    if (!tensors.back().is_input()) std::ranges::fill(tensors.back().bytes(), std::byte{0xff});
  }
  return tensors;
}

}  // namespace opkiln::cli
