#include "compiler/backends/ascend/kernel_source.h"

#include <array>
#include <bit>
#include <cmath>
#include <format>
#include <limits>
#include <string_view>
#include <vector>

#include "absl/log/check.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/substitute.h"

namespace opkiln::ascend {
namespace {

using abi::tile::Direction;
using abi::tile::Function;
using abi::tile::Instruction;
using abi::tile::Number;
using abi::tile::Opcode;
using abi::tile::Operator;
using abi::tile::Tile;
using absl::StrCat;
using absl::Substitute;

std::string_view TypeName(DType dtype) {
  constexpr std::array<std::string_view, kDTypes.size()> kNames = {
      "bool",     "int8_t",   "int16_t", "int32_t",    "int64_t", "uint8_t", "uint16_t",
      "uint32_t", "uint64_t", "half",    "bfloat16_t", "float",   "double"};
  return kNames[static_cast<size_t>(dtype)];
}

std::string PrintNumber(const Number& number) {
  if (number.is_register) return StrCat("r", number.value);
  return number.value == std::numeric_limits<int64_t>::min() ? "INT64_MIN" : StrCat(number.value);
}

std::string PrintScalar(DType dtype, const Number& bits) {
  if (dtype != DType::kF32) return StrCat("(", TypeName(dtype), ")", PrintNumber(bits));
  const auto value = std::bit_cast<float>(static_cast<uint32_t>(bits.value));
  if (std::isfinite(value)) return std::format("{:#}f", value);
  return StrCat(std::signbit(value) ? "-" : "",
                std::isnan(value) ? "__builtin_nanf(\"\")" : "__builtin_inff()");
}

// Signed arithmetic must not overflow in C++, so a tile's goes through uint64_t.
std::string PrintOperation(Operator op, std::vector<std::string> operands, bool wraps) {
  constexpr std::array<std::string_view, 18> kForms = {
      "$0 + $1",           "$0 - $1",  "$0 * $1", "$0 / $1",  "$0 % $1",      "$0 > $1 ? $0 : $1",
      "$0 < $1 ? $0 : $1", "$0 & $1",  "$0 | $1", "$0 ^ $1",  "$0 << $1",     "$0 >> $1",
      "$0 == $1",          "$0 != $1", "$0 < $1", "$0 <= $1", "$0 ? $1 : $2", "$0"};
  const bool may_overflow = op <= Operator::kMultiply || op == Operator::kShiftLeft;
  operands.resize(3);
  return Substitute(kForms[static_cast<size_t>(op)],
                    StrCat(wraps && may_overflow ? "(uint64_t)" : "", operands[0]), operands[1],
                    operands[2]);
}

class StatementPrinter {
 public:
  StatementPrinter(const Function& function, const Instruction& instruction)
      : function_(function), instruction_(instruction) {}

  std::string Print() const {
    switch (UnitOf(instruction_.opcode)) {
      case abi::tile::Unit::kControl:
        return Control();
      case abi::tile::Unit::kTransfer:
        return StrCat(
            instruction_.numbers[3] == Number{1} ? "" : StrCat("if (", N(3), ") "),
            instruction_.opcode == Opcode::kLoad ? "Transfer<kLoad>(" : "Transfer<kStore>(", T(0),
            ", ", Address(), ", ", Buffer(), ", ", N(1), ", ", N(2), ");");
      case abi::tile::Unit::kVector:
        return Vector();
      case abi::tile::Unit::kScalarLoop:
        break;
    }
    return ScalarLoop();
  }

 private:
  const Tile& TileAt(size_t position) const {
    return function_.tiles[instruction_.tiles[position]];
  }
  std::string T(size_t position) const { return StrCat("t", instruction_.tiles[position]); }
  std::string N(size_t position) const { return PrintNumber(instruction_.numbers[position]); }
  size_t Mode(size_t position) const { return instruction_.Mode<size_t>(position); }

  std::string Buffer() const {
    const int64_t buffer = instruction_.numbers[0].value;
    return buffer >= 0 ? StrCat("p", buffer) : StrCat(function_.symbol, "_table", ~buffer);
  }

  std::string Element(size_t position) const {
    const Tile& tile = TileAt(position);
    return StrCat("Get(", T(position), tile.valid_rows == Number{1} ? ", 0" : ", r",
                  tile.valid_columns == Number{1} ? ", 0)" : ", c)");
  }

  std::string Address() const {
    const Tile& tile = TileAt(0);
    if (!tile.slot.is_register) return std::format("{:#x}", tile.address);
    return std::format("{:#x} + {} * {:#x}", tile.address, PrintNumber(tile.slot), tile.slot_bytes);
  }

  std::string Assign() const {
    const Tile& tile = TileAt(0);
    return Substitute("Vec<$0, $1, $2> $3($4, $5); TASSIGN($3, $6);", TypeName(tile.dtype),
                      tile.rows, tile.columns, T(0), PrintNumber(tile.valid_rows),
                      PrintNumber(tile.valid_columns), Address());
  }

  std::string Control() const {
    const Opcode opcode = instruction_.opcode;
    if (opcode == Opcode::kCoreIndex)
      return Substitute("const int64_t $0 = get_block_idx();", N(0));
    if (opcode == Opcode::kParameter) return Substitute("const int64_t $0 = p$1;", N(0), N(1));
    if (opcode == Opcode::kCompute) {
      return Substitute("const int64_t $0 = $1;", N(0),
                        PrintOperation(instruction_.Mode<Operator>(1), {N(2), N(3)}, false));
    }
    if (opcode == Opcode::kVariable) return Substitute("int64_t $0 = 0;", N(0));
    if (opcode == Opcode::kFlip) return Substitute("$0 ^= 1;", N(0));
    if (opcode == Opcode::kLoop)
      return Substitute("for (int64_t $0 = $1; $0 < $2; $0 += $3) {", N(0), N(1), N(2), N(3));
    if (opcode == Opcode::kEnd) return "}";
    if (opcode == Opcode::kAssign) return Assign();
    if (opcode == Opcode::kBarrier) return "pipe_barrier(PIPE_V);";
    CHECK(opcode == Opcode::kSetFlag || opcode == Opcode::kWaitFlag) << InfoOf(opcode).name;
    return Substitute("$0(PIPE_$1, PIPE_$2, (event_t)$3);", InfoOf(opcode).name,
                      abi::tile::kPipeNames[Mode(0)], abi::tile::kPipeNames[Mode(1)], N(2));
  }

  std::string Vector() const {
    constexpr std::array kRoundings = {"NONE", "RINT", "FLOOR", "CEIL", "TRUNC"};
    constexpr std::array kComparisons = {"EQ", "NE", "LT", "LE"};
    const Opcode opcode = instruction_.opcode;
    const bool compares = opcode == Opcode::kCompare || opcode == Opcode::kCompareScalar;
    std::vector<std::string> operands;
    for (size_t i = 0; i < instruction_.tiles.size(); ++i) operands.push_back(T(i));
    if (opcode == Opcode::kConvert) {
      operands.push_back(StrCat("RoundMode::CAST_", kRoundings[Mode(0)]));
      // In the library's CPU mode, saturation turns infinities into numbers. For narrow integers,
      // which are in range, it is the form that needs no scratch.
      const DType to = TileAt(0).dtype;
      operands.emplace_back(IsInteger(to) && ByteWidth(to) < 4 ? "SaturationMode::ON"
                                                               : "SaturationMode::OFF");
    } else if (instruction_.numbers.size() > (compares ? 1 : 0)) {
      operands.push_back(PrintScalar(TileAt(compares ? 1 : 0).dtype, instruction_.numbers.back()));
    }
    if (compares) {
      operands.push_back(
          StrCat("CmpMode::", kComparisons[Mode(0) - static_cast<size_t>(Operator::kEqual)]));
    }
    if (opcode == Opcode::kColumnSum) operands.emplace_back("/*isBinary=*/true");
    return StrCat(opcode == Opcode::kSelect          ? "Select"
                  : opcode == Opcode::kCompareScalar ? "CompareScalar"
                                                     : InfoOf(opcode).name,
                  "(", absl::StrJoin(operands, ", "), ");");
  }

  std::string ScalarLoop() const {
    if (instruction_.opcode == Opcode::kRead)
      return Substitute("const int64_t $0 = Get($1, 0, 0);", N(0), T(0));
    if (instruction_.opcode == Opcode::kFail)
      return Substitute("OPKILN_EACH($0) if ($1) Fail(status, $2);", T(0), Element(0), N(0));
    return Substitute("OPKILN_EACH($0) Set($0, r, c, $1);", T(0), ValueOfElement());
  }

  std::string ValueOfElement() const {
    const bool is_down =
        instruction_.numbers.back().value != static_cast<int>(Direction::kAlongRows);
    std::vector<std::string> elements;
    for (size_t i = 1; i < instruction_.tiles.size(); ++i) elements.push_back(Element(i));
    const Opcode opcode = instruction_.opcode;
    if (opcode == Opcode::kCount)
      return Substitute("$0 + r * (int64_t)$1 + c * (int64_t)$2", N(0), N(1), N(2));
    if (opcode == Opcode::kEach)
      return PrintOperation(instruction_.Mode<Operator>(0), elements, true);
    if (opcode == Opcode::kRunning) {
      const std::string before = StrCat("Get(", T(0), is_down ? ", r - 1, c)" : ", r, c - 1)");
      return Substitute(
          "$0 == 0 ? $1 : ($2)", is_down ? "r" : "c", elements[0],
          PrintOperation(instruction_.Mode<Operator>(0), {before, elements[0]}, true));
    }
    if (opcode == Opcode::kLast) {
      return Substitute(
          is_down ? "Get($0, $0.GetValidRow() - 1, c)" : "Get($0, r, $0.GetValidCol() - 1)", T(1));
    }
    CHECK(opcode == Opcode::kFetch) << InfoOf(opcode).name;
    return Substitute(
        "$0 ? ((const __gm__ $1*)$2)[$3 + r * (int64_t)$4 + c * (int64_t)$5 + $6] : 0", elements[0],
        TypeName(TileAt(0).dtype), Buffer(), N(1), N(2), N(3), elements[1]);
  }

  const Function& function_;
  const Instruction& instruction_;
};

std::string PrintTables(const Function& function) {
  constexpr size_t kBytesPerLine = 20;
  std::string out;
  for (size_t i = 0; i < function.tables.size(); ++i) {
    absl::StrAppend(&out, "alignas(32) static const __gm__ uint8_t ", function.symbol, "_table", i,
                    "[] = {");
    for (size_t count = 0; const char byte : function.tables[i]) {
      absl::StrAppend(&out, count++ % kBytesPerLine == 0 ? "\n    " : "",
                      static_cast<uint8_t>(byte), ",");
    }
    out += "};\n\n";
  }
  return out;
}

}  // namespace

std::string PrintKernel(const Function& function, std::span<const abi::Binding> bindings) {
  std::string out =
      StrCat(PrintTables(function), "extern \"C\" __global__ AICORE void OPKILN_NAME(",
             function.symbol, ")(\n    ");
  for (size_t i = 0; i < bindings.size(); ++i) {
    const bool is_number = bindings[i].kind == abi::Binding::Kind::kNumber;
    absl::StrAppend(&out, is_number ? "int64_t p" : "__gm__ uint8_t* p", i, ", ");
  }
  out += "__gm__ uint8_t* status) {\n  set_mask_norm();\n  set_vector_mask(-1, -1);\n";
  size_t depth = 1;
  for (const Instruction& instruction : function.instructions) {
    if (instruction.opcode == Opcode::kEnd) --depth;
    absl::StrAppend(&out, std::string(2 * depth, ' '),
                    StatementPrinter(function, instruction).Print(), "\n");
    if (instruction.opcode == Opcode::kLoop) ++depth;
  }
  return out + "}\n";
}

}  // namespace opkiln::ascend
