#ifndef OPKILN_CLIENT_RUNTIME_ASCEND_CORE_H_
#define OPKILN_CLIENT_RUNTIME_ASCEND_CORE_H_

#include <cstdint>
#include <map>
#include <span>
#include <vector>

#include "abi/artifact.h"
#include "client/runtime/ascend/fault.h"
#include "client/runtime/ascend/global_memory.h"
#include "client/runtime/ascend/pipes.h"
#include "client/runtime/ascend/unified_buffer.h"

namespace opkiln::runtime::ascend {

// What a step is passed: a number, or a place that many bytes into an allocation.
struct Parameter {
  int64_t number = 0;
  Accesses* memory = nullptr;
};

// Keyed by position. A table's key is the bitwise complement of its position.
using Parameters = std::map<int64_t, Parameter>;

struct Traffic {
  uint64_t bytes_loaded = 0;
  uint64_t bytes_stored = 0;
};

// Runs one function on one core.
class Core {
 public:
  // All instructions must have passed CheckForm. The references must outlive this.
  Core(const abi::tile::Function& function, const Parameters& parameters, UnifiedBuffer& buffer,
       Traffic& traffic);

  // Call it once.
  Fault Run(int index);
  abi::StepStatus status() const { return status_; }

 private:
  using Instruction = abi::tile::Instruction;

  int64_t ValueOf(const abi::tile::Number& number) const {
    return number.is_register ? registers_[number.value] : number.value;
  }
  Fault Control(const Instruction& instruction);
  Fault EnterLoop(const Instruction& loop);
  Fault Repeat();
  Fault Assign(abi::tile::TileId id);
  Fault Execute(const Instruction& instruction);
  Fault Transfer(const View& view, const Event& event);
  Fault Fetch(const Event& event);
  // Of the elements that `numbers_` point to, moved by `shift`. Null if there is no such buffer.
  Accesses* Locate(DType dtype, int64_t shift, Region& region) const;

  const abi::tile::Function& function_;
  const Parameters& parameters_;
  UnifiedBuffer& buffer_;
  Traffic& traffic_;

  int index_ = 0;
  size_t position_ = 0;
  std::vector<size_t> open_loops_;
  std::vector<int64_t> registers_;
  std::vector<View> tiles_;
  Pipes pipes_;
  abi::StepStatus status_ = abi::StepStatus::kOk;
  // The operands of the instruction that is running.
  std::vector<View> views_;
  std::vector<int64_t> numbers_;
};

}  // namespace opkiln::runtime::ascend

#endif  // OPKILN_CLIENT_RUNTIME_ASCEND_CORE_H_
