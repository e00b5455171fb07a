// The `opkiln` program: its command line, its error messages and its exit codes.

#include <CLI/CLI.hpp>
#include <cstdio>
#include <exception>
#include <map>
#include <new>
#include <string>
#include <tuple>

#include "absl/log/initialize.h"
#include "absl/strings/str_format.h"
#include "cli/commands.h"
#include "client/client.h"
#include "python/relay/relay.h"

namespace opkiln::cli {
namespace {

constexpr int kFailed = 1;
constexpr int kBadUsage = 2;

using Command = absl::Status (*)(const client::Client&, const Flags&);

absl::Status StopCommand(const client::Client& client, const Flags& /*flags*/) {
  return client.StopServer();
}

class CommandLine {
 public:
  CommandLine() {
    app_.require_subcommand(0, 1);
    AddConnectionFlags(app_);

    CLI::App& compile = AddForFile("compile", "Compile a graph", CompileCommand);
    compile.add_option("-o,--output", flags_.artifact_path, "Save the artifact")->type_name("OUT");
    compile.add_option("--code", flags_.code_path, "Save its code alone: ELF, PTX or C++")
        ->type_name("OUT");
    compile.add_flag("--slots", flags_.slots,
                     "Also list the tensors in the order of the artifact's arguments");
    AddJsonFlag(compile);

    CLI::App& run = AddForFile("run", "Compile a graph and run it once", RunCommand);
    run.add_option("--inputs", flags_.inputs_folder, "Holds one NAME.npy per input")
        ->type_name("DIR");
    run.add_option("--outputs", flags_.outputs_folder, "Gets the outputs and assigned inputs")
        ->type_name("DIR");
    run.add_flag("--check", flags_.check,
                 "Compare with the reference interpreter, on random inputs unless given");
    AddLaunchFlags(run);
    run.callback([this] {
      if (!flags_.check && flags_.outputs_folder.empty()) {
        throw CLI::RequiredError("--outputs DIR or --check");
      }
    });

    CLI::App& bench = AddForFile("bench", "Time a graph's compile and its kernel", BenchCommand);
    AddLaunchFlags(bench);
    AddJsonFlag(bench);

    CLI::App& warm = Add("warm", "Fill the cache from files and folders", WarmCommand);
    AddRequestSetFlags(warm);
    warm.add_flag("--check", flags_.check, "Compile nothing, and list what is missing");
    AddCacheCommands();
    AddBundleCommands();

    AddForFile("explain", "Show what each stage of the compiler makes of a graph", ExplainCommand)
        .add_option("OTHER", flags_.other_file, "Instead, say why this file has another key");
    Add("ops", "List the operators", OpsCommand)
        .add_flag("--json", flags_.json, "Print one JSON list");
    AddJsonFlag(Add("status", "Describe the server and its cache", StatusCommand));
    Add("stop", "Stop the per-user server", StopCommand);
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
    const absl::Status status = commands_.at(chosen)(client::Client(options_), flags_);
    const bool printed = std::fflush(stdout) == 0 && std::ferror(stdout) == 0;
    if (!status.ok()) return Fail(status);
    return printed ? 0 : Fail(absl::DataLossError("cannot write to standard output"));
  }

 private:
  void AddCacheCommands() {
    CLI::App& cache =
        *app_.add_subcommand("cache", "Manage the server's cache")->require_subcommand(1);
    AddConnectionFlags(cache);
    AddJsonFlag(
        Add("stats", "Show its size, its faults and its pinned sets", CacheStatsCommand, &cache));
    AddJsonFlag(Add("verify", "Read every entry, and repair damage", CacheVerifyCommand, &cache));
    CLI::App& pin = Add("pin", "Compile graphs and keep them for good", CachePinCommand, &cache);
    pin.add_option("LABEL", flags_.label, "The set to make or replace")->required();
    AddRequestSetFlags(pin);
    Add("unpin", "Let a pinned set be evicted", CacheUnpinCommand, &cache)
        .add_option("LABEL", flags_.label)
        ->required();
    AddJsonFlag(Add("purge", "Remove all that is not pinned", CachePurgeCommand, &cache));
  }

  void AddBundleCommands() {
    CLI::App& bundle =
        *app_.add_subcommand("bundle", "Move kernels in a file")->require_subcommand(1);
    AddConnectionFlags(bundle);
    CLI::App& out = Add("export", "Compile graphs into a bundle", BundleExportCommand, &bundle);
    out.add_option("-o,--output", flags_.bundle_path)->type_name("BUNDLE")->required();
    AddRequestSetFlags(out);
    CLI::App& in =
        Add("import", "Put a bundle into the server's cache", BundleImportCommand, &bundle);
    in.add_option("BUNDLE", flags_.bundle_path)->required();
    AddJsonFlag(in);
  }

  CLI::App& Add(const std::string& name, const std::string& description, Command command,
                CLI::App* group = nullptr) {
    CLI::App* subcommand = (group != nullptr ? group : &app_)->add_subcommand(name, description);
    commands_[subcommand] = command;
    AddConnectionFlags(*subcommand);
    return *subcommand;
  }

  CLI::App& AddForFile(const std::string& name, const std::string& description, Command command) {
    CLI::App& subcommand = Add(name, description, command);
    subcommand
        .add_option("FILE", flags_.file,
                    "The text form, a Graph message as JSON or binary, or graph-kernel JSON")
        ->required();
    AddTargetFlag(subcommand);
    return subcommand;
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

  void AddRequestSetFlags(CLI::App& app) {
    app.add_option("PATH", flags_.paths, "Graph files, or folders of them")->required();
    app.add_option("--target", flags_.targets, "host, or targets that `opkiln status` lists")
        ->type_name("NAME,NAME")
        ->delimiter(',')
        ->allow_extra_args(false);
    AddTileFlag(app);
    AddJsonFlag(app);
  }

  void AddTargetFlag(CLI::App& app) {
    app.add_option("--target", flags_.target, "host, or a target that `opkiln status` lists")
        ->type_name("NAME")
        ->capture_default_str();
    AddTileFlag(app);
  }

  void AddTileFlag(CLI::App& app) {
    app.add_option("--tile", flags_.tile, "The shape of a tile, in place of the compiler's choice")
        ->type_name("N,N")
        ->delimiter(',')
        ->allow_extra_args(false);
  }

  void AddLaunchFlags(CLI::App& app) {
    app.add_option("--dim", flags_.dimensions, "Give a dynamic dimension its value")
        ->type_name("NAME=N")
        ->delimiter('=')
        ->allow_extra_args(false);
    app.add_option("--seed", flags_.seed, "Selects the random inputs")->type_name("N");
    app.add_option("--threads", flags_.threads, "By default, one for each usable core")
        ->type_name("N")
        ->check(CLI::Range(1, 1024).description(""));
  }

  void AddJsonFlag(CLI::App& app) { app.add_flag("--json", flags_.json, "Print one JSON object"); }

  int Fail(const absl::Status& status) const {
    // The server knows the contents of a graph that it refuses, but not the file's name.
    const bool about_file = absl::IsInvalidArgument(status) && !flags_.file.empty();
    absl::FPrintF(stderr, "opkiln: %s%s\n", about_file ? flags_.file + ": " : "", status.message());
    return kFailed;
  }

  CLI::App app_{"Compiles fused tensor operators to native kernels, through a caching server.",
                "opkiln"};
  std::map<const CLI::App*, Command> commands_;
  Flags flags_;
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
