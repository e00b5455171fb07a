#include "client/runtime/signature.h"

#include <algorithm>
#include <array>
#include <optional>
#include <utility>

namespace opkiln::runtime {
namespace {

Status BadArgument(std::string message) { return {StatusCode::kBadArgument, std::move(message)}; }

using Op = abi::Formula::Op;

std::string List(std::span<const int64_t> numbers) {
  std::string text = "[";
  for (size_t i = 0; i < numbers.size(); ++i)
    text += (i > 0 ? "," : "") + std::to_string(numbers[i]);
  return text + ']';
}

// Saturates as abi::Compute does, but without its division, since every launch comes here.
int64_t Product(int64_t a, int64_t b) {
  int64_t product = 0;
  const bool overflows = __builtin_mul_overflow(a, b, &product);
  return overflows || product > abi::kMaxFormulaValue ? abi::kMaxFormulaValue + 1 : product;
}

int64_t DenseStride(std::span<const int64_t> shape, size_t axis) {
  int64_t stride = 1;
  for (const int64_t extent : shape.subspan(axis + 1)) stride = Product(stride, extent);
  return stride;
}

int64_t StrideOf(const TensorRef& tensor, size_t axis) {
  return tensor.strides.empty() ? DenseStride(tensor.shape, axis) : tensor.strides[axis];
}

bool IsWellFormed(const TensorRef& tensor) {
  const auto is_size = [](int64_t n) { return n >= 0 && n <= abi::kMaxFormulaValue; };
  return std::ranges::all_of(tensor.shape, is_size) &&
         std::ranges::all_of(tensor.strides, is_size) &&
         (tensor.strides.empty() || tensor.strides.size() == tensor.shape.size());
}

bool HasType(const TensorRef& tensor, const abi::Argument& argument,
             std::span<const int64_t> values) {
  const auto value_of = [values](abi::Size size) { return abi::ValueOf(size, values); };
  return tensor.dtype == argument.dtype &&
         std::ranges::equal(tensor.shape, argument.shape, {}, {}, value_of);
}

bool IsAligned(const TensorRef& tensor) {
  const uintptr_t width = ByteWidth(tensor.dtype);
  return (reinterpret_cast<uintptr_t>(tensor.data) & (width - 1)) == 0;
}

// Unless each axis steps over all that the axes with smaller strides reach.
bool MayOverlapItself(const TensorRef& tensor) {
  std::vector<std::pair<int64_t, int64_t>> axes;
  for (size_t axis = 0; axis < tensor.shape.size(); ++axis) {
    if (tensor.shape[axis] > 1) axes.emplace_back(StrideOf(tensor, axis), tensor.shape[axis]);
  }
  std::ranges::sort(axes);
  int64_t reach = 0;
  for (const auto& [stride, extent] : axes) {
    if (stride <= reach) return true;
    reach += Product(stride, extent - 1);
  }
  return false;
}

// The fast path for the common case, which builds no Status.
bool IsDenseMatch(const TensorRef& tensor, const abi::Argument& argument,
                  std::span<const int64_t> values) {
  return HasType(tensor, argument, values) && tensor.strides.empty() && argument.strides.empty() &&
         tensor.data != nullptr && IsAligned(tensor);
}

// The addresses of one tensor.
struct AddressRange {
  uintptr_t begin;
  uintptr_t end;
  size_t slot;
  bool is_written;

  bool ClashesWith(const AddressRange& other) const {
    return (is_written || other.is_written) &&
           std::max(begin, other.begin) < std::min(end, other.end);
  }
};

AddressRange AddressRangeOf(std::span<const TensorRef> tensors,
                            std::span<const abi::Argument> arguments, size_t slot) {
  const auto begin = reinterpret_cast<uintptr_t>(tensors[slot].data);
  return {begin, begin + ByteSize(tensors[slot]), slot,
          arguments[slot].access != abi::Access::kRead};
}

using SlotPair = std::pair<size_t, size_t>;

// Up to this many tensors, comparing all pairs is faster than sorting.
constexpr size_t kMaxComparedInPairs = 8;

std::optional<SlotPair> FindOverlapPairwise(std::span<const TensorRef> tensors,
                                            std::span<const abi::Argument> arguments) {
  std::array<AddressRange, kMaxComparedInPairs> footprints;
  for (size_t slot = 0; slot < tensors.size(); ++slot) {
    footprints[slot] = AddressRangeOf(tensors, arguments, slot);
    for (size_t earlier = 0; earlier < slot; ++earlier) {
      if (footprints[slot].ClashesWith(footprints[earlier])) return SlotPair(earlier, slot);
    }
  }
  return std::nullopt;
}

// In address order, since an optimiser step can have thousands of arguments.
std::optional<SlotPair> FindOverlapBySweep(std::span<const TensorRef> tensors,
                                           std::span<const abi::Argument> arguments) {
  thread_local std::vector<AddressRange> reused;
  std::vector<AddressRange>& footprints = reused;
  footprints.clear();
  for (size_t slot = 0; slot < tensors.size(); ++slot) {
    const AddressRange footprint = AddressRangeOf(tensors, arguments, slot);
    if (footprint.end > footprint.begin) footprints.push_back(footprint);
  }
  std::ranges::sort(footprints, {}, &AddressRange::begin);

  // An earlier written tensor overlaps no other, so it can only be the one that ends last.
  AddressRange furthest = {};
  for (const AddressRange& footprint : footprints) {
    if (footprint.ClashesWith(furthest)) return std::minmax(footprint.slot, furthest.slot);
    if (footprint.end > furthest.end) furthest = footprint;
  }
  return std::nullopt;
}

}  // namespace

std::string TypeName(DType dtype, std::span<const int64_t> shape) {
  return std::string(static_cast<size_t>(dtype) < kDTypes.size() ? DTypeName(dtype) : "unknown") +
         List(shape);
}

size_t ByteSize(const TensorRef& tensor) {
  int64_t count = 1;
  for (size_t axis = 0; axis < tensor.shape.size(); ++axis) {
    const int64_t extent = tensor.shape[axis];
    if (extent == 0) return 0;
    count = tensor.strides.empty()
                ? Product(count, extent)
                : abi::Compute(Op::kAdd, count, Product(extent - 1, tensor.strides[axis]));
  }
  return count * ByteWidth(tensor.dtype);
}

Signature::Signature(const abi::Artifact& artifact, std::vector<std::string> names)
    : formulas_(artifact.formulas),
      preconditions_(artifact.preconditions),
      arguments_(artifact.arguments),
      names_(std::move(names)) {}

Status Signature::Evaluate(std::span<const TensorRef> inputs, FormulaValues& values,
                           int threads) const {
  values.resize(formulas_.size());
  const std::span<int64_t> known = values;
  auto next = known.begin();
  for (const auto [op, a, b] : formulas_) {
    int64_t value = 0;
    if (op == Op::kMultiply) {
      value = Product(abi::ValueOf(a, known), abi::ValueOf(b, known));
    } else if (op == Op::kThreads) {
      value = std::max(threads, 1);
    } else if (op != Op::kExtent && op != Op::kStride) {
      value = abi::Compute(op, abi::ValueOf(a, known), abi::ValueOf(b, known));
    } else if (a >= std::ssize(inputs)) {
      return BadArgument(Describe(a) + " is missing");
    } else if (inputs[a].shape.size() != arguments_[a].shape.size() || !IsWellFormed(inputs[a])) {
      return BadArgument(Describe(a) + " is " + TypeName(inputs[a].dtype, inputs[a].shape) +
                         ", but the kernel takes rank " +
                         std::to_string(arguments_[a].shape.size()) +
                         ", and no negative extent or stride");
    } else {
      value = op == Op::kExtent ? inputs[a].shape[b] : StrideOf(inputs[a], b);
    }
    if (value > abi::kMaxFormulaValue)
      return BadArgument("these dimensions make a tensor of over 2^56 elements");
    *next++ = value;
  }
  for (const abi::Precondition& precondition : preconditions_) {
    const int64_t value = abi::ValueOf(precondition.value, known);
    if (value < precondition.least || value > precondition.most)
      return Refuse(precondition, values);
  }
  return {};
}

Status Signature::Refuse(const abi::Precondition& precondition, const FormulaValues& values) const {
  const auto& [size, least, most, reason] = precondition;
  const int64_t value = abi::ValueOf(size, values);
  // That one size is at least another is written as a difference that must be 0.
  if (size < 0 && formulas_[~size].op == Op::kSubtract && most == 0) {
    const auto [op, needed, given] = formulas_[~size];
    const std::string bound = std::to_string(abi::ValueOf(needed, values));
    if (given >= 0) {
      return BadArgument(DescribeSize(needed) + " is " + bound + ", but must be at most " +
                         std::to_string(given) + ", since " + reason);
    }
    return BadArgument(DescribeSize(given) + " is " + std::to_string(values[~given]) +
                       ", but must be at least " + bound +
                       (needed < 0 ? " (" + DescribeSize(needed) + ")" : "") + ", since " + reason);
  }
  const std::string bound =
      value < least ? "least " + std::to_string(least) : "most " + std::to_string(most);
  return BadArgument(DescribeSize(size) + " is " + std::to_string(value) + ", but must be at " +
                     bound + ", since " + reason);
}

std::string Signature::DescribeSize(abi::Size size, int depth) const {
  // Formulas share their parts, so a full description could be of any length.
  constexpr int kMaxDepth = 16;
  constexpr int kOperandDepth = 4;
  if (size >= 0) return std::to_string(size);
  const auto [op, a, b] = formulas_[~size];
  if (op == Op::kExtent || op == Op::kStride) {
    return std::string(op == Op::kExtent ? "the extent" : "the stride") + " of axis " +
           std::to_string(b) + " of " + Describe(a);
  }
  const char* const word = op == Op::kMultiply     ? " times "
                           : op == Op::kAdd        ? " plus "
                           : op == Op::kSubtract   ? " minus "
                           : op == Op::kDivideDown ? " over "
                                                   : nullptr;
  if (word == nullptr || depth >= kMaxDepth) return "a size that follows from the arguments";
  // The compiler writes a product or a sum as a chain of formulas, each with one more operand.
  const auto operand = [&, op = op](abi::Size part, bool continues_chain) {
    const std::string text = DescribeSize(part, depth + (continues_chain ? 1 : kOperandDepth));
    const bool is_plain = part >= 0 || formulas_[~part].op <= Op::kStride ||
                          (continues_chain && formulas_[~part].op == op);
    return is_plain ? text : "(" + text + ")";
  };
  return operand(a, true) + word + operand(b, false);
}

std::vector<int64_t> Signature::ShapeOf(size_t slot, const FormulaValues& values) const {
  std::vector<int64_t> shape = arguments_[slot].shape;
  for (int64_t& extent : shape) extent = abi::ValueOf(extent, values);
  return shape;
}

Status Signature::Check(std::span<const TensorRef> tensors, FormulaValues& values,
                        int threads) const {
  if (tensors.size() != arguments_.size()) {
    return BadArgument("the kernel takes " + std::to_string(arguments_.size()) +
                       " tensors, but got " + std::to_string(tensors.size()));
  }
  if (Status status = Evaluate(tensors, values, threads); !status.ok()) return status;
  for (size_t slot = 0; slot < tensors.size(); ++slot) {
    if (IsDenseMatch(tensors[slot], arguments_[slot], values)) continue;
    if (Status status = CheckTensor(slot, tensors[slot], values); !status.ok()) return status;
  }
  return CheckOverlap(tensors);
}

Status Signature::CheckTensor(size_t slot, const TensorRef& tensor,
                              const FormulaValues& values) const {
  const abi::Argument& argument = arguments_[slot];
  if (!HasType(tensor, argument, values)) {
    return BadArgument(Describe(slot) + " is " + TypeName(tensor.dtype, tensor.shape) +
                       ", but the kernel takes " + TypeName(argument.dtype, ShapeOf(slot, values)));
  }
  if (std::ranges::count(tensor.shape, 0) > 0) return {};
  if (!tensor.strides.empty() || !argument.strides.empty()) {
    if (!IsWellFormed(tensor))
      return BadArgument(Describe(slot) + " needs one stride for each axis, and none negative");
    for (size_t axis = 0; axis < tensor.shape.size(); ++axis) {
      const int64_t wanted = argument.strides.empty()
                                 ? DenseStride(tensor.shape, axis)
                                 : abi::ValueOf(argument.strides[axis], values);
      if (tensor.shape[axis] == 1 || StrideOf(tensor, axis) == wanted) continue;
      return BadArgument(Describe(slot) + " has the stride " +
                         std::to_string(StrideOf(tensor, axis)) + " on axis " +
                         std::to_string(axis) + ", but the kernel takes " + std::to_string(wanted));
    }
  }
  if (argument.access != abi::Access::kRead && !argument.strides.empty() &&
      MayOverlapItself(tensor))
    return BadArgument(Describe(slot) +
                       " is written to, so its strides must keep its elements apart");
  if (tensor.data == nullptr) return BadArgument(Describe(slot) + " is null");
  if (!IsAligned(tensor)) {
    return BadArgument(Describe(slot) + " is not aligned to " +
                       std::to_string(ByteWidth(tensor.dtype)) + " bytes");
  }
  return {};
}

Status Signature::CheckOverlap(std::span<const TensorRef> tensors) const {
  const std::optional<SlotPair> overlap = tensors.size() <= kMaxComparedInPairs
                                              ? FindOverlapPairwise(tensors, arguments_)
                                              : FindOverlapBySweep(tensors, arguments_);
  if (!overlap) return {};
  return BadArgument(Describe(overlap->first) + " overlaps " + Describe(overlap->second) +
                     ", and the kernel writes to one of them");
}

std::string Signature::Describe(size_t slot) const {
  return "argument " + (slot < names_.size() ? "'" + names_[slot] + "'" : std::to_string(slot));
}

}  // namespace opkiln::runtime
