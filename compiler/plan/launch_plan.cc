#include "compiler/plan/launch_plan.h"

#include <algorithm>
#include <map>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"

namespace opkiln {
namespace {

// The first and the last wave that touch a buffer.
struct Lifetime {
  int first = -1;
  int last = -1;
};

// Also gives each buffer's lifetime.
std::vector<int> AssignWaves(const Program& program, std::span<const LoweredStep> steps,
                             std::vector<Lifetime>& lifetimes) {
  std::vector<int> written_in(program.buffers.size(), -1);
  absl::flat_hash_map<int, int> slot_free_from;
  std::vector<int> waves;
  for (const LoweredStep& step : steps) {
    int wave = 0;
    for (const BufferId id : step.buffers) wave = std::max(wave, written_in[id] + 1);
    for (const BufferId id : step.written) {
      // An assignment waits for the readers of the old contents.
      if (const auto slot = program.buffers[id].argument) {
        wave = std::max(wave, slot_free_from[*slot]);
      }
    }
    for (const BufferId id : step.written) written_in[id] = lifetimes[id].first = wave;
    for (const BufferId id : step.buffers) {
      lifetimes[id].last = std::max(lifetimes[id].last, wave);
      if (const auto slot = program.buffers[id].argument) {
        slot_free_from[*slot] = std::max(slot_free_from[*slot], wave + 1);
      }
    }
    waves.push_back(wave);
  }
  return waves;
}

// A buffer takes the smallest free block that holds it, or new memory.
std::vector<uint64_t> PlaceScratch(const Program& program, std::span<const Lifetime> lifetimes,
                                   uint64_t& total_bytes) {
  std::multimap<int, BufferId> by_birth;
  for (BufferId id = 0; id < std::ssize(program.buffers); ++id) {
    if (!program.buffers[id].argument) by_birth.emplace(lifetimes[id].first, id);
  }
  using Block = std::pair<uint64_t, uint64_t>;  // Size and offset.
  std::multimap<int, Block> in_use_until;
  std::multimap<uint64_t, uint64_t> free_blocks;
  std::vector<uint64_t> offsets(program.buffers.size(), 0);
  for (const auto [birth, id] : by_birth) {
    while (!in_use_until.empty() && in_use_until.begin()->first < birth) {
      free_blocks.insert(in_use_until.extract(in_use_until.begin()).mapped());
    }
    constexpr uint64_t kAlignment = abi::kScratchAlignment;
    Block block = {(program.buffers[id].bytes() + kAlignment - 1) / kAlignment * kAlignment,
                   total_bytes};
    if (const auto fit = free_blocks.lower_bound(block.first); fit != free_blocks.end()) {
      block = *fit;
      free_blocks.erase(fit);
    } else {
      total_bytes += block.first;
    }
    offsets[id] = block.second;
    in_use_until.emplace(lifetimes[id].last, block);
  }
  return offsets;
}

struct ByFunction {
  size_t operator()(const loop::Function* f) const { return absl::HashOf(*f); }
  bool operator()(const loop::Function* a, const loop::Function* b) const { return *a == *b; }
};

}  // namespace

std::vector<NamedFunction> PlanLaunch(const Program& program, std::span<const LoweredStep> steps,
                                      abi::Artifact& artifact) {
  std::vector<Lifetime> lifetimes(program.buffers.size());
  const std::vector<int> waves = AssignWaves(program, steps, lifetimes);
  const std::vector<uint64_t> offsets = PlaceScratch(program, lifetimes, artifact.scratch_bytes);

  std::vector<NamedFunction> functions;
  absl::flat_hash_map<const loop::Function*, std::string, ByFunction, ByFunction> symbols;
  for (size_t i = 0; i < steps.size(); ++i) {
    const LoweredStep& step = steps[i];
    const auto [entry, is_new] =
        symbols.try_emplace(&step.function, absl::StrCat("step", functions.size()));
    if (is_new) functions.push_back({entry->second, &step.function});

    abi::Step planned = {.symbol = entry->second,
                         .task_count = step.task_count,
                         .task_cost = step.task_cost,
                         .wave = static_cast<uint32_t>(waves[i]),
                         .block_threads = static_cast<uint32_t>(step.function.block_threads)};
    for (const BufferId id : step.buffers) {
      const std::optional<int> slot = program.buffers[id].argument;
      planned.bindings.push_back(
          slot ? abi::Binding{abi::Binding::Kind::kArgument, static_cast<uint64_t>(*slot)}
               : abi::Binding{abi::Binding::Kind::kScratch, offsets[id]});
    }
    artifact.steps.push_back(std::move(planned));
    artifact.thread_scratch_bytes =
        std::max<uint64_t>(artifact.thread_scratch_bytes, step.thread_scratch_bytes);
  }
  std::ranges::stable_sort(artifact.steps, {}, &abi::Step::wave);
  return functions;
}

std::string PrintLaunchPlan(const abi::Artifact& artifact) {
  std::string out = absl::StrCat("scratch: ", artifact.scratch_bytes, " bytes, and ",
                                 artifact.thread_scratch_bytes, " per thread\n");
  for (const abi::Step& step : artifact.steps) {
    absl::StrAppend(&out, "wave ", step.wave, ": ", step.task_count, " tasks of ", step.symbol,
                    " on");
    for (const auto [kind, position] : step.bindings) {
      absl::StrAppend(&out, kind == abi::Binding::Kind::kArgument ? " argument" : " scratch+",
                      position);
    }
    out += "\n";
  }
  return out;
}

}  // namespace opkiln
