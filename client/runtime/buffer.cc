#include "client/runtime/buffer.h"

#include <sys/mman.h>

#include <atomic>
#include <cstdint>
#include <string>

#include "abi/artifact.h"

namespace opkiln::runtime {
namespace {

constexpr size_t kLine = abi::kScratchAlignment;
constexpr size_t kPage = 4096;
constexpr size_t kHugePage = size_t{2} << 20;
constexpr size_t kStaggerFrom = size_t{64} << 10;

// Buffers that start at one offset within a page compete for the same cache sets, and a load from
// one looks to the core as if it depended on a store to another. An odd stride visits every line.
size_t NextStagger() {
  static std::atomic<size_t> count = 0;
  return count.fetch_add(1, std::memory_order_relaxed) * 17 * kLine % kPage;
}

}  // namespace

Result<Buffer> Buffer::Allocate(size_t size) {
  size_t alignment = kLine;
  if (size >= kStaggerFrom) alignment = kPage;
  if (size >= 2 * kHugePage) alignment = kHugePage;
  const size_t offset = alignment == kLine ? 0 : NextStagger();
  const size_t rounded = ((size + offset) / alignment + 1) * alignment;

  Buffer buffer;
  if (size <= PTRDIFF_MAX) buffer.block_.reset(std::aligned_alloc(alignment, rounded));
  if (buffer.block_ == nullptr) {
    return Status(StatusCode::kOutOfMemory, "cannot allocate " + std::to_string(size) + " bytes");
  }
  // Only advice: the buffer works without huge pages.
  if (alignment == kHugePage) madvise(buffer.block_.get(), rounded, MADV_HUGEPAGE);
  buffer.data_ = static_cast<std::byte*>(buffer.block_.get()) + offset;
  buffer.size_ = size;
  return buffer;
}

}  // namespace opkiln::runtime
