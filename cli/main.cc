// The `opkiln` program: its command line, its error messages and its exit codes.

#include <CLI/CLI.hpp>
#include <cstdio>
#include <exception>
#include <map>
#include <new>
#include <ranges>
#include <string>
#include <tuple>
#include <type_traits>

#include "absl/log/initialize.h"
#include "absl/strings/str_format.h"
#include "base/version.h"
#include "cli/command.h"
#include "client/client.h"
#include "python/relay/relay.h"

namespace opkiln::cli {
namespace {

constexpr int kFailed = 1;
constexpr int kBadUsage = 2;

template <typename T>
void AddFlag(CLI::App& app, const Flag& flag, T& value) {
  if constexpr (std::is_same_v<T, bool>) {
    app.add_flag(flag.name, value, flag.help);
  } else {
    CLI::Option* option = app.add_option(flag.name, value, flag.help)->required(flag.is_required);
    if (!flag.value_name.empty()) option->type_name(flag.value_name);
    if constexpr (std::is_same_v<T, std::string>) {
      option->capture_default_str();
    } else if constexpr (std::is_same_v<T, int>) {
      option->check(CLI::Range(1, flag.max_count).description(""));
    } else if constexpr (std::ranges::range<T>) {
      constexpr bool kIsMap = requires { typename T::mapped_type; };
      if (option->nonpositional()) option->delimiter(kIsMap ? '=' : ',')->allow_extra_args(false);
    }
  }
}

class CommandLine {
 public:
  CommandLine() {
    app_.require_subcommand(0, 1);
    app_.set_version_flag("--version", std::string("opkiln ") + kVersion);
    AddConnectionFlags(app_);
    Add(app_, "compile", "Compile a graph", DefineCompile);
    Add(app_, "run", "Compile a graph and run it once", DefineRun);
    Add(app_, "bench", "Time a graph's compile and its kernel", DefineBench);
    Add(app_, "warm", "Fill the cache from files and folders", DefineWarm);
    CLI::App& cache = AddGroup("cache", "Manage the server's cache");
    Add(cache, "stats", "Show its size, its faults and its pinned sets", DefineCacheStats);
    Add(cache, "verify", "Read every entry, and repair damage", DefineCacheVerify);
    Add(cache, "pin", "Compile graphs and keep them for good", DefineCachePin);
    Add(cache, "unpin", "Let a pinned set be evicted", DefineCacheUnpin);
    Add(cache, "purge", "Remove all that is not pinned", DefineCachePurge);
    CLI::App& bundle = AddGroup("bundle", "Move kernels in a file");
    Add(bundle, "export", "Compile graphs into a bundle", DefineBundleExport);
    Add(bundle, "import", "Put a bundle into the server's cache", DefineBundleImport);
    Add(bundle, "list", "Show what a bundle holds", DefineBundleList);
    Add(app_, "explain", "Show what each stage of the compiler makes of a graph", DefineExplain);
    Add(app_, "grad", "Print the graph of a graph's backward pass", DefineGrad);
    Add(app_, "ops", "List the operators", DefineOps);
    Add(app_, "status", "Describe the server and its cache", DefineStatus);
    Add(app_, "jobs", "List the jobs that have reported lately", DefineJobs);
    Add(app_, "start", "Start the per-user server if needed, and print its address", DefineStart);
    Add(app_, "stop", "Stop the per-user server", DefineStop);
    // For the Python package alone. An empty group hides it from the help.
    app_.add_subcommand("relay")->group("")->callback(relay::Serve);
  }

  int Run(int argc, char** argv) {
    try {
      app_.parse(argc, argv);
    } catch (const CLI::ParseError& error) {
      return app_.exit(error) == 0 ? 0 : kBadUsage;
    }
    const CLI::App* chosen = &app_;
    while (!chosen->get_subcommands().empty()) chosen = chosen->get_subcommands().front();
    if (!commands_.contains(chosen)) {
      std::fputs(app_.help().c_str(), stderr);
      return kBadUsage;
    }
    options_.timeout = absl::Seconds(timeout_seconds_);
    const Command& command = commands_.at(chosen);
    if (command.bundle_flag != nullptr) *command.bundle_flag = options_.bundle;
    const absl::Status status = command.run(client::Client(options_));
    const bool printed = std::fflush(stdout) == 0 && std::ferror(stdout) == 0;
    if (!status.ok()) return Fail(command, status);
    return printed ? 0 : Fail(command, absl::DataLossError("cannot write to standard output"));
  }

 private:
  CLI::App& AddGroup(const std::string& name, const std::string& description) {
    CLI::App& group = *app_.add_subcommand(name, description)->require_subcommand(1);
    AddConnectionFlags(group);
    return group;
  }

  void Add(CLI::App& parent, const std::string& name, const std::string& description,
           Definition* define) {
    CLI::App& app = *parent.add_subcommand(name, description);
    Command& command = commands_[&app];
    define(command);
    AddConnectionFlags(app);
    for (const Flag& flag : command.flags)
      std::visit([&](auto* value) { AddFlag(app, flag, *value); }, flag.value);
    app.callback([&command] {
      const std::string missing = command.missing_flags();
      if (!missing.empty()) throw CLI::RequiredError(missing);
    });
  }

  void AddConnectionFlags(CLI::App& app) {
    app.add_option(
           "--server", options_.address,
           "[tls://]HOST:PORT or unix:PATH; by default $OPKILN_SERVER, or a per-user server")
        ->type_name("ADDR");
    app.add_option("--timeout", timeout_seconds_, "How long to wait for each call to the server")
        ->type_name("SECONDS")
        ->check(CLI::Range(0.001, 1e6).description(""))
        ->capture_default_str();
    client::Credentials& credentials = options_.credentials;
    for (const auto& [name, path, description] :
         {std::tuple("--tls-ca", &credentials.tls_ca, "Use TLS, and trust this authority"),
          std::tuple("--tls-cert", &credentials.tls_cert, "Use TLS, and show this certificate"),
          std::tuple("--tls-key", &credentials.tls_key, "That certificate's key"),
          std::tuple("--token-file", &credentials.token_file, "Holds a bearer token"),
          std::tuple("--bundle", &options_.bundle, "Take kernels from here before any server")}) {
      app.add_option(name, *path, description)->type_name("FILE");
    }
  }

  static int Fail(const Command& command, const absl::Status& status) {
    // The server knows the contents of a graph that it refuses, but not the file's name.
    const bool about_file = absl::IsInvalidArgument(status) && command.graph_file != nullptr;
    absl::FPrintF(stderr, "opkiln: %s%s\n", about_file ? *command.graph_file + ": " : "",
                  status.message());
    return kFailed;
  }

  CLI::App app_{"Compiles fused tensor operators to native kernels, through a caching server.",
                "opkiln"};
  std::map<const CLI::App*, Command> commands_;
  client::ClientOptions options_;
  double timeout_seconds_ = absl::ToDoubleSeconds(client::ClientOptions().timeout);
};

}  // namespace
}  // namespace opkiln::cli

int main(int argc, char** argv) {
  absl::InitializeLog();
  try {
    return opkiln::cli::CommandLine().Run(argc, argv);
  } catch (const std::bad_alloc&) {
    std::fputs("opkiln: out of memory\n", stderr);
  } catch (const std::exception& error) {
    absl::FPrintF(stderr, "opkiln: %s\n", error.what());
  }
  return opkiln::cli::kFailed;
}
