#include "cli/execution.h"

#include <chrono>
#include <utility>
#include <vector>

#include "absl/base/optimization.h"
#include "absl/strings/str_format.h"
#include "base/status_macros.h"
#include "client/runtime/artifact.h"
#include "client/runtime/ascend/simulator.h"
#include "client/runtime/cuda/host_session.h"
#include "client/runtime/thread_pool.h"

namespace opkiln::cli {
namespace {

using client::ToStatusOr;

class CpuExecution final : public Execution {
 public:
  CpuExecution(client::Kernel kernel, std::span<const HostTensor> tensors, int threads)
      : kernel_(std::move(kernel)), pool_(threads > 0 ? threads : runtime::DefaultThreadCount()) {
    for (const HostTensor& tensor : tensors) tensors_.push_back(tensor.ref());
  }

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

class GpuExecution final : public Execution {
 public:
  explicit GpuExecution(runtime::cuda::HostSession session) : session_(std::move(session)) {}

  absl::Status Upload() override { return client::ToAbslStatus(session_.Upload()); }
  absl::Status Download() override { return client::ToAbslStatus(session_.Download()); }

  absl::StatusOr<absl::Duration> Launch() override {
    OPKILN_ASSIGN_OR_RETURN(const auto time, ToStatusOr(session_.Launch()));
    return absl::FromChrono(time);
  }

 private:
  runtime::cuda::HostSession session_;
};

class SimulatedExecution final : public Execution {
 public:
  SimulatedExecution(abi::Artifact artifact, std::vector<runtime::TensorRef> tensors)
      : artifact_(std::move(artifact)), tensors_(std::move(tensors)) {}

  absl::StatusOr<absl::Duration> Launch() override {
    OPKILN_ASSIGN_OR_RETURN(usage_, ToStatusOr(runtime::ascend::Simulate(artifact_, tensors_)));
    return absl::ZeroDuration();
  }

  std::string Report() const override {
    return absl::StrFormat(
        "simulated: %d bytes loaded, %d stored, %d of %d bytes of buffer, %d of workspace, %d "
        "cores\n",
        usage_.bytes_loaded, usage_.bytes_stored, usage_.buffer_bytes, abi::tile::kBufferBytes,
        usage_.workspace_bytes, usage_.cores);
  }

 private:
  abi::Artifact artifact_;
  std::vector<runtime::TensorRef> tensors_;
  runtime::ascend::Usage usage_;
};

std::vector<runtime::TensorRef> BySlot(const client::CompiledKernel& kernel,
                                       std::span<const HostTensor> tensors) {
  std::vector<runtime::TensorRef> by_slot(tensors.size());
  for (size_t i = 0; i < tensors.size(); ++i)
    by_slot.at(kernel.parameters[i].slot) = tensors[i].ref();
  return by_slot;
}

}  // namespace

absl::StatusOr<std::unique_ptr<Execution>> PrepareExecution(const client::CompiledKernel& kernel,
                                                            std::span<const HostTensor> tensors,
                                                            int threads) {
  OPKILN_ASSIGN_OR_RETURN(const auto device, ToStatusOr(runtime::FindDevice(kernel.target)));
  switch (device) {
    case abi::Device::kCpu: {
      OPKILN_ASSIGN_OR_RETURN(client::Kernel loaded, client::Kernel::Load(kernel));
      return std::make_unique<CpuExecution>(std::move(loaded), tensors, threads);
    }
    case abi::Device::kCuda: {
      auto created = runtime::cuda::HostSession::Create(kernel.artifact, BySlot(kernel, tensors));
      OPKILN_ASSIGN_OR_RETURN(auto session, ToStatusOr(std::move(created)));
      return std::make_unique<GpuExecution>(std::move(session));
    }
    case abi::Device::kAscend: {
      OPKILN_ASSIGN_OR_RETURN(auto artifact, ToStatusOr(runtime::ReadArtifact(kernel.artifact)));
      return std::make_unique<SimulatedExecution>(std::move(artifact), BySlot(kernel, tensors));
    }
  }
  ABSL_UNREACHABLE();
}

}  // namespace opkiln::cli
