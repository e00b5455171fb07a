// A worker that compiles nothing. A job's graph is a command:
//
//   crash | hang | garbage   always does that
//   crash-once PATH          crashes if it can create PATH
//
// Otherwise the graph comes back as the artifact.

#include <fcntl.h>
#include <unistd.h>

#include <csignal>
#include <string>

#include "opkiln/v1/worker.pb.h"
#include "server/pool/channel.h"
#include "server/worker/fingerprint.h"

namespace opkiln {
namespace {

std::string Execute(const std::string& command) {
  constexpr std::string_view kOnce = "crash-once ";
  if (command == "crash" || (command.starts_with(kOnce) &&
                             open(command.c_str() + kOnce.size(), O_CREAT | O_EXCL, 0600) >= 0)) {
    raise(SIGTERM);
  }
  if (command == "hang") sleep(120);
  if (command == "garbage") return "\xff\xff\xff";
  v1::JobResult result;
  result.set_fingerprint("fake");
  result.set_artifact(command);
  return result.SerializeAsString();
}

}  // namespace
}  // namespace opkiln

int main() {
  opkiln::Channel channel{opkiln::FileDescriptor(opkiln::kWorkerChannelFd)};
  for (std::string reply(opkiln::CompilerFingerprint()); channel.Send(reply).ok();) {
    const absl::StatusOr<std::string> message = channel.Receive();
    opkiln::v1::Job job;
    if (!message.ok() || !job.ParseFromString(*message)) break;
    reply = opkiln::Execute(job.graph());
  }
}
