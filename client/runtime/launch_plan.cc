#include "client/runtime/launch_plan.h"

#include <algorithm>
#include <atomic>
#include <optional>
#include <string>
#include <utility>

#include "base/arithmetic.h"
#include "client/runtime/artifact.h"
#include "client/runtime/buffer.h"
#include "client/runtime/float_mode.h"
#include "client/runtime/thread_local_lease.h"

namespace opkiln::runtime {
namespace {

// In nanoseconds. Below the first, sharing a wave costs about what it saves; the second makes the
// price of claiming a piece negligible.
constexpr double kMinParallelCost = 10'000;
constexpr int64_t kPieceCost = 1'000;

// Keeps a wave's count of pieces far from overflow.
constexpr int64_t kMaxPiecesPerStep = int64_t{1} << 24;

// Makes `buffer` hold at least `size` bytes. Its contents are lost if it has to grow.
bool Reserve(Buffer& buffer, size_t size) {
  if (buffer.size() >= size) return true;
  buffer = Buffer();
  Result<Buffer> larger = Buffer::Allocate(size);
  if (!larger.ok()) return false;
  buffer = *std::move(larger);
  return true;
}

Status NoScratch(size_t size) {
  return {StatusCode::kOutOfMemory,
          "cannot allocate " + std::to_string(size) + " bytes of scratch memory"};
}

}  // namespace

struct LaunchPlan::Workspace {
  Buffer memory;
  Schedule schedule;
};

class LaunchPlan::WaveWork final : public Work {
 public:
  WaveWork(std::span<const Step> steps, void* const* pointers, size_t thread_scratch_bytes)
      : steps_(steps), pointers_(pointers), thread_scratch_bytes_(thread_scratch_bytes) {}

  void Run(int64_t begin, int64_t end) noexcept override {
    thread_local Buffer reused;
    Buffer& scratch = reused;
    if (!Reserve(scratch, thread_scratch_bytes_)) {
      out_of_memory_.store(true, std::memory_order_relaxed);
      return;
    }
    const DefaultFloatMode mode;
    auto step = std::ranges::upper_bound(steps_, begin, {}, &Step::end_piece);
    for (; step != steps_.end() && step->first_piece < end; ++step) {
      const auto task_at = [&](int64_t piece) {
        if (piece >= step->end_piece) return step->task_count;
        return std::max<int64_t>(piece - step->first_piece, 0) * step->tasks_per_piece;
      };
      const abi::StepStatus status = step->function(pointers_ + step->first_binding, scratch.data(),
                                                    task_at(begin), task_at(end));
      if (status != abi::StepStatus::kOk) failure_.store(status, std::memory_order_relaxed);
    }
  }

  Status status() const {
    if (out_of_memory_.load(std::memory_order_relaxed)) return NoScratch(thread_scratch_bytes_);
    const abi::StepStatus failure = failure_.load(std::memory_order_relaxed);
    return failure == abi::StepStatus::kOk ? Status() : StepFailure(failure);
  }

 private:
  std::span<const Step> steps_;
  void* const* pointers_;
  size_t thread_scratch_bytes_;
  std::atomic<abi::StepStatus> failure_ = abi::StepStatus::kOk;
  std::atomic<bool> out_of_memory_ = false;
};

Result<LaunchPlan> LaunchPlan::Create(const abi::Artifact& artifact, const CodeImage& code) {
  LaunchPlan plan;
  plan.scratch_bytes_ = artifact.scratch_bytes;
  plan.thread_scratch_bytes_ = artifact.thread_scratch_bytes;
  plan.steps_ = artifact.steps;
  for (const abi::Step& step : artifact.steps) {
    if (plan.functions_.emplace_back(code.Find(step.symbol)) == nullptr) {
      return Status(StatusCode::kBadArtifact,
                    "the artifact's code has no function '" + step.symbol + "'");
    }
    plan.bindings_.insert(plan.bindings_.end(), step.bindings.begin(), step.bindings.end());
  }
  if (artifact.formulas.empty()) plan.BuildSchedule({}, plan.static_schedule_);
  return plan;
}

void LaunchPlan::BuildSchedule(const FormulaValues& values, Schedule& schedule) const {
  auto& [steps, waves] = schedule;
  steps.clear();
  waves.clear();
  std::optional<uint32_t> open_wave;
  size_t bindings = 0;
  for (size_t i = 0; i < steps_.size(); ++i) {
    const abi::Step& step = steps_[i];
    const size_t first_binding = std::exchange(bindings, bindings + step.bindings.size());
    const int64_t tasks = abi::ValueOf(step.task_count, values);
    const int64_t cost = std::max<int64_t>(abi::ValueOf(step.task_cost, values), 1);
    if (tasks == 0) continue;
    if (std::exchange(open_wave, step.wave) != step.wave)
      waves.push_back({.first_step = steps.size()});
    Wave& wave = waves.back();
    const int64_t tasks_per_piece =
        std::max(CeilDiv(kPieceCost, cost), CeilDiv(tasks, kMaxPiecesPerStep));
    const int64_t first_piece = wave.pieces;
    wave.pieces += CeilDiv(tasks, tasks_per_piece);
    wave.cost += static_cast<double>(tasks) * static_cast<double>(cost);
    ++wave.step_count;
    steps.push_back({.function = functions_[i],
                     .first_binding = first_binding,
                     .task_count = tasks,
                     .tasks_per_piece = tasks_per_piece,
                     .first_piece = first_piece,
                     .end_piece = wave.pieces});
  }
}

Status LaunchPlan::Run(std::span<const TensorRef> tensors, const FormulaValues& values,
                       TaskRunner* runner) const {
  // One block holds the steps' parameters and then, on its own cache lines, the scratch.
  const size_t table_bytes =
      (bindings_.size() * sizeof(void*) / abi::kScratchAlignment + 1) * abi::kScratchAlignment;
  const size_t scratch_bytes = abi::ValueOf(scratch_bytes_, values);
  const ThreadLocalLease<Workspace> workspace;
  Buffer& memory = workspace->memory;
  if (!Reserve(memory, table_bytes + scratch_bytes + abi::kIdleReadBytes))
    return NoScratch(scratch_bytes);
  void** pointers = reinterpret_cast<void**>(memory.data());
  for (size_t i = 0; i < bindings_.size(); ++i) {
    pointers[i] = ParameterFor(bindings_[i], tensors, values, memory.data() + table_bytes);
  }

  if (!values.empty()) BuildSchedule(values, workspace->schedule);
  const auto& [steps, waves] = values.empty() ? static_schedule_ : workspace->schedule;
  for (const Wave& wave : waves) {
    WaveWork work({&steps[wave.first_step], wave.step_count}, pointers,
                  abi::ValueOf(thread_scratch_bytes_, values));
    if (runner != nullptr && wave.pieces > 1 && wave.cost >= kMinParallelCost) {
      runner->ParallelFor(wave.pieces, work);
    } else {
      work.Run(0, wave.pieces);
    }
    if (Status status = work.status(); !status.ok()) return status;
  }
  return {};
}

}  // namespace opkiln::runtime
