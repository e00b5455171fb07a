// Operators that make, cut and join tensors.

#include <algorithm>
#include <array>
#include <utility>

#include "compiler/graph/extent_arithmetic.h"
#include "compiler/graph/limits.h"
#include "compiler/graph/number.h"
#include "compiler/ops/families.h"

namespace opkiln::ops {
namespace {

using enum DTypeClass;

bool IsModerate(int64_t n) { return n >= -kMaxElements && n <= kMaxElements; }

Results Fill(const Call& c) {
  return c.Number("value", {c.Get<DType>("dtype"), c.CheckedShape("shape")});
}

Results Iota(const Call& c) {
  const Shape shape = c.CheckedShape("shape");
  const auto dtype = c.Get<DType>("dtype");
  const DType counter =
      dtype == DType::kI32 || dtype == DType::kI64 ? dtype : IndexType(ElementCount(shape));
  if (!c.Has("axis")) return Cast({c.builder(), c.builder().Iota(shape, counter)}, dtype);
  const int axis = c.Axis("axis", static_cast<int>(shape.size()));
  return Broadcast(Cast(Positions(c.builder(), shape, axis, counter), dtype), shape);
}

Results Concat(const Call& c) {
  const std::vector<Value> operands = c.Operands();
  const int axis = c.Axis("axis", operands[0].rank());
  std::vector<NodeId> parts;
  Shape lengths;
  for (const Value& x : operands) {
    parts.push_back(x.id());
    lengths.push_back(x.extent(axis));
  }
  const Extent length = c.Has("length") ? c.Get<Extent>("length") : Sum(lengths);
  return Value(c.builder(),
               c.builder().Apply(Op::kConcat, std::move(parts), {.axis = axis, .length = length}));
}

// A view of x with `axis` cut into `outer` runs of `inner`, and the axis that counts the runs. At
// the highest rank there is no room for one more axis, so the others are joined.
std::pair<Value, int> InRuns(Value x, int axis, const Extent& outer, const Extent& inner) {
  const Shape shape = x.shape();
  if (shape.size() < kMaxRank) return {Reshape(x, Replaced(shape, axis, {outer, inner})), axis};
  return {Reshape(x, {ElementCount(Part(shape, 0, axis)), outer, inner,
                      ElementCount(Part(shape, axis + 1, x.rank()))}),
          1};
}

Results Tile(const Call& c) {
  const Value x = c["x"];
  const int axis = c.Axis("axis", x.rank());
  const auto& tiles = c.Get<Extent>("tiles");
  if (!c.Require(tiles.factor() >= 1, "tiles must be at least 1, not ", tiles)) return c.Failed();
  c.RequirePositive(tiles, "it is a number of tiles");
  const auto [run, run_axis] = InRuns(x, axis, 1, x.extent(axis));
  const Value copies = Broadcast(run, Replaced(run.shape(), run_axis, {tiles}));
  if (!c.ok()) return c.Failed();
  return Reshape(copies, Replaced(x.shape(), axis, {x.extent(axis) * tiles}));
}

// The axes that some lists of one entry each are about: the leading ones, unless they are named.
std::vector<int> ListedAxes(const Call& c, std::initializer_list<std::string_view> lists) {
  const int rank = c["x"].rank();
  std::vector<int> axes = c.Axes("axes", rank);
  if (!c.Has("axes")) axes.resize(std::min(axes.size(), c.Ints(*lists.begin()).size()));
  for (const std::string_view list : lists) {
    if (!c.Has(list)) continue;
    c.Require(c.Ints(list).size() == axes.size(), list, " needs one entry for each of ",
              axes.size(), " axes, not ", c.Ints(list).size());
  }
  return c.ok() ? axes : std::vector<int>();
}

// A bound is not clamped, since the extent would then have a minimum in it that nothing matches.
Value SliceDynamicAxis(Value x, int axis, int64_t start, int64_t end, int64_t step) {
  const Extent extent = x.extent(axis);
  const auto resolve = [&](int64_t i) -> Extent {
    if (std::abs(std::max(i, -kMaxElements)) >= kMaxElements)
      return (i > 0 ? extent : 0) - (step > 0 ? 0 : 1);
    return i < 0 ? extent + i : i;
  };
  const Extent span = step > 0 ? resolve(end) - resolve(start) : resolve(start) - resolve(end);
  const Extent length = span.factor() <= 0 ? 0 : FloorDiv(span - 1, std::abs(step)) + 1;
  return Narrow(x, axis, resolve(start), length, step);
}

Value SliceAxis(Value x, int axis, int64_t start, int64_t end, int64_t step) {
  if (!x.extent(axis).is_static()) return SliceDynamicAxis(x, axis, start, end, step);
  const int64_t extent = x.StaticExtent(axis);
  const int64_t least = step > 0 ? 0 : -1;
  const auto resolve = [&](int64_t i) {
    return std::clamp(i < 0 ? i + extent : i, least, extent + least);
  };
  const int64_t span = (resolve(end) - resolve(start)) * (step > 0 ? 1 : -1);
  return Window(x, axis, resolve(start), span <= 0 ? 0 : (span - 1) / std::abs(step) + 1, step);
}

Results NarrowAxis(const Call& c) {
  const Value x = c["x"];
  return Narrow(x, c.Axis("axis", x.rank()), c.Get<Extent>("start"), c.Get<Extent>("length"),
                c.IntWithin("step", 1, kMaxElements));
}

Results Slice(const Call& c) {
  Value x = c["x"];
  const std::vector<int> axes = ListedAxes(c, {"starts", "ends", "steps"});
  for (size_t i = 0; i < axes.size(); ++i) {
    const int64_t step = c.Has("steps") ? c.Ints("steps")[i] : 1;
    if (!c.Require(step != 0, "a step must not be 0")) break;
    x = SliceAxis(x, axes[i], c.Ints("starts")[i], c.Ints("ends")[i],
                  std::clamp(step, -kMaxElements, kMaxElements));
  }
  return x;
}

Results Flip(const Call& c) {
  Value x = c["x"];
  for (const int axis : c.Axes("axes", x.rank())) x = Flipped(x, axis);
  return x;
}

Value PadAxis(const Call& c, Value x, int axis, int64_t before, int64_t after) {
  if (before == 0 && after == 0) return x;
  const Extent extent = x.extent(axis);
  if (!c.Require(IsModerate(before) && IsModerate(after) && !extent.IsAtMost(-before - after - 1),
                 "axis ", axis, " of ", FormatShape(x.shape()), " cannot be padded by ", before,
                 " and ", after)) {
    return x;
  }
  const Extent length = extent + (before + after);
  const DType index = IndexType(2 * extent + (std::abs(before) + std::abs(after)));
  const Value size = SizeOf(c.builder(), extent, index);
  const std::string& mode = c.Word("mode");
  if (mode == "constant") {
    const Value padded = Window(x, axis, -before, length);
    const Value filler = c.Number("value", {x.dtype(), {}});
    if (ScalarBits(c.builder().node(filler.id()).attributes.value) == 0) return padded;
    const Value position = Positions(c.builder(), padded.shape(), axis, index);
    return Select((position >= before) & (position < size + before), padded, filler);
  }
  const Value source = Positions(c.builder(), {length}, 0, index) - before;
  const int64_t least = mode == "edge" ? 1 : std::max(before, after) + 1;
  c.Require(extent.MayExceed(least - 1), "this ", mode, " padding needs an extent of at least ",
            least, " on axis ", axis, ", not ", extent);
  c.builder().Require(
      {extent, std::max<int64_t>(least, 0), kMaxElements, "padding repeats its elements"});
  const Value last = size - 1;
  return Gather(x, mode == "edge" ? Clamp(source, 0, last) : last - Abs(last - Abs(source)), axis);
}

Results Pad(const Call& c) {
  Value x = c["x"];
  const std::vector<int> axes = ListedAxes(c, {"before", "after"});
  for (size_t i = 0; i < axes.size(); ++i) {
    x = PadAxis(c, x, axes[i], c.Ints("before")[i], c.Ints("after")[i]);
  }
  return x;
}

Results SplitEvenly(const Call& c, Value x, int axis) {
  const int64_t count = c.IntWithin("count", 1, kMaxNodes);
  const Extent extent = x.extent(axis);
  const Extent length = FloorDiv(extent, count);
  const Extent left_over = extent - length * count;
  if (!c.Require(left_over == 0 || !left_over.is_static(), "the extent ", extent, " of axis ", axis,
                 " is not a multiple of ", count)) {
    return c.Failed();
  }
  c.builder().Require({left_over, 0, 0, "a split leaves nothing over"});
  std::vector<Value> parts;
  for (int64_t i = 0; i < count; ++i) parts.push_back(Narrow(x, axis, length * i, length));
  return parts;
}

Results Split(const Call& c) {
  const Value x = c["x"];
  const int axis = c.Axis("axis", x.rank());
  if (!c.Require(c.Has("count") != c.Has("sizes"), "needs either count or sizes"))
    return c.Failed();
  if (c.Has("count")) return SplitEvenly(c, x, axis);
  const std::vector<int64_t>& sizes = c.Ints("sizes");
  const Extent extent = x.extent(axis);
  c.Require(!sizes.empty() && sizes.size() <= kMaxNodes, "needs 1 to ", kMaxNodes, " sizes");
  std::vector<Value> parts;
  int64_t start = 0;
  for (const int64_t size : sizes) {
    if (!c.ok() || size < 0 || size > LikelyMin(extent, kMaxElements).value() - start) break;
    parts.push_back(Window(x, axis, start, size));
    start += size;
  }
  c.Require(parts.size() == sizes.size() && (start == extent || !extent.is_static()), "sizes ",
            FormatShape(ShapeOf(sizes)), " must not be negative, and must add up to ", extent);
  if (!extent.is_static())
    c.builder().Require({extent, start, start, "a split leaves nothing over"});
  return parts;
}

// `x` in a type that also holds every number from -`extent` to `extent`.
Value Comparable(Value x, const Extent& extent) {
  if (x.dtype() == DType::kU64) x = Min(x, HighestInteger(DType::kI64));
  const bool is_narrow = ByteWidth(x.dtype()) < 4 || x.dtype() == DType::kI32;
  return Cast(x, is_narrow ? IndexType(extent) : DType::kI64);
}

template <Op keeps>
Results Triangle(const Call& c) {
  const Value x = c["x"];
  if (!c.RequireRank("x", 2, kMaxRank)) return c.Failed();
  const Shape matrix = Part(x.shape(), x.rank() - 2, x.rank());
  const Value diagonal = Comparable(c.Single("diagonal"), LikelyMax(matrix[0], matrix[1]));
  const Value offset = Positions(c.builder(), matrix, 1, diagonal.dtype()) -
                       Positions(c.builder(), matrix, 0, diagonal.dtype());
  return Select(Binary(keeps, offset, diagonal), x, 0);
}

Results OneHot(const Call& c) {
  const auto& classes = c.Get<Extent>("num_classes");
  c.Require(classes.factor() > 0, "num_classes must be positive, not ", classes);
  c.RequirePositive(classes, "it is a number of classes");
  const Value x = Comparable(c["x"], classes);
  Shape column = x.shape();
  column.emplace_back(1);
  return Cast(Equal(Reshape(x, column), Positions(c.builder(), {classes}, 0, x.dtype())),
              c.Get<DType>("dtype"));
}

constexpr auto kShapeRows = std::to_array<Row>({
    {"iota(shape: shape, dtype: dtype = i64, axis?: int)", kAny, Iota,
     "Each element's position along the axis, or else its row-major position.",
     "output y = iota([2, 3], f32, axis=1)"},
    {"fill(shape: shape, value: number, dtype: dtype = f32)", kAny, Fill,
     "The value everywhere. For one given at launch, `broadcast` a scalar input.",
     "output y = fill([2, 3], 7, i32)"},
    {"fill_v2_d(value: number, shape: shape, dtype: dtype = f32)", kAny, Fill,
     "The same as `fill`.", "output y = fill_v2_d(value=0.5, shape=[2, 3])"},
    {"concat(*xs, axis: int = 0, length?: extent)", kAny, Concat,
     "Joins tensors end to end along an axis. Their other extents are equal. `length` gives "
     "another name to the sum of their lengths.",
     "input a: f32[2, 3]; input b: f32[2, 1]; output y = concat(a, b, axis=1)"},
    {"split(x, count?: int, axis: int = 0, sizes?: ints) -> *parts", kAny, Split,
     "Cuts an axis into `count` equal parts, or into parts of these sizes.",
     "input x: f32[2, 6]; output a, b = split(x, 2, axis=1)"},
    {"tile(x, tiles: extent, axis: int = 1)", kAny, Tile,
     "Repeats the whole axis `tiles` times, at least once.",
     "input x: f32[2, 3]; output y = tile(x, 2)"},
    {"slice(x, starts: ints, ends: ints, axes?: ints, steps?: ints)", kAny, Slice,
     "Python's `start:end:step` on some axes, by default the leading ones. A bound counts from "
     "the end if negative. It is clamped on a static axis, and must fit a dynamic one unless it is "
     "2^40 or more.",
     "input x: f32[4, 6]; output y = slice(x, [1, -1], [3, 0], steps=[1, -2])"},
    {"narrow(x, axis: int, start: extent, length: extent, step: int = 1)", kAny, NarrowAxis,
     "`length` elements from `start` on, which must all lie within the axis.",
     "input x: f32[n, 3]; output y = narrow(x, 0, n // 2, n - n // 2)"},
    {"flip(x, axes?: ints)", kAny, Flip, "Reverses axes, by default all."},
    {"pad(x, before: ints, after: ints, axes?: ints, value: number = 0, "
     "mode: word in [constant, edge, reflect] = constant)",
     kAny, Pad, "Extends axes, by default the leading ones. A negative amount crops.",
     "input x: f32[2, 3]; output y = pad(x, 1, 2, axes=-1, value=-inf)"},
    {"triu(x, diagonal: index = 0)", kAny, Triangle<Op::kGreaterEqual>,
     "Keeps the elements of the last two axes with `j - i >= diagonal`, and zeroes the others.",
     "input x: f32[3, 4]; input d: i32; output y = triu(x, d)"},
    {"tril(x, diagonal: index = 0)", kAny, Triangle<Op::kLessEqual>,
     "The same for `j - i <= diagonal`."},
    {"one_hot(x: index, num_classes: extent, dtype: dtype = i64)", kAny, OneHot,
     "A new last axis, with 1 at position x. A class out of range gives zeros.",
     "input x: i32[4]; output y = one_hot(x, 5)"},
});

}  // namespace

std::span<const Row> ShapeRows() { return kShapeRows; }

}  // namespace opkiln::ops
