// Padding and concatenation compare the position with bounds. Where they do so along the innermost
// axis, its loop can be cut at those bounds. Each segment then knows every such condition, and
// reads only its own operand, without masks.

#include <optional>
#include <set>
#include <utility>

#include "compiler/backends/cpu/schedules/rules.h"

namespace opkiln::cpu {
namespace {

constexpr int64_t kMaxSegmentedRow = 1 << 16;
// With all numbers below this, no sum of two wraps in 32 bits.
constexpr int64_t kMaxMagnitude = 1 << 29;

// The innermost index times `slope`, plus `offset`. If unsigned, it may stand for a negative.
struct AffineIndex {
  int slope = 0;
  int64_t offset = 0;
};

// The indices at which a test holds.
struct Range {
  int64_t begin = 0;
  int64_t end = 0;
};

std::optional<AffineIndex> AffineIndexOf(const Kernel& kernel, const Expr& expr,
                                         const std::vector<std::optional<AffineIndex>>& indices) {
  if (!IsInteger(expr.dtype) || ByteWidth(expr.dtype) < 4) return std::nullopt;
  if (expr.kind == Expr::Kind::kConstant)
    return AffineIndex{0, ByteWidth(expr.dtype) == 4 ? static_cast<int32_t>(expr.bits)
                                                     : static_cast<int64_t>(expr.bits)};
  if (expr.kind == Expr::Kind::kIota) {
    const auto& [strides, base] = kernel.iotas[expr.position];
    if (VaryingAxes(strides) != AxisBit(kernel.rank() - 1) || strides.back() != 1 ||
        !base.is_static())
      return std::nullopt;
    return AffineIndex{1, base.value()};
  }
  if (expr.kind != Expr::Kind::kScalar) return std::nullopt;
  const std::optional<AffineIndex>& a = indices[expr.operands.front()];
  const std::optional<AffineIndex>& b = indices[expr.operands.back()];
  if (!a || !b) return std::nullopt;
  // Widening an unsigned integer would make a negative number a large one.
  const DType from = kernel.exprs[expr.operands.front()].dtype;
  if (expr.op == ScalarOp::kConvert && (IsSigned(from) || ByteWidth(from) >= ByteWidth(expr.dtype)))
    return a;
  if (expr.op == ScalarOp::kAdd && a->slope + b->slope <= 1)
    return AffineIndex{a->slope + b->slope, a->offset + b->offset};
  if (expr.op == ScalarOp::kSub && b->slope == 0)
    return AffineIndex{a->slope, a->offset - b->offset};
  return std::nullopt;
}

std::optional<Range> RangeOf(ScalarOp comparison, bool is_signed, AffineIndex a, AffineIndex b) {
  const int64_t or_equal = comparison == ScalarOp::kLessEqual ? 1 : 0;
  if (a.slope == 1 && b.slope == 0 && (is_signed || b.offset >= 0))
    return Range{is_signed ? 0 : -a.offset, b.offset - a.offset + or_equal};
  if (a.slope == 0 && b.slope == 1 && is_signed)
    return Range{a.offset - b.offset + 1 - or_equal, kMaxMagnitude};
  return std::nullopt;
}

std::map<ExprId, Range> FindTests(const Kernel& kernel) {
  std::vector<std::optional<AffineIndex>> indices;
  std::map<ExprId, Range> tests;
  for (ExprId id = 0; id < kernel.exprs.size(); ++id) {
    const Expr& expr = kernel.exprs[id];
    std::optional<AffineIndex> index = AffineIndexOf(kernel, expr, indices);
    if (index && (index->offset <= -kMaxMagnitude || index->offset >= kMaxMagnitude)) index.reset();
    indices.push_back(index);
    if (expr.kind != Expr::Kind::kScalar ||
        (expr.op != ScalarOp::kLess && expr.op != ScalarOp::kLessEqual))
      continue;
    const std::optional<AffineIndex>& a = indices[expr.operands[0]];
    const std::optional<AffineIndex>& b = indices[expr.operands[1]];
    if (!a || !b) continue;
    if (const std::optional<Range> range =
            RangeOf(expr.op, IsSigned(kernel.exprs[expr.operands[0]].dtype), *a, *b))
      tests.emplace(id, *range);
  }
  return tests;
}

// Covers the innermost axis, in order. Gives nothing if it would take one, or more than `limit`.
std::vector<Segment> FindSegments(const Kernel& kernel, int64_t limit) {
  const int64_t extent = kernel.extents.back().value();
  const std::map<ExprId, Range> tests = FindTests(kernel);
  std::set<int64_t> ends = {extent};
  for (const auto& [id, range] : tests) {
    for (const int64_t bound : {range.begin, range.end}) {
      if (0 < bound && bound < extent) ends.insert(bound);
    }
  }
  std::vector<Segment> segments;
  if (ends.size() == 1 || std::ssize(ends) > limit) return segments;
  for (const int64_t end : ends) {
    Segment segment = {.begin = segments.empty() ? 0 : segments.back().end, .end = end};
    for (const auto& [id, range] : tests)
      segment.known_conditions[id] = range.begin <= segment.begin && segment.begin < range.end;
    segments.push_back(std::move(segment));
  }
  return segments;
}

}  // namespace

std::optional<Schedule> SegmentedSchedule(const KernelFacts& facts) {
  if (facts.kernel.extents.back().MayExceed(kMaxSegmentedRow)) return std::nullopt;
  Schedule schedule = ContiguousSchedule(facts);
  std::vector<Segment> segments =
      FindSegments(facts.kernel, kMaxBodyWork / (facts.work * schedule.unroll));
  if (segments.empty() || schedule.unroll_axis != facts.inner) return std::nullopt;
  schedule.kind = Segmented{std::move(segments)};
  return schedule;
}

}  // namespace opkiln::cpu
