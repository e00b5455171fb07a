#ifndef OPKILN_COMPILER_IMPORT_NODE_READER_H_
#define OPKILN_COMPILER_IMPORT_NODE_READER_H_

#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "compiler/ops/request_builder.h"
#include "opkiln/v1/graph.pb.h"

namespace opkiln {

// Adds the nodes of a Graph message, or of one use of a custom operator's body, in any order.
class NodeReader {
 public:
  using Nodes = google::protobuf::RepeatedPtrField<v1::Graph::Node>;

  // `scope` has the inputs, or the parameters of a body.
  NodeReader(RequestBuilder& request, Scope scope, bool in_body)
      : request_(request), scope_(std::move(scope)), in_body_(in_body) {}

  absl::Status Add(const Nodes& nodes);
  absl::StatusOr<NodeId> Tensor(std::string_view name) const;

  // In a body, names within extents stand for what the scope gives them.
  absl::StatusOr<TensorType> ReadType(const v1::Graph::Type& type) const;
  absl::StatusOr<Operand> ReadValue(const v1::Graph::Value& value) const;

 private:
  struct Pending {
    const v1::Graph::Node* node = nullptr;
    int next_operand = 0;
    bool visited = false;
    bool added = false;
  };

  absl::Status Declare(Pending& pending);
  absl::Status AddWithOperands(Pending& root);
  absl::Status AddNode(const v1::Graph::Node& node);
  absl::StatusOr<std::vector<NodeId>> AddConstant(const v1::Graph::Node& node,
                                                  const std::optional<TensorType>& type);
  absl::StatusOr<std::vector<NodeId>> Apply(const v1::Graph::Node& node,
                                            const std::optional<TensorType>& type);
  absl::StatusOr<OperatorArguments> ReadArguments(const v1::Graph::Node& node) const;
  // With the values that a custom operator's use gives to the names in it.
  absl::StatusOr<Extent> InScope(const Extent& extent) const;
  absl::StatusOr<Literal> ReadExtents(
      const google::protobuf::RepeatedPtrField<std::string>& list) const;

  RequestBuilder& request_;
  Scope scope_;
  bool in_body_;
  absl::flat_hash_map<std::string_view, Pending*> makers_;  // By the name of a result.
};

}  // namespace opkiln

#endif  // OPKILN_COMPILER_IMPORT_NODE_READER_H_
