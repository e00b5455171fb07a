// Ops that take indices. The registry's operators fail the launch on an index out of range, whereas
// these define a value, so each is given index 0 there and the outcome is masked.

#include <array>
#include <vector>

#include "base/status_macros.h"
#include "compiler/graph/spelling.h"
#include "compiler/import/mindspore/ops.h"

namespace opkiln::graph_kernel {
namespace {

using ops::Part;
using ops::Value;
using Result = absl::StatusOr<Value>;

struct Guarded {
  Value indices;   // All in range, unless there is no range.
  Value is_valid;  // For each element or slice that they select.
};

// In a signed type that holds every position of `shape`. A u64 that wraps is out of range anyway.
Result AsPositions(Value indices, const Shape& shape) {
  const DType dtype = indices.dtype();
  if (!IsInteger(dtype)) return Invalid("the indices must be integers, not ", DTypeName(dtype));
  const bool is_narrow = ByteWidth(dtype) < 4 || dtype == DType::kI32;
  return Cast(indices, is_narrow ? ops::IndexType(ElementCount(shape)) : DType::kI64);
}

Value InRange(Value index, const Extent& extent) {
  return (index >= 0) & (index < ops::SizeOf(index.builder(), extent, index.dtype()));
}

Value WithTrailingAxes(Value x, int count) {
  Shape shape = x.shape();
  for (int i = 0; i < count; ++i) shape.emplace_back(1);
  return Reshape(x, shape);
}

absl::StatusOr<Guarded> GuardIndices(Value indices, const Extent& extent, int slice_rank) {
  OPKILN_ASSIGN_OR_RETURN(indices, AsPositions(indices, {extent}));
  const Value is_valid = InRange(indices, extent);
  return Guarded{Select(is_valid, indices, 0), WithTrailingAxes(is_valid, slice_rank)};
}

// Each vector along the last axis of the indices addresses the leading axes of `x`.
absl::StatusOr<Guarded> GuardVectors(Value indices, Value x) {
  const int last = indices.rank() - 1;
  const Extent depth = indices.extent(last);
  if (depth == 0 || depth.MayExceed(x.rank())) {
    return Invalid("the last extent of the indices must be from 1 to the rank of ",
                   FormatShape(x.shape()), ", not ", depth);
  }
  const int addressed = static_cast<int>(depth.value());
  OPKILN_ASSIGN_OR_RETURN(indices, AsPositions(indices, Part(x.shape(), 0, addressed)));
  Value is_valid = InRange(Window(indices, last, 0, 1), x.extent(0));
  for (int axis = 1; axis < addressed; ++axis) {
    is_valid = is_valid & InRange(Window(indices, last, axis, 1), x.extent(axis));
  }
  return Guarded{
      Select(is_valid, indices, 0),
      WithTrailingAxes(Reshape(is_valid, Part(indices.shape(), 0, last)), x.rank() - addressed)};
}

// A scalar is spelt [1], so only the declared result shows that it is one.
Value ScalarIf(bool is_scalar, Value x) {
  return is_scalar && x.shape() == Shape{1} ? Reshape(x, {}) : x;
}

// Adding -0 changes no value, not even a zero's sign.
Value Dropping(const Guarded& guarded, Value updates) {
  return Select(guarded.is_valid, updates, -0.0);
}

Result Take(const Call& call) {
  const Value x = call.operands[0];
  if (const int64_t batch = call.desc.IntegerOr("batch_dims", 0); batch != 0) {
    return Invalid("'batch_dims' must be 0, not ", batch);
  }
  OPKILN_ASSIGN_OR_RETURN(const int axis, call.Axis(x.rank()));
  const Value indices = ScalarIf(std::ssize(call.result.shape) < x.rank(), call.operands[1]);
  OPKILN_ASSIGN_OR_RETURN(const Guarded guarded,
                          GuardIndices(indices, x.extent(axis), x.rank() - axis - 1));
  if (x.extent(axis) == 0) return Full(x, ops::Replaced(x.shape(), axis, indices.shape()), 0);
  return Select(guarded.is_valid, call.Apply("gather", {x, guarded.indices}, {{"axis", axis}}), 0);
}

Result GatherNd(const Call& call) {
  const Value x = call.operands[0];
  OPKILN_ASSIGN_OR_RETURN(const Guarded guarded, GuardVectors(call.operands[1], x));
  const Value picked = call.Apply("gather_nd", {x, guarded.indices});
  if (ElementCount(x.shape()) == 0) return Full(x, picked.shape(), 0);
  return Select(guarded.is_valid, picked, 0);
}

Result TensorScatterAdd(const Call& call) {
  Value x = call.operands[0];
  Value indices = call.operands[1];
  Value updates = call.operands[2];
  if (indices.rank() == 1) {
    indices = Reshape(indices, {1, indices.extent(0)});
    if (indices.extent(1) != x.rank()) {
      updates = Reshape(updates, ops::Replaced(updates.shape(), 0, {1, updates.extent(0)}));
    }
  }
  const int last = indices.rank() - 1;
  const Shape slice = Part(updates.shape(), last, updates.rank());
  call.dimensions.Meet(Part(updates.shape(), 0, last), Part(indices.shape(), 0, last));
  call.dimensions.Meet(slice, Part(x.shape(), x.rank() - static_cast<int>(slice.size()), x.rank()));
  for (Value* operand : {&x, &indices, &updates}) *operand = call.dimensions.Current(*operand);
  OPKILN_ASSIGN_OR_RETURN(const Guarded guarded, GuardVectors(indices, x));
  const Value kept = Dropping(guarded, updates);
  if (kept.shape() != updates.shape()) {
    return Invalid("updates of shape ", FormatShape(updates.shape()),
                   " do not fit indices of shape ", FormatShape(indices.shape()), " into ",
                   FormatShape(x.shape()));
  }
  const Value sum = call.Apply("scatter_nd", {x, guarded.indices, kept});
  return ElementCount(x.shape()) == 0 ? x : sum;
}

Result UnsortedSegmentSum(const Call& call) {
  OPKILN_ASSIGN_OR_RETURN(const int64_t segments, call.Integer("num_segments"));
  if (segments < 1) return Invalid("'num_segments' must be positive, not ", segments);
  const int rank = call.operands[1].rank();
  call.dimensions.Meet(Part(call.operands[0].shape(), 0, rank), call.operands[1].shape());
  const Value x = call.dimensions.Current(call.operands[0]);
  const Value ids = call.dimensions.Current(call.operands[1]);
  if (Part(x.shape(), 0, rank) != ids.shape()) {
    return Invalid("the shape of the ids, ", FormatShape(ids.shape()), ", must begin that of x, ",
                   FormatShape(x.shape()));
  }
  OPKILN_ASSIGN_OR_RETURN(const Guarded guarded, GuardIndices(ids, segments, x.rank() - rank));
  return call.Apply("segment_sum", {Dropping(guarded, x), guarded.indices},
                    {{"num_segments", segments}});
}

Result OneHot(const Call& call) {
  OPKILN_ASSIGN_OR_RETURN(const int64_t depth, call.Integer("depth"));
  const Value indices = ScalarIf(call.result.shape.size() == 1, call.operands[0]);
  OPKILN_ASSIGN_OR_RETURN(const int axis,
                          ResolveAxis(call.desc.IntegerOr("axis", -1), indices.rank() + 1));
  std::vector<int> axes = ops::AllAxes(indices.rank());
  axes.insert(axes.begin() + axis, indices.rank());
  const Value is_hot =
      call.Apply("one_hot", {indices}, {{"num_classes", depth}, {"dtype", DType::kBool}});
  return Select(Transpose(is_hot, axes), call.operands[1], call.operands[2]);
}

constexpr auto kIndexingRules = std::to_array<OpRule>({
    {"Gather", 2, Take, "", 1},
    {"GatherNd", 2, GatherNd},
    {.name = "OneHot",
     .operands = 3,
     .translate = OneHot,
     .parameters = 1,
     .data_after_parameters = 2},
    {"TensorScatterAdd", 3, TensorScatterAdd},
    {"UnsortedSegmentSum", 2, UnsortedSegmentSum, "", 1},
});

}  // namespace

std::span<const OpRule> IndexingRules() { return kIndexingRules; }

}  // namespace opkiln::graph_kernel
