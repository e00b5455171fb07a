// The commands of `opkiln`, as docs/cli.md describes them. Each prints its result on stdout and
// leaves it to the caller to print its error.

#ifndef OPKILN_CLI_COMMANDS_H_
#define OPKILN_CLI_COMMANDS_H_

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "client/client.h"

namespace opkiln::cli {

// The command line. Each command reads the fields of its own flags.
struct Flags {
  std::string file;
  std::string other_file;
  std::vector<std::string> paths;
  std::string label;
  std::string bundle_path;
  std::string target = "host";
  std::vector<std::string> targets = {"host"};
  std::vector<int64_t> tile;
  bool json = false;
  std::string artifact_path;
  std::string code_path;
  bool slots = false;
  std::string inputs_folder;
  std::string outputs_folder;
  bool check = false;
  std::map<std::string, int64_t> dimensions;
  uint64_t seed = 0;
  int threads = 0;  // All cores.
};

absl::Status BenchCommand(const client::Client& client, const Flags& flags);
absl::Status BundleExportCommand(const client::Client& client, const Flags& flags);
absl::Status BundleImportCommand(const client::Client& client, const Flags& flags);
absl::Status CachePinCommand(const client::Client& client, const Flags& flags);
absl::Status CachePurgeCommand(const client::Client& client, const Flags& flags);
absl::Status CacheStatsCommand(const client::Client& client, const Flags& flags);
absl::Status CacheUnpinCommand(const client::Client& client, const Flags& flags);
absl::Status CacheVerifyCommand(const client::Client& client, const Flags& flags);
absl::Status CompileCommand(const client::Client& client, const Flags& flags);
absl::Status ExplainCommand(const client::Client& client, const Flags& flags);
absl::Status OpsCommand(const client::Client& client, const Flags& flags);
absl::Status RunCommand(const client::Client& client, const Flags& flags);
absl::Status StatusCommand(const client::Client& client, const Flags& flags);
absl::Status WarmCommand(const client::Client& client, const Flags& flags);

}  // namespace opkiln::cli

#endif  // OPKILN_CLI_COMMANDS_H_
