// How a logical tensor is laid out in memory. docs/layouts.md gives the index maps.

#ifndef OPKILN_COMPILER_OPS_LAYOUT_H_
#define OPKILN_COMPILER_OPS_LAYOUT_H_

#include <cstdint>
#include <string_view>

#include "absl/status/statusor.h"
#include "compiler/graph/builder.h"

namespace opkiln {

enum class Layout : uint8_t {
  kND,
  kNCHW,
  kNHWC,
  kHWCN,
  kNDHWC,
  kNC1HWC0,
  kNDC1HWC0,
  kFractalZ,
  kFractalZC04,
  kFractalNZ,
};

std::string_view LayoutName(Layout layout);
// Ignores case. The error lists the layouts there are.
absl::StatusOr<Layout> ParseLayout(std::string_view name);

absl::StatusOr<Shape> StoredShape(const TensorType& logical, Layout layout);

// Between a logical tensor and its storage, by views and windows alone. Packing makes the padding
// zero, and unpacking never reads it. An error sticks in the builder.
NodeId Pack(GraphBuilder& builder, NodeId logical, Layout layout);
NodeId Unpack(GraphBuilder& builder, NodeId stored, Layout layout, const Shape& logical);

}  // namespace opkiln

#endif  // OPKILN_COMPILER_OPS_LAYOUT_H_
