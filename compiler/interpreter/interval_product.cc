// The range of a matrix product.

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <vector>

#include "compiler/graph/number.h"
#include "compiler/interpreter/float_limits.h"
#include "compiler/interpreter/interval.h"

namespace opkiln {
namespace {

// Real products have billions of terms, so they are summed in small tiles that stay in registers.
constexpr int kTile = 4;
using Tile = std::array<std::array<double, kTile>, kTile>;

// `kTile` rows of the left operand or columns of the right one, interleaved.
struct Panel {
  std::vector<double> middles;
  std::vector<double> magnitudes;
  std::array<bool, kTile> is_special = {};  // Whether it may hold an infinity or a NaN.
  bool is_exact = true;
};

Interval WithFlushedSubnormals(DType dtype, const Interval& x) {
  const auto is_subnormal = [](double end) {
    return std::abs(end) < std::numeric_limits<float>::min();
  };
  const double low = x.low.real();
  const double high = x.high.real();
  if (dtype != DType::kBF16) return x;
  return {low > 0 && is_subnormal(low) ? Element::Real(0.0) : x.low,
          high < 0 && is_subnormal(high) ? Element::Real(-0.0) : x.high};
}

Panel MakePanel(const MatrixProduct& product, const Interval* first, int64_t count,
                int64_t line_stride, int64_t depth_stride) {
  Panel panel = {std::vector<double>(product.depth * kTile),
                 std::vector<double>(product.depth * kTile)};
  for (int64_t k = 0; k < product.depth; ++k) {
    for (int64_t i = 0; i < std::min<int64_t>(count, kTile); ++i) {
      const auto [low, high] =
          WithFlushedSubnormals(product.operand, first[i * line_stride + k * depth_stride]);
      const double width = high.real() - low.real();
      panel.middles[k * kTile + i] = low.real() + width / 2;
      panel.magnitudes[k * kTile + i] = std::max(-low.real(), high.real());
      panel.is_special[i] |= !std::isfinite(width);
      panel.is_exact &= width == 0;
    }
  }
  return panel;
}

// In blocks, so that it errs no more than a kernel in f64 may.
Tile MultiplyPanels(const std::vector<double>& a, const std::vector<double>& b, auto map) {
  constexpr auto kBlock = static_cast<size_t>(kLongestContractionBlock) * kTile;
  Tile total = {};
  for (size_t first = 0; first < a.size(); first += kBlock) {
    Tile sums = {};
    for (size_t k = first; k < std::min(first + kBlock, a.size()); k += kTile) {
#pragma GCC unroll 4
      for (int i = 0; i < kTile; ++i) {
#pragma GCC unroll 4
        for (int j = 0; j < kTile; ++j) sums[i][j] += map(a[k + i]) * map(b[k + j]);
      }
    }
    for (int i = 0; i < kTile; ++i) {
      for (int j = 0; j < kTile; ++j) total[i][j] += sums[i][j];
    }
  }
  return total;
}

// `spread` is how far the operands' own ranges can move the sum from `middle`.
Interval RoundedSum(const MatrixProduct& product, double middle, double spread, double magnitude) {
  const DType dtype = product.accumulator;
  const FloatLimits& limits = LimitsOf(dtype);
  if (!(magnitude <= limits.largest / 4)) return IntervalDomain::Unknown(dtype);
  const auto depth = static_cast<double>(product.depth);
  const double roundings =
      std::min(depth, kLongestContractionBlock + depth / kShortestContractionBlock) + 1;
  // The second part is the error of the three sums that were computed here.
  const double unit = limits.epsilon / 2 + 2 * LimitsOf(DType::kF64).epsilon;
  const double underflow =
      product.operand == DType::kBF16 ? 2 * std::numeric_limits<float>::min() : limits.tiniest;
  const double error = spread + magnitude * roundings * unit + depth * underflow;
  return IntervalDomain::Apply({Op::kAdd, dtype, dtype},
                               {IntervalDomain::Exactly(Element::Real(middle)),
                                Interval{Element::Real(-error), Element::Real(error)}});
}

// Of a row and a column of which one may hold an infinity or a NaN.
Interval SpecialSum(const MatrixProduct& product, const Interval* row, const Interval* column) {
  const DType dtype = product.accumulator;
  std::vector<Interval> terms(product.depth);
  const auto is_zero = [](const Interval& x) { return x.low.real() == 0 && x.high.real() == 0; };
  for (int64_t k = 0; k < product.depth; ++k) {
    const Interval left = WithFlushedSubnormals(product.operand, row[k]);
    const Interval right = WithFlushedSubnormals(product.operand, column[k * product.columns]);
    terms[k] = IntervalDomain::Apply({Op::kMul, dtype, dtype}, {left, right});
    const bool may_be_skipped =
        (product.is_masked[0] && is_zero(left)) || (product.is_masked[1] && is_zero(right));
    if (may_be_skipped && std::isnan(terms[k].low.real()))
      terms[k] = IntervalDomain::Unknown(dtype);
  }
  const Interval sum = IntervalDomain::Reduce(Op::kReduceSum, dtype, terms);
  const bool has_finite_end = std::isfinite(sum.low.real()) || std::isfinite(sum.high.real());
  return has_finite_end ? IntervalDomain::Unknown(dtype) : sum;
}

void ContractFloats(const MatrixProduct& product, const Interval* a, const Interval* b,
                    Interval* result) {
  const auto [operand, accumulator, rows, columns, depth, is_masked] = product;
  const auto same = [](double x) { return x; };
  const auto absolute = [](double x) { return std::abs(x); };
  std::vector<Panel> rights;
  for (int64_t column = 0; column < columns; column += kTile)
    rights.push_back(MakePanel(product, b + column, columns - column, 1, columns));
  for (int64_t row = 0; row < rows; row += kTile) {
    const Panel left = MakePanel(product, a + row * depth, rows - row, depth, 1);
    for (int64_t column = 0; column < columns; column += kTile) {
      const Panel& right = rights[column / kTile];
      const Tile middles = MultiplyPanels(left.middles, right.middles, same);
      const Tile magnitudes = MultiplyPanels(left.magnitudes, right.magnitudes, same);
      const Tile inner = left.is_exact && right.is_exact
                             ? magnitudes
                             : MultiplyPanels(left.middles, right.middles, absolute);
      for (int64_t i = 0; i < std::min<int64_t>(kTile, rows - row); ++i) {
        for (int64_t j = 0; j < std::min<int64_t>(kTile, columns - column); ++j) {
          result[(row + i) * columns + column + j] =
              left.is_special[i] || right.is_special[j]
                  ? SpecialSum(product, a + (row + i) * depth, b + column + j)
                  : RoundedSum(product, middles[i][j], magnitudes[i][j] - inner[i][j],
                               magnitudes[i][j]);
        }
      }
    }
  }
}

void ContractIntegers(const MatrixProduct& product, const Interval* a, const Interval* b,
                      Interval* result) {
  const auto [operand, accumulator, rows, columns, depth, is_masked] = product;
  for (int64_t row = 0; row < rows; ++row) {
    std::vector<uint64_t> sums(columns);
    std::vector<uint64_t> doubts(columns);
    for (int64_t k = 0; k < depth; ++k) {
      const Interval& x = a[row * depth + k];
      for (int64_t column = 0; column < columns; ++column) {
        const Interval& y = b[k * columns + column];
        sums[column] += static_cast<uint64_t>(x.low.integer()) * y.low.integer();
        doubts[column] |=
            (x.low.integer() ^ x.high.integer()) | (y.low.integer() ^ y.high.integer());
      }
    }
    for (int64_t column = 0; column < columns; ++column) {
      *result++ =
          doubts[column] != 0
              ? IntervalDomain::Unknown(accumulator)
              : IntervalDomain::Exactly(Element::Integer(WrapTo(accumulator, sums[column])));
    }
  }
}

}  // namespace

void IntervalDomain::Contract(const MatrixProduct& product, const Interval* a, const Interval* b,
                              Interval* result) {
  (IsFloat(product.accumulator) ? ContractFloats : ContractIntegers)(product, a, b, result);
}

}  // namespace opkiln
