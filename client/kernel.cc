#include "client/kernel.h"

#include <algorithm>

#include "absl/container/fixed_array.h"
#include "absl/strings/str_cat.h"

namespace opkiln::client {
namespace {

using Tensors = absl::FixedArray<TensorRef, 32>;

}  // namespace

absl::Status ToAbslStatus(const runtime::Status& status) {
  switch (status.code()) {
    case runtime::StatusCode::kOk:
      return absl::OkStatus();
    case runtime::StatusCode::kBadArtifact:
      return absl::DataLossError(status.message());
    case runtime::StatusCode::kUnsupported:
      return absl::FailedPreconditionError(status.message());
    case runtime::StatusCode::kOutOfMemory:
      return absl::ResourceExhaustedError(status.message());
    case runtime::StatusCode::kBadArgument:
    case runtime::StatusCode::kKernelFailed:
      break;
  }
  return absl::InvalidArgumentError(status.message());
}

absl::StatusOr<Kernel> Kernel::Load(const CompiledKernel& compiled) {
  const size_t count = compiled.parameters.size();
  std::vector<std::string> names(count);
  std::vector<bool> taken(count);
  for (const Parameter& parameter : compiled.parameters) {
    if (parameter.slot >= count || taken[parameter.slot]) {
      return absl::DataLossError(absl::StrCat("'", parameter.name, "' has no slot of its own"));
    }
    taken[parameter.slot] = true;
    names[parameter.slot] = parameter.name;
  }
  auto kernel = runtime::Kernel::Load(compiled.artifact, std::move(names),
                                      "opkiln::" + compiled.key.substr(0, 12));
  if (!kernel.ok()) return ToAbslStatus(kernel.status());
  return Kernel(*std::move(kernel), compiled.parameters);
}

absl::StatusOr<std::vector<std::vector<int64_t>>> Kernel::OutputShapes(
    absl::Span<const TensorRef> inputs) const {
  const size_t count = std::ranges::count_if(
      parameters_, [](const Parameter& p) { return p.argument.access != abi::Access::kWrite; });
  if (inputs.size() != count) {
    return absl::InvalidArgumentError(
        absl::StrCat("the kernel takes ", count, " inputs, but got ", inputs.size()));
  }
  Tensors by_slot(parameters_.size());
  for (size_t i = 0; i < count; ++i) by_slot[parameters_[i].slot] = inputs[i];
  runtime::FormulaValues values;
  if (const runtime::Status status = kernel_.signature().Evaluate(by_slot, values); !status.ok())
    return ToAbslStatus(status);
  std::vector<std::vector<int64_t>> shapes;
  for (size_t i = count; i < parameters_.size(); ++i)
    shapes.push_back(kernel_.signature().ShapeOf(parameters_[i].slot, values));
  return shapes;
}

absl::Status Kernel::Launch(absl::Span<const TensorRef> tensors,
                            runtime::TaskRunner* runner) const {
  if (tensors.size() != parameters_.size()) {
    return absl::InvalidArgumentError(absl::StrCat("the kernel takes ", parameters_.size(),
                                                   " tensors, but got ", tensors.size()));
  }
  Tensors by_slot(tensors.size());
  for (size_t i = 0; i < tensors.size(); ++i) by_slot[parameters_[i].slot] = tensors[i];
  return ToAbslStatus(kernel_.Launch(by_slot, runner));
}

absl::Status Kernel::LaunchByName(absl::Span<const NamedTensor> tensors,
                                  runtime::TaskRunner* runner) const {
  Tensors in_order(parameters_.size());
  for (size_t i = 0; i < parameters_.size(); ++i) {
    const std::string_view name = parameters_[i].name;
    const auto* found = std::ranges::find(tensors, name, &NamedTensor::name);
    if (found == tensors.end()) {
      return absl::InvalidArgumentError(absl::StrCat("the tensor '", name, "' is missing"));
    }
    in_order[i] = found->tensor;
  }
  if (tensors.size() > parameters_.size()) {
    return absl::InvalidArgumentError(absl::StrCat("the kernel takes ", parameters_.size(),
                                                   " tensors, so a name is unknown or repeated"));
  }
  return Launch(in_order, runner);
}

}  // namespace opkiln::client
