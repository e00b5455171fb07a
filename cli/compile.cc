#include "base/file.h"
#include "base/status_macros.h"
#include "cli/commands.h"
#include "cli/report.h"
#include "client/kernel.h"
#include "client/runtime/artifact.h"

namespace opkiln::cli {

absl::Status CompileCommand(const client::Client& client, const Flags& flags) {
  OPKILN_ASSIGN_OR_RETURN(const auto source, client::GraphSource::FromFile(flags.file));
  OPKILN_ASSIGN_OR_RETURN(const client::CompiledKernel kernel,
                          client.Compile(source, {.target = flags.target, .tile = flags.tile}));
  if (!flags.artifact_path.empty())
    OPKILN_RETURN_IF_ERROR(WriteFile(flags.artifact_path, {kernel.artifact}));
  if (!flags.code_path.empty()) {
    const auto artifact = runtime::ReadArtifact(kernel.artifact);
    if (!artifact.ok()) return client::ToAbslStatus(artifact.status());
    OPKILN_RETURN_IF_ERROR(WriteFile(flags.code_path, {artifact->code}));
  }
  std::vector<Field> fields = {{"key", kernel.key},
                               {"digest", kernel.digest},
                               {"cache_hit", kernel.cache_hit},
                               {"bytes", kernel.artifact_size}};
  if (flags.slots) {
    std::vector<std::string> names(kernel.parameters.size());
    for (const client::Parameter& parameter : kernel.parameters)
      names.at(parameter.slot) = parameter.name;
    fields.push_back({"slots", names});
  }
  PrintReport(fields, flags.json);
  return absl::OkStatus();
}

}  // namespace opkiln::cli
