// The arithmetic that every back end implements. All other mathematics is built from it.

#ifndef OPKILN_COMPILER_SCALAR_SCALAR_OP_H_
#define OPKILN_COMPILER_SCALAR_SCALAR_OP_H_

#include <cstdint>
#include <string>
#include <string_view>

#include "abi/dtype.h"

namespace opkiln {

// Floats follow IEEE 754, one rounding per operation. Integers wrap, and their dtype gives their
// signedness. f16 and bf16 take part only in kConvert, kBitcast and kSelect.
enum class ScalarOp : uint8_t {
  kAdd,
  kSub,
  kMul,
  kDiv,  // An integer quotient must exist: the caller rules out zero and overflow.
  kRem,  // Integers, likewise.
  // Floats, within 1 ULP. The divisor is in [1, 2^60] and the dividend finite, unless one is NaN.
  kDivBounded,
  kFma,
  kScale,  // A float times 2 to the power of a whole float or NaN. Only where the ExprPool allows
           // it.
  kNeg,
  kAbs,
  kSqrt,
  kExp,  // These two only where the ExprPool allows them, with whatever error the machine has.
  kLog,
  kRoundEven,
  kFloor,
  kCeil,
  kTrunc,
  kMax,  // NaN if either operand is; a tie gives the second.
  kMin,
  kGreatest,  // As kMax, but a tie gives either. That is one instruction on more machines.
  kLeast,
  kAnd,  // Integers and bools.
  kOr,
  kXor,
  kShiftLeft,  // By less than the width.
  kShiftRight,
  kEqual,
  kNotEqual,
  kLess,
  kLessEqual,
  kSelect,
  // Between integers, bool to integer, between integers and f32 or f64 (the value must fit),
  // between f32 and f64, and between f32 and a half type.
  kConvert,
  kBitcast,
};

std::string_view ScalarOpName(ScalarOp op);

constexpr bool IsComparison(ScalarOp op) {
  return op >= ScalarOp::kEqual && op <= ScalarOp::kLessEqual;
}

// How a reduction joins two values.
enum class Combiner : uint8_t { kSum, kProduct, kMax, kMin };

ScalarOp CombiningOp(Combiner combiner);
// For terms that come in a defined order, as a scatter's do. It settles ties of zeros too.
ScalarOp OrderedCombiningOp(Combiner combiner);

// Constants are kept as the bits that memory would hold, zero-extended, so that equality tells
// -0 from +0 and NaN equals itself. Half types have no constants but through kConvert.
uint64_t FloatBits(DType dtype, double value);
uint64_t IntegerBits(DType dtype, int64_t value);
uint64_t IdentityBits(Combiner combiner, DType dtype);
std::string FormatBits(DType dtype, uint64_t bits);

}  // namespace opkiln

#endif  // OPKILN_COMPILER_SCALAR_SCALAR_OP_H_
