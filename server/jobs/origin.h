#ifndef OPKILN_SERVER_JOBS_ORIGIN_H_
#define OPKILN_SERVER_JOBS_ORIGIN_H_

#include <cstdint>
#include <string>

namespace opkiln {

enum class Priority : uint8_t { kWaiting, kWarmUp };  // The more urgent first.

// Who asked for some work.
struct Origin {
  Priority priority = Priority::kWaiting;
  std::string client;      // Clients take turns.
  std::string request_id;  // For the log.
  std::string user;        // For the log: the authenticated user, if any.
};

}  // namespace opkiln

#endif  // OPKILN_SERVER_JOBS_ORIGIN_H_
