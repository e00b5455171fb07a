// Python objects as a kernel's arguments.

#ifndef OPKILN_PYTHON_NATIVE_ARGUMENT_H_
#define OPKILN_PYTHON_NATIVE_ARGUMENT_H_

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>

#include <cstddef>
#include <cstdint>
#include <optional>

#include "client/runtime/signature.h"

namespace opkiln::python {

// Keeps an array alive, or holds a number. Every member requires the GIL.
class Argument {
 public:
  // Views a DLPack tensor or a buffer, without a copy. A scalar input may be a Python number too.
  // The result is valid while this object lives and stays in place. Raises ArgumentError.
  // With a `gpu`, all but scalar inputs must be in its memory.
  runtime::TensorRef Bind(nanobind::handle object, const runtime::Signature& signature, size_t slot,
                          std::optional<int> gpu);

  bool is_on_host() const {
    return !array_.is_valid() || array_.device_type() == nanobind::device::cpu::value;
  }

 private:
  bool HoldNumber(nanobind::handle number, DType dtype);
  bool HoldArray(nanobind::handle object, bool is_written);

  nanobind::ndarray<nanobind::ro> array_;
  uint64_t number_ = 0;
};

}  // namespace opkiln::python

#endif  // OPKILN_PYTHON_NATIVE_ARGUMENT_H_
