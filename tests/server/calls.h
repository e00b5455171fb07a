// Plain gRPC calls, as a client in any language would make them.

#ifndef OPKILN_TESTS_SERVER_CALLS_H_
#define OPKILN_TESTS_SERVER_CALLS_H_

#include <future>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "opkiln/v1/service.pb.h"
#include "tests/support/eventually.h"

namespace opkiln {

v1::CompileRequest RequestFor(std::string_view file, std::string_view target = "x86-64-v3");

// The text of a small graph, a different one for each `n`.
std::string NumberedGraph(int n);

// One connection of its own. Thread-safe.
class Calls {
 public:
  using Compiled = absl::StatusOr<v1::CompileResponse>;

  explicit Calls(const std::string& address);
  ~Calls();

  Compiled Compile(const v1::CompileRequest& request, absl::Duration timeout = kTestPatience) const;
  Compiled Compile(std::string_view file) const { return Compile(RequestFor(file)); }
  // Holds no thread while it waits.
  std::future<Compiled> StartCompile(const v1::CompileRequest& request,
                                     absl::Duration timeout = kTestPatience) const;
  // The replies in the order in which they came.
  absl::StatusOr<std::vector<v1::CompileBatchResponse>> CompileBatch(
      const std::vector<v1::CompileRequest>& requests,
      absl::Duration timeout = kTestPatience) const;
  absl::StatusOr<v1::FetchResponse> Fetch(const std::string& digest) const;
  absl::StatusOr<v1::ExplainResponse> Explain(std::string_view file) const;
  v1::GetStatusResponse Status() const;
  absl::Status Shutdown(const std::string& fingerprint) const;
  // One serialised message each way, for the services whose stubs gRPC does not ship.
  absl::StatusOr<std::string> Raw(const std::string& method, const std::string& request) const;

 private:
  struct Stubs;
  std::unique_ptr<Stubs> stubs_;
};

}  // namespace opkiln

#endif  // OPKILN_TESTS_SERVER_CALLS_H_
