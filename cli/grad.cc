#include <string>
#include <vector>

#include "absl/strings/str_format.h"
#include "base/status_macros.h"
#include "cli/command.h"

namespace opkiln::cli {
namespace {

struct GradArguments {
  std::string file;
  std::vector<std::string> inputs;
};

absl::Status PrintBackward(const client::Client& client, const GradArguments& options) {
  OPKILN_ASSIGN_OR_RETURN(const auto source, client::GraphSource::FromFile(options.file));
  OPKILN_ASSIGN_OR_RETURN(const std::string text, client.Differentiate(source, options.inputs));
  absl::PrintF("%s", text);
  return absl::OkStatus();
}

}  // namespace

void DefineGrad(Command& command) {
  GradArguments& options = command.Runs(PrintBackward);
  command.graph_file = &options.file;
  command.Add(
      {{"FILE", &options.file, "A graph, in any form", "", /*is_required=*/true},
       {"--inputs", &options.inputs, "By default, every input that is a float", "NAME,NAME"}});
}

}  // namespace opkiln::cli
