// From a call's Python objects, in the order of the request, to a kernel's tensors.

#ifndef OPKILN_PYTHON_NATIVE_BINDER_H_
#define OPKILN_PYTHON_NATIVE_BINDER_H_

#include <nanobind/nanobind.h>

#include <cstddef>
#include <optional>
#include <vector>

#include "client/runtime/signature.h"
#include "python/native/argument.h"

namespace opkiln::python {

// By slot. Destroying it requires the GIL.
struct BoundArguments {
  std::vector<Argument> held;
  std::vector<runtime::TensorRef> tensors;
  runtime::FormulaValues values;
};

// Every member requires the GIL.
class Binder {
 public:
  // `slots` are those of the request's inputs, then its outputs. `signature` must outlive this.
  // Raises ArtifactError.
  Binder(const runtime::Signature& signature, std::vector<size_t> slots);

  // Asks `allocate` for outputs of the shapes that follow from the inputs. Raises ArgumentError.
  BoundArguments Bind(const nanobind::list& inputs, const nanobind::callable& allocate,
                      std::optional<int> gpu) const;

 private:
  const runtime::Signature* signature_;
  std::vector<size_t> slots_;
  size_t input_count_ = 0;
};

}  // namespace opkiln::python

#endif  // OPKILN_PYTHON_NATIVE_BINDER_H_
