#include "client/runtime/ascend/global_memory.h"

#include <algorithm>
#include <format>
#include <ranges>

namespace opkiln::runtime::ascend {
namespace {

using abi::tile::kBlockBytes;

int64_t EndOf(const Region& region) {
  return region.start + (region.rows - 1) * region.pitch + region.row_bytes;
}

// Requires pitches that are not negative.
bool Overlap(const Region& a, const Region& b) {
  if (a.start >= EndOf(b) || b.start >= EndOf(a)) return false;
  for (int64_t i = 0, j = 0; i < a.rows && j < b.rows;) {
    const int64_t first = a.start + i * a.pitch;
    const int64_t second = b.start + j * b.pitch;
    if (first < second + b.row_bytes && second < first + a.row_bytes) return true;
    ++(first < second ? i : j);
  }
  return false;
}

}  // namespace

Accesses::Accesses(Allocation& allocation, bool may_write)
    : allocation_(allocation),
      may_write_(may_write),
      uses_(may_write ? allocation.bytes.size() / kBlockBytes + 1 : 0) {}

void Accesses::StartCore(int core) {
  core_ = core + 1;
  for (std::vector<Transfer>& transfers : transfers_) transfers.clear();
}

Fault Accesses::Touch(const Region& region, const Event& event, bool writes) {
  const int64_t size = std::ssize(allocation_.bytes);
  if (region.start < 0 || region.start > size || EndOf(region) > size) {
    return std::format("out of bounds: {} rows of {} bytes at {}, in a tensor of {} bytes",
                       region.rows, region.row_bytes, region.start, size);
  }
  if (writes && !allocation_.is_writable) return "a write to memory that may only be read";
  for (int64_t row = 0; row < region.rows; ++row) {
    const int64_t start = region.start + row * region.pitch;
    if (Fault fault = CheckWritten(start, region.row_bytes, writes)) return fault;
    if (Fault fault = CheckOtherCores(start, region.row_bytes, writes)) return fault;
  }
  return may_write_ ? CheckOtherPipes(region, event, writes) : std::nullopt;
}

Fault Accesses::CheckWritten(int64_t start, int64_t bytes, bool writes) {
  if (allocation_.is_written.empty()) return std::nullopt;
  const auto first = allocation_.is_written.begin() + start;
  if (writes) std::fill_n(first, bytes, true);
  if (writes || std::find(first, first + bytes, false) == first + bytes) return std::nullopt;
  return "a read of unwritten data in the workspace";
}

Fault Accesses::CheckOtherCores(int64_t start, int64_t bytes, bool writes) {
  if (!may_write_) return std::nullopt;
  for (int64_t block = start / kBlockBytes; block * kBlockBytes < start + bytes; ++block) {
    Use& use = uses_[block];
    const bool is_shared = use.core != Use::kNobody && use.core != core_;
    if (is_shared && (writes || use.is_written))
      return std::format("hazard: two cores share the block at {}, and one writes it",
                         block * kBlockBytes);
    use = {is_shared ? Use::kSeveral : core_, use.is_written || writes};
  }
  return std::nullopt;
}

Fault Accesses::CheckOtherPipes(const Region& region, const Event& event, bool writes) {
  for (size_t pipe = 0; pipe < transfers_.size(); ++pipe) {
    const bool other_writes = static_cast<Pipe>(pipe) == Pipe::kStore;
    if (!writes && !other_writes) continue;
    for (const Transfer& other : std::views::reverse(transfers_[pipe])) {
      if (other.time <= event.ended[pipe]) break;
      if (!Overlap(region, other.region)) continue;
      return event.RequireAfter(
          pipe, other.time, writes ? "overwrites global memory that" : "reads global memory that",
          other_writes ? "writing" : "reading");
    }
  }
  transfers_[static_cast<size_t>(event.pipe)].push_back({region, event.time});
  return std::nullopt;
}

}  // namespace opkiln::runtime::ascend
