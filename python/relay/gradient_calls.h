// The calls "grad" and "operator", which relay.h describes.

#ifndef OPKILN_PYTHON_RELAY_GRADIENT_CALLS_H_
#define OPKILN_PYTHON_RELAY_GRADIENT_CALLS_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace opkiln::relay {

absl::StatusOr<std::vector<std::string>> AnswerGrad(const std::vector<std::string>& call);
absl::StatusOr<std::vector<std::string>> AnswerOperator(const std::vector<std::string>& call);

}  // namespace opkiln::relay

#endif  // OPKILN_PYTHON_RELAY_GRADIENT_CALLS_H_
