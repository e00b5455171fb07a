// Launches the kernels that arrive on standard input, as protocol.h describes. Built for AArch64.

#include <cstdio>
#include <cstring>
#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "client/runtime/cpu_features.h"
#include "client/runtime/kernel.h"
#include "client/runtime/thread_pool.h"
#include "tests/compiler/backends/aarch64/protocol.h"
#include "tests/compiler/harness/guarded_buffer.h"

namespace opkiln::testing {
namespace {

// FPCR bits: other half floats, one NaN, no denormals, rounding up.
constexpr uint64_t kOddFloatMode = 0x07400000;

void SetFloatMode(uint64_t bits) { asm volatile("msr fpcr, %0" : : "r"(bits) : "memory"); }

uint64_t FloatMode() {
  uint64_t bits = 0;
  asm volatile("mrs %0, fpcr" : "=r"(bits));
  return bits;
}

struct Argument {
  DType dtype;
  std::vector<int64_t> shape;
  std::vector<int64_t> strides;
  std::string_view contents;
};

std::string ErrorReply(std::string_view error) {
  std::string reply;
  AppendField(reply, error);
  return reply;
}

std::string Launch(const runtime::Kernel& kernel, std::span<const Argument> arguments, Guard guard,
                   runtime::TaskRunner* runner) {
  std::deque<GuardedBuffer> buffers;
  std::vector<runtime::TensorRef> refs;
  for (const auto& [dtype, shape, strides, contents] : arguments) {
    std::byte* const data = buffers.emplace_back(contents.size(), guard).bytes().data();
    std::memcpy(data, contents.data(), contents.size());
    refs.push_back({data, dtype, shape, strides});
  }
  const runtime::Status status = kernel.Launch(refs, runner);
  if (!status.ok()) return ErrorReply(status.message());
  std::string reply = ErrorReply("");
  for (const GuardedBuffer& buffer : buffers) AppendField(reply, buffer.bytes());
  return reply;
}

std::string Answer(std::string_view request, runtime::ThreadPool& pool) {
  FieldReader fields(request);
  const auto kernel = runtime::Kernel::Load(fields.Next());
  if (!kernel.ok()) return ErrorReply(kernel.status().message());
  std::vector<Argument> arguments;
  while (!fields.done()) {
    arguments.push_back({fields.NextArray<DType>().at(0), fields.NextArray<int64_t>(),
                         fields.NextArray<int64_t>(), fields.Next()});
  }

  SetFloatMode(0);
  std::string alone = Launch(*kernel, arguments, Guard::kAfter, nullptr);
  SetFloatMode(kOddFloatMode);
  if (Launch(*kernel, arguments, Guard::kBefore, &pool) != alone) {
    return ErrorReply("the results depend on threads, alignment or the float mode");
  }
  if (FloatMode() != kOddFloatMode) return ErrorReply("the caller's float mode was lost");
  return alone;
}

bool Send(std::string_view message) {
  const uint64_t size = message.size();
  return std::fwrite(&size, sizeof(size), 1, stdout) == 1 &&
         std::fwrite(message.data(), 1, size, stdout) == size && std::fflush(stdout) == 0;
}

std::optional<std::string> Receive() {
  uint64_t size = 0;
  if (std::fread(&size, sizeof(size), 1, stdin) != 1) return std::nullopt;
  std::string message(size, '\0');
  if (std::fread(message.data(), 1, size, stdin) != size) return std::nullopt;
  return message;
}

void Serve() {
  SetFloatMode(kOddFloatMode);  // The pool's threads inherit it.
  runtime::ThreadPool pool(3);
  const runtime::Result<std::string> host = runtime::HostTarget();
  for (std::string reply = host.ok() ? *host : host.status().message(); Send(reply);) {
    const std::optional<std::string> request = Receive();
    if (!request) return;
    reply = Answer(*request, pool);
  }
}

}  // namespace
}  // namespace opkiln::testing

int main() { opkiln::testing::Serve(); }
