#include "client/graph_source.h"

#include "absl/strings/str_cat.h"
#include "base/file.h"
#include "base/status_macros.h"
#include "opkiln/v1/graph.pb.h"

namespace opkiln::client {

GraphSource::GraphSource(const v1::Graph& graph) : graph_(std::make_shared<v1::Graph>(graph)) {}

absl::StatusOr<GraphSource> GraphSource::FromFile(const std::string& path) {
  OPKILN_ASSIGN_OR_RETURN(std::string contents, ReadFile(path, kMaxMessageBytes + 1));
  if (contents.size() > kMaxMessageBytes) {
    return absl::ResourceExhaustedError(
        absl::StrCat(path, " is larger than a request may be: ", kMaxMessageBytes >> 20, " MiB"));
  }
  return GraphSource(std::move(contents));
}

}  // namespace opkiln::client
