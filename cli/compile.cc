#include "base/file.h"
#include "base/status_macros.h"
#include "cli/command.h"
#include "cli/report.h"
#include "client/kernel.h"
#include "client/runtime/artifact.h"

namespace opkiln::cli {
namespace {

struct CompileArguments : OptionGroups<GraphOptions, ReportOptions> {
  std::string artifact_path;
  std::string code_path;
  bool slots = false;
};

absl::Status Compile(const client::Client& client, const CompileArguments& options) {
  OPKILN_ASSIGN_OR_RETURN(const auto source, client::GraphSource::FromFile(options.file));
  OPKILN_ASSIGN_OR_RETURN(const client::CompiledKernel kernel,
                          client.Compile(source, {.target = options.target, .tile = options.tile}));
  if (!options.artifact_path.empty())
    OPKILN_RETURN_IF_ERROR(WriteFile(options.artifact_path, {kernel.artifact}));
  if (!options.code_path.empty()) {
    const auto artifact = runtime::ReadArtifact(kernel.artifact);
    if (!artifact.ok()) return client::ToAbslStatus(artifact.status());
    OPKILN_RETURN_IF_ERROR(WriteFile(options.code_path, {artifact->code}));
  }
  std::vector<Field> fields = {{"key", kernel.key},
                               {"digest", kernel.digest},
                               {"cache_hit", kernel.cache_hit},
                               {"bytes", kernel.artifact_size}};
  if (options.slots) {
    std::vector<std::string> names(kernel.parameters.size());
    for (const client::Parameter& parameter : kernel.parameters)
      names.at(parameter.slot) = parameter.name;
    fields.push_back({"slots", names});
  }
  PrintReport(fields, options.json);
  return absl::OkStatus();
}

}  // namespace

void DefineCompile(Command& command) {
  CompileArguments& options = command.Runs(Compile);
  options.AddTo(command);
  command.Add({{"-o,--output", &options.artifact_path, "Save the artifact", "OUT"},
               {"--code", &options.code_path, "Save its code alone: ELF, PTX or C++", "OUT"},
               {"--slots", &options.slots,
                "Also list the tensors in the order of the artifact's arguments"}});
}

}  // namespace opkiln::cli
