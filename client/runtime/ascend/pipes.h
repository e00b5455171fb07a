// The happens-before order of one core's instructions, as vector clocks.

#ifndef OPKILN_CLIENT_RUNTIME_ASCEND_PIPES_H_
#define OPKILN_CLIENT_RUNTIME_ASCEND_PIPES_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "abi/tile_program.h"
#include "client/runtime/ascend/fault.h"

namespace opkiln::runtime::ascend {

using abi::tile::Pipe;

// By pipe, a count of its instructions.
using Clock = std::array<uint32_t, abi::tile::kPipeNames.size()>;

// An instruction that is about to touch memory.
struct Event {
  Pipe pipe;
  uint32_t time;  // On its own pipe, from 1.
  Clock ended;    // The instructions that are sure to have ended by then.

  // A hazard, unless that instruction has ended. `what` is such as "reads what".
  Fault RequireAfter(size_t other_pipe, uint32_t other_time, std::string_view what,
                     std::string_view other_verb) const;
};

// The simulator runs instructions in the program's order, but credits only the order that flags and
// barriers enforce. So a hazard is found whichever way a chip would have raced. Even one pipe's
// instructions may overlap, except the scalar unit's.
class Pipes {
 public:
  Event Issue(Pipe pipe);
  void Barrier(Pipe pipe);
  Fault Set(Pipe from, Pipe to, int64_t id);
  Fault Wait(Pipe from, Pipe to, int64_t id);
  // A flag that is still set would release a wait of the next kernel.
  Fault Finish() const;

 private:
  struct Flag {
    bool is_set = false;
    Clock carried = {};
    uint32_t cleared_at = 0;  // On the waiting pipe.
  };

  static constexpr size_t kPipes = std::tuple_size_v<Clock>;

  Clock issued_ = {};
  std::array<Clock, kPipes> ended_ = {};
  std::array<std::array<std::array<Flag, abi::tile::kEventIds>, kPipes>, kPipes> flags_ = {};
};

}  // namespace opkiln::runtime::ascend

#endif  // OPKILN_CLIENT_RUNTIME_ASCEND_PIPES_H_
