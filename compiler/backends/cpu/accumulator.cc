#include "compiler/backends/cpu/accumulator.h"

#include <algorithm>

namespace opkiln::cpu {
namespace {

// Enough independent chains to cover the latency of an addition.
constexpr size_t kMaxChains = 4;

}  // namespace

using loop::Copies;
using loop::Value;

Accumulator::Accumulator(loop::Builder& builder, const Schedule& schedule, const Point& outside,
                         Combiner combiner, DType dtype)
    : builder_(builder),
      schedule_(schedule),
      combiner_(combiner),
      identity_(builder.Constant({dtype, schedule.lanes}, IdentityBits(combiner, dtype))) {
  const size_t chains = Contains(schedule.reduced_axes, schedule.unroll_axis)
                            ? std::min<size_t>(schedule.unroll, kMaxChains)
                            : outside.copies();
  for (size_t i = 0; i < chains; ++i) running_.push_back(builder.Variable(identity_));
  if (combiner != Combiner::kSum || !IsFloat(dtype)) return;
  for (size_t i = 0; i < outside.copies(); ++i) totals_.push_back(builder.Variable(identity_));
}

void Accumulator::Add(const Point& point, const Copies& values) {
  for (size_t copy = 0; copy < point.copies(); ++copy) {
    Value value = loop::CopyOf(values, copy);
    const std::optional<Value> mask = point.MaskOf(copy);
    if (mask && Contains(schedule_.reduced_axes, schedule_.vector_axis)) {
      value = builder_.Select(*mask, value, identity_);
    }
    const Value chain = running_[copy % running_.size()];
    builder_.Set(chain, builder_.Binary(CombiningOp(combiner_), value, builder_.Get(chain)));
  }
}

Copies Accumulator::Gather() {
  Copies values;
  for (const Value chain : running_) values.push_back(builder_.Get(chain));
  if (!Contains(schedule_.reduced_axes, schedule_.unroll_axis)) return values;
  return {loop::CombineAll(builder_, combiner_, values)};
}

void Accumulator::EndBlock() {
  if (!wants_blocks()) return;
  has_blocks_ = true;
  const Copies values = Gather();
  for (size_t i = 0; i < values.size(); ++i) {
    builder_.Set(totals_[i], builder_.Binary(ScalarOp::kAdd, builder_.Get(totals_[i]), values[i]));
  }
  for (const Value chain : running_) builder_.Set(chain, identity_);
}

Copies Accumulator::Finish() {
  Copies results = Gather();
  for (size_t i = 0; i < results.size(); ++i) {
    Value& result = results[i];
    if (has_blocks_) result = builder_.Binary(ScalarOp::kAdd, builder_.Get(totals_[i]), result);
    if (Contains(schedule_.reduced_axes, schedule_.vector_axis)) {
      result = builder_.ReduceLanes(CombiningOp(combiner_), result);
    }
  }
  return results;
}

}  // namespace opkiln::cpu
