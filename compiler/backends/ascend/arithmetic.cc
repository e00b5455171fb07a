// Arithmetic's operators. conversions.cc has the part that moves and converts values.

#include "compiler/backends/ascend/arithmetic.h"

#include <bit>
#include <cmath>

#include "absl/log/check.h"
#include "absl/log/log.h"
#include "base/arithmetic.h"

namespace opkiln::ascend {
namespace {

using abi::tile::Rounding;

constexpr uint64_t kSignBit = 0x80000000;

Value BitsLike(const Value& like, uint64_t bits) { return {.dtype = like.dtype, .bits = bits}; }

Value Retyped(Value x, DType dtype) {
  x.dtype = dtype;
  return x;
}

bool MayBeNan(const Value& x) {
  return !x.is_constant() || std::isnan(std::bit_cast<float>(static_cast<uint32_t>(x.bits)));
}

// As the tiles that hold its dtype take it.
Number ScalarOf(const Value& constant) {
  const int spare = 64 - 8 * ByteWidth(constant.dtype);
  const auto bits = static_cast<int64_t>(constant.bits << spare);
  return {IsSigned(constant.dtype) ? bits >> spare : static_cast<int64_t>(constant.bits)};
}

Operator OperatorFor(ScalarOp op) {
  // clang-format off
  switch (op) {
    case ScalarOp::kAdd: return Operator::kAdd;
    case ScalarOp::kSub: return Operator::kSubtract;
    case ScalarOp::kMul: return Operator::kMultiply;
    case ScalarOp::kDiv: return Operator::kDivide;
    case ScalarOp::kRem: return Operator::kRemainder;
    case ScalarOp::kMax: case ScalarOp::kGreatest: return Operator::kMax;
    case ScalarOp::kMin: case ScalarOp::kLeast: return Operator::kMin;
    case ScalarOp::kAnd: return Operator::kAnd;
    case ScalarOp::kOr: return Operator::kOr;
    case ScalarOp::kXor: return Operator::kXor;
    case ScalarOp::kShiftLeft: return Operator::kShiftLeft;
    case ScalarOp::kShiftRight: return Operator::kShiftRight;
    case ScalarOp::kEqual: return Operator::kEqual;
    case ScalarOp::kNotEqual: return Operator::kNotEqual;
    case ScalarOp::kLess: return Operator::kLess;
    case ScalarOp::kLessEqual: return Operator::kLessEqual;
    case ScalarOp::kDivBounded: case ScalarOp::kFma: case ScalarOp::kScale: case ScalarOp::kNeg:
    case ScalarOp::kAbs: case ScalarOp::kSqrt: case ScalarOp::kExp: case ScalarOp::kLog:
    case ScalarOp::kRoundEven: case ScalarOp::kFloor: case ScalarOp::kCeil: case ScalarOp::kTrunc:
    case ScalarOp::kSelect: case ScalarOp::kConvert: case ScalarOp::kBitcast: break;
  }
  // clang-format on
  LOG(FATAL) << "the scalar unit has no " << ScalarOpName(op);
}

}  // namespace

Value NumberLike(const Value& like, double number) {
  return BitsLike(like, IsFloat(like.dtype)
                            ? FloatBits(like.dtype, number)
                            : IntegerBits(like.dtype, static_cast<int64_t>(number)));
}

Value Arithmetic::Apply(ScalarOp op, DType result, std::span<const Value> operands) {
  if (op == ScalarOp::kConvert) return Convert(operands[0], result);
  if (op == ScalarOp::kBitcast) return Bitcast(operands[0], result);
  if (op == ScalarOp::kSelect) return Select(operands[0], operands[1], operands[2]);
  return operands.size() == 1 ? Apply(op, operands[0]) : Apply(op, operands[0], operands[1]);
}

Value Arithmetic::Apply(ScalarOp op, const Value& a) {
  if (op == ScalarOp::kNeg) {
    if (a.is_constant() && IsFloat(a.dtype)) return BitsLike(a, a.bits ^ kSignBit);
    return Apply(ScalarOp::kMul, a, NumberLike(a, -1));
  }
  if (op == ScalarOp::kAbs) {
    return IsFloat(a.dtype) ? Vector(Opcode::kAbs, {a})
                            : Apply(ScalarOp::kMax, a, Apply(ScalarOp::kNeg, a));
  }
  if (op == ScalarOp::kSqrt) return Vector(Opcode::kSqrt, {a});
  if (op == ScalarOp::kExp) return Vector(Opcode::kExp, {a});
  if (op == ScalarOp::kLog) return Vector(Opcode::kLog, {a});
  return Round(op, a);
}

Value Arithmetic::Apply(ScalarOp op, const Value& a, const Value& b) {
  if (IsComparison(op)) return Compare(op, a, b);
  if (IsFloat(a.dtype)) return ApplyToFloats(op, a, b);
  if (ByteWidth(a.dtype) == 8) return OnScalarUnit(OperatorFor(op), a.dtype, {a, b});
  return ApplyToIntegers(op, a, b);
}

Value Arithmetic::Commuting(Opcode with_tile, Opcode with_scalar, const Value& a, const Value& b) {
  if (b.is_constant()) return Vector(with_scalar, {a}, {ScalarOf(b)});
  return a.is_constant() ? Vector(with_scalar, {b}, {ScalarOf(a)}) : Vector(with_tile, {a, b});
}

Value Arithmetic::ApplyToFloats(ScalarOp op, const Value& a, const Value& b) {
  if (op == ScalarOp::kAdd) return Commuting(Opcode::kAdd, Opcode::kAddScalar, a, b);
  if (op == ScalarOp::kSub) {
    return b.is_constant() ? Apply(ScalarOp::kAdd, a, Apply(ScalarOp::kNeg, b))
                           : Vector(Opcode::kSubtract, {a, b});
  }
  if (op == ScalarOp::kMul) return Commuting(Opcode::kMultiply, Opcode::kMultiplyScalar, a, b);
  if (op == ScalarOp::kDiv || op == ScalarOp::kDivBounded) return Vector(Opcode::kDivide, {a, b});
  if (op == ScalarOp::kGreatest) return Commuting(Opcode::kMax, Opcode::kMaxScalar, a, b);
  if (op == ScalarOp::kLeast) return Commuting(Opcode::kMin, Opcode::kMinScalar, a, b);
  CHECK(op == ScalarOp::kMax || op == ScalarOp::kMin) << ScalarOpName(op);
  return ExactExtreme(op, a, b);
}

// The chip's documents do not say which of two zeros wins.
Value Arithmetic::ExactExtreme(ScalarOp op, const Value& a, const Value& b) {
  const Value& low = op == ScalarOp::kMax ? a : b;
  const Value& high = op == ScalarOp::kMax ? b : a;
  if (!MayBeNan(b)) return Select(Compare(ScalarOp::kLessEqual, low, high), b, a);
  const Value ordered = Select(Compare(ScalarOp::kLess, high, low), a, b);
  return MayBeNan(a) ? Select(Compare(ScalarOp::kEqual, a, a), ordered, a) : ordered;
}

Value Arithmetic::ApplyToIntegers(ScalarOp op, const Value& a, const Value& b) {
  const DType dtype = a.dtype;
  const Operator scalar = OperatorFor(op);
  if (op == ScalarOp::kAdd)
    return Wrapped(Commuting(Opcode::kAdd, Opcode::kAddScalar, a, b), dtype);
  if (op == ScalarOp::kSub) {
    return Wrapped(b.is_constant() ? Vector(Opcode::kAddScalar, {a}, {{-ScalarOf(b).value}})
                                   : Vector(Opcode::kSubtract, {a, b}),
                   dtype);
  }
  if (op == ScalarOp::kMul)
    return Wrapped(Commuting(Opcode::kMultiply, Opcode::kMultiplyScalar, a, b), dtype);
  if (op == ScalarOp::kAnd) return Vector(Opcode::kAnd, {a, b});
  if (op == ScalarOp::kOr) return Vector(Opcode::kOr, {a, b});
  if (op == ScalarOp::kXor)
    return Vector(Opcode::kSubtract, {Vector(Opcode::kOr, {a, b}), Vector(Opcode::kAnd, {a, b})});
  if (scalar == Operator::kMax)
    return AsSigned(Commuting(Opcode::kMax, Opcode::kMaxScalar, AsSigned(a), AsSigned(b)));
  if (scalar == Operator::kMin)
    return AsSigned(Commuting(Opcode::kMin, Opcode::kMinScalar, AsSigned(a), AsSigned(b)));
  if (op != ScalarOp::kShiftLeft && op != ScalarOp::kShiftRight)
    return OnScalarUnit(scalar, dtype, {a, b});

  const bool is_left = op == ScalarOp::kShiftLeft;
  Value shifted;
  if (b.is_constant()) {
    const TileId tile = As(TileOf(a), dtype == DType::kU32 ? dtype : DType::kI32);
    shifted.tile = builder_.Make(is_left ? Opcode::kShiftLeft : Opcode::kShiftRight,
                                 builder_.DTypeOf(tile), FormOf(a), {tile}, {ScalarOf(b)});
  } else {
    shifted = OnScalarUnit(scalar, dtype, {a, b});
  }
  return is_left ? Wrapped(Retyped(shifted, dtype), dtype) : Retyped(shifted, dtype);
}

// Turns the order of u32 into that of its storage, or back.
Value Arithmetic::AsSigned(const Value& x) {
  if (x.dtype != DType::kU32) return x;
  return x.is_constant() ? BitsLike(x, x.bits ^ kSignBit)
                         : Vector(Opcode::kAddScalar, {x}, {{kSignBit}});
}

// The low bits of a 32-bit storage, as a value of `dtype`.
Value Arithmetic::Wrapped(const Value& x, DType dtype) {
  const int spare = 32 - 8 * ByteWidth(dtype);
  Value wide = {.dtype = IsSigned(dtype) ? DType::kI32 : DType::kU32, .tile = TileOf(x)};
  if (spare == 0) return wide;
  const Value amount = NumberLike(wide, spare);
  return Retyped(Apply(ScalarOp::kShiftRight, Apply(ScalarOp::kShiftLeft, wide, amount), amount),
                 dtype);
}

Value Arithmetic::Deferred(Operator op, const Value& a, const Value& b) const {
  return {.dtype = DType::kBool,
          .comparison = std::make_shared<Comparison>(op, a, b, SiteOf({a, b}))};
}

// The vector unit can only tell whether integers are equal.
Value Arithmetic::Compare(ScalarOp op, const Value& a, const Value& b) {
  if (ByteWidth(a.dtype) == 8) return OnScalarUnit(OperatorFor(op), DType::kBool, {a, b});
  if (IsFloat(a.dtype) || op == ScalarOp::kEqual || op == ScalarOp::kNotEqual)
    return Deferred(OperatorFor(op), a, b);
  return op == ScalarOp::kLess ? Deferred(Operator::kNotEqual, Apply(ScalarOp::kMin, a, b), b)
                               : Deferred(Operator::kEqual, Apply(ScalarOp::kMax, a, b), b);
}

Value Arithmetic::Select(const Value& condition, const Value& a, const Value& b) {
  if (condition.is_constant()) return condition.bits != 0 ? a : b;
  if (ByteWidth(a.dtype) == 8) return OnScalarUnit(Operator::kSelect, a.dtype, {condition, a, b});
  const auto [form, depth] = SiteOf({condition, a, b});
  const Comparison test = condition.comparison
                              ? *condition.comparison
                              : Comparison{Operator::kNotEqual, condition, BitsLike(condition, 0)};
  const Number bytes = builder_.Compute(
      Operator::kDivide, builder_.Compute(Operator::kAdd, form.columns.valid, {7}), {8});
  const Form mask_form = {form.rows,
                          {RoundUp(form.columns.capacity, abi::tile::kMaskLanes) / 8, bytes}};
  const TileId left = TileOf(test.a, form, depth);
  const TileId mask =
      test.b.is_constant()
          ? builder_.Make(Opcode::kCompareScalar, DType::kU8, mask_form, {left},
                          {ModeOf(test.op), ScalarOf(test.b)}, depth)
          : builder_.Make(Opcode::kCompare, DType::kU8, mask_form,
                          {left, TileOf(test.b, form, depth)}, {ModeOf(test.op)}, depth);
  return {a.dtype, builder_.Make(Opcode::kSelect, StorageDType(a.dtype), form,
                                 {mask, TileOf(a, form, depth), TileOf(b, form, depth)})};
}

// By way of i32. From 2^23 on, a float is whole already.
Value Arithmetic::Round(ScalarOp op, const Value& x) {
  CHECK(op >= ScalarOp::kRoundEven && op <= ScalarOp::kTrunc) << ScalarOpName(op);
  const Rounding rounding = op == ScalarOp::kFloor   ? Rounding::kFloor
                            : op == ScalarOp::kCeil  ? Rounding::kCeil
                            : op == ScalarOp::kTrunc ? Rounding::kTrunc
                                                     : Rounding::kNearestEven;
  const TileId whole = ConvertTile(TileOf(x), DType::kI32, rounding);
  const Value back =
      Bitcast({DType::kF32, ConvertTile(whole, DType::kF32, Rounding::kNearestEven)}, DType::kU32);
  const Value sign = Apply(ScalarOp::kAnd, Bitcast(x, DType::kU32), BitsLike(back, kSignBit));
  return Select(Compare(ScalarOp::kLess, Apply(ScalarOp::kAbs, x), NumberLike(x, 0x1p23)),
                Bitcast(Apply(ScalarOp::kOr, back, sign), DType::kF32), x);
}

Value Arithmetic::Reduce(Combiner combiner, const Value& x, Direction direction) {
  Form form = FormOf(x);
  form.along(direction) = {};
  if (ByteWidth(x.dtype) == 8) {
    const TileId running = Running(combiner, TileOf(x), direction);
    return {x.dtype, builder_.Make(Opcode::kLast, x.dtype, form, {running}, {ModeOf(direction)})};
  }
  const Opcode sum = direction == Direction::kAlongRows ? Opcode::kRowSum : Opcode::kColumnSum;
  const auto opcode = static_cast<Opcode>(static_cast<int>(sum) + static_cast<int>(combiner));
  const bool is_extreme = combiner == Combiner::kMax || combiner == Combiner::kMin;
  const Value result = {x.dtype, builder_.Make(opcode, StorageDType(x.dtype), form,
                                               {TileOf(is_extreme ? AsSigned(x) : x)})};
  if (is_extreme) return AsSigned(result);
  return IsFloat(x.dtype) ? result : Wrapped(result, x.dtype);
}

TileId Arithmetic::Running(Combiner combiner, TileId terms, Direction direction) {
  return builder_.Make(Opcode::kRunning, builder_.DTypeOf(terms), builder_.FormOf(terms), {terms},
                       {ModeOf(OperatorFor(CombiningOp(combiner))), ModeOf(direction)});
}

Value Arithmetic::Here(const Value& x, const Form& form) {
  const int depth = builder_.depth();
  return {x.dtype, builder_.View(TileOf(x, form, depth), StorageDType(x.dtype), form, depth)};
}

TileId Arithmetic::TileOf(const Value& x, const Form& form, int least_depth) {
  const DType storage = StorageDType(x.dtype);
  if (x.is_constant()) return builder_.Fill(storage, form, ScalarOf(x), least_depth);
  if (x.comparison && !x.comparison->as_bools)
    x.comparison->as_bools = Select(x, BitsLike(x, 1), BitsLike(x, 0)).tile;
  return Expand(As(x.comparison ? x.comparison->as_bools.value() : x.tile.value(), storage), form,
                least_depth);
}

}  // namespace opkiln::ascend
