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
uint64_t Quotient(DType dtype, Element a, Element b) {
  const uint64_t dividend = a.integer();
  if (IsUnsigned(dtype)) return dividend / static_cast<uint64_t>(b.integer());
  return b.integer() == -1 ? -dividend : a.integer() / b.integer();
}

uint64_t ShiftRight(DType dtype, Element a, uint64_t amount) {
  if (IsSigned(dtype)) return a.integer() >> std::min<uint64_t>(amount, 63);
  return amount < 64 ? static_cast<uint64_t>(a.integer()) >> amount : 0;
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
  const bool is_float = IsFloat(dtype);
  const double x = a.real();
  const double y = b.real();
  // Unsigned, so that they wrap.
  const uint64_t i = a.integer();
  const uint64_t j = b.integer();
  const auto real = Element::Real;
  const auto integer = [&](uint64_t value) { return Element::Integer(WrapTo(dtype, value)); };
  // clang-format off
  switch (op.op) {
    case Op::kNeg: return is_float ? real(-x) : integer(-i);
    case Op::kAbs: return is_float ? real(std::abs(x)) : integer(IsLess(dtype, a, {}) ? -i : i);
    case Op::kExp: return real(std::exp(x));
    case Op::kLog: return real(std::log(x));
    case Op::kTanh: return real(std::tanh(x));
    case Op::kAcos: return real(std::acos(x));
    case Op::kSin: return real(std::sin(x));
    case Op::kCos: return real(std::cos(x));
    case Op::kTan: return real(std::tan(x));
    case Op::kErf: return real(std::erf(x));
    case Op::kExp2: return real(std::exp2(x));
    case Op::kExpm1: return real(std::expm1(x));
    case Op::kLog1p: return real(std::log1p(x));
    case Op::kSqrt: return real(std::sqrt(x));
    case Op::kFloor: return real(std::floor(x));
    case Op::kCeil: return real(std::ceil(x));
    case Op::kTrunc: return real(std::trunc(x));
    case Op::kRoundEven: return real(std::nearbyint(x));
    case Op::kSignBit: return Element::Bool(std::signbit(x));
    case Op::kIsNan: return Element::Bool(std::isnan(x));
    case Op::kIsInf: return Element::Bool(std::isinf(x));
    case Op::kLogicalNot: return integer(i ^ 1);
    case Op::kCast: return Convert(dtype, op.result, a);
    case Op::kAdd: return is_float ? real(x + y) : integer(i + j);
    case Op::kSub: return is_float ? real(x - y) : integer(i - j);
    case Op::kMul: return is_float ? real(x * y) : integer(i * j);
    case Op::kDiv: return is_float ? real(x / y) : integer(Quotient(dtype, a, b));
    case Op::kRem: return integer(i - j * Quotient(dtype, a, b));
    case Op::kBitAnd: case Op::kLogicalAnd: return integer(i & j);
    case Op::kBitOr: case Op::kLogicalOr: return integer(i | j);
    case Op::kBitXor: return integer(i ^ j);
    case Op::kShiftLeft: return integer(j < 64 ? i << j : 0);
    case Op::kShiftRight: return integer(ShiftRight(dtype, a, j));
    case Op::kPhilox: return integer(Philox(i, j));
    case Op::kPow: return real(std::pow(x, y));
    case Op::kMaximum: return IsLess(dtype, b, a) || (is_float && std::isnan(x)) ? a : b;
    case Op::kMinimum: return IsLess(dtype, a, b) || (is_float && std::isnan(x)) ? a : b;
    case Op::kEqual: return Element::Bool(IsEqual(dtype, a, b));
    case Op::kNotEqual: return Element::Bool(!IsEqual(dtype, a, b));
    case Op::kLess: return Element::Bool(IsLess(dtype, a, b));
    case Op::kLessEqual: return Element::Bool(IsLess(dtype, a, b) || IsEqual(dtype, a, b));
    case Op::kGreater: return Element::Bool(IsLess(dtype, b, a));
    case Op::kGreaterEqual: return Element::Bool(IsLess(dtype, b, a) || IsEqual(dtype, a, b));
    case Op::kSelect: return i != 0 ? b : c;
    // Not elementwise, or made only by passes.
    case Op::kInput: case Op::kTable: case Op::kIota: case Op::kSize: case Op::kBroadcast:
    case Op::kReshape: case Op::kTranspose: case Op::kReduceSum: case Op::kReduceProd:
    case Op::kReduceMax: case Op::kReduceMin: case Op::kCumSum: case Op::kCumProd: case Op::kWindow:
    case Op::kUnfold: case Op::kConcat: case Op::kScatterAssign: case Op::kPlace: case Op::kEmpty:
    case Op::kGather: case Op::kScatterSum: case Op::kScatterProd: case Op::kScatterMax:
    case Op::kScatterMin: case Op::kContract: case Op::kBarrier: case Op::kFetch:
    case Op::kConstant: case Op::kFma: case Op::kCheckIndex: break;
  }
  // clang-format on
  LOG(FATAL) << "no reference value for " << InfoOf(op.op).name;
}

Op CombinerOf(Op reduction) { return InfoOf(reduction).combiner.value(); }

Element IdentityOf(Op reduction, DType dtype) {
  // Conversion saturates, so the infinities give an integer type's bounds.
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  const Op combiner = CombinerOf(reduction);
  double identity = combiner == Op::kMul ? 1 : 0;
  if (combiner == Op::kMaximum && dtype != DType::kBool) identity = -kInfinity;
  if (combiner == Op::kMinimum) identity = kInfinity;
  return Element::Of(ScalarOf(dtype, identity));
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
