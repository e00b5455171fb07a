#include "compiler/graph/number.h"

#include <cmath>

#include "compiler/graph/spelling.h"
#include "gtest/gtest.h"

namespace opkiln {
namespace {

TEST(Half, DecodesKnownBits) {
  EXPECT_EQ(DecodeHalf(DType::kF16, 0x3c00), 1);
  EXPECT_EQ(DecodeHalf(DType::kF16, 0xfbff), -65504);
  EXPECT_EQ(DecodeHalf(DType::kF16, 0x0001), 0x1p-24);
  EXPECT_EQ(DecodeHalf(DType::kF16, 0x7c00), INFINITY);
  EXPECT_EQ(DecodeHalf(DType::kBF16, 0x4049), 3.140625);
  EXPECT_EQ(DecodeHalf(DType::kBF16, 0x0001), 0x1p-133);
  EXPECT_TRUE(std::signbit(DecodeHalf(DType::kBF16, 0x8000)));
  EXPECT_TRUE(std::isnan(DecodeHalf(DType::kF16, EncodeHalf(DType::kF16, NAN))));
}

TEST(Half, EveryValueSurvivesAndEveryTieGoesToEven) {
  for (const DType dtype : {DType::kF16, DType::kBF16}) {
    for (uint16_t bits = 0; std::isfinite(DecodeHalf(dtype, bits + 1)); ++bits) {
      const double value = DecodeHalf(dtype, bits);
      const double tie = (value + DecodeHalf(dtype, bits + 1)) / 2;
      ASSERT_EQ(EncodeHalf(dtype, -value), bits | 0x8000);
      ASSERT_EQ(EncodeHalf(dtype, tie), bits + bits % 2);
      ASSERT_EQ(EncodeHalf(dtype, std::nextafter(tie, 0)), bits);
      ASSERT_EQ(EncodeHalf(dtype, std::nextafter(tie, INFINITY)), bits + 1);
      ASSERT_EQ(ParseScalar(FormatScalar(value, dtype), dtype).value(), Scalar(value));
    }
  }
  EXPECT_EQ(RoundTo(DType::kF16, 65519.9), 65504);
  EXPECT_EQ(RoundTo(DType::kF16, 65520), INFINITY);
  EXPECT_EQ(RoundTo(DType::kBF16, -1e300), -INFINITY);
}

TEST(Conversion, FloatsSaturateAndTruncate) {
  EXPECT_EQ(FloatToInteger(-2.9, DType::kI8), -2);
  EXPECT_EQ(FloatToInteger(300, DType::kI8), 127);
  EXPECT_EQ(FloatToInteger(-1, DType::kU32), 0);
  EXPECT_EQ(FloatToInteger(NAN, DType::kI32), 0);
  EXPECT_EQ(FloatToInteger(NAN, DType::kBool), 1);
  EXPECT_EQ(FloatToInteger(0x1p63, DType::kI64), INT64_MAX);
  EXPECT_EQ(FloatToInteger(0x1p63, DType::kU64), INT64_MIN);
  EXPECT_EQ(FloatToInteger(INFINITY, DType::kU64), -1);
}

TEST(Conversion, LargeIntegersRoundOnce) {
  const int64_t above_tie = (int64_t{1} << 60) + (int64_t{1} << 36) + 1;
  EXPECT_EQ(IntegerToFloat(above_tie, DType::kI64, DType::kF32), 0x1p60 + 0x1p37);
  EXPECT_EQ(IntegerToFloat(1 - above_tie, DType::kI64, DType::kF32), -0x1p60);
  EXPECT_EQ(IntegerToFloat(-1, DType::kU64, DType::kF32), 0x1p64);
}

}  // namespace
}  // namespace opkiln
