#ifndef OPKILN_CLIENT_GRAPH_SOURCE_H_
#define OPKILN_CLIENT_GRAPH_SOURCE_H_

#include <cstddef>
#include <memory>
#include <string>
#include <utility>

#include "absl/status/statusor.h"

namespace opkiln::v1 {
class Graph;  // In "opkiln/v1/graph.pb.h".
}  // namespace opkiln::v1

namespace opkiln::client {

// The most that a server takes in one message.
inline constexpr size_t kMaxMessageBytes = size_t{16} << 20;

// What to compile: a Graph message, or the contents of a file in any format that the server reads.
class GraphSource {
 public:
  explicit GraphSource(std::string contents) : contents_(std::move(contents)) {}
  explicit GraphSource(const v1::Graph& graph);

  // Refuses a file that is too large for a request, without reading all of it.
  static absl::StatusOr<GraphSource> FromFile(const std::string& path);

  // Null unless the source is a message.
  const v1::Graph* graph() const { return graph_.get(); }
  const std::string& contents() const { return contents_; }

 private:
  std::string contents_;
  std::shared_ptr<const v1::Graph> graph_;
};

}  // namespace opkiln::client

#endif  // OPKILN_CLIENT_GRAPH_SOURCE_H_
