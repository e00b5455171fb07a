#include "compiler/plan/launch_plan.h"

#include <algorithm>
#include <array>
#include <map>
#include <span>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"

namespace opkiln {
namespace {

// The first and the last wave that touch a buffer.
struct Lifetime {
  int first = -1;
  int last = -1;
};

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
  std::map<int, bool> is_exclusive;  // By wave in use.
  for (const Step& step : steps) {
    int wave = 0;
    for (const BufferId id : BuffersOf(step)) wave = std::max(wave, written_in[id] + 1);
    for (const BufferId id : step.written) {
      // An assignment waits for the readers of the old contents.
      if (const auto slot = program.buffers[id].argument) {
        wave = std::max(wave, slot_free_from[*slot]);
      }
    }
    while (is_exclusive.contains(wave) && (step.runs_alone || is_exclusive[wave])) ++wave;
    is_exclusive[wave] = step.runs_alone;
    for (const BufferId id : step.written) {
      if (std::exchange(written_in[id], wave) < 0) lifetimes[id].first = wave;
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

// A buffer takes the smallest free block that is sure to hold it, or new memory.
Shape PlaceScratch(Program& program, std::span<const Lifetime> lifetimes, Extent& total_bytes) {
  std::multimap<int, BufferId> by_birth;
  for (BufferId id = 0; id < std::ssize(program.buffers); ++id) {
    if (program.buffers[id].is_scratch()) by_birth.emplace(lifetimes[id].first, id);
  }
  using Block = std::pair<Extent, Extent>;  // Size and offset.
  std::multimap<int, Block> in_use_until;
  std::multimap<Extent, Extent, decltype(&IsLikelyLess)> free_blocks(IsLikelyLess);
  Shape offsets(program.buffers.size());
  for (const auto [birth, id] : by_birth) {
    while (!in_use_until.empty() && in_use_until.begin()->first < birth) {
      free_blocks.insert(in_use_until.extract(in_use_until.begin()).mapped());
    }
    constexpr int64_t kAlignment = abi::kScratchAlignment;
    Block block = {program.formulas.CeilDiv(program.buffers[id].bytes(), kAlignment) * kAlignment,
                   total_bytes};
    const auto fit = free_blocks.lower_bound(block.first);
    if (fit != free_blocks.end() &&
        std::ranges::equal(fit->first.dimensions(), block.first.dimensions())) {
      block = *fit;
      free_blocks.erase(fit);
    } else {
      total_bytes = program.formulas.Add(total_bytes, block.first);
    }
    offsets[id] = block.second;
    in_use_until.emplace(lifetimes[id].last, block);
  }
  return offsets;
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

std::string Symbol(size_t function) { return absl::StrCat("step", function); }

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
  Extent scratch_bytes;
  Extent thread_scratch_bytes;
  const Shape offsets = PlaceScratch(program, lifetimes, scratch_bytes);

  std::vector<StepFunction*> distinct;
  absl::flat_hash_map<StepFunction*, size_t, ByFunction, ByFunction> numbers;
  for (size_t i = 0; i < steps.size(); ++i) {
    Step& step = steps[i];
    const auto [entry, is_new] = numbers.try_emplace(&step.function, distinct.size());
    if (is_new) distinct.push_back(&step.function);
    abi::Step planned = {.symbol = Symbol(entry->second),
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
    functions.push_back({Symbol(functions.size()), std::move(*function)});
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
