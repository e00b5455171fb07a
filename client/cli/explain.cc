#include "absl/strings/ascii.h"
#include "absl/strings/str_format.h"
#include "base/status_macros.h"
#include "client/cli/commands.h"
#include "client/cli/report.h"

namespace opkiln::cli {

absl::Status ExplainCommand(const client::Client& client, const Flags& flags) {
  OPKILN_ASSIGN_OR_RETURN(const auto source, client::GraphSource::FromFile(flags.file));
  OPKILN_ASSIGN_OR_RETURN(const client::Explanation explanation,
                          client.Explain(source, flags.target, flags.tile));
  PrintReport({{"key", explanation.key}, {"target", explanation.target}}, /*json=*/false);
  for (const client::Stage& stage : explanation.stages) {
    absl::PrintF("\n== %s (%.2f ms) ==\n", stage.name, absl::ToDoubleMilliseconds(stage.time));
    if (!stage.text.empty()) absl::PrintF("%s\n", absl::StripTrailingAsciiWhitespace(stage.text));
  }
  return absl::OkStatus();
}

}  // namespace opkiln::cli
