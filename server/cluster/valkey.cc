#include "server/cluster/valkey.h"

#include <hiredis/hiredis.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <poll.h>

#include <span>

#include "absl/base/no_destructor.h"
#include "absl/strings/str_cat.h"
#include "base/owned.h"
#include "base/status_macros.h"
#include "base/system_roots.h"

namespace opkiln::cluster {
namespace {

constexpr timeval kTimeout = {.tv_sec = 3};

Reply Convert(const redisReply& raw) {
  Reply reply;
  if (raw.type == REDIS_REPLY_INTEGER) reply.text = absl::StrCat(raw.integer);
  if (raw.str != nullptr) reply.text.assign(raw.str, raw.len);
  for (const redisReply* item : std::span(raw.element, raw.elements))
    reply.items.push_back(Convert(*item));
  return reply;
}

absl::Status TlsFailure() {
  const char* reason = ERR_reason_error_string(ERR_get_error());
  ERR_clear_error();
  return absl::UnavailableError(
      absl::StrCat("TLS failed: ", reason != nullptr ? reason : "no reason given"));
}

ssize_t BytesOrError(redisContext* context, int bytes) {
  if (bytes > 0) return bytes;
  context->err = REDIS_ERR_IO;
  return -1;
}

}  // namespace

class Valkey::Connection {
 public:
  absl::Status Open(const QueueOptions& options) {
    redisOptions settings = {.connect_timeout = &kTimeout, .command_timeout = &kTimeout};
    REDIS_OPTIONS_SET_TCP(&settings, options.host.c_str(), options.port);
    settings.options |= REDIS_OPT_PREFER_IP_UNSPEC;
    context_.reset(redisConnectWithOptions(&settings));
    if (context_->err != 0) return absl::UnavailableError(context_->errstr);
    if (options.uses_tls) OPKILN_RETURN_IF_ERROR(StartTls(options));
    if (!options.password.empty()) {
      const std::string user = options.user.empty() ? "default" : options.user;
      OPKILN_RETURN_IF_ERROR(Call({"AUTH", user, options.password}).status());
    }
    return options.database.empty() ? absl::OkStatus()
                                    : Call({"SELECT", options.database}).status();
  }

  absl::StatusOr<Reply> Call(std::initializer_list<std::string_view> words) {
    std::vector<const char*> starts;
    std::vector<size_t> sizes;
    for (const std::string_view word : words) {
      starts.push_back(word.data());
      sizes.push_back(word.size());
    }
    const Owned<redisReply, freeReplyObject> raw(static_cast<redisReply*>(redisCommandArgv(
        context_.get(), static_cast<int>(words.size()), starts.data(), sizes.data())));
    if (raw == nullptr) return absl::UnavailableError("the connection broke or timed out");
    if (raw->type == REDIS_REPLY_ERROR) return absl::UnavailableError(raw->str);
    return Convert(*raw);
  }

  // Whether Valkey has hung up since the last call, as it does when it restarts.
  bool IsStale() const {
    pollfd socket = {.fd = context_->fd, .events = POLLRDHUP};
    return poll(&socket, 1, 0) > 0;
  }

 private:
  // conda-forge builds hiredis without its TLS library, which would not check the host's name
  // either.
  absl::Status StartTls(const QueueOptions& options) {
    const Owned<SSL_CTX, SSL_CTX_free> settings(SSL_CTX_new(TLS_client_method()));
    SSL_CTX* const raw = settings.get();
    SSL_CTX_set_verify(raw, SSL_VERIFY_PEER, nullptr);
    OPKILN_ASSIGN_OR_RETURN(const std::string roots,
                            options.tls_ca.empty() ? SystemRootsPath() : options.tls_ca);
    if (SSL_CTX_load_verify_file(raw, roots.c_str()) != 1) return TlsFailure();
    if (!options.tls_cert.empty() &&
        (SSL_CTX_use_certificate_chain_file(raw, options.tls_cert.c_str()) != 1 ||
         SSL_CTX_use_PrivateKey_file(raw, options.tls_key.c_str(), SSL_FILETYPE_PEM) != 1))
      return TlsFailure();
    tls_.reset(SSL_new(raw));
    SSL_set_tlsext_host_name(tls_.get(), options.host.c_str());
    if (SSL_set1_host(tls_.get(), options.host.c_str()) != 1 ||
        SSL_set_fd(tls_.get(), context_->fd) != 1 || SSL_connect(tls_.get()) != 1)
      return TlsFailure();

    transport_ = *context_->funcs;
    transport_.read = [](redisContext* context, char* buffer, size_t size) {
      return BytesOrError(
          context, SSL_read(static_cast<SSL*>(context->privdata), buffer, static_cast<int>(size)));
    };
    transport_.write = [](redisContext* context) {
      return BytesOrError(context, SSL_write(static_cast<SSL*>(context->privdata), context->obuf,
                                             static_cast<int>(sdslen(context->obuf))));
    };
    context_->privdata = tls_.get();
    context_->funcs = &transport_;
    return absl::OkStatus();
  }

  redisContextFuncs transport_{};
  Owned<SSL, SSL_free> tls_;
  Owned<redisContext, redisFree> context_;
};

const Reply& Reply::operator[](size_t index) const {
  static const absl::NoDestructor<Reply> kNothing;
  return index < items.size() ? items[index] : *kNothing;
}

Valkey::Valkey(QueueOptions options) : options_(std::move(options)) {}
Valkey::~Valkey() = default;

absl::StatusOr<Reply> Valkey::Call(std::initializer_list<std::string_view> words) {
  if (connection_ != nullptr && connection_->IsStale()) connection_.reset();
  absl::Status opened;
  if (connection_ == nullptr) {
    connection_ = std::make_unique<Connection>();
    opened = connection_->Open(options_);
  }
  absl::StatusOr<Reply> reply = opened.ok() ? connection_->Call(words) : opened;
  if (reply.ok()) return reply;
  connection_.reset();
  return absl::UnavailableError(absl::StrCat("the queue at ", options_.host, ":", options_.port,
                                             ": ", reply.status().message()));
}

}  // namespace opkiln::cluster
