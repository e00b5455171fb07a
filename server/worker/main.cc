// opkiln-worker: compiles the jobs of the server that started it, so that a crash in the compiler
// takes no more than this process.

#include <sys/prctl.h>
#include <sys/stat.h>

#include <csignal>
#include <iostream>
#include <string>

#include "absl/debugging/failure_signal_handler.h"
#include "absl/debugging/symbolize.h"
#include "absl/log/check.h"
#include "absl/log/initialize.h"
#include "absl/log/log.h"
#include "compiler/target/target.h"
#include "server/channel.h"
#include "server/worker/run_job.h"

namespace opkiln {
namespace {

// The first compile of a process pages LLVM in and builds its tables. No client should pay for it.
void WarmUp() {
  v1::Job job;
  job.set_graph("input x: f32[3, 67]\noutput y = reduce_sum(exp(x), axes=[1])\n");
  for (const Target& target : AllTargets()) {
    job.mutable_target()->set_name(target.name);
    const v1::JobResult result = RunJob(job);
    // The other targets may still work, and a client that asks for this one will be told.
    if (result.has_error()) LOG(ERROR) << target.name << ": " << result.error().message();
  }
}

// Returns when the server closes the channel.
void Serve(Channel channel) {
  for (std::string reply; channel.Send(reply).ok();) {  // The first, empty one says "ready".
    const absl::StatusOr<std::string> message = channel.Receive();
    if (!message.ok()) return;
    v1::Job job;
    CHECK(job.ParseFromString(*message));
    reply = RunJob(job).SerializeAsString();
  }
}

}  // namespace
}  // namespace opkiln

int main(int argc, char** argv) {
  struct stat channel{};
  if (argc > 1 || fstat(opkiln::kWorkerChannelFd, &channel) != 0 || !S_ISSOCK(channel.st_mode)) {
    std::cerr << "opkiln-worker takes no arguments and is started by opkiln-server.\n";
    return 2;
  }
  // For a worker that is stuck. If the server is gone already, the closed channel tells.
  prctl(PR_SET_PDEATHSIG, SIGKILL);

  absl::InitializeLog();
  absl::InitializeSymbolizer(argv[0]);
  absl::InstallFailureSignalHandler({});
  opkiln::WarmUp();
  opkiln::Serve(opkiln::Channel(opkiln::FileDescriptor(opkiln::kWorkerChannelFd)));
  return 0;
}
