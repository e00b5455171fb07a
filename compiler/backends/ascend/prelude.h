// The text with which every Ascend source file starts.

#ifndef OPKILN_COMPILER_BACKENDS_ASCEND_PRELUDE_H_
#define OPKILN_COMPILER_BACKENDS_ASCEND_PRELUDE_H_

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

template <bool Loads, typename T>
AICORE inline void Move(T& tile, __gm__ typename T::DType* first, int stride) {
  using Sizes = Shape<1, 1, 1, -1, -1>;
  using Strides = pto::Stride<1, 1, 1, -1, 1>;
  GlobalTensor<typename T::DType, Sizes, Strides> window(
      first, Sizes((int)tile.GetValidRow(), (int)tile.GetValidCol()), Strides(stride));
  if constexpr (Loads) {
    TLOAD(tile, window);
  } else {
    TSTORE(window, tile);
  }
}

// The gap between a transfer's rows is an unsigned 32-bit number. Other rows go one by one.
template <bool Loads, typename T>
AICORE inline void Transfer(T& tile, int64_t address, const __gm__ void* buffer, int64_t offset,
                            int64_t stride) {
  using Element = typename T::DType;
  __gm__ Element* const first = (__gm__ Element*)buffer + offset;
  const int columns = tile.GetValidCol();
  if (stride >= columns && stride <= INT32_MAX / sizeof(Element) / T::Rows)
    return Move<Loads>(tile, first, stride);
  for (int r = 0; r < (int)tile.GetValidRow(); ++r) {
    Vec<Element, 1, T::Cols> row(1, columns);
    TASSIGN(row, address + r * T::Cols * (int64_t)sizeof(Element));
    Move<Loads>(row, first + r * stride, columns);
  }
}

constexpr bool kLoad = true;
constexpr bool kStore = false;

// The library's CPU mode finds a mask's rows only at these widths. The chip ignores the first.
template <typename Mask, typename T>
AICORE inline void CompareScalar(Mask& mask, T& a, typename T::DType b, CmpMode mode) {
  const int bytes = mask.GetValidCol();
  mask.SetValidCol(T::Cols / 8);
  TCMPS(mask, a, b, mode);
  mask.SetValidCol(bytes);
}

// The further lanes lie in the row's last block.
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

#endif  // OPKILN_COMPILER_BACKENDS_ASCEND_PRELUDE_H_
