#include "client/runtime/ascend/rules.h"

#include <algorithm>
#include <format>
#include <initializer_list>
#include <vector>

#include "abi/artifact.h"
#include "base/arithmetic.h"

// The types are those that the library's documents give for A2 and A3 chips, less f16 and i16
// arithmetic, which the compiler always widens.

namespace opkiln::runtime::ascend {
namespace {

using abi::tile::Direction;
using abi::tile::Function;
using abi::tile::InfoOf;
using abi::tile::Instruction;
using abi::tile::Number;
using abi::tile::Opcode;
using abi::tile::Operator;
using abi::tile::Rounding;
using abi::tile::Unit;
using enum DType;

bool IsAmong(DType dtype, std::initializer_list<DType> dtypes) {
  return std::ranges::count(dtypes, dtype) > 0;
}

bool CanConvert(DType from, DType to) {
  // clang-format off
  switch (from) {
    case kF32: return IsAmong(to, {kF16, kBF16, kI16, kI32, kI64});
    case kF16: return IsAmong(to, {kF32, kI32, kI16, kI8, kU8});
    case kBF16: case kI64: return IsAmong(to, {kF32, kI32});
    case kI16: return IsAmong(to, {kF16, kF32});
    case kI32: return IsAmong(to, {kF32, kI16, kI64});
    case kI8: case kU8: return to == kF16;
    default: return false;
  }
  // clang-format on
}

// Whether the tiles that are neither masks, positions nor scratch may have this one type.
bool Takes(const Instruction& instruction, DType dtype) {
  using enum Opcode;
  // clang-format off
  switch (instruction.opcode) {
    case kDivide: case kAbs: case kSqrt: case kExp: case kLog:
      return dtype == kF32;
    case kAnd: case kOr: case kShiftLeft: case kShiftRight:
      return IsAmong(dtype, {kI32, kU32});
    case kCompare: case kCompareScalar:
      return dtype == kF32 || (dtype == kI32 && instruction.Mode<Operator>(0) <= Operator::kNotEqual);
    case kMove: case kFill: case kRowExpand: case kColumnExpand: case kTranspose:
      return ByteWidth(dtype) <= 4;
    case kSelect: case kGather:
      return ByteWidth(dtype) == 2 || ByteWidth(dtype) == 4;
    default:
      return IsAmong(dtype, {kF32, kI32});
  }
  // clang-format on
}

bool HasTypes(const Instruction& instruction, std::vector<DType> dtypes) {
  using enum Opcode;
  const Opcode opcode = instruction.opcode;
  if (std::ranges::any_of(dtypes, [](DType t) { return t == kF64 || t == kBool; })) return false;
  if (opcode == kConvert) return CanConvert(dtypes[1], dtypes[0]);
  if (opcode == kLast) return dtypes[0] == dtypes[1];
  if (UnitOf(opcode) == Unit::kScalarLoop) return std::ranges::all_of(dtypes, IsInteger);
  if (UnitOf(opcode) != Unit::kVector) return true;
  if (InfoOf(opcode).has_scratch) dtypes.pop_back();
  const auto take_out = [&](size_t position, DType wanted) {
    const bool matches = dtypes[position] == wanted;
    dtypes.erase(dtypes.begin() + position);
    return matches;
  };
  if ((opcode == kCompare || opcode == kCompareScalar) && !take_out(0, kU8)) return false;
  if (opcode == kSelect && !take_out(1, kU8)) return false;
  if (opcode == kGather && !take_out(2, kI32)) return false;
  return std::ranges::count(dtypes, dtypes[0]) == std::ssize(dtypes) &&
         Takes(instruction, dtypes[0]);
}

bool HasModes(const Instruction& instruction) {
  using enum Opcode;
  const auto is_within = [&](size_t position, auto low, auto high) {
    const auto [value, is_register] = instruction.numbers[position];
    return !is_register && value >= static_cast<int>(low) && value <= static_cast<int>(high);
  };
  const auto defines = [&] { return instruction.numbers[0].is_register; };
  // clang-format off
  switch (instruction.opcode) {
    case kCoreIndex: case kParameter: case kVariable: case kFlip: case kLoop: case kRead:
      return defines();
    case kCompute:
      return defines() && is_within(1, 0, Operator::kLessEqual);
    case kSetFlag: case kWaitFlag:
      return is_within(0, 0, Pipe::kStore) && is_within(1, 0, Pipe::kStore);
    case kLoad: case kStore: case kFetch:
      return !instruction.numbers[0].is_register;
    case kShiftLeft: case kShiftRight:
      return is_within(0, 0, 31);
    case kConvert:
      return is_within(0, 0, Rounding::kTrunc);
    case kCompare: case kCompareScalar:
      return is_within(0, Operator::kEqual, Operator::kLessEqual);
    case kEach:
      return is_within(0, 0, Operator::kCopy);
    case kRunning:
      return is_within(0, 0, Operator::kMin) && is_within(1, 0, Direction::kDownColumns);
    case kLast:
      return is_within(0, 0, Direction::kDownColumns);
    case kFail:
      return is_within(0, abi::StepStatus::kDivisionByZero, abi::StepStatus::kIndexOutOfRange);
    default:
      return true;
  }
  // clang-format on
}

bool HasOperands(const Function& function, const Instruction& instruction) {
  if (instruction.opcode > Opcode::kFail) return false;
  const auto exists = [&](const Number& number) {
    return !number.is_register || (number.value >= 0 && number.value < function.registers);
  };
  const auto is_tile = [&](abi::tile::TileId id) {
    if (id < 0 || id >= std::ssize(function.tiles)) return false;
    const abi::tile::Tile& tile = function.tiles[id];
    return tile.dtype <= kF64 && tile.owner >= 0 && tile.owner <= id && tile.rows > 0 &&
           tile.rows <= abi::tile::kBufferBytes && tile.columns > 0 && exists(tile.valid_rows) &&
           exists(tile.valid_columns) && exists(tile.slot);
  };
  const int64_t more = std::ssize(instruction.tiles) - InfoOf(instruction.opcode).tiles;
  return more >= 0 && more <= (instruction.opcode == Opcode::kEach ? 2 : 0) &&
         std::ssize(instruction.numbers) == InfoOf(instruction.opcode).numbers &&
         std::ranges::all_of(instruction.tiles, is_tile) &&
         std::ranges::all_of(instruction.numbers, exists) && HasModes(instruction);
}

bool Has(const View& view, int64_t rows, int64_t columns) {
  return view.rows == rows && view.columns == columns;
}

bool IsMaskFor(const View& mask, const View& data) {
  return Has(mask, data.rows, CeilDiv(data.columns, 8)) &&
         mask.tile->columns >= RoundUp(data.columns, abi::tile::kMaskLanes) / 8;
}

bool Covers(const View& operand, const View& result) {
  return (operand.rows == result.rows || operand.tile->valid_rows == Number{1}) &&
         (operand.columns == result.columns || operand.tile->valid_columns == Number{1});
}

bool ShapesFit(const Instruction& instruction, std::span<const View> views) {
  using enum Opcode;
  const View& result = views[0];
  const View& a = views[std::min<size_t>(1, views.size() - 1)];
  const auto is_like_result = [&](const View& v) { return Has(v, result.rows, result.columns); };
  // clang-format off
  switch (instruction.opcode) {
    case kCompare: case kCompareScalar:
      return IsMaskFor(result, a) && Has(views.back(), a.rows, a.columns);
    case kSelect:
      return IsMaskFor(a, result) && is_like_result(views[2]) && is_like_result(views[3]);
    case kRowExpand:
      return Has(a, result.rows, 1);
    case kColumnExpand:
      return Has(a, 1, result.columns);
    case kRowSum: case kRowProduct: case kRowMax: case kRowMin:
      return Has(result, a.rows, 1);
    case kColumnSum: case kColumnProduct: case kColumnMax: case kColumnMin:
      return Has(result, 1, a.columns);
    case kLast:
      return instruction.Mode<Direction>(0) == Direction::kAlongRows ? Has(result, a.rows, 1)
                                                                     : Has(result, 1, a.columns);
    case kTranspose:
      return Has(result, a.columns, a.rows);
    case kGather:
      return is_like_result(views[2]);
    case kEach: case kFetch:
      return std::ranges::all_of(views, [&](const View& view) { return Covers(view, result); });
    default:
      return std::ranges::all_of(views, is_like_result);
  }
  // clang-format on
}

int64_t ScratchBytes(Opcode opcode, std::span<const View> views) {
  const View& a = views[1];
  const int64_t width = ByteWidth(a.dtype());
  if (opcode == Opcode::kSelect) return abi::tile::kBlockBytes;
  if (opcode == Opcode::kGather) return views[2].tile->bytes();
  if (opcode == Opcode::kColumnSum) return (a.rows + 1) / 2 * a.tile->row_bytes();
  if (opcode != Opcode::kTranspose) return a.tile->bytes();
  // The library's code transposes whole blocks, although its documents count only the valid
  // columns.
  return RoundUp(a.columns * width, abi::tile::kBlockBytes) * RoundUp(a.rows, width == 1 ? 32 : 16);
}

}  // namespace

Fault CheckForm(const Function& function, const Instruction& instruction) {
  if (!HasOperands(function, instruction)) return "a malformed instruction";
  std::vector<DType> dtypes;
  std::string names;
  for (const abi::tile::TileId id : instruction.tiles) {
    dtypes.push_back(function.tiles[id].dtype);
    names += std::format("{}{}", names.empty() ? "" : ", ", DTypeName(dtypes.back()));
  }
  if (!HasTypes(instruction, dtypes)) return "unsupported type: the chip cannot do it on " + names;
  if (UnitOf(instruction.opcode) == Unit::kTransfer &&
      function.tiles[instruction.tiles[0]].rows > abi::tile::kMaxRows)
    return std::format("a transfer of more than {} rows", abi::tile::kMaxRows);
  return std::nullopt;
}

Fault CheckShapes(const Instruction& instruction, std::span<const View> views) {
  if (!ShapesFit(instruction, views)) return "the valid parts of its tiles do not fit each other";
  if (instruction.opcode == Opcode::kConvert && views[0].rows > 1 &&
      !CanConvertRows(*views[0].tile, *views[1].tile, views[0].columns))
    return "its rows are more than 255 blocks apart, and end within a repeat";
  if (!InfoOf(instruction.opcode).has_scratch) return std::nullopt;
  const int64_t needed = ScratchBytes(instruction.opcode, views);
  if (views.back().tile->bytes() >= needed) return std::nullopt;
  return std::format("scratch overflow: it needs {} bytes and has {}", needed,
                     views.back().tile->bytes());
}

}  // namespace opkiln::runtime::ascend
