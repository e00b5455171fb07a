#include "tests/compiler/harness/guarded_buffer.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>

namespace opkiln::testing {
namespace {

// Not CHECK: this file is also built for AArch64, where there is no Abseil.
[[noreturn]] void Die(const char* call) {
  std::perror(call);
  std::abort();
}

}  // namespace

GuardedBuffer::GuardedBuffer(size_t size, Guard guard) {
  const size_t page = getpagesize();
  const size_t usable = (size + page - 1) / page * page;
  const size_t total = usable + 2 * page;
  void* const start = mmap(nullptr, total, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED) Die("mmap");
  mapping_ = {static_cast<std::byte*>(start), total};
  const std::span<std::byte> inside = mapping_.subspan(page, usable);
  if (mprotect(inside.data(), usable, PROT_READ | PROT_WRITE) != 0) Die("mprotect");
  std::ranges::fill(inside, std::byte{0xff});
  bytes_ = guard == Guard::kAfter ? inside.last(size) : inside.first(size);
}

GuardedBuffer::~GuardedBuffer() { munmap(mapping_.data(), mapping_.size()); }

}  // namespace opkiln::testing
