#ifndef OPKILN_COMPILER_BACKENDS_STAGE_REPORTER_H_
#define OPKILN_COMPILER_BACKENDS_STAGE_REPORTER_H_

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/time/clock.h"

namespace opkiln {

struct StageReport {
  std::string name;
  absl::Duration time;
  std::string text;  // What the stage produced. Empty unless the compilation explains.
};

// Times the stages and prints what they made, so that they need do neither.
class StageReporter {
 public:
  explicit StageReporter(bool explains) : explains_(explains) {}

  // A stage that runs again straight away keeps one report, with the sum of the times.
  void Ended(std::string_view name, absl::FunctionRef<std::string()> describe) {
    if (reports_.empty() || reports_.back().name != name) reports_.push_back({std::string(name)});
    reports_.back().time += absl::Now() - start_;
    if (explains_) reports_.back().text = describe();
    start_ = absl::Now();
  }

  std::vector<StageReport> Take() && { return std::move(reports_); }

 private:
  bool explains_;
  absl::Time start_ = absl::Now();
  std::vector<StageReport> reports_;
};

}  // namespace opkiln

#endif  // OPKILN_COMPILER_BACKENDS_STAGE_REPORTER_H_
