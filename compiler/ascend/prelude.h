// The text with which every Ascend source file starts.

#ifndef OPKILN_COMPILER_ASCEND_PRELUDE_H_
#define OPKILN_COMPILER_ASCEND_PRELUDE_H_

#include <string_view>

namespace opkiln::ascend {

inline constexpr std::string_view kPrelude = R"text(#include <cstdint>

#include <pto/pto-inst.hpp>

// Define these to put several kernels in one program, or to launch them in another way.
#ifndef OPKILN_NAME
#define OPKILN_NAME(name) opkiln_##name
#endif
#ifndef OPKILN_LAUNCH
#define OPKILN_LAUNCH(kernel, cores, stream, ...) kernel<<<cores, nullptr, stream>>>(__VA_ARGS__)
#endif

#define OPKILN_EACH(tile)                            \
  for (int r = 0; r < (int)tile.GetValidRow(); ++r) \
    for (int c = 0; c < (int)tile.GetValidCol(); ++c)

namespace {

using namespace pto;

template <typename T, int Rows, int Columns>
using Vec = Tile<TileType::Vec, T, Rows, Columns, BLayout::RowMajor, -1, -1>;

using Sizes = Shape<1, 1, -1, -1, -1>;
using Strides = pto::Stride<1, 1, -1, -1, 1>;

// Rows that overlap cannot be bursts of one transfer, so they go along the next dimension.
template <typename T>
AICORE inline auto Window(T& tile, const __gm__ void* buffer, int64_t offset, int64_t stride) {
  using Element = typename T::DType;
  const int rows = tile.GetValidRow();
  const int columns = tile.GetValidCol();
  const bool overlap = stride < columns;
  return GlobalTensor<Element, Sizes, Strides>(
      (__gm__ Element*)buffer + offset, Sizes(overlap ? rows : 1, overlap ? 1 : rows, columns),
      Strides(overlap ? (int)stride : 0, overlap ? columns : (int)stride));
}

template <typename T>
AICORE inline void Load(T& tile, const __gm__ void* buffer, int64_t offset, int64_t stride) {
  auto window = Window(tile, buffer, offset, stride);
  TLOAD(tile, window);
}

template <typename T>
AICORE inline void Store(T& tile, const __gm__ void* buffer, int64_t offset, int64_t stride) {
  auto window = Window(tile, buffer, offset, stride);
  TSTORE(window, tile);
}

// The library's CPU mode finds a mask's rows only if they are whole bytes. The further lanes lie in
// the row's last block.
template <typename T, typename Mask, typename Scratch>
AICORE inline void Select(T& result, Mask& mask, T& a, T& b, Scratch& scratch) {
  const int columns = result.GetValidCol();
  result.SetValidCol((columns + 7) / 8 * 8);
  TSEL(result, mask, a, b, scratch);
  result.SetValidCol(columns);
}

template <typename T>
AICORE inline typename T::DType Get(T& tile, int row, int column) {
  return tile.GetValue(row * T::Cols + column);
}

template <typename T, typename Number>
AICORE inline void Set(T& tile, int row, int column, Number value) {
  tile.SetValue(row * T::Cols + column, (typename T::DType)value);
}

AICORE inline void Fail(__gm__ void* status, int32_t code) {
  *(__gm__ int32_t*)status = code;
  dcci(status, cache_line_t::SINGLE_CACHE_LINE);
}

}  // namespace
)text";

}  // namespace opkiln::ascend

#endif  // OPKILN_COMPILER_ASCEND_PRELUDE_H_
