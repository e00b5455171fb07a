// opkiln-worker: compiles the jobs of the process that started it, so that a crash in the compiler
// takes no more than this one. With --queue it is that other process, and pulls a cluster's jobs.

#include <sys/prctl.h>

#include <CLI/CLI.hpp>
#include <atomic>
#include <csignal>
#include <iostream>
#include <string>

#include "absl/debugging/failure_signal_handler.h"
#include "absl/debugging/symbolize.h"
#include "absl/log/check.h"
#include "absl/log/initialize.h"
#include "absl/log/log.h"
#include "base/process.h"
#include "base/status_macros.h"
#include "compiler/target/target.h"
#include "server/pool/channel.h"
#include "server/telemetry/log.h"
#include "server/worker/assembler.h"
#include "server/worker/fingerprint.h"
#include "server/worker/queue_worker.h"
#include "server/worker/run_job.h"

namespace opkiln {
namespace {

// The first compile of a process pages LLVM in and builds its tables. No client should pay for it.
void WarmUp() {
  v1::Job job;
  job.set_graph("input x: f32[3, 67]\noutput y = reduce_sum(exp(x), axes=[1])\n");
  for (const Target& target : AllTargets()) {
    job.mutable_target()->set_name(target.name);
    const v1::JobResult result = RunJob(job, /*ptxas=*/"");
    // The other targets may still work, and a client that asks for this one will be told.
    if (result.has_error()) LOG(ERROR) << target.name << ": " << result.error().message();
  }
}

// Returns when the server closes the channel.
void Serve(Channel channel, const std::string& ptxas) {
  for (std::string reply(CompilerFingerprint()); channel.Send(reply).ok();) {
    const absl::StatusOr<std::string> message = channel.Receive();
    if (!message.ok()) return;
    v1::Job job;
    CHECK(job.ParseFromString(*message));
    reply = RunJob(job, ptxas).SerializeAsString();
  }
}

std::atomic<bool> is_ending = false;

absl::Status ServeCluster(const std::string& url, cluster::QueueWorkerOptions options) {
  OPKILN_ASSIGN_OR_RETURN(const std::string assembler, AssemblerVersion(options.command.ptxas));
  OPKILN_ASSIGN_OR_RETURN(options.queue, cluster::ResolveQueue(url, assembler));
  return cluster::ServeQueue(options, is_ending);
}

int JoinCluster(int argc, char** argv) {
  CLI::App app("Compiles the jobs of an opkiln cluster, one at a time.", "opkiln-worker");
  std::string url;
  double timeout_seconds = 60;
  cluster::QueueWorkerOptions options = {
      .command = {.program = "/proc/self/exe",
                  .fingerprint = std::string(CompilerFingerprint()),
                  .max_bytes = uint64_t{4} << 30}};
  app.add_option("--queue", url, "valkey[s]://HOST:PORT")->type_name("URL")->required();
  app.add_option("--compile-timeout", timeout_seconds, "Give up a job after this long")
      ->type_name("SECONDS")
      ->check(CLI::PositiveNumber)
      ->capture_default_str();
  app.add_option("--worker-memory", options.command.max_bytes,
                 "Or when it takes this much. Default: 4GiB")
      ->type_name("SIZE")
      ->transform(CLI::AsSizeValue(/*kb_is_1000=*/true).description(""));
  app.add_option("--ptxas", options.command.ptxas, "NVIDIA's assembler, of the servers' version")
      ->type_name("PATH")
      ->envname("OPKILN_PTXAS");
  const CLI::Option* verbose = app.add_flag("--verbose", "Also log each compile");
  app.set_version_flag("--fingerprint", options.command.fingerprint,
                       "Print the compiler's fingerprint and exit");
  CLI11_PARSE(app, argc, argv);
  options.job_timeout = absl::Seconds(timeout_seconds);

  StartLog(*verbose ? absl::LogSeverity::kInfo : absl::LogSeverity::kWarning);
  std::signal(SIGPIPE, SIG_IGN);
  for (const int ending : {SIGTERM, SIGINT})
    std::signal(ending, [](int /*signal*/) { is_ending = true; });
  const absl::Status status = ServeCluster(url, options);
  if (!status.ok()) std::cerr << "opkiln-worker: " << status.message() << '\n';
  return status.ok() ? 0 : 1;
}

}  // namespace
}  // namespace opkiln

int main(int argc, char** argv) {
  if (argc != 3 || argv[1] != opkiln::kWorkerChildFlag) return opkiln::JoinCluster(argc, argv);
  // For a worker that is stuck. If the server is gone already, the closed channel tells.
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  opkiln::CloseDescriptorsAbove(opkiln::kWorkerChannelFd);  // The server's sockets and locks.

  absl::InitializeLog();
  absl::InitializeSymbolizer(argv[0]);
  absl::InstallFailureSignalHandler({});
  opkiln::YieldToShortTasks();  // To the server's hits.
  opkiln::WarmUp();
  opkiln::Serve(opkiln::Channel(opkiln::FileDescriptor(opkiln::kWorkerChannelFd)),
                /*ptxas=*/argv[2]);
  return 0;
}
