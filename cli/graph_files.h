// The graph files that paths on a command line stand for.

#ifndef OPKILN_CLI_GRAPH_FILES_H_
#define OPKILN_CLI_GRAPH_FILES_H_

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "client/graph_source.h"

namespace opkiln::cli {

// Prints each failure on stderr, and counts them.
class Failures {
 public:
  void Add(std::string_view message, uint64_t times = 1);
  void Add(std::string_view file, const absl::Status& error);
  uint64_t count() const { return count_; }

 private:
  uint64_t count_ = 0;
};

// Each path itself, or the graph files anywhere below it, in order.
std::vector<std::string> FindGraphFiles(std::span<const std::string> paths, Failures& failures);

struct GraphFiles {
  std::vector<std::string> names;
  std::vector<client::GraphSource> sources;
};

// The first line of the .source file beside a recorded request, or nothing.
std::string LocationOf(const std::string& graph_file);

// The distinct contents of the .shapes files in the folders of these files, in order.
absl::StatusOr<std::vector<std::string>> ReadShapes(std::span<const std::string> graph_files);

// Fails unless it can read all.
absl::StatusOr<GraphFiles> ReadGraphFiles(std::span<const std::string> paths);

}  // namespace opkiln::cli

#endif  // OPKILN_CLI_GRAPH_FILES_H_
