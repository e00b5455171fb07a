#include "compiler/backends/cuda/block.h"

#include <algorithm>
#include <bit>
#include <utility>
#include <vector>

#include "abi/artifact.h"
#include "compiler/loop/evaluator.h"

namespace opkiln::cuda {
namespace {

// What a block may have without asking the driver.
constexpr int64_t kMaxSharedBytes = 48 << 10;
constexpr int kBankBytes = 4;

// How many of the threads that differ only in `place` share a warp.
int ThreadsInWarp(const GridIndex& place) {
  return std::clamp(kWarpSize / place.spacing, 1, place.dimension->threads);
}

loop::Value Read(loop::Builder& builder, loop::Opcode index) {
  return builder.Pure({.opcode = index, .type = builder.TypeOf(builder.Index(0))});
}

}  // namespace

using loop::Copies;
using loop::Opcode;
using loop::Value;

Block::Block(StepBuilder& builder, const Schedule& schedule)
    : builder_(builder),
      owners_(schedule.owners()),
      along_{&schedule.along},
      across_{&schedule.across} {
  GridIndex& fast = schedule.along_is_innermost ? along_ : across_;
  GridIndex& slow = schedule.along_is_innermost ? across_ : along_;
  slow.spacing = fast.dimension->threads;
  const auto split = [&](Value whole, const Extent& fast_count, const Extent& slow_count,
                         Value GridIndex::* part) {
    fast.*part = slow_count == 1 && fast_count.MayExceed(1)
                     ? whole
                     : builder.WithSize(ScalarOp::kRem, whole, fast_count);
    slow.*part =
        slow_count == 1 ? builder.Index(0) : builder.WithSize(ScalarOp::kDiv, whole, fast_count);
  };
  split(Read(builder, Opcode::kThreadIndex), fast.dimension->threads, slow.dimension->threads,
        &GridIndex::thread);
  split(builder.WithNumber(ScalarOp::kDiv, Read(builder, Opcode::kBlockIndex), owners_),
        fast.dimension->blocks, slow.dimension->blocks, &GridIndex::block);
}

// By a hash, since offsets are multiples of a row's length.
std::optional<Value> Block::Owns(Value offset) {
  if (owners_ == 1) return std::nullopt;
  const auto with = [&](ScalarOp op, Value value, uint32_t number) {
    return builder_.Binary(op, builder_.Convert(value, DType::kU32),
                           builder_.Constant({DType::kU32}, number));
  };
  const Value owner = with(ScalarOp::kShiftRight, with(ScalarOp::kMul, offset, 0x9e3779b9),
                           32 - std::countr_zero<uint32_t>(owners_));
  return builder_.Binary(ScalarOp::kEqual, owner,
                         with(ScalarOp::kRem, Read(builder_, Opcode::kBlockIndex), owners_));
}

void Block::Barrier() { builder_.Ordered({.opcode = Opcode::kBarrier}); }

void Block::ReleaseShared() {
  if (std::exchange(shared_in_use_, 0) > 0) Barrier();
}

Value Block::TakeShared(DType dtype, int64_t bytes) {
  if (shared_in_use_ + bytes > kMaxSharedBytes) ReleaseShared();
  const Value memory =
      builder_.Pure({.opcode = Opcode::kShared, .type = {dtype}, .number = shared_in_use_});
  shared_in_use_ += bytes;
  shared_bytes_ = std::max(shared_bytes_, shared_in_use_);
  return memory;
}

Block Block::Transposed(const Schedule& transposed) const {
  Block block = *this;
  block.along_ = {&transposed.along, across_.thread, along_.block, across_.spacing};
  block.across_ = {&transposed.across, along_.thread, across_.block, along_.spacing};
  return block;
}

Copies Block::TransposeBack(const Copies& values) {
  const DType dtype = builder_.TypeOf(values.front()).dtype;
  // The padding puts a column's elements in different banks.
  const int64_t pitch = kWarpSize + CeilDiv(kBankBytes, ByteWidth(dtype));
  const Value tile =
      TakeShared(dtype, RoundUp(kWarpSize * pitch * ByteWidth(dtype), abi::kGpuAlignment));
  const auto at = [&](const GridIndex& row, const GridIndex& column) {
    return builder_.Advance(builder_.Advance(tile, row.thread, pitch), column.thread, 1);
  };
  const int64_t apart = along_.dimension->threads;
  for (int64_t copy = 0; copy < std::ssize(values); ++copy) {
    builder_.Store(at(along_, across_), values[copy],
                   {.offset = copy * apart * pitch, .active_lanes = 1});
  }
  Barrier();
  Copies transposed;
  for (int64_t copy = 0; copy < std::ssize(values); ++copy) {
    transposed.push_back(
        builder_.Load(at(across_, along_), 1, {.offset = copy * apart, .active_lanes = 1}));
  }
  return transposed;
}

Value Block::Exchange(Value value, int bit) {
  return builder_.Ordered({.opcode = Opcode::kWarpExchange,
                           .type = builder_.TypeOf(value),
                           .operands = {value},
                           .number = bit});
}

Value Block::WarpOf(const GridIndex& place) {
  return builder_.WithNumber(ScalarOp::kDiv, place.thread, ThreadsInWarp(place));
}

Value Block::ReduceInWarp(const GridIndex& place, Partial partial, int threads) {
  Value value = partial.value;
  for (int distance = 1; distance < threads; distance *= 2) {
    value = builder_.Binary(CombiningOp(partial.combiner), value,
                            Exchange(value, distance * place.spacing));
  }
  return value;
}

void Block::AllReduce(const GridIndex& place, std::span<Partial> partials) {
  for (Partial& partial : partials)
    partial.value = ReduceInWarp(place, partial, ThreadsInWarp(place));
  ShareAmongWarps(place, partials, [&](size_t i, const Copies&, const Copies& values, int readers) {
    Partial& partial = partials[i];
    partial.value = loop::CombineAll(builder_, partial.combiner, values);
    partial.value = ReduceInWarp(place, partial, readers);
  });
}

std::vector<Prefix> Block::ScanAlong(std::span<const Partial> partials) {
  const auto identity = [&](const Partial& partial) {
    const loop::Type type = builder_.TypeOf(partial.value);
    return builder_.Constant(type, IdentityBits(partial.combiner, type.dtype));
  };
  // Groups of threads double, and the upper half of each gains the lower half's total.
  std::vector<Prefix> prefixes;
  std::vector<Partial> totals;
  for (const Partial& partial : partials) {
    const ScalarOp op = CombiningOp(partial.combiner);
    auto& [before, total] = prefixes.emplace_back(identity(partial), partial.value);
    for (int distance = 1; distance < ThreadsInWarp(along_); distance *= 2) {
      const Value other = Exchange(total, distance * along_.spacing);
      const Value is_lower = builder_.WithNumber(
          ScalarOp::kEqual, builder_.WithNumber(ScalarOp::kAnd, along_.thread, distance), 0);
      before = builder_.Select(is_lower, before, builder_.Binary(op, other, before));
      total = builder_.Binary(op, total, other);
    }
    totals.push_back({total, partial.combiner});
  }

  ShareAmongWarps(
      along_, totals, [&](size_t i, const Copies& warps, const Copies& values, int readers) {
        const Combiner combiner = totals[i].combiner;
        const auto join = [&](const Copies& terms) {
          return ReduceInWarp(along_, {loop::CombineAll(builder_, combiner, terms), combiner},
                              readers);
        };
        Copies earlier;
        for (size_t slot = 0; slot < warps.size(); ++slot) {
          const Value is_earlier = builder_.Binary(ScalarOp::kLess, warps[slot], WarpOf(along_));
          earlier.push_back(builder_.Select(is_earlier, values[slot], identity(totals[i])));
        }
        prefixes[i] = {builder_.Binary(CombiningOp(combiner), join(earlier), prefixes[i].before),
                       join(values)};
      });
  return prefixes;
}

// Each partial has a slot per warp of the group, for each group. If shared memory runs out, the
// rest wait until the block has read it.
void Block::ShareAmongWarps(const GridIndex& place, std::span<const Partial> partials,
                            WarpsReader read) {
  const int in_warp = ThreadsInWarp(place);
  const int warps = place.dimension->threads / in_warp;
  if (warps == 1) return;
  const GridIndex& other = &place == &along_ ? across_ : along_;
  const int64_t groups = other.dimension->threads;
  const Value lane = builder_.WithNumber(ScalarOp::kRem, place.thread, in_warp);
  // Many slots are shared out among the warp's threads.
  const int readers = warps > 4 ? std::min(warps, in_warp) : 1;
  const Value reader = builder_.WithNumber(ScalarOp::kRem, lane, readers);
  const auto lanes_of = [&](size_t i) { return builder_.TypeOf(partials[i].value).lanes; };

  for (size_t first = 0; first < partials.size();) {
    std::vector<Value> slots;
    for (const Partial& partial : partials.subspan(first)) {
      const auto [dtype, lanes] = builder_.TypeOf(partial.value);
      const int64_t bytes = RoundUp(warps * groups * lanes * ByteWidth(dtype), abi::kGpuAlignment);
      if (shared_in_use_ + bytes > kMaxSharedBytes && !slots.empty()) break;
      slots.push_back(builder_.Advance(TakeShared(dtype, bytes), other.thread, lanes));
    }
    builder_.If(builder_.WithNumber(ScalarOp::kEqual, lane, 0), [&] {
      for (size_t i = first; const Value slot : slots) {
        builder_.Store(builder_.Advance(slot, WarpOf(place), groups * lanes_of(i)),
                       partials[i].value, {.active_lanes = lanes_of(i), .is_aligned = true});
        ++i;
      }
    });
    Barrier();
    for (const Value slot : slots) {
      const int lanes = lanes_of(first);
      Copies numbers;
      Copies values;
      for (int warp = 0; warp < warps; warp += readers) {
        numbers.push_back(builder_.WithNumber(ScalarOp::kAdd, reader, warp));
        values.push_back(builder_.Load(
            builder_.Advance(slot, reader, groups * lanes), lanes,
            {.offset = warp * groups * lanes, .active_lanes = lanes, .is_aligned = true}));
      }
      read(first++, numbers, values, readers);
    }
  }
}

}  // namespace opkiln::cuda
