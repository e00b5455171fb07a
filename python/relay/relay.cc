#include "python/relay/relay.h"

#include <fcntl.h>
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
#include "google/protobuf/util/json_util.h"
#include "python/relay/client_pool.h"
#include "python/relay/local_calls.h"
#include "python/relay/message_socket.h"
#include "python/relay/reporters.h"

namespace opkiln::relay {
namespace {

// Each call has a deadline of its own, of at most this.
constexpr absl::Duration kMaxTimeout = absl::Seconds(1'000'000);

struct Services {
  ClientPool clients;
  Reporters reporters;
  absl::Mutex mutex;
  // Calls on different sockets can overtake each other.
  double latest_fusion ABSL_GUARDED_BY(mutex) = 0;
};

// The strings of a call after its name. Every such call starts with the settings.
class Call {
 public:
  explicit Call(std::vector<std::string> strings) : strings_(std::move(strings)) {
    auto& [ca, certificate, key, token] = options.credentials;
    for (std::string* setting :
         {&options.address, &options.home, &ca, &certificate, &key, &token, &options.bundle})
      *setting = Next();
    options.local_cache_mib = NextNumber();
    job = Next();
  }

  bool HasMore() const { return position_ < strings_.size(); }
  std::string Next() { return std::move(strings_.at(position_++)); }
  double NextNumber() {
    double number = 0;
    return absl::SimpleAtod(Next(), &number) ? number : 0;
  }

  client::ClientOptions options = {.timeout = kMaxTimeout};
  std::string job;

 private:
  std::vector<std::string> strings_;
  size_t position_ = 1;
};

std::string_view KindOf(const absl::Status& error, const client::Client& client) {
  if (!client.bundle_status().ok()) return "ArtifactError";
  if (absl::IsInvalidArgument(error) || absl::IsUnimplemented(error)) return "GraphError";
  return absl::IsDeadlineExceeded(error) ? "timeout" : "ServerError";
}

void AnswerKernels(Call call, Services& services, MessageSocket& socket) {
  const absl::Time start = absl::Now();
  client::CompileOptions options = {.target = call.Next(), .answers_all = true};
  options.deadline = start + absl::Seconds(call.NextNumber());
  options.offline = call.Next() == "1";
  const bool job_waits = call.Next() == "1";
  std::vector<client::GraphSource> sources;
  while (call.HasMore()) sources.emplace_back(call.Next());

  const auto client = services.clients.Get(call.options);
  std::vector<bool> is_answered(sources.size());
  absl::Time counted_until = start;
  const auto send = [&](size_t index, const absl::StatusOr<client::CompiledKernel>& kernel) {
    is_answered[index] = true;
    // Before the answer, after which the job may end at once. A reporter that is still held then
    // would never send its last report. A retry that fails is no news.
    if (const auto reporter = services.reporters.Get(call.options, call.job)) {
      if (job_waits || kernel.ok()) reporter->Count(kernel);
      const absl::Time now = absl::Now();
      if (job_waits) reporter->CountWait(now - counted_until);
      counted_until = now;
    }
    const std::string position = absl::StrCat(index);
    const absl::Status warning = client->local_cache_status();
    if (kernel.ok()) {
      socket.Send({position, warning.message(), kernel->cache_hit ? "hit" : "miss",
                   client::DescribeKernel(*kernel), kernel->artifact});
    } else {
      socket.Send({position, warning.message(), KindOf(kernel.status(), *client),
                   kernel.status().message()});
    }
  };
  const absl::Status status = client->CompileBatch(sources, options, send);
  for (size_t index = 0; index < is_answered.size(); ++index) {
    if (!is_answered[index]) send(index, status);
  }
}

void NoteFusion(Call call, Services& services) {
  const double number = call.NextNumber();
  v1::Fusion fusion;
  if (!google::protobuf::util::JsonStringToMessage(call.Next(), &fusion).ok()) return;
  const absl::MutexLock lock(services.mutex);
  if (number < services.latest_fusion) return;
  services.latest_fusion = number;
  if (const auto reporter = services.reporters.Get(call.options, call.job))
    reporter->SetFusion(fusion);
}

std::vector<std::string> DescribeBundle(const Call& call, Services& services) {
  const auto client = services.clients.Get(call.options);
  std::vector<std::string> answer = client->RecordedShapes();
  answer.emplace(answer.begin(), client->bundle_status().message());
  return answer;
}

void AnswerAll(MessageSocket socket, Services* services) {
  while (std::optional<std::vector<std::string>> strings = socket.Receive()) {
    const std::string name = strings->front();
    if (name == "kernels") {
      AnswerKernels(Call(*std::move(strings)), *services, socket);
    } else if (name == "fusion") {
      NoteFusion(Call(*std::move(strings)), *services);
    } else {
      const std::vector<std::string> answer =
          name == "bundle" ? DescribeBundle(Call(*std::move(strings)), *services)
                           : AnswerLocally(*strings);
      socket.Send({answer.begin(), answer.end()});
    }
  }
}

}  // namespace

void Serve() {
  // Sockets and pipes of the job that this process held open would hide the job's end from others.
  CloseDescriptorsAbove(STDERR_FILENO);
  client::CallOnBehalfOf(getppid());
  Services services;
  while (std::optional<MessageSocket> socket = MessageSocket::Accept(STDIN_FILENO))
    std::thread(AnswerAll, *std::move(socket), &services).detach();
  // Whoever reads the job's output must not wait for the last reports.
  const FileDescriptor nowhere(open("/dev/null", O_WRONLY | O_CLOEXEC));
  for (const int stream : {STDOUT_FILENO, STDERR_FILENO}) dup2(nowhere.get(), stream);
  services.reporters.End();
  std::_Exit(0);  // Nobody is left to wait for the calls that are under way.
}

}  // namespace opkiln::relay
