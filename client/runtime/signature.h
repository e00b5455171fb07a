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

// A view of a tensor. `data` may be null if there are no elements.
struct TensorRef {
  void* data = nullptr;
  DType dtype = DType::kF32;
  std::span<const int64_t> shape;
  std::span<const int64_t> strides;  // In elements. None if it is dense and row-major.
};

// The values of an artifact's formulas in one launch.
using FormulaValues = std::vector<int64_t>;

// Such as "f32[2,3]".
std::string TypeName(DType dtype, std::span<const int64_t> shape);

// From a tensor's first element to the end of its last. Saturates above abi::kMaxFormulaValue.
size_t ByteSize(const TensorRef& tensor);

// Immutable, so thread-safe.
class Signature {
 public:
  // Messages call argument i by `names[i]` if there is one, and by its number otherwise.
  explicit Signature(const abi::Artifact& artifact, std::vector<std::string> names = {});

  const std::vector<abi::Argument>& arguments() const { return arguments_; }

  // kBadArgument unless count, dtypes, shapes and strides match, each pointer is aligned to its
  // element, and no written tensor overlaps another. Never reads the data.
  Status Check(std::span<const TensorRef> tensors, FormulaValues& values, int threads = 1) const;

  // The formulas' values for these inputs, which are the first slots. Reads only shapes and
  // strides. kBadArgument if they break a precondition.
  Status Evaluate(std::span<const TensorRef> inputs, FormulaValues& values, int threads = 1) const;
  // The shape that an argument must then have.
  std::vector<int64_t> ShapeOf(size_t slot, const FormulaValues& values) const;

  // An argument, as messages call it.
  std::string Describe(size_t slot) const;

 private:
  Status Refuse(const abi::Precondition& precondition, const FormulaValues& values) const;
  std::string DescribeSize(abi::Size size, int depth = 0) const;
  Status CheckTensor(size_t slot, const TensorRef& tensor, const FormulaValues& values) const;
  Status CheckOverlap(std::span<const TensorRef> tensors) const;

  std::vector<abi::Formula> formulas_;
  std::vector<abi::Precondition> preconditions_;
  std::vector<abi::Argument> arguments_;
  std::vector<std::string> names_;
};

}  // namespace opkiln::runtime

#endif  // OPKILN_CLIENT_RUNTIME_SIGNATURE_H_
