#ifndef OPKILN_TESTS_COMPILER_HARNESS_GUARDED_BUFFER_H_
#define OPKILN_TESTS_COMPILER_HARNESS_GUARDED_BUFFER_H_

#include <cstddef>
#include <cstdint>
#include <span>

namespace opkiln::testing {

// Which end of a buffer touches a page that faults.
enum class Guard : uint8_t { kAfter, kBefore };

// Starts as 0xff bytes, which are NaN in every float type.
class GuardedBuffer {
 public:
  GuardedBuffer(size_t size, Guard guard);
  ~GuardedBuffer();

  GuardedBuffer(const GuardedBuffer&) = delete;
  GuardedBuffer& operator=(const GuardedBuffer&) = delete;

  std::span<std::byte> bytes() const { return bytes_; }

 private:
  std::span<std::byte> mapping_;
  std::span<std::byte> bytes_;
};

}  // namespace opkiln::testing

#endif  // OPKILN_TESTS_COMPILER_HARNESS_GUARDED_BUFFER_H_
