#ifndef OPKILN_SERVER_PINS_PIN_REBUILDER_H_
#define OPKILN_SERVER_PINS_PIN_REBUILDER_H_

#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "cache/store.h"
#include "server/jobs/kernel_provider.h"
#include "server/jobs/origin.h"
#include "server/jobs/prepare.h"

namespace opkiln {

// Compiles the kernels that are missing from the disk, at warm-up priority. Thread-safe.
class PinRebuilder {
 public:
  // Both must outlive this.
  PinRebuilder(Store& disk, KernelProvider& kernels) : disk_(disk), kernels_(kernels) {}

  // Blocks, and returns for each job the size of its artifact, or why that is not on disk.
  std::vector<absl::StatusOr<uint64_t>> EnsureStored(
      std::span<const PreparedJob> jobs, Origin origin,
      const std::function<bool()>& is_cancelled) const;

 private:
  Store& disk_;
  KernelProvider& kernels_;
};

}  // namespace opkiln

#endif  // OPKILN_SERVER_PINS_PIN_REBUILDER_H_
