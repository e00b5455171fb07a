#include "compiler/loop/loop_ir.h"

#include <array>
#include <span>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace opkiln::loop {
namespace {

std::string_view NameOf(const Instruction& instruction) {
  static constexpr auto kNames = std::to_array<std::string_view>({"constant",
                                                                  "scalar",
                                                                  "add_pair_products",
                                                                  "lane_index",
                                                                  "splat",
                                                                  "shuffle",
                                                                  "buffer",
                                                                  "number",
                                                                  "table",
                                                                  "thread_scratch",
                                                                  "advance",
                                                                  "pointer_cast",
                                                                  "is_aligned",
                                                                  "load",
                                                                  "gather",
                                                                  "store",
                                                                  "prefetch",
                                                                  "stream_fence",
                                                                  "variable",
                                                                  "get",
                                                                  "set",
                                                                  "task_begin",
                                                                  "task_end",
                                                                  "loop",
                                                                  "if",
                                                                  "report",
                                                                  "thread_index",
                                                                  "block_index",
                                                                  "shared",
                                                                  "barrier",
                                                                  "warp_exchange"});
  static_assert(kNames.size() == static_cast<size_t>(Opcode::kWarpExchange) + 1);
  return instruction.opcode == Opcode::kScalar ? ScalarOpName(instruction.op)
                                               : kNames[static_cast<size_t>(instruction.opcode)];
}

std::string Details(const Instruction& instruction) {
  const Memory& memory = instruction.memory;
  using enum Opcode;
  const Opcode opcode = instruction.opcode;
  if (opcode == kShuffle) return absl::StrCat(" [", absl::StrJoin(instruction.picks, " "), "]");
  if (opcode == kLoad || opcode == kStore || opcode == kPrefetch) {
    return absl::StrCat(" offset ", memory.offset, " stride ", memory.stride, " lanes ",
                        memory.active_lanes, memory.is_streaming ? " streaming" : "");
  }
  if (opcode == kBuffer || opcode == kNumber || opcode == kTable || opcode == kReport)
    return absl::StrCat(" ", instruction.number);
  return instruction.number == 0 ? "" : absl::StrCat(" by ", instruction.number);
}

void PrintBody(const Function& function, std::span<const Value> body, const std::string& indent,
               std::string& out) {
  const auto print_use = [&](std::string* text, Value value) {
    const Instruction& used = function.instructions[value];
    *text += used.opcode == Opcode::kConstant
                 ? FormatBits(used.type.dtype, static_cast<uint64_t>(used.number))
                 : absl::StrCat("%", value);
  };
  for (const Value value : body) {
    const Instruction& instruction = function.instructions[value];
    if (instruction.opcode == Opcode::kConstant) continue;
    const auto [dtype, lanes] = instruction.type;
    absl::StrAppend(&out, indent, "%", value, " = ", NameOf(instruction), ".", DTypeName(dtype),
                    lanes > 1 ? absl::StrCat("x", lanes) : "", "(",
                    absl::StrJoin(instruction.operands, ", ", print_use), ")", Details(instruction),
                    "\n");
    PrintBody(function, instruction.body, indent + "  ", out);
  }
}

}  // namespace

std::string Print(const Function& function) {
  std::string out;
  PrintBody(function, function.body, "  ", out);
  return out;
}

}  // namespace opkiln::loop
