// Prints the milliseconds that a client waits for a compile with the cache bypassed. Unlike
// `opkiln bench` it launches nothing, so the tensors may be larger than memory.

#include <algorithm>
#include <iostream>

#include "absl/time/clock.h"
#include "base/status_macros.h"
#include "client/client.h"

namespace opkiln::client {
namespace {

// A short compile is repeated, and the fastest counts.
constexpr absl::Duration kBudget = absl::Milliseconds(500);

absl::StatusOr<absl::Duration> TimeCompile(const char* file) {
  OPKILN_ASSIGN_OR_RETURN(const GraphSource source, GraphSource::FromFile(file));
  const Client client;
  absl::Duration fastest = absl::InfiniteDuration();
  for (const absl::Time end = absl::Now() + kBudget; absl::Now() < end;) {
    const absl::Time start = absl::Now();
    OPKILN_RETURN_IF_ERROR(client.Compile(source, {.bypass_cache = true}).status());
    fastest = std::min(fastest, absl::Now() - start);
  }
  return fastest;
}

}  // namespace
}  // namespace opkiln::client

int main(int argc, char** argv) {
  if (argc != 2) {
    std::cerr << "usage: compile_time FILE\n";
    return 2;
  }
  const absl::StatusOr<absl::Duration> time = opkiln::client::TimeCompile(argv[1]);
  if (!time.ok()) {
    std::cerr << time.status() << '\n';
    return 1;
  }
  std::cout << absl::ToDoubleMilliseconds(*time) << '\n';
}
