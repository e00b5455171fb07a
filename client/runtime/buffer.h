#ifndef OPKILN_CLIENT_RUNTIME_BUFFER_H_
#define OPKILN_CLIENT_RUNTIME_BUFFER_H_

#include <cstddef>
#include <cstdlib>
#include <memory>
#include <utility>

#include "client/runtime/status.h"

namespace opkiln::runtime {

// Uninitialised memory that suits kernels: it starts on a cache line and, when large, asks for huge
// pages. Kernels accept any memory; this is only the fastest kind.
class Buffer {
 public:
  static Result<Buffer> Allocate(size_t size);

  Buffer() = default;
  Buffer(Buffer&& other) noexcept { *this = std::move(other); }
  Buffer& operator=(Buffer&& other) noexcept {
    block_ = std::move(other.block_);
    data_ = std::exchange(other.data_, nullptr);
    size_ = std::exchange(other.size_, 0);
    return *this;
  }

  std::byte* data() const { return data_; }
  size_t size() const { return size_; }

 private:
  struct Free {
    void operator()(void* block) const { std::free(block); }
  };

  std::unique_ptr<void, Free> block_;
  std::byte* data_ = nullptr;
  size_t size_ = 0;
};

}  // namespace opkiln::runtime

#endif  // OPKILN_CLIENT_RUNTIME_BUFFER_H_
