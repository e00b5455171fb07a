#include "python/native/binder.h"

#include <nanobind/stl/vector.h>

#include <algorithm>
#include <span>
#include <string>
#include <utility>

#include "python/native/errors.h"

namespace opkiln::python {

namespace nb = nanobind;

Binder::Binder(const runtime::Signature& signature, std::vector<size_t> slots)
    : signature_(&signature), slots_(std::move(slots)) {
  const std::vector<abi::Argument>& arguments = signature.arguments();
  if (slots_.size() != arguments.size() ||
      std::ranges::any_of(slots_, [&](size_t slot) { return slot >= arguments.size(); })) {
    RaiseIfFailed({runtime::StatusCode::kBadArtifact, "the slots do not fit the artifact"});
  }
  input_count_ =
      arguments.size() - std::ranges::count(arguments, abi::Access::kWrite, &abi::Argument::access);
}

BoundArguments Binder::Bind(const nb::list& inputs, const nb::callable& allocate,
                            std::optional<int> gpu) const {
  BoundArguments bound;
  bound.held.resize(slots_.size());
  bound.tensors.resize(slots_.size());
  const auto bind = [&](const nb::list& objects, std::span<const size_t> slots, const char* kind) {
    if (objects.size() != slots.size()) {
      RaiseIfFailed({runtime::StatusCode::kBadArgument,
                     "the kernel has " + std::to_string(slots.size()) + kind + ", but got " +
                         std::to_string(objects.size())});
    }
    for (size_t i = 0; i < slots.size(); ++i)
      bound.tensors[slots[i]] = bound.held[slots[i]].Bind(objects[i], *signature_, slots[i], gpu);
  };
  bind(inputs, std::span(slots_).first(input_count_), " inputs");

  const std::span<const size_t> output_slots = std::span(slots_).subspan(input_count_);
  RaiseIfFailed(signature_->Evaluate(bound.tensors, bound.values));
  nb::list shapes;
  for (const size_t slot : output_slots) shapes.append(signature_->ShapeOf(slot, bound.values));
  bind(nb::cast<nb::list>(allocate(shapes)), output_slots, " outputs");
  return bound;
}

}  // namespace opkiln::python
