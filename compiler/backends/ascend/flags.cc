#include "compiler/backends/ascend/flags.h"

#include <algorithm>
#include <iterator>
#include <utility>

namespace opkiln::ascend {
namespace {

using abi::tile::Function;
using abi::tile::Instruction;
using abi::tile::Number;
using abi::tile::Opcode;
using abi::tile::Pipe;
using abi::tile::Unit;

// After those of the two slots.
constexpr Number kAtOnce = {2};

class Writer {
 public:
  void Add(Instruction instruction) { out_.push_back(std::move(instruction)); }
  void AddAll(Instructions more) { std::ranges::move(more, std::back_inserter(out_)); }
  void Set(Pipe from, Pipe to, Number event) { AddFlag(Opcode::kSetFlag, from, to, event); }
  void Wait(Pipe from, Pipe to, Number event) { AddFlag(Opcode::kWaitFlag, from, to, event); }
  void HandOver(Pipe from, Pipe to, Number event) {
    Set(from, to, event);
    Wait(from, to, event);
  }
  Instructions Take() && { return std::move(out_); }

 private:
  void AddFlag(Opcode opcode, Pipe from, Pipe to, Number event) {
    Add({opcode, {}, {{static_cast<int64_t>(from)}, {static_cast<int64_t>(to)}, event}});
  }

  Instructions out_;
};

class Synchronizer {
 public:
  explicit Synchronizer(const Function& function) : function_(function) {}

  Instructions Run() && {
    for (const Instruction& instruction : function_.instructions) {
      const Opcode opcode = instruction.opcode;
      if (UnitOf(opcode) == Unit::kVector) {
        TurnTo(Pipe::kVector);
        if (DependsOnRunning(instruction)) Barrier();
        for (size_t i = 0; i < instruction.tiles.size(); ++i)
          running_.push_back(UseOf(instruction, i));
      } else if (UnitOf(opcode) != Unit::kControl) {
        TurnTo(is_in_stream_ ? Pipe::kVector : PipeOf(opcode));
      } else if (opcode == Opcode::kLoop || opcode == Opcode::kEnd) {
        TurnTo(Pipe::kVector);
        Barrier();
      } else if (opcode == Opcode::kSetFlag || opcode == Opcode::kWaitFlag) {
        TurnTo(Pipe::kVector);
        is_in_stream_ = opcode == Opcode::kWaitFlag && instruction.Mode<Pipe>(0) == Pipe::kVector;
      }
      out_.Add(instruction);
    }
    TurnTo(Pipe::kVector);
    return std::move(out_).Take();
  }

 private:
  struct Use {
    int64_t begin;
    int64_t end;
    bool writes;
  };

  // A streamed tile's first slot stands for both.
  Use UseOf(const Instruction& instruction, size_t position) const {
    const abi::tile::Tile& tile = function_.tiles[instruction.tiles[position]];
    return {tile.address, tile.address + tile.bytes(), instruction.Writes(position)};
  }

  bool DependsOnRunning(const Instruction& instruction) const {
    for (size_t i = 0; i < instruction.tiles.size(); ++i) {
      const Use use = UseOf(instruction, i);
      const auto clashes = [&](const Use& other) {
        return (use.writes || other.writes) && use.begin < other.end && other.begin < use.end;
      };
      if (std::ranges::any_of(running_, clashes)) return true;
    }
    return false;
  }

  void Barrier() {
    if (!running_.empty()) out_.Add({Opcode::kBarrier});
    running_.clear();
  }

  // The way there and back ends all vector instructions too.
  void TurnTo(Pipe pipe) {
    if (pipe == turn_) return;
    if (turn_ != Pipe::kVector) out_.HandOver(turn_, Pipe::kVector, kAtOnce);
    if (pipe != Pipe::kVector) out_.HandOver(Pipe::kVector, pipe, kAtOnce);
    running_.clear();
    turn_ = pipe;
  }

  const Function& function_;
  Writer out_;
  Pipe turn_ = Pipe::kVector;
  bool is_in_stream_ = false;  // Whether a transfer pipe has just been given its slot.
  std::vector<Use> running_;   // Of vector instructions since the last barrier.
};

}  // namespace

Instructions StreamTrip(Number slot, Instructions loads, Instructions body, Instructions stores) {
  const bool has_loads = !loads.empty();
  Writer out;
  if (has_loads) {
    out.Wait(Pipe::kVector, Pipe::kLoad, slot);
    out.AddAll(std::move(loads));
    out.HandOver(Pipe::kLoad, Pipe::kVector, slot);
  }
  if (!stores.empty()) out.Wait(Pipe::kStore, Pipe::kVector, slot);
  out.AddAll(std::move(body));
  if (has_loads) out.Set(Pipe::kVector, Pipe::kLoad, slot);
  if (!stores.empty()) {
    out.HandOver(Pipe::kVector, Pipe::kStore, slot);
    out.AddAll(std::move(stores));
    out.Set(Pipe::kStore, Pipe::kVector, slot);
  }
  out.Add({Opcode::kFlip, {}, {slot}});
  return std::move(out).Take();
}

Instructions WithStreams(Number slot, Instructions function) {
  Writer out;
  out.Add({Opcode::kVariable, {}, {slot}});
  for (const int64_t event : {0, 1}) {
    out.Set(Pipe::kVector, Pipe::kLoad, {event});
    out.Set(Pipe::kStore, Pipe::kVector, {event});
  }
  out.AddAll(std::move(function));
  for (const int64_t event : {0, 1}) {
    out.Wait(Pipe::kVector, Pipe::kLoad, {event});
    out.Wait(Pipe::kStore, Pipe::kVector, {event});
  }
  return std::move(out).Take();
}

void Synchronize(Function& function) { function.instructions = Synchronizer(function).Run(); }

}  // namespace opkiln::ascend
