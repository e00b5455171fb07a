#include "compiler/interpreter/element.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>

#include "absl/log/log.h"
#include "compiler/graph/number.h"
#include "compiler/graph/op_table.h"

namespace opkiln {
namespace {

[[noreturn]] void Unhandled(Op op) { LOG(FATAL) << "no reference value for " << InfoOf(op).name; }

double FloatFunction(Op op, double a) {
  switch (op) {
    case Op::kNeg:
      return -a;
    case Op::kAbs:
      return std::abs(a);
    case Op::kExp:
      return std::exp(a);
    case Op::kLog:
      return std::log(a);
    case Op::kTanh:
      return std::tanh(a);
    case Op::kAcos:
      return std::acos(a);
    case Op::kSqrt:
      return std::sqrt(a);
    case Op::kSin:
      return std::sin(a);
    case Op::kCos:
      return std::cos(a);
    case Op::kTan:
      return std::tan(a);
    case Op::kErf:
      return std::erf(a);
    case Op::kExp2:
      return std::exp2(a);
    case Op::kExpm1:
      return std::expm1(a);
    case Op::kLog1p:
      return std::log1p(a);
    case Op::kFloor:
      return std::floor(a);
    case Op::kCeil:
      return std::ceil(a);
    case Op::kTrunc:
      return std::trunc(a);
    case Op::kRoundEven:
      return std::nearbyint(a);
    default:
      Unhandled(op);
  }
}

double FloatArithmetic(Op op, double a, double b) {
  switch (op) {
    case Op::kAdd:
      return a + b;
    case Op::kSub:
      return a - b;
    case Op::kMul:
      return a * b;
    case Op::kDiv:
      return a / b;
    case Op::kPow:
      return std::pow(a, b);
    case Op::kMaximum:
      return a > b || std::isnan(a) ? a : b;
    case Op::kMinimum:
      return a < b || std::isnan(a) ? a : b;
    default:
      return FloatFunction(op, a);
  }
}

// Salmon, Moraes, Dror and Shaw, "Parallel random numbers: as easy as 1, 2, 3" (2011).
uint64_t Philox(uint64_t key, uint64_t counter) {
  const auto low = [](uint64_t x) { return static_cast<uint32_t>(x); };
  const auto high = [](uint64_t x) { return static_cast<uint32_t>(x >> 32); };
  std::array<uint32_t, 4> words = {low(counter), high(counter), 0, 0};
  for (uint32_t round = 0; round < 10; ++round) {
    const uint64_t first = uint64_t{0xD2511F53} * words[0];
    const uint64_t second = uint64_t{0xCD9E8D57} * words[2];
    words = {high(second) ^ words[1] ^ (low(key) + round * 0x9E3779B9), low(second),
             high(first) ^ words[3] ^ (high(key) + round * 0xBB67AE85), low(first)};
  }
  return uint64_t{words[1]} << 32 | words[0];
}

// Unsigned, so that it wraps.
uint64_t IntegerArithmetic(Op op, DType dtype, Element left, Element right) {
  const uint64_t a = left.integer();
  const uint64_t b = right.integer();
  switch (op) {
    case Op::kNeg:
      return -a;
    case Op::kAbs:
      return IsLess(dtype, left, Element()) ? -a : a;
    case Op::kAdd:
      return a + b;
    case Op::kSub:
      return a - b;
    case Op::kMul:
      return a * b;
    case Op::kDiv:
      if (IsUnsigned(dtype)) return a / b;
      return right.integer() == -1 ? -a : left.integer() / right.integer();
    case Op::kMaximum:
      return IsLess(dtype, right, left) ? a : b;
    case Op::kMinimum:
      return IsLess(dtype, left, right) ? a : b;
    case Op::kLogicalNot:
      return a ^ 1;
    case Op::kLogicalAnd:
    case Op::kBitAnd:
      return a & b;
    case Op::kLogicalOr:
    case Op::kBitOr:
      return a | b;
    case Op::kBitXor:
      return a ^ b;
    case Op::kRem:
      return a - b * IntegerArithmetic(Op::kDiv, dtype, left, right);
    case Op::kShiftLeft:
      return b < 64 ? a << b : 0;
    case Op::kShiftRight:
      if (IsSigned(dtype)) return left.integer() >> std::min<uint64_t>(b, 63);
      return b < 64 ? a >> b : 0;
    case Op::kPhilox:
      return Philox(a, b);
    default:
      Unhandled(op);
  }
}

bool IsEqual(DType dtype, Element a, Element b) {
  return IsFloat(dtype) ? a.real() == b.real() : a == b;
}

Element Convert(DType from, DType to, Element value) {
  if (IsFloat(from)) {
    return IsFloat(to) ? Element::Real(RoundTo(to, value.real()))
                       : Element::Integer(FloatToInteger(value.real(), to));
  }
  if (IsFloat(to)) return Element::Real(IntegerToFloat(value.integer(), from, to));
  if (to == DType::kBool) return Element::Bool(value.integer() != 0);
  return Element::Integer(WrapTo(to, value.integer()));
}

template <typename T>
T Read(const std::byte* data, int64_t index) {
  T value;
  std::memcpy(&value, data + index * sizeof(T), sizeof(T));
  return value;
}

template <typename T>
void Write(T value, std::byte* data, int64_t index) {
  std::memcpy(data + index * sizeof(T), &value, sizeof(T));
}

uint64_t ReadBits(int width, const std::byte* data, int64_t index) {
  if (width == 1) return Read<uint8_t>(data, index);
  if (width == 2) return Read<uint16_t>(data, index);
  return width == 4 ? Read<uint32_t>(data, index) : Read<uint64_t>(data, index);
}

void WriteBits(int width, uint64_t bits, std::byte* data, int64_t index) {
  if (width == 1) return Write(static_cast<uint8_t>(bits), data, index);
  if (width == 2) return Write(static_cast<uint16_t>(bits), data, index);
  return width == 4 ? Write(static_cast<uint32_t>(bits), data, index) : Write(bits, data, index);
}

}  // namespace

Element Element::Of(const Scalar& value) {
  return Integer(static_cast<int64_t>(ScalarBits(value)));
}

Scalar Element::ToScalar(DType dtype) const {
  return IsFloat(dtype) ? Scalar(real()) : Scalar(integer());
}

bool IsLess(DType dtype, Element a, Element b) {
  if (IsFloat(dtype)) return a.real() < b.real();
  if (IsSigned(dtype)) return a.integer() < b.integer();
  return static_cast<uint64_t>(a.integer()) < static_cast<uint64_t>(b.integer());
}

Element Evaluate(const ElementOp& op, const std::array<Element, kMaxArity>& operands) {
  const auto [a, b, c] = operands;
  const DType dtype = op.operand;
  switch (op.op) {
    case Op::kCast:
      return Convert(dtype, op.result, a);
    case Op::kSelect:
      return a.integer() != 0 ? b : c;
    case Op::kIsNan:
      return Element::Bool(std::isnan(a.real()));
    case Op::kSignBit:
      return Element::Bool(std::signbit(a.real()));
    case Op::kIsInf:
      return Element::Bool(std::isinf(a.real()));
    case Op::kEqual:
      return Element::Bool(IsEqual(dtype, a, b));
    case Op::kNotEqual:
      return Element::Bool(!IsEqual(dtype, a, b));
    case Op::kLess:
      return Element::Bool(IsLess(dtype, a, b));
    case Op::kLessEqual:
      return Element::Bool(IsLess(dtype, a, b) || IsEqual(dtype, a, b));
    case Op::kGreater:
      return Element::Bool(IsLess(dtype, b, a));
    case Op::kGreaterEqual:
      return Element::Bool(IsLess(dtype, b, a) || IsEqual(dtype, a, b));
    default:
      if (IsFloat(dtype)) return Element::Real(FloatArithmetic(op.op, a.real(), b.real()));
      return Element::Integer(WrapTo(dtype, IntegerArithmetic(op.op, dtype, a, b)));
  }
}

Op CombinerOf(Op reduction) {
  switch (reduction) {
    case Op::kReduceSum:
    case Op::kCumSum:
    case Op::kScatterSum:
      return Op::kAdd;
    case Op::kReduceProd:
    case Op::kCumProd:
    case Op::kScatterProd:
      return Op::kMul;
    case Op::kReduceMax:
    case Op::kScatterMax:
      return Op::kMaximum;
    case Op::kReduceMin:
    case Op::kScatterMin:
      return Op::kMinimum;
    default:
      Unhandled(reduction);
  }
}

Element IdentityOf(Op reduction, DType dtype) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  // Conversion saturates, so the infinities give an integer type's bounds.
  const double lowest = dtype == DType::kBool ? 0 : -kInfinity;
  switch (reduction) {
    case Op::kReduceSum:
      return Element::Of(ScalarOf(dtype, 0));
    case Op::kReduceProd:
      return Element::Of(ScalarOf(dtype, 1));
    case Op::kReduceMax:
      return Element::Of(ScalarOf(dtype, lowest));
    case Op::kReduceMin:
      return Element::Of(ScalarOf(dtype, kInfinity));
    default:
      Unhandled(reduction);
  }
}

Element LoadElement(DType dtype, const std::byte* data, int64_t index) {
  if (dtype == DType::kF32) return Element::Real(Read<float>(data, index));
  if (IsHalf(dtype)) return Element::Real(DecodeHalf(dtype, Read<uint16_t>(data, index)));
  const uint64_t bits = ReadBits(ByteWidth(dtype), data, index);
  return dtype == DType::kBool ? Element::Bool(bits != 0) : Element::Integer(WrapTo(dtype, bits));
}

void StoreElement(DType dtype, Element value, std::byte* data, int64_t index) {
  if (dtype == DType::kF32) return Write(static_cast<float>(value.real()), data, index);
  if (IsHalf(dtype)) return Write(EncodeHalf(dtype, value.real()), data, index);
  WriteBits(ByteWidth(dtype), value.integer(), data, index);
}

}  // namespace opkiln
