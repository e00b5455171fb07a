// Gathers, scatters and segments.

#include <algorithm>
#include <array>
#include <limits>

#include "compiler/graph/limits.h"
#include "compiler/graph/number.h"
#include "compiler/ops/families.h"

namespace opkiln::ops {
namespace {

using enum DTypeClass;

// The type for offsets into `count` elements that are worked out from `indices`.
DType OffsetType(Value indices, const Extent& count) {
  const bool is_narrow = ByteWidth(indices.dtype()) < 4 || indices.dtype() == DType::kI32;
  return is_narrow ? IndexType(count) : DType::kI64;
}

// An index that is wrong for its own axis could still give an offset within the tensor. So each is
// tested, and a bad one makes the offset -1, which fails the launch.
Value InRange(Value index, const Extent& extent) {
  return (index < SizeOf(index.builder(), extent, index.dtype())) & (index >= 0);
}

Results TakeAlongAxis(const Call& c) {
  const Value x = c["x"];
  const Shape shape = x.shape();
  const int axis = c.Axis("axis", x.rank());
  if (!c.RequireRank("indices", x.rank(), x.rank())) return c.Failed();
  const DType dtype = OffsetType(c["indices"], ElementCount(shape));
  const Value index = Cast(c["indices"], dtype);
  const Shape strides = DenseStrides(shape);
  Value offset = index * SizeOf(c.builder(), strides[axis], dtype);
  for (int other = 0; other < std::ssize(shape); ++other) {
    if (other == axis || shape[other] == 1) continue;
    c.Require(index.extent(other) == shape[other] || index.extent(other) == 1, "shapes ",
              FormatShape(shape), " and ", FormatShape(index.shape()),
              " must broadcast but for axis ", axis);
    offset = offset + Positions(c.builder(), shape, other, dtype) *
                          SizeOf(c.builder(), strides[other], dtype);
  }
  return Gather(Reshape(x, {ElementCount(shape)}), Select(InRange(index, shape[axis]), offset, -1),
                0);
}

// With one index for each row, a comparison fuses where a scatter would not.
Value TakeAlongAxisGradient(const Call& c, const Adjoint& a) {
  const Value x = c["x"];
  const Value indices = c["indices"];
  const int axis = c.Axis("axis", x.rank());
  if (indices.extent(axis) == 1) {
    const Value positions = Positions(x, axis);
    return Select(Equal(positions, Cast(indices, positions.dtype())), a.g, 0);
  }
  const Value zeros = Full(a.g, Replaced(a.g.shape(), axis, {x.extent(axis)}), 0);
  return Scatter(Op::kScatterSum, zeros, Broadcast(indices, a.g.shape()), a.g, axis);
}

// `x` with the leading axes that the indices address joined into one, and offsets along that.
struct Joined {
  Value x;
  Value offsets;
};

Joined JoinIndexedAxes(const Call& c, Value x) {
  const Value indices = c["indices"];
  const int last = indices.rank() - 1;
  const int64_t depth = indices.StaticExtent(last);
  if (!c.Require(depth >= 1 && depth <= x.rank(), "the last extent of the indices must be from 1 ",
                 "to the rank of ", FormatShape(x.shape()), ", not ", depth)) {
    return {x, indices};
  }
  const Shape leading = Part(x.shape(), 0, static_cast<int>(depth));
  const Value all = Cast(indices, OffsetType(indices, ElementCount(leading)));
  const auto column = [&](int axis) {
    return Reshape(Window(all, last, axis, 1), Part(all.shape(), 0, last));
  };
  Value offset = column(0);
  Value is_valid = InRange(offset, leading[0]);
  for (int axis = 1; axis < depth; ++axis) {
    const Value index = column(axis);
    offset = offset * SizeOf(c.builder(), leading[axis], all.dtype()) + index;
    is_valid = is_valid & InRange(index, leading[axis]);
  }
  Shape joined = Part(x.shape(), static_cast<int>(depth), x.rank());
  joined.insert(joined.begin(), ElementCount(leading));
  return {Reshape(x, joined), depth == 1 ? offset : Select(is_valid, offset, -1)};
}

Results GatherNd(const Call& c) {
  c.RequireRank("indices", 1, kMaxRank);
  const auto [x, offsets] = JoinIndexedAxes(c, c["x"]);
  return Gather(x, offsets, 0);
}

Value Combine(const Call& c, Value base, Value indices, int axis) {
  if (!c.RequireShape("updates", Replaced(base.shape(), axis, indices.shape()))) return base;
  const std::string& combine = c.Word("combine");
  Op op = Op::kScatterSum;
  if (combine == "mul") op = Op::kScatterProd;
  if (combine == "min") op = Op::kScatterMin;
  if (combine == "max") op = Op::kScatterMax;
  if (combine == "assign") return Scatter(Op::kScatterAssign, base, indices, c["updates"], axis);
  const DType dtype = base.dtype() == DType::kBool ? DType::kI8 : base.dtype();
  const Value updates = Cast(c["updates"], dtype);
  return Cast(Scatter(op, Cast(base, dtype), indices, combine == "sub" ? -updates : updates, axis),
              base.dtype());
}

Results ScatterAlongAxis(const Call& c) {
  return Combine(c, c["var"], c["indices"], c.Axis("axis", c["var"].rank()));
}

Results ScatterNd(const Call& c) {
  c.RequireRank("indices", 2, kMaxRank);
  const auto [base, offsets] = JoinIndexedAxes(c, c["var"]);
  return Reshape(Combine(c, base, offsets, 0), c["var"].shape());
}

Results SegmentSum(const Call& c) {
  const Value x = c["x"];
  const Value ids = c["segment_ids"];
  c.Require(Part(x.shape(), 0, ids.rank()) == ids.shape(), "the shape of segment_ids, ",
            FormatShape(ids.shape()), ", must begin that of x, ", FormatShape(x.shape()));
  Shape shape = Part(x.shape(), ids.rank(), x.rank());
  shape.insert(shape.begin(), c.Get<Extent>("num_segments"));
  return Scatter(Op::kScatterSum, Full(x, shape, 0), ids, x, 0);
}

Results SegmentMax(const Call& c) {
  const Value x = c["x"];
  const std::vector<int64_t>& ids = c.Ints("segment_ids");
  c.RequireRank("x", 1, kMaxRank);
  c.Require(x.StaticExtent(0) == std::ssize(ids), "needs one id for each of ", x.extent(0),
            " rows, not ", ids.size());
  if (ids.empty()) return x;
  if (!c.Require(std::ranges::is_sorted(ids) && ids.front() >= 0 && ids.back() < kMaxElements,
                 "segment_ids must be non-decreasing and from 0 to 2^40 - 1, but are ",
                 FormatShape(ShapeOf(ids)))) {
    return c.Failed();
  }
  const Extent segments = ids.back() + 1;
  const Value indices(c.builder(), c.builder().Table({IndexType(segments), {std::ssize(ids)}},
                                                     std::vector<Scalar>(ids.begin(), ids.end())));
  // A segment with rows starts from the lowest value, and one without stays 0.
  const Value lowest = Full(x, indices.shape(), -std::numeric_limits<double>::infinity());
  const Value floors = Scatter(Op::kScatterMin, Full(x, {segments}, 0), indices, lowest, 0);
  const Value base = Broadcast(Reshape(floors, Replaced(Shape(x.rank(), 1), 0, {segments})),
                               Replaced(x.shape(), 0, {segments}));
  return Scatter(Op::kScatterMax, base, indices, x, 0);
}

constexpr auto kIndexingRows = std::to_array<Row>({
    {"take_along_axis(x, indices: index, axis: int)", kAny, TakeAlongAxis,
     "Picks along an axis with an index for each element, as in NumPy.",
     "input x: f32[2, 5]; input i: i32[2, 1]; output y = take_along_axis(x, i, 1)",
     TakeAlongAxisGradient},
    {"gather_nd(x, indices: index)", kAny, GatherNd,
     "The last axis of the indices, which is static, addresses x's leading axes.",
     "input x: f32[4, 5, 2]; input i: i32[3, 2]; output y = gather_nd(x, i)"},
    {"scatter(var, indices: index, updates, axis: int = 0, "
     "combine: word in [add, sub, mul, min, max, assign] = add)",
     kAny, ScatterAlongAxis,
     "var, with each update combined into the element that `gather` would read, in row-major "
     "order. So repeats accumulate, and under `assign` the last wins. Integers wrap, and bools "
     "count as i8.",
     "input v: f32[5, 2]; input i: i32[3]; input u: f32[3, 2]; output y = scatter(v, i, u)"},
    {"inplace_index_add(var, indices: index, updates, axis: int = 0, combine: word in [add] = add)",
     kAny, ScatterAlongAxis, "TBE's name for `scatter`.",
     "input v: f32[5]; input u: f32[2]; assign v = inplace_index_add(v, [0, 4], u)"},
    {"scatter_nd(var, indices: index, updates, "
     "combine: word in [add, sub, mul, min, max, assign] = add)",
     kAny, ScatterNd, "The same where `gather_nd` would read. The indices have rank 2 or more.",
     "input v: f32[4, 5]; input i: i32[3, 2]; input u: f32[3]; output y = scatter_nd(v, i, u)"},
    {"segment_sum(x, segment_ids: index, num_segments: extent)", kNumber, SegmentSum,
     "Adds up the rows of x that have the same id. The ids may be in any order.",
     "input x: f32[6, 2]; input i: i32[6]; output y = segment_sum(x, i, 4)"},
    {"segment_max_d(x, segment_ids: ints)", kNumber, SegmentMax,
     "The maximum of the rows with each id up to the last, or 0 if there are none. The ids do not "
     "decrease, and the number of rows is static.",
     "input x: f32[4, 2]; output y = segment_max_d(x, [0, 0, 2, 2])"},
});

}  // namespace

std::span<const Row> IndexingRows() { return kIndexingRows; }

}  // namespace opkiln::ops
