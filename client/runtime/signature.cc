#include "client/runtime/signature.h"

#include <algorithm>
#include <utility>

namespace opkiln::runtime {
namespace {

Status BadArgument(std::string message) { return {StatusCode::kBadArgument, std::move(message)}; }

struct Extent {
  uintptr_t begin = 0;
  uintptr_t end = 0;
  size_t slot = 0;
};

}  // namespace

std::string TypeName(DType dtype, std::span<const int64_t> shape) {
  std::string name(static_cast<size_t>(dtype) < kDTypes.size() ? DTypeName(dtype) : "unknown");
  name += '[';
  for (size_t i = 0; i < shape.size(); ++i) name += (i > 0 ? "," : "") + std::to_string(shape[i]);
  return name + ']';
}

size_t ByteSize(const abi::Argument& argument) {
  size_t size = ByteWidth(argument.dtype);
  for (const int64_t extent : argument.shape) size *= extent;
  return size;
}

Signature::Signature(std::vector<abi::Argument> arguments, std::vector<std::string> names)
    : arguments_(std::move(arguments)), names_(std::move(names)) {
  for (const abi::Argument& argument : arguments_) byte_sizes_.push_back(ByteSize(argument));
}

Status Signature::Check(std::span<const TensorRef> tensors) const {
  if (tensors.size() != arguments_.size()) {
    return BadArgument("the kernel takes " + std::to_string(arguments_.size()) +
                       " tensors, but got " + std::to_string(tensors.size()));
  }
  for (size_t slot = 0; slot < tensors.size(); ++slot) {
    const TensorRef& tensor = tensors[slot];
    const abi::Argument& argument = arguments_[slot];
    if (tensor.dtype != argument.dtype || !std::ranges::equal(tensor.shape, argument.shape)) {
      return BadArgument(Describe(slot) + " is " + TypeName(tensor.dtype, tensor.shape) +
                         ", but the kernel takes " + TypeName(argument.dtype, argument.shape));
    }
    if (byte_sizes_[slot] == 0) continue;
    if (tensor.data == nullptr) return BadArgument(Describe(slot) + " is null");
    const uintptr_t width = ByteWidth(tensor.dtype);
    if ((reinterpret_cast<uintptr_t>(tensor.data) & (width - 1)) != 0) {
      return BadArgument(Describe(slot) + " is not aligned to " + std::to_string(width) + " bytes");
    }
  }
  return CheckOverlap(tensors);
}

// A sweep in address order, since an optimiser step can have thousands of arguments.
Status Signature::CheckOverlap(std::span<const TensorRef> tensors) const {
  thread_local std::vector<Extent> reused;
  std::vector<Extent>& extents = reused;
  extents.clear();
  for (size_t slot = 0; slot < tensors.size(); ++slot) {
    const auto begin = reinterpret_cast<uintptr_t>(tensors[slot].data);
    if (byte_sizes_[slot] > 0) extents.push_back({begin, begin + byte_sizes_[slot], slot});
  }
  std::ranges::sort(extents, {}, &Extent::begin);

  // A written extent that has passed is alone in its addresses, so it is the one to reach furthest.
  const auto is_written = [&](size_t slot) {
    return arguments_[slot].access != abi::Access::kRead;
  };
  Extent furthest;
  for (const Extent& extent : extents) {
    if (extent.begin < furthest.end && (is_written(extent.slot) || is_written(furthest.slot))) {
      const auto [first, second] = std::minmax(extent.slot, furthest.slot);
      return BadArgument(Describe(first) + " overlaps " + Describe(second) +
                         ", and the kernel writes to one of them");
    }
    if (extent.end > furthest.end) furthest = extent;
  }
  return {};
}

std::string Signature::Describe(size_t slot) const {
  return "argument " + (slot < names_.size() ? "'" + names_[slot] + "'" : std::to_string(slot));
}

}  // namespace opkiln::runtime
