#include "compiler/cuda/block.h"

#include <algorithm>
#include <vector>

#include "abi/artifact.h"
#include "compiler/loop/evaluator.h"

namespace opkiln::cuda {
namespace {

// What a block may have without asking the driver.
constexpr int64_t kMaxSharedBytes = 48 << 10;

// How many of the threads that differ only in `place` share a warp.
int ThreadsInWarp(const Place& place) {
  return std::clamp(kWarpSize / place.spacing, 1, place.dimension->threads);
}

}  // namespace

using loop::Opcode;
using loop::Value;

Block::Block(StepBuilder& builder, const Schedule& schedule)
    : builder_(builder), along_{&schedule.along}, across_{&schedule.across} {
  Place& fast = schedule.along_is_innermost ? along_ : across_;
  Place& slow = schedule.along_is_innermost ? across_ : along_;
  slow.spacing = fast.dimension->threads;
  const loop::Type index = builder.TypeOf(builder.Index(0));
  const auto split = [&](Opcode opcode, const Extent& fast_count, const Extent& slow_count,
                         Value Place::* part) {
    const Value whole = builder.Pure({.opcode = opcode, .type = index});
    fast.*part = slow_count == 1 && fast_count > 1
                     ? whole
                     : builder.WithSize(ScalarOp::kRem, whole, fast_count);
    slow.*part =
        slow_count == 1 ? builder.Index(0) : builder.WithSize(ScalarOp::kDiv, whole, fast_count);
  };
  split(Opcode::kThreadIndex, fast.dimension->threads, slow.dimension->threads, &Place::thread);
  split(Opcode::kBlockIndex, fast.dimension->blocks, slow.dimension->blocks, &Place::block);
}

void Block::Barrier() { builder_.Ordered({.opcode = Opcode::kBarrier}); }

Value Block::ReduceInWarp(Partial partial, int first_bit, int end_bit) {
  Value value = partial.value;
  for (int bit = first_bit; bit < end_bit; bit *= 2) {
    const Value other = builder_.Ordered({.opcode = Opcode::kWarpExchange,
                                          .type = builder_.TypeOf(value),
                                          .operands = {value},
                                          .number = bit});
    value = builder_.Binary(CombiningOp(partial.combiner), value, other);
  }
  return value;
}

void Block::AllReduce(const Place& place, std::span<Partial> partials) {
  const int in_warp = ThreadsInWarp(place);
  for (Partial& partial : partials) {
    partial.value = ReduceInWarp(partial, place.spacing, place.spacing * in_warp);
  }
  if (in_warp == place.dimension->threads) return;

  // Each reduction has a slot per warp of the group, for each group. If shared memory runs out, the
  // rest wait until the block has read it.
  const Place& other = &place == &along_ ? across_ : along_;
  const int64_t slot_count = int64_t{place.dimension->threads / in_warp} * other.dimension->threads;
  std::vector<Value> slots;
  for (size_t next = 0; next < partials.size(); ++next) {
    const loop::Type type = builder_.TypeOf(partials[next].value);
    const int64_t bytes =
        RoundUp(slot_count * type.lanes * ByteWidth(type.dtype), abi::kGpuAlignment);
    if (shared_in_use_ + bytes > kMaxSharedBytes) {
      ReduceAcrossWarps(place, other, partials.subspan(next - slots.size(), slots.size()), slots);
      Barrier();
      slots.clear();
      shared_in_use_ = 0;
    }
    const Value memory =
        builder_.Pure({.opcode = Opcode::kShared, .type = {type.dtype}, .number = shared_in_use_});
    slots.push_back(builder_.Advance(memory, other.thread, type.lanes));
    shared_in_use_ += bytes;
    shared_bytes_ = std::max(shared_bytes_, shared_in_use_);
  }
  ReduceAcrossWarps(place, other, partials.last(slots.size()), slots);
}

void Block::ReduceAcrossWarps(const Place& place, const Place& other, std::span<Partial> partials,
                              std::span<const Value> slots) {
  if (partials.empty()) return;
  const int in_warp = ThreadsInWarp(place);
  const int warps = place.dimension->threads / in_warp;
  const int groups = other.dimension->threads;
  const Value warp = builder_.WithNumber(ScalarOp::kDiv, place.thread, in_warp);
  const Value lane = builder_.WithNumber(ScalarOp::kRem, place.thread, in_warp);
  builder_.If(builder_.WithNumber(ScalarOp::kEqual, lane, 0), [&] {
    for (size_t i = 0; i < partials.size(); ++i) {
      const int lanes = builder_.TypeOf(partials[i].value).lanes;
      builder_.Store(builder_.Advance(slots[i], warp, int64_t{groups} * lanes), partials[i].value,
                     {.active_lanes = lanes, .is_aligned = true});
    }
  });
  Barrier();

  // Many slots are shared out among the warp's lanes, and joined by shuffles again.
  const int readers = warps > 4 ? std::min(warps, in_warp) : 1;
  const Value first = builder_.WithNumber(ScalarOp::kRem, lane, readers);
  for (size_t i = 0; i < partials.size(); ++i) {
    const int lanes = builder_.TypeOf(partials[i].value).lanes;
    const int64_t pitch = int64_t{groups} * lanes;
    loop::Copies values;
    for (int slot = 0; slot < warps; slot += readers) {
      values.push_back(
          builder_.Load(builder_.Advance(slots[i], first, pitch), lanes,
                        {.offset = slot * pitch, .active_lanes = lanes, .is_aligned = true}));
    }
    partials[i].value = loop::CombineAll(builder_, partials[i].combiner, values);
    partials[i].value = ReduceInWarp(partials[i], place.spacing, place.spacing * readers);
  }
}

}  // namespace opkiln::cuda
