#include <algorithm>
#include <filesystem>

#include "absl/strings/ascii.h"
#include "absl/strings/strip.h"
#include "base/file.h"
#include "base/status_macros.h"
#include "cli/command.h"
#include "cli/report.h"
#include "client/kernel.h"
#include "client/library/writer.h"
#include "client/runtime/artifact.h"

namespace opkiln::cli {
namespace {

struct CompileArguments : OptionGroups<GraphOptions, ReportOptions> {
  std::string artifact_path;
  std::string code_path;
  std::string emit = "artifact";
  std::string function;
  bool slots = false;
};

// The name of a file without its extension, as a C name.
std::string FunctionFor(const std::filesystem::path& path) {
  std::string name(absl::StripPrefix(path.stem().string(), "lib"));
  std::ranges::replace_if(name, [](char c) { return !absl::ascii_isalnum(c); }, '_');
  return name;
}

absl::Status WriteLibrary(const client::CompiledKernel& kernel, const CompileArguments& options) {
  std::filesystem::path path = options.artifact_path;
  if (path.empty()) path = std::filesystem::path(options.file).stem() += ".so";
  const std::string function = options.function.empty() ? FunctionFor(path) : options.function;
  std::vector<library::Argument> arguments;
  for (const client::Parameter& parameter : kernel.parameters)
    arguments.push_back({parameter.name, parameter.slot});
  OPKILN_ASSIGN_OR_RETURN(const std::string bytes,
                          library::MakeLibrary(kernel.artifact, function, arguments));
  OPKILN_RETURN_IF_ERROR(WriteFile(path, {bytes}));
  return WriteFile(path.replace_extension(".h"), {library::MakeHeader(kernel, function)});
}

absl::Status Compile(const client::Client& client, const CompileArguments& options) {
  if (options.emit != "artifact" && options.emit != "so")
    return absl::InvalidArgumentError("--emit takes 'artifact' or 'so'");
  OPKILN_ASSIGN_OR_RETURN(const auto source, client::GraphSource::FromFile(options.file));
  OPKILN_ASSIGN_OR_RETURN(const client::CompiledKernel kernel,
                          client.Compile(source, {.target = options.target, .tile = options.tile}));
  if (options.emit == "so") {
    OPKILN_RETURN_IF_ERROR(WriteLibrary(kernel, options));
  } else if (!options.artifact_path.empty()) {
    OPKILN_RETURN_IF_ERROR(WriteFile(options.artifact_path, {kernel.artifact}));
  }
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
  command.Add({{"-o,--output", &options.artifact_path, "Save the artifact or the library", "OUT"},
               {"--emit", &options.emit, "'so' saves a shared library and its C header", "FORM"},
               {"--name", &options.function,
                "The library's function; by default named after its file", "NAME"},
               {"--code", &options.code_path, "Save its code alone: ELF, PTX or C++", "OUT"},
               {"--slots", &options.slots,
                "Also list the tensors in the order of the artifact's arguments"}});
}

}  // namespace opkiln::cli
