// Operators between logical tensors and their storage.

#include <array>

#include "compiler/ops/families.h"
#include "compiler/ops/layout.h"

namespace opkiln::ops {
namespace {

using enum DTypeClass;

Layout LayoutOf(const Call& c) {
  const absl::StatusOr<Layout> layout = ParseLayout(c.Word("layout"));
  c.builder().Refuse(layout.status());
  return layout.value_or(Layout::kND);
}

Value Packed(Value x, Layout layout) { return {x.builder(), Pack(x.builder(), x.id(), layout)}; }

Results PackAs(const Call& c) { return Packed(c["x"], LayoutOf(c)); }

Results UnpackFrom(const Call& c) {
  return Value(c.builder(), Unpack(c.builder(), c["x"].id(), LayoutOf(c), c.Get<Shape>("shape")));
}

Results HwcnToC04(const Call& c) {
  c.RequireRank("x", 4, 4);
  return Packed(Transpose(c["x"], {3, 2, 0, 1}), Layout::kFractalZC04);
}

Results NdhwcToBlocks(const Call& c) {
  c.RequireRank("x", 5, 5);
  Value x = c["x"];
  if (c.Bool("pad_depth")) x = Window(x, 1, -1, x.StaticExtent(1) + 2);
  return Packed(Transpose(x, {0, 4, 1, 2, 3}), Layout::kNDC1HWC0);
}

constexpr auto kLayoutRows = std::to_array<Row>({
    {"pack(x, layout: word)", kAny, PackAs,
     "The storage of a logical tensor in a [layout](layouts.md), with zeros as padding.",
     "input x: f16[2, 20, 3, 3]; output y = pack(x, NC1HWC0)"},
    {"unpack(x, layout: word, shape: shape)", kAny, UnpackFrom,
     "The logical tensor of this shape that x stores.",
     "input x: f16[2, 1, 16, 16]; output y = unpack(x, FRACTAL_NZ, [5, 20])"},
    {"hwcn_2_fractal_z_c04(x)", kAny, HwcnToC04,
     "Packs `[H, W, C, N]`, with C at most 4, as FRACTAL_Z_C04.",
     "input x: f16[3, 3, 3, 8]; output y = hwcn_2_fractal_z_c04(x)"},
    {"ndhwc_2_ndc1hwc0(x, pad_depth: bool = false)", kAny, NdhwcToBlocks,
     "Packs `[N, D, H, W, C]` as NDC1HWC0. `pad_depth` puts one slice of zeros at each end of D.",
     "input x: f16[1, 2, 3, 3, 20]; output y = ndhwc_2_ndc1hwc0(x)"},
});

}  // namespace

std::span<const Row> LayoutRows() { return kLayoutRows; }

}  // namespace opkiln::ops
