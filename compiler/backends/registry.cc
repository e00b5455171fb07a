#include "compiler/backends/registry.h"

#include "abi/device.h"
#include "absl/log/log.h"
#include "compiler/backends/ascend/backend.h"
#include "compiler/backends/cpu/backend.h"
#include "compiler/backends/cuda/backend.h"

namespace opkiln {

std::unique_ptr<Backend> NewBackend(const Target& target) {
  switch (abi::DeviceOf(target.name).value()) {
    case abi::Device::kCpu:
      return cpu::NewBackend(target);
    case abi::Device::kCuda:
      return cuda::NewBackend(target);
    case abi::Device::kAscend:
      return ascend::NewBackend(target);
  }
  LOG(FATAL) << "no back end for " << target.name;
}

}  // namespace opkiln
