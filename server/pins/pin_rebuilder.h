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

// Sees to it that kernels are on disk, at the priority of a warm-up. Thread-safe.
class Stockist {
 public:
  // Both must outlive this.
  Stockist(Store& disk, KernelProvider& kernels) : disk_(disk), kernels_(kernels) {}

  // Blocks, and returns for each job the size of its artifact, or why that is not on disk.
  std::vector<absl::StatusOr<uint64_t>> Stock(std::span<const PreparedJob> jobs, Origin origin,
                                              const std::function<bool()>& has_left) const;

 private:
  Store& disk_;
  KernelProvider& kernels_;
};

}  // namespace opkiln

#endif  // OPKILN_SERVER_PINS_PIN_REBUILDER_H_
