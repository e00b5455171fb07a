#include "compiler/plan/scratch.h"

#include <algorithm>
#include <functional>
#include <map>
#include <utility>
#include <vector>

#include "abi/artifact.h"

namespace opkiln {
namespace {

Extent AlignedBytes(Program& program, BufferId id) {
  constexpr int64_t kAlignment = abi::kScratchAlignment;
  return program.formulas.CeilDiv(program.buffers[id].bytes(), kAlignment) * kAlignment;
}

// The largest go first, each into the lowest gap that the buffers beside it in time leave.
void PlaceStatic(Program& program, std::span<const Lifetime> lifetimes,
                 std::vector<BufferId> buffers, ScratchLayout& layout) {
  struct Placed {
    int64_t begin = 0;
    int64_t end = 0;
    Lifetime lifetime;
  };
  std::ranges::stable_sort(buffers, std::greater(),
                           [&](BufferId id) { return program.buffers[id].bytes().value(); });
  std::vector<Placed> by_offset;
  int64_t total = 0;
  for (const BufferId id : buffers) {
    const int64_t size = AlignedBytes(program, id).value();
    int64_t offset = 0;
    for (const auto& [begin, end, other] : by_offset) {
      if (begin >= offset + size) break;
      if (other.first <= lifetimes[id].last && lifetimes[id].first <= other.last)
        offset = std::max(offset, end);
    }
    by_offset.insert(std::ranges::upper_bound(by_offset, offset, {}, &Placed::begin),
                     {offset, offset + size, lifetimes[id]});
    layout.offsets[id] = offset;
    total = std::max(total, offset + size);
  }
  layout.bytes = total;
}

// In order of time, each takes the smallest free block that is sure to hold it, or new memory.
void PlaceDynamic(Program& program, std::span<const Lifetime> lifetimes,
                  std::vector<BufferId> buffers, ScratchLayout& layout) {
  std::ranges::stable_sort(buffers, {}, [&](BufferId id) { return lifetimes[id].first; });
  using Block = std::pair<Extent, Extent>;  // Size and offset.
  std::multimap<int, Block> in_use_until;
  std::multimap<Extent, Extent, decltype(&IsLikelyLess)> free_blocks(IsLikelyLess);
  for (const BufferId id : buffers) {
    while (!in_use_until.empty() && in_use_until.begin()->first < lifetimes[id].first) {
      free_blocks.insert(in_use_until.extract(in_use_until.begin()).mapped());
    }
    Block block = {AlignedBytes(program, id), layout.bytes};
    const auto fit = free_blocks.lower_bound(block.first);
    if (fit != free_blocks.end() &&
        std::ranges::equal(fit->first.dimensions(), block.first.dimensions())) {
      block = *fit;
      free_blocks.erase(fit);
    } else {
      layout.bytes = program.formulas.Add(layout.bytes, block.first);
    }
    layout.offsets[id] = block.second;
    in_use_until.emplace(lifetimes[id].last, block);
  }
}

}  // namespace

ScratchLayout PlaceScratch(Program& program, std::span<const Lifetime> lifetimes) {
  std::vector<BufferId> fixed;
  std::vector<BufferId> dynamic;
  for (BufferId id = 0; id < std::ssize(program.buffers); ++id) {
    const Buffer& buffer = program.buffers[id];
    if (buffer.is_scratch()) (buffer.elements.is_static() ? fixed : dynamic).push_back(id);
  }
  ScratchLayout layout = {Shape(program.buffers.size())};
  PlaceStatic(program, lifetimes, std::move(fixed), layout);
  PlaceDynamic(program, lifetimes, std::move(dynamic), layout);
  return layout;
}

}  // namespace opkiln
