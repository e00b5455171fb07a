#include "tests/compiler/cuda/emulator.h"

#include <algorithm>
#include <cstring>
#include <vector>

#include "abi/artifact.h"
#include "tests/compiler/cuda/scalar_ops.h"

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
  Emulator(const loop::Function& function, std::span<const std::span<std::byte>> buffers)
      : function_(function),
        threads_(function.block_threads),
        shared_(function.shared_bytes),
        regions_(buffers.begin(), buffers.end()),
        active_(threads_, true) {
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
      case Opcode::kShared:
        return all(((regions_.size() - 1) << kOffsetBits) + in.number);
      case Opcode::kThreadIndex:
        return each([](size_t thread, size_t) { return thread; });
      case Opcode::kSplat:
        return each([&](size_t thread, size_t) { return Operand(in, 0)[thread]; });
      case Opcode::kAdvance:
        return each([&](size_t thread, size_t) {
          return Operand(in, 0)[thread] +
                 Operand(in, 1)[thread] * in.number * ByteWidth(in.type.dtype);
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
      case Opcode::kLoad:
        return Access(in, out);
      case Opcode::kStore:
        return Access(in, Operand(in, 1));
      case Opcode::kIf:
        return RunIf(in);
      case Opcode::kLoop:  // The bounds are constants.
        for (uint64_t index = Operand(in, 0)[0]; index < Operand(in, 1)[0]; index += in.number) {
          std::ranges::fill(out, index);
          RunBody(in.body);
        }
        return;
      case Opcode::kBarrier:
        RequireAllThreads();
        for (Touches& touches : touches_) touches.writer = touches.reader = Touches::kNobody;
        return;
      case Opcode::kReportDivision:
        if (std::ranges::count(Operand(in, 0), 1) > 0)
          status_.Update(absl::InvalidArgumentError("integer division by zero"));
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

  void Access(const Instruction& in, std::vector<uint64_t>& values) {
    const bool is_store = in.opcode == Opcode::kStore;
    const uint64_t width = ByteWidth(in.type.dtype);
    const uint64_t alignment =
        in.memory.is_aligned ? std::min(width * in.type.lanes, abi::kGpuAlignment) : width;
    const std::vector<uint64_t>& pointers = Operand(in, 0);
    const std::span<std::byte> region = regions_[pointers[0] >> kOffsetBits];
    if (block_ == 0 && is_store) written_.push_back(region.data());
    if (block_ == 0 && in.memory.is_read_only) read_only_.push_back(region.data());
    for (size_t thread = 0; thread < threads_; ++thread) {
      if (!active_[thread]) continue;
      const uint64_t first =
          pointers[thread] % (uint64_t{1} << kOffsetBits) + in.memory.offset * width;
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
                     std::span<const std::span<std::byte>> buffers) {
  return Emulator(function, buffers).Run(blocks);
}

}  // namespace opkiln::testing
