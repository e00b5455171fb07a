// From a client's request to a job and its key. Nothing unchecked gets past here.

#ifndef OPKILN_SERVER_JOBS_PREPARE_H_
#define OPKILN_SERVER_JOBS_PREPARE_H_

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "compiler/graph/limits.h"
#include "opkiln/v1/service.pb.h"
#include "opkiln/v1/worker.pb.h"

namespace opkiln {

// What a server compiles with.
struct Toolchain {
  std::string fingerprint;
  std::string assembler;  // The version of ptxas, if there is one.
};

struct PreparedJob {
  std::string key;
  // Of the same graph for the base target, where that is another kernel that would serve too.
  std::optional<std::string> base_key;
  v1::Job job;
  std::vector<v1::TensorSlot> inputs;  // In the request's order.
  std::vector<v1::TensorSlot> outputs;
};

// Validates, imports and canonicalises. Thread-safe, and slow for a large graph.
absl::StatusOr<PreparedJob> Prepare(const v1::CompileRequest& request, const Toolchain& toolchain,
                                    ExpansionLimits limits = ExpansionLimits::kFull);
absl::StatusOr<PreparedJob> Prepare(const v1::ExplainRequest& request, const Toolchain& toolchain,
                                    ExpansionLimits limits = ExpansionLimits::kFull);

// The text of the backward graph. As slow as an import.
absl::StatusOr<std::string> BackwardText(const v1::DifferentiateRequest& request,
                                         ExpansionLimits limits);

// Checks the batch as a whole, and none of its requests.
absl::Status CheckBatch(const v1::CompileBatchRequest& batch);

}  // namespace opkiln

#endif  // OPKILN_SERVER_JOBS_PREPARE_H_
