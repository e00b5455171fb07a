#include <cstring>

#include "client/runtime/ascend/units.h"

namespace opkiln::runtime::ascend {
namespace {

using abi::tile::Direction;
using abi::tile::Opcode;
using abi::tile::Operator;

template <typename T>
int64_t Extended(const std::byte* element) {
  T value = 0;
  std::memcpy(&value, element, sizeof value);
  return value;
}

void FillIntegers(const View& result, auto value_at) {
  for (int64_t row = 0; row < result.rows; ++row) {
    for (int64_t column = 0; column < result.columns; ++column) {
      const int64_t value = value_at(row, column);
      std::memcpy(result.At(row, column), &value, ByteWidth(result.dtype()));
    }
  }
}

int64_t ApplyAs(DType dtype, int64_t op, int64_t a, int64_t b, int64_t c = 0) {
  return dtype == DType::kU64 ? abi::tile::Apply<uint64_t>(static_cast<Operator>(op), a, b, c)
                              : abi::tile::Apply(static_cast<Operator>(op), a, b, c);
}

}  // namespace

int64_t IntegerAt(const View& view, int64_t row, int64_t column) {
  const std::byte* element = view.At(view.rows == 1 ? 0 : row, view.columns == 1 ? 0 : column);
  const bool is_signed = IsSigned(view.dtype());
  switch (ByteWidth(view.dtype())) {
    case 1:
      return is_signed ? Extended<int8_t>(element) : Extended<uint8_t>(element);
    case 2:
      return is_signed ? Extended<int16_t>(element) : Extended<uint16_t>(element);
    case 4:
      return is_signed ? Extended<int32_t>(element) : Extended<uint32_t>(element);
    default:
      return Extended<int64_t>(element);
  }
}

void RunScalarLoop(Opcode opcode, std::span<const View> views, std::span<const int64_t> numbers) {
  const View& result = views[0];
  const auto operand = [&](size_t position, int64_t row, int64_t column) {
    return position < views.size() ? IntegerAt(views[position], row, column) : 0;
  };
  const bool is_down = static_cast<Direction>(numbers.back()) == Direction::kDownColumns;
  if (opcode == Opcode::kCount) {
    FillIntegers(result, [&](uint64_t row, uint64_t column) {
      return numbers[0] + row * numbers[1] + column * numbers[2];
    });
  } else if (opcode == Opcode::kEach) {
    FillIntegers(result, [&](int64_t row, int64_t column) {
      return ApplyAs(views[1].dtype(), numbers[0], operand(1, row, column), operand(2, row, column),
                     operand(3, row, column));
    });
  } else if (opcode == Opcode::kRunning) {
    FillIntegers(result, [&](int64_t row, int64_t column) {
      if ((is_down ? row : column) == 0) return operand(1, row, column);
      const int64_t before = is_down ? operand(0, row - 1, column) : operand(0, row, column - 1);
      return ApplyAs(result.dtype(), numbers[0], before, operand(1, row, column));
    });
  } else {
    FillIntegers(result, [&](int64_t row, int64_t column) {
      return is_down ? operand(1, views[1].rows - 1, column)
                     : operand(1, row, views[1].columns - 1);
    });
  }
}

}  // namespace opkiln::runtime::ascend
