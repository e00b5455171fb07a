#ifndef OPKILN_PYTHON_RELAY_LOCAL_CALLS_H_
#define OPKILN_PYTHON_RELAY_LOCAL_CALLS_H_

#include <string>
#include <vector>

namespace opkiln::relay {

// For the calls of relay.h that need no server.
std::vector<std::string> AnswerLocally(const std::vector<std::string>& call);

}  // namespace opkiln::relay

#endif  // OPKILN_PYTHON_RELAY_LOCAL_CALLS_H_
