#include "compiler/backends/cpu/stores.h"

#include <algorithm>
#include <vector>

namespace opkiln::cpu {
namespace {

using loop::Opcode;
using loop::Value;

}  // namespace

bool CanStream(const Program& program, const Kernel& kernel, const Schedule& schedule,
               const Store& store) {
  const Buffer& buffer = program.buffers[store.access.buffer];
  // A line that was just read is in the cache already, and so is one that a later step wants.
  if (store.combiner || kernel.scatters() || buffer.overwrites_input || !buffer.argument)
    return false;
  const int inner = kernel.rank() - 1;
  if (schedule.vector_axis != inner || store.access.strides.back() != 1) return false;
  const auto is_aligned = [&](const Segment& segment) {
    return segment.begin % schedule.lanes == 0;
  };
  if (!std::ranges::all_of(schedule.segments(), is_aligned)) return false;
  const bool stays_in_row = schedule.order.back() == inner && schedule.unroll_axis == inner;
  const Extent row_bytes = kernel.extents.back() * ByteWidth(buffer.dtype);
  return schedule.lanes * ByteWidth(buffer.dtype) >= (stays_in_row ? 16 : kCacheLine) &&
         (inner == 0 || !row_bytes.is_static() || row_bytes.value() % kCacheLine == 0);
}

// What only the launch knows. None of it changes within a step.
Value StoreEmitter::ShouldStream(std::span<const Store* const> stores) {
  const Extent bytes = program_.BytesMoved(kernel_);
  Value all = builder_.Binary(ScalarOp::kLess, builder_.Index(schedule_.streams_above.value()),
                              builder_.Size(bytes));
  const auto require = [&](Value test) { all = builder_.Binary(ScalarOp::kAnd, all, test); };
  for (const Store* store : stores) {
    const Value base = builder_.PointerTo(store->access.buffer);
    require(builder_.Pure({.opcode = Opcode::kIsAligned,
                           .type = {DType::kBool},
                           .operands = {base},
                           .number = kCacheLine}));
    if (kernel_.rank() == 1 || kernel_.extents.back().is_static()) continue;
    const Value row_bytes =
        builder_.Size(kernel_.extents.back() * ByteWidth(builder_.TypeOf(base).dtype));
    require(builder_.WithNumber(ScalarOp::kEqual,
                                builder_.WithNumber(ScalarOp::kAnd, row_bytes, kCacheLine - 1), 0));
  }
  return all;
}

// All values first: a store may overwrite an input that another value reads.
void StoreEmitter::Emit(const Point& point, loop::Evaluator& evaluator,
                        std::span<const Store* const> stores) {
  for (const Store* store : stores) evaluator.Evaluate(store->value);
  const auto write = [&](const Store& store, bool is_streaming) {
    point.Store(builder_.PointerTo(store.access.buffer), store.access.strides,
                evaluator.Evaluate(store.value), is_streaming);
  };
  const bool is_whole = !point.MaskOf(point.copies() - 1);
  std::vector<const Store*> streamed;
  for (const Store* store : stores) {
    if (const auto* scatter = std::get_if<ScatterKernel>(&kernel_.kind)) {
      for (size_t copy = 0; copy < point.copies(); ++copy) {
        builder_.ScatterInto(*scatter, *store, point.PositionOf(store->access.strides, copy),
                             evaluator, copy);
      }
    } else if (is_whole && schedule_.streams_above &&
               CanStream(program_, kernel_, schedule_, *store)) {
      streamed.push_back(store);
    } else {
      write(*store, false);
    }
  }
  if (streamed.empty()) return;

  has_streamed_ = true;
  const Value should_stream = ShouldStream(streamed);
  for (const bool is_streaming : {true, false}) {
    const Value wanted = builder_.Constant({DType::kBool}, is_streaming ? 1 : 0);
    builder_.If(builder_.Binary(ScalarOp::kEqual, should_stream, wanted), [&] {
      for (const Store* store : streamed) write(*store, is_streaming);
    });
  }
}

void StoreEmitter::Finish() {
  if (has_streamed_) builder_.Ordered({.opcode = Opcode::kStreamFence});
}

}  // namespace opkiln::cpu
