// Boxes, which are rows (x1, y1, x2, y2), and points relative to them.

#include <array>

#include "compiler/graph/number.h"
#include "compiler/ops/families.h"

namespace opkiln::ops {
namespace {

using enum DTypeClass;

// An anchor's corners, each of shape [N, 1, 2].
struct Anchors {
  Value low;
  Value high;

  Value centre() const { return (low + high) * 0.5; }
};

Anchors AnchorsOf(const Call& c) {
  const Extent count = c["prediction"].extent(0);
  c.RequireShape("anchors", {count, 4});
  const Value corners = Reshape(c["anchors"], {count, 2, 2});
  return {Window(corners, 1, 0, 1), Window(corners, 1, 1, 1)};
}

Value Decode(const Call& c, int64_t points, const Anchors& anchors, Value origins) {
  const Value prediction = c["prediction"];
  const Extent count = prediction.extent(0);
  c.RequireShape("prediction", {count, 2 * points});
  return Reshape(Reshape(prediction, {count, points, 2}) * (anchors.high - anchors.low) + origins,
                 prediction.shape());
}

Results DecodeFromCentre(const Call& c) {
  const Anchors anchors = AnchorsOf(c);
  return Decode(c, 2, anchors, anchors.centre());
}

Results DecodeFromEdges(const Call& c) {
  const Anchors anchors = AnchorsOf(c);
  // Where each edge's midpoint lies, by coordinate: the top, right, bottom and left one.
  constexpr auto kSides = std::to_array<Scalar>({0, -1, 1, 0, 0, 1, -1, 0});
  const Value side(c.builder(), c.builder().Table({DType::kI32, {4, 2}}, kSides));
  return Decode(c, 4, anchors,
                Select(side < 0, anchors.low, Select(side > 0, anchors.high, anchors.centre())));
}

Results ClipBoxes(const Call& c) {
  const Value boxes = c["boxes"];
  const std::vector<int64_t>& size = c.Ints("img_size");
  c.RequireShape("boxes", {boxes.extent(0), 4});
  if (!c.Require(size.size() == 2 && size[0] > 0 && size[1] > 0,
                 "img_size must be a positive height and width, not ",
                 FormatShape(ShapeOf(size)))) {
    return c.Failed();
  }
  const Scalar height = IntegerToFloat(size[0], DType::kI64, boxes.dtype());
  const Scalar width = IntegerToFloat(size[1], DType::kI64, boxes.dtype());
  const std::array limits = {width, height, width, height};
  return Clamp(boxes, 0, Value(c.builder(), c.builder().Table({boxes.dtype(), {4}}, limits)));
}

constexpr auto kDetectionRows = std::to_array<Row>({
    {"clip_boxes_d(boxes, img_size: ints)", kFloat, ClipBoxes,
     "Clamps rows (x1, y1, x2, y2) to [0, W] and [0, H], where `img_size` is [H, W].",
     "input b: f16[5, 4]; output y = clip_boxes_d(b * 900, [480, 640])"},
    {"decode_cornerpoints_target_bg(prediction, anchors)", kFloat, DecodeFromCentre,
     "Scales each row's two points by its anchor's width and height, and adds the anchor's centre.",
     "input p, a: f16[5, 4]; output y = decode_cornerpoints_target_bg(p, a)"},
    {"decode_cornerpoints_target_wrt_center_v1(prediction, anchors)", kFloat, DecodeFromEdges,
     "The same for four points, from the midpoints of the edges at y1, x2, y2 and x1.",
     "input p: f16[5, 8]; input a: f16[5, 4]; "
     "output y = decode_cornerpoints_target_wrt_center_v1(p, a)"},
});

}  // namespace

std::span<const Row> DetectionRows() { return kDetectionRows; }

}  // namespace opkiln::ops
