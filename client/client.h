// The C++ client of the compile service. docs/client.md has an example.

#ifndef OPKILN_CLIENT_CLIENT_H_
#define OPKILN_CLIENT_CLIENT_H_

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "absl/types/span.h"
#include "client/graph_source.h"
#include "client/kernel.h"

namespace opkiln::v1 {
// In "opkiln/v1/service.pb.h".
class GetStatusResponse;
class ListJobsResponse;
class ListOpsResponse;
}  // namespace opkiln::v1

namespace opkiln::client {

class LocalKernels;
class RetryingConnection;

// Each is a path. An empty one stands for the environment variable beside it.
struct Credentials {
  std::string tls_ca;      // OPKILN_TLS_CA. It or a certificate turns TLS on.
  std::string tls_cert;    // OPKILN_TLS_CERT
  std::string tls_key;     // OPKILN_TLS_KEY
  std::string token_file;  // OPKILN_TOKEN_FILE
};

struct ClientOptions {
  // "HOST:PORT", "tls://HOST:PORT" or "unix:PATH". Empty stands for $OPKILN_SERVER, or else the
  // per-user server.
  std::string address;
  // For each call, starting a server included.
  absl::Duration timeout = absl::Minutes(5);

  // The per-user server's folder. Empty stands for $OPKILN_HOME, or else /var/tmp/opkiln-UID.
  std::string home;
  // Empty stands for the opkiln-server beside the running executable, or else on PATH.
  std::string server_program;
  // A server that this client starts exits after this long without a call.
  absl::Duration idle_timeout = absl::Minutes(10);

  Credentials credentials;  // Not for the per-user server.
  // A bundle that is asked before any server. Empty stands for $OPKILN_BUNDLE.
  std::string bundle;
  // The bound of the node-local cache in `home`, or 0 for no such cache. Nothing stands for
  // $OPKILN_LOCAL_CACHE_MIB, or else 1024.
  std::optional<double> local_cache_mib;
};

struct CompileOptions {
  std::string target = "host";
  bool bypass_cache = false;   // Compiles in any case, and stores nothing.
  bool omit_artifact = false;  // For callers that only fill the cache.
  std::vector<int64_t> tile;   // The shape of one task. By default, the compiler chooses.
  bool warm_up = false;        // Runs at a lower priority than other requests.
  bool cache_only = false;     // Gives NOT_FOUND where it would compile.
  bool offline = false;        // Gives UNAVAILABLE where it would ask a server.
  // If a batch fails as a whole, its unanswered sources get errors of their own, which say what a
  // bundle lacks.
  bool answers_all = false;
  absl::Time deadline = absl::InfiniteFuture();  // For the whole call, however many parts it has.
};

struct Stage {
  std::string name;
  absl::Duration time;
  std::string text;
};

struct Explanation {
  std::string key;
  std::string target;
  std::vector<Stage> stages;
  std::string graph;  // In the canonical form that the key hashes.
};

// Looks in the bundle and in the node-local cache, and then asks a server.
//
// Connects on first use, and starts the per-user server whenever it is needed and not there.
// A server that is full, or that has answered before and is gone, is tried until the timeout.
//
// Errors have the server's code and message. Besides, UNAVAILABLE means that no server answers, and
// DATA_LOSS that an artifact does not match its digest. Thread-safe.
class Client {
 public:
  using BatchCallback = absl::FunctionRef<void(size_t index, absl::StatusOr<CompiledKernel>)>;

  explicit Client(ClientOptions options = {});
  Client(Client&&) noexcept;
  Client& operator=(Client&&) noexcept;
  ~Client();

  absl::StatusOr<CompiledKernel> Compile(const GraphSource& source,
                                         const CompileOptions& options = {}) const;

  // Compiles for this CPU and loads the result.
  absl::StatusOr<Kernel> Load(const GraphSource& source) const;

  // Calls `callback` on this thread as results arrive, in any order. A bad source fails alone. If
  // the batch as a whole returns OK, each source has had one call; if not, at most one. Any number
  // of sources will do: they are sent in parts, each with its own timeout.
  absl::Status CompileBatch(absl::Span<const GraphSource> sources, const CompileOptions& options,
                            BatchCallback callback) const;

  // A stored artifact, or NOT_FOUND.
  absl::StatusOr<std::string> Fetch(std::string_view digest) const;

  absl::StatusOr<Explanation> Explain(const GraphSource& source, std::string_view target = "host",
                                      absl::Span<const int64_t> tile = {}) const {
    return Explain(source, target, tile, /*key_only=*/false);
  }
  // The same without the stages, so that nothing is compiled.
  absl::StatusOr<Explanation> ExplainKey(const GraphSource& source,
                                         std::string_view target = "host",
                                         absl::Span<const int64_t> tile = {}) const {
    return Explain(source, target, tile, /*key_only=*/true);
  }

  // The text of the backward graph, for the named inputs or for all that are floats.
  absl::StatusOr<std::string> Differentiate(const GraphSource& source,
                                            absl::Span<const std::string> inputs = {}) const;

  absl::StatusOr<v1::ListOpsResponse> ListOps() const;
  absl::StatusOr<v1::GetStatusResponse> GetStatus() const;
  // Of several servers it asks the first that it reaches, since jobs report to that one.
  absl::StatusOr<v1::ListJobsResponse> ListJobs() const;

  // Starts the per-user server unless it runs, even if the options name another server. Returns its
  // address, "unix:PATH".
  absl::StatusOr<std::string> StartServer() const;
  // Stops the per-user server, if one runs. A shared server refuses.
  absl::Status StopServer() const;

  // Why the bundle cannot be read. Compiles then fail with the same error.
  absl::Status bundle_status() const;
  // The .shapes files of the recording that the bundle was made from.
  std::vector<std::string> RecordedShapes() const;
  // Why a kernel could not be kept in the node-local cache. That fails no call.
  absl::Status local_cache_status() const;

 private:
  friend class Admin;

  absl::StatusOr<Explanation> Explain(const GraphSource& source, std::string_view target,
                                      absl::Span<const int64_t> tile, bool key_only) const;
  LocalKernels& local() const;  // Opened on first use.

  std::unique_ptr<RetryingConnection> connection_;
  std::unique_ptr<LocalKernels> local_;
};

}  // namespace opkiln::client

#endif  // OPKILN_CLIENT_CLIENT_H_
