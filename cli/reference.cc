#include "cli/reference.h"

#include <algorithm>

#include "compiler/interpreter/interpreter.h"

namespace opkiln::cli {
namespace {

TensorType TypeOf(const HostTensor& tensor) {
  return {tensor.argument.dtype, ShapeOf(tensor.argument.shape)};
}

Tensor Copy(const HostTensor& tensor) {
  return {TypeOf(tensor),
          {tensor.bytes().begin(), tensor.bytes().end()},
          ShapeOf(tensor.argument.strides)};
}

}  // namespace

void Reference::Randomize(uint64_t seed) const {
  const std::vector<Tensor> inputs = RandomInputs(graph_, seed);
  for (size_t i = 0; i < inputs.size(); ++i) {
    std::ranges::copy(inputs[i].bytes, tensors_[i].buffer.data());
  }
}

std::vector<Tensor> Reference::CopyInputs() const {
  std::vector<Tensor> inputs;
  for (const HostTensor& input : tensors_.first(graph_.inputs.size())) {
    inputs.push_back(Copy(input));
  }
  return inputs;
}

absl::Status Reference::Check(std::span<const Tensor> inputs) const {
  std::vector<Tensor> results;
  for (const HostTensor& output : tensors_.subspan(inputs.size())) results.push_back(Copy(output));
  for (const Assignment& assignment : graph_.assignments) {
    const auto input = std::ranges::find(graph_.inputs, assignment.input);
    results.push_back(Copy(tensors_[input - graph_.inputs.begin()]));
  }
  return CheckResults(graph_, inputs, results);
}

}  // namespace opkiln::cli
