// The runtime's errors as the exceptions of opkiln.errors.

#ifndef OPKILN_CLIENT_PYTHON_NATIVE_ERRORS_H_
#define OPKILN_CLIENT_PYTHON_NATIVE_ERRORS_H_

#include <nanobind/nanobind.h>

#include <utility>

#include "client/runtime/status.h"

namespace opkiln::python {

// Requires the GIL.
inline void RaiseIfFailed(const runtime::Status& status) {
  using enum runtime::StatusCode;
  if (status.ok()) return;
  if (status.code() == kOutOfMemory) {
    PyErr_SetString(PyExc_MemoryError, status.message().c_str());
  } else {
    const char* name = status.code() == kBadArgument    ? "ArgumentError"
                       : status.code() == kKernelFailed ? "KernelError"
                                                        : "ArtifactError";
    const nanobind::object type = nanobind::module_::import_("opkiln.errors").attr(name);
    PyErr_SetString(type.ptr(), status.message().c_str());
  }
  throw nanobind::python_error();
}

template <typename T>
T ValueOrRaise(runtime::Result<T> result) {
  RaiseIfFailed(result.status());
  return *std::move(result);
}

}  // namespace opkiln::python

#endif  // OPKILN_CLIENT_PYTHON_NATIVE_ERRORS_H_
