// The checks between a caller's tensors and a kernel's arguments, whatever device runs it.

#ifndef OPKILN_CLIENT_RUNTIME_SIGNATURE_H_
#define OPKILN_CLIENT_RUNTIME_SIGNATURE_H_

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "abi/artifact.h"
#include "abi/dtype.h"
#include "client/runtime/status.h"

namespace opkiln::runtime {

// A view of a dense row-major tensor. `data` may be null if there are no elements.
struct TensorRef {
  void* data = nullptr;
  DType dtype = DType::kF32;
  std::span<const int64_t> shape;
};

// Such as "f32[2,3]".
std::string TypeName(DType dtype, std::span<const int64_t> shape);

// Requires an argument of a decoded artifact, whose size cannot overflow.
size_t ByteSize(const abi::Argument& argument);

// Immutable, so thread-safe.
class Signature {
 public:
  // Messages call argument i by `names[i]` if there is one, and by its number otherwise.
  explicit Signature(std::vector<abi::Argument> arguments, std::vector<std::string> names = {});

  const std::vector<abi::Argument>& arguments() const { return arguments_; }

  // kBadArgument unless count, dtypes and shapes match, each pointer is aligned to its element, and
  // no written tensor overlaps another. Never reads the data.
  Status Check(std::span<const TensorRef> tensors) const;

  // An argument, as messages call it.
  std::string Describe(size_t slot) const;

 private:
  Status CheckOverlap(std::span<const TensorRef> tensors) const;

  std::vector<abi::Argument> arguments_;
  std::vector<std::string> names_;
  std::vector<size_t> byte_sizes_;
};

}  // namespace opkiln::runtime

#endif  // OPKILN_CLIENT_RUNTIME_SIGNATURE_H_
