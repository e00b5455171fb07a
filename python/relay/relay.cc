#include "python/relay/relay.h"

#include <unistd.h>

#include <cstddef>
#include <cstdlib>
#include <optional>
#include <string>
#include <string_view>
#include <thread>
#include <utility>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "base/file_descriptor.h"
#include "client/client.h"
#include "client/connection.h"
#include "client/kernel_file.h"
#include "python/relay/client_pool.h"
#include "python/relay/message_socket.h"

namespace opkiln::relay {
namespace {

// Each call has a deadline of its own, of at most this.
constexpr absl::Duration kMaxTimeout = absl::Seconds(1'000'000);

struct Call {
  client::ClientOptions client = {.timeout = kMaxTimeout};
  client::CompileOptions compile;
  std::vector<client::GraphSource> sources;
};

double ToNumber(std::string_view text) {
  double number = 0;
  return absl::SimpleAtod(text, &number) ? number : 0;
}

Call ToCall(std::vector<std::string> strings) {
  size_t position = 0;
  const auto next = [&] { return std::move(strings.at(position++)); };
  Call call;
  auto& [ca, certificate, key, token] = call.client.credentials;
  for (std::string* setting : {&call.client.address, &call.client.home, &ca, &certificate, &key,
                               &token, &call.client.bundle}) {
    *setting = next();
  }
  call.client.local_cache_mib = ToNumber(next());
  call.compile.target = next();
  call.compile.deadline = absl::Now() + absl::Seconds(ToNumber(next()));
  call.compile.offline = next() == "1";
  while (position < strings.size()) call.sources.emplace_back(next());
  return call;
}

std::string_view KindOf(const absl::Status& error, const client::Client& client) {
  if (!client.bundle_status().ok()) return "ArtifactError";
  if (absl::IsInvalidArgument(error) || absl::IsUnimplemented(error)) return "GraphError";
  return absl::IsDeadlineExceeded(error) ? "timeout" : "ServerError";
}

void Answer(const Call& call, const client::Client& client, MessageSocket& socket) {
  std::vector<bool> is_answered(call.sources.size());
  const auto send = [&](size_t index, const absl::StatusOr<client::CompiledKernel>& kernel) {
    is_answered[index] = true;
    const std::string position = absl::StrCat(index);
    const absl::Status warning = client.local_cache_status();
    if (kernel.ok()) {
      socket.Send({position, warning.message(), kernel->cache_hit ? "hit" : "miss",
                   client::DescribeKernel(*kernel), kernel->artifact});
    } else {
      socket.Send({position, warning.message(), KindOf(kernel.status(), client),
                   kernel.status().message()});
    }
  };
  const absl::Status status = client.CompileBatch(call.sources, call.compile, send);
  for (size_t index = 0; index < is_answered.size(); ++index) {
    if (!is_answered[index]) send(index, status);
  }
}

void AnswerAll(MessageSocket socket, ClientPool* clients) {
  while (std::optional<std::vector<std::string>> strings = socket.Receive()) {
    const Call call = ToCall(*std::move(strings));
    Answer(call, *clients->Get(call.client), socket);
  }
}

}  // namespace

void Serve() {
  // Sockets and pipes of the job that this process held open would hide the job's end from others.
  CloseDescriptorsAbove(STDERR_FILENO);
  client::CallOnBehalfOf(getppid());
  ClientPool clients;
  while (std::optional<MessageSocket> socket = MessageSocket::Accept(STDIN_FILENO))
    std::thread(AnswerAll, *std::move(socket), &clients).detach();
  std::_Exit(0);  // Nobody is left to wait for the calls that are under way.
}

}  // namespace opkiln::relay
