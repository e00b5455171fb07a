#include "compiler/backends/ascend/accumulator.h"

#include <limits>

namespace opkiln::ascend {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr int kFractionBits = 23;
constexpr int kBias = 127;

// Lets formulas be written as formulas.
struct Operand {
  Arithmetic* math;
  Value value;

  Operand With(ScalarOp op, const Operand& other) const {
    return {math, math->Apply(op, value, other.value)};
  }
  Operand Number(double number) const { return {math, NumberLike(value, number)}; }
  Operand Abs() const { return {math, math->Apply(ScalarOp::kAbs, value)}; }
  Operand As(DType dtype) const { return {math, math->Bitcast(value, dtype)}; }
  Operand To(DType dtype) const { return {math, math->Convert(value, dtype)}; }
  Operand Select(const Operand& a, const Operand& b) const {
    return {math, math->Select(value, a.value, b.value)};
  }
  Operand operator+(const Operand& other) const { return With(ScalarOp::kAdd, other); }
  Operand operator-(const Operand& other) const { return With(ScalarOp::kSub, other); }
  Operand operator*(const Operand& other) const { return With(ScalarOp::kMul, other); }
  Operand operator<(double limit) const { return With(ScalarOp::kLess, Number(limit)); }
  Operand operator&(uint32_t mask) const { return With(ScalarOp::kAnd, Number(mask)); }
};

// What rounding took from a * b. Halves of 12 bits multiply exactly.
Operand ProductError(const Operand& a, const Operand& b, const Operand& product) {
  const auto top = [](const Operand& x) {
    return (x.As(DType::kU32) & 0xfffff000).As(DType::kF32);
  };
  const Operand a_top = top(a);
  const Operand b_top = top(b);
  const Operand a_rest = a - a_top;
  const Operand b_rest = b - b_top;
  Operand error = a_top * b_top - product;
  error = error + a_top * b_rest;
  error = error + a_rest * b_top;
  return error + a_rest * b_rest;
}

Operand PowerOfTwo(const Operand& exponent) {
  return (exponent + exponent.Number(kBias))
      .With(ScalarOp::kShiftLeft, exponent.Number(kFractionBits))
      .As(DType::kF32);
}

// The parts of a precise product, whose value is unit * (high + low) * 2^exponent. High is in
// [1, 2], and the unit is 1, -1 or else what has no exponent: a zero, an infinity or NaN.
enum : uint8_t { kHigh, kLow, kExponent, kUnit };

}  // namespace

Accumulator::Accumulator(Arithmetic& arithmetic, Combiner combiner, DType dtype, const Form& form,
                         Precision precision)
    : math_(arithmetic),
      builder_(arithmetic.builder()),
      combiner_(combiner),
      dtype_(dtype),
      form_(form),
      is_precise_(precision == Precision::kPrecise && IsFloat(dtype) &&
                  (combiner == Combiner::kSum || combiner == Combiner::kProduct)),
      depth_(builder_.depth()),
      parts_(Identity()) {}

Accumulator::Parts Accumulator::Identity() const {
  const Value identity = {.dtype = dtype_, .bits = IdentityBits(combiner_, dtype_)};
  const Value zero = NumberLike(identity, 0);
  if (!is_precise_) return {identity};
  return combiner_ == Combiner::kSum ? Parts{identity, zero}
                                     : Parts{identity, zero, zero, identity};
}

Accumulator::Parts Accumulator::Split(const Value& x) {
  Parts parts = Identity();
  parts[kHigh] = x;
  if (!is_precise_ || combiner_ == Combiner::kSum) return parts;

  const Operand factor = {&math_, x};
  const Operand size = factor.Abs();
  const Operand one = factor.Number(1);
  const Operand is_subnormal = size < 0x1p-126;
  const Operand bits = is_subnormal.Select(size * one.Number(0x1p24), size).As(DType::kI32);
  const Operand field = bits.With(ScalarOp::kShiftRight, bits.Number(kFractionBits));
  const Operand sign = (factor < 0).Select(one.Number(-1), one);
  const Operand is_zero = size.With(ScalarOp::kEqual, one.Number(0));
  parts[kHigh] = (bits & 0x7fffff).With(ScalarOp::kOr, one.As(DType::kI32)).As(DType::kF32).value;
  parts[kExponent] =
      (field.To(DType::kF32) - is_subnormal.Select(one.Number(kBias + 24), one.Number(kBias)))
          .value;
  parts[kUnit] = (size < kInfinity).Select(is_zero.Select(factor, sign), factor).value;
  return parts;
}

Accumulator::Parts Accumulator::Combine(const Parts& a, const Parts& b) {
  if (!is_precise_) return {math_.Apply(CombiningOp(combiner_), a[0], b[0])};
  if (combiner_ == Combiner::kProduct) return CombineProducts(a, b);
  const Operand x = {&math_, a[kHigh]};
  const Operand y = {&math_, b[kHigh]};
  const Operand sum = x + y;
  const Operand y_share = sum - x;
  const Operand x_lost = x - (sum - y_share);
  Operand low = x_lost + (y - y_share);
  for (const Value& earlier : {a[kLow], b[kLow]}) {
    if (!earlier.is_constant()) low = low + Operand{&math_, earlier};
  }
  return {sum.value, low.value};
}

Accumulator::Parts Accumulator::CombineProducts(const Parts& a, const Parts& b) {
  const auto x = [&](int part) { return Operand{&math_, a[part]}; };
  const auto y = [&](int part) { return Operand{&math_, b[part]}; };
  const Operand rough = x(kHigh) * y(kHigh);
  Operand rest = ProductError(x(kHigh), y(kHigh), rough);
  rest = rest + x(kHigh) * y(kLow);
  rest = rest + x(kLow) * y(kHigh);
  const Operand high = rough + rest;
  const Operand low = rest - (high - rough);
  const Operand is_small = high < 2;
  const Operand scale = is_small.Select(high.Number(1), high.Number(0.5));
  const Operand exponent = x(kExponent) + y(kExponent);
  return {(high * scale).value, (low * scale).value,
          is_small.Select(exponent, exponent + high.Number(1)).value, (x(kUnit) * y(kUnit)).value};
}

Value Accumulator::Join(const Parts& parts) {
  if (!is_precise_) return parts[0];
  const auto part = [&](int which) { return Operand{&math_, parts[which]}; };
  if (combiner_ == Combiner::kSum) {
    if (parts[kLow].is_constant()) return parts[kHigh];
    // Beside an infinity the loss is NaN, and a loss of zero would change the sign of a -0.
    const Operand size = part(kLow).Abs();
    const Operand counts = size.Number(0).With(ScalarOp::kLess, size);
    return counts.Select(part(kHigh) + part(kLow), part(kHigh)).value;
  }
  // Two factors reach past both ends of f32.
  const Operand exponent = part(kExponent)
                               .With(ScalarOp::kGreatest, part(kHigh).Number(2 - 2 * kBias))
                               .With(ScalarOp::kLeast, part(kHigh).Number(2 * kBias))
                               .To(DType::kI32);
  const Operand half = exponent.With(ScalarOp::kShiftRight, exponent.Number(1));
  const Operand partly = part(kUnit) * part(kHigh) * PowerOfTwo(half);
  return (partly * PowerOfTwo(exponent - half)).value;
}

// The tiles are made when a loop first needs them. Each use has a view of its own, since what is
// computed from them must stay in the loop.
Accumulator::Parts Accumulator::Current() {
  Parts current;
  for (Value& part : parts_) {
    if (part.is_constant()) part.tile = math_.TileOf(part, form_, depth_);
    current.push_back(
        {dtype_, builder_.View(*part.tile, StorageDType(dtype_), form_, builder_.depth())});
  }
  return current;
}

void Accumulator::Replace(const Parts& parts) {
  for (size_t i = 0; i < parts.size(); ++i) {
    const std::vector tiles = {parts_[i].tile.value(), math_.TileOf(parts[i], form_)};
    builder_.Append(ByteWidth(dtype_) == 8
                        ? Instruction{Opcode::kEach, tiles, {ModeOf(Operator::kCopy)}}
                        : Instruction{Opcode::kMove, tiles});
  }
}

void Accumulator::Add(const Value& x) {
  if (builder_.depth() == depth_) {
    only_term_ = x;
  } else {
    Replace(Combine(Current(), Split(x)));
  }
}

Value Accumulator::Result() { return only_term_ ? *only_term_ : Join(parts_); }

// Each step joins every element with the one twice as far back as in the step before.
Accumulator::Parts Accumulator::ScanWithin(Parts parts, const Form& form, Direction direction) {
  Form line;
  line.along(direction) = Form(form).along(direction);
  if (ByteWidth(dtype_) == 8)
    return {{dtype_, math_.Running(combiner_, math_.TileOf(parts[0], form), direction)}};
  // Positions are worked out in place, or each step's would fill a tile throughout.
  for (Value& part : parts) part = math_.Here(part, form);
  const int64_t pitch = builder_.PitchOf(parts[0].tile.value());
  const Operand position = {&math_,
                            math_.Here(math_.MakeIota(DType::kI32, line, {0}, {1}, {1}), line)};
  const Operand place = {&math_, math_.MakeIota(DType::kI32, form, {0}, {pitch}, {1})};
  const Operand unit = position.Number(direction == Direction::kAlongRows ? 1 : pitch);
  const Parts identity = Identity();
  for (int64_t distance = 1; distance < line.along(direction).capacity; distance *= 2) {
    const Operand back = position.With(ScalarOp::kMin, position.Number(distance));
    const Operand has_earlier = back.With(ScalarOp::kEqual, position.Number(distance));
    const TileId places = math_.TileOf((place - back * unit).value, form);
    Parts earlier;
    for (const Value& part : parts) {
      const Value moved = {dtype_, builder_.Make(Opcode::kGather, StorageDType(dtype_), form,
                                                 {math_.TileOf(part), places})};
      earlier.push_back(math_.Select(has_earlier.value, moved, identity[earlier.size()]));
    }
    parts = Combine(earlier, parts);
  }
  return parts;
}

Value Accumulator::Scan(const Value& x, const Form& form, Direction direction) {
  const bool has_several = form != form_;
  Parts parts = has_several ? ScanWithin(Split(x), form, direction) : Split(x);
  if (builder_.depth() == depth_) return Join(parts);
  parts = Combine(Current(), parts);
  Parts carry = parts;
  if (has_several) {
    for (Value& part : carry) {
      part = {dtype_, builder_.Make(Opcode::kLast, StorageDType(dtype_), form_,
                                    {math_.TileOf(part, form)}, {ModeOf(direction)})};
    }
  }
  Replace(carry);
  return Join(parts);
}

}  // namespace opkiln::ascend
