// Kernels that take tensors by the names and in the order of the request.

#ifndef OPKILN_CLIENT_KERNEL_H_
#define OPKILN_CLIENT_KERNEL_H_

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "abi/artifact.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "client/runtime/kernel.h"

namespace opkiln::client {

using runtime::TensorRef;

// One of a request's inputs or outputs.
struct Parameter {
  std::string name;
  // Inputs are kRead, assigned inputs kReadWrite and outputs kWrite. A dynamic extent is -1.
  abi::Argument argument;
  size_t slot = 0;  // Its place among the artifact's arguments.
};

// A server's answer to a request.
struct CompiledKernel {
  std::string key;
  std::string digest;
  std::string target;  // Never "host".
  bool cache_hit = false;
  bool merged = false;    // The request shared a compile that another had started.
  bool is_local = false;  // It came from a bundle or the node-local cache.
  uint64_t artifact_size = 0;
  std::string artifact;  // Matches the digest. Empty if the request left it out.
  // The request's inputs, then its outputs, each in the request's order.
  std::vector<Parameter> parameters;
};

struct NamedTensor {
  std::string_view name;
  TensorRef tensor;
};

// A kernel loaded for this CPU. It needs neither the client nor the server any more.
class Kernel {
 public:
  // FAILED_PRECONDITION if this machine cannot run it.
  static absl::StatusOr<Kernel> Load(const CompiledKernel& compiled);

  const std::vector<Parameter>& parameters() const { return parameters_; }

  // The shapes of the request's outputs for these inputs, of which only shapes and strides are
  // read.
  absl::StatusOr<std::vector<std::vector<int64_t>>> OutputShapes(
      absl::Span<const TensorRef> inputs) const;

  // Takes one tensor for each of `parameters()`. INVALID_ARGUMENT names a tensor that does not fit,
  // or reports an integer division by zero or an index out of range. Otherwise as
  // runtime::Kernel::Launch, and thread-safe.
  absl::Status Launch(absl::Span<const TensorRef> tensors,
                      runtime::TaskRunner* runner = nullptr) const;

  // The same, with the tensors in any order.
  absl::Status LaunchByName(absl::Span<const NamedTensor> tensors,
                            runtime::TaskRunner* runner = nullptr) const;

 private:
  Kernel(runtime::Kernel kernel, std::vector<Parameter> parameters)
      : kernel_(std::move(kernel)), parameters_(std::move(parameters)) {}

  runtime::Kernel kernel_;
  std::vector<Parameter> parameters_;
};

absl::Status ToAbslStatus(const runtime::Status& status);

template <typename T>
absl::StatusOr<T> ToStatusOr(runtime::Result<T> result) {
  if (!result.ok()) return ToAbslStatus(result.status());
  return *std::move(result);
}

}  // namespace opkiln::client

#endif  // OPKILN_CLIENT_KERNEL_H_
