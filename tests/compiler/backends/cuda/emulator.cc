#include "tests/compiler/backends/cuda/emulator.h"

#include <algorithm>
#include <cstring>
#include <vector>

#include "abi/artifact.h"
#include "client/runtime/artifact.h"
#include "tests/compiler/backends/cuda/scalar_ops.h"

namespace opkiln::testing {
namespace {

using loop::Instruction;
using loop::Opcode;
using loop::Value;

// A pointer is a region's number above a byte offset. Shared memory is the last region.
constexpr int kOffsetBits = 48;

// Who has touched a byte of shared memory since the last barrier.
struct Touches {
  static constexpr int kNobody = -1;
  static constexpr int kSeveral = -2;

  int writer = kNobody;
  int reader = kNobody;
  bool is_written = false;  // Ever, in this block.
};

class Emulator {
 public:
  Emulator(const loop::Function& function, std::span<const EmulatedParameter> parameters)
      : function_(function),
        parameters_(parameters),
        tables_(function.tables),
        threads_(function.block_threads),
        shared_(function.shared_bytes),
        active_(threads_, true) {
    for (const EmulatedParameter& parameter : parameters) regions_.push_back(parameter.memory);
    for (std::string& table : tables_) regions_.push_back(std::as_writable_bytes(std::span(table)));
    regions_.emplace_back(shared_);
    for (const Instruction& instruction : function.instructions) {
      values_.emplace_back(threads_ * instruction.type.lanes);
    }
  }

  absl::Status Run(int64_t blocks) {
    for (block_ = 0; block_ < blocks && status_.ok(); ++block_) {
      touches_.assign(shared_.size(), {});
      RunBody(function_.body);
    }
    for (const std::byte* buffer : read_only_) {
      if (std::ranges::count(written_, buffer) > 0) Fail("a buffer loaded as read-only is written");
    }
    return status_;
  }

 private:
  void Fail(const char* why) { status_.Update(absl::InternalError(why)); }

  void RequireAllThreads() {
    if (std::ranges::count(active_, false) > 0)
      Fail("only some threads reach a barrier or shuffle");
  }

  void RunBody(std::span<const Value> body) {
    for (const Value value : body) {
      if (!status_.ok()) return;
      const Instruction& instruction = function_.instructions[value];
      if (!RunPure(instruction, values_[value])) RunOrdered(instruction, values_[value]);
    }
  }

  std::vector<uint64_t>& Operand(const Instruction& instruction, size_t position) {
    return values_[instruction.operands[std::min(position, instruction.operands.size() - 1)]];
  }

  uint64_t Extended(const Instruction& instruction, size_t position, size_t at) {
    const uint64_t bits = Operand(instruction, position)[at];
    const bool is_i32 =
        function_.instructions[instruction.operands[position]].type.dtype == DType::kI32;
    return is_i32 ? static_cast<int32_t>(bits) : bits;
  }

  // Values are by thread, then by lane.
  bool RunPure(const Instruction& in, std::vector<uint64_t>& out) {
    const size_t lanes = in.type.lanes;
    const auto each = [&](auto compute) {
      for (size_t thread = 0; thread < threads_; ++thread) {
        for (size_t lane = 0; lane < lanes; ++lane)
          out[thread * lanes + lane] = compute(thread, lane);
      }
      return true;
    };
    const auto all = [&](uint64_t bits) { return each([&](size_t, size_t) { return bits; }); };
    switch (in.opcode) {
      case Opcode::kConstant:
        return all(in.number);
      case Opcode::kBlockIndex:
        return all(block_);
      case Opcode::kBuffer:
        return all(in.number << kOffsetBits);
      case Opcode::kNumber:
        return all(parameters_[in.number].number);
      case Opcode::kTable:
        return all((parameters_.size() + in.number) << kOffsetBits);
      case Opcode::kLaneIndex:
        return each([](size_t, size_t lane) { return lane; });
      case Opcode::kShared:
        return all(((regions_.size() - 1) << kOffsetBits) + in.number);
      case Opcode::kThreadIndex:
        return each([](size_t thread, size_t) { return thread; });
      case Opcode::kSplat:
        return each([&](size_t thread, size_t) { return Operand(in, 0)[thread]; });
      case Opcode::kAdvance:
        return each([&](size_t thread, size_t) {
          return Operand(in, 0)[thread] +
                 Extended(in, 1, thread) * in.number * ByteWidth(in.type.dtype);
        });
      case Opcode::kShuffle:
        return each([&, width = Operand(in, 0).size() / threads_](size_t thread, size_t lane) {
          return Operand(in, in.picks[lane] / width)[thread * width + in.picks[lane] % width];
        });
      case Opcode::kWarpExchange:
        RequireAllThreads();
        if (in.number >= 32 || threads_ % 32 != 0) Fail("a shuffle leaves its warp");
        return each([&](size_t thread, size_t lane) {
          return Operand(in, 0)[(thread ^ in.number) % threads_ * lanes + lane];
        });
      case Opcode::kScalar:
        ApplyScalarOp(in.op, function_.instructions[in.operands[0]].type.dtype, in.type.dtype,
                      Operand(in, 0).data(), Operand(in, 1).data(), Operand(in, 2).data(), out);
        return true;
      default:
        return false;
    }
  }

  void RunOrdered(const Instruction& in, std::vector<uint64_t>& out) {
    switch (in.opcode) {
      case Opcode::kVariable:
        return;
      case Opcode::kGet:
        out = Operand(in, 0);
        return;
      case Opcode::kSet:
        RequireAllThreads();
        Operand(in, 0) = Operand(in, 1);
        return;
      case Opcode::kGather:
        return Gather(in, out);
      case Opcode::kLoad:
        return Access(in, out);
      case Opcode::kStore:
        return Access(in, Operand(in, 1));
      case Opcode::kIf:
        return RunIf(in);
      case Opcode::kLoop:  // All threads have the same bounds.
        for (uint64_t index = Operand(in, 0)[0]; index < Operand(in, 1)[0]; index += in.number) {
          std::ranges::fill(out, index);
          RunBody(in.body);
        }
        return;
      case Opcode::kBarrier:
        RequireAllThreads();
        for (Touches& touches : touches_) touches.writer = touches.reader = Touches::kNobody;
        return;
      case Opcode::kReport:
        if (std::ranges::count(Operand(in, 0), 1) > 0) {
          status_.Update(absl::InvalidArgumentError(
              runtime::StepFailure(static_cast<abi::StepStatus>(in.number)).message()));
        }
        return;
      default:
        Fail("a GPU kernel has an opcode for CPUs");
    }
  }

  void RunIf(const Instruction& in) {
    const std::vector<bool> outside = active_;
    for (size_t thread = 0; thread < threads_; ++thread) {
      active_[thread] = outside[thread] && Operand(in, 0)[thread] != 0;
    }
    RunBody(in.body);
    active_ = outside;
  }

  void Gather(const Instruction& in, std::vector<uint64_t>& values) {
    const uint64_t width = ByteWidth(in.type.dtype);
    const std::span<std::byte> region = regions_[Operand(in, 0)[0] >> kOffsetBits];
    for (size_t at = 0; at < values.size(); ++at) {
      const uint64_t element = Extended(in, 1, at);
      if (element >= region.size() / width) return Fail("an access out of bounds");
      std::memcpy(&(values[at] = 0), &region[element * width], width);
    }
  }

  void Access(const Instruction& in, std::vector<uint64_t>& values) {
    const bool is_store = in.opcode == Opcode::kStore;
    const uint64_t width = ByteWidth(in.type.dtype);
    const uint64_t alignment =
        in.memory.is_aligned ? std::min(width * in.type.lanes, abi::kGpuAlignment) : width;
    const std::vector<uint64_t>& pointers = Operand(in, 0);
    // A pointer may lie before its region, if the instruction's offset brings it back.
    const uint64_t shift = in.memory.offset * width;
    const auto leader = std::ranges::find(active_, true);
    if (leader == active_.end()) return;
    const std::span<std::byte> region =
        regions_.at((pointers[leader - active_.begin()] + shift) >> kOffsetBits);
    if (block_ == 0 && is_store) written_.push_back(region.data());
    if (block_ == 0 && in.memory.is_read_only) read_only_.push_back(region.data());
    for (size_t thread = 0; thread < threads_; ++thread) {
      if (!active_[thread]) continue;
      const uint64_t first = (pointers[thread] + shift) % (uint64_t{1} << kOffsetBits);
      if (first % alignment != 0) return Fail("a misaligned access");
      for (int lane = 0; lane < in.memory.active_lanes; ++lane) {
        const uint64_t offset = first + lane * in.memory.stride * width;
        if (offset + width > region.size()) return Fail("an access out of bounds");
        if (region.data() == shared_.data())
          Touch(std::span(touches_).subspan(offset, width), thread, is_store);
        uint64_t& value = values[thread * in.type.lanes + lane];
        if (is_store) {
          std::memcpy(&region[offset], &value, width);
        } else {
          std::memcpy(&(value = 0), &region[offset], width);
        }
      }
    }
  }

  void Touch(std::span<Touches> bytes, int thread, bool is_store) {
    const auto is_another = [&](int who) { return who != Touches::kNobody && who != thread; };
    for (Touches& byte : bytes) {
      if (is_another(byte.writer) || (is_store && is_another(byte.reader)))
        Fail("a race on shared memory");
      if (is_store) {
        byte.writer = thread;
        byte.is_written = true;
      } else {
        if (!byte.is_written) Fail("a read of unwritten shared memory");
        byte.reader = is_another(byte.reader) ? Touches::kSeveral : thread;
      }
    }
  }

  const loop::Function& function_;
  std::span<const EmulatedParameter> parameters_;
  std::vector<std::string> tables_;
  const size_t threads_;
  std::vector<std::byte> shared_;
  std::vector<std::span<std::byte>> regions_;
  std::vector<bool> active_;
  std::vector<std::vector<uint64_t>> values_;
  std::vector<Touches> touches_;
  std::vector<const std::byte*> written_;
  std::vector<const std::byte*> read_only_;
  int64_t block_ = 0;
  absl::Status status_;
};

}  // namespace

absl::Status Emulate(const loop::Function& function, int64_t blocks,
                     std::span<const EmulatedParameter> parameters) {
  return Emulator(function, parameters).Run(blocks);
}

}  // namespace opkiln::testing
