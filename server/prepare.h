// From a client's request to a job and its key. Nothing unchecked gets past here.

#ifndef OPKILN_SERVER_PREPARE_H_
#define OPKILN_SERVER_PREPARE_H_

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "opkiln/v1/service.pb.h"
#include "opkiln/v1/worker.pb.h"

namespace opkiln {

struct PreparedJob {
  std::string key;
  v1::Job job;
  std::vector<v1::TensorSlot> inputs;  // In the request's order.
  std::vector<v1::TensorSlot> outputs;
};

// Validates, imports and canonicalises. Thread-safe, and slow for a large graph.
absl::StatusOr<PreparedJob> Prepare(const v1::CompileRequest& request,
                                    std::string_view fingerprint);
absl::StatusOr<PreparedJob> Prepare(const v1::ExplainRequest& request,
                                    std::string_view fingerprint);

// Checks the batch as a whole, and none of its requests.
absl::Status CheckBatch(const v1::CompileBatchRequest& batch);

}  // namespace opkiln

#endif  // OPKILN_SERVER_PREPARE_H_
