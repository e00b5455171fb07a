// opkiln-server. docs/service.md describes its command line.

#include <pthread.h>
#include <sys/resource.h>
#include <unistd.h>

#include <CLI/CLI.hpp>
#include <cerrno>
#include <csignal>
#include <filesystem>
#include <iostream>
#include <thread>

#include "base/status_macros.h"
#include "server/server.h"
#include "server/settings.h"
#include "server/telemetry/log.h"
#include "server/worker/fingerprint.h"

namespace opkiln {
namespace {

void DefineSecurityFlags(CLI::App& app, ServerFlags& flags) {
  const auto add_file = [&](const char* name, std::string& path, const char* description) {
    return app.add_option(name, path, description)->type_name("FILE");
  };
  CLI::Option* certificate = add_file("--tls-cert", flags.tls.certificate, "Turns TLS on");
  certificate->needs(
      add_file("--tls-key", flags.tls.key, "That certificate's key")->needs(certificate));
  CLI::Option* client_ca = add_file("--tls-client-ca", flags.tls.client_ca,
                                    "Clients must show a certificate that this one has signed")
                               ->needs(certificate);
  app.add_option("--admin-name", flags.admin_names,
                 "The common name of an administrator's certificate")
      ->type_name("NAME")
      ->needs(client_ca);
  add_file("--token-file", flags.token_file, "Lines of `compile NAME TOKEN` or `admin NAME TOKEN`");
  app.add_flag("--insecure", flags.insecure, "Allow any address without TLS or credentials");
  app.add_flag("--insecure-metrics", flags.public_metrics, "Allow that for --metrics alone");
}

void DefineFlags(CLI::App& app, ServerFlags& flags) {
  const CLI::Validator size = CLI::AsSizeValue(/*kb_is_1000=*/true).description("");
  app.add_option("--listen", flags.listen, "unix:PATH or HOST:PORT; port 0 picks a free one")
      ->type_name("ADDR")
      ->capture_default_str();
  app.add_option("--metrics", flags.metrics, "HOST:PORT that serves /metrics")->type_name("ADDR");
  app.add_option("--cache-dir", flags.cache_dir, "Default: /var/tmp/opkiln-server-UID")
      ->type_name("DIR");
  app.add_option("--cache-size", flags.cache_size,
                 "The most that the cache takes on disk. Default: 10GiB")
      ->transform(size)
      ->type_name("SIZE");
  app.add_option("--queue-size", flags.queue_size, "The most jobs that may wait for a worker")
      ->check(CLI::Range(0, 1'000'000))
      ->capture_default_str();
  app.add_option("--worker-memory", flags.worker_memory,
                 "A worker that takes more ends. Default: 512MiB to 4GiB")
      ->transform(size)
      ->type_name("SIZE");
  app.add_option("--workers", flags.workers, "Worker processes. Default: the cores, at most 16")
      ->check(CLI::Range(0, 1024));
  app.add_option("--queue", flags.queue, "Join the cluster at valkey[s]://HOST:PORT")
      ->type_name("URL");
  app.add_option("--compile-timeout", flags.compile_timeout_seconds,
                 "Kill a worker that takes longer over one job")
      ->type_name("SECONDS")
      ->capture_default_str();
  app.add_option("--idle-timeout", flags.idle_timeout_seconds,
                 "Leave after this long without a call")
      ->type_name("SECONDS");
  app.add_option("--worker-program", flags.worker_program,
                 "Default: opkiln-worker beside this program")
      ->type_name("PATH");
  app.add_option("--ptxas", flags.ptxas, "NVIDIA's assembler, to add cubins to GPU kernels")
      ->type_name("PATH")
      ->envname("OPKILN_PTXAS");
  DefineSecurityFlags(app, flags);
  app.set_version_flag("--fingerprint", std::string(CompilerFingerprint()),
                       "Print the compiler's fingerprint and exit");
}

void PrintReadyLine(const Endpoints& bound) {
  std::cout << "opkiln-server ready metrics=" << (bound.metrics ? bound.metrics->ToString() : "off")
            << " listen=" << bound.listen.ToString() << '\n'
            << std::flush;
}

absl::Status Serve(const ServerFlags& flags) {
  OPKILN_ASSIGN_OR_RETURN(const ServerOptions options, ResolveFlags(flags));

  std::signal(SIGPIPE, SIG_IGN);  // Whoever read the ready line may be long gone.
  std::signal(SIGXFSZ, SIG_IGN);  // The write fails instead, as on a full disk.
  // Each client holds a descriptor.
  if (rlimit files{}; getrlimit(RLIMIT_NOFILE, &files) == 0) {
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
  }
  // Blocked before any thread starts, so that only the watcher receives them.
  sigset_t endings;
  sigemptyset(&endings);
  sigaddset(&endings, SIGTERM);
  sigaddset(&endings, SIGINT);
  pthread_sigmask(SIG_BLOCK, &endings, nullptr);

  const Clock clock;
  Lifetime lifetime(clock);
  std::jthread watcher([&] {
    int received = 0;
    sigwait(&endings, &received);
    lifetime.RequestEnd();
  });
  absl::Status status = RunServer(options, clock, lifetime, PrintReadyLine);
  pthread_kill(watcher.native_handle(), SIGINT);
  return status;
}

// The client program holds the logic that locks, and that replaces a stale server. Returns only if
// it cannot be run.
absl::Status StartPerUser() {
  const auto program = std::filesystem::read_symlink("/proc/self/exe").replace_filename("opkiln");
  execl(program.c_str(), program.c_str(), "start", nullptr);
  const int error = errno;
  return absl::ErrnoToStatus(error, "cannot run " + program.string());
}

}  // namespace
}  // namespace opkiln

int main(int argc, char** argv) {
  CLI::App app("Compiles fused tensor operators for opkiln clients, and caches them.",
               "opkiln-server");
  opkiln::ServerFlags flags;
  opkiln::DefineFlags(app, flags);
  const CLI::Option* per_user = app.add_flag(
      "--start-per-user", "Start the per-user server unless it runs, print its address and exit");
  const CLI::Option* verbose = app.add_flag("--verbose", "Also log each compile and each refusal");
  CLI11_PARSE(app, argc, argv);

  opkiln::StartLog(*verbose ? absl::LogSeverity::kInfo : absl::LogSeverity::kWarning);
  const absl::Status status = *per_user ? opkiln::StartPerUser() : opkiln::Serve(flags);
  if (!status.ok()) std::cerr << "opkiln-server: " << status.message() << '\n';
  return status.ok() ? 0 : 1;
}
