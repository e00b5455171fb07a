// What an Ascend vector core runs: the form from which the C++ is printed, and which the simulator
// executes. docs/ascend.md describes the machine. The enums' numbers are stored: append only.

#ifndef OPKILN_ABI_TILE_PROGRAM_H_
#define OPKILN_ABI_TILE_PROGRAM_H_

#include <array>
#include <compare>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "abi/dtype.h"

namespace opkiln::abi::tile {

inline constexpr int kBlockBytes = 32;
// Of the unified buffer's 192 KiB, some instructions use the top 8 as scratch.
inline constexpr int kBufferBytes = 184 * 1024;
inline constexpr int kMaxRows = 4095;
inline constexpr int kEventIds = 8;
// A comparison writes a bit for each of a whole number of these lanes.
inline constexpr int kMaskLanes = 64;

enum class Pipe : uint8_t { kScalar, kVector, kLoad, kStore };
inline constexpr std::array<std::string_view, 4> kPipeNames = {"S", "V", "MTE2", "MTE3"};

// A constant, or the 64-bit register of that index.
struct Number {
  int64_t value = 0;
  bool is_register = false;

  auto operator<=>(const Number&) const = default;
};

using TileId = int32_t;

// A row-major array in the unified buffer. Instructions touch only its valid part.
struct Tile {
  DType dtype = DType::kF32;
  int32_t rows = 1;
  int32_t columns = 0;
  Number valid_rows;
  Number valid_columns;
  TileId owner = 0;  // Itself, unless it is another view of that tile's bytes.
  // It starts at address + slot * slot_bytes. A streamed tile has two slots.
  int32_t address = 0;
  int32_t slot_bytes = 0;
  Number slot;

  int64_t row_bytes() const { return int64_t{columns} * ByteWidth(dtype); }
  int64_t bytes() const { return rows * row_bytes(); }
  bool operator==(const Tile&) const = default;
};

// Whether one instruction converts several rows of so many columns. The library does the ends of
// all rows at once, with a stride of at most 255 blocks.
inline bool CanConvertRows(const Tile& to, const Tile& from, int64_t columns) {
  constexpr int kRepeatBytes = 256;
  const Tile& wider = ByteWidth(to.dtype) > ByteWidth(from.dtype) ? to : from;
  return wider.row_bytes() <= int64_t{255} * kBlockBytes ||
         columns * ByteWidth(wider.dtype) % kRepeatBytes == 0;
}

// The scalar unit's arithmetic on integers, which wraps. Comparisons are the vector unit's too.
enum class Operator : uint8_t {
  kAdd,
  kSubtract,
  kMultiply,
  kDivide,  // The quotient must exist.
  kRemainder,
  kMax,
  kMin,
  kAnd,
  kOr,
  kXor,
  kShiftLeft,  // By less than the width.
  kShiftRight,
  kEqual,
  kNotEqual,
  kLess,
  kLessEqual,
  kSelect,  // The second operand if the first is not 0, or else the third.
  kCopy,
};

enum class Rounding : uint8_t { kExact, kNearestEven, kFloor, kCeil, kTrunc };
enum class Direction : uint8_t { kAlongRows, kDownColumns };

// The comments list an instruction's tiles, and after a semicolon its numbers. The first tile is
// the one written, unless it says otherwise. A buffer is a parameter's position, or ~i for table i.
// Offsets and strides count elements, and a tile's scalar is given as its bits.
enum class Opcode : uint8_t {
  kCoreIndex,  // ; register
  kParameter,  // ; register, position
  kCompute,    // ; register, Operator, a, b
  kVariable,   // ; register. It starts as 0.
  kFlip,       // ; register. From 0 to 1, or back.
  kLoop,       // ; register, begin, end, step
  kEnd,
  kAssign,    // Brings a tile into being, unwritten if it is its own owner.
  kSetFlag,   // ; from Pipe, to Pipe, event
  kWaitFlag,  // Likewise.
  kBarrier,   // Later vector instructions wait for earlier ones.

  kLoad,   // tile; buffer, offset, row stride, condition
  kStore,  // Likewise. The tile is read.

  kAdd,  // result, a, b
  kSubtract,
  kMultiply,
  kDivide,
  kMax,
  kMin,
  kAnd,
  kOr,
  kAddScalar,  // result, a; scalar
  kMultiplyScalar,
  kMaxScalar,
  kMinScalar,
  kShiftLeft,
  kShiftRight,
  kAbs,  // result, a
  kSqrt,
  kExp,
  kLog,
  kMove,
  kFill,           // result; scalar
  kConvert,        // result, a; Rounding
  kCompare,        // mask, a, b; Operator. Element i of a row is bit i % 8 of byte i / 8.
  kCompareScalar,  // mask, a; Operator, scalar
  kSelect,         // result, mask, if set, if clear, scratch
  kRowExpand,      // result, one column
  kColumnExpand,   // result, one row
  kRowSum,         // one column, a, scratch
  kRowProduct,
  kRowMax,
  kRowMin,
  kColumnSum,      // one row, a, scratch
  kColumnProduct,  // one row, a
  kColumnMax,
  kColumnMin,
  kTranspose,  // result, a, scratch
  kGather,     // result, a, positions in a's capacity, scratch

  // Loops of the scalar unit over a tile, for what has no vector instruction. An operand whose
  // valid rows or columns are the constant 1 is repeated.
  kCount,    // result; first, row step, column step
  kEach,     // result, one to three operands; Operator
  kRunning,  // result, a; Operator, Direction
  kLast,     // the last column or row, a; Direction
  kFetch,    // result, is valid, further offset; buffer, offset, row stride, column stride
  kRead,     // a; register. Reads its first element.
  kFail,     // a; StepStatus. Fails the launch if an element is not 0.
};

enum class Unit : uint8_t { kControl, kTransfer, kVector, kScalarLoop };

struct OpcodeInfo {
  std::string_view name;  // For a vector instruction, the library's.
  int tiles = 0;          // The least, for kEach.
  int numbers = 0;
  bool has_scratch = false;  // As its last tile.
};

// clang-format off
inline constexpr auto kOpcodes = std::to_array<OpcodeInfo>({
    {"core index", 0, 1}, {"parameter", 0, 2}, {"compute", 0, 4}, {"variable", 0, 1},
    {"flip", 0, 1}, {"loop", 0, 4}, {"end"}, {"TASSIGN", 1}, {"set_flag", 0, 3},
    {"wait_flag", 0, 3}, {"pipe_barrier"},
    {"TLOAD", 1, 4}, {"TSTORE", 1, 4},
    {"TADD", 3}, {"TSUB", 3}, {"TMUL", 3}, {"TDIV", 3}, {"TMAX", 3}, {"TMIN", 3}, {"TAND", 3},
    {"TOR", 3},
    {"TADDS", 2, 1}, {"TMULS", 2, 1}, {"TMAXS", 2, 1}, {"TMINS", 2, 1}, {"TSHLS", 2, 1},
    {"TSHRS", 2, 1},
    {"TABS", 2}, {"TSQRT", 2}, {"TEXP", 2}, {"TLOG", 2}, {"TMOV", 2}, {"TEXPANDS", 1, 1},
    {"TCVT", 2, 1}, {"TCMP", 3, 1}, {"TCMPS", 2, 2}, {"TSEL", 5, 0, true},
    {"TROWEXPAND", 2}, {"TCOLEXPAND", 2},
    {"TROWSUM", 3, 0, true}, {"TROWPROD", 3, 0, true}, {"TROWMAX", 3, 0, true},
    {"TROWMIN", 3, 0, true},
    {"TCOLSUM", 3, 0, true}, {"TCOLPROD", 2}, {"TCOLMAX", 2}, {"TCOLMIN", 2},
    {"TTRANS", 3, 0, true}, {"TGATHER", 4, 0, true},
    {"count", 1, 3}, {"each", 2, 1}, {"running", 2, 2}, {"last", 2, 1}, {"fetch", 3, 4},
    {"read", 1, 1}, {"fail", 1, 1},
});
// clang-format on
static_assert(kOpcodes.size() == static_cast<size_t>(Opcode::kFail) + 1);

constexpr const OpcodeInfo& InfoOf(Opcode opcode) { return kOpcodes[static_cast<size_t>(opcode)]; }

constexpr Unit UnitOf(Opcode opcode) {
  if (opcode < Opcode::kLoad) return Unit::kControl;
  if (opcode < Opcode::kAdd) return Unit::kTransfer;
  return opcode < Opcode::kCount ? Unit::kVector : Unit::kScalarLoop;
}

constexpr Pipe PipeOf(Opcode opcode) {
  if (UnitOf(opcode) == Unit::kTransfer)
    return opcode == Opcode::kLoad ? Pipe::kLoad : Pipe::kStore;
  return UnitOf(opcode) == Unit::kVector ? Pipe::kVector : Pipe::kScalar;
}

struct Instruction {
  Opcode opcode = Opcode::kEnd;
  std::vector<TileId> tiles;
  std::vector<Number> numbers;

  // Otherwise it reads the tile at that position.
  bool Writes(size_t position) const {
    if (position > 0) return InfoOf(opcode).has_scratch && position + 1 == tiles.size();
    return opcode != Opcode::kStore && opcode != Opcode::kRead && opcode != Opcode::kFail;
  }
  template <typename Enum>
  Enum Mode(size_t position) const {
    return static_cast<Enum>(numbers[position].value);
  }
  bool operator==(const Instruction&) const = default;
};

// Each core of a step runs all of it. A register or a tile lasts to the end of the loop body that
// defines it.
struct Function {
  std::string symbol;
  int32_t registers = 0;
  std::vector<std::string> tables;  // Constants in global memory.
  std::vector<Tile> tiles;
  std::vector<Instruction> instructions;

  bool operator==(const Function&) const = default;

  // A template, so this header needs no more than the standard library.
  template <typename H>
  friend H AbslHashValue(H state, const Function& function) {
    for (const Instruction& instruction : function.instructions) {
      state = H::combine(std::move(state), instruction.opcode);
      for (const Number& number : instruction.numbers)
        state = H::combine(std::move(state), number.value);
    }
    return state;
  }
};

// On 64 bits, signed unless T says otherwise. A quotient that does not exist is 0.
template <typename T = int64_t>
constexpr T Apply(Operator op, T a, T b, T c = 0) {
  const auto x = static_cast<uint64_t>(a);
  const auto y = static_cast<uint64_t>(b);
  const bool negates = T{0} > static_cast<T>(-1) && b == static_cast<T>(-1);
  // clang-format off
  switch (op) {
    case Operator::kAdd: return x + y;
    case Operator::kSubtract: return x - y;
    case Operator::kMultiply: return x * y;
    case Operator::kDivide: return b == 0 ? 0 : negates ? -x : a / b;
    case Operator::kRemainder: return b == 0 || negates ? 0 : a % b;
    case Operator::kMax: return a > b ? a : b;
    case Operator::kMin: return a < b ? a : b;
    case Operator::kAnd: return x & y;
    case Operator::kOr: return x | y;
    case Operator::kXor: return x ^ y;
    case Operator::kShiftLeft: return x << (y % 64);
    case Operator::kShiftRight: return a >> (y % 64);
    case Operator::kEqual: return a == b;
    case Operator::kNotEqual: return a != b;
    case Operator::kLess: return a < b;
    case Operator::kLessEqual: return a <= b;
    case Operator::kSelect: return a != 0 ? b : c;
    case Operator::kCopy: break;
  }
  // clang-format on
  return a;
}

}  // namespace opkiln::abi::tile

#endif  // OPKILN_ABI_TILE_PROGRAM_H_
