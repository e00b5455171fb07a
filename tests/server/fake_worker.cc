// A worker that compiles nothing. A job's graph is an order:
//
//   crash | hang | babble    always does that
//   crash-once PATH          crashes if it can create PATH
//
// Otherwise the graph comes back as the artifact.

#include <fcntl.h>
#include <unistd.h>

#include <csignal>
#include <string>

#include "opkiln/v1/worker.pb.h"
#include "server/pool/channel.h"

namespace opkiln {
namespace {

std::string Obey(const std::string& order) {
  constexpr std::string_view kOnce = "crash-once ";
  if (order == "crash" || (order.starts_with(kOnce) &&
                           open(order.c_str() + kOnce.size(), O_CREAT | O_EXCL, 0600) >= 0)) {
    raise(SIGTERM);
  }
  if (order == "hang") sleep(120);
  if (order == "babble") return "\xff\xff\xff";
  v1::JobResult result;
  result.set_fingerprint("fake");
  result.set_artifact(order);
  return result.SerializeAsString();
}

}  // namespace
}  // namespace opkiln

int main() {
  opkiln::Channel channel{opkiln::FileDescriptor(opkiln::kWorkerChannelFd)};
  for (std::string reply; channel.Send(reply).ok();) {
    const absl::StatusOr<std::string> message = channel.Receive();
    opkiln::v1::Job job;
    if (!message.ok() || !job.ParseFromString(*message)) break;
    reply = opkiln::Obey(job.graph());
  }
}
