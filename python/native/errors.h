// The runtime's errors as the exceptions of opkiln.errors.

#ifndef OPKILN_PYTHON_NATIVE_ERRORS_H_
#define OPKILN_PYTHON_NATIVE_ERRORS_H_

#include <nanobind/nanobind.h>

#include <utility>

#include "client/runtime/artifact.h"
#include "client/runtime/status.h"

namespace opkiln::python {

inline const char* ExceptionNameFor(const runtime::Status& status) {
  if (status.code() == runtime::StatusCode::kBadArgument) return "ArgumentError";
  if (status.code() != runtime::StatusCode::kKernelFailed) return "ArtifactError";
  const runtime::Status bad_index = runtime::StepFailure(abi::StepStatus::kIndexOutOfRange);
  return status.message().starts_with(bad_index.message()) ? "KernelIndexError" : "KernelError";
}

// Requires the GIL.
inline void RaiseIfFailed(const runtime::Status& status) {
  if (status.ok()) return;
  if (status.code() == runtime::StatusCode::kOutOfMemory) {
    PyErr_SetString(PyExc_MemoryError, status.message().c_str());
  } else {
    const nanobind::object type =
        nanobind::module_::import_("opkiln.errors").attr(ExceptionNameFor(status));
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

#endif  // OPKILN_PYTHON_NATIVE_ERRORS_H_
