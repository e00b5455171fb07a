#ifndef OPKILN_CLI_REFERENCE_H_
#define OPKILN_CLI_REFERENCE_H_

#include <cstdint>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "cli/host_tensor.h"
#include "compiler/graph/graph.h"
#include "compiler/interpreter/tensor.h"

namespace opkiln::cli {

// A request as the reference interpreter sees it: it makes inputs and checks results.
class Reference {
 public:
  // `tensors` are the static graph's inputs and outputs, and must outlive this.
  Reference(Graph graph, std::span<const HostTensor> tensors)
      : graph_(std::move(graph)), tensors_(tensors) {}

  // Fills the inputs with values that suit the graph's operators.
  void Randomize(uint64_t seed) const;

  // Copies the inputs, since a launch may assign to them.
  std::vector<Tensor> CopyInputs() const;

  // Whether the tensors hold what a launch on `inputs` should have left.
  absl::Status Check(std::span<const Tensor> inputs) const;

 private:
  Graph graph_;
  std::span<const HostTensor> tensors_;
};

}  // namespace opkiln::cli

#endif  // OPKILN_CLI_REFERENCE_H_
