// How a command declares its options. Only main.cc includes CLI11, which is slow to compile.

#ifndef OPKILN_CLI_COMMAND_H_
#define OPKILN_CLI_COMMAND_H_

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "absl/status/status.h"
#include "client/client.h"

namespace opkiln::cli {

struct Flag {
  std::string name;  // Such as "-o,--output", or "FILE" for a positional argument.
  // Holds the default until it is parsed. A list flag takes "A,B", and a map flag "NAME=N". An int
  // is a count from 1 to `max_count`.
  std::variant<bool*, int*, uint64_t*, std::string*, std::vector<std::string>*,
               std::vector<int64_t>*, std::map<std::string, int64_t>*>
      value;
  std::string help;
  std::string value_name;
  bool is_required = false;
  int max_count = 0;
};

struct Command {
  // Sets `run`, and returns the options that it will get, for the flags to point into.
  template <typename Options>
  Options& Runs(absl::Status (*function)(const client::Client&, const Options&)) {
    const auto options = std::make_shared<Options>();
    run = [=](const client::Client& client) { return function(client, *options); };
    return *options;
  }
  void Add(const std::vector<Flag>& more) { flags.insert(flags.end(), more.begin(), more.end()); }

  std::vector<Flag> flags;
  // Prints its result on stdout, and leaves it to the caller to print its error.
  std::function<absl::Status(const client::Client&)> run;
  // After parsing, names the flags that are still required, if any.
  std::function<std::string()> missing_flags = [] { return ""; };
  const std::string* graph_file = nullptr;  // Errors about a graph start with this name.
  std::string* bundle_flag = nullptr;       // Gets the value of --bundle, but not of its variable.
};

inline Flag TileFlag(std::vector<int64_t>& tile) {
  return {"--tile", &tile, "The shape of a tile, in place of the compiler's choice", "N,N"};
}

// The groups of options that several commands take. A command's own options derive from these.
struct ReportOptions {
  bool json = false;

  void AddTo(Command& command) { command.Add({{"--json", &json, "Print one JSON object"}}); }
};

// One graph for one target.
struct GraphOptions {
  std::string file;
  std::string target = "host";
  std::vector<int64_t> tile;

  void AddTo(Command& command) {
    command.graph_file = &file;
    command.Add(
        {{"FILE", &file, "The text form, a Graph message as JSON or binary, or graph-kernel JSON",
          "", /*is_required=*/true},
         {"--target", &target, "host, or a target that `opkiln status` lists", "NAME"},
         TileFlag(tile)});
  }
};

// Many graphs, each for several targets.
struct GraphSetOptions {
  std::vector<std::string> paths;
  std::vector<std::string> targets = {"host"};
  std::vector<int64_t> tile;

  void AddTo(Command& command) {
    command.Add({{"PATH", &paths, "Graph files, or folders of them", "", /*is_required=*/true},
                 {"--target", &targets, "host, or targets that `opkiln status` lists", "NAME,NAME"},
                 TileFlag(tile)});
  }
};

struct LaunchOptions {
  std::map<std::string, int64_t> dimensions;
  uint64_t seed = 0;
  int threads = 0;  // All cores.

  void AddTo(Command& command) {
    command.Add({{"--dim", &dimensions, "Give a dynamic dimension its value", "NAME=N"},
                 {"--seed", &seed, "Selects the random inputs", "N"},
                 {"--threads", &threads, "By default, one for each usable core", "N",
                  /*is_required=*/false, /*max_count=*/1024}});
  }
};

// Defines the flags of each group, in this order.
template <typename... Groups>
struct OptionGroups : Groups... {
  void AddTo(Command& command) { (Groups::AddTo(command), ...); }
};

// One function for each command. docs/cli.md describes them.
using Definition = void(Command&);
Definition DefineCompile, DefineRun, DefineBench, DefineWarm, DefineExplain, DefineGrad, DefineOps;
Definition DefineCacheStats, DefineCacheVerify, DefineCachePin, DefineCacheUnpin, DefineCachePurge;
Definition DefineBundleExport, DefineBundleImport, DefineBundleList;
Definition DefineJobs, DefineStatus, DefineStart, DefineStop;

}  // namespace opkiln::cli

#endif  // OPKILN_CLI_COMMAND_H_
