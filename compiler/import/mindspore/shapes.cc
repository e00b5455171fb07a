// Ops that move elements by a fixed pattern.

#include <algorithm>
#include <array>
#include <vector>

#include "absl/strings/match.h"
#include "base/status_macros.h"
#include "compiler/graph/limits.h"
#include "compiler/graph/spelling.h"
#include "compiler/import/mindspore/ops.h"
#include "compiler/ops/layout.h"

namespace opkiln::graph_kernel {
namespace {

using ops::Value;
using Result = absl::StatusOr<Value>;

absl::Status NeedsSymbols(const Call& call) {
  return Invalid("the unknown extents of ", FormatShape(call.result.shape), " do not follow from ",
                 FormatShape(call.operands[0].shape()), "; name them in 'symbolic_shape'");
}

Result Identity(const Call& call) { return call.operands[0]; }

// The declared shape decides: the attribute may be absent, open or stale. Several unknowns are the
// operand's, in order, and the last takes up the rest.
Result ToDeclaredShape(const Call& call) {
  const Value x = call.operands[0];
  Shape shape = call.result.shape;
  if (const auto unknowns = std::ranges::count(shape, kUnknownExtent); unknowns > 1) {
    Shape dynamic = x.shape();
    std::erase_if(dynamic, [&](const Extent& extent) {
      return extent.is_static() || std::ranges::count(shape, extent) != 0;
    });
    if (std::ssize(dynamic) != unknowns) return NeedsSymbols(call);
    dynamic.pop_back();
    for (const Extent& extent : dynamic) *std::ranges::find(shape, kUnknownExtent) = extent;
  }
  return Reshape(x, shape);
}

Result BroadcastTo(const Call& call) {
  const Value x = call.operands[0];
  Shape shape = call.result.shape;
  const int added = static_cast<int>(shape.size()) - x.rank();
  for (int axis = 0; axis < std::ssize(shape); ++axis) {
    const Extent from = x.extent(axis - added);
    if (shape[axis] == kUnknownExtent) {
      if (from == 1) return NeedsSymbols(call);
      shape[axis] = from;
    }
    if (from != 1) call.dimensions.Meet(from, shape[axis]);
  }
  return Broadcast(call.dimensions.Current(x), call.dimensions.Resolved(shape));
}

Result Permute(const Call& call) {
  OPKILN_ASSIGN_OR_RETURN(const std::vector<int64_t> axes, call.Integers("perm"));
  if (axes.empty() && call.desc.operands[0].has_rank_zero) return call.operands[0];
  return call.Apply("transpose", {call.operands[0]}, {{"axes", axes}});
}

Result Tile(const Call& call) {
  OPKILN_ASSIGN_OR_RETURN(const std::vector<int64_t> multiples, call.Integers("multiples"));
  Shape shape = call.operands[0].shape();
  if (multiples.size() > shape.size()) {
    shape.insert(shape.begin(), multiples.size() - shape.size(), 1);
  }
  Value x = Reshape(call.operands[0], shape);
  for (int i = 0; i < std::ssize(multiples) && call.builder.status().ok(); ++i) {
    const int axis = x.rank() - static_cast<int>(multiples.size()) + i;
    if (multiples[i] == 0) {
      x = Window(x, axis, 0, 0);
    } else if (multiples[i] != 1) {
      x = call.Apply("tile", {x}, {{"tiles", multiples[i]}, {"axis", axis}});
    }
  }
  return x;
}

Result Concat(const Call& call) {
  OPKILN_ASSIGN_OR_RETURN(const int axis, call.Axis(call.operands[0].rank()));
  std::vector<Value> parts(call.operands.begin(), call.operands.end());
  for (const Value& x : parts) {
    call.dimensions.Meet(ops::Replaced(parts[0].shape(), axis, {}),
                         ops::Replaced(x.shape(), axis, {}));
  }
  for (Value& x : parts) x = call.dimensions.Current(x);
  return call.Apply("concat", parts, {{"axis", axis}});
}

Result Split(const Call& call) {
  const Value x = call.operands[0];
  OPKILN_ASSIGN_OR_RETURN(const int axis, call.Axis(x.rank()));
  const int64_t count = std::ssize(call.desc.results);
  if (const auto stated = call.Integer("output_num"); stated.ok() && *stated != count) {
    return Invalid("'output_num' is ", *stated, ", but there are ", count, " results");
  }
  const int64_t extent = x.StaticExtent(axis);
  OPKILN_RETURN_IF_ERROR(call.builder.status());
  if (extent % count != 0) {
    return Invalid("the extent ", extent, " of axis ", axis, " is not a multiple of ", count);
  }
  return Window(x, axis, static_cast<int64_t>(call.position) * (extent / count), extent / count);
}

// One entry of a slice, as in Python: `begin:end:step`, an index, `...` or `None`.
struct Subscript {
  enum class Kind : uint8_t { kRange, kIndex, kEllipsis, kNewAxis };

  Kind kind;
  int64_t begin;
  int64_t end;
  int64_t step;
};

absl::StatusOr<std::vector<Subscript>> ReadSubscripts(const Call& call) {
  using enum Subscript::Kind;
  OPKILN_ASSIGN_OR_RETURN(const std::vector<int64_t> begin, call.Integers("begin", 0));
  OPKILN_ASSIGN_OR_RETURN(const std::vector<int64_t> end, call.Integers("end", 1));
  OPKILN_ASSIGN_OR_RETURN(const std::vector<int64_t> steps, call.Integers("strides", 2));
  if (end.size() != begin.size() || steps.size() != begin.size() || begin.size() > 64) {
    return Invalid("'begin', 'end' and 'strides' must have one length of at most 64, but have ",
                   begin.size(), ", ", end.size(), " and ", steps.size());
  }
  std::vector<Subscript> subscripts;
  for (size_t i = 0; i < begin.size(); ++i) {
    const auto is_set = [&](std::string_view mask) {
      return ((static_cast<uint64_t>(call.desc.IntegerOr(mask, 0)) >> i) & 1) != 0;
    };
    Subscript& entry = subscripts.emplace_back(Subscript{kRange, begin[i], end[i], steps[i]});
    if (is_set("ellipsis_mask")) {
      entry.kind = kEllipsis;
    } else if (is_set("new_axis_mask")) {
      entry.kind = kNewAxis;
    } else if (is_set("shrink_axis_mask")) {
      entry.kind = kIndex;
    } else {
      if (is_set("begin_mask")) entry.begin = entry.step > 0 ? 0 : kMaxElements;
      if (is_set("end_mask")) entry.end = entry.step > 0 ? kMaxElements : -kMaxElements - 1;
    }
  }
  return subscripts;
}

Result StridedSlice(const Call& call) {
  using enum Subscript::Kind;
  OPKILN_ASSIGN_OR_RETURN(std::vector<Subscript> subscripts, ReadSubscripts(call));
  const auto count = [&](auto kind) {
    return std::ranges::count(subscripts, kind, &Subscript::kind);
  };
  if (count(kEllipsis) == 0) subscripts.push_back({kEllipsis});
  Value x = call.operands[0];
  const int64_t skipped = x.rank() - count(kRange) - count(kIndex);
  if (count(kEllipsis) > 1) return Invalid("'ellipsis_mask' may have at most one bit set");
  if (skipped < 0)
    return Invalid("slices ", x.rank() - skipped, " axes of ", FormatShape(x.shape()));
  Shape shape;
  int axis = 0;
  for (const auto& [kind, begin, end, step] : subscripts) {
    if (kind == kNewAxis) {
      shape.emplace_back(1);
    } else if (kind == kEllipsis) {
      for (int64_t i = 0; i < skipped; ++i) shape.push_back(x.extent(axis++));
    } else if (kind == kRange) {
      x = call.Apply("slice", {x},
                     {{"starts", begin}, {"ends", end}, {"axes", axis}, {"steps", step}});
      shape.push_back(x.extent(axis++));
    } else {
      const int64_t extent = x.StaticExtent(axis);
      OPKILN_RETURN_IF_ERROR(call.builder.status());
      if (begin < -extent || begin >= extent) {
        return Invalid("index ", begin, " is out of range for axis ", axis, " of extent ", extent);
      }
      x = Window(x, axis++, begin < 0 ? begin + extent : begin, 1);
    }
  }
  return Reshape(x, shape);
}

absl::StatusOr<std::vector<int64_t>> Margins(const Call& call, std::string_view name) {
  OPKILN_ASSIGN_OR_RETURN(std::vector<int64_t> margins, call.Integers(name));
  if (std::ssize(margins) == call.operands[0].rank() && std::ranges::min(margins) >= 0) {
    return margins;
  }
  return Invalid("'", name, "' needs a count of at least 0 for each axis of ",
                 FormatShape(call.operands[0].shape()), ", but is ", FormatShape(ShapeOf(margins)));
}

Result PadAkg(const Call& call) {
  OPKILN_ASSIGN_OR_RETURN(const std::vector<int64_t> head, Margins(call, "head"));
  OPKILN_ASSIGN_OR_RETURN(const std::vector<int64_t> tail, Margins(call, "tail"));
  return call.Apply(
      "pad", {call.operands[0]},
      {{"before", head}, {"after", tail}, {"value", call.desc.TextOr("pad_val", "0")}});
}

Result UnPadAkg(const Call& call) {
  OPKILN_ASSIGN_OR_RETURN(std::vector<int64_t> tail, Margins(call, "tail"));
  for (int64_t& count : tail) count = -count;
  return call.Apply("pad", {call.operands[0]},
                    {{"before", std::vector<int64_t>(tail.size())}, {"after", tail}});
}

absl::StatusOr<Layout> FormatOf(const Call& call, std::string_view attribute) {
  const std::string name = call.desc.TextOr(attribute, "");
  if (absl::EqualsIgnoreCase(name, "DefaultFormat")) return Layout::kND;
  absl::StatusOr<Layout> layout = ParseLayout(name);
  return layout.ok() ? layout : Within(attribute, layout.status());
}

bool OnlyPermutes(Layout layout) {
  return layout == Layout::kND || layout == Layout::kNCHW || layout == Layout::kNHWC ||
         layout == Layout::kHWCN || layout == Layout::kNDHWC;
}

// Of a layout that only permutes. Storing the shape [1, 2, ...] shows where each axis goes.
absl::StatusOr<Shape> LogicalShape(const Shape& stored, Layout layout) {
  Shape logical(stored.size());
  for (int axis = 0; axis < std::ssize(logical); ++axis) logical[axis] = axis + 1;
  const absl::StatusOr<Shape> order = StoredShape({DType::kF32, logical}, layout);
  if (!order.ok()) return Invalid(FormatShape(stored), " is no shape of ", LayoutName(layout));
  for (size_t axis = 0; axis < stored.size(); ++axis) {
    logical[(*order)[axis].value() - 1] = stored[axis];
  }
  return logical;
}

Result TransData(const Call& call) {
  const Value x = call.operands[0];
  OPKILN_ASSIGN_OR_RETURN(Layout from, FormatOf(call, "src_format"));
  OPKILN_ASSIGN_OR_RETURN(Layout to, FormatOf(call, "dst_format"));
  if (from == to) return x;
  if (!OnlyPermutes(from) && !OnlyPermutes(to)) {
    return Invalid("neither ", LayoutName(from), " nor ", LayoutName(to),
                   " gives the logical shape; convert by way of DefaultFormat");
  }
  // The matrix is the last two stored axes, whatever the label.
  if (to == Layout::kFractalNZ) from = Layout::kND;
  if (from == Layout::kFractalNZ) to = Layout::kND;
  Shape declared = call.result.shape;
  for (int axis = 0; axis < std::ssize(declared); ++axis) {
    if (declared[axis] == kUnknownExtent) declared[axis] = x.extent(axis);
  }
  OPKILN_ASSIGN_OR_RETURN(const Shape logical, OnlyPermutes(from) ? LogicalShape(x.shape(), from)
                                                                  : LogicalShape(declared, to));
  return Value(call.builder, Pack(call.builder, Unpack(call.builder, x.id(), from, logical), to));
}

constexpr auto kShapeRules = std::to_array<OpRule>({
    {"BroadcastTo", 1, BroadcastTo, "", 1},
    {"Concat", OpRule::kVariadic, Concat},
    {"EquivFormat", 1, Identity},
    {"ExpandDims", 1, ToDeclaredShape, "", 1},
    {"PadAkg", 1, PadAkg},
    {"Reshape", 1, ToDeclaredShape, "", 1},
    {.name = "Split", .operands = 1, .translate = Split, .has_many_results = true},
    {"Squeeze", 1, ToDeclaredShape, "", 1},
    {"StridedSlice", 1, StridedSlice, "", 3},
    {"Tile", 1, Tile, "", 1},
    {"TransData", 1, TransData},
    {"Transpose", 1, Permute, "", 1},
    {"UnPadAkg", 1, UnPadAkg},
});

}  // namespace

std::span<const OpRule> ShapeRules() { return kShapeRules; }

}  // namespace opkiln::graph_kernel
