// Finds the slow kinds among many requests. For each it prints, separated by tabs, the time of each
// compiler stage, and the kernel's time beside that of only reading its inputs and writing its
// results.

#include <CLI/CLI.hpp>
#include <algorithm>
#include <cstring>
#include <filesystem>
#include <map>
#include <numeric>
#include <string>
#include <vector>

#include "abi/artifact_codec.h"
#include "absl/functional/function_ref.h"
#include "absl/strings/str_format.h"
#include "absl/time/clock.h"
#include "base/file.h"
#include "base/status_macros.h"
#include "client/runtime/buffer.h"
#include "client/runtime/kernel.h"
#include "client/runtime/thread_pool.h"
#include "compiler/compile.h"
#include "compiler/graph/canonical.h"
#include "compiler/graph/limits.h"
#include "compiler/import/import.h"
#include "compiler/interpreter/interpreter.h"

namespace opkiln {
namespace {

struct Options {
  std::string target = "x86-64-v4";
  int compiles = 3;
  int run_ms = 20;
  int64_t max_bytes = int64_t{1} << 29;
};

double Median(std::vector<double> values) {
  const auto middle = values.begin() + std::ssize(values) / 2;
  std::ranges::nth_element(values, middle);
  return *middle;
}

double MedianMicroseconds(absl::Duration budget, absl::FunctionRef<void()> call) {
  constexpr size_t kMinCalls = 5;
  call();
  std::vector<double> times;
  for (const absl::Time end = absl::Now() + budget;
       times.size() < kMinCalls || absl::Now() < end;) {
    const absl::Time start = absl::Now();
    call();
    times.push_back(absl::ToDoubleMicroseconds(absl::Now() - start));
  }
  return Median(times);
}

// The least that any kernel must do: each piece reads or writes its share of every argument.
class MemoryBaseline final : public runtime::Work {
 public:
  MemoryBaseline(std::span<const abi::Argument> arguments, std::span<const runtime::Buffer> buffers)
      : arguments_(arguments), buffers_(buffers) {}

  int64_t bytes() const {
    return std::transform_reduce(buffers_.begin(), buffers_.end(), int64_t{0}, std::plus(),
                                 [](const runtime::Buffer& buffer) { return buffer.size(); });
  }
  int64_t pieces() const { return bytes() / kPieceBytes + 1; }

  void Run(int64_t begin, int64_t end) noexcept override {
    for (size_t slot = 0; slot < buffers_.size(); ++slot) {
      const size_t size = buffers_[slot].size();
      std::byte* const first = buffers_[slot].data() + size * begin / pieces();
      std::byte* const last = buffers_[slot].data() + size * end / pieces();
      if (arguments_[slot].access != abi::Access::kRead) {
        std::memset(first, 0, last - first);
        continue;
      }
      for (const volatile std::byte* line = first; line < last; line += kLineBytes) (void)*line;
    }
  }

 private:
  static constexpr int64_t kLineBytes = 64;
  static constexpr int64_t kPieceBytes = int64_t{1} << 18;

  std::span<const abi::Argument> arguments_;
  std::span<const runtime::Buffer> buffers_;
};

absl::StatusOr<std::string> TimeLaunches(const Graph& graph, const abi::Artifact& artifact,
                                         const Options& options) {
  static auto* const pool = new runtime::ThreadPool;
  const auto kernel = runtime::Kernel::Load(abi::EncodeArtifact(artifact));
  if (!kernel.ok()) return absl::InternalError(kernel.status().message());
  if (!artifact.formulas.empty()) return absl::InvalidArgumentError("its shapes are dynamic");
  std::vector<runtime::TensorRef> tensors;
  std::vector<runtime::Buffer> buffers;
  for (const abi::Argument& argument : artifact.arguments) {
    tensors.push_back({nullptr, argument.dtype, argument.shape, argument.strides});
    auto buffer = runtime::Buffer::Allocate(runtime::ByteSize(tensors.back()));
    if (!buffer.ok()) return absl::ResourceExhaustedError(buffer.status().message());
    tensors.back().data = buffers.emplace_back(*std::move(buffer)).data();
  }
  MemoryBaseline floor(artifact.arguments, buffers);
  if (floor.bytes() > options.max_bytes) return absl::ResourceExhaustedError("it is too large");
  size_t slot = 0;
  for (const Tensor& input : RandomInputs(graph, 0))
    std::ranges::copy(input.bytes, buffers[slot++].data());

  const absl::Duration budget = absl::Milliseconds(options.run_ms);
  runtime::Status status;
  const double run = MedianMicroseconds(budget, [&] { status = kernel->Launch(tensors, pool); });
  if (!status.ok()) return absl::InternalError(status.message());
  const double least =
      MedianMicroseconds(budget, [&] { pool->ParallelFor(floor.pieces(), floor); });
  return absl::StrFormat("\tbytes=%d\trun_us=%.2f\tfloor_us=%.2f", floor.bytes(), run, least);
}

absl::StatusOr<std::string> Survey(const std::string& file, const Options& options) {
  OPKILN_ASSIGN_OR_RETURN(const Target target, FindTarget(options.target));
  OPKILN_ASSIGN_OR_RETURN(const std::string bytes, ReadFile(file, kMaxRequestBytes));
  OPKILN_ASSIGN_OR_RETURN(const Graph imported, ImportGraph(bytes));
  const Graph graph = Canonicalize(imported).graph;
  Compilation compiled;
  std::map<std::string, std::vector<double>> stage_times;
  for (int i = 0; i < options.compiles; ++i) {
    OPKILN_ASSIGN_OR_RETURN(compiled, Compile(graph, target));
    for (const StageReport& stage : compiled.stages)
      stage_times[stage.name].push_back(absl::ToDoubleMilliseconds(stage.time));
  }
  std::string row;
  for (const StageReport& stage : compiled.stages)
    absl::StrAppendFormat(&row, "\t%s_ms=%.3f", stage.name, Median(stage_times[stage.name]));
  if (options.run_ms == 0) return row;
  OPKILN_ASSIGN_OR_RETURN(const std::string times, TimeLaunches(graph, compiled.artifact, options));
  return row + times;
}

}  // namespace
}  // namespace opkiln

int main(int argc, char** argv) {
  opkiln::Options options;
  std::vector<std::string> files;
  CLI::App app("Times compiles by stage, and kernels against the memory floor.");
  app.option_defaults()->always_capture_default();
  app.add_option("--target", options.target);
  app.add_option("--compiles", options.compiles)->check(CLI::PositiveNumber);
  app.add_option("--run-ms", options.run_ms, "How long to launch each kernel; 0 for not at all");
  app.add_option("--max-bytes", options.max_bytes, "Larger requests are not launched");
  app.add_option("files", files)->required();
  CLI11_PARSE(app, argc, argv);
  for (const std::string& file : files) {
    const absl::StatusOr<std::string> row = opkiln::Survey(file, options);
    if (row.ok()) {
      absl::PrintF("%s%s\n", std::filesystem::path(file).stem().string(), *row);
    } else {
      absl::FPrintF(stderr, "%s: %s\n", file, row.status().message());
    }
  }
  return 0;
}
