#include "client/runtime/ascend/core.h"

#include <algorithm>
#include <cstring>
#include <format>

#include "client/runtime/ascend/rules.h"
#include "client/runtime/ascend/units.h"

namespace opkiln::runtime::ascend {
namespace {

using abi::tile::Apply;
using abi::tile::Opcode;
using abi::tile::Operator;
using abi::tile::Unit;

constexpr const char* kNoSuchBuffer = "a malformed instruction: no such buffer";
constexpr const char* kUnmatchedLoop = "a malformed loop";

bool HasTrueElement(const View& view) {
  for (int64_t row = 0; row < view.rows; ++row) {
    for (int64_t column = 0; column < view.columns; ++column) {
      if (IntegerAt(view, row, column) != 0) return true;
    }
  }
  return false;
}

}  // namespace

Core::Core(const abi::tile::Function& function, const Parameters& parameters, UnifiedBuffer& buffer,
           Traffic& traffic)
    : function_(function),
      parameters_(parameters),
      buffer_(buffer),
      traffic_(traffic),
      registers_(function.registers),
      tiles_(function.tiles.size()) {}

Fault Core::Run(int index) {
  index_ = index;
  buffer_.Clear();
  for (; position_ < function_.instructions.size(); ++position_) {
    const Instruction& instruction = function_.instructions[position_];
    numbers_.clear();
    for (const abi::tile::Number& number : instruction.numbers) numbers_.push_back(ValueOf(number));
    const bool is_control = UnitOf(instruction.opcode) == Unit::kControl;
    if (const Fault fault = is_control ? Control(instruction) : Execute(instruction))
      return std::format("instruction {} ({}): {}", position_, InfoOf(instruction.opcode).name,
                         *fault);
  }
  return open_loops_.empty() ? pipes_.Finish() : kUnmatchedLoop;
}

Fault Core::Control(const Instruction& instruction) {
  const auto define = [&](int64_t value) -> Fault {
    registers_[instruction.numbers[0].value] = value;
    return std::nullopt;
  };
  switch (instruction.opcode) {
    case Opcode::kCoreIndex:
      return define(index_);
    case Opcode::kParameter: {
      const auto parameter = parameters_.find(numbers_[1]);
      if (parameter == parameters_.end()) return "a malformed instruction: no such parameter";
      return define(parameter->second.number);
    }
    case Opcode::kCompute:
      return define(Apply(instruction.Mode<Operator>(1), numbers_[2], numbers_[3]));
    case Opcode::kVariable:
      return define(0);
    case Opcode::kFlip:
      return define(numbers_[0] ^ 1);
    case Opcode::kLoop:
      return EnterLoop(instruction);
    case Opcode::kEnd:
      return Repeat();
    case Opcode::kAssign:
      return Assign(instruction.tiles[0]);
    case Opcode::kSetFlag:
      return pipes_.Set(instruction.Mode<Pipe>(0), instruction.Mode<Pipe>(1), numbers_[2]);
    case Opcode::kWaitFlag:
      return pipes_.Wait(instruction.Mode<Pipe>(0), instruction.Mode<Pipe>(1), numbers_[2]);
    default:
      pipes_.Barrier(Pipe::kVector);
      return std::nullopt;
  }
}

Fault Core::EnterLoop(const Instruction& loop) {
  if (numbers_[1] < numbers_[2]) {
    registers_[loop.numbers[0].value] = numbers_[1];
    open_loops_.push_back(position_);
    return numbers_[3] > 0 ? Fault() : kUnmatchedLoop;
  }
  for (int depth = 1; position_ + 1 < function_.instructions.size();) {
    const Opcode opcode = function_.instructions[++position_].opcode;
    depth += opcode == Opcode::kLoop ? 1 : opcode == Opcode::kEnd ? -1 : 0;
    if (depth == 0) return std::nullopt;
  }
  return kUnmatchedLoop;
}

Fault Core::Repeat() {
  if (open_loops_.empty()) return kUnmatchedLoop;
  const std::vector<abi::tile::Number>& loop = function_.instructions[open_loops_.back()].numbers;
  int64_t& index = registers_[loop[0].value];
  index = Apply(Operator::kAdd, index, ValueOf(loop[3]));
  if (index < ValueOf(loop[2])) {
    position_ = open_loops_.back();
  } else {
    open_loops_.pop_back();
  }
  return std::nullopt;
}

Fault Core::Assign(abi::tile::TileId id) {
  const abi::tile::Tile& tile = function_.tiles[id];
  tiles_[id] = {
      .tile = &tile,
      .rows = ValueOf(tile.valid_rows),
      .columns = ValueOf(tile.valid_columns),
      .generation = tile.owner == id ? buffer_.NewGeneration() : tiles_[tile.owner].generation};
  const auto slot = static_cast<int32_t>(ValueOf(tile.slot));
  return buffer_.Place(tile.address + int64_t{slot} * tile.slot_bytes, tiles_[id]);
}

Fault Core::Execute(const Instruction& instruction) {
  const Opcode opcode = instruction.opcode;
  views_.clear();
  for (const abi::tile::TileId id : instruction.tiles) {
    if (views_.emplace_back(tiles_[id]).generation == 0) return "a tile has no address yet";
  }
  if (UnitOf(opcode) == Unit::kTransfer && numbers_[3] == 0) return std::nullopt;
  if (Fault fault = CheckShapes(instruction, views_)) return fault;

  // Reads first, so that a result which overlaps an operand counts as a hazard.
  const Event event = pipes_.Issue(PipeOf(opcode));
  for (size_t i = 0; i < views_.size(); ++i) {
    if (Fault fault = instruction.Writes(i) ? Fault() : buffer_.Read(views_[i], event))
      return fault;
  }
  for (size_t i = 0; i < views_.size(); ++i) {
    if (!instruction.Writes(i)) continue;
    View written = i == 0 ? views_[i] : views_[i].Whole();
    if (i > 0)
      written.generation = buffer_.NewGeneration();  // Scratch holds nothing that may be read.
    if (Fault fault = buffer_.Write(written, event)) return fault;
  }

  if (UnitOf(opcode) == Unit::kTransfer) return Transfer(views_[0], event);
  if (UnitOf(opcode) == Unit::kVector) return RunVector(opcode, views_, numbers_);
  if (opcode == Opcode::kFetch) return Fetch(event);
  if (opcode == Opcode::kRead) {
    registers_[instruction.numbers[0].value] = IntegerAt(views_[0], 0, 0);
  } else if (opcode != Opcode::kFail) {
    RunScalarLoop(opcode, views_, numbers_);
  } else if (HasTrueElement(views_[0])) {
    status_ = instruction.Mode<abi::StepStatus>(0);
  }
  return std::nullopt;
}

Accesses* Core::Locate(DType dtype, int64_t shift, Region& region) const {
  const auto parameter = parameters_.find(numbers_[0]);
  if (parameter == parameters_.end()) return nullptr;
  const int64_t offset = std::clamp(Apply(Operator::kAdd, numbers_[1], shift),
                                    -abi::kMaxFormulaValue, abi::kMaxFormulaValue);
  region.start = parameter->second.number + offset * ByteWidth(dtype);
  return parameter->second.memory;
}

Fault Core::Transfer(const View& view, const Event& event) {
  const int64_t width = ByteWidth(view.dtype());
  const int64_t stride = view.rows == 1 ? 0 : numbers_[2];
  if (stride < 0 || stride > abi::kMaxFormulaValue / view.rows)
    return std::format("a transfer whose {} rows are {} elements apart", view.rows, stride);
  Region region = {.rows = view.rows, .row_bytes = view.columns * width, .pitch = stride * width};
  Accesses* const memory = Locate(view.dtype(), 0, region);
  if (memory == nullptr) return kNoSuchBuffer;
  const bool loads = event.pipe == Pipe::kLoad;
  if (Fault fault = loads ? memory->Read(region, event) : memory->Write(region, event))
    return fault;
  for (int64_t row = 0; row < view.rows; ++row) {
    std::byte* const near = view.At(row, 0);
    std::byte* const far = memory->data() + region.start + row * region.pitch;
    std::memcpy(loads ? near : far, loads ? far : near, region.row_bytes);
  }
  (loads ? traffic_.bytes_loaded : traffic_.bytes_stored) += region.rows * region.row_bytes;
  return std::nullopt;
}

Fault Core::Fetch(const Event& event) {
  const View& result = views_[0];
  Region element = {.row_bytes = ByteWidth(result.dtype())};
  for (uint64_t row = 0; row < static_cast<uint64_t>(result.rows); ++row) {
    for (uint64_t column = 0; column < static_cast<uint64_t>(result.columns); ++column) {
      std::memset(result.At(row, column), 0, element.row_bytes);
      if (IntegerAt(views_[1], row, column) == 0) continue;
      const uint64_t shift =
          row * numbers_[2] + column * numbers_[3] + IntegerAt(views_[2], row, column);
      Accesses* const memory = Locate(result.dtype(), shift, element);
      if (memory == nullptr) return kNoSuchBuffer;
      if (Fault fault = memory->Read(element, event)) return fault;
      std::memcpy(result.At(row, column), memory->data() + element.start, element.row_bytes);
      traffic_.bytes_loaded += element.row_bytes;
    }
  }
  return std::nullopt;
}

}  // namespace opkiln::runtime::ascend
