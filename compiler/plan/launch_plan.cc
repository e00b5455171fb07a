#include "compiler/plan/launch_plan.h"

#include <algorithm>
#include <array>
#include <span>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "compiler/plan/scratch.h"

namespace opkiln {
namespace {

std::vector<BufferId> BuffersOf(const Step& step) {
  std::vector<BufferId> buffers;
  for (const StepParameter& parameter : step.parameters) {
    if (const BufferId* id = std::get_if<BufferId>(&parameter)) buffers.push_back(*id);
  }
  return buffers;
}

// Also gives each buffer's lifetime.
std::vector<int> AssignWaves(const Program& program, std::span<const Step> steps,
                             std::vector<Lifetime>& lifetimes) {
  std::vector<int> written_in(program.buffers.size(), -1);
  absl::flat_hash_map<int, int> slot_free_from;
  std::vector<int> waves;
  // No step moves ahead of one that runs alone, which would keep its results for longer.
  int first_open_wave = 0;
  int wave_count = 0;
  for (const Step& step : steps) {
    int wave = step.runs_alone ? wave_count : first_open_wave;
    const auto waits_for = [&](BufferId id) {
      return !step.writes_independently || std::ranges::count(step.written, id) == 0;
    };
    for (const BufferId id : BuffersOf(step)) {
      if (waits_for(id)) wave = std::max(wave, written_in[id] + 1);
    }
    for (const BufferId id : step.written) {
      // An assignment waits for the readers of the old contents.
      const Buffer& buffer = program.buffers[id];
      if (buffer.overwrites_input) wave = std::max(wave, slot_free_from[buffer.argument.value()]);
    }

    wave_count = std::max(wave_count, wave + 1);
    if (step.runs_alone) first_open_wave = wave_count;
    for (const BufferId id : step.written) {
      lifetimes[id].first = written_in[id] < 0 ? wave : std::min(lifetimes[id].first, wave);
      written_in[id] = std::max(written_in[id], wave);
    }
    for (const BufferId id : BuffersOf(step)) {
      lifetimes[id].last = std::max(lifetimes[id].last, wave);
      if (const auto slot = program.buffers[id].argument) {
        slot_free_from[*slot] = std::max(slot_free_from[*slot], wave + 1);
      }
    }
    waves.push_back(wave);
  }
  return waves;
}

abi::Binding BindingOf(const StepParameter& parameter, Program& program, const Shape& offsets) {
  using Kind = abi::Binding::Kind;
  if (const Extent* size = std::get_if<Extent>(&parameter))
    return {Kind::kNumber, program.formulas.Encode(*size)};
  const BufferId id = std::get<BufferId>(parameter);
  if (const std::optional<int> slot = program.buffers[id].argument) return {Kind::kArgument, *slot};
  return {Kind::kScratch, program.formulas.Encode(offsets[id])};
}

std::string PrintSize(abi::Size size) {
  return size >= 0 ? absl::StrCat(size) : absl::StrCat("#", ~size);
}

struct ByFunction {
  size_t operator()(const StepFunction* f) const { return absl::HashOf(*f); }
  bool operator()(const StepFunction* a, const StepFunction* b) const { return *a == *b; }
};

std::string StepSymbol(size_t function) { return absl::StrCat("step", function); }

uint32_t BlockThreads(const StepFunction& function) {
  const auto* const loops = std::get_if<loop::Function>(&function);
  return loops != nullptr ? loops->block_threads : 0;
}

}  // namespace

std::vector<NamedFunction> PlanLaunch(Program& program, std::vector<Step> steps,
                                      abi::Artifact& artifact) {
  std::vector<Lifetime> lifetimes(program.buffers.size());
  const std::vector<int> waves = AssignWaves(program, steps, lifetimes);
  Formulas& formulas = program.formulas;
  Extent thread_scratch_bytes;
  const auto [offsets, scratch_bytes] = PlaceScratch(program, lifetimes);

  std::vector<StepFunction*> distinct;
  absl::flat_hash_map<StepFunction*, size_t, ByFunction, ByFunction> numbers;
  for (size_t i = 0; i < steps.size(); ++i) {
    Step& step = steps[i];
    const auto [entry, is_new] = numbers.try_emplace(&step.function, distinct.size());
    if (is_new) distinct.push_back(&step.function);
    abi::Step planned = {.symbol = StepSymbol(entry->second),
                         .task_count = formulas.Encode(step.task_count),
                         .task_cost = formulas.Encode(step.task_cost),
                         .wave = static_cast<uint32_t>(waves[i]),
                         .block_threads = BlockThreads(step.function)};
    for (const StepParameter& parameter : step.parameters)
      planned.bindings.push_back(BindingOf(parameter, program, offsets));
    artifact.steps.push_back(std::move(planned));
    if (step.thread_scratch_bytes != 0)
      thread_scratch_bytes = formulas.Max(thread_scratch_bytes, step.thread_scratch_bytes);
  }
  std::ranges::stable_sort(artifact.steps, {}, &abi::Step::wave);
  artifact.scratch_bytes = formulas.Encode(scratch_bytes);
  artifact.thread_scratch_bytes = formulas.Encode(thread_scratch_bytes);
  artifact.formulas = formulas.list();

  std::vector<NamedFunction> functions;
  for (StepFunction* function : distinct)
    functions.push_back({StepSymbol(functions.size()), std::move(*function)});
  return functions;
}

std::string PrintLaunchPlan(const abi::Artifact& artifact) {
  constexpr std::array kOpNames = {"extent",      "stride",    "add", "subtract", "multiply",
                                   "divide_down", "divide_up", "min", "max",      "threads"};
  constexpr std::array kKindNames = {" argument", " scratch+", " "};
  std::string out;
  for (size_t i = 0; i < artifact.formulas.size(); ++i) {
    const auto [op, a, b] = artifact.formulas[i];
    absl::StrAppend(&out, "#", i, " = ", kOpNames.at(static_cast<size_t>(op)), "(", PrintSize(a),
                    ", ", PrintSize(b), ")\n");
  }
  for (const auto& [value, least, most, reason] : artifact.preconditions)
    absl::StrAppend(&out, least, " <= ", PrintSize(value), " <= ", most, ", since ", reason, "\n");
  absl::StrAppend(&out, "scratch: ", PrintSize(artifact.scratch_bytes), " bytes, and ",
                  PrintSize(artifact.thread_scratch_bytes), " per thread\n");
  for (const abi::Step& step : artifact.steps) {
    absl::StrAppend(&out, "wave ", step.wave, ": ", PrintSize(step.task_count), " tasks of ",
                    step.symbol, " on");
    for (const auto [kind, position] : step.bindings) {
      absl::StrAppend(&out, kKindNames.at(static_cast<size_t>(kind)), PrintSize(position));
    }
    out += "\n";
  }
  return out;
}

}  // namespace opkiln
