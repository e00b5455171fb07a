#include <algorithm>
#include <cstring>
#include <utility>

#include "abi/device.h"
#include "absl/functional/function_ref.h"
#include "absl/time/clock.h"
#include "base/status_macros.h"
#include "cli/binding.h"
#include "cli/command.h"
#include "cli/execution.h"
#include "cli/host_tensor.h"
#include "cli/reference.h"
#include "cli/report.h"

namespace opkiln::cli {
namespace {

using BenchArguments = OptionGroups<GraphOptions, LaunchOptions, ReportOptions>;

// A measurement goes on until both minimums are reached.
struct Budget {
  size_t runs = 0;
  absl::Duration time;
};

constexpr Budget kCompileWarmUp = {1, absl::ZeroDuration()};
constexpr Budget kCompiles = {3, absl::ZeroDuration()};
constexpr Budget kLaunchWarmUp = {5, absl::Milliseconds(50)};
constexpr Budget kLaunches = {15, absl::Milliseconds(400)};

// The share of abnormal values from which a CPU's slow paths would show in the time.
constexpr double kDriftThreshold = 1e-3;

using Trial = absl::FunctionRef<absl::StatusOr<absl::Duration>()>;

absl::StatusOr<absl::Duration> Median(const Budget& budget, Trial trial) {
  std::vector<absl::Duration> times;
  const absl::Time end = absl::Now() + budget.time;
  while (times.size() < budget.runs || absl::Now() < end) {
    OPKILN_ASSIGN_OR_RETURN(const absl::Duration time, trial());
    times.push_back(time);
  }
  const auto middle = times.begin() + std::ssize(times) / 2;
  std::ranges::nth_element(times, middle);
  return *middle;
}

absl::StatusOr<absl::Duration> WarmMedian(const Budget& warm_up, const Budget& budget,
                                          Trial trial) {
  OPKILN_RETURN_IF_ERROR(Median(warm_up, trial).status());
  return Median(budget, trial);
}

// The share of a tensor's elements that are NaN, infinite or, in its arithmetic type, denormal.
double AbnormalShare(const HostTensor& tensor) {
  const DType dtype = tensor.argument.dtype;
  const std::span<const std::byte> bytes = tensor.bytes();
  if (!IsFloat(dtype) || bytes.empty()) return 0;
  // Masks for the top 16 bits, which hold the whole exponent.
  uint16_t exponent_mask = 0x7f80;
  if (dtype == DType::kF16) exponent_mask = 0x7c00;
  if (dtype == DType::kF64) exponent_mask = 0x7ff0;
  const size_t width = ByteWidth(dtype);
  size_t abnormal_bytes = 0;
  for (size_t offset = 0; offset < bytes.size(); offset += width) {
    uint64_t bits = 0;
    std::memcpy(&bits, &bytes[offset], width);
    bits <<= 64 - 8 * width;
    const uint64_t exponent = (bits >> 48) & exponent_mask;
    const bool denormal = exponent == 0 && bits << 1 != 0 && dtype != DType::kF16;
    if (denormal || exponent == exponent_mask) abnormal_bytes += width;
  }
  return static_cast<double>(abnormal_bytes) / static_cast<double>(bytes.size());
}

// The inputs that a kernel assigns to, with their first values.
class AssignedInputs {
 public:
  explicit AssignedInputs(std::span<const HostTensor> tensors) {
    for (const HostTensor& tensor : tensors) {
      if (!tensor.is_input() || !tensor.is_result()) continue;
      saved_.emplace_back(&tensor, std::vector(tensor.bytes().begin(), tensor.bytes().end()));
    }
  }

  void Restore() const {
    for (const auto& [tensor, bytes] : saved_) std::ranges::copy(bytes, tensor->buffer.data());
  }

  double SumOfAbnormalShares() const {
    double sum = 0;
    for (const auto& [tensor, bytes] : saved_) sum += AbnormalShare(*tensor);
    return sum;
  }

 private:
  std::vector<std::pair<const HostTensor*, std::vector<std::byte>>> saved_;
};

// Launches follow one another as in a training loop, each on the values that the last one assigned.
// Restoring those disturbs the caches, so it is done only if they turn out to drift.
absl::StatusOr<absl::Duration> TimeLaunches(Execution& execution, const AssignedInputs& assigned) {
  const auto launch = [&] { return execution.Launch(); };
  const auto restore_and_launch = [&]() -> absl::StatusOr<absl::Duration> {
    assigned.Restore();
    OPKILN_RETURN_IF_ERROR(execution.Upload());
    return execution.Launch();
  };
  OPKILN_RETURN_IF_ERROR(restore_and_launch().status());
  OPKILN_RETURN_IF_ERROR(execution.Download());
  const double at_first = assigned.SumOfAbnormalShares();

  // An assigned integer can also drift into a division by zero.
  absl::StatusOr<absl::Duration> time = WarmMedian(kLaunchWarmUp, kLaunches, launch);
  OPKILN_RETURN_IF_ERROR(execution.Download());
  if (time.ok() && assigned.SumOfAbnormalShares() <= at_first + kDriftThreshold) return time;
  return WarmMedian(kLaunchWarmUp, kLaunches, restore_and_launch);
}

double BytesMoved(std::span<const HostTensor> tensors) {
  size_t bytes = 0;
  for (const HostTensor& tensor : tensors) {
    if (tensor.is_input()) bytes += tensor.buffer.size();
    if (tensor.is_result()) bytes += tensor.buffer.size();
  }
  return static_cast<double>(bytes);
}

absl::Status Bench(const client::Client& client, const BenchArguments& options) {
  if (abi::DeviceOf(options.target) == abi::Device::kAscend) {
    return absl::InvalidArgumentError(
        options.target + " is only simulated, so it has no times; `opkiln run` counts its bytes");
  }
  OPKILN_ASSIGN_OR_RETURN(const auto source, client::GraphSource::FromFile(options.file));
  client::CompiledKernel kernel;
  const auto compile = [&]() -> absl::StatusOr<absl::Duration> {
    const absl::Time start = absl::Now();
    OPKILN_ASSIGN_OR_RETURN(kernel, client.Compile(source, {.target = options.target,
                                                            .bypass_cache = true,
                                                            .tile = options.tile}));
    return absl::Now() - start;
  };
  OPKILN_ASSIGN_OR_RETURN(const absl::Duration compile_time,
                          WarmMedian(kCompileWarmUp, kCompiles, compile));

  OPKILN_ASSIGN_OR_RETURN(Graph bound, BindRequest(source.contents(), options.dimensions, ""));
  OPKILN_ASSIGN_OR_RETURN(const auto parameters, BindParameters(kernel, bound));
  OPKILN_ASSIGN_OR_RETURN(const std::vector<HostTensor> tensors, AllocateTensors(parameters));
  OPKILN_ASSIGN_OR_RETURN(const auto execution, PrepareExecution(kernel, tensors, options.threads));
  Reference(std::move(bound), tensors).Randomize(options.seed);
  OPKILN_ASSIGN_OR_RETURN(const absl::Duration run_time,
                          TimeLaunches(*execution, AssignedInputs(tensors)));

  PrintReport({{"compile_ms", absl::ToDoubleMilliseconds(compile_time)},
               {"run_ms", absl::ToDoubleMilliseconds(run_time)},
               {"gb_per_s", BytesMoved(tensors) / absl::ToDoubleNanoseconds(run_time)}},
              options.json);
  return absl::OkStatus();
}

}  // namespace

void DefineBench(Command& command) { command.Runs(Bench).AddTo(command); }

}  // namespace opkiln::cli
