#include "compiler/backends/cpu/contraction/lookahead.h"

namespace opkiln::cpu {

using loop::Value;

Lookahead::Lookahead(ContractionContext& context, ExprId operand, int axis)
    : c_(context), axis_(axis), load_(LargestLoad(context.program, context.kernel, operand)) {
  if (load_ == nullptr) return;
  const bool is_contiguous = load_->strides[axis] == 1 || load_->strides[c_.k] == 1;
  if (!c_.schedule.prefetches || load_->is_indirect || !is_contiguous) load_ = nullptr;
}

void Lookahead::Start(const Block& block, Value calls) {
  if (load_ == nullptr) return;
  StepBuilder& b = c_.builder;
  first_ = b.Moved(c_.ElementOf(*load_, c_.k, block.depth.begin, axis_, block.across.begin),
                   block.matrices_ahead, load_->strides[c_.m - 1]);
  const bool is_along_depth = load_->strides[c_.k] == 1;
  pitch_ = load_->strides[is_along_depth ? axis_ : c_.k];
  run_length_ = c_.Length(is_along_depth ? block.depth : block.across);
  const Value lines =
      b.Binary(ScalarOp::kMul, c_.Length(is_along_depth ? block.across : block.depth),
               c_.DivideUp(run_length_, b.Index(LineElements())));
  lines_per_call_ = c_.DivideUp(lines, b.WithNumber(ScalarOp::kMax, calls, 1));
  run_ = b.Variable(b.Index(0));
  place_in_run_ = b.Variable(b.Index(0));
  lines_left_ = b.Variable(lines);
}

int64_t Lookahead::LineElements() const {
  return kCacheLine / ByteWidth(c_.program.buffers[load_->buffer].dtype);
}

void Lookahead::Advance() {
  if (load_ == nullptr) return;
  StepBuilder& b = c_.builder;
  const Value remaining = b.Get(lines_left_);
  const Value lines = b.Binary(ScalarOp::kMin, remaining, lines_per_call_);
  b.Set(lines_left_, c_.Sub(remaining, lines));
  b.Loop(b.Index(0), lines, 1, [&](Value /*line*/) {
    const Value run = b.Get(run_);
    const Value place = b.Get(place_in_run_);
    b.Prefetch(b.Advance(first_, c_.Add(run, place), 1));
    const Value next = b.WithNumber(ScalarOp::kAdd, place, LineElements());
    const Value goes_on = b.Binary(ScalarOp::kLess, next, run_length_);
    b.Set(place_in_run_, b.Select(goes_on, next, b.Index(0)));
    b.Set(run_, b.Select(goes_on, run, b.WithSize(ScalarOp::kAdd, run, pitch_)));
  });
}

}  // namespace opkiln::cpu
