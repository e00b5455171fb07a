#include "python/native/argument.h"

#include <cstring>
#include <optional>
#include <string>

#include "python/native/errors.h"

namespace opkiln::python {
namespace {

namespace nb = nanobind;

std::optional<DType> DTypeOf(nb::dlpack::dtype type) {
  using enum nb::dlpack::dtype_code;
  for (const DTypeInfo& info : kDTypes) {
    const nb::dlpack::dtype_code code = info.dtype == DType::kBool   ? Bool
                                        : info.dtype == DType::kBF16 ? Bfloat
                                        : IsFloat(info.dtype)        ? Float
                                        : IsSigned(info.dtype)       ? Int
                                                                     : UInt;
    if (type.code == static_cast<uint8_t>(code) && type.bits == 8 * info.bytes && type.lanes == 1)
      return info.dtype;
  }
  return std::nullopt;
}

// Fails for a number that T cannot hold, except that floats round.
template <typename T>
bool Convert(nb::handle number, uint64_t& bits) {
  T value{};
  if (!nb::try_cast(number, value)) return false;
  std::memcpy(&bits, &value, sizeof value);
  return true;
}

}  // namespace

runtime::TensorRef Argument::Bind(nb::handle object, const runtime::Signature& signature,
                                  size_t slot, std::optional<int> gpu) {
  const abi::Argument& wanted = signature.arguments()[slot];
  const bool is_written = wanted.access != abi::Access::kRead;
  const auto refuse = [&](const std::string& reason) {
    RaiseIfFailed({runtime::StatusCode::kBadArgument, signature.Describe(slot) + reason});
  };
  if (PyFloat_Check(object.ptr()) || PyLong_Check(object.ptr())) {
    if (is_written || !wanted.shape.empty() || IsHalf(wanted.dtype))
      refuse(" must be an array, not a number");
    if (!HoldNumber(object, wanted.dtype)) {
      refuse(std::string(" is ") + nb::repr(object).c_str() + ", which is no " +
             std::string(DTypeName(wanted.dtype)));
    }
    return {.data = &number_, .dtype = wanted.dtype};
  }
  if (!HoldArray(object, is_written)) {
    refuse(std::string(" must be a ") + (is_written ? "writable " : "") +
           "array of numbers in native byte order, but this " + nb::inst_name(object).c_str() +
           " is not");
  }
  if (gpu) {
    const bool is_there =
        array_.device_type() == nb::device::cuda::value && array_.device_id() == *gpu;
    const bool is_number = is_on_host() && !is_written && array_.ndim() == 0;
    if (!is_there && !is_number) refuse(" is not in the memory of cuda:" + std::to_string(*gpu));
  } else if (!is_on_host()) {
    refuse(" is not in the CPU's memory");
  }
  const std::optional<DType> dtype = DTypeOf(array_.dtype());
  if (!dtype) refuse(" has a dtype that no kernel takes");
  return {.data = const_cast<void*>(array_.data()),
          .dtype = *dtype,
          .shape = {array_.shape_ptr(), array_.ndim()},
          .strides = {array_.stride_ptr(), array_.ndim()}};
}

bool Argument::HoldNumber(nb::handle number, DType dtype) {
  switch (dtype) {
    case DType::kBool:
      return Convert<bool>(number, number_);
    case DType::kI8:
      return Convert<int8_t>(number, number_);
    case DType::kI16:
      return Convert<int16_t>(number, number_);
    case DType::kI32:
      return Convert<int32_t>(number, number_);
    case DType::kI64:
      return Convert<int64_t>(number, number_);
    case DType::kU8:
      return Convert<uint8_t>(number, number_);
    case DType::kU16:
      return Convert<uint16_t>(number, number_);
    case DType::kU32:
      return Convert<uint32_t>(number, number_);
    case DType::kU64:
      return Convert<uint64_t>(number, number_);
    case DType::kF32:
      return Convert<float>(number, number_);
    case DType::kF64:
      return Convert<double>(number, number_);
    default:
      return false;
  }
}

bool Argument::HoldArray(nb::handle object, bool is_written) {
  if (object.is_none()) return false;
  if (!is_written) return nb::try_cast(object, array_, /*convert=*/false);
  nb::ndarray<> writable;
  if (!nb::try_cast(object, writable, /*convert=*/false)) return false;
  array_ = nb::ndarray<nb::ro>(writable);
  return true;
}

}  // namespace opkiln::python
