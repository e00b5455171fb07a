#include "server/telemetry/log.h"

#include <cstdio>
#include <nlohmann/json.hpp>
#include <string>

#include "absl/base/no_destructor.h"
#include "absl/log/globals.h"
#include "absl/log/initialize.h"
#include "absl/log/log_sink.h"
#include "absl/log/log_sink_registry.h"
#include "absl/strings/ascii.h"
#include "absl/time/clock.h"

namespace opkiln {
namespace {

void Write(absl::LogSeverity severity, std::string_view message,
           std::initializer_list<LogField> fields) {
  using Json = nlohmann::ordered_json;
  Json line = {{"time", absl::FormatTime("%Y-%m-%dT%H:%M:%E3SZ", absl::Now(), absl::UTCTimeZone())},
               {"level", absl::AsciiStrToLower(absl::LogSeverityName(severity))},
               {"message", message}};
  for (const auto& [name, value] : fields) {
    if (!value.empty()) line[std::string(name)] = value;
  }
  const std::string text =
      line.dump(-1, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace) + "\n";
  std::fwrite(text.data(), 1, text.size(), stderr);
}

class JsonSink final : public absl::LogSink {
  void Send(const absl::LogEntry& entry) override {
    Log(entry.log_severity(), entry.text_message(), {{"source", entry.source_basename()}});
  }
};

}  // namespace

void StartLog(absl::LogSeverity least) {
  static absl::NoDestructor<JsonSink> sink;
  absl::InitializeLog();
  absl::SetMinLogLevel(static_cast<absl::LogSeverityAtLeast>(least));
  absl::SetStderrThreshold(absl::LogSeverityAtLeast::kFatal);
  absl::AddLogSink(sink.get());
}

void Log(absl::LogSeverity severity, std::string_view message,
         std::initializer_list<LogField> fields) {
  if (severity >= absl::MinLogLevel()) Write(severity, message, fields);
}

void LogAlways(std::string_view message, std::initializer_list<LogField> fields) {
  Write(absl::LogSeverity::kInfo, message, fields);
}

}  // namespace opkiln
