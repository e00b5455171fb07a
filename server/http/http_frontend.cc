#include "server/http/http_frontend.h"

#include <httplib.h>
#include <sys/socket.h>

#include <string>
#include <thread>
#include <utility>

#include "absl/strings/strip.h"
#include "base/status_macros.h"

namespace opkiln {
namespace {

constexpr size_t kThreads = 4;

class Frontend final : public HttpFrontend {
 public:
  Frontend(Address address, const Metrics& metrics) : address_(std::move(address)) {
    server_.new_task_queue = [] { return new httplib::ThreadPool(kThreads); };
    server_.set_keep_alive_max_count(1);  // An idle connection would hold one of the few threads.
    server_.set_payload_max_length(0);
    // The default would let a second server share the port.
    server_.set_socket_options([](int socket) {
      const int on = 1;
      setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
    });
    server_.Get("/metrics", [&](const httplib::Request& /*request*/, httplib::Response& response) {
      response.set_content(metrics.Text(), "text/plain; version=0.0.4; charset=utf-8");
    });
    server_.Get("/ready", [&](const httplib::Request& /*request*/, httplib::Response& response) {
      const bool is_ready = metrics.is_ready();
      response.status = is_ready ? httplib::OK_200 : httplib::ServiceUnavailable_503;
      response.set_content(is_ready ? "ready\n" : "not ready; `opkiln status` says why\n",
                           "text/plain");
    });
  }

  ~Frontend() override { server_.stop(); }

  absl::Status Listen() {
    const std::string host(absl::StripSuffix(absl::StripPrefix(address_.host, "["), "]"));
    int port = address_.port;
    if (port == 0) {
      port = server_.bind_to_any_port(host);
    } else if (!server_.bind_to_port(host, port)) {
      port = -1;
    }
    if (port < 0) return absl::UnavailableError("cannot serve metrics on " + address_.ToString());
    address_.port = port;
    thread_ = std::jthread([this] { server_.listen_after_bind(); });
    server_.wait_until_ready();  // Or `stop` could come too early to be noticed.
    return absl::OkStatus();
  }

  const Address& address() const override { return address_; }

 private:
  Address address_;
  httplib::Server server_;
  std::jthread thread_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<HttpFrontend>> HttpFrontend::Start(const Address& address,
                                                                  const Metrics& metrics) {
  auto frontend = std::make_unique<Frontend>(address, metrics);
  OPKILN_RETURN_IF_ERROR(frontend->Listen());
  return frontend;
}

}  // namespace opkiln
