#ifndef OPKILN_CLIENT_RUNTIME_ASCEND_FAULT_H_
#define OPKILN_CLIENT_RUNTIME_ASCEND_FAULT_H_

#include <optional>
#include <string>

namespace opkiln::runtime::ascend {

// The rule of the chip that a program breaks, if any.
using Fault = std::optional<std::string>;

}  // namespace opkiln::runtime::ascend

#endif  // OPKILN_CLIENT_RUNTIME_ASCEND_FAULT_H_
