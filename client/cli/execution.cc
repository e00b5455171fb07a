#include "client/cli/execution.h"

#include <chrono>
#include <utility>
#include <vector>

#include "base/status_macros.h"
#include "client/runtime/thread_pool.h"

namespace opkiln::cli {
namespace {

class CpuExecution final : public Execution {
 public:
  CpuExecution(client::Kernel kernel, std::span<const HostTensor> tensors, int threads)
      : kernel_(std::move(kernel)), pool_(threads > 0 ? threads : runtime::AvailableCores()) {
    for (const HostTensor& tensor : tensors) tensors_.push_back(tensor.ref());
  }

  absl::Status Upload() override { return absl::OkStatus(); }
  absl::Status Download() override { return absl::OkStatus(); }

  absl::StatusOr<absl::Duration> Launch() override {
    const auto start = std::chrono::steady_clock::now();
    OPKILN_RETURN_IF_ERROR(kernel_.Launch(tensors_, &pool_));
    return absl::FromChrono(std::chrono::steady_clock::now() - start);
  }

 private:
  client::Kernel kernel_;
  runtime::ThreadPool pool_;
  std::vector<runtime::TensorRef> tensors_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Execution>> PrepareExecution(const client::CompiledKernel& kernel,
                                                            std::span<const HostTensor> tensors,
                                                            int threads) {
  OPKILN_ASSIGN_OR_RETURN(client::Kernel loaded, client::Kernel::Load(kernel));
  return std::make_unique<CpuExecution>(std::move(loaded), tensors, threads);
}

}  // namespace opkiln::cli
