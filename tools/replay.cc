// Compiles requests with two installs of opkiln, and lists the kernels that differ.

#include <CLI/CLI.hpp>
#include <iostream>
#include <string>
#include <vector>

#include "abi/device.h"
#include "base/sha256.h"
#include "base/status_macros.h"
#include "cli/graph_files.h"
#include "client/client.h"
#include "client/runtime/artifact.h"

namespace opkiln {
namespace {

struct Outcome {
  std::string error;
  std::string code_digest;
  std::string artifact_digest;
};

Outcome OutcomeOf(const absl::StatusOr<client::CompiledKernel>& kernel) {
  if (!kernel.ok()) return {.error = kernel.status().ToString()};
  const auto artifact = runtime::ReadArtifact(kernel->artifact);
  if (!artifact.ok()) return {.error = artifact.status().message()};
  return {.code_digest = Sha256Hex(artifact->code), .artifact_digest = kernel->digest};
}

// Each install keeps its own cache, so that only what has changed is compiled again.
absl::StatusOr<std::vector<Outcome>> CompileAll(const std::string& prefix,
                                                const cli::GraphFiles& files,
                                                const std::string& target) {
  const client::Client client({.home = prefix + "/home",
                               .server_program = prefix + "/bin/opkiln-server",
                               .local_cache_mib = 0});
  std::vector<Outcome> outcomes(files.sources.size());
  const absl::Status status = client.CompileBatch(
      files.sources, {.target = target},
      [&](size_t index, const auto& kernel) { outcomes[index] = OutcomeOf(kernel); });
  OPKILN_RETURN_IF_ERROR(client.StopServer());
  OPKILN_RETURN_IF_ERROR(status);
  return outcomes;
}

// Empty if there is none.
std::string Difference(const Outcome& before, const Outcome& after) {
  if (before.error != after.error)
    return "the error was '" + before.error + "', and is '" + after.error + "'";
  if (before.code_digest != after.code_digest) return "the code differs";
  return before.artifact_digest != after.artifact_digest ? "only the launch plan differs" : "";
}

struct Options {
  std::string old_prefix;
  std::string new_prefix;
  std::vector<std::string> paths;
  std::vector<std::string> targets;
};

absl::Status Replay(const Options& options) {
  OPKILN_ASSIGN_OR_RETURN(const cli::GraphFiles files, cli::ReadGraphFiles(options.paths));
  bool any_differs = false;
  for (const std::string& target : options.targets) {
    OPKILN_ASSIGN_OR_RETURN(const auto before, CompileAll(options.old_prefix, files, target));
    OPKILN_ASSIGN_OR_RETURN(const auto after, CompileAll(options.new_prefix, files, target));
    int equal = 0;
    int refused = 0;
    int different = 0;
    for (size_t i = 0; i < files.names.size(); ++i) {
      const std::string difference = Difference(before[i], after[i]);
      if (difference.empty()) {
        ++(after[i].error.empty() ? equal : refused);
        continue;
      }
      ++different;
      std::cout << files.names[i] << " (" << target << "): " << difference << '\n';
    }
    std::cout << target << ": " << equal << " equal, " << different << " different, " << refused
              << " refused by both\n"
              << std::flush;
    any_differs |= different > 0;
  }
  return any_differs ? absl::UnknownError("some kernels differ") : absl::OkStatus();
}

}  // namespace
}  // namespace opkiln

int main(int argc, char** argv) {
  opkiln::Options options;
  for (const auto& [name, device] : opkiln::abi::kTargetDevices) options.targets.emplace_back(name);
  CLI::App app("Lists the kernels that differ between two installs of opkiln.");
  app.add_option("old", options.old_prefix, "A folder that `./dev install` has filled")->required();
  app.add_option("new", options.new_prefix, "Another")->required();
  app.add_option("paths", options.paths, "Graph files, or folders of them")->required();
  app.add_option("--target", options.targets, "By default, all")->delimiter(',');
  CLI11_PARSE(app, argc, argv);
  const absl::Status status = opkiln::Replay(options);
  if (!status.ok()) std::cerr << "replay: " << status.message() << '\n';
  return status.ok() ? 0 : 1;
}
