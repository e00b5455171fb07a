// Early returns for absl::Status, which this release of Abseil does not provide.

#ifndef OPKILN_BASE_STATUS_MACROS_H_
#define OPKILN_BASE_STATUS_MACROS_H_

#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"

#define OPKILN_RETURN_IF_ERROR(expression)                                \
  do {                                                                    \
    if (absl::Status opkiln_status = (expression); !opkiln_status.ok()) { \
      return opkiln_status;                                               \
    }                                                                     \
  } while (false)

#define OPKILN_ASSIGN_OR_RETURN(target, expression) \
  OPKILN_ASSIGN_OR_RETURN_VIA(OPKILN_CONCAT(opkiln_result_, __LINE__), target, expression)

// NOLINTBEGIN(bugprone-macro-parentheses): `target` may be a declaration.
#define OPKILN_ASSIGN_OR_RETURN_VIA(result, target, expression) \
  auto result = (expression);                                   \
  if (!result.ok()) return std::move(result).status();          \
  target = *std::move(result)
// NOLINTEND(bugprone-macro-parentheses)

#define OPKILN_CONCAT(a, b) OPKILN_CONCAT_EXPANDED(a, b)
#define OPKILN_CONCAT_EXPANDED(a, b) a##b

#endif  // OPKILN_BASE_STATUS_MACROS_H_
