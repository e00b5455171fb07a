#ifndef OPKILN_SERVER_CLUSTER_VALKEY_H_
#define OPKILN_SERVER_CLUSTER_VALKEY_H_

#include <initializer_list>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "server/cluster/options.h"

namespace opkiln::cluster {

// A number is given as text, and nil as empty.
struct Reply {
  // Empty where there is no such item, so that a reply of any shape can be read.
  const Reply& operator[](size_t index) const;

  std::string text;
  std::vector<Reply> items;
};

// One connection, made on first use and again after a failure. Not thread-safe.
class Valkey {
 public:
  explicit Valkey(QueueOptions options);
  ~Valkey();

  // Every failure is UNAVAILABLE. So is silence for three seconds, so block for less.
  absl::StatusOr<Reply> Call(std::initializer_list<std::string_view> words);

 private:
  class Connection;

  const QueueOptions options_;
  std::unique_ptr<Connection> connection_;
};

}  // namespace opkiln::cluster

#endif  // OPKILN_SERVER_CLUSTER_VALKEY_H_
