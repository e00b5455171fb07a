// The server's log: one JSON object a line, on stderr.

#ifndef OPKILN_SERVER_TELEMETRY_LOG_H_
#define OPKILN_SERVER_TELEMETRY_LOG_H_

#include <initializer_list>
#include <string_view>
#include <utility>

#include "absl/base/log_severity.h"

namespace opkiln {

using LogField = std::pair<std::string_view, std::string_view>;

// Call it once. Abseil's LOG, which gRPC uses too, then writes in this form as well.
void StartLog(absl::LogSeverity least);

// The values may be any bytes. Fields that are empty are left out.
void Log(absl::LogSeverity severity, std::string_view message,
         std::initializer_list<LogField> fields = {});
// As information, but even if `StartLog` asked for less.
void LogAlways(std::string_view message, std::initializer_list<LogField> fields);

}  // namespace opkiln

#endif  // OPKILN_SERVER_TELEMETRY_LOG_H_
