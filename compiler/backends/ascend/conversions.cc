// The part of Arithmetic that changes a value's dtype or form.

#include <algorithm>
#include <vector>

#include "compiler/backends/ascend/arithmetic.h"

namespace opkiln::ascend {

using abi::tile::Rounding;

DType StorageDType(DType dtype) {
  return IsFloat(dtype) || ByteWidth(dtype) == 8 ? dtype : DType::kI32;
}

Form Arithmetic::FormOf(const Value& x) const {
  if (x.comparison) return x.comparison->site.form;
  return x.tile ? builder_.FormOf(*x.tile) : Form();
}

int Arithmetic::DepthOf(const Value& x) const {
  if (x.comparison) return x.comparison->site.depth;
  return x.tile ? builder_.DepthOf(*x.tile) : 0;
}

Site Arithmetic::SiteOf(std::initializer_list<Value> operands) const {
  Site site;
  for (const Value& x : operands)
    site = {Joined(site.form, FormOf(x)), std::max(site.depth, DepthOf(x))};
  return site;
}

// Each user expands anew. That costs little, and a whole tile that stayed would shrink all tiles.
TileId Arithmetic::Expand(TileId id, const Form& form, int depth) {
  const DType dtype = builder_.DTypeOf(id);
  const Form given = builder_.FormOf(id);
  if (given == form) return id;
  if (ByteWidth(dtype) == 8)
    return builder_.Make(Opcode::kEach, dtype, form, {id}, {ModeOf(Operator::kCopy)}, depth);
  if (given.columns != form.columns)
    id = builder_.Make(Opcode::kRowExpand, dtype, {given.rows, form.columns}, {id}, {}, depth);
  return given.rows == form.rows
             ? id
             : builder_.Make(Opcode::kColumnExpand, dtype, form, {id}, {}, depth);
}

Value Arithmetic::Vector(Opcode opcode, std::initializer_list<Value> operands,
                         std::vector<Number> numbers) {
  const auto [form, depth] = SiteOf(operands);
  std::vector<TileId> tiles;
  for (const Value& x : operands) tiles.push_back(TileOf(x, form, depth));
  const DType dtype = operands.begin()->dtype;
  return {dtype,
          builder_.Make(opcode, StorageDType(dtype), form, std::move(tiles), std::move(numbers))};
}

Value Arithmetic::OnScalarUnit(Operator op, DType result, std::initializer_list<Value> operands) {
  std::vector<TileId> tiles;
  for (const Value& x : operands)
    tiles.push_back(x.dtype == DType::kU32 ? As(TileOf(x), x.dtype) : TileOf(x));
  return {result, builder_.Make(Opcode::kEach, StorageDType(result), SiteOf(operands).form,
                                std::move(tiles), {ModeOf(op)})};
}

TileId Arithmetic::ConvertTile(TileId id, DType to, Rounding rounding) {
  return builder_.Make(Opcode::kConvert, to, builder_.FormOf(id), {id}, {ModeOf(rounding)});
}

Value Arithmetic::Convert(const Value& x, DType to) {
  const DType from = x.dtype;
  if (from == to) return x;
  if (IsFloat(from) && IsFloat(to))
    return {to, ConvertTile(TileOf(x), to, IsHalf(to) ? Rounding::kNearestEven : Rounding::kExact)};
  if (IsFloat(to)) return IntegerToFloat(x);
  if (IsFloat(from)) return FloatToInteger(x, to);
  if (ByteWidth(to) == 8 && (ByteWidth(from) == 8 || from == DType::kU32))
    return ByteWidth(from) == 8 ? Bitcast(x, to) : OnScalarUnit(Operator::kCopy, to, {x});
  if (ByteWidth(to) == 8) return {to, ConvertTile(TileOf(x), DType::kI64)};
  if (ByteWidth(from) == 8) return Wrapped(OnScalarUnit(Operator::kCopy, DType::kI32, {x}), to);
  const bool fits = from == DType::kBool ||
                    (ByteWidth(from) < ByteWidth(to) && (IsSigned(to) || !IsSigned(from)));
  return fits ? Value{to, TileOf(x)} : Wrapped(x, to);
}

Value Arithmetic::IntegerToFloat(const Value& x) {
  if (x.dtype == DType::kU32) return IntegerToFloat(Convert(x, DType::kI64));
  if (x.dtype != DType::kU64)
    return {DType::kF32, ConvertTile(TileOf(x), DType::kF32, Rounding::kNearestEven)};
  // Half of it fits an i64, and rounds alike if it keeps the last bit.
  const Value one = NumberLike(x, 1);
  const Value half =
      Apply(ScalarOp::kOr, Apply(ScalarOp::kShiftRight, x, one), Apply(ScalarOp::kAnd, x, one));
  const Value rounded = IntegerToFloat(Bitcast(half, DType::kI64));
  const Value as_signed = Bitcast(x, DType::kI64);
  return Select(Compare(ScalarOp::kLess, as_signed, NumberLike(as_signed, 0)),
                Apply(ScalarOp::kAdd, rounded, rounded), IntegerToFloat(as_signed));
}

Value Arithmetic::FloatToInteger(const Value& x, DType to) {
  if (to == DType::kU32) return Convert(FloatToInteger(x, DType::kI64), to);
  if (to != DType::kU64) return {to, ConvertTile(TileOf(x), StorageDType(to), Rounding::kTrunc)};
  const Value lowered = Select(Compare(ScalarOp::kLess, x, NumberLike(x, 0x1p63)), x,
                               Apply(ScalarOp::kSub, x, NumberLike(x, 0x1p64)));
  return Bitcast(FloatToInteger(lowered, DType::kI64), to);
}

Value Arithmetic::Bitcast(const Value& x, DType to) {
  if (x.is_constant()) return {.dtype = to, .bits = x.bits};
  return FromStored(ToStored(x, FormOf(x)), to);
}

// The chip converts bytes only to and from f16, and widens 16-bit integers only to floats.
Value Arithmetic::FromStored(TileId stored, DType dtype) {
  if (IsFloat(dtype) || ByteWidth(dtype) >= 4) return {dtype, stored};
  const bool is_byte = ByteWidth(dtype) == 1;
  const TileId exact = is_byte ? ConvertTile(As(stored, dtype), DType::kF16)
                               : ConvertTile(As(stored, DType::kI16), DType::kF32);
  const Value value = {dtype, ConvertTile(exact, DType::kI32, Rounding::kNearestEven)};
  return dtype == DType::kU16 ? Wrapped(value, dtype) : value;
}

TileId Arithmetic::ToStored(const Value& x, const Form& form) {
  if (IsFloat(x.dtype) || ByteWidth(x.dtype) >= 4) return TileOf(x, form);
  if (ByteWidth(x.dtype) == 2)
    return ConvertTile(TileOf(Convert(x, DType::kI16), form), DType::kI16);
  const TileId exact = ConvertTile(TileOf(x, form), DType::kF32, Rounding::kNearestEven);
  return ConvertTile(ConvertTile(exact, DType::kF16, Rounding::kNearestEven), x.dtype,
                     Rounding::kNearestEven);
}

// The scalar unit numbers one row and one column, once. The vector unit does the rest.
Value Arithmetic::MakeIota(DType dtype, const Form& form, Number first, Number row_step,
                           Number column_step) {
  if (ByteWidth(dtype) == 8)
    return {dtype, builder_.Make(Opcode::kCount, dtype, form, {}, {first, row_step, column_step})};
  std::optional<Value> sum;
  for (const Direction direction : {Direction::kAlongRows, Direction::kDownColumns}) {
    const bool is_along = direction == Direction::kAlongRows;
    const Side side = is_along ? form.columns : form.rows;
    if (side.is_single()) continue;
    Form line;
    line.along(direction) = {side.capacity, {side.capacity}};
    const auto [entry, is_new] = positions_.try_emplace({direction, side.capacity});
    if (is_new)
      entry->second = builder_.Make(Opcode::kCount, DType::kI32, line, {}, {{0}, {1}, {1}});
    line.along(direction) = side;
    Value term = {DType::kI32, builder_.View(entry->second, DType::kI32, line)};
    const Number step = is_along ? column_step : row_step;
    if (step != Number{1}) term = Vector(Opcode::kMultiplyScalar, {term}, {step});
    if (!sum && first != Number{0}) term = Vector(Opcode::kAddScalar, {term}, {first});
    sum = sum ? Vector(Opcode::kAdd, {*sum, term}) : term;
  }
  if (sum) return *sum;
  return {DType::kI32, builder_.Make(Opcode::kFill, DType::kI32, form, {}, {first})};
}

}  // namespace opkiln::ascend
